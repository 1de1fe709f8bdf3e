"""The package as colcon installs it, and processes that run it."""

import shutil
import subprocess
import sys

import pytest
from support import LEFTOVERS, ROOT


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The environment of a sourced workspace."""
    workspace = tmp_path_factory.mktemp("workspace")
    shutil.copytree(ROOT, workspace / "src/edrnet_ros", ignore=LEFTOVERS)
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=workspace, check=True)
    shutil.rmtree(workspace / "src")
    variables = subprocess.check_output(["bash", "-c", "source install/setup.bash && env -0"], cwd=workspace, text=True)
    environment = dict(variable.split("=", 1) for variable in variables.split("\0") if variable)
    assert shutil.which("edrnet", path=environment["PATH"]).startswith(str(workspace))
    assert (workspace / "install/edrnet_ros/share/edrnet_ros/launch/depth_completion.launch.py").is_file()
    return environment | {"ROS_LOG_DIR": str(workspace / "log")}


@pytest.fixture
def start(installed, tmp_path):
    from ros_support import Process  # here, since it needs rclpy

    processes = []

    def start(*command, **variables):
        processes.append(Process([*map(str, command)], tmp_path / f"{len(processes)}.log", installed | variables))
        return processes[-1]

    yield start
    for process in processes:
        process.popen.terminate()
        process.popen.wait(10)
        print(process.output)


@pytest.fixture
def start_node(start):
    def start_node(*parameters, image="/cam/image_raw", points="/scan", **variables):
        remappings = ["-r", "__ns:=/edrnet", "-r", f"image:={image}", "-r", f"points:={points}"]
        options = [part for parameter in ("backend:=openvino", *parameters) for part in ("-p", parameter)]
        return start("depth_completion", "--ros-args", *remappings, *options, **variables)

    return start_node


@pytest.fixture
def peer():
    from ros_support import Peer

    peer = Peer()
    yield peer
    peer.close()
