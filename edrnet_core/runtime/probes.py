"""Made-up frames, for checking one form of a model against another."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from edrnet_core.runtime.backend import Maps
from edrnet_core.runtime.preprocess import Tensors, prepare


def probe_frame(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A floor, a wall and some boxes under scan lines: uint8 (H, W, 3) and sparse metres (H, W)."""
    rng = np.random.default_rng(0)
    rgb = cv2.resize(rng.integers(60, 200, (height // 8 + 1, width // 8 + 1, 3), np.uint8), (width, height))
    floor = 3 / np.maximum(np.linspace(-0.5, 1, height), 0.05)
    depth = np.repeat(floor[:, None], width, axis=1).astype(np.float32)
    for _ in range(8):
        bottom, left = int(rng.uniform(0.4, 0.8) * height), int(rng.random() * width)
        box = np.s_[max(bottom - height // 4, 0) : bottom, left : left + width // 10]
        depth[box], rgb[box] = floor[bottom], rng.integers(0, 256, 3)
    sparse = np.zeros_like(depth)
    sparse[height // 4 :: 5, ::3] = depth[height // 4 :: 5, ::3]
    return rgb, sparse


def disagreement(
    candidate: Callable[[Tensors], Maps], reference: Callable[[Tensors], Maps], height: int, width: int
) -> float:
    """The mean relative difference in depth, or absolute one in confidence, on the worst of three frames.

    The frames are an ordinary one and two that break reduced precision: very far, and a single point.
    The result is inf if the candidate's output is not finite.
    """
    rgb, sparse = probe_frame(height, width)
    lone = np.zeros_like(sparse)
    lone[-1, 0] = 2
    differences = []
    for inputs in (prepare(rgb, sparse), prepare(rgb, 10 * sparse), prepare(np.zeros_like(rgb), lone)):
        (depth, confidence), (true_depth, true_confidence) = candidate(inputs), reference(inputs)
        differences += [np.abs(depth / true_depth - 1).mean(), np.abs(confidence - true_confidence).mean()]
    return float(max(differences)) if np.isfinite(differences).all() else np.inf
