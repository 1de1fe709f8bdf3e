"""One job's way through the pipeline. Each stage runs when its result is first asked for, and once."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.pipeline.assembler import Job
from edrnet_core.pipeline.clouds import coloured_cloud, obstacle_cloud
from edrnet_core.pipeline.completer import Completer, Completion
from edrnet_core.pipeline.preview import preview
from edrnet_core.pipeline.projection import ProjectedScan, project
from edrnet_core.sensors.clouds import decode_cloud
from edrnet_core.sensors.images import decode_image
from edrnet_core.sensors.rectifier import Rectifier
from edrnet_core.settings import Settings

_rectifier = lru_cache(maxsize=2)(Rectifier)


def completer_for(settings: Settings) -> Completer:
    return Completer(settings.model, settings.backend, threads=settings.threads, min_confidence=settings.min_confidence)


class Frame:
    """Any stage may raise EdrnetError, when the job's messages are bad."""

    def __init__(self, job: Job, completer: Completer, settings: Settings) -> None:
        self.job, self._completer, self._settings = job, completer, settings
        self._rectify = _rectifier(job.calibration, job.already_rectified, settings.max_pixels)
        self.camera = self._rectify.camera

    @cached_property
    def rgb(self) -> np.ndarray:
        return self._rectify(decode_image(self.job.image))

    @cached_property
    def points(self) -> np.ndarray:
        return decode_cloud(self.job.scan)

    @cached_property
    def scan(self) -> ProjectedScan:
        scan = project(self.points, self.job.camera_from_lidar, self.camera)
        if len(scan.points):
            return scan
        if not np.isfinite(self.points).all(axis=1).any():
            raise EdrnetError("The cloud is empty: every point is a miss. Check that the LiDAR is not covered.")
        raise EdrnetError(
            f"No LiDAR point is in the camera's view. Check the transform from {self.job.scan.header.frame_id!r} "
            f"to {self.job.image.header.frame_id!r}, which must be an optical frame (z ahead, x right, y down)."
        )

    @cached_property
    def completion(self) -> Completion:
        return self._completer.complete(self.rgb, self.scan.sparse)

    @cached_property
    def depth(self) -> np.ndarray:
        """float32 (H, W), metres, NaN where not valid."""
        return np.where(self.completion.valid, self.completion.depth, np.float32(np.nan))

    @cached_property
    def cloud(self) -> np.ndarray:
        return coloured_cloud(self.completion, self.rgb, self.camera)

    @cached_property
    def obstacles(self) -> np.ndarray:
        return obstacle_cloud(self.scan.points, self.completion, self.camera, self._settings)

    @cached_property
    def preview(self) -> np.ndarray:
        return preview(self.rgb, self.scan.sparse, self.completion.depth, self.completion.valid)
