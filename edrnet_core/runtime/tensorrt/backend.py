"""The engine for each input size: from the cache, or newly built."""

from __future__ import annotations

import contextlib
import logging

from edrnet_core.runtime.backend import BackendError, Maps
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import CELL, Tensors
from edrnet_core.runtime.tensorrt import cache, library
from edrnet_core.runtime.tensorrt.engine import Engine
from edrnet_core.runtime.tensorrt.worker import build_in_subprocess

log = logging.getLogger(__name__)


class TensorRtBackend:
    def __init__(self, model: ModelFile) -> None:
        self._model = model
        self._platform = self.description = f"tensorrt {library.tensorrt().__version__} on {library.gpu_name()}"
        self._engine: Engine | None = None
        self._grid = (0, 0)
        self._failures: dict[tuple[int, int], BackendError] = {}

    def infer(self, inputs: Tensors) -> Maps:
        grid = inputs["image"].shape[2], inputs["image"].shape[3]
        if self._engine is None or grid != self._grid:
            self._engine = None  # frees the GPU's memory for the build
            self._engine, self._grid = self._cached(grid) or self._built(grid), grid
        return self._engine.infer(inputs)

    def _cached(self, grid: tuple[int, int]) -> Engine | None:
        for precision in cache.PRECISIONS:
            if serialised := cache.load(cache.engine_path(self._model, grid, precision)):
                with contextlib.suppress(BackendError):  # stale in a way that its name does not show
                    engine = Engine(serialised, grid)
                    self.description = f"{self._platform}, {precision.upper()}" + ", CUDA graph" * engine.uses_graph
                    return engine
        return None

    def _built(self, grid: tuple[int, int]) -> Engine:
        """A build that has failed is not tried again for every frame."""
        for precision in () if grid in self._failures else cache.PRECISIONS:
            size = f"{CELL * grid[1]}×{CELL * grid[0]}"
            log.warning(f"Building a TensorRT engine for {size} in {precision.upper()}. This can take minutes, once.")
            try:
                build_in_subprocess(self._model, grid, precision)
                if engine := self._cached(grid):
                    self._failures.pop(grid, None)
                    return engine
                raise BackendError("The new engine does not load. Free some GPU memory, or use another back end.")
            except BackendError as error:
                self._failures[grid] = error
                log.warning(f"The {precision.upper()} engine failed: {error}")
        raise BackendError(str(self._failures[grid]))
