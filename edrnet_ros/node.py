"""The `depth_completion` node, one for each camera. Its callbacks only store messages; `Worker` does the work."""

import contextlib
import ctypes
import faulthandler
import json
import platform
import sys
import time
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.utilities import remove_ros_args

from edrnet_core.calibration.fit import load_optimiser
from edrnet_core.command_line import exit_status
from edrnet_core.constants import SECOND
from edrnet_core.errors import EdrnetError
from edrnet_core.findings import Finding, Level, RepeatFilter
from edrnet_core.messages.types import Message, Role
from edrnet_core.parameter_files import NODE_NAME
from edrnet_core.pipeline.pipeline import Pipeline
from edrnet_core.pipeline.synchronizer import Synchronizer
from edrnet_core.rig.rig import rigs_for
from edrnet_core.rig.robot import SHARED_ROLES
from edrnet_core.runtime.completer import SharedCompleters
from edrnet_core.settings import Settings
from edrnet_ros.background import Background
from edrnet_ros.common import DIAGNOSTICS_PERIOD, WARMING_UP, ros_context
from edrnet_ros.diagnostics import WINDOW, Diagnostics
from edrnet_ros.loader import ModelLoader
from edrnet_ros.parameters import LiveSettings
from edrnet_ros.sources import SensorSource, SharedSources
from edrnet_ros.status import IDLE, Status
from edrnet_ros.worker import STOP_TIMEOUT, Worker

# Seconds.
GRAPH_PERIOD = 0.1
IDLE_AFTER = 3.0  # with all well and no subscriber
SHUTDOWN_LIMIT = 8.0
SWITCH_INTERVAL = 0.0005  # a worker waits this long for the GIL after each NumPy call, while another thread computes

M_ARENA_MAX = -8  # from glibc's malloc.h

_STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time stands still until a bag plays


class DepthCompletionNode(Node):
    """One camera's node."""

    def __init__(self, completers: SharedCompleters, shared: SharedSources | None, count: int, **options: Any) -> None:
        """The first of a process's `count` nodes makes the `shared` sources. `options` are those of any node."""
        super().__init__(NODE_NAME, **options)
        self._diagnostics = Diagnostics(self, takes_logs=shared is None)
        self.shared, self.camera = shared or SharedSources(self), SensorSource(self, "image", self._store)
        self._settings = LiveSettings(self, len(self.shared.lidars), self._configure)
        settings = self._settings.current
        self._rigs = rigs_for(settings, "image", [lidar.topic for lidar in self.shared.lidars], self.shared.robot)
        self._synchronizer, self._background = Synchronizer(self._rigs, round(WINDOW * SECOND)), Background(count)
        pipeline = Pipeline(self._rigs, self._background.submit)
        self._loader = ModelLoader(settings, completers, self._diagnostics, self.get_logger().info)
        self._worker = Worker(self, pipeline, self._loader, self._diagnostics)
        streams, lidars = self._synchronizer.streams, self.shared.lidars
        self._status = Status(self.camera, lidars, streams, pipeline, self._loader, self._worker, self._diagnostics)
        self._said = RepeatFilter()
        self._needed_at = time.monotonic()  # when there was last a subscriber, or something to report
        self.shared.listeners.append(self._store)
        self.create_timer(DIAGNOSTICS_PERIOD, self._report, clock=_STEADY)
        if settings.check_geometry or settings.refine_calibration:  # so that the first frame does not wait for it
            self._background.submit(load_optimiser)
        self._loader.start()
        self._worker.start()

    def destroy_node(self) -> None:
        self._loader.stop()
        self._worker.stop()
        self._background.stop(STOP_TIMEOUT)
        super().destroy_node()

    def is_needed(self) -> bool:
        """Whether it has lately had a subscriber or something to report, or a driver has gone while it was idle."""
        sensors = [self.camera, *self.shared.lidars] if self.camera.is_paused else []
        if self._worker.wanted() or not all(sensor.has_publisher() for sensor in sensors):
            self._needed_at = time.monotonic()
        return time.monotonic() - self._needed_at <= IDLE_AFTER

    def pause(self) -> None:
        self.camera.pause()
        for streams in self._synchronizer.streams:
            streams.forget()

    def refresh(self) -> None:
        self.camera.refresh()
        for rig, lidar in zip(self._rigs, self.shared.lidars, strict=True):
            rig.camera.topic, rig.lidar.topic = self.camera.actual_topic, lidar.topic
        with contextlib.suppress(EdrnetError):  # reported once there is an image that needs it
            self._loader.expect(self._rigs[0].camera.model().rectified.reduced_to(self._settings.current.max_pixels))
        self._dispatch()

    def _configure(self, settings: Settings) -> None:
        self._synchronizer.configure(settings)
        self._loader.configure(settings)

    def _store(self, role: Role, message: Message, lidar: int = 0) -> None:
        if role not in SHARED_ROLES and not (role == "points" and self.camera.is_paused):
            received = self.get_clock().now().nanoseconds if role in ("image", "points") else None
            try:
                self._synchronizer.add(role, message, time.monotonic_ns(), received, lidar)
            except EdrnetError as error:
                self._diagnostics.fail(str(error))
        self._dispatch()

    def _dispatch(self) -> None:
        for pair in self._synchronizer.release(time.monotonic_ns()):
            self._worker.submit(pair)

    def _report(self) -> None:
        facts, findings = {"model": self._settings.current.model, **self._status.facts()}, self._status.findings()
        if not self.camera.is_paused and (facts["network"] == WARMING_UP or findings != [Finding(Level.OK, IDLE)]):
            self._needed_at = time.monotonic()
        for finding in self._status.pipeline.calibration_findings():
            if finding.level == Level.OK and self._said.is_new(finding.message):
                self.get_logger().info(finding.message)
        self._diagnostics.publish(findings, self.camera.actual_topic, facts)


