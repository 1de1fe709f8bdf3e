"""What the launch file starts. It needs neither `launch` nor rclpy, so that it can be tested anywhere.

An included launch file sees all of its parent's arguments, and cannot tell them from its own. So a value that can only
be meant for another program is left out, with a note.
"""

import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edrnet_core.constants import DEFAULT_NAMESPACE
from edrnet_core.errors import EdrnetError
from edrnet_core.files import expand_home
from edrnet_core.parameter_files import camera_namespaces, is_for_other_nodes, node_parameters
from edrnet_core.settings import LIDAR_NAMES

RESPAWN_DELAY = 2.0  # seconds

# Each argument's default and description.
ARGUMENTS = {
    "image": ("", "The camera's image topic, or several with commas between. Found if there is only one."),
    "points": ("", "The LiDAR's cloud or a depth image, or several with commas between. Found if there is only one."),
    "odom": ("", "An Odometry topic, for when TF has no odom frame. Found if there is only one."),
    "bag": ("", "A ROS 2 bag, a ROS 1 bag or a KITTI raw drive to play, with simulated time."),
    "rviz": ("false", "Show the result in RViz."),
    "loop": ("", "Play the bag again and again. On by default with RViz."),
    "fixed_frame": ("", "RViz's fixed frame. By default base_link or, with a bag, the LiDAR's frame."),
    "model": ("", "A shipped model's name, a model file or classical. Overrides params_file."),
    "params_file": ("", "The node's parameters. By default config/depth_completion.yaml."),
    "namespace": (DEFAULT_NAMESPACE, "Of the node and its outputs. Several cameras each get one below it."),
    "use_sim_time": ("false", "Use the time on /clock. It is always on with a bag."),
    "respawn": ("false", "Start the node again if it ends."),
    "log_level": ("info", "The node's: debug, info, warn, error or fatal."),
}

Describe = Callable[[list[str]], Mapping[str, str]]  # from edrnet_replay's arguments to the topics that it would play


@dataclass(frozen=True)
class Process:
    executable: str
    package: str = "edrnet_ros"
    namespace: str | None = None
    arguments: list[str] = field(default_factory=list)
    parameters: dict[str, Any] = field(default_factory=dict)
    remappings: list[tuple[str, str]] = field(default_factory=list)
    respawn: bool = False


@dataclass(frozen=True)
class Plan:
    node: Process
    player: Process | None
    viewer: Process | None
    notes: list[str]  # for the user


def plan(arguments: Mapping[str, str], config: Path, describe: Describe) -> Plan:
    """`arguments` are the launch file's, and `config` is the package's folder of that name."""
    given = {name: arguments.get(name) or default for name, (default, _) in ARGUMENTS.items()}
    notes = _leave_out_foreign(given)
    given["params_file"] = given["params_file"] or str(config / "depth_completion.yaml")
    given["loop"] = given["loop"] or given["rviz"]
    clock = {"use_sim_time": True} if _is_on(given, "use_sim_time") or given["bag"] else {}
    player = viewer = None
    if given["bag"]:
        topics = (f"--{name}={given[name]}" for name in ("image", "points", "odom") if given[name])
        play = [str(expand_home(given["bag"]).resolve()), *topics]
        given |= describe(play)
        player = Process("edrnet_replay", arguments=[*play, "--loop"] if _is_on(given, "loop") else play)
    cameras = camera_namespaces(given["namespace"], _topics(given["image"]) or [""])
    if _is_on(given, "rviz"):
        frame = given["fixed_frame"] or given.get("lidar_frame", "base_link")
        view = ["-d", str(config / "depth_completion.rviz"), "-f", frame]
        viewer = Process("rviz2", "rviz2", next(iter(cameras)), view, clock)
    return Plan(_node(cameras, given, clock), player, viewer, notes)


def _leave_out_foreign(given: dict[str, str]) -> list[str]:
    notes, model, file = [], given["model"], given["params_file"]
    is_ours = model == "classical" or model.startswith("edrnet") or model.endswith((".edrnet", ".pt", ".ckpt"))
    if model and not is_ours and not zipfile.is_zipfile(expand_home(model)):
        given["model"] = ""
        notes.append(f"model:={model} is not an EDRNet model, so the one in the parameters is used.")
    if file and is_for_other_nodes(expand_home(file)):
        given["params_file"] = ""
        notes.append(f"params_file:={file} has no section for depth_completion, so the defaults are used.")
    return notes


def _node(cameras: dict[str, str], given: dict[str, str], clock: dict[str, bool]) -> Process:
    """One process, with a node for each of the `cameras`, which are image topics by namespace."""
    lidars, respawn = _topics(given["points"]), _is_on(given, "respawn")
    if len(lidars) > len(LIDAR_NAMES):
        raise EdrnetError(f"points has {len(lidars)} topics, above the limit of {len(LIDAR_NAMES)}. Merge some.")
    remappings = [*zip(LIDAR_NAMES, lidars, strict=False), *(("odom", topic) for topic in _topics(given["odom"]))]
    logging = ["--ros-args", "--log-level", given["log_level"]]
    parameters = {namespace: _parameters(namespace, given) | clock for namespace in cameras}
    if len(cameras) > 1:
        nodes = ({"namespace": name, "image": image, "parameters": parameters[name]} for name, image in cameras.items())
        arguments = [*(f"--camera={json.dumps(node)}" for node in nodes), *logging]
        return Process("depth_completion", arguments=arguments, remappings=remappings, respawn=respawn)
    ((namespace, image),) = cameras.items()
    remappings += [("image", image)] if image else []
    return Process("depth_completion", "edrnet_ros", namespace, logging, parameters[namespace], remappings, respawn)


def _parameters(namespace: str, given: dict[str, str]) -> dict[str, Any]:
    """Read as the edrnet commands read them: ROS itself would ignore a section that is just called depth_completion."""
    values = node_parameters(expand_home(given["params_file"]), namespace)
    values |= {"model": given["model"]} if given["model"] else {}
    values = {name: " ".join(map(str, value)) if isinstance(value, list) else value for name, value in values.items()}
    return {name: value for name, value in values.items() if value not in ("", None)}


def _topics(text: str) -> list[str]:
    """Absolute names, from a list with commas between."""
    return list(dict.fromkeys("/" + topic.strip().lstrip("/") for topic in text.split(",") if topic.strip()))


def _is_on(given: dict[str, str], name: str) -> bool:
    if given[name].lower() not in ("true", "1", "false", "0"):
        raise EdrnetError(f"{name} is {given[name]!r}. Set it to true or false.")
    return given[name].lower() in ("true", "1")
