"""An image and sparse depth in; dense depth, confidence and validity out."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.pipeline import validity
from edrnet_core.pipeline.confidence import geometric_confidence
from edrnet_core.runtime import domain
from edrnet_core.runtime.fill import fill
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.network import Network
from edrnet_core.sensors.messages import MAX_PIXELS
from edrnet_core.settings import Settings

CLASSICAL = "classical"
CONFIDENCE_TOLERANCE = 0.05  # the relative error that confidence speaks of
DEPTH_RANGE = (1e-3, 1e5)  # metres; returns outside it are clamped

_HIDDEN = 1.1  # ratio of a return to the completed depth
_DISPUTED_CONFIDENCE = 0.5  # the return is real, but may belong to the next pixel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Completion:
    depth: np.ndarray  # float32 (H, W), metres, finite and positive everywhere
    confidence: np.ndarray  # float32 (H, W), 0..1: the chance that depth is within 5% of the truth
    valid: np.ndarray  # bool (H, W): what is fit to publish


class Completer:
    """Depth completion with one model. Threads may share it; they take turns.

    `model` is a shipped model's name, the path of a model or a checkpoint, or "classical".
    `backend` is "auto", "tensorrt", "openvino" or "torch"; only "auto" falls back to another.
    """

    def __init__(
        self,
        model: str | Path = Settings.model,
        backend: str = Settings.backend,
        *,
        threads: int = Settings.threads,
        min_confidence: float = Settings.min_confidence,
    ) -> None:
        Settings(backend=backend, threads=threads, min_confidence=min_confidence)  # refuses bad values
        self._network = None if model == CLASSICAL else Network(ModelFile.load(model), backend, threads)
        self._min_confidence = min_confidence
        self._has_warned = False
        self.mismatch = ""  # how the last input departed from what the model was trained for
        # Once glibc has freed one block this large, it keeps smaller ones for reuse and does not
        # unmap them. That spares every frame thousands of page faults.
        np.empty(30 << 20, np.uint8)

    @property
    def backend(self) -> str:
        """What is doing the work, and why a GPU goes unused if one does."""
        return self._network.description if self._network else "OpenCV on the CPU"

    def warm_up(self, height: int, width: int) -> None:
        """Do now what the first frame of this size would wait for, such as building an engine."""
        if self._network:
            self._network.warm_up(height, width)

    def complete(self, rgb: np.ndarray, sparse: np.ndarray) -> Completion:
        """`rgb`: uint8 (H, W, 3). `sparse`: float (H, W), metres along z, 0 or NaN for none."""
        rgb, sparse = np.asarray(rgb), np.asarray(sparse)
        _check_arrays(rgb, sparse)
        returns = np.flatnonzero((sparse > 0) & (sparse < np.inf))
        if not len(returns):
            raise EdrnetError("The sparse depth has no point at all. Check the projection: depth must be above 0.")
        measured = sparse.take(returns).astype(np.float64).clip(*DEPTH_RANGE).astype(np.float32)
        sparse = np.zeros(sparse.shape, np.float32)
        sparse.put(returns, measured)

        if self._network:
            outputs = self._network(np.ascontiguousarray(rgb), sparse)
            self._check_domain(domain.mismatch(self._network.manifest.trained_for, sparse.shape, measured))
        else:
            outputs = {"depth": fill(sparse)}
        depth = outputs["depth"]
        confidence = outputs["confidence"] if "confidence" in outputs else geometric_confidence(depth, sparse)
        valid = validity.plausible(depth, returns) & (confidence >= self._min_confidence)

        # A return keeps its pixel, even in front of the completed surface, where it is something thin that the model
        # smoothed away. Only one well behind that surface does not: the LiDAR sees it, and the camera cannot.
        ratio = measured / depth.take(returns)
        seen = ratio < _HIDDEN
        depth.put(returns[seen], measured[seen])
        valid.put(returns[seen], True)
        confidence.put(returns[seen & (np.abs(ratio - 1) > CONFIDENCE_TOLERANCE)], _DISPUTED_CONFIDENCE)
        return Completion(depth, confidence, valid)

    def _check_domain(self, mismatch: str) -> None:
        if mismatch and not self._has_warned:
            self._has_warned = True
            log.warning(mismatch)
        self.mismatch = mismatch


def _check_arrays(rgb: np.ndarray, sparse: np.ndarray) -> None:
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise EdrnetError(f"rgb is {rgb.dtype} {rgb.shape}. Pass uint8 (H, W, 3).")
    if sparse.dtype.kind != "f" or sparse.shape != rgb.shape[:2]:
        raise EdrnetError(f"sparse is {sparse.dtype} {sparse.shape}. Pass float32 {rgb.shape[:2]}, in metres.")
    if sparse.size > MAX_PIXELS:
        raise EdrnetError(f"The image has {sparse.size:,} pixels, above the limit of {MAX_PIXELS:,}. Reduce it first.")
