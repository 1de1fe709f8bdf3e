"""Filters for single-channel maps, (B, 1, h, w). They shift and resize, which runtimes do faster than they pool."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

from edrnet_core.models.geodesic import COLUMNS, ROWS, shift


def dilate(array: Tensor, radius: int) -> Tensor:
    """The greatest value in a square, for positive values."""
    for axis in (ROWS, COLUMNS):
        shifted = [shift(array, cells, axis) for cells in range(-radius, radius + 1) if cells]
        array = reduce(torch.maximum, shifted, array)
    return array


def erode(array: Tensor, radius: int) -> Tensor:
    return 1 / dilate(1 / array, radius)


def blur(array: Tensor) -> Tensor:
    """The mean of 3×3 cells, or of those that lie within the border."""
    for axis, line in ((ROWS, array[:, :, :, :1]), (COLUMNS, array[:, :, :1])):
        array = _sum_of_three(array, axis) * (1 / _sum_of_three(torch.ones_like(line), axis))
    return array


def _sum_of_three(array: Tensor, axis: int) -> Tensor:
    return array + shift(array, 1, axis) + shift(array, -1, axis)


def halve(array: Tensor) -> Tensor:
    """The mean of each 2×2 cells."""
    return F.interpolate(array, scale_factor=0.5, mode="bilinear")


def double(array: Tensor) -> Tensor:
    return F.interpolate(array, scale_factor=2.0, mode="bilinear")
