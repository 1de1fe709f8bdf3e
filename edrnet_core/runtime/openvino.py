"""The CPU back end."""

from __future__ import annotations

import os

from edrnet_core.runtime.backend import BackendError
from edrnet_core.runtime.preprocess import Tensors

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov


class OpenVinoBackend:
    def __init__(self, graph: bytes, threads: int) -> None:
        self._core = ov.Core()
        try:
            self._model = self._core.read_model(graph)
        except RuntimeError as error:
            raise BackendError("OpenVINO cannot read the model's graph. Copy or export the model again.") from error
        self._options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",  # left alone it takes BF16 or FP16 where it can, even for metric depth
            "ENABLE_CPU_PINNING": False,  # the robot's other nodes share these cores
        }
        self._shapes: dict[str, tuple[int, ...]] = {}
        self.description = f"openvino {ov.__version__.partition('-')[0]} on the CPU, FP32"

    def infer(self, inputs: Tensors) -> Tensors:
        shapes = {name: tensor.shape for name, tensor in inputs.items()}
        if shapes != self._shapes:  # a graph compiled for one size runs faster than a dynamic one
            self._model.reshape(shapes)
            self._request = self._core.compile_model(self._model, "CPU", self._options).create_infer_request()
            self._shapes = shapes
        results = self._request.infer(inputs, share_inputs=True, share_outputs=True)
        return {port.any_name: values for port, values in results.items()}
