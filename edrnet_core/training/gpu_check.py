"""Every back end that this machine has, compared with the FP32 reference and timed against the GPU targets."""

from __future__ import annotations

import importlib.util
import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from edrnet_core.datasets import open_dataset
from edrnet_core.errors import EdrnetError
from edrnet_core.evaluation.bench import describe_machine
from edrnet_core.models import create
from edrnet_core.models.weights import restore
from edrnet_core.runtime.backend import Backend, BackendError
from edrnet_core.runtime.hardware import cpu_count
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.openvino import OpenVinoBackend
from edrnet_core.runtime.preprocess import Tensors, prepare
from edrnet_core.runtime.probes import worst_difference
from edrnet_core.runtime.pytorch import TorchBackend
from edrnet_core.runtime.tensorrt import library
from edrnet_core.runtime.tensorrt.backend import TensorRtBackend
from edrnet_core.runtime.tensorrt.worker import TOLERANCE
from edrnet_core.simulation.frames import random_sample, random_view
from edrnet_core.training import checkpoints, gpu_busy
from edrnet_core.training.export import to_onnx
from edrnet_core.training.recipe import Recipe

SHIPPED, FULL, LRRU = "edrnet-rt", "edrnet", "lrru-base+dfu3"
GPU_TESTS = Path(__file__).parents[2] / "test/test_tensorrt_on_gpu.py"
WARM_UP_CALLS, MIN_CALLS, MAX_CALLS = 3, 5, 1000

T = TypeVar("T")
Frame = tuple[np.ndarray, np.ndarray]  # the image and the sparse depth


@dataclass(frozen=True)
class Plan:
    size: tuple[int, int] = (352, 1216)
    frames: int = 4
    seconds: float = 5.0  # of timing for each figure
    untrained: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {FULL: {}, LRRU: {}})  # with configs
    recipe: Mapping[str, Any] = field(default_factory=lambda: {"views": 64})  # a step costs the same with more
    steps: tuple[int, int, int] = (60, 100, 20)  # of training: to warm up, timed, profiled
    rehearsal: bool = False  # whether the CPU takes the GPU's place


REHEARSAL = Plan(
    size=(64, 96),
    frames=2,
    seconds=0.0,
    untrained={FULL: {"width": 8}, LRRU: {"width": 2, "dfu_width": 8}},
    recipe={"views": 2, "view_size": [64, 96], "crop": [64, 64], "batch_size": 2},
    steps=(1, 2, 1),
    rehearsal=True,
)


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
        return self.difference is not None and self.difference <= TOLERANCE


@dataclass(frozen=True)
class Target:
    work: str
    unit: str
    limit: float  # the most for "ms", and otherwise the least
    value: float | None
    through: str

    @property
    def met(self) -> bool | None:
        if self.value is None:
            return None
        return self.value <= self.limit if self.unit == "ms" else self.value >= self.limit


@dataclass
class Findings:
    machine: str
    runs: list[Run] = field(default_factory=list)
    preprocessing_ms: dict[str, float] = field(default_factory=dict)
    training: gpu_busy.Load | None = None
    tests: str = "not run"
    missing: list[str] = field(default_factory=list)  # what this machine lacks
    failures: list[str] = field(default_factory=list)  # what it has, but does not work

    def targets(self) -> list[Target]:
        """Each from the fastest run that agrees with the reference."""
        shipped, full, lrru = self._fastest(SHIPPED), self._fastest(FULL, "FP16"), self._fastest(LRRU, "FP16")
        busy = 100 * self.training.share if self.training else None
        return [
            Target(SHIPPED, "ms", 1, shipped.median_ms if shipped else None, _through(shipped)),
            Target(f"{FULL}, FP16", "ms", 10, full.median_ms if full else None, _through(full)),
            Target(f"{FULL}, FP16, over its eager FP32", "×", 3, self._speed_up(full), _through(full)),
            Target(f"{LRRU}, FP16, over its eager FP32", "×", 3, self._speed_up(lrru), _through(lrru)),
            Target(f"training {SHIPPED}, time busy", "%", 80, busy, "torch" if self.training else ""),
        ]

    def _fastest(
        self, network: str, precision: str = "", backends: Sequence[str] = ("tensorrt", "torch")
    ) -> Run | None:
        runs = [run for run in self.runs if run.network == network and run.backend in backends and run.agrees]
        return min((run for run in runs if precision in ("", run.precision)), key=lambda r: r.median_ms, default=None)

    def _speed_up(self, run: Run | None) -> float | None:
        eager = self._fastest(run.network, "FP32", ["torch"]) if run else None
        return eager.median_ms / run.median_ms if run and eager else None

    @contextmanager
    def noting_failure(self, what: str) -> Iterator[None]:
        """One part that fails must not cost the other figures."""
        try:
            yield
        except (EdrnetError, RuntimeError, ImportError) as error:
            self.failures.append(f"{what}: {' '.join(str(error).split())}")


