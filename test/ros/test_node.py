"""The node as users get it: built by colcon, in its own process, and fed over DDS from this one or from the player."""

import array
import itertools
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from calibration_support import TRUE, degrees_of, drive_records, error_of
from support import (
    CAMERA,
    LEFTOVERS,
    MS,
    ROOT,
    box_scene,
    depths_in,
    make_bag,
    pixels_of,
    points_of,
    require,
    rig_messages,
    rig_records,
    rings,
)
from vendor_support import encode_video

require("rclpy")
require("tf2_msgs.msg")
require("colcon_core")

from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, LaserScan

from edrnet_core.geometry.pinhole import BODY_FROM_OPTICAL
from edrnet_core.geometry.poses import parse_extrinsic, pose
from edrnet_core.messages.images import decode_image
from edrnet_core.messages.topics import OUTPUTS
from edrnet_core.messages.types import stamp_of
from edrnet_core.recordings import open_recording
from edrnet_core.recordings.inputs import Inputs
from edrnet_core.settings import Settings
from edrnet_ros.common import ENCODER, LATCHED


def test_it_builds_with_symlinks_too(tmp_path):
    shutil.copytree(ROOT, tmp_path / "src/edrnet_ros", ignore=LEFTOVERS)
    subprocess.run([sys.executable, "-m", "colcon", "build", "--symlink-install"], cwd=tmp_path, check=True)
    command = (
        "source install/setup.bash && edrnet --help && python -c 'import edrnet_core; print(edrnet_core.__file__)'"
    )
    assert str(tmp_path) in subprocess.check_output(
        ["bash", "-c", command.replace("python", sys.executable)], cwd=tmp_path, text=True
    )
    assert (tmp_path / "install/edrnet_ros/share/edrnet_ros/config/fastdds.xml").is_file()


def test_every_topic_comes_out_and_ctrl_c_is_clean(peer, start_node):
    node = start_node("obstacle_max_range:=5", "obstacle_voxle:=1.0")
    peer.until_status("Idle", peer.send_frame)
    assert peer.values["frames_output"] == "0"
    peer.until(lambda: peer.values["backend"].startswith("openvino"), peer.send_frame)

    peer.listen(*OUTPUTS)
    peer.until(lambda: all(peer.received[topic] for topic in OUTPUTS), peer.send_frame)
    peer.send_frame(near=3)
    peer.until(lambda: all(stamp_of(peer.received[topic][-1]) == peer.stamp for topic in OUTPUTS))
    last = {topic: messages[-1] for topic, messages in peer.received.items()}
    depth = pixels_of(last["depth/image"])
    assert (depth[120, 160], depth[120, 20]) == pytest.approx((3, 10), rel=0.02)
    assert np.isnan(depth[:30]).all()
    assert np.array_equal(last["depth/camera_info"].k, CAMERA.matrix.ravel())
    assert decode_image(last["color/image"])[120, 160].tolist() == [200, 40, 30]
    assert np.allclose(points_of(last["obstacles"])[:, 2], 3, rtol=0.05)

    client = peer.node.create_client(DescribeParameters, "/edrnet/depth_completion/describe_parameters")
    peer.until(client.service_is_ready)
    answer = client.call_async(DescribeParameters.Request(names=[setting.name for setting in Settings.parameters()]))
    peer.until(answer.done)
    assert [each.description for each in answer.result().descriptors] == [
        each.metadata["description"] for each in Settings.parameters()
    ]

    peer.send_frame()
    assert node.interrupt() == 0
    assert "no parameter 'obstacle_voxle'" in node.output
    assert "Traceback" not in node.output


