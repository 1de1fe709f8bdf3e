"""Compares each back end with the FP32 reference, and times it."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

from edrnet_core.errors import EdrnetError, one_line
from edrnet_core.runtime import hardware
from edrnet_core.runtime.backend import Backend, BackendError
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import prepare
from edrnet_core.runtime.probes import TOLERANCES, worst_difference
from edrnet_core.runtime.runner import OPENERS
from edrnet_core.runtime.tensorrt import library
from edrnet_core.settings import Settings

WARM_UP_CALLS, MIN_CALLS, MAX_CALLS = 3, 5, 1000

InputPair = tuple[np.ndarray, np.ndarray]  # an image and its sparse depth


@dataclass(frozen=True)
class Run:
    network: str
    backend: str  # "tensorrt", "torch" or "openvino"
    precision: str
    description: str
    median_ms: float
    p99_ms: float
    difference: float | None  # from the reference; None if the output is not finite

    @property
    def agrees(self) -> bool:
        return self.difference is not None and self.difference <= TOLERANCES[self.precision]


@dataclass
class GpuReport:
    machine: str
    runs: list[Run] = field(default_factory=list)
    preprocessing_ms: dict[str, float] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)  # what this machine lacks
    failures: list[str] = field(default_factory=list)  # what it has, but does not work

    def find_tensorrt(self) -> bool:
        """Whether TensorRT can run here. Records its version, or why not."""
        try:
            trt = library.tensorrt()
            self.machine += f"; {trt.__name__} {trt.__version__} on {library.gpu_name()}"
        except (ImportError, BackendError, RuntimeError) as error:
            self.missing.append(f"TensorRT with a GPU, so no engine is built ({one_line(error)}). See docs/install.md.")
            return False
        return True

    def check(
        self,
        network: str,
        input_names: Sequence[str],
        reference: Backend,
        openers: Sequence[tuple[str, Callable[[], Backend]]],
        frames: Sequence[InputPair],
        seconds: float,
    ) -> None:
        """Adds one run for each back end in `openers`, timed for about `seconds`."""
        self.preprocessing_ms[network] = _time(lambda pair: prepare(pair[0], pair[1], input_names), frames, seconds)[0]
        inputs = [prepare(*pair, input_names) for pair in frames]
        expected = [{name: output.copy() for name, output in reference.infer(each).items()} for each in inputs]
        for kind, opener in openers:
            with self.catch_failure(f"{network} through {kind}"):
                backend = opener()
                outputs = zip(map(backend.infer, inputs), expected, strict=True)
                worst = worst_difference((ours[name], theirs[name]) for ours, theirs in outputs for name in ours)
                median, tail = _time(backend.infer, inputs, seconds)
                precision, difference = backend.precision, worst if math.isfinite(worst) else None
                self.runs.append(Run(network, kind, precision, backend.description, median, tail, difference))
                if not self.runs[-1].agrees:
                    raise BackendError(f"In {precision} it differs from FP32 by over {TOLERANCES[precision]:.1%}.")

    @contextmanager
    def catch_failure(self, what: str) -> Iterator[None]:
        """Records a failure, so that the other checks still run."""
        try:
            yield
        except (EdrnetError, RuntimeError, ImportError) as error:
            self.failures.append(f"{what}: {one_line(error)}.")


def _time(work: Callable[[Any], object], arguments: Sequence[Any], seconds: float) -> tuple[float, float]:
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


def check_model(settings: Settings, frames: Sequence[InputPair], seconds: float) -> GpuReport:
    """Checks the back ends that `backend: auto` would try, against OpenVINO in FP32."""
    name = settings.model
    model, report = ModelFile.load(name), GpuReport(hardware.describe_machine())
    if not model.graph:
        raise EdrnetError(f"{name} is a checkpoint. Run `edrnet export` on it first.")
    usable = {"tensorrt": report.find_tensorrt(), "torch": hardware.torch_sees_gpu(), "openvino": True}
    openers = [(kind, partial(OPENERS[kind], model, settings)) for kind in usable if usable[kind]]
    reference = OPENERS["openvino"](model, Settings(precision="fp32"))
    report.check(name, model.manifest.inputs, reference, openers, frames, seconds)
    return report
