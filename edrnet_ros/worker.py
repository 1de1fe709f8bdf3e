"""The thread that runs the pipeline and publishes its results."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable

from rclpy.node import Node

from edrnet_core.errors import EdrnetError
from edrnet_core.pipeline.assembler import Job
from edrnet_core.pipeline.frame import Frame, completer_for
from edrnet_core.pipeline.health import Health
from edrnet_core.pipeline.outputs import OUTPUTS, output_message
from edrnet_core.sensors.calibration import Calibration
from edrnet_core.sensors.messages import SECOND
from edrnet_core.sensors.pinhole import working_size
from edrnet_core.settings import Settings
from edrnet_ros.common import ENCODER, RELIABLE, message_class

STOP_TIMEOUT = 3.0  # seconds; an engine build is not waited for


class Worker:
    """Holds one job at most. A newer one replaces it, so latency cannot build up."""

    def __init__(self, node: Node, settings: Settings, health: Health, fail: Callable[[str], None]) -> None:
        self.completer = completer_for(settings)
        self.is_warm = False
        self.busy_since: float | None = None
        self._node, self._settings, self._health, self._fail = node, settings, health, fail
        self._publishers = {
            topic: node.create_publisher(message_class(kind), topic, RELIABLE) for topic, kind in OUTPUTS.items()
        }
        self._changed = threading.Condition()
        self._slot: Job | tuple[int, int] | None = None  # a job, or the width and height to warm up for
        self._warm_size = (0, 0)
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="edrnet-worker", daemon=True)
        self._thread.start()

    def wanted(self) -> list[str]:
        """The outputs that have a subscriber."""
        return [topic for topic, publisher in self._publishers.items() if publisher.get_subscription_count()]

    def submit(self, job: Job) -> None:
        with self._changed:
            if isinstance(self._slot, Job):
                self._health.record("dropped")
            self._slot = job
            self._changed.notify()

    def expect(self, calibration: Calibration) -> None:
        """Get the network ready for this camera, ahead of its first frame."""
        size = working_size(calibration.rectified.width, calibration.rectified.height, self._settings.max_pixels)
        with self._changed:
            if size != self._warm_size and self._slot is None:
                self._slot = self._warm_size = size
                self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(STOP_TIMEOUT)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._slot is not None or self._stopping)
                task, self._slot = self._slot, None
            if self._stopping or task is None:
                return
            self.busy_since = time.monotonic()
            try:
                if isinstance(task, Job):
                    self._publish(task)
                else:
                    self.completer.warm_up(height=task[1], width=task[0])
                    self.is_warm = True
            except EdrnetError as error:
                self._fail(str(error))
            except Exception as error:  # one frame must not end the node
                self._node.get_logger().debug(traceback.format_exc())
                self._fail(f"A frame failed with {error!r}. Please report this, with the log at level debug.")
            self.busy_since = None

    def _publish(self, job: Job) -> None:
        if not (topics := self.wanted()):
            return
        frame = Frame(job, self.completer, self._settings)
        for topic in topics:
            self._publishers[topic].publish(output_message(topic, frame, ENCODER))
        self._health.record("output", latency=(time.monotonic_ns() - job.paired_at) / SECOND)
