"""Confidence for models that have none of their own."""

from __future__ import annotations

import cv2
import numpy as np

_SPREAD_SCALE = 0.15


def geometric_confidence(depth: np.ndarray, sparse: np.ndarray) -> np.ndarray:
    """High near a return and away from changes in depth.

    It is `exp(-(spread / 0.15)²) / (1 + (distance / 32)²)`, where `spread` is the relative range of
    depth within three pixels and `distance` is to the nearest return, in pixels.
    """
    window = np.ones((7, 7), np.uint8)
    spread = (cv2.dilate(depth, window) - cv2.erode(depth, window)) / (depth * _SPREAD_SCALE)
    distance = cv2.distanceTransform((sparse == 0).view(np.uint8), cv2.DIST_L2, 3) / 32
    return cv2.exp(-np.minimum(spread * spread, 50)) / (1 + distance * distance)