def test_two_cameras_and_two_lidars_share_a_process_and_outlive_each_other(peer, start):
    cameras = {"front": {"trigger": "image"}, "small": {"obstacle_max_range": 5}}
    nodes = [
        {"namespace": f"/edrnet/{name}", "image": f"/{name}/image", "parameters": each}
        for name, each in cameras.items()
    ]
    remappings = ["--ros-args", "-r", "points:=/a", "-r", "points2:=/b", "-p", "backend:=openvino"]
    node = start("depth_completion", *(f"--camera={json.dumps(each)}" for each in nodes), *remappings)
    peer.listen("front/depth/image", "small/depth/image", "small/obstacles")

    def send(*without):
        def edit(messages):
            scan, small = messages.pop("/scan"), rig_messages(peer.stamp, 2, ENCODER, CAMERA.resized(160, 120))
            points = points_of(scan)
            messages["/a"], messages["/b"] = (
                ENCODER.cloud(scan.header, points[side * points[:, 1] > 0]) for side in (1, -1)
            )
            for name, source in (("front", messages), ("small", small)):
                messages[f"/{name}/camera_info"] = source.pop("/cam/camera_info")
                messages[f"/{name}/image"] = source.pop("/cam/image_raw")
            for topic in without:
                del messages[topic]

        return lambda: peer.send_frame(edit)

    def sides(name):
        depth = pixels_of(peer.received[f"{name}/depth/image"][-1])
        return np.isclose(depth[len(depth) // 2, [10, -10]], 10, rtol=0.03).tolist()

    peer.until(lambda: all(peer.received.values()) and sides("front") == sides("small") == [True, True], send())
    assert points_of(peer.received["small/obstacles"][-1])[:, 2].max() < 5
    assert {("depth_completion", f"/edrnet/{name}") for name in cameras} <= set(
        peer.node.get_node_names_and_namespaces()
    )
    assert node.output.count("Listening to /a") == 1

    peer.until_status("/a has stalled", send("/a"))
    assert (peer.status.level, sides("front"), sides("small")) == (b"\1", [False, True], [False, True])
    peer.until_status("/front/image has stalled", send("/front/image"))
    stamp = peer.stamp
    peer.until(lambda: stamp_of(peer.received["small/depth/image"][-1]) > stamp, send("/front/image"))
    assert node.interrupt() == 0
    assert "Traceback" not in node.output


def test_parameters_change_live_and_a_bad_value_is_refused_with_the_reason(peer, start_node):
    start_node("model:=classical")
    peer.listen("depth/image", "obstacles")
    client = peer.node.create_client(SetParameters, "/edrnet/depth_completion/set_parameters")
    peer.until(lambda: client.service_is_ready() and peer.received["depth/image"], peer.send_frame)

    def refusal(name, value):
        answer = client.call_async(SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()]))
        peer.until(answer.done, peer.send_frame)
        return answer.result().results[0].reason

    def until(topic, condition, edit=lambda messages: None):
        first = peer.stamp
        is_new = lambda: peer.received[topic] and stamp_of(peer.received[topic][-1]) > first  # noqa: E731
        peer.until(lambda: is_new() and condition(peer.received[topic][-1]), lambda: peer.send_frame(edit))

    until("obstacles", lambda cloud: points_of(cloud)[:, 2].max() > 9)
    first = peer.stamp
    assert not refusal("model", "edrnet-rt")
    peer.until(lambda: peer.values.get("backend", "").startswith("openvino"), peer.send_frame)
    until("depth/image", lambda _: True)
    assert np.diff([stamp for stamp in map(stamp_of, peer.received["obstacles"]) if stamp >= first]).max() <= 300 * MS

    assert not refusal("obstacle_max_range", 5)
    until("obstacles", lambda cloud: points_of(cloud)[:, 2].max() < 5)
    assert not refusal("min_confidence", 1)
    until("depth/image", lambda image: np.isfinite(pixels_of(image)).mean() < 0.1)
    assert not refusal("min_confidence", 0.5)
    assert not refusal("extrinsic", [0.0, 0.0, 1.0, 0.5, -0.5, 0.5, 0.5])
    until("depth/image", lambda image: pixels_of(image)[120, 160] == pytest.approx(3, rel=0.02))
    assert not refusal("time_offset", -37)
    assert not refusal("trigger", "image")

    def late_scan_now_and_then(messages):
        messages["/scan"].header.stamp.sec += 37
        if peer.stamp % (200 * MS):
            del messages["/scan"]

    until("depth/image", lambda image: stamp_of(image) % (200 * MS), late_scan_now_and_then)

    assert "0 to 1" in refusal("min_confidence", 50)
    assert "not below" in refusal("obstacle_min_range", 6)
    assert "seven numbers" in refusal("extrinsic", "1 2 3")
    assert "missing.edrnet" in refusal("model", "missing.edrnet")
    assert "read-only" in refusal("backend", "torch")


