"""A graph compiled for each image size."""

import platform
import threading
from functools import lru_cache

import openvino as ov
from openvino.passes import ConstantFolding, Manager

from edrnet_core.runtime.backend import MAX_SIZES, BackendError
from edrnet_core.runtime.model_file import Ranges
from edrnet_core.runtime.openvino.int8 import quantise
from edrnet_core.runtime.preprocess import Tensors, input_shapes, padded_size_of
from edrnet_core.runtime.row_range import RowRange

MAX_SHAPES = 2 * MAX_SIZES  # the typical row range of each image size, and all its others


class _Requests(threading.local):
    """One request for each thread."""

    def __init__(self, model: ov.CompiledModel) -> None:
        self.own = model.create_infer_request()


class OpenVinoBackend:
    """With `int8_ranges`, convolutions run in INT8 on x86. Only there is INT8 known to be faster and accurate.

    It runs up to `streams` frames at once, each on its part of the `threads`. Each calling thread has its own outputs.
    """

    def __init__(self, graph: bytes, threads: int, int8_ranges: Ranges | None = None, streams: int = 1) -> None:
        self._core = ov.Core()
        try:
            self._model = self._core.read_model(graph)
        except RuntimeError as error:
            raise BackendError("OpenVINO cannot read the model's graph. Copy or export the model again.") from error
        self._outputs = [port.any_name for port in self._model.outputs]  # compiling may give them further names
        passes = Manager()
        passes.register_pass(ConstantFolding())  # most nodes go, which shortens every later step
        passes.run_passes(self._model)
        self.precision = "FP32"
        if int8_ranges and platform.machine() == "x86_64":
            try:
                quantise(self._model, int8_ranges)
            except KeyError as error:
                raise BackendError(f"The manifest's int8_ranges lack {error}. Export the model again.") from error
            self.precision = "INT8"
        self._options = {
            "PERFORMANCE_HINT": "LATENCY" if streams == 1 else "THROUGHPUT",
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",  # the default may be BF16 or FP16, too coarse for metric depth
            "ENABLE_CPU_PINNING": False,  # the robot's other nodes share these cores
        }
        self._requests_for, self._compiling = lru_cache(MAX_SHAPES)(self._compile), threading.Lock()
        self._streams = streams
        self.description = f"openvino {ov.__version__.partition('-')[0]} on the CPU, {self.precision}"

    def _compile(self, names: tuple[str, ...], heights: tuple[int, int], width: int) -> _Requests:
        """`heights` are the least and the greatest."""
        if missing := {port.any_name for port in self._model.inputs} - set(names):
            raise BackendError(f"The manifest's inputs lack {sorted(missing)}. Export the model again.")
        least, most = (input_shapes(names, rows, width) for rows in heights)
        self._model.reshape({name: list(zip(least[name], most[name], strict=True)) for name in names})
        return _Requests(self._core.compile_model(self._model, "CPU", self._options))

    def infer(self, inputs: Tensors, image_height: int = 0) -> Tensors:
        # A graph of one fixed shape is a sixth faster, but takes half a second to compile. So only the typical
        # row range gets its own, and a frame of a new height never waits.
        height, width = padded_size_of(inputs)
        is_fixed = not image_height or height == RowRange.typical(image_height).padded_height
        with self._compiling:
            request = self._requests_for(tuple(inputs), (height, height) if is_fixed else (1, image_height), width).own
        if self._streams == 1:
            request.infer(inputs, share_inputs=True, share_outputs=True)
        else:  # on whichever stream is free
            request.start_async(inputs, share_inputs=True)
            request.wait()
        return {name: request.get_output_tensor(index).data for index, name in enumerate(self._outputs)}
