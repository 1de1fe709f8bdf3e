"""Filters for single planes, (B, 1, h, w). They shift and resize, which runtimes do faster than they pool."""

from __future__ import annotations

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

ROWS, COLUMNS = 2, 3  # axes


def shift(plane: Tensor, cells: int, axis: int) -> Tensor:
    """What lies this many cells further along the axis, or 0 beyond the border."""
    return F.pad(plane, (-cells, cells) if axis == COLUMNS else (0, 0, -cells, cells))


def dilate(plane: Tensor, radius: int) -> Tensor:
    """The greatest value in a square, of a positive plane."""
    for axis in (ROWS, COLUMNS):
        plane = reduce(
            torch.maximum, (shift(plane, cells, axis) for cells in range(-radius, radius + 1) if cells), plane
        )
    return plane


def erode(plane: Tensor, radius: int) -> Tensor:
    return 1 / dilate(1 / plane, radius)


def blur(plane: Tensor) -> Tensor:
    """The mean of 3×3 cells, or of those that lie within the border."""
    for axis, line in ((ROWS, plane[:, :, :, :1]), (COLUMNS, plane[:, :, :1])):
        plane = _sum_of_three(plane, axis) * (1 / _sum_of_three(torch.ones_like(line), axis))
    return plane


def _sum_of_three(plane: Tensor, axis: int) -> Tensor:
    return plane + shift(plane, 1, axis) + shift(plane, -1, axis)


def halve(plane: Tensor) -> Tensor:
    """The mean of each 2×2 cells."""
    return F.interpolate(plane, scale_factor=0.5, mode="bilinear")


def double(plane: Tensor) -> Tensor:
    return F.interpolate(plane, scale_factor=2.0, mode="bilinear")