def _through(run: Run | None) -> str:
    return f"{run.backend} {run.precision}" if run else ""


def check(plan: Plan, data: Path | None, progress: Callable[[str], None]) -> Findings:
    """`data` is a data set to take frames from, in place of the simulator."""
    frames = _stored_frames(data, plan) if data else _simulated_frames(plan)
    findings = Findings(f"{describe_machine()}, PyTorch {torch.__version__}")
    backends = _available(plan, findings)
    for name in (SHIPPED, *plan.untrained):
        progress(f"Checking {name}")
        with findings.noting_failure(name):
            model = ModelFile.load(name) if name == SHIPPED else _untrained(name, plan.untrained[name])
            _check_model(model, frames, backends, plan.seconds, findings)
    if "torch" in backends:
        progress(f"Training {SHIPPED}")
        with findings.noting_failure("Training"):
            findings.training = gpu_busy.measure(Recipe.load(SHIPPED, plan.recipe), *plan.steps)
    progress("Running the GPU tests")
    torch.cuda.empty_cache()
    _run_tests(findings)
    return findings


def _available(plan: Plan, findings: Findings) -> list[str]:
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


def _check_model(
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
        openers.append(("openvino", partial(OpenVinoBackend, model.graph, cpu_count())))
    for kind, opener in openers:
        with findings.noting_failure(f"{name} through {kind}"):
            backend = opener()
            difference = _difference(backend, inputs, references)
            median, tail = _time(backend.infer, inputs, seconds)
            precision = "FP16" if "FP16" in backend.description else "FP32"  # an engine may have fallen back
            run = Run(name, kind, precision, backend.description, median, tail, difference)
            findings.runs.append(run)
            if not run.agrees:
                raise BackendError(f"In {precision} it differs from the reference by more than {TOLERANCE:.1%}.")


class _AutocastBackend(TorchBackend):
    """Eager FP16, which gives a figure where there is no TensorRT."""

    def __init__(self, model: ModelFile, threads: int) -> None:
        super().__init__(model, threads)
        self.description = self.description.replace("FP32", "FP16 by autocast")

    def infer(self, inputs: Tensors) -> Tensors:
        with torch.autocast(self._device, torch.float16):
            return super().infer(inputs)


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


def _untrained(name: str, config: Mapping[str, Any]) -> ModelFile:
    """The same weights every time, so that its engine is found in the cache."""
    torch.manual_seed(0)
    return checkpoints.capture(name, create(name, **config))


def _simulated_frames(plan: Plan) -> list[Frame]:
    rng = np.random.default_rng(0)
    samples = (random_sample(random_view(rng, *plan.size), rng, *plan.size) for _ in range(plan.frames))
    return [(sample.rgb, sample.sparse) for sample in samples]


def _stored_frames(root: Path, plan: Plan) -> list[Frame]:
    """Spread over the data set, and cropped or padded to size about the middle of the bottom edge."""
    dataset, (height, width) = open_dataset(root), plan.size
    frames = []
    for index in range(0, len(dataset), -(-len(dataset) // plan.frames)):
        sample = dataset[index]
        left = max(sample.sparse.shape[1] - width, 0) // 2
        rgb, sparse = (plane[-height:, left : left + width] for plane in (sample.rgb, sample.sparse))
        if not sparse.any():
            raise EdrnetError(
                f"{dataset.entries[index].name} has no point in the {width}×{height} at its bottom. Use other frames."
            )
        spare = width - sparse.shape[1]
        margins = [(height - sparse.shape[0], 0), (spare // 2, spare - spare // 2)]
        frames.append((np.pad(rgb, [*margins, (0, 0)], "edge"), np.pad(sparse, margins)))
    return frames


def _run_tests(findings: Findings) -> None:
    if not GPU_TESTS.is_file() or not all(map(importlib.util.find_spec, ("pytest", "hypothesis"))):
        findings.missing.append("The GPU tests. Run this from the EDRNet checkout, after: pip install '.[test]'")
        return
    command = [sys.executable, "-m", "pytest", "-q", "--color=no", "-p", "no:cacheprovider", str(GPU_TESTS)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=GPU_TESTS.parents[1], check=False)
    findings.tests = ((result.stdout or result.stderr).strip() or "no output").splitlines()[-1]
    if result.returncode:
        findings.failures.append(f"The GPU tests: {findings.tests}. For details, run: pytest {GPU_TESTS}")
