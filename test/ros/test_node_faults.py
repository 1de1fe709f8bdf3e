"""The installed node when its inputs, its model or its subscribers fail."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support import (
    CAMERA,
    MS,
    ROOT,
    points_of,
    require,
)

require("rclpy")
require("tf2_msgs.msg")
require("colcon_core")


from edrnet_core.constants import SECOND
from edrnet_core.messages.types import stamp_of
from edrnet_core.runtime.model_file import SHIPPED
from edrnet_ros.common import ENCODER


def test_each_fault_is_said_once_and_the_node_recovers(peer, start_node):
    node = start_node()
    peer.listen("depth/image", "obstacles")
    peer.until_status("Nothing publishes /cam/image_raw")
    faults = {  # each with whether it is the LiDAR's or its transform's
        "no transform from 'lidar' to 'camera'": (lambda m: (m.pop("/cam/camera_info"), m.pop("/tf_static")), True),
        "no CameraInfo on /cam/camera_info": (lambda m: m.pop("/cam/camera_info"), False),
        "not calibrated": (lambda m: [m["/cam/camera_info"].k.fill(0), m["/cam/camera_info"].p.fill(0)], False),
        "cloud is empty": (lambda m: setattr(m["/scan"], "width", 0), True),
        "encoding 'h266' is unknown": (lambda m: setattr(m["/cam/image_raw"], "encoding", "h266"), False),
        "That is TAI": (lambda m: setattr(m["/scan"].header.stamp, "sec", m["/scan"].header.stamp.sec + 37), False),
    }
    for cause, (edit, is_silent) in faults.items():
        first_stamp = peer.stamp
        peer.until_status(cause, lambda edit=edit: peer.send_frame(edit))
        assert peer.status.level == (b"\2" if is_silent else b"\1")
        assert not [message for message in peer.received["depth/image"] if stamp_of(message) > first_stamp]
        assert any(stamp_of(message) > first_stamp for message in peer.received["obstacles"]) != is_silent
    peer.until_status("Completing depth", peer.send_frame)
    assert peer.received["depth/image"]
    assert [node.output.count(cause) for cause in faults] == [1] * len(faults)


def test_when_the_camera_stops_every_scan_still_gives_its_returns(peer, start_node):
    start_node()
    peer.listen("depth/image", "obstacles")
    peer.until(lambda: peer.received["depth/image"], peer.send_frame)
    first = peer.stamp
    peer.until_status("image_raw has stalled", lambda: peer.send_frame(lambda m: m.pop("/cam/image_raw"), near=3))
    assert (peer.status.level, "only the measured returns" in peer.status.message) == (b"\1", True)
    peer.until(lambda: stamp_of(peer.received["obstacles"][-1]) == peer.stamp)
    alone = [message for message in peer.received["obstacles"] if stamp_of(message) > first]
    assert list(map(stamp_of, alone)) == list(range(first + 100 * MS, peer.stamp + 1, 100 * MS))
    assert {(each.header.frame_id, points_of(each)[:, 2].min()) for each in alone} == {("camera", 3)}


def test_when_the_network_hangs_every_scan_still_gives_its_returns(peer, start, tmp_path):
    script = """
import os, time, edrnet_core, edrnet_ros.node
complete = edrnet_core.Completer.complete_points
def hanging(*arguments):
    while os.path.exists("hang"):
        time.sleep(0.05)
    return complete(*arguments)
