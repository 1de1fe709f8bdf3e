"""The shipped models and the full-size networks on each back end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch

from edrnet_core.models import create
from edrnet_core.models.weights import restore
from edrnet_core.offline.gpu_check import GpuReport, InputPair
from edrnet_core.runtime.backend import Backend
from edrnet_core.runtime.hardware import cpu_count
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import Tensors
from edrnet_core.runtime.pytorch import TorchBackend
from edrnet_core.runtime.runner import OPENERS
from edrnet_core.settings import Settings
from edrnet_core.training import checkpoints
from edrnet_core.training.export import to_onnx


def available_backends(report: GpuReport, dry_run: bool) -> list[str]:
    """Records the versions of those that are present, and names those that are missing."""
    backends = ["tensorrt"] if report.find_tensorrt() else []
    if not find_spec("openvino"):
        report.missing.append("OpenVINO, which times the CPU and verifies TensorRT engines. No engine is built.")
        backends.clear()
    report.machine += f"; PyTorch {torch.__version__}"
    if torch.cuda.is_available():
        report.machine += f" on {torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
        report.machine += f", cuDNN {torch.backends.cudnn.version()}"
    if torch.cuda.is_available() or dry_run:
        backends.append("torch")
    else:
        report.missing.append("PyTorch with CUDA, for the speed-ups and training. Install a build for this driver.")
    return [*backends, "openvino"] if find_spec("openvino") else backends


def untrained(name: str, config: Mapping[str, Any]) -> ModelFile:
    """The same weights every time, so that its engine is found in the cache."""
    torch.manual_seed(0)
    return checkpoints.capture(create(name, **config))


def check_network(
    report: GpuReport, model: ModelFile, backends: Sequence[str], frames: Sequence[InputPair], seconds: float
) -> None:
    """The reference is PyTorch on the CPU."""
    settings, is_untrained = Settings(threads=cpu_count()), not model.graph
    openers: list[tuple[str, Callable[[], Backend]]] = []
    if "tensorrt" in backends:
        exported = replace(model, graph=to_onnx(restore(model))) if is_untrained else model
        openers.append(("tensorrt", partial(OPENERS["tensorrt"], exported, settings)))
    if "torch" in backends:
        openers.append(("torch", partial(TorchBackend, model, cpu_count())))
    if "torch" in backends and is_untrained:
        openers.append(("torch", partial(_AutocastBackend, model, cpu_count())))
    if "openvino" in backends and not is_untrained:
        openers.append(("openvino", partial(OPENERS["openvino"], model, settings)))
    reference = TorchBackend(model, cpu_count(), device="cpu")
    report.check(model.manifest.architecture, model.manifest.inputs, reference, openers, frames, seconds)


class _AutocastBackend(TorchBackend):
    """Eager FP16, which gives a figure where there is no TensorRT."""

    precision = "FP16"

    def __init__(self, model: ModelFile, threads: int) -> None:
        super().__init__(model, threads)
        self.description = self.description.replace("FP32", "FP16 by autocast")

    def infer(self, inputs: Tensors, image_height: int = 0) -> Tensors:
        with torch.autocast(self._device, torch.float16):
            return super().infer(inputs, image_height)
