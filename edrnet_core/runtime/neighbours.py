"""The returns around each cell of 2×2 pixels. Stored models depend on every detail: see `preprocess.VERSION`."""

from itertools import pairwise

import cv2
import numpy as np

from edrnet_core.geometry.nearest import nearest_known
from edrnet_core.geometry.pinhole import rows_and_columns

CELL = 2  # pixels
_EVEN_CHANGE = 4  # squared grey levels added to every step, so that a blank image gives linear interpolation


class Neighbours:
    """Finds the return above each cell, the one below it and the nearest, from sparse metres."""

    def __init__(self, sparse: np.ndarray, rows: int, columns: int) -> None:
        cells, inverse, row = _one_return_per_cell(sparse, columns)
        empty = np.ones((rows, columns), bool)
        empty.put(cells, False)
        self._distance, label = nearest_known(empty)
        # Labels count returns in raster order from 1, so the tables start with a spare entry.
        self._cells, self._inverse, row = (np.concatenate([table[:1], table]) for table in (cells, inverse, row))
        self._nearest = label.astype(np.intp)
        cell_row = np.arange(rows, dtype=np.float32)[:, None]
        self._above, self._below = _above_and_below(label, row.take(self._nearest) - cell_row)
        self._top, self._bottom = row.take(self._above), row.take(self._below)
        self._fraction = _fraction(cell_row, self._top, self._bottom, least_gap=0.5)

    def inverse_depths(self) -> np.ndarray:
        """(5, rows, columns). Four channels are in 1/m: the linear interpolation between the returns above and below
        (exact on a flat floor), the return above, the return below, and the nearest return. The fifth is the
        distance to the nearest return, in cells.
        """
        channels = np.empty((5, *self._fraction.shape), np.float32)
        for channel, source in zip(channels[1:4], (self._above, self._below, self._nearest), strict=True):
            self._inverse.take(source, out=channel, mode="clip")
        channels[0] = channels[1] * (1 - self._fraction) + channels[2] * self._fraction
        channels[4] = self._distance
        return channels

    def cues(self, colours: np.ndarray) -> list[np.ndarray]:
        """Three channels, from the cells' uint8 RGB. Two give each cell's position between the returns above and below,
        0..1: measured in rows, and in accumulated colour change. The third is the difference in colour from the
        nearest return's cell, 0..255.
        """
        rows, columns = self._fraction.shape
        step = np.zeros((rows, columns), np.float32)
        step[1:] = cv2.cvtColor(cv2.absdiff(colours[1:], colours[:-1]), cv2.COLOR_RGB2GRAY)
        change = cv2.blur(step * step + _EVEN_CHANGE, (3, 1))
        for before, row in pairwise(change):  # several times faster than cumsum down the columns
            row += before
        x = np.tile(np.arange(columns, dtype=np.float32), (rows, 1))
        top, bottom = (cv2.remap(change, x, y, cv2.INTER_NEAREST) for y in (self._top, self._bottom))

        rgba = cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA)  # NumPy gathers four bytes faster than three
        at_nearest = rgba.reshape(-1, 4).take(self._cells, axis=0).take(self._nearest, axis=0)
        difference = cv2.cvtColor(cv2.absdiff(rgba, at_nearest), cv2.COLOR_RGBA2GRAY)
        return [self._fraction, _fraction(change, top, bottom, least_gap=1), difference]


def _fraction(here: np.ndarray, top: np.ndarray, bottom: np.ndarray, least_gap: float) -> np.ndarray:
    fraction = (here - top) / cv2.max(bottom - top, least_gap)
    return cv2.min(cv2.max(fraction, 0), 1)


def _above_and_below(label: np.ndarray, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels of the next return up and down each column, or else the nearest's, which is `offset` rows down."""
    # Extend each point along its row to the midpoint between it and its neighbours, which makes rings continuous.
    on_ring = np.abs(offset) < 0.5
    # Labels increase down the image: the next one up is a running maximum, and the next one down a running minimum.
    searches = (np.maximum, 0, offset < 0, 1), (np.minimum, np.iinfo(np.int32).max, offset > 0, -1)
    results = []
    for closest, none, on_this_side, step in searches:
        rings = _select(on_ring, label, np.full_like(label, none))
        found = _select(on_this_side, rings, np.full_like(label, none))  # a return in the cell's own row
        rows = found[::step]
        closest(rows[1:], rings[::step][:-1], out=rows[1:])
        for before, row in pairwise(rows):  # several times faster than ufunc.accumulate down the columns
            closest(row, before, out=row)
        results.append(_select(found != none, found, label.copy()).astype(np.intp))
    return results[0], results[1]


def _select(mask: np.ndarray, values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.where`, several times faster. It overwrites `others`."""
    return cv2.copyTo(values, mask.view(np.uint8), others)


def _one_return_per_cell(sparse: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The closest return of each occupied cell, in raster order: cell index, 1/m, and exact row in cells."""
    pixels = np.flatnonzero(sparse > 0)
    y, x = rows_and_columns(pixels, sparse.shape[1])
    cells, depth = y // CELL * columns + x // CELL, sparse.take(pixels)
    closest = np.full(cells.max() + 1, np.inf, np.float32)
    np.minimum.at(closest, cells, depth)
    row = np.empty(len(closest), np.float32)
    wins = depth == closest[cells]
    row[cells[wins]] = (y[wins] + 0.5) / CELL - 0.5
    occupied = np.flatnonzero(closest < np.inf)
    return occupied, 1 / closest[occupied], row[occupied]