def test_two_frames_that_arrive_together_both_come_out(peer, start_node):
    start_node()
    peer.listen("depth/image")
    peer.until(lambda: peer.received["depth/image"], peer.send_frame)
    for _ in range(10):
        peer.until(lambda: stamp_of(peer.received["depth/image"][-1]) == peer.stamp)
        peer.send_frame()
        peer.send_frame()
    peer.until(lambda: stamp_of(peer.received["depth/image"][-1]) == peer.stamp)
    assert np.diff([stamp_of(message) for message in peer.received["depth/image"][-20:]]).tolist() == [100 * MS] * 19


def test_a_robot_in_a_namespace_gets_its_own_tf_and_the_qos_that_it_asks_for(peer, start_node):
    def in_namespace(messages):
        messages |= {f"/robot1{topic}": messages.pop(topic) for topic in list(messages)}
        elsewhere = pose((1, 0, 0)) @ BODY_FROM_OPTICAL
        messages["/tf_static"] = ENCODER.transform(ENCODER.header(0, "lidar"), "camera", elsewhere)

    peer.qos["/robot1/tf_static"] = LATCHED
    peer.send_frame(in_namespace)
    start_node(
        "qos_overrides./edrnet/obstacles.publisher.reliability:=best_effort",
        "qos_overrides./robot1/scan.subscription.reliability:=best_effort",
        image="/robot1/cam/image_raw",
        points="/robot1/scan",
    )
    peer.listen("depth/image")
    peer.until(lambda: len(peer.received["depth/image"]) > 3, lambda: peer.send_frame(in_namespace))
    assert [pixels_of(each)[120, 160] for each in peer.received["depth/image"][:4]] == pytest.approx([2] * 4, rel=0.02)
    ends = [
        *peer.node.get_publishers_info_by_topic("/edrnet/obstacles"),
        *peer.node.get_subscriptions_info_by_topic("/robot1/scan"),
        *peer.node.get_publishers_info_by_topic("/edrnet/depth/image"),
    ]
    assert [each.qos_profile.reliability.name for each in ends] == ["BEST_EFFORT", "BEST_EFFORT", "RELIABLE"]


def test_best_effort_compressed_images_with_camera_info_latched_once(peer, start_node):
    def compress(messages):
        image = messages.pop("/cam/image_raw")
        data = array.array("B", cv2.imencode(".jpg", decode_image(image))[1].tobytes())
        messages["/cam/image_raw/compressed"] = CompressedImage(header=image.header, format="jpeg", data=data)
        if "/cam/camera_info" in peer.publishers:
            del messages["/cam/camera_info"]

    peer.qos |= {
        "/cam/image_raw/compressed": qos_profile_sensor_data,
        "/scan": qos_profile_sensor_data,
        "/cam/camera_info": LATCHED,
    }
    peer.send_frame(compress)
    start_node("model:=classical")
    peer.listen("depth/image")
    peer.until(lambda: peer.received["depth/image"], lambda: peer.send_frame(compress))
    assert pixels_of(peer.received["depth/image"][0])[120, 160] == pytest.approx(2, rel=0.01)


def test_with_no_arguments_it_lists_the_cameras_or_takes_the_only_one(peer, start):
    def add_camera(messages):
        messages |= {name.replace("/cam/", "/rear/"): message for name, message in messages.items()}

    peer.send_frame(add_camera)
    start("depth_completion", "--ros-args", "-r", "__ns:=/edrnet")
    peer.listen("depth/image")
    peer.until_status("several camera topics: /cam/image_raw, /rear/image_raw", lambda: peer.send_frame(add_camera))
    assert "image:=/cam/image_raw" in peer.status.message
    peer.node.destroy_publisher(peer.publishers.pop("/rear/image_raw"))
    peer.until(lambda: peer.received["depth/image"], peer.send_frame)


