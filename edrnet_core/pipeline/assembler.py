"""Incoming messages to jobs: an image and a scan, with the calibration and extrinsic that go with them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.sensors.calibration import Calibration
from edrnet_core.sensors.messages import SECOND, Message, camera_info_topic, stamp_of
from edrnet_core.sensors.pairing import Pairer
from edrnet_core.sensors.transforms import TransformTree, parse_extrinsic
from edrnet_core.settings import Settings

PATIENCE = SECOND // 4  # how long a pair waits for its transform and its CameraInfo
MAX_WAITING = 32

Role = Literal["image", "points", "camera_info", "tf", "tf_static"]


@dataclass(frozen=True)
class Job:
    image: Message
    scan: Message
    calibration: Calibration
    already_rectified: bool
    camera_from_lidar: np.ndarray
    paired_at: int  # on the caller's clock, nanoseconds


class Assembler:
    """Decodes no pixels and no points, so it is cheap enough for a subscription's callback."""

    def __init__(self, settings: Settings, image_topic: str) -> None:
        self._settings, self._image_topic = settings, image_topic
        by_name = "rect" in image_topic.replace("direct", "").replace("correct", "").replace("unrect", "")
        self._rectified = by_name if settings.input_image == "auto" else settings.input_image == "rectified"
        self._extrinsic = parse_extrinsic(settings.extrinsic) if settings.extrinsic else None
        path = settings.calibration_file
        self._calibration = Calibration.from_file(Path(path).expanduser()) if path else None
        self._pairer, self._tree = Pairer(settings.max_pair_gap), TransformTree()
        self.pairs = 0
        self._info: Message | None = None
        self._stamps: dict[Role, int] = {}
        self._waiting: deque[tuple[Message, Message, int]] = deque(maxlen=MAX_WAITING)

    def add(self, role: Role, message: Message, now: int) -> None:
        if role == "camera_info":
            self._info = message
        elif role in ("tf", "tf_static"):
            self._tree.add(message, static=role == "tf_static")
        else:
            self._stamps[role] = stamp_of(message)
            pairs = self._pairer.add_image(message) if role == "image" else self._pairer.add_scan(message)
            self.pairs += len(pairs)
            self._waiting.extend((image, scan, now) for image, scan in pairs)

    def ready(self, now: int) -> Iterator[Job | EdrnetError]:
        """The jobs that are complete, in order, and for each pair that has waited too long, why."""
        while self._waiting:
            image, scan, since = self._waiting[0]
            outcome: Job | EdrnetError
            try:
                outcome = Job(
                    image, scan, self.calibration(), self._rectified, self._camera_from_lidar(image, scan), since
                )
            except EdrnetError as error:
                if now - since < PATIENCE:
                    return
                outcome = error
            self._waiting.popleft()
            yield outcome

    def calibration(self) -> Calibration:
        if self._calibration:
            return self._calibration
        if self._info is None:
            raise EdrnetError(
                f"There is no CameraInfo on {camera_info_topic(self._image_topic)}. "
                "Publish it there, or set the calibration_file parameter."
            )
        return Calibration.from_message(self._info)

    def why_unpaired(self) -> EdrnetError:
        """For when both images and scans have come, but no pair."""
        lead = (self._stamps["points"] - self._stamps["image"]) / SECOND
        return EdrnetError(
            f"No scan has an image within {self._settings.max_pair_gap} s: the last scan is stamped {lead:+.3f} s "
            "from the last image. Put both drivers on one clock, or raise max_pair_gap."
        )

    def _camera_from_lidar(self, image: Message, scan: Message) -> np.ndarray:
        if self._extrinsic is not None:
            return self._extrinsic
        return self._tree.lookup(image.header.frame_id, scan.header.frame_id, stamp_of(image))