edrnet_core.Completer.complete_points = hanging
edrnet_ros.node.main()"""
    start(sys.executable, "-c", script, "--ros-args", "-r", "__ns:=/edrnet", "-p", "model:=classical")
    peer.listen("depth/image", "obstacles")
    peer.until(lambda: peer.received["depth/image"] and peer.received["obstacles"], peer.send_frame)
    (tmp_path / "hang").touch()
    peer.until_status("only the measured returns", peer.send_frame)
    first = peer.stamp
    peer.until_status("so far", peer.send_frame)
    peer.until(lambda: stamp_of(peer.received["obstacles"][-1]) == peer.stamp)
    last = peer.stamp
    (tmp_path / "hang").unlink()
    peer.until(lambda: stamp_of(peer.received["depth/image"][-1]) > last, peer.send_frame)
    stamps = list(map(stamp_of, peer.received["obstacles"]))
    assert stamps == sorted(set(stamps))
    assert set(range(first, last + 1, 100 * MS)) <= set(stamps)


def test_under_overload_old_pairs_are_dropped_and_the_newest_comes_out(peer, start_node):
    start_node("threads:=1")
    peer.listen("depth/image")
    large = CAMERA.resized(800, 600)
    peer.until(lambda: peer.received["depth/image"], lambda: peer.send_frame(camera=large))
    for _ in range(60):
        peer.send_frame(camera=large)
    peer.until(lambda: stamp_of(peer.received["depth/image"][-1]) == peer.stamp)
    assert len(peer.received["depth/image"]) < 40
    peer.until(lambda: int(peer.values.get("frames_dropped", 0)) > 0)


def test_diagnostics_and_obstacles_go_on_while_a_fake_gpu_builds_an_engine(peer, start_node, installed, tmp_path):
    require("onnx")
    path = os.pathsep.join([str(ROOT / "test/fake_gpu"), installed["PYTHONPATH"]])
    node = start_node(
        "backend:=tensorrt", PYTHONPATH=path, FAKE_GPU="slow", XDG_CACHE_HOME=str(tmp_path), TMPDIR=str(tmp_path)
    )
    peer.listen("obstacles")
    peer.until_status("TensorRT engine takes minutes", peer.send_frame)
    peer.until(lambda: len(peer.received["obstacles"]) > 5, peer.send_frame)
    assert node.interrupt() == 0
    builders = ["pgrep", "-f", f"tensorrt.worker {tmp_path}"]
    peer.until(lambda: subprocess.run(builders, capture_output=True).returncode == 1, lambda: time.sleep(0.1))


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ("min_confidence:=50", "min_confidence is 50.0"),
        ("qos_overrides./edrnet/obstacles.publisher.reliability:=fast", "not a QoS policy with a valid value"),
    ],
)
def test_a_bad_parameter_is_one_message(start_node, parameter, cause):
    node = start_node(parameter)
    assert node.popen.wait(30) == 1
    assert cause in node.output
    assert "Traceback" not in node.output


def test_it_recovers_when_a_damaged_model_is_fixed(peer, start_node, tmp_path):
    (tmp_path / "model.edrnet").write_bytes(b"half a download")
    node = start_node(f"model:={tmp_path}/model.edrnet")
    peer.listen("depth/image", "obstacles")
    peer.until_status("is damaged", peer.send_frame)
    assert peer.values["network"] != "warming up"  # which edrnet_replay would wait for
    peer.until(lambda: peer.received["obstacles"], peer.send_frame)
    shutil.copy(SHIPPED["edrnet-rt"], tmp_path / "model.edrnet")
    peer.until(lambda: peer.received["depth/image"], peer.send_frame)
    assert node.output.count("is damaged") == 1


def test_an_error_that_was_not_foreseen_while_loading_is_reported(peer, start):
    script = (
        "import edrnet_core.runtime.completer as c, edrnet_ros.node as n; c.completer_for = lambda *_: 1 / 0; n.main()"
    )
    start(sys.executable, "-c", script)
    peer.until_status("ZeroDivisionError")
    assert peer.status.level == b"\2"


def test_it_survives_a_stall_time_jumps_a_new_resolution_and_malformed_messages(peer, start_node):
    start_node()
    peer.listen("depth/image", "obstacles")

    def until_output(**scene):
        first = peer.stamp
        latest = lambda: peer.received["depth/image"] and peer.received["depth/image"][-1]  # noqa: E731
        peer.until(lambda: latest() and first < stamp_of(latest()) <= peer.stamp, lambda: peer.send_frame(**scene))
        return latest()

    until_output()
    peer.until_status("/scan has stalled", lambda: peer.send_frame(lambda m: m.pop("/scan")))
    assert peer.status.level == b"\2"
    for jump in (0, -500, 90_000):
        peer.stamp += jump * SECOND
        until_output()
    assert until_output(camera=CAMERA.resized(400, 300)).width == 400
    peer.until_status("cloud is malformed", lambda: peer.send_frame(lambda m: setattr(m["/scan"], "point_step", 99)))
    until_output()
    stamps = [stamp_of(message) for message in peer.received["obstacles"]]
    assert len(stamps) == len(set(stamps)), "one output a scan"
    assert all(message.width for message in peer.received["obstacles"])


def test_plainly_wrong_geometry_is_named_within_five_seconds_and_never_published(peer, start_node):
    def body_frame(messages):
        messages["/tf_static"] = ENCODER.transform(ENCODER.header(peer.stamp, "lidar"), "camera", np.eye(4))

    start_node()
    peer.listen("depth/image", "obstacles")
    peer.until(lambda: peer.status)
    reports = peer.reports
    peer.until_status("is not optical", lambda: peer.send_frame(body_frame))
    assert peer.reports - reports <= 5, "reports come once a second"
    assert not peer.received["obstacles"] + peer.received["depth/image"]
    peer.until(lambda: peer.received["obstacles"], peer.send_frame)


def test_a_frozen_viewer_does_not_hold_up_obstacles(peer, start, start_node):
    script = """
import rclpy, sensor_msgs.msg as m
rclpy.init(); node = rclpy.create_node("viewer")
node.create_subscription(m.Image, "/edrnet/preview", lambda _: print("preview", flush=True), 5)
node.create_subscription(m.PointCloud2, "/edrnet/depth/points", lambda _: None, 5)
rclpy.spin(node)
"""
    start_node("model:=classical")
    viewer, large = start(sys.executable, "-c", script), CAMERA.resized(640, 480)
    peer.listen("obstacles")
    peer.until(lambda: "preview" in viewer.output, lambda: peer.send_frame(camera=large))
    viewer.popen.send_signal(signal.SIGSTOP)
    first = peer.stamp
    peer.until(lambda: peer.stamp - first >= 6 * SECOND, lambda: peer.send_frame(camera=large))
    viewer.popen.kill()
    assert sum(stamp_of(message) > first for message in peer.received["obstacles"]) >= 56, "of 60; a delay drops frames"
