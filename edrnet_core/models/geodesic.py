"""Averaging along paths that do not cross an object's boundary."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

ROWS, COLUMNS = 2, 3  # axes


def geodesic_mean(values: Tensor, weights: Tensor, across: Tensor, down: Tensor, strides: Sequence[int]) -> Tensor:
    """Each cell's mean of the values around it, weighted by `weights` and by the gates on the path to each.

    All are (B, 1, h, w). `across` and `down`, 0..1, are the gates between each cell and the next. A longer
    stride's gate is the product of those along it, so one closed gate stops every stride.
    """
    sums, gates = torch.cat([values * weights, weights], 1), {COLUMNS: across, ROWS: down}
    for stride in strides:
        for axis, ahead in gates.items():
            sums = sums + ahead * shift(sums, stride, axis) + shift(ahead * sums, -stride, axis)
            gates[axis] = ahead * shift(ahead, stride, axis)
    total, weight = sums.split([1, 1], 1)
    return total / weight


def shift(array: Tensor, cells: int, axis: int) -> Tensor:
    """What lies this many cells further along the axis, or 0 beyond the border.

    It pads and then slices, since TensorRT's parser may refuse a negative padding.
    """
    padding, kept = ((0, cells), slice(cells, None)) if cells > 0 else ((-cells, 0), slice(cells))
    return F.pad(array, padding)[..., kept] if axis == COLUMNS else F.pad(array, (0, 0, *padding))[:, :, kept]
