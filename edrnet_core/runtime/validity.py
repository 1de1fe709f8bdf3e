"""Which completed pixels are reliable enough to publish, judged by geometry alone."""

import cv2
import numpy as np

from edrnet_core.geometry.nearest import typical_gap
from edrnet_core.geometry.pinhole import rows_and_columns

_CELL = 2  # pixels; all checks except the one for depth steps work on cells of this size
_MARGIN = 1  # cells beyond the outermost returns that are still valid
_MIN_GAP = 5  # cells
_MAX_STEP = 1.12  # ratio of depths across three pixels
_MAX_RAMP = 0.12  # relative change across one gap, beyond what the slopes around it explain


def plausible(depth: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """bool (H, W): the pixels that lie among returns and are not flying pixels between two surfaces.

    `depth` is (H, W) metres; `pixels` are flat pixel indices.
    """
    height, width = depth.shape
    inverse = 1 / depth[::_CELL, ::_CELL]
    y, x = rows_and_columns(pixels, width)
    hit = np.zeros(inverse.shape, np.uint8)
    hit[y // _CELL, x // _CELL] = 1
    gap = typical_gap(cv2.distanceTransform(1 - hit, cv2.DIST_L2, 3), _MIN_GAP)
    cells = _among_returns(hit, gap) & ~_on_ramp(inverse, gap)
    mask = cv2.resize(cells.view(np.uint8), None, fx=_CELL, fy=_CELL, interpolation=cv2.INTER_NEAREST)
    return mask.view(bool)[:height, :width] & _off_steps(depth)


def _among_returns(hit: np.ndarray, gap: int) -> np.ndarray:
    """Closes holes of up to twice the gap between rings. The sky, the blind zone and large dropouts stay open."""
    border = gap + 1  # of empty cells, so that the image's edge does not count as a return
    padded = cv2.copyMakeBorder(hit, border, border, border, border, cv2.BORDER_CONSTANT)
    closed = cv2.erode(cv2.dilate(padded, _square_of_radius(gap)), _square_of_radius(gap - _MARGIN))
    return closed[border:-border, border:-border] > 0


def _off_steps(depth: np.ndarray) -> np.ndarray:
    limit = cv2.erode(depth, _square_of_radius(1))
    limit *= _MAX_STEP
    return cv2.dilate(depth, _square_of_radius(1)) < limit


def _on_ramp(inverse: np.ndarray, gap: int) -> np.ndarray:
    """A floor keeps its slope over several rings. A slope confined to one gap joins two different surfaces."""
    slope = cv2.morphologyEx(inverse, cv2.MORPH_GRADIENT, _square_of_radius(1))  # over two cells
    sustained = cv2.morphologyEx(cv2.blur(slope, (5, 5)), cv2.MORPH_OPEN, _square_of_radius(gap // 2 + 4))
    return slope - 2 * sustained > inverse * (_MAX_RAMP * 2 / gap)


def _square_of_radius(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
