"""The returns around each cell of 2×2 pixels. Stored models depend on every detail: see `preprocess.VERSION`."""

from __future__ import annotations

import numpy as np

from edrnet_core.runtime.nearest import nearest_known

CELL = 2  # pixels


def neighbouring_returns(sparse: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """What the returns around each cell say, as five planes, (5, rows, columns).

    In 1/m: the line between the returns above and below (exact on a floor at any ring spacing),
    the return above, the return below and the nearest return. Then the distance to it, in cells.
    """
    cells, inverse, row = _one_return_per_cell(sparse, columns)
    empty = np.ones((rows, columns), bool)
    empty.ravel()[cells] = False
    distance, label = nearest_known(empty)

    # Labels count returns in raster order from 1. Both ends of the tables stand for "none".
    inverse, row = np.pad(inverse, 1), np.pad(row, 1)
    none_below = len(cells) + 1
    cell_row = np.arange(rows, dtype=np.float32)[:, None]

    # A return speaks for the stretch of its own row that is nearest to it, which joins up a ring.
    offset = row.take(label) - cell_row
    on_ring = np.abs(offset) < 0.5
    above, below = label * (offset < 0) * on_ring, np.where(on_ring & (offset > 0), label, none_below)
    np.maximum(above[1:], label[:-1] * on_ring[:-1], out=above[1:])
    np.minimum(below[:-1], np.where(on_ring[1:], label[1:], none_below), out=below[:-1])
    for i in range(1, rows):  # several times faster than ufunc.accumulate down the columns
        np.maximum(above[i], above[i - 1], out=above[i])
        np.minimum(below[-1 - i], below[-i], out=below[-1 - i])
    np.copyto(above, label, where=above == 0)
    np.copyto(below, label, where=below == none_below)

    planes = np.empty((5, rows, columns), np.float32)
    for plane, source in zip(planes[1:4], (above, below, label), strict=True):
        inverse.take(source, out=plane, mode="clip")
    top = row.take(above)
    share = ((cell_row - top) / np.maximum(row.take(below) - top, 0.5)).clip(0, 1)
    planes[0] = planes[1] * (1 - share) + planes[2] * share
    planes[4] = distance
    return planes


def _one_return_per_cell(sparse: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The closest return of each occupied cell, in raster order: cell index, 1/m, and exact row in cells."""
    pixels = np.flatnonzero(sparse > 0)
    y, x = np.divmod(pixels, sparse.shape[1])
    cells, depth = y // CELL * columns + x // CELL, sparse.ravel()[pixels]
    closest = np.full(cells.max() + 1, np.inf, np.float32)
    np.minimum.at(closest, cells, depth)
    row = np.empty(len(closest), np.float32)
    wins = depth == closest[cells]
    row[cells[wins]] = (y[wins] + 0.5) / CELL - 0.5
    occupied = np.flatnonzero(closest < np.inf)
    return occupied, 1 / closest[occupied], row[occupied]