def test_a_depth_image_and_odometry_as_inputs(peer, start_node):
    def rgbd(messages):
        header = messages["/cam/image_raw"].header
        messages["/scan"] = ENCODER.image(header, rings(box_scene()[1], 2))
        messages["/odom"] = Odometry(header=ENCODER.header(peer.stamp, "odom"), child_frame_id="lidar")

    start_node()
    peer.listen("depth/image")
    peer.until(lambda: "on, from odometry" in peer.values.get("motion_compensation", ""), lambda: peer.send_frame(rgbd))
    assert pixels_of(peer.received["depth/image"][-1])[120, 160] == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("name", ["synthetic", "kitti_raw", "bags/vlp16_jpeg_sqlite", "bags/nuscenes_bgr_mcap"])
def test_live_and_offline_give_the_same_depth(name, request, edrnet, peer, start, start_node, tmp_path):
    path = (
        make_bag(tmp_path / "bag", rig_records())
        if name == "synthetic"
        else request.getfixturevalue("real_data") / name
    )
    edrnet("complete", path, "-o", tmp_path / "out", "--backend", "openvino", "--topics", "depth/image")
    offline = depths_in(tmp_path / "out")
    with open_recording(path) as recording:
        inputs = Inputs.find(recording)
        assert len(offline) == recording.topics[inputs.points].messages

    peer.listen("depth/image")
    start_node("use_sim_time:=true", image=inputs.image, points=inputs.points)
    peer.until(lambda: peer.values.get("subscribed") == "depth/image")
    player = start("edrnet_replay", path, "--rate", 0.1 if "vlp16" in name else 0.3)  # whose frames are large
    peer.until(lambda: len(peer.received["depth/image"]) == len(offline))
    for message in peer.received["depth/image"]:
        np.testing.assert_array_equal(pixels_of(message), offline[stamp_of(message)])
    assert player.popen.wait(30) == 0


def test_with_no_subscriber_it_stops_reading_and_wakes_for_one(peer, start_node):
    start_node()
    peer.until_status("are not read", peer.send_frame)
    peer.until(lambda: not peer.publishers["/scan"].get_subscription_count())
    peer.listen("depth/image")
    peer.until(lambda: peer.received["depth/image"], peer.send_frame)
    peer.until_status("Completing", peer.send_frame)


def test_a_rig_that_is_off_is_corrected_while_running(peer, start, start_node, tmp_path):
    given = error_of(1.5) @ TRUE
    bag = make_bag(tmp_path / "bag", drive_records(given))
    node = start_node("model:=classical", image="/camera/image_raw", points="/lidar/points")
    peer.listen("obstacles")
    start("edrnet_replay", bag, "--loop")
    peer.until(lambda: peer.values.get("calibration") == "corrected" and peer.status.level == bytes([0]))
    assert degrees_of(parse_extrinsic(peer.values["calibration_extrinsic"]) @ np.linalg.inv(TRUE)) < 0.4
    assert peer.values["calibration_tf"].endswith("--frame-id base_link --child-frame-id camera_link")
    assert not [
        topic
        for topic, _ in peer.node.get_publisher_names_and_types_by_node("depth_completion", "/edrnet")
        if "tf" in topic
    ]
    assert "To make that permanent" in node.output
    assert node.interrupt() == 0


def test_a_laser_scan_is_named_and_video_is_decoded_between_scans(start_node, peer):
    packets = itertools.cycle(encode_video([box_scene()[0] + np.uint8(8 * index) for index in range(6)]))
    greys = {}

    def as_video(messages, has_scans=True):
        (number, data), header = next(packets), messages.pop("/cam/image_raw").header
        messages["/cam/image_raw/compressed"] = ENCODER.compressed_image(header, "h264", np.frombuffer(data, np.uint8))
        greys[peer.stamp] = 150 + 8 * number
        scan = messages.pop("/scan")
        if has_scans and number % 2:
            messages["/points"] = scan

    start_node("model:=classical", points="/points")
    peer.listen("color/image")
    laser = peer.node.create_publisher(LaserScan, "/points", 1)
    peer.until_status("/points is a LaserScan", lambda: peer.send_frame(lambda messages: as_video(messages, False)))
    peer.node.destroy_publisher(laser)
    peer.until(lambda: len(peer.received["color/image"]) >= 4, lambda: peer.send_frame(as_video))
    for image in peer.received["color/image"]:
        assert decode_image(image)[20, 20, 1] == pytest.approx(greys[stamp_of(image)], abs=3)
