"""A model on the best back end that works."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable

import cv2
import numpy as np

from edrnet_core.errors import EdrnetError, one_line
from edrnet_core.runtime import hardware
from edrnet_core.runtime.backend import Backend, BackendError
from edrnet_core.runtime.band import Band
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import SIZE_MULTIPLE, Tensors, prepare
from edrnet_core.runtime.probes import probe_frame
from edrnet_core.settings import Settings

DEFAULT_THREADS = 4

log = logging.getLogger(__name__)


def _thread_count(settings: Settings) -> int:
    return settings.threads or min(hardware.cpu_count(), DEFAULT_THREADS)


def _tensorrt(model: ModelFile, settings: Settings) -> Backend:
    from edrnet_core.runtime.tensorrt.backend import TensorRtBackend

    return TensorRtBackend(model, only_fp32=settings.precision == "fp32")


def _openvino(model: ModelFile, settings: Settings) -> Backend:
    from edrnet_core.runtime.openvino.backend import OpenVinoBackend

    ranges = model.manifest.int8_ranges if settings.precision == "auto" else None
    return OpenVinoBackend(model.graph, _thread_count(settings), ranges)


def _torch(model: ModelFile, settings: Settings) -> Backend:
    from edrnet_core.runtime.pytorch import TorchBackend

    return TorchBackend(model, _thread_count(settings))


def _torch_on_gpu(model: ModelFile, settings: Settings) -> Backend:
    if not hardware.torch_sees_gpu():
        raise BackendError("No PyTorch with CUDA is installed.")
    return _torch(model, settings)


Opener = Callable[[ModelFile, Settings], Backend]
_OPENERS: dict[str, Opener] = {"tensorrt": _tensorrt, "openvino": _openvino, "torch": _torch}


def _candidates(model: ModelFile, backend: str) -> list[tuple[str, Opener]]:
    """The back ends to try, fastest first."""
    if not model.graph and backend not in ("auto", "torch"):
        raise EdrnetError(f"{backend} cannot run a checkpoint. Use the torch back end, or run `edrnet export` on it.")
    if backend != "auto" or not model.graph:
        name = backend if model.graph else "torch"
        return [(name, _OPENERS[name])]
    on_gpu: list[tuple[str, Opener]] = [("tensorrt", _tensorrt), ("torch", _torch_on_gpu)]
    return [*(on_gpu if hardware.has_gpu() else []), ("openvino", _openvino)]


class Network:
    """Moves on to the next candidate when a back end fails. One asked for by name has no next."""

    def __init__(self, model: ModelFile, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self.manifest = model.manifest
        self._candidates = _candidates(model, settings.backend)
        self._passed_over: list[str] = []
        self._turn = threading.Lock()
        self._open_next()

    @property
    def description(self) -> str:
        return " ".join([f"{self._backend.description}.", *self._passed_over]).removesuffix(".")

    def band_around(self, first: int, last: int, height: int) -> Band:
        """The rows to give it, when these are the first and last with a return."""
        return Band.around(first, last, height) if self.manifest.scale_free else Band(0, height, height)

    def warm_up(self, height: int, width: int) -> None:
        """With the band of a typical rig, whose LiDAR sees the lower two thirds."""
        band = self.band_around(height // 3, height - 1, height)
        self(*probe_frame(band.bottom - band.top, width), band)

    def __call__(self, rgb: np.ndarray, sparse: np.ndarray, band: Band) -> Tensors:
        """From the band's rows, new float32 (H, W) planes of the image: "depth" in metres, and perhaps "confidence"."""
        (rows, width), in_bands = sparse.shape, self.manifest.scale_free
        if spare := in_bands * (-rows % SIZE_MULTIPLE):  # the image's top has cut the band short of its grid
            rgb = cv2.copyMakeBorder(rgb, spare, 0, 0, 0, cv2.BORDER_REPLICATE)
            sparse = cv2.copyMakeBorder(sparse, spare, 0, 0, 0, cv2.BORDER_CONSTANT)
        inputs = prepare(rgb, sparse, self.manifest.inputs)
        with self._turn:
            while True:
                try:
                    outputs = self._infer(inputs, band_of=band.height if in_bands else 0)
                except BackendError as error:
                    self._pass_over(error)
                    self._open_next()
                else:
                    return {
                        name: band.extend(plane[0, 0, spare : spare + rows, :width], repeat=name == "depth")
                        for name, plane in outputs.items()
                    }

    def _infer(self, inputs: Tensors, band_of: int) -> Tensors:
        try:
            outputs = self._backend.infer(inputs, band_of)
        except RuntimeError as error:
            raise BackendError(f"{self._name} failed: {one_line(error)}. Try another back end.") from error
        if not (outputs["depth"].min() > 0 and all(np.isfinite(plane.max()) for plane in outputs.values())):
            raise BackendError(
                f"{self._name} gave depth that is not finite and positive. Try another back end or model."
            )
        return outputs

    def _open_next(self) -> None:
        while True:
            self._name, opener = self._candidates.pop(0)
            try:
                self._backend = opener(self._model, self._settings)
            except ImportError as error:
                missing = (
                    f"The {self._name} back end cannot load ({one_line(error)}). Install it as in docs/install.md."
                )
                self._pass_over(BackendError(missing))
            except BackendError as error:
                self._pass_over(error)
            except Exception as error:  # runtimes fail in their own ways, as when a library or memory is lacking
                self._pass_over(BackendError(f"{self._name} cannot start: {one_line(error)}. Try another back end."))
            else:
                return

    def _pass_over(self, error: BackendError) -> None:
        if not self._candidates:
            raise error
        self._passed_over.append(f"The GPU is not used through {self._name}: {error}")
        log.warning(self._passed_over[-1])
