"""The algorithm: project the scan into the image, complete the depth, and back-project it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.geometry.blind_spots import BLIND_RANGE, blind_columns
from edrnet_core.geometry.history import NewestScan
from edrnet_core.geometry.occlusion import remove_occluded
from edrnet_core.geometry.projection import project
from edrnet_core.pipeline.clouds import coloured_cloud, confident_points, obstacle_cloud, returns_in_view
from edrnet_core.pipeline.sparse import SparseDepth, merged
from edrnet_core.rig.camera import CameraFrame
from edrnet_core.rig.scan import ScanBuffer
from edrnet_core.runtime.completer import Completer, Completion
from edrnet_core.settings import Settings

OtherLidars = Sequence[tuple[CameraFrame, ScanBuffer]]  # the frame with each one's extrinsic, and its scans


def process(frame: CameraFrame, scans: ScanBuffer, completer: Completer, others: OtherLidars = ()) -> Result:
    sparse = sparse_depth(frame, scans, others)
    completion = completer.complete_points(frame.rgb, sparse.visible.pixels, sparse.visible.points[:, 2])
    if sparse.blind_columns.any() and not completer.gives_every_pixel:
        completion.valid[sparse.blind_columns & (completion.depth > BLIND_RANGE)] = False
    return Result(frame, sparse, completion)


def sparse_depth(frame: CameraFrame, scans: ScanBuffer, others: OtherLidars = ()) -> SparseDepth:
    if others:
        parts = []
        for view, its_scans in ((frame, scans), *others):
            with contextlib.suppress(EdrnetError):  # it only grazed the view
                parts.append((view.pose, sparse_depth(view, its_scans)))
        if parts:
            return merged(parts, frame.pose)
    points, lidar_pose = scans.seen_from(frame.pose)
    lidar_origin = None if lidar_pose is None else lidar_pose[:3, 3]
    in_view = project(points, frame.camera)
    if not len(in_view.points):
        raise EdrnetError("No LiDAR point is in the camera's view. Check the extrinsic.")
    filled = in_view
    if len(scans.scans) > 1 and (newest := NewestScan(in_view)).has_gaps:
        filled = newest.filled_from(scans.earlier_seen_from(frame.pose), frame.rgb)
    visible = remove_occluded(filled, lidar_origin)
    is_blind = blind_columns(points, lidar_pose, frame.camera)
    if is_blind.any():
        is_clear = ~is_blind[visible.pixels % frame.camera.width] | (visible.points[:, 2] <= BLIND_RANGE)
        visible = visible.select(is_clear) if is_clear.any() else visible
    return SparseDepth(points, lidar_origin, in_view, visible, is_blind)


@dataclass(frozen=True)
class Result:
    """Back-projection is left to the methods, so that only what is wanted is computed."""

    frame: CameraFrame
    sparse: SparseDepth
    completion: Completion

    def discount(self, factor: float, min_confidence: float) -> None:
        """Lower the confidence by this factor, in place. Measured returns stay valid."""
        confidence, valid = self.completion.confidence, self.completion.valid
        confidence *= factor
        measured = self.sparse.visible.pixels[valid.ravel()[self.sparse.visible.pixels]]
        valid &= confidence >= min_confidence
        valid.put(measured, True)

    def depth(self) -> np.ndarray:
        """float32 (H, W), metres, NaN where not valid."""
        depth, valid = self.completion.depth, self.completion.valid
        return cv2.copyTo(depth, valid.view(np.uint8), np.full_like(depth, np.nan))

    def cloud(self) -> np.ndarray:
        return coloured_cloud(self.completion, self.frame.rgb, self.frame.camera)

    def obstacles(self, settings: Settings) -> np.ndarray:
        returns = returns_in_view(self.sparse.points, self.sparse.in_view, self.frame.model, settings)
        if self.frame.pose.is_misaligned:
            return obstacle_cloud(returns, returns[:0], settings)
        return obstacle_cloud(returns, confident_points(self.completion, self.frame.camera, settings), settings)
