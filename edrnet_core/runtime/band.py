"""The rows of an image that are worth completing. A LiDAR sees a band, and nothing outside it is published."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edrnet_core.runtime.preprocess import SIZE_MULTIPLE

MARGIN = 2  # rows beyond the outermost returns that can still be valid
MAX_HEIGHTS = 6  # of one image's bands, since OpenVINO keeps about 15 MB of kernels for each


@dataclass(frozen=True)
class Band:
    top: int
    bottom: int  # the first row below it
    height: int  # of the image

    @classmethod
    def around(cls, first: int, last: int, height: int) -> Band:
        """Its edges keep to one grid, so that depth does not flicker when they move.

        The grid is the network's coarsest. It starts at the image's bottom, which most bands reach.
        """
        blocks = math.ceil(height / SIZE_MULTIPLE)
        step = math.ceil(blocks / MAX_HEIGHTS)
        below = max(height - 1 - last - MARGIN, 0) // SIZE_MULTIPLE
        needed = min((height - 1 - first + MARGIN) // SIZE_MULTIPLE + 1, blocks) - below
        taken = min(math.ceil(needed / step) * step, blocks)
        bottom = height - min(below, blocks - taken) * SIZE_MULTIPLE
        return cls(max(bottom - taken * SIZE_MULTIPLE, 0), bottom, height)

    @property
    def rows(self) -> slice:
        return slice(self.top, self.bottom)

    def extend(self, plane: np.ndarray, repeat: bool) -> np.ndarray:
        """A new plane as high as the image, from the band's. Beyond it, the edge rows repeat or there are zeros."""
        border = cv2.BORDER_REPLICATE if repeat else cv2.BORDER_CONSTANT
        return cv2.copyMakeBorder(plane, self.top, self.height - self.bottom, 0, 0, border)
