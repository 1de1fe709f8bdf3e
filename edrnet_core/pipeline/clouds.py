"""Depth as point clouds, in the camera's optical frame."""

import cv2
import numpy as np

from edrnet_core.geometry.camera_model import CameraModel
from edrnet_core.geometry.field_of_view import in_field_of_view, widest_angle
from edrnet_core.geometry.pinhole import Pinhole, rows_and_columns
from edrnet_core.geometry.projection import Projection, take_points
from edrnet_core.runtime.completer import Completion
from edrnet_core.settings import Settings

OBSTACLE_STRIDE = 4  # pixels between the completed points that are considered


def coloured_cloud(completion: Completion, rgb: np.ndarray, camera: Pinhole) -> np.ndarray:
    """float32 (N, 4), one row for each valid pixel: x, y, z in metres, and the bits 0x00RRGGBB."""
    valid_rows = np.flatnonzero(completion.valid.any(axis=1))
    rows = slice(valid_rows[0], valid_rows[-1] + 1) if len(valid_rows) else slice(0, 1)
    packed = cv2.cvtColor(rgb[rows], cv2.COLOR_RGB2BGRA).view(np.uint32)[..., 0]
    packed &= 0xFFFFFF  # with alpha set, bright reds would read as NaN
    depth, valid, (x, y) = completion.depth[rows], completion.valid[rows], camera.slopes()
    points = cv2.merge([x * depth, y[rows, None] * depth, depth, packed.view(np.float32)])
    # NumPy selects whole 16-byte points much faster than rows of four numbers: 0.4 ms against 4.
    return points.view("V16")[..., 0][valid].view(np.float32).reshape(-1, 4)


def returns_in_view(points: np.ndarray, on_image: Projection, model: CameraModel, settings: Settings) -> np.ndarray:
    """(M, 3): the returns on the rectified image, and those in obstacle range that only the raw image shows."""
    if not model.distortion:
        return on_image.points
    with np.errstate(all="ignore"):
        ranges = _ranges(points)
        is_near_axis = (ranges <= settings.obstacle_max_range) & (points[:, 2] >= ranges * np.cos(widest_angle(model)))
    is_near_axis[on_image.indices] = False
    others = take_points(points, np.flatnonzero(is_near_axis))
    return np.concatenate([on_image.points.T, others.T[:, in_field_of_view(others, model)]], axis=1).T


def confident_points(completion: Completion, camera: Pinhole, settings: Settings) -> np.ndarray:
    """float32 (N, 3): a grid of the completed pixels that are sure enough to be obstacles."""
    grid = np.s_[::OBSTACLE_STRIDE, ::OBSTACLE_STRIDE]
    is_sure = completion.valid[grid] & (completion.confidence[grid] >= settings.obstacle_confidence)
    rows, columns = rows_and_columns(np.flatnonzero(is_sure), is_sure.shape[1])
    pixels = OBSTACLE_STRIDE * (rows * camera.width + columns)
    return camera.back_project_pixels(pixels, completion.depth.ravel()[pixels])


def obstacle_cloud(returns: np.ndarray, completed: np.ndarray, settings: Settings) -> np.ndarray:
    """float32 (N, 3), metres: in each voxel the nearest return or, if it has none, the nearest completed point."""
    points = np.concatenate([returns.T, completed.T], axis=1).T
    ranges = _ranges(points)
    kept = np.flatnonzero((ranges >= settings.obstacle_min_range) & (ranges <= settings.obstacle_max_range))
    points = take_points(points, kept)

    # One sort key: three 13-bit voxel indices, then whether the point is completed, then its range.
    # `np.lexsort` on the five would take ten times as long, about 4 ms.
    i, j, k = np.floor(points.T / settings.obstacle_voxel).astype(np.int64) + 4096
    voxel = i << 26 | j << 13 | k
    rank = (ranges[kept] / settings.obstacle_max_range * (1 << 22)).astype(np.int64)
    order = np.argsort(voxel << 24 | (kept >= len(returns)).astype(np.int64) << 23 | rank, kind="stable")
    firsts = np.flatnonzero(np.diff(voxel[order], prepend=-1) != 0)
    return np.column_stack(list(take_points(points, order[firsts]).T))


def _ranges(points: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", points.T, points.T))
