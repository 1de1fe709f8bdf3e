"""One model on each back end: how far it is from the reference, and how long it takes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import TypeVar

import numpy as np
import torch

from edrnet_core.gpu_check.findings import Findings, Run
from edrnet_core.gpu_check.plan import SHIPPED, Frame, Plan
from edrnet_core.models.weights import restore
from edrnet_core.runtime.backend import Backend, BackendError
from edrnet_core.runtime.hardware import cpu_count
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.openvino.backend import OpenVinoBackend
from edrnet_core.runtime.preprocess import Tensors, prepare
from edrnet_core.runtime.probes import TOLERANCES, worst_difference
from edrnet_core.runtime.pytorch import TorchBackend
from edrnet_core.runtime.tensorrt import library
from edrnet_core.runtime.tensorrt.backend import TensorRtBackend
from edrnet_core.training.export import to_onnx

WARM_UP_CALLS, MIN_CALLS, MAX_CALLS = 3, 5, 1000

T = TypeVar("T")


def available(plan: Plan, findings: Findings) -> list[str]:
    backends = []
    if torch.cuda.is_available():
        findings.machine += f"; {torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
        findings.machine += f", cuDNN {torch.backends.cudnn.version()}"
    if torch.cuda.is_available() or plan.rehearsal:
        backends.append("torch")
    else:
        findings.missing.append("PyTorch with CUDA, for the speed-ups and training. Install a build for this driver.")
    try:
        trt = library.tensorrt()
        findings.machine += f"; {trt.__name__} {trt.__version__} on {library.gpu_name()}"
    except ImportError as error:
        findings.missing.append(f"TensorRT, so no engine is built ({error}). Install it as in docs/install.md.")
    except (BackendError, RuntimeError) as error:
        reason = "A rehearsal has no GPU to run one on." if plan.rehearsal else error
        findings.missing.append(f"TensorRT engines. {reason}")
    else:
        backends.append("tensorrt")
    return backends


def check_model(
    model: ModelFile, frames: Sequence[Frame], backends: Sequence[str], seconds: float, findings: Findings
) -> None:
    name, names = model.manifest.architecture, model.manifest.inputs
    findings.preprocessing_ms[name] = _time(lambda frame: prepare(frame[0], frame[1], names), frames, seconds)[0]
    inputs = [prepare(*frame, names) for frame in frames]
    network = restore(model)
    with torch.inference_mode():
        references = [{key: plane.numpy() for key, plane in network(_as_torch(each)).items()} for each in inputs]

    openers: list[tuple[str, Callable[[], Backend]]] = []
    if "tensorrt" in backends:
        openers.append(("tensorrt", lambda: TensorRtBackend(replace(model, graph=model.graph or to_onnx(network)))))
    if "torch" in backends:
        openers.append(("torch", partial(TorchBackend, model, cpu_count())))
        if name != SHIPPED:
            openers.append(("torch", partial(_AutocastBackend, model, cpu_count())))
    if model.graph:
        openers.append(("openvino", partial(OpenVinoBackend, model.graph, cpu_count(), model.manifest.int8_ranges)))
    for kind, opener in openers:
        with findings.noting_failure(f"{name} through {kind}"):
            backend = opener()
            difference = _difference(backend, inputs, references)
            median, tail = _time(backend.infer, inputs, seconds)
            precision = next(each for each in TOLERANCES if each in backend.description)  # an engine may fall back
            run = Run(name, kind, precision, backend.description, median, tail, difference)
            findings.runs.append(run)
            if not run.agrees:
                raise BackendError(
                    f"In {precision} it differs from the reference by more than {TOLERANCES[precision]:.1%}."
                )


class _AutocastBackend(TorchBackend):
    """Eager FP16, which gives a figure where there is no TensorRT."""

    def __init__(self, model: ModelFile, threads: int) -> None:
        super().__init__(model, threads)
        self.description = self.description.replace("FP32", "FP16 by autocast")

    def infer(self, inputs: Tensors, band_of: int = 0) -> Tensors:
        with torch.autocast(self._device, torch.float16):
            return super().infer(inputs, band_of)


def _as_torch(inputs: Tensors) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(tensor) for name, tensor in inputs.items()}


def _difference(backend: Backend, inputs: Sequence[Tensors], references: Sequence[Tensors]) -> float | None:
    outputs = zip(map(backend.infer, inputs), references, strict=True)
    worst = worst_difference((actual[name], expected[name]) for actual, expected in outputs for name in actual)
    return worst if math.isfinite(worst) else None


def _time(work: Callable[[T], object], arguments: Sequence[T], seconds: float) -> tuple[float, float]:
    """The median and the 99th percentile, in milliseconds."""
    times: list[float] = []
    for argument in islice(cycle(arguments), WARM_UP_CALLS + MAX_CALLS):
        start = time.perf_counter()
        work(argument)
        times.append(time.perf_counter() - start)
        if len(times) >= WARM_UP_CALLS + MIN_CALLS and sum(times[WARM_UP_CALLS:]) >= seconds:
            break
    median, tail = 1000 * np.percentile(times[WARM_UP_CALLS:], (50, 99))
    return float(median), float(tail)
