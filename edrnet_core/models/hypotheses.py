"""Guesses at each cell's inverse depth, for a network to choose among. Nothing here is learned."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

COUNT = 10


def hypotheses(returns: Tensor) -> Tensor:
    """From the planes of `neighbouring_returns`, (B, 5, h, w), to (B, COUNT, h, w) in 1/m.

    The first is the reference that the others are compared with.
    """
    linear = returns[:, :1]
    smooth = _blur(linear)
    coarse = _blur(F.avg_pool2d(smooth, 4))
    foreground, background = _dilate(linear, 5), -_dilate(-linear, 5)
    closed = -_dilate(-foreground, 5)  # covers returns that the LiDAR saw past an object's edge
    wide = F.interpolate(_dilate(F.max_pool2d(linear, 2), 7), scale_factor=2.0)
    smoothest = F.interpolate(coarse, scale_factor=4.0, mode="bilinear")
    return torch.cat([smooth, returns[:, :4], smoothest, foreground, background, closed, wide], 1)


def _blur(plane: Tensor) -> Tensor:
    return F.avg_pool2d(plane, 3, stride=1, padding=1, count_include_pad=False)


def _dilate(plane: Tensor, size: int) -> Tensor:
    rows = F.max_pool2d(plane, (size, 1), stride=1, padding=(size // 2, 0))
    return F.max_pool2d(rows, (1, size), stride=1, padding=(0, size // 2))
