"""The inputs that a network may ask for, by name. They hold what standard ONNX operators cannot compute.

Stored models depend on every detail here, so changing an input needs a new `VERSION`, with the old one
kept for the models that name it.
"""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from edrnet_core.runtime.fill import fill
from edrnet_core.runtime.neighbours import CELL, Neighbours

VERSION = 1
SIZE_MULTIPLE = 32  # pixels; images are padded at the bottom and right, to at least twice this
CANNY_THRESHOLDS = (100, 200)

# "image" is uint8 (1, H, W, 3), as a camera gives it. The others are float32 (1, C, h, w).
# Those that start with "cell_" are at half the resolution. Colours and edges run from 0 to 255.
CHANNELS = {
    "image": 3,
    "rgb": 3,
    "sparse": 1,
    "prefill": 1,
    "canny": 1,
    "sobel": 1,
    "prewitt": 1,
    "cell_rgb": 3,
    "cell_canny": 1,
    "cell_returns": 5,
    "cell_cues": 3,
}

Tensors = dict[str, np.ndarray]


def padded_size(height: int, width: int) -> tuple[int, int]:
    height, width = (max(-(-side // SIZE_MULTIPLE), 2) * SIZE_MULTIPLE for side in (height, width))
    return height, width


def pad(array: np.ndarray, border: int = cv2.BORDER_CONSTANT, top: int = 0) -> np.ndarray:
    height, width = padded_size(top + len(array), array.shape[1])
    if array.shape[:2] == (height, width):
        return np.ascontiguousarray(array)
    return cv2.copyMakeBorder(array, top, height - top - len(array), 0, width - array.shape[1], border)


def input_shapes(names: Sequence[str], height: int, width: int) -> dict[str, tuple[int, int, int, int]]:
    height, width = padded_size(height, width)
    shapes = {name: (1, CHANNELS[name], height // _step(name), width // _step(name)) for name in names}
    return shapes | {"image": (1, height, width, 3)} if "image" in names else shapes


def padded_size_of(inputs: Tensors) -> tuple[int, int]:
    name, tensor = next(iter(inputs.items()))
    axis = row_axis(name)
    return tensor.shape[axis] * _step(name), tensor.shape[axis + 1] * _step(name)


def row_axis(name: str) -> int:
    return 1 if name == "image" else 2


def dtype_of(name: str) -> type[np.generic]:
    return np.uint8 if name == "image" else np.float32


def _step(name: str) -> int:
    return CELL if name.startswith("cell_") else 1


def prepare(rgb: np.ndarray, sparse: np.ndarray, names: Sequence[str]) -> Tensors:
    """The named inputs, from uint8 (H, W, 3) and from metres (H, W) with at least one point."""
    sources = _Sources(rgb, sparse)
    return {name: np.asarray(getattr(sources, name)(), dtype_of(name))[None] for name in names}


class _Sources:
    """One method for each input, which returns its channels."""

    def __init__(self, rgb: np.ndarray, sparse: np.ndarray) -> None:
        self._rgb, self._sparse = pad(rgb, cv2.BORDER_REPLICATE), sparse

    @cached_property
    def _cells(self) -> np.ndarray:
        return cv2.resize(self._rgb, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._sparse, *self._cells.shape[:2])

    def image(self) -> np.ndarray:
        return self._rgb

    def rgb(self) -> Sequence[np.ndarray]:
        return cv2.split(self._rgb)

    def sparse(self) -> np.ndarray:
        return pad(self._sparse)[None]

    def prefill(self) -> np.ndarray:
        return fill(pad(self._sparse))[None]

    def canny(self) -> np.ndarray:
        return _canny(self._rgb)

    def sobel(self) -> np.ndarray:
        return _gradient(self._rgb, smoothing=(1, 2, 1))

    def prewitt(self) -> np.ndarray:
        return _gradient(self._rgb, smoothing=(1, 1, 1))

    def cell_rgb(self) -> Sequence[np.ndarray]:
        return cv2.split(self._cells)

    def cell_canny(self) -> np.ndarray:
        return _canny(self._cells)

    def cell_returns(self) -> np.ndarray:
        return self._neighbours.inverse_depths()

    def cell_cues(self) -> Sequence[np.ndarray]:
        return self._neighbours.cues(self._cells)


def _canny(rgb: np.ndarray) -> np.ndarray:
    return cv2.Canny(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), *CANNY_THRESHOLDS)[None]


def _gradient(rgb: np.ndarray, smoothing: tuple[int, int, int]) -> np.ndarray:
    """The gradient's magnitude; a step from black to white gives 255."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    across, along = np.array([-1.0, 0, 1]), np.divide(smoothing, sum(smoothing))
    x, y = cv2.sepFilter2D(grey, cv2.CV_32F, across, along), cv2.sepFilter2D(grey, cv2.CV_32F, along, across)
    return np.hypot(x, y)[None]
