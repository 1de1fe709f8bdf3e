"""The interface of an inference back end."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.runtime.preprocess import Tensors

OUTPUT_NAMES = ("depth", "confidence")

Maps = tuple[np.ndarray, np.ndarray]  # depth in metres and confidence, each float32 (1, 1, H, W)


class BackendError(EdrnetError):
    """A back end is missing, or has failed."""


class Backend(Protocol):
    description: str

    def infer(self, inputs: Tensors) -> Maps:
        """The maps may be the back end's own buffers, which its next call overwrites."""
