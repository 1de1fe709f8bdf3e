"""Filters for single planes, (B, 1, h, w). They are made of shifts, which runtimes do faster than pooling."""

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
    return _box_sum(plane) / _box_sum(torch.ones_like(plane))


def _box_sum(plane: Tensor) -> Tensor:
    for axis in (ROWS, COLUMNS):
        plane = plane + shift(plane, 1, axis) + shift(plane, -1, axis)
    return plane


def double(plane: Tensor) -> Tensor:
    return F.interpolate(plane, scale_factor=2.0, mode="bilinear")
