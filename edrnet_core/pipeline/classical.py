"""`classical`: a morphological fill after Ku, Harakeh and Waslander (IP-Basic, 2018), with no weights."""

from __future__ import annotations

import cv2
import numpy as np

_DIAMOND = (np.abs(np.mgrid[-2:3, -2:3]).sum(0) <= 2).astype(np.uint8)
_SPREAD_SCALE = 0.15  # relative; see `geometric_confidence`


def fill(sparse: np.ndarray) -> np.ndarray:
    """Dense metres, (H, W), from sparse metres with 0 for none."""
    # Negated and lifted, near surfaces are the largest values, and so win every dilation.
    ceiling = 1.25 * float(sparse.max())
    height = cv2.subtract(
        np.full_like(sparse, ceiling), sparse, mask=(sparse > 0).view(np.uint8), dst=np.zeros_like(sparse)
    )
    height = cv2.morphologyEx(cv2.dilate(height, _DIAMOND), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    np.copyto(height, cv2.dilate(height, np.ones((7, 7), np.uint8)), where=height == 0)
    _fill_from_nearest(height)
    height = cv2.GaussianBlur(cv2.medianBlur(height, 5), (5, 5), 0)
    return np.maximum(ceiling - height, np.float32(1e-3))


def _fill_from_nearest(plane: np.ndarray) -> None:
    """Fill the zeros in place. Distances are found on every second pixel, which is enough after dilation."""
    coarse = plane[::2, ::2]
    holes = coarse == 0
    _, labels = cv2.distanceTransformWithLabels(holes.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    nearest = cv2.resize(coarse[~holes].take(labels - 1), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    np.copyto(plane, nearest[: plane.shape[0], : plane.shape[1]], where=plane == 0)


def geometric_confidence(depth: np.ndarray, sparse: np.ndarray) -> np.ndarray:
    """For a model with no confidence of its own: high near a return and away from changes in depth.

    It is `exp(-(spread / 0.15)²) / (1 + (distance / 32)²)`, where `spread` is the relative range of
    depth within three pixels and `distance` is to the nearest return, in pixels.
    """
    window = np.ones((7, 7), np.uint8)
    spread = (cv2.dilate(depth, window) - cv2.erode(depth, window)) / (depth * _SPREAD_SCALE)
    distance = cv2.distanceTransform((sparse == 0).view(np.uint8), cv2.DIST_L2, 3) / 32
    return cv2.exp(-np.minimum(spread * spread, 50)) / (1 + distance * distance)