def _refresh(nodes: Sequence[DepthCompletionNode]) -> None:
    """Follow the graph, and read only the sensors that some node needs."""
    needed, shared = [node for node in nodes if node.is_needed()], nodes[0].shared
    if needed:
        shared.refresh([node.camera.topic for node in nodes])
    else:
        shared.pause()
    for node in nodes:
        if node in needed:
            node.refresh()
        else:
            node.pause()


def _node_options() -> list[dict[str, Any]]:
    """For each camera's node. The launch file gives several cameras as `--camera JSON`."""
    parser = ArgumentParser(NODE_NAME, description="Start it with --ros-args, or with the launch file.")
    parser.add_argument("--camera", action="append", type=json.loads, help="JSON: namespace, image and parameters")
    return [
        {
            "namespace": camera["namespace"],
            "cli_args": ["--ros-args", "-r", f"__ns:={camera['namespace']}", "-r", f"image:={camera['image']}"],
            "parameter_overrides": [Parameter(name, value=value) for name, value in camera["parameters"].items()],
        }
        for camera in parser.parse_args(remove_ros_args()[1:]).camera or ()
    ] or [{}]


def spin() -> None:
    with ros_context() as stop, contextlib.ExitStack() as stack:
        cameras = _node_options()
        executor, completers = SingleThreadedExecutor(), SharedCompleters(len(cameras))
        nodes: list[DepthCompletionNode] = []
        for options in cameras:
            try:
                nodes.append(
                    DepthCompletionNode(completers, nodes[0].shared if nodes else None, len(cameras), **options)
                )
            except EdrnetError as error:
                raise EdrnetError(f"In {options['namespace']}: {error}" if options else str(error)) from error
            stack.callback(nodes[-1].destroy_node)
            executor.add_node(nodes[-1])
        stack.callback(executor.shutdown)
        _refresh(nodes)
        nodes[0].create_timer(GRAPH_PERIOD, partial(_refresh, nodes), clock=_STEADY)
        while not stop.is_set():
            executor.spin_once()  # the timers wake it; a timeout would cost one more timer for each message
        faulthandler.dump_traceback_later(SHUTDOWN_LIMIT, exit=True)  # if tearing down hangs, say where and leave


def main() -> int:
    # OpenVINO's model converters are optional, and would cost time at the start and memory throughout.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    if platform.libc_ver()[0] == "glibc":  # by default each thread keeps a heap of its own
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    sys.setswitchinterval(SWITCH_INTERVAL)
    return exit_status(NODE_NAME, spin)
