"""Things inside the LiDAR's minimum range. They return nothing, and show only as wedges missing from the scan."""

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

# A LiDAR that is well above the camera can look over a person. Then only its lower rings show the wedge.
_MIN_HEIGHT = 0.2  # metres above the camera
_MAX_SETBACK = 0.35  # metres behind the camera; from farther back, the robot's own roof may block the lower rings
_LOWER_RINGS = np.sin(np.radians(-10))  # they point down more steeply than this
_MAX_DROPOUTS = 36  # degrees in narrower gaps; with more, as on a wet road, a wedge is no evidence


def blind_columns(points: np.ndarray, lidar_pose: np.ndarray | None, camera: Pinhole) -> np.ndarray:
    """bool (W,): where the camera may see such a thing, while the LiDAR sees past it.

    `points`, (N, 3), are the whole scan: the wedge can lie outside the camera's view. They and the (4, 4) `lidar_pose`
    are in the optical frame.
    """
    blind = np.zeros(camera.width, bool)
    if lidar_pose is None or len(points) < _MIN_RETURNS:
        return blind
    origin, axis = lidar_pose[:3, 3].astype(np.float32), lidar_pose[:3, 2].astype(np.float32)
    if not 0.01 < np.linalg.norm(origin) < _MAX_BASELINE:
        return blind
    offsets = points[:: 3 if len(points) < _LARGE_SCAN else 13].T - origin[:, None]  # a prime skips no ring
    wedges, up = _wedges(_seen_bearings(offsets)), -np.sign(axis[1]) * axis  # it may hang upside down
    if up[1] < -0.7 and origin @ up > _MIN_HEIGHT and origin[2] > -_MAX_SETBACK:
        wedges += _lower_wedges(offsets, up)
    for start, stop in wedges:
        ranges = np.linspace(max(_NEAREST, _MIN_WIDTH / (stop - start)), _FARTHEST, 6)
        bearings = np.linspace(start - _OVERHANG / ranges, stop + _OVERHANG / ranges, 9)
        x, z = origin[0] + ranges * np.sin(bearings), origin[2] + ranges * np.cos(bearings)
        if (ahead := z > 0.05).any():
            columns = camera.fx * x[ahead] / z[ahead] + camera.cx
            blind[max(int(columns.min()), 0) : max(int(columns.max()) + 1, 0)] = True
    return blind


def _lower_wedges(offsets: np.ndarray, up: np.ndarray) -> list[tuple[float, float]]:
    """`_wedges` in the lower rings, from (3, N) offsets from a LiDAR with this (3,) axis."""
    with np.errstate(all="ignore"):
        is_lower = np.einsum("i,in->n", up, offsets) < _LOWER_RINGS * np.sqrt(np.einsum("in,in->n", offsets, offsets))
    seen = _seen_bearings(offsets.compress(is_lower, axis=1))
    missing = np.diff(seen) - 1
    dropouts = missing[(missing > 2) & (missing < _MIN_WEDGE)].sum()  # smaller gaps come from subsampling
    return _wedges(seen) if dropouts <= _MAX_DROPOUTS else []


def _seen_bearings(offsets: np.ndarray) -> np.ndarray:
    """The whole degrees, from straight behind, in which nothing hides from the LiDAR. `offsets` are (3, N), from it."""
    x, _, z = offsets
    with np.errstate(all="ignore"):
        squares = x * x + z * z
    is_finite = np.isfinite(squares)
    if not is_finite.any():
        return np.empty(0, np.intp)
    degrees = cv2.phase(-z[is_finite], -x[is_finite], angleInDegrees=True).ravel().astype(np.intp)
    counts = np.bincount(degrees, minlength=361)
    is_open = np.bincount(degrees[squares[is_finite] > BLIND_RANGE**2], minlength=361) > 0
    if not is_open.any():
        return np.empty(0, np.intp)
    # A near thing that returns every ray is measured, and so is no wedge.
    return np.flatnonzero(is_open | (counts > 0.9 * np.median(counts[is_open])))


def _wedges(seen: np.ndarray) -> list[tuple[float, float]]:
    """The first and last bearing, in radians, of each wedge between the `_seen_bearings`."""
    gaps = np.diff(seen)
    wedges = np.flatnonzero((gaps >= _MIN_WEDGE) & (gaps <= _MAX_WEDGE))
    return [(np.radians(seen[index] - 179.5), np.radians(seen[index + 1] - 179.5)) for index in wedges]
