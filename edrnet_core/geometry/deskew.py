"""Removing the LiDAR's own motion from a scan."""

import numpy as np

from edrnet_core.geometry.poses import transform

MAX_CURVED_PHASE = 1.5


def deskew(points: np.ndarray, times: np.ndarray, interval: tuple[float, float], poses: np.ndarray) -> np.ndarray:
    """(N, 3) points, each measured at its own time, as the LiDAR would see them in the middle of `interval`.

    `poses`, (3, 4, 4), are `world_from_lidar` at the interval's start, middle and end. Each point follows the parabola
    through its three positions. Well outside the interval, it moves at constant velocity.
    """
    start, end = interval
    first, middle, last = np.linalg.inv(poses[1]) @ poses
    velocity, curvature = (last - first) / 2, (first + last) / 2 - middle
    with np.errstate(all="ignore"):
        phase = (times - (start + end) / 2) * (2 / (end - start))  # -1 at the start, and 1 at the end
        result = transform(curvature, points).T
        result *= np.minimum(np.maximum(phase, -MAX_CURVED_PHASE), MAX_CURVED_PHASE)  # `clip` is slow on old NumPy
        result += transform(velocity, points).T
        result *= phase
        result += points.T
    return result.T
