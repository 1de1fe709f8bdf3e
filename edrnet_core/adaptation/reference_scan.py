"""A scan with a known pose, against which the points of other scans are checked."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from edrnet_core.geometry.pinhole import rows_and_columns
from edrnet_core.geometry.poses import pose, transform
from edrnet_core.geometry.projection import project
from edrnet_core.pipeline.process import SparseDepth
from edrnet_core.runtime.neighbours import CELL, Neighbours

TOLERANCE = 1.03  # ratio of depths within which two scans agree
ALIGNED_POINTS = 1500
ALIGNMENT_SCALES = (0.25, 0.08, 0.03)  # the scale of the robust loss in each iteration, metres
DAMPING = 2.0  # in points; it fixes the directions that the scene does not constrain, such as along a corridor
_AROUND = np.ones((3, 3), np.uint8)


class FreeSpaceCheck(NamedTuple):
    seen: np.ndarray  # (M,) indices of the points in view
    in_front: np.ndarray  # bool (M,)
    behind: np.ndarray


class ReferenceScan:
    """For each cell of its image, it stores the range of depths of the returns around that cell."""

    def __init__(self, sparse: SparseDepth, world_from_camera: np.ndarray) -> None:
        self.camera, self.points, self._world_from_camera = (
            sparse.in_view.camera,
            sparse.in_view.points,
            world_from_camera,
        )
        rows, columns = -(-self.camera.height // CELL), -(-self.camera.width // CELL)
        maps = Neighbours(sparse.visible.depth_map(), rows, columns).inverse_depths()
        self._surface = cv2.blur(maps[0], (3, 3))  # 1/m
        self._nearest = (TOLERANCE * cv2.dilate(maps[1:4].max(0), _AROUND)).astype(np.float16)
        self._farthest = (cv2.erode(maps[1:4].min(0), _AROUND) / TOLERANCE).astype(np.float16)
        self.gap = int(np.clip(4 * CELL * np.percentile(maps[4, ::3, ::3], 35), 5, 31)) | 1  # pixels between rings

    def check_free_space(self, points: np.ndarray) -> FreeSpaceCheck:
        """Which of (N, 3) points, in this camera's frame, lie in front of the scanned surface or behind it."""
        seen, cells = self._cells(points)
        inverse = 1 / points[seen, 2]
        return FreeSpaceCheck(seen, inverse > self._nearest[cells], inverse < self._farthest[cells])

    def pose_of(self, other: ReferenceScan) -> np.ndarray:
        """`this_from_other`, refined by point-to-plane ICP, because odometry's pitch is rarely exact enough."""
        estimate = np.linalg.inv(self._world_from_camera) @ other._world_from_camera
        sample = other.points[:: len(other.points) // ALIGNED_POINTS + 1]
        for scale in ALIGNMENT_SCALES:
            points, normals, offsets = self._off_surface(transform(estimate, sample))
            jacobian, weights = np.hstack([normals, np.cross(points, normals)]), 1 / (1 + (offsets / scale) ** 2) ** 2
            weighted = jacobian.T * weights
            step = np.linalg.solve(weighted @ jacobian + DAMPING * np.eye(6), -weighted @ offsets)
            estimate = pose(step[:3], *step[:2:-1]) @ estimate
        return estimate

    def _off_surface(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points in view, the unit normal of the surface under each, and how far from it each is, in metres."""
        seen, (rows, columns) = self._cells(points)
        camera, surface, points = self.camera, self._surface, points[seen].astype(float)
        rows, columns = rows.clip(2, len(surface) - 3), columns.clip(2, surface.shape[1] - 3)
        # A plane has inverse depth a·x/z + b·y/z + c, and (a, b, c) is its normal over its distance.
        a = (surface[rows, columns + 2] - surface[rows, columns - 2]) * camera.fx / (4 * CELL)
        b = (surface[rows + 2, columns] - surface[rows - 2, columns]) * camera.fy / (4 * CELL)
        x, y = (CELL * columns + 0.5 - camera.cx) / camera.fx, (CELL * rows + 0.5 - camera.cy) / camera.fy
        planes = np.stack([a, b, surface[rows, columns] - a * x - b * y], axis=1)
        lengths = np.linalg.norm(planes, axis=1)
        return points, planes / lengths[:, None], (np.einsum("ij,ij->i", planes, points) - 1) / lengths

    def _cells(self, points: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        seen = project(points, self.camera)
        rows, columns = rows_and_columns(seen.pixels, self.camera.width)
        return seen.indices, (rows // CELL, columns // CELL)
