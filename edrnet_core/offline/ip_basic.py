"""IP-Basic (Ku, Harakeh and Waslander, 2018), with its paper's settings. It is the baseline for timing."""

import cv2
import numpy as np

MAX_DEPTH, MIN_DEPTH = 100.0, 0.1  # metres
_DIAMOND = (np.abs(np.mgrid[-2:3, -2:3]).sum(0) <= 2).astype(np.uint8)


def ip_basic(sparse: np.ndarray) -> np.ndarray:
    """Dense float32 metres, (H, W), from sparse ones. Both have 0 for none."""
    depth = cv2.morphologyEx(cv2.dilate(_inverted(sparse), _DIAMOND), cv2.MORPH_CLOSE, _square(5))
    depth = _holes_filled(depth, 7)
    tops = np.argmax(depth > MIN_DEPTH, axis=0)
    for column, top in enumerate(tops):
        depth[:top, column] = depth[top, column]
    depth = cv2.medianBlur(_holes_filled(depth, 31), 5)
    is_known = depth > MIN_DEPTH
    depth[is_known] = cv2.GaussianBlur(depth, (5, 5), 0)[is_known]
    return _inverted(depth)


def _inverted(depth: np.ndarray) -> np.ndarray:
    depth, is_known = depth.copy(), depth > MIN_DEPTH
    depth[is_known] = MAX_DEPTH - depth[is_known]
    return depth


def _holes_filled(depth: np.ndarray, side: int) -> np.ndarray:
    is_hole = depth < MIN_DEPTH
    depth[is_hole] = cv2.dilate(depth, _square(side))[is_hole]
    return depth


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
