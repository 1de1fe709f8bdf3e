"""Mirrored and shifted copies of a frame, on which `edrnet-rt`'s grid of cells falls differently."""

import torch
from torch import Tensor

from edrnet_core.models.prefill import CELL

SHIFT = CELL // 2  # pixels; a view loses this many rows at the top, or columns at the right


def four_views(array: Tensor, rows: int) -> Tensor:
    """A batch four times as long: as it is, shifted up and mirrored, mirrored, and shifted up.

    `rows` is the axis of the rows. That of the columns follows it.
    """
    shifted = _shift(array, rows, SHIFT)
    return torch.cat([array, _mirror(torch.cat([shifted, array]), rows + 1), shifted])


def from_four_views(maps: Tensor, count: int) -> list[Tensor]:
    """From (4 · count, 1, H, W) for `four_views`, each view's (count, 1, H, W) on the frame's own pixels."""
    plain, both, mirrored, shifted = maps.split([count] * 4)
    return [plain, _shift(_mirror(both, 3), 2, -SHIFT), _mirror(mirrored, 3), _shift(shifted, 2, -SHIFT)]


def _shift(array: Tensor, axis: int, pixels: int) -> Tensor:
    """What lies this many pixels further along the axis. The border repeats."""
    places = torch.arange(array.shape[axis], device=array.device)
    return array.index_select(axis, torch.minimum(places + pixels, places[-1:]).clamp(min=0))


def _mirror(array: Tensor, axis: int) -> Tensor:
    """Reversed, and shifted by half a cell. Doing it twice restores all but the last columns."""
    places = torch.arange(array.shape[axis], device=array.device)
    return array.index_select(axis, (places[-1:] - SHIFT - places).clamp(min=0))
