"""`edrnet_replay`: publishes a recording's camera, scans and transforms, with /clock."""

from __future__ import annotations

import argparse
import json
import threading
import time
from collections.abc import Callable
from pathlib import Path

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.utilities import remove_ros_args
from rosgraph_msgs.msg import Clock

from edrnet_core.cli.common import add_topics
from edrnet_core.cli.main import exit_status
from edrnet_core.recordings import open_recording
from edrnet_core.recordings.inputs import Inputs
from edrnet_core.recordings.recording import Record
from edrnet_core.sensors.messages import SECOND
from edrnet_ros.common import ENCODER, LATCHED, RELIABLE, TF, message_class, ros_context

POLL_PERIOD = 0.05  # seconds
LOOP_PAUSE = 0.1  # seconds

_QOS = {"camera_info": QoSProfile(depth=5, durability=LATCHED.durability), "tf_static": LATCHED, "tf": TF}


class Player:
    def __init__(self, node: Node, inputs: Inputs, stop: threading.Event) -> None:
        self._node, self._inputs, self._stop = node, inputs, stop
        self.on_sending: Callable[[Record], None] = lambda record: None
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._publishers = {
            topic: node.create_publisher(
                message_class(inputs.recording.topics[topic].kind),
                f"/{role}" if role in ("tf", "tf_static") else topic,
                _QOS.get(role, RELIABLE),
            )
            for topic, role in inputs.roles.items()
        }

    def wait_for_subscribers(self, delay: float) -> None:
        for record in self._inputs.preamble():
            self._publish(record)
        needed = self._inputs.image, self._inputs.points
        self._node.get_logger().info(f"Waiting for subscribers to {' and '.join(needed)}.")
        while not all(self._publishers[topic].get_subscription_count() for topic in needed):
            if self._stop.wait(POLL_PERIOD):
                return
        self._stop.wait(delay)

    def play(self, rate: float) -> None:
        origin: tuple[int, float] | None = None
        for record in self._inputs.stream():
            origin = origin or (record.time, time.monotonic())
            due = origin[1] + (record.time - origin[0]) / SECOND / rate
            if self._stop.wait(max(due - time.monotonic(), 0)):
                return
            self._clock.publish(Clock(clock=ENCODER.header(record.time, "").stamp))
            self.on_sending(record)
            self._publish(record)

    def flush(self) -> None:
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=2))

    def _publish(self, record: Record) -> None:
        self._publishers[record.topic].publish(bytes(record.serialised()))


def replay() -> None:
    parser = argparse.ArgumentParser("edrnet_replay", description=__doc__)
    parser.add_argument("input", type=Path, help="a ROS 2 bag, a ROS 1 bag or a KITTI raw drive")
    add_topics(parser)
    parser.add_argument("--rate", type=float, default=1.0, help="speed of playing (default: %(default)s)")
    parser.add_argument(
        "--delay", type=float, default=2.0, help="seconds for subscribers to get ready (default: %(default)s)"
    )
    parser.add_argument("--loop", action="store_true", help="play until interrupted")
    parser.add_argument("--describe", action="store_true", help="print the topics as JSON, and play nothing")
    arguments = parser.parse_args(remove_ros_args()[1:])
    if not arguments.rate > 0:
        parser.error("--rate must be above 0")

    with open_recording(arguments.input) as recording:
        inputs = Inputs.find(recording, arguments.image, arguments.points)
        if arguments.describe:
            frame = inputs.first(inputs.points).message.header.frame_id.lstrip("/")
            print(json.dumps({"image": inputs.image, "points": inputs.points, "lidar_frame": frame}))
        else:
            _play(inputs, arguments)


def _play(inputs: Inputs, arguments: argparse.Namespace) -> None:
    with ros_context() as stop:
        node = Node("edrnet_replay")
        player = Player(node, inputs, stop)
        player.wait_for_subscribers(arguments.delay)
        player.play(arguments.rate)
        while arguments.loop and not stop.wait(LOOP_PAUSE):
            player.play(arguments.rate)
        if not stop.is_set():
            player.flush()
        node.get_logger().info("Finished playing.")
        node.destroy_node()


def main() -> int:
    return exit_status("edrnet_replay", replay)
