"""`make bench-live`: the real node under synthetic loads, fed and heard from this process."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from argparse import ArgumentParser
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message

from edrnet_core.cli import common
from edrnet_core.command_line import exit_status
from edrnet_core.constants import SECOND
from edrnet_core.errors import EdrnetError
from edrnet_core.messages.topics import OUTPUTS
from edrnet_core.messages.types import CAMERA_INFO, IMAGE, POINT_CLOUD, TF_MESSAGE, Message, stamp_of
from edrnet_core.offline.synthetic import SWEEP, SyntheticRobot
from edrnet_core.recordings.recording import Record
from edrnet_core.runtime.hardware import describe_machine
from edrnet_core.settings import LIDAR_NAMES, Settings
from edrnet_ros.common import ENCODER, LATCHED, RELIABLE, TF, message_class, ros_context
from edrnet_ros.node import IDLE_AFTER
from tools.localhost import confine_ros

TICKS = 600  # a second; every rate divides it
START_LIMIT, SETTLING = 60.0, 1.0  # seconds


@dataclass(frozen=True)
class Load:
    robot: SyntheticRobot = field(default_factory=SyntheticRobot)
    image_rate: int = 10  # Hz
    scan_rate: int = 10
    tf_rate: int = 50
    best_effort: bool = False  # for the cloud
    trigger: str = "scan"


MID_360 = SyntheticRobot((1280, 720), 20_000, scattered=True)
LOADS = {
    "10 Hz": Load(),
    "30 Hz": Load(image_rate=30, scan_rate=30),
    "heavy": Load(SyntheticRobot((1920, 1200), 190_000), image_rate=30, tf_rate=200, best_effort=True),
    "history": Load(MID_360),
    "every image": Load(MID_360, image_rate=30, trigger="image"),
    "2 LiDARs": Load(SyntheticRobot(lidars=2)),
    "4 cameras": Load(SyntheticRobot((640, 480), 30_000, beams=16, cameras=4)),
    "4 large cameras": Load(replace(MID_360, cameras=4, lidars=2)),
}


class Robot:
    """Publishes a load's sensors on a rig that drives ahead, and notes when each depth image comes back."""

    def __init__(self, load: Load, stop: threading.Event) -> None:
        self.node, self._executor, self._load, self._stop = Node("edrnet_bench"), SingleThreadedExecutor(), load, stop
        self._executor.add_node(self.node)
        robot, cloud_qos = load.robot, qos_profile_sensor_data if load.best_effort else RELIABLE
        self._info, self._image, *self._scans = map(_as_ros, (robot.camera_info, robot.image, *robot.scans))
        self.cameras, self.lidars = [f"/camera{index}" for index in range(robot.cameras)], LIDAR_NAMES[: robot.lidars]
        topics = [("/tf", TF_MESSAGE, TF), ("/tf_static", TF_MESSAGE, LATCHED)]
        topics += [(f"/lidars/{name}", POINT_CLOUD, cloud_qos) for name in self.lidars]
        self._outputs = []
        for camera in self.cameras:
            topics += [(f"{camera}/image", IMAGE, RELIABLE), (f"{camera}/camera_info", CAMERA_INFO, RELIABLE)]
            for topic, callback in (("depth/image", partial(self._on_depth, camera)), ("obstacles", lambda _: None)):
                kind = message_class(OUTPUTS[topic])
                self._outputs.append(
                    self.node.create_subscription(kind, f"/edrnet{camera}/{topic}", callback, RELIABLE)
                )
        self._publishers = {
            topic: self.node.create_publisher(message_class(kind), topic, qos) for topic, kind, qos in topics
        }
        self._publishers["/tf_static"].publish(_as_ros(robot.extrinsic))
        self._tick = 0
        self.sent: dict[tuple[str, int], float] = {}  # by the camera and the stamp, when a frame's last input was sent
        self.received: dict[tuple[str, int], float] = {}

    def play(self, seconds: float) -> None:
        began, first = time.monotonic(), self._tick
        for self._tick in range(first + 1, first + round(seconds * TICKS) + 1):
            if self._stop.is_set():
                raise KeyboardInterrupt
            if any(self._is_due(rate) for rate in (self._load.tf_rate, self._load.image_rate)):
                while (wait := began + (self._tick - first) / TICKS - time.monotonic()) > 0:
                    self._executor.spin_once(timeout_sec=wait)
                self._executor.spin_once(timeout_sec=0)
                self._publish(SECOND + self._tick * SECOND // TICKS)

    def stop_listening(self) -> None:
        for subscription in self._outputs:
            self.node.destroy_subscription(subscription)

    def _is_due(self, rate: int) -> bool:
        return self._tick % (TICKS // rate) == 0

    def _publish(self, now: int) -> None:
        load, has_scan = self._load, self._is_due(self._load.scan_rate)
        if self._is_due(load.tf_rate) or has_scan:  # ahead of time, so that no pair waits for its transform
            self._publishers["/tf"].publish(bytes(Record("", 0, load.robot.transform(now + SWEEP // 2)).serialised()))
        for camera in self.cameras if self._is_due(load.image_rate) else ():
            self._image.header = self._info.header = ENCODER.header(now, "camera")
            self._publishers[f"{camera}/camera_info"].publish(self._info)
            if load.trigger == "image":
                self.sent[camera, now] = time.monotonic()
            self._publishers[f"{camera}/image"].publish(self._image)
        for index, name in enumerate(self.lidars) if has_scan else ():
            scan = self._scans[(self._tick * load.scan_rate // TICKS + index) % len(self._scans)]
            scan.header = ENCODER.header(now - SWEEP // 2, "lidar")
            if load.trigger == "scan":
                self.sent |= {(camera, now): time.monotonic() for camera in self.cameras}
            self._publishers[f"/lidars/{name}"].publish(scan)

    def _on_depth(self, camera: str, message: Message) -> None:
        self.received[camera, stamp_of(message)] = time.monotonic()


def _as_ros(message: Message) -> Message:
    return deserialize_message(bytes(Record("", 0, message).serialised()), message_class(message.__msgtype__))


def measure(load: Load, seconds: float, config: Path | None, stop: threading.Event) -> dict[str, float]:
    robot, started = Robot(load, stop), time.monotonic()
    values = Settings.load(config, trigger=load.trigger).values()
    cameras = (
        {"namespace": f"/edrnet{name}", "image": f"{name}/image", "parameters": values} for name in robot.cameras
    )
    options = [*(f"--camera={json.dumps(camera)}" for camera in cameras), "--ros-args", "--log-level", "error"]
    options += [part for name in robot.lidars for part in ("-r", f"{name}:=/lidars/{name}")]
    with subprocess.Popen([sys.executable, "-m", "edrnet_ros", *options]) as node:
        try:
            while not robot.received:
                if time.monotonic() > started + START_LIMIT:
                    raise EdrnetError("The node gave no depth. Its messages above say why.")
                robot.play(0.1)
            first_depth = min(robot.received.values()) - started
            robot.play(SETTLING)
            robot.sent.clear()
            busy = _cpu_percent(node.pid, robot, seconds)
            sent = dict(robot.sent)
            robot.play(SETTLING)
            robot.stop_listening()
            robot.play(IDLE_AFTER + 2 * SETTLING)
            idle, memory = _cpu_percent(node.pid, robot, seconds / 2), _peak_memory_mb(node.pid)
        finally:
            node.send_signal(signal.SIGINT)
            robot.node.destroy_node()
    latencies = [1000 * (robot.received[stamp] - when) for stamp, when in sent.items() if stamp in robot.received]
    median, tail = np.percentile(latencies or [np.nan], (50, 99))
    return {
        "start to first depth, s": first_depth,
        "frames with an output, %": 100 * len(latencies) / len(sent),
        "latency, median ms": median,
        "latency, p99 ms": tail,
        "CPU, % of a core": busy,
        "CPU with no subscriber": idle,
        "peak memory, MB": memory,
    }


def _cpu_percent(pid: int, robot: Robot, seconds: float) -> float:
    def spent() -> float:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before, began = spent(), time.monotonic()
    robot.play(seconds)
    return 100 * (spent() - before) / (time.monotonic() - began)


def _peak_memory_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def bench() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=LOADS, help="default: all")
    parser.add_argument("--seconds", type=common.count, default=20, help="of each load (default: %(default)s)")
    parser.add_argument("--config", type=Path, metavar="YAML", help="a parameter file for the node")
    common.add_json(parser)
    arguments = parser.parse_args()
    Settings.load(arguments.config)  # a bad file fails now, and not when the node stays silent
    confine_ros()
    with ros_context([]) as stop:
        results = {name: measure(LOADS[name], arguments.seconds, arguments.config, stop) for name in arguments.loads}
    rows = [[figure, *(each[figure] for each in results.values())] for figure in results[next(iter(results))]]
    common.report(arguments, results, describe_machine(), common.table(["", *results], rows))


if __name__ == "__main__":
    sys.exit(exit_status("bench", bench))
