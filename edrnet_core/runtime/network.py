"""A model on the best back end that works."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.runtime import hardware
from edrnet_core.runtime.backend import Backend, BackendError
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import Tensors, prepare
from edrnet_core.runtime.probes import probe_frame

DEFAULT_THREADS = 4

log = logging.getLogger(__name__)


def _tensorrt(model: ModelFile, threads: int) -> Backend:
    from edrnet_core.runtime.tensorrt.backend import TensorRtBackend

    return TensorRtBackend(model)


def _openvino(model: ModelFile, threads: int) -> Backend:
    from edrnet_core.runtime.openvino import OpenVinoBackend

    return OpenVinoBackend(model.graph, threads)


def _torch(model: ModelFile, threads: int) -> Backend:
    from edrnet_core.runtime.pytorch import TorchBackend

    return TorchBackend(model, threads)


def _torch_on_gpu(model: ModelFile, threads: int) -> Backend:
    if not hardware.torch_sees_gpu():
        raise BackendError("No PyTorch with CUDA is installed.")
    return _torch(model, threads)


Opener = Callable[[ModelFile, int], Backend]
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

    def __init__(self, model: ModelFile, backend: str, threads: int) -> None:
        self._model, self._threads = model, threads or min(hardware.cpu_count(), DEFAULT_THREADS)
        self.manifest = model.manifest
        self._candidates = _candidates(model, backend)
        self._passed_over: list[str] = []
        self._turn = threading.Lock()
        self._open_next()

    @property
    def description(self) -> str:
        return " ".join([f"{self._backend.description}.", *self._passed_over]).removesuffix(".")

    def warm_up(self, height: int, width: int) -> None:
        self(*probe_frame(height, width))

    def __call__(self, rgb: np.ndarray, sparse: np.ndarray) -> Tensors:
        """The model's outputs as new float32 (H, W) arrays: "depth" in metres, and perhaps "confidence"."""
        inputs, (height, width) = prepare(rgb, sparse, self.manifest.inputs), sparse.shape
        with self._turn:
            while True:
                try:
                    outputs = self._infer(inputs)
                except BackendError as error:
                    self._pass_over(error)
                    self._open_next()
                else:
                    return {name: plane[0, 0, :height, :width].copy() for name, plane in outputs.items()}

    def _infer(self, inputs: Tensors) -> Tensors:
        try:
            outputs = self._backend.infer(inputs)
        except RuntimeError as error:
            raise BackendError(f"{self._name} failed: {_one_line(error)}. Try another back end.") from error
        if not (outputs["depth"].min() > 0 and all(np.isfinite(plane.max()) for plane in outputs.values())):
            raise BackendError(
                f"{self._name} gave depth that is not finite and positive. Try another back end or model."
            )
        return outputs

    def _open_next(self) -> None:
        while True:
            self._name, opener = self._candidates.pop(0)
            try:
                self._backend = opener(self._model, self._threads)
            except ImportError as error:
                missing = (
                    f"The {self._name} back end cannot load ({_one_line(error)}). Install it as in docs/install.md."
                )
                self._pass_over(BackendError(missing))
            except BackendError as error:
                self._pass_over(error)
            except Exception as error:  # runtimes fail in their own ways, as when a library or memory is lacking
                self._pass_over(BackendError(f"{self._name} cannot start: {_one_line(error)}. Try another back end."))
            else:
                return

    def _pass_over(self, error: BackendError) -> None:
        if not self._candidates:
            raise error
        self._passed_over.append(f"The GPU is not used through {self._name}: {error}")
        log.warning(self._passed_over[-1])


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")
