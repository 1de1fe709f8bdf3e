"""The engine for each input size: from the cache, or newly built."""

import contextlib
import logging
from functools import lru_cache

from edrnet_core.runtime.backend import MAX_SIZES, BackendError
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import Tensors, padded_size, padded_size_of
from edrnet_core.runtime.tensorrt import cache, library
from edrnet_core.runtime.tensorrt.engine import Engine
from edrnet_core.runtime.tensorrt.worker import build_in_subprocess

log = logging.getLogger(__name__)


class TensorRtBackend:
    def __init__(self, model: ModelFile, only_fp32: bool = False) -> None:
        self._model, self._precisions = model, ("fp32",) if only_fp32 else cache.PRECISIONS
        self._platform = self.description = f"tensorrt {library.tensorrt().__version__} on {library.gpu_name()}"
        self.precision = self._precisions[0].upper()  # until an engine is loaded
        self._engine_for = lru_cache(MAX_SIZES)(lambda size: self._cached(size) or self._built(size))
        self._failures: dict[tuple[int, int], BackendError] = {}

    def infer(self, inputs: Tensors, image_height: int = 0) -> Tensors:
        height, width = padded_size_of(inputs)
        return self._engine_for(padded_size(image_height or height, width)).infer(inputs)

    def _cached(self, size: tuple[int, int]) -> Engine | None:
        for precision in self._precisions:
            if serialised := cache.load(cache.engine_path(self._model, size, precision)):
                with contextlib.suppress(BackendError):  # this TensorRT cannot load it, so it is built again
                    engine = Engine(serialised, self._model.manifest, size)
                    graph = ", CUDA graph" if engine.uses_graph else ""
                    self.precision = precision.upper()
                    self.description = f"{self._platform}, {self.precision}{graph}"
                    return engine
        return None

    def _built(self, size: tuple[int, int]) -> Engine:
        """A build that has failed is not tried again for every frame."""
        for precision in () if size in self._failures else self._precisions:
            log.warning(f"Building a TensorRT engine for {size[1]}×{size[0]} in {precision.upper()}. It takes minutes.")
            try:
                build_in_subprocess(self._model, size, precision)
                if engine := self._cached(size):
                    self._failures.pop(size, None)
                    return engine
                raise BackendError("The new engine does not load. Free some GPU memory, or use another back end.")
            except BackendError as error:
                self._failures[size] = error
                log.warning(f"The {precision.upper()} engine failed: {error}")
        raise BackendError(str(self._failures[size]))
