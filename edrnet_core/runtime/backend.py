"""The interface of an inference back end."""

from typing import Protocol

from edrnet_core.errors import EdrnetError
from edrnet_core.runtime.preprocess import Tensors

MAX_SIZES = 8  # image sizes that a back end stays compiled for, one for each camera


class BackendError(EdrnetError):
    """A back end is missing, or has failed."""


class Backend(Protocol):
    description: str
    precision: str  # of the convolutions: "INT8", "FP16" or "FP32"

    def infer(self, inputs: Tensors, image_height: int = 0) -> Tensors:
        """The model's outputs, float32 (1, 1, H, W). The next call may overwrite them.

        If `image_height` is given, the inputs are a row range of such an image, and may differ in height on each call.
        """
