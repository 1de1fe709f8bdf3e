"""Runs a model on the fastest back end that works."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from edrnet_core.errors import EdrnetError, one_line
from edrnet_core.runtime import hardware
from edrnet_core.runtime.backend import Backend, BackendError
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import Tensors, prepare
from edrnet_core.runtime.probes import probe_frame
from edrnet_core.runtime.row_range import RowRange
from edrnet_core.settings import Settings

DEFAULT_THREADS = 4
MAX_BAD_FRAMES = 5  # consecutive frames with invalid output, after which a back end is given up

log = logging.getLogger(__name__)


def _thread_count(settings: Settings) -> int:
    return settings.threads or min(hardware.cpu_count(), DEFAULT_THREADS)


def _tensorrt(model: ModelFile, settings: Settings) -> Backend:
    from edrnet_core.runtime.tensorrt.backend import TensorRtBackend

    return TensorRtBackend(model, only_fp32=settings.precision == "fp32")


def _openvino(model: ModelFile, settings: Settings, streams: int = 1) -> Backend:
    from edrnet_core.runtime.openvino.backend import OpenVinoBackend

    ranges = model.manifest.int8_ranges if settings.precision == "auto" else None
    return OpenVinoBackend(model.graph, _thread_count(settings), ranges, streams)


def _torch(model: ModelFile, settings: Settings) -> Backend:
    from edrnet_core.runtime.pytorch import TorchBackend

    return TorchBackend(model, _thread_count(settings))


OPENERS: dict[str, Callable[..., Backend]] = {"tensorrt": _tensorrt, "openvino": _openvino, "torch": _torch}


def _backend_names(model: ModelFile, backend: str) -> list[str]:
    """The back ends to try, fastest first."""
    if not model.graph and backend not in ("auto", "torch"):
        raise EdrnetError(f"{backend} cannot run a checkpoint. Use the torch back end, or run `edrnet export` on it.")
    if not model.graph:
        return ["torch"]
    if backend != "auto":
        return [backend]
    return ["tensorrt", "torch", "openvino"] if hardware.has_gpu() else ["openvino"]


class _InvalidOutput(BackendError):
    """The back end ran, but its output is unusable. This can be caused by one input, such as an overflow in FP16."""


@dataclass
class _Option:
    """One of the back ends to try. It is opened when it is first needed."""

    name: str
    backend: Backend | None = None
    bad_frames: int = 0
    failure: str = ""  # why it was given up


class ModelRunner:
    """If a back end fails, the next one answers. A back end that was chosen by name has no next one."""

    def __init__(self, model: ModelFile, settings: Settings, callers: int = 1) -> None:
        """On a CPU, frames of several `callers` run side by side: two threads on one frame are not twice as fast."""
        self._model, self._settings = model, settings
        self.manifest = model.manifest
        self._options = [_Option(name) for name in _backend_names(model, settings.backend)]
        self._streams = min(callers, _thread_count(settings)) if self._options[0].name == "openvino" else 1
        self._turns = threading.Semaphore(self._streams)
        self.inference_seconds = 0.0  # of the last frame
        if not any(self._open(option) for option in self._options):
            raise BackendError(self._options[-1].failure)

    @property
    def description(self) -> str:
        """The first back end that works, and why each faster one is not used."""
        reasons: list[str] = []
        for option in self._options:
            if backend := option.backend:
                return " ".join([f"{backend.description}.", *reasons]).removesuffix(".")
            reasons.append(f"The GPU is not used through {option.name}: {option.failure}")
        raise AssertionError("a back end is given up only after another has answered")

    def row_range(self, first: int, last: int, height: int) -> RowRange:
        """The rows to complete, given the first and last row that have a return."""
        return RowRange.around(first, last, height) if self.manifest.scale_free else RowRange(0, height, height)

    def warm_up(self, height: int, width: int) -> None:
        """Runs the whole image and the typical row range, after which no frame has to wait for compiling."""
        whole = RowRange(0, height, height)
        for row_range in {whole, RowRange.typical(height) if self.manifest.scale_free else whole}:
            self(*probe_frame(row_range.bottom - row_range.top, width), row_range)

    def __call__(self, rgb: np.ndarray, sparse: np.ndarray, row_range: RowRange) -> Tensors:
        """From the rows of `row_range`, new full-size float32 (H, W) maps: "depth" and perhaps "confidence"."""
        (rows, width), image_height, top = sparse.shape, 0, 0
        if self.manifest.scale_free:
            image_height, top = row_range.height, row_range.overhang
            rgb, sparse = row_range.pad(rgb, cv2.BORDER_REPLICATE), row_range.pad(sparse)
        inputs = prepare(rgb, sparse, self.manifest.inputs)
        maps = {}
        with self._turns:
            for name, output in self._infer(inputs, image_height).items():
                extend = row_range.extend_depth if name == "depth" else row_range.extend
                maps[name] = extend(output[0, 0, top : top + rows, :width])
        return maps

    def _infer(self, inputs: Tensors, image_height: int) -> Tensors:
        """A failure counts against a back end only if another succeeds on the same input."""
        failures: list[tuple[_Option, BackendError]] = []
        for option in self._options:
            if not (backend := self._open(option)):
                continue
            started = time.perf_counter()
            try:
                outputs = _checked_inference(option.name, backend, inputs, image_height)
            except BackendError as error:
                failures.append((option, error))
                continue
            option.bad_frames, self.inference_seconds = 0, time.perf_counter() - started
            for failed, reason in failures:
                self._count_failure(failed, reason)
            return outputs
        raise failures[0][1]

    def _count_failure(self, option: _Option, error: BackendError) -> None:
        option.bad_frames += 1
        if not isinstance(error, _InvalidOutput):
            self._give_up(option, str(error))
        elif option.bad_frames >= MAX_BAD_FRAMES:
            self._give_up(option, f"Its output was not finite and positive in {MAX_BAD_FRAMES} frames in a row.")
        else:
            log.warning(f"{option.name} gave depth that is not finite and positive. Another back end ran this frame.")

    def _open(self, option: _Option) -> Backend | None:
        """None if the back end was given up or cannot start."""
        if option.backend or option.failure:
            return option.backend
        try:
            if option.name == "torch" and len(self._options) > 1 and not hardware.torch_sees_gpu():
                raise BackendError("No PyTorch with CUDA is installed.")  # on the CPU, OpenVINO is faster
            streams = {"streams": self._streams} if self._streams > 1 else {}
            option.backend = OPENERS[option.name](self._model, self._settings, **streams)
        except ImportError as error:
            remedy = "Install it as in docs/install.md."
            self._give_up(option, f"The {option.name} back end cannot load ({one_line(error)}). {remedy}")
        except BackendError as error:
            self._give_up(option, str(error))
        except Exception as error:  # each runtime has its own exceptions, as for a missing library or too little memory
            self._give_up(option, f"{option.name} cannot start: {one_line(error)}. Try another back end.")
        return option.backend

    def _give_up(self, option: _Option, reason: str) -> None:
        option.failure, option.backend = reason, None
        if option is not self._options[-1]:
            log.warning(f"The GPU is not used through {option.name}: {reason}")


def _checked_inference(name: str, backend: Backend, inputs: Tensors, image_height: int) -> Tensors:
    try:
        outputs = backend.infer(inputs, image_height)
    except RuntimeError as error:
        raise BackendError(f"{name} failed: {one_line(error)}. Try another back end.") from error
    if not (outputs["depth"].min() > 0 and all(np.isfinite(output.max()) for output in outputs.values())):
        raise _InvalidOutput(f"{name} gave depth that is not finite and positive. Try another back end or model.")
    return outputs
