"""One engine on the GPU, with pinned buffers and a CUDA graph."""

import ctypes
import math
import weakref
from contextlib import ExitStack
from typing import Any

import numpy as np

from edrnet_core.runtime.backend import BackendError
from edrnet_core.runtime.model_file import Manifest
from edrnet_core.runtime.preprocess import Tensors, dtype_of, input_shapes, padded_size_of, row_axis
from edrnet_core.runtime.tensorrt import library
from edrnet_core.runtime.tensorrt.library import call


class Engine:
    def __init__(self, serialised: bytes, manifest: Manifest, size: tuple[int, int]) -> None:
        self._inputs, self._outputs = manifest.inputs, manifest.outputs
        self._cudart = cudart = library.cudart()
        self._resources = ExitStack()
        weakref.finalize(self, self._resources.close)
        self._runtime = library.tensorrt().Runtime(library.logger())
        self._engine = self._runtime.deserialize_cuda_engine(serialised)
        self._context: Any = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise BackendError("TensorRT cannot load the engine. Free some GPU memory, or use another back end.")
        for name, shape in input_shapes(self._inputs, *size).items():
            _require(self._context.set_input_shape(name, shape), f"the shape {shape} for {name}")

        self._stream = call("cudaStreamCreateWithFlags", cudart.cudaStreamNonBlocking)
        self._resources.callback(cudart.cudaStreamDestroy, self._stream)
        self._host: Tensors = {}
        self._device: dict[str, int] = {}
        for name in (*self._inputs, *self._outputs):
            self._allocate(name, tuple(self._context.get_tensor_shape(name)))
            _require(self._context.set_tensor_address(name, self._device[name]), f"the buffer for {name}")
        self._graph = self._capture()

    def infer(self, inputs: Tensors) -> Tensors:
        """Inputs with fewer rows than the engine's are padded at the top."""
        for name, tensor in inputs.items():
            copy_to_bottom(name, tensor, self._host[name])
        if self._graph is None:
            self._enqueue()
        else:
            call("cudaGraphLaunch", self._graph, self._stream)
        call("cudaStreamSynchronize", self._stream)
        height, _ = padded_size_of(inputs)
        return {name: self._host[name][:, :, -height:] for name in self._outputs}

    @property
    def uses_graph(self) -> bool:
        return self._graph is not None

    def _allocate(self, name: str, shape: tuple[int, ...]) -> None:
        size = math.prod(shape) * np.dtype(dtype_of(name)).itemsize
        pinned = int(call("cudaMallocHost", size))
        self._resources.callback(self._cudart.cudaFreeHost, pinned)
        self._device[name] = int(call("cudaMalloc", size))
        self._resources.callback(self._cudart.cudaFree, self._device[name])
        memory = (ctypes.c_byte * size).from_address(pinned)
        self._host[name] = np.ctypeslib.as_array(memory).view(dtype_of(name)).reshape(shape)
        self._host[name].fill(1)

    def _enqueue(self) -> None:
        kinds = self._cudart.cudaMemcpyKind
        for name in self._inputs:
            self._copy(name, self._device[name], self._host[name].ctypes.data, kinds.cudaMemcpyHostToDevice)
        if not self._context.execute_async_v3(int(self._stream)):
            raise BackendError("TensorRT could not run the engine. Check that the GPU works, or use another back end.")
        for name in self._outputs:
            self._copy(name, self._host[name].ctypes.data, self._device[name], kinds.cudaMemcpyDeviceToHost)

    def _copy(self, name: str, destination: int, source: int, kind: object) -> None:
        call("cudaMemcpyAsync", destination, source, self._host[name].nbytes, kind, self._stream)

    def _capture(self) -> object | None:
        """The copies and the network as one CUDA graph, or None if this engine cannot be captured."""
        self._enqueue()  # TensorRT finishes setting up on its first run, which must not be captured
        call("cudaStreamSynchronize", self._stream)
        mode = self._cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        call("cudaStreamBeginCapture", self._stream, mode)
        try:
            try:
                self._enqueue()
            finally:
                graph = call("cudaStreamEndCapture", self._stream)
                self._resources.callback(self._cudart.cudaGraphDestroy, graph)
            executable = call("cudaGraphInstantiate", graph, 0)
        except BackendError:
            self._cudart.cudaGetLastError()  # clears it
            return None
        self._resources.callback(self._cudart.cudaGraphExecDestroy, executable)
        return executable


def copy_to_bottom(name: str, tensor: np.ndarray, target: np.ndarray) -> None:
    """Fill the last rows of `target`. The rows above are 0 for sparse depth, and otherwise repeat the first row."""
    axis = row_axis(name)
    above, below = np.split(target, [-tensor.shape[axis]], axis)
    above[:], below[:] = 0 if name == "sparse" else tensor.take([0], axis), tensor


def _require(accepted: bool, what: str) -> None:
    """TensorRT's setters raise nothing: they return False."""
    if not accepted:
        raise BackendError(f"The engine refuses {what}. Export the model again, or use another back end.")
