"""The nearest known pixel. Stored models depend on every detail: see `preprocess.VERSION`."""

from __future__ import annotations

import cv2
import numpy as np


def nearest_known(unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance to the nearest known one, and that one's label, from a bool mask. All are (H, W).

    Labels count the known pixels in raster order, from 1.
    """
    return cv2.distanceTransformWithLabels(unknown.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
