"""The image rows that the LiDAR covers. Only these are completed, which saves time."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edrnet_core.runtime.preprocess import SIZE_MULTIPLE, pad, padded_size

MARGIN = 2  # rows beyond the outermost returns that can still be valid
MAX_HEIGHTS = 6  # distinct heights for one image size; OpenVINO keeps about 15 MB of kernels for each
_SLOPE_ROWS = 16


@dataclass(frozen=True)
class RowRange:
    top: int
    bottom: int  # the first row below it
    height: int  # of the image

    @classmethod
    def around(cls, first: int, last: int, height: int) -> RowRange:
        """The range that includes rows `first` to `last`, aligned to the network's coarsest grid.

        The alignment stops depth from flickering when the range changes. The grid starts at the image's bottom.
        """
        blocks = math.ceil(height / SIZE_MULTIPLE)
        step = math.ceil(blocks / MAX_HEIGHTS)
        below = max(height - 1 - last - MARGIN, 0) // SIZE_MULTIPLE
        needed = min((height - 1 - first + MARGIN) // SIZE_MULTIPLE + 1, blocks) - below
        taken = min(math.ceil(needed / step) * step, blocks)
        bottom = height - min(below, blocks - taken) * SIZE_MULTIPLE
        return cls(max(bottom - taken * SIZE_MULTIPLE, 0), bottom, height)

    @classmethod
    def typical(cls, height: int) -> RowRange:
        """On a typical robot, the LiDAR covers the lower two thirds of the image."""
        return cls.around(height // 3, height - 1, height)

    @property
    def padded_height(self) -> int:
        return padded_size(self.bottom - self.top, 1)[0]

    @property
    def rows(self) -> slice:
        return slice(self.top, self.bottom)

    @property
    def overhang(self) -> int:
        """The rows of the range's grid that lie above the image."""
        return (self.top - self.bottom) % SIZE_MULTIPLE

    def pad(self, array: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        """Pad an array of these rows to a network's input, with the `overhang` at the top."""
        return pad(array, border, top=self.overhang)

    def extend(self, array: np.ndarray) -> np.ndarray:
        """Pad an array of these rows to the image's height, with zeros."""
        return cv2.copyMakeBorder(array, self.top, self.height - self.bottom, 0, 0, cv2.BORDER_CONSTANT)

    def extend_depth(self, depth: np.ndarray) -> np.ndarray:
        """As `extend`, for metres. The top row repeats. Below, inverse depth goes on rising as it does on a floor."""
        full = cv2.copyMakeBorder(depth, self.top, self.height - self.bottom, 0, 0, cv2.BORDER_REPLICATE)
        if below := self.height - self.bottom:
            last_rows = depth[-_SLOPE_ROWS - 1 :]
            above, edge = 1 / last_rows[0], 1 / last_rows[-1]
            slope = max(float(np.median(edge - above)), 0) / max(len(last_rows) - 1, 1)
            full[self.bottom :] = 1 / (edge + slope * np.arange(1, below + 1, dtype=np.float32)[:, None])
        return full
