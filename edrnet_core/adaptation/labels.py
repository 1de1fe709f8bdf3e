"""Denser labels for a frame, from the scans before and after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from edrnet_core.adaptation.examples import Depths
from edrnet_core.pipeline.projection import in_view, project
from edrnet_core.runtime.neighbours import CELL, Neighbours
from edrnet_core.sensors.motion import transform
from edrnet_core.sensors.pinhole import Pinhole

REACH = 5  # scans on either side
TOLERANCE = 1.03  # ratio of depths within which two scans agree
LEAST_AGREEING = 0.6  # of a scan's points, below which its pose is wrong
LEAST_SHIFT = 2.0  # pixels that a scan's points must move by, to add anything
HIDDEN_RATIO = 1.1
_AROUND = np.ones((3, 3), np.uint8)

T = TypeVar("T")


@dataclass(frozen=True)
class Witness:
    """One located scan, and the span of depths that it allows in each cell of its image."""

    world_from_camera: np.ndarray
    camera: Pinhole
    points: np.ndarray  # (N, 3), in its camera's frame
    nearest: np.ndarray  # float32 (h, w), metres
    farthest: np.ndarray
    gap: int  # pixels from a typical pixel to the nearest return, times four

    @classmethod
    def of(cls, world_from_camera: np.ndarray, camera: Pinhole, points: np.ndarray, sparse: np.ndarray) -> Witness:
        """`sparse` holds those of `points` that the camera can see."""
        planes = Neighbours(sparse, -(-camera.height // CELL), -(-camera.width // CELL)).returns()
        nearest = 1 / TOLERANCE / cv2.dilate(planes[1:4].max(0), _AROUND)
        farthest = TOLERANCE / cv2.erode(planes[1:4].min(0), _AROUND)
        gap = int(np.clip(4 * CELL * np.percentile(planes[4, ::3, ::3], 35), 5, 31))
        return cls(world_from_camera, camera, points, nearest, farthest, gap)

    def judge(self, other: Witness, points: np.ndarray) -> tuple[np.ndarray, ...]:
        """Another's points in this frame, (N, 3); then the indices of those in view, and whether each of these
        lies in front of the span, and whether behind it.
        """
        points = transform(np.linalg.inv(self.world_from_camera) @ other.world_from_camera, points)
        seen, pixels = in_view(points, self.camera)
        cells, depth = tuple(index // CELL for index in np.divmod(pixels, self.camera.width)), points[seen, 2]
        return points, seen, depth < self.nearest[cells], depth > self.farthest[cells]


def gather(clip: Sequence[Witness | None], sparse: Sequence[Depths]) -> list[Depths]:
    """For each frame of a clip, labels at pixels that `sparse`, its own visible returns, leaves empty."""
    still = [
        (witness, _still_points(witness, _around(clip, index, (2, 4)))) if witness else None
        for index, witness in enumerate(clip)
    ]
    labels = []
    for index, (key, own) in enumerate(zip(clip, sparse, strict=True)):
        others = filter(None, _around(still, index, range(1, REACH + 1)))
        if key and (clouds := [_agreeing(key, *other) for other in others]):
            labels.append(_visible_labels(np.concatenate(clouds), own, key))
        else:
            labels.append(own.where(np.zeros(0, int)))
    return labels


def _around(items: Sequence[T], index: int, offsets: Sequence[int]) -> list[T]:
    places = (index + side * offset for offset in offsets for side in (-1, 1))
    return [items[place] for place in places if 0 <= place < len(items)]


def _still_points(witness: Witness, others: Sequence[Witness | None]) -> np.ndarray:
    """A point has moved if another scan sees through the place where it was."""
    moved = np.zeros(len(witness.points), bool)
    for other in filter(None, others):
        _, seen, in_front, _ = other.judge(witness, witness.points)
        moved[seen[in_front]] = True
    return witness.points[~moved]


def _agreeing(key: Witness, other: Witness, points: np.ndarray) -> np.ndarray:
    """Those of another scan's points that the key scan allows; none if the rig stood still, or the pose is wrong."""
    moved, seen, in_front, behind = key.judge(other, points)
    kept = seen[~(in_front | behind)]
    if len(kept) <= LEAST_AGREEING * len(seen):
        return points[:0]
    before, after = (cloud[kept[::16], :2] / cloud[kept[::16], 2:] for cloud in (points, moved))
    shift = key.camera.fx * np.percentile(np.abs(after - before).max(1), 75)
    return moved[kept] if shift >= LEAST_SHIFT else points[:0]


def _visible_labels(points: np.ndarray, own: Depths, key: Witness) -> Depths:
    """A label is hidden from the camera if nearer points surround it."""
    depth = project(points, key.camera).sparse
    depth.put(own.pixels, own.metres)
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
    cover = cv2.morphologyEx(inverse, cv2.MORPH_CLOSE, np.ones((key.gap | 1, key.gap | 1), np.uint8))
    depth[cover > HIDDEN_RATIO * inverse] = 0
    depth.put(own.pixels, 0)
    return Depths.of(depth)
