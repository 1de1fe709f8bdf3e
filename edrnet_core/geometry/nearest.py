"""The nearest known pixel. Stored models depend on every detail: see `preprocess.VERSION`."""

import cv2
import numpy as np


def nearest_known(unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance to the nearest known one, and that one's label, from a bool mask. All are (H, W).

    Labels count the known pixels in raster order, from 1.
    """
    return cv2.distanceTransformWithLabels(unknown.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)


def typical_gap(distance: np.ndarray, least: int) -> int:
    """The scan's wider gaps between rings, in cells, from each cell's distance to a return."""
    middle = distance[1:-1]
    half_gaps = middle.ravel()[np.flatnonzero((middle > distance[:-2]) & (middle >= distance[2:]))]
    counts = np.bincount((2 * half_gaps).astype(np.intp), minlength=1).cumsum()
    upper_quartile = np.searchsorted(counts, 0.75 * counts[-1])
    return int(max(min(upper_quartile + 1, max(distance.shape) / 8), least))
