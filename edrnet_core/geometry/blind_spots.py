"""Things inside the LiDAR's minimum range. They return nothing, and show only as wedges missing from every ring."""

import cv2
import numpy as np

from edrnet_core.geometry.pinhole import Pinhole

BLIND_RANGE = 1.1  # metres from the LiDAR within which a thing may return little or nothing

_NEAREST, _FARTHEST = 0.35, 1.0  # metres at which such a thing may be
_MIN_WIDTH = 0.15  # metres: a leg
_MIN_WEDGE, _MAX_WEDGE = 10, 100  # degrees: a leg, rather than a post; and a person, rather than the field's end
_OVERHANG = 0.12  # metres by which it may reach beyond its wedge, where it blocks only some rings
_MIN_RETURNS, _LARGE_SCAN = 600, 300_000
_MAX_BASELINE = 1.0  # metres; farther apart, what blocks the LiDAR says little about the camera


def blind_columns(points: np.ndarray, lidar_origin: np.ndarray | None, camera: Pinhole) -> np.ndarray:
    """bool (W,): where the camera may see such a thing, while the LiDAR sees past it.

    `points`, (N, 3) in the optical frame, are the whole scan: the wedge can lie outside the camera's view.
    """
    blind = np.zeros(camera.width, bool)
    if lidar_origin is None or not 0.01 < np.linalg.norm(lidar_origin) < _MAX_BASELINE or len(points) < _MIN_RETURNS:
        return blind
    origin_x, _, origin_z = lidar_origin.astype(np.float32)
    x, _, z = points[:: 3 if len(points) < _LARGE_SCAN else 13].T  # a prime, so that no ring is skipped
    for start, stop in _wedges(x - origin_x, z - origin_z):
        ranges = np.linspace(max(_NEAREST, _MIN_WIDTH / (stop - start)), _FARTHEST, 6)
        bearings = np.linspace(start - _OVERHANG / ranges, stop + _OVERHANG / ranges, 9)
        x, z = origin_x + ranges * np.sin(bearings), origin_z + ranges * np.cos(bearings)
        if (ahead := z > 0.05).any():
            columns = camera.fx * x[ahead] / z[ahead] + camera.cx
            blind[max(int(columns.min()), 0) : max(int(columns.max()) + 1, 0)] = True
    return blind


def _wedges(x: np.ndarray, z: np.ndarray) -> list[tuple[float, float]]:
    """The first and last bearing of each, in radians, for returns at these (N,) offsets from the LiDAR."""
    is_finite = np.isfinite(x + z)
    x, z = x[is_finite], z[is_finite]
    if not len(x):
        return []
    degrees = cv2.phase(-z, -x, angleInDegrees=True).ravel().astype(np.intp)  # from straight behind
    counts = np.bincount(degrees, minlength=361)
    is_open = np.bincount(degrees[x * x + z * z > BLIND_RANGE**2], minlength=361) > 0
    if not is_open.any():
        return []
    # A near thing that returns every ray is measured, and so is no wedge.
    seen = np.flatnonzero(is_open | (counts > 0.9 * np.median(counts[is_open])))
    gaps = np.diff(seen)
    wedges = np.flatnonzero((gaps >= _MIN_WEDGE) & (gaps <= _MAX_WEDGE))
    return [(np.radians(seen[index] - 179.5), np.radians(seen[index + 1] - 179.5)) for index in wedges]
