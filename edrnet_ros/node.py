"""The `depth_completion` node. Its callbacks only store messages; `Worker` does the work."""

from __future__ import annotations

import contextlib
import faulthandler
import logging
import time
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from edrnet_core.cli.main import exit_status
from edrnet_core.errors import EdrnetError
from edrnet_core.pipeline.assembler import Assembler, Job, Role
from edrnet_core.pipeline.health import WINDOW, Health, Level, SayOnce, Status
from edrnet_core.sensors import messages
from edrnet_core.sensors.messages import Message
from edrnet_core.settings import NODE_NAME
from edrnet_ros.common import LATCHED, TF, message_class, ros_context
from edrnet_ros.parameters import declare_settings
from edrnet_ros.subscriptions import MatchedSubscription
from edrnet_ros.worker import Worker

GRAPH_PERIOD = 0.1  # seconds between looks for publishers
DIAGNOSTICS_PERIOD = 1.0
SLOW_FRAME = 2.0  # seconds
SHUTDOWN_LIMIT = 8.0  # seconds


class DepthCompletionNode(Node):
    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        self._settings = declare_settings(self)
        self._health, self._once, self._started = Health(), SayOnce(), time.monotonic()
        self._complained = False
        logging.getLogger("edrnet_core").addHandler(_RosLogHandler(self))
        logging.getLogger("edrnet_core").propagate = False

        image, points = self.resolve_topic_name("image"), self.resolve_topic_name("points")
        self._assembler = Assembler(self._settings, image)
        self._worker = Worker(self, self._settings, self._health, self._fail)
        self.get_logger().info(f"Running {self._settings.model} with {self._worker.completer.backend}.")

        tf_message = message_class(messages.TF_MESSAGE)
        self.create_subscription(tf_message, "/tf_static", partial(self._store, "tf_static"), LATCHED)
        self.create_subscription(tf_message, "/tf", partial(self._store, "tf"), TF)
        sources: dict[Role, tuple[list[str], list[str]]] = {
            "camera_info": ([messages.camera_info_topic(image)], [messages.CAMERA_INFO]),
            "image": ([image, f"{image}/compressed"], [messages.IMAGE, messages.COMPRESSED_IMAGE]),
            "points": ([points], [messages.POINT_CLOUD]),
        }
        self._inputs = {
            role: MatchedSubscription(self, topics, kinds, partial(self._store, role), latched=role == "camera_info")
            for role, (topics, kinds) in sources.items()
        }

        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 5)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time stands still until a bag plays
        self.create_timer(GRAPH_PERIOD, self._refresh, clock=steady)
        self.create_timer(DIAGNOSTICS_PERIOD, self._report, clock=steady)

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _store(self, role: Role, message: Message) -> None:
        pairs = self._assembler.pairs
        self._assembler.add(role, message, time.monotonic_ns())
        if role in ("image", "points"):
            self._health.record(role)
        if self._assembler.pairs > pairs:
            self._health.record("pair")
        self._dispatch()

    def _refresh(self) -> None:
        for subscription in self._inputs.values():
            subscription.refresh()
        with contextlib.suppress(EdrnetError):  # reported once there is a pair that needs it
            self._worker.expect(self._assembler.calibration())
        self._dispatch()

    def _dispatch(self) -> None:
        for outcome in self._assembler.ready(time.monotonic_ns()):
            if isinstance(outcome, Job):
                self._worker.submit(outcome)
            else:
                self._fail(str(outcome))

    def _fail(self, problem: str) -> None:
        self._health.fail(problem)
        self._complain(problem)

    def _complain(self, problem: str) -> None:
        if self._once.is_new(problem):
            self._complained = True
            self.get_logger().warning(problem)

    def _status(self) -> Status:
        """The first thing wrong, going from the sensors to the subscribers."""
        for role in ("image", "points"):
            if not self._health.recent(role):
                return self._silence(role)
        if not self._health.recent("pair"):
            return self._once_settled(str(self._assembler.why_unpaired()))
        if (since := self._worker.busy_since) and time.monotonic() - since > SLOW_FRAME:
            return Status(
                Level.WARN, "The network is not ready. A new TensorRT engine takes minutes, once; please wait."
            )
        if problem := self._health.problem():
            return problem
        if not self._worker.wanted():
            return Status(Level.OK, "Idle: the inputs pair, but no output has a subscriber.")
        if mismatch := self._worker.completer.mismatch:
            return Status(Level.WARN, mismatch)
        return Status(Level.OK, "Completing depth.")

    def _silence(self, role: Role) -> Status:
        source = self._inputs[role]
        if source.has_publisher:
            return self._once_settled(
                f"{source.topic} has a publisher, but no messages come. Check its driver and the network."
            )
        own = {name for name, _ in self.get_publisher_names_and_types_by_node(self.get_name(), self.get_namespace())}
        graph = self.get_topic_names_and_types()
        others = [name for name, kinds in graph if set(kinds) & set(source.kinds) and name not in {*own, source.topic}]
        fix = (
            f"Choose a topic with {role}:=TOPIC, from: {', '.join(others)}."
            if others
            else "Start its driver, or play a bag."
        )
        return self._once_settled(f"Nothing publishes {source.topic}. {fix}")

    def _once_settled(self, problem: str) -> Status:
        starting = time.monotonic() - self._started < WINDOW
        return Status(Level.WARN, "Starting: waiting for inputs.") if starting else Status(Level.ERROR, problem)

    def _report(self) -> None:
        status = self._status()
        if status.level == Level.ERROR:
            self._complain(status.message)
        elif status.level == Level.OK and self._complained:
            self._complained = False
            self.get_logger().info(f"Recovered. {status.message}")
        figures = {"model": self._settings.model, "backend": self._worker.completer.backend}
        figures |= {"network": "ready" if self._worker.is_warm else "not ready", **self._health.figures()}
        entry = DiagnosticStatus(
            level=bytes([status.level]),
            name=self.get_fully_qualified_name(),
            message=status.message,
            hardware_id=self._inputs["image"].topic,
            values=[KeyValue(key=key, value=value) for key, value in figures.items()],
        )
        report = DiagnosticArray(status=[entry])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


class _RosLogHandler(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.warning(record.getMessage())


def spin() -> None:
    with ros_context() as stop, contextlib.ExitStack() as stack:
        node, executor = DepthCompletionNode(), SingleThreadedExecutor()
        stack.callback(node.destroy_node)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        while not stop.is_set():
            executor.spin_once(timeout_sec=GRAPH_PERIOD)
        faulthandler.dump_traceback_later(SHUTDOWN_LIMIT, exit=True)  # if tearing down hangs, say where and leave


def main() -> int:
    return exit_status(NODE_NAME, spin)
