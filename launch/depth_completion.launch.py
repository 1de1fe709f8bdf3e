"""Depth completion on a robot or, with bag:=PATH, over a recording."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

CONFIG = Path(__file__).resolve().parents[1] / "config"

ARGUMENTS = {
    "image": ("", "The camera's Image or CompressedImage topic. With a bag, needed only if it has several."),
    "points": ("", "The LiDAR's PointCloud2 topic. With a bag, needed only if it has several."),
    "bag": ("", "A ROS 2 bag, a ROS 1 bag or a KITTI raw drive to play, with simulated time."),
    "rviz": ("false", "Show the result in RViz."),
    "loop": (LaunchConfiguration("rviz"), "Play the bag again and again. On by default with RViz."),
    "fixed_frame": ("", "RViz's fixed frame. By default base_link or, with a bag, the LiDAR's frame."),
    "model": ("", "A shipped model's name, a model file or classical. Overrides params_file."),
    "params_file": (str(CONFIG / "depth_completion.yaml"), "The node's parameters."),
    "namespace": ("/edrnet", "The namespace of the node and its outputs."),
}


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=value, description=text) for name, (value, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_actions)])


def _actions(context: LaunchContext) -> list[Action]:
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    topics = {name: "/" + given[name].lstrip("/") for name in ("image", "points") if given[name]}
    shared = {"namespace": given["namespace"], "output": "screen"}
    clock = [{"use_sim_time": True}] if given["bag"] else []
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():  # launch_ros would only warn, and run on the defaults
        raise FileNotFoundError(f"params_file {params_file} does not exist. Check the path.")

    actions, upright_frame = _transport_profile(), "base_link"
    if given["bag"]:
        play = [
            str(Path(given["bag"]).expanduser().resolve()),
            *(f"--{name}={topic}" for name, topic in topics.items()),
        ]
        topics = _describe(context, play)
        upright_frame = topics.pop("lidar_frame")
        play += ["--loop"] * _is_on(given, "loop")
        actions.append(Node(package="edrnet_ros", executable="edrnet_replay", arguments=play, **shared))

    model = [{"model": ParameterValue(LaunchConfiguration("model"), value_type=str)}] if given["model"] else []
    actions.append(
        Node(
            package="edrnet_ros",
            executable="depth_completion",
            parameters=[str(params_file), *model, *clock],
            remappings=list(topics.items()),
            on_exit=Shutdown(),
            **shared,
        )
    )
    if _is_on(given, "rviz"):
        view = ["-d", str(CONFIG / "depth_completion.rviz"), "-f", given["fixed_frame"] or upright_frame]
        actions.append(Node(package="rviz2", executable="rviz2", arguments=view, parameters=clock, **shared))
    return actions


def _describe(context: LaunchContext, play: list[str]) -> dict[str, str]:
    """Ask the player what it will publish. `ros2 launch` may run in a Python that cannot read bags itself."""
    player = ExecutableInPackage("edrnet_replay", "edrnet_ros").perform(context)
    answer = subprocess.run([player, *play, "--describe"], capture_output=True, text=True, check=False)
    if answer.returncode:
        raise RuntimeError(answer.stderr.strip())
    return json.loads(answer.stdout)


def _transport_profile() -> list[Action]:
    """Shared memory large enough for images and clouds, unless the user has a Fast DDS profile of their own."""
    variable = "FASTRTPS_DEFAULT_PROFILES_FILE"
    if (
        os.environ.get(variable)
        or os.environ.get("FASTDDS_DEFAULT_PROFILES_FILE")
        or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
    ):
        return []
    name = "fastdds_localhost.xml" if os.environ.get("ROS_LOCALHOST_ONLY") == "1" else "fastdds.xml"
    return [SetEnvironmentVariable(variable, str(CONFIG / name))]


def _is_on(given: dict[str, str], name: str) -> bool:
    if given[name].lower() not in ("true", "1", "false", "0"):
        raise ValueError(f"{name} is {given[name]!r}. Set it to true or false.")
    return given[name].lower() in ("true", "1")
