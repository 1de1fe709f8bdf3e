"""Which points of earlier scans still hold, going by the newest scan and the image.

Merging scans blindly leaves a trail behind whatever moves, and smears every outline by the error in the poses.
So an earlier point is dropped if the region around it has changed, or if its scan as a whole no longer fits.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edrnet_core.geometry.nearest import nearest_known, typical_gap
from edrnet_core.geometry.pinhole import rows_and_columns
from edrnet_core.geometry.projection import Projection, joined, project, z_buffer

_CELL = 4  # pixels
_DENSE_GAP = 2  # cells; a scan with no wider gaps needs no filling
_NOISE, _RELATIVE_NOISE = 0.04, 0.02  # metres, and a fraction of the depth
_COLOUR_NOISE = 32  # of 255, in any channel
_STEP = 1.2  # the ratio of depths across an outline
_NEAR = 6.0  # metres; within it, a person walks a good part of a gap from one scan to the next

# In multiples of the newest scan's typical gap between points.
_BESIDE, _OUT_OF_REACH = 0.25, 1.5  # distances from a new point
_WINDOW, _MARGIN = 3.0, 1.5  # over which conflicts are counted, and by which a changed region is grown

# Thresholds on the conflicts in a window, each a fraction of its points and a least number. A changed region needs
# many somewhere, and extends as far as there are some. The last is for the excess of nearer or of farther points.
_MANY, _SOME, _SOME_ONE_SIDED = (0.3, 10), (0.05, 2), (0.1, 3)

# Fractions of one scan's points.
_MAX_CONFLICTS = 0.012  # if the robot has moved since
_MAX_MISFITS, _MAX_MORE_MISFITS = 0.25, 0.08  # among those in a new point's cell; more than the last scan has

_MAX_CHANGED = 0.5  # of the image; with more, a robot that has no poses is taken to move


@dataclass(frozen=True)
class EarlierScan:
    points: np.ndarray  # (N, 3), metres, in the camera's optical frame now
    colours: np.ndarray  # uint8 (N, 3): what the image of its own time showed at the points
    has_moved: bool | None  # whether the robot has moved since; None if it has no poses


class NewestScan:
    """The newest scan on a coarse grid over the image, to hold earlier points against."""

    def __init__(self, scan: Projection) -> None:
        self._scan, self._shape = scan, (-(-scan.camera.height // _CELL), -(-scan.camera.width // _CELL))
        self._measured = z_buffer(self._cells(scan), scan.points[:, 2], self._shape)
        self._distance, self._label = nearest_known(self._measured == 0)
        self._gap = typical_gap(self._distance, least=_DENSE_GAP)

    @property
    def has_gaps(self) -> bool:
        return self._gap > _DENSE_GAP

    def filled_from(self, scans: list[EarlierScan], rgb: np.ndarray) -> Projection:
        """With the points that still hold, which get the index -1. `scans` go from the last one back in time."""
        earlier = project(np.concatenate([scan.points.T for scan in scans], axis=1).T, self._scan.camera)
        if not len(earlier.points):
            return self._scan
        ages = np.repeat(np.arange(len(scans)), [len(scan.points) for scan in scans])[earlier.indices]
        holds = self._still_hold(earlier, ages, scans, _looks_different(earlier, scans, rgb))
        if not holds.any():
            return self._scan
        is_taken = np.zeros(rgb.shape[0] * rgb.shape[1], bool)
        is_taken[self._scan.pixels] = True
        earlier = earlier.select(holds & ~is_taken[earlier.pixels])
        return joined([self._scan, replace(earlier, indices=np.full_like(earlier.indices, -1))])

    def _still_hold(
        self, earlier: Projection, ages: np.ndarray, scans: list[EarlierScan], looks_different: np.ndarray
    ) -> np.ndarray:
        """bool (N,). `ages`, (N,), are the points' indices into `scans`."""
        gap, cells, depth = self._gap, self._cells(earlier), earlier.points[:, 2]
        filled = self._measured[self._measured > 0][self._label - 1]
        new_depth, distance = filled.ravel()[cells], self._distance.ravel()[cells]  # of the nearest new point

        # A point is in conflict if the new points around it are all farther, or all nearer.
        tolerance = _NOISE + _RELATIVE_NOISE * depth
        nearest, farthest = (extreme(filled, _square(gap)).ravel()[cells] for extreme in (cv2.erode, cv2.dilate))
        in_conflict = (depth < nearest - tolerance) | (depth > farthest + tolerance)
        is_gone = (distance > _OUT_OF_REACH * gap) | looks_different

        # Once the robot has moved, errors in its poses show as conflicts, and few are allowed.
        has_moved, fits = np.array([scan.has_moved for scan in scans], bool), np.ones(len(scans), bool)
        if has_moved.any():
            fits = ~has_moved | (_fraction_by_age(in_conflict, ~is_gone, ages, len(scans)) <= _MAX_CONFLICTS)
        if not fits[0]:
            return np.zeros(len(ages), bool)

        # Between new points, a conflict may be a thin thing that they missed. Beside one, it is evidence of a change.
        is_beside = distance <= max(_BESIDE * gap, 1)
        checked_points = self._count(cells, is_beside | is_gone)
        changed = self._regions(self._count(cells, (is_beside & in_conflict) | is_gone), checked_points, _SOME)

        # At an outline that stays, as many points are nearer as are farther. At one that shifts, they are not.
        is_near = is_beside & (np.minimum(depth, new_depth) < _NEAR)
        nearer, farther = is_near & (_STEP * depth < new_depth), is_near & (depth > _STEP * new_depth)
        changed |= self._regions(
            abs(self._count(cells, nearer) - self._count(cells, farther)), checked_points, _SOME_ONE_SIDED
        )
        holds = ~(changed.ravel()[cells] | is_gone | (in_conflict & (depth < _NEAR)))

        # A scan that has slipped, through motion that the poses do not show, misses more of the new points.
        misfits = _fraction_by_age(abs(depth - new_depth) > tolerance, holds & (distance == 0), ages, len(scans))
        fits &= misfits <= min(_MAX_MISFITS, misfits[0]) + _MAX_MORE_MISFITS
        if scans[0].has_moved is None:
            return holds & bool(fits.all() and changed.mean() < _MAX_CHANGED)
        return holds & ~(in_conflict & has_moved[ages]) & np.logical_and.accumulate(fits)[ages]

    def _cells(self, scan: Projection) -> np.ndarray:
        rows, columns = rows_and_columns(scan.pixels, scan.camera.width)
        return (rows // _CELL * self._shape[1] + columns // _CELL).astype(np.intp)

    def _count(self, cells: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """(h, w): the points of `mask` in the window around each cell."""
        counts = np.bincount(cells.compress(mask), minlength=self._measured.size).astype(np.float32)
        return cv2.boxFilter(counts.reshape(self._shape), -1, _square(_WINDOW * self._gap).shape, normalize=False)

    def _regions(self, conflicts: np.ndarray, checked_points: np.ndarray, some: tuple[float, int]) -> np.ndarray:
        """bool (h, w), by hysteresis: the regions with `some` conflicts that hold a place with many."""
        strong, weak = ((conflicts > part * checked_points) & (conflicts >= least) for part, least in (_MANY, some))
        if not strong.any():
            return strong
        total, regions = cv2.connectedComponents(cv2.dilate(weak.view(np.uint8), _square(_MARGIN * self._gap)))
        return (np.bincount(regions[strong], minlength=total) > 0)[regions]


def colours_at(scan: Projection, rgb: np.ndarray) -> np.ndarray:
    """uint8 (N, 3)."""
    return rgb.reshape(-1, 3).take(scan.pixels, axis=0)


def _looks_different(earlier: Projection, scans: list[EarlierScan], rgb: np.ndarray) -> np.ndarray:
    """bool (N,): whether the image now shows another colour at each point. It sees finer changes than a scan does."""
    then = np.concatenate([scan.colours for scan in scans]).take(earlier.indices, axis=0)
    red, green, blue = cv2.absdiff(then, colours_at(earlier, rgb)).T
    return np.maximum(np.maximum(red, green), blue) > _COLOUR_NOISE


def _fraction_by_age(mask: np.ndarray, counted: np.ndarray, ages: np.ndarray, scans: int) -> np.ndarray:
    """(scans,): the fraction of each scan's `counted` points that are in `mask`; 0 if it has none."""
    parts, totals = (np.bincount(ages.compress(each), minlength=scans) for each in (counted & mask, counted))
    return parts / np.maximum(totals, 1)


def _square(side: float) -> np.ndarray:
    """A kernel with about this side, made odd."""
    return np.ones((2 * int(side / 2 + 0.5) + 1,) * 2, np.uint8)
