"""What a model was trained for, and whether an input is far from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def describe(inputs: Sequence[np.ndarray], scale_free: bool) -> dict[str, Any]:
    """A manifest's `trained_for`, from sparse depth maps: image size, point density and depth range."""
    densities = [np.count_nonzero(sparse) / sparse.size for sparse in inputs]
    sparsest = np.percentile(densities, 10) if scale_free else min(densities)  # a simulated crop may be nearly empty
    depths = np.concatenate([sparse[sparse > 0] for sparse in inputs])
    return {
        "size": list(inputs[0].shape),
        "density": [float(f"{value:.2g}") for value in (sparsest, max(densities))],
        "range": [float(f"{value:.3g}") for value in np.percentile(depths, (1, 99))],
        "scale_free": scale_free,
    }


def mismatch(trained_for: dict[str, Any], shape: tuple[int, ...], measured: np.ndarray) -> str:
    """How an image of this shape, with these depths in metres, differs from the training data; empty if it does not."""
    if not trained_for:
        return ""
    (height, width), (sparsest, densest), (near, far) = (trained_for[key] for key in ("size", "density", "range"))
    pixels = shape[0] * shape[1]
    density, findings = len(measured) / pixels, []
    least, most = (sparsest / 4, np.inf) if trained_for["scale_free"] else (sparsest / 2, densest * 3)
    if not least <= density <= most:
        findings.append(f"{density:.2%} of its pixels have depth, against {sparsest:.2%} to {densest:.2%}")
    if not trained_for["scale_free"]:
        if not near <= (median := float(np.median(measured))) <= far:
            findings.append(f"its median depth is {median:.1f} m, against {near} to {far} m")
        if not 1 / 4 <= pixels / (height * width) <= 4:
            findings.append(f"it is {shape[1]}×{shape[0]}, against {width}×{height}")
    if not findings:
        return ""
    return f"The input is far from what the model was trained for: {'; '.join(findings)}. Expect poor depth."
