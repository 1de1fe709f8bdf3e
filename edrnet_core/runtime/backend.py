"""The interface of an inference back end."""

from __future__ import annotations

from typing import Protocol

from edrnet_core.errors import EdrnetError
from edrnet_core.runtime.preprocess import Tensors


class BackendError(EdrnetError):
    """A back end is missing, or has failed."""


class Backend(Protocol):
    description: str

    def infer(self, inputs: Tensors, band_of: int = 0) -> Tensors:
        """The model's outputs, float32 (1, 1, H, W). The next call may overwrite them.

        With `band_of`, the inputs are some rows of an image that high, and their number may change with every call.
        """
