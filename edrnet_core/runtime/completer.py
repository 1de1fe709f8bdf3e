"""An image and sparse depth in; dense depth, confidence and validity out."""

import copy
import logging
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from edrnet_core.constants import MAX_PIXELS
from edrnet_core.errors import EdrnetError
from edrnet_core.geometry.projection import z_buffer
from edrnet_core.runtime import domain, validity
from edrnet_core.runtime.confidence import geometric_confidence
from edrnet_core.runtime.fill import fill
from edrnet_core.runtime.model_file import CLASSICAL, ModelFile
from edrnet_core.runtime.row_range import MARGIN, RowRange
from edrnet_core.runtime.runner import ModelRunner
from edrnet_core.settings import Settings

CONFIDENCE_TOLERANCE = 0.05  # confidence is the probability that the relative error is below this
DEPTH_RANGE = (1e-3, 1e5)  # metres; returns outside it are clamped

_OCCLUDED_RATIO = 1.1  # a return this many times farther than the completed depth is occluded
_DISPUTED_CONFIDENCE = 0.5  # for a return that differs from the completed depth: it may belong to the next pixel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Completion:
    depth: np.ndarray  # float32 (H, W), metres, finite and positive everywhere
    confidence: np.ndarray  # float32 (H, W), 0..1: the probability that depth is within 5% of the ground truth
    valid: np.ndarray  # bool (H, W): the pixels that are reliable enough to publish


class Completer:
    """Depth completion with one model. It is thread-safe.

    `model` is a shipped model's name, the path of a model or a checkpoint, or "classical".
    `backend` is "auto", "tensorrt", "openvino" or "torch"; only "auto" falls back to another.
    `callers` is how many threads will call it at once. On a CPU, their frames then run side by side.
    The other arguments are the node's parameters of the same names.
    """

    def __init__(
        self,
        model: str | Path = Settings.model,
        backend: str = Settings.backend,
        *,
        precision: str = Settings.precision,
        threads: int = Settings.threads,
        min_confidence: float = Settings.min_confidence,
        callers: int = 1,
    ) -> None:
        if not isinstance(callers, int) or callers < 1:
            raise EdrnetError(f"callers is {callers!r}. Give a whole number of 1 or more.")
        settings = Settings(backend=backend, precision=precision, threads=threads, min_confidence=min_confidence)
        self._runner = None if model == CLASSICAL else ModelRunner(ModelFile.load(model), settings, callers)
        self._min_confidence = min_confidence
        self._has_warned = False
        self.mismatch = ""  # how the last input differs from the model's training data
        # Freeing one large block raises glibc's mmap threshold, so that smaller blocks are reused instead of
        # unmapped. This avoids thousands of page faults in every frame.
        np.empty(30 << 20, np.uint8)

    @property
    def backend(self) -> str:
        """The back end in use, and the reason if a GPU is not used."""
        return self._runner.description if self._runner else "OpenCV on the CPU"

    @property
    def inference_seconds(self) -> float:
        """How long the back end took for the last frame."""
        return self._runner.inference_seconds if self._runner else 0.0

    @property
    def gives_every_pixel(self) -> bool:
        """With a `min_confidence` of 0, the whole image is completed and valid."""
        return self._min_confidence == 0

    def with_min_confidence(self, min_confidence: float) -> "Completer":
        """Another completer, which shares this one's network."""
        other = copy.copy(self)
        other._min_confidence = min_confidence
        return other

    def warm_up(self, height: int, width: int) -> None:
        """Do the one-time work for this image size, such as building an engine, before the first frame."""
        if self._runner:
            self._runner.warm_up(height, width)

    def complete(self, rgb: np.ndarray, sparse: np.ndarray) -> Completion:
        """`rgb`: uint8 (H, W, 3). `sparse`: float (H, W), metres along z, 0 or NaN for none."""
        rgb, sparse = np.asarray(rgb), np.asarray(sparse)
        _check_arrays(rgb, sparse)
        return self.complete_points(rgb, *_measured_pixels(sparse))

    def complete_points(self, rgb: np.ndarray, pixels: np.ndarray, depths: np.ndarray) -> Completion:
        """`complete` for (N,) flat pixel indices and their float32 depths within `DEPTH_RANGE`.

        Where several points fall on one pixel, the nearest is used.
        """
        height, width = rgb.shape[:2]
        if self._runner:
            self._check_domain(domain.mismatch(self._runner.manifest.trained_for, (height, width), depths))

        every_pixel, learned = self.gives_every_pixel, self._runner and self._runner.manifest.learned_validity
        first, last = (0, height - 1) if every_pixel else (int(pixels.min()) // width, int(pixels.max()) // width)
        crop = (self._runner.row_range if self._runner else RowRange.around)(first, last, height)
        rgb, pixels = np.ascontiguousarray(rgb[crop.rows]), pixels - crop.top * width
        sparse = z_buffer(pixels, depths, rgb.shape)

        full = self._runner(rgb, sparse, crop) if self._runner else {"depth": crop.extend_depth(fill(sparse))}
        depth = full["depth"][crop.rows]
        if "confidence" not in full:
            full["confidence"] = crop.extend(geometric_confidence(depth, sparse))
        confidence = full["confidence"][crop.rows]
        # The network cannot tell the edge of a crop from the edge of an image, beyond which the rings may go on.
        if learned and crop.top > 0:
            full["confidence"][: first - MARGIN] = 0
        if learned and crop.bottom < height:
            full["confidence"][last + MARGIN + 1 :] = 0
        valid = confidence >= self._min_confidence
        if not (every_pixel or learned):
            valid &= validity.plausible(depth, pixels)
        restored, disputed = restore_points(depth, pixels, sparse.ravel()[pixels])
        valid.put(restored, True)
        confidence.put(disputed, _DISPUTED_CONFIDENCE)
        return Completion(full["depth"], full["confidence"], crop.extend(valid.view(np.uint8)).view(bool))

    def _check_domain(self, mismatch: str) -> None:
        if mismatch and not self._has_warned:
            self._has_warned = True
            log.warning(mismatch)
        self.mismatch = mismatch


def completer_for(settings: Settings, callers: int = 1) -> Completer:
    options = {name: getattr(settings, name) for name in ("precision", "threads", "min_confidence")}
    return Completer(settings.model, settings.backend, callers=callers, **options)


class SharedCompleters:
    """Completers that share one network wherever their settings for it agree. It is thread-safe."""

    def __init__(self, callers: int) -> None:
        self._callers = callers
        self._in_use: WeakKeyDictionary[Completer, tuple[object, ...]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def get(self, settings: Settings) -> Completer:
        key = settings.model, settings.backend, settings.precision, settings.threads
        with self._lock:
            same = next((completer for completer, its_key in self._in_use.items() if its_key == key), None)
            completer = (same or completer_for(settings, self._callers)).with_min_confidence(settings.min_confidence)
            self._in_use[completer] = key
        return completer


def baseline_for(settings: Settings) -> Completer:
    """`classical`, with the same settings as the model."""
    return completer_for(replace(settings, model=CLASSICAL))


def _measured_pixels(sparse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the pixels that have a depth, and those depths as float32 metres."""
    pixels = np.flatnonzero(sparse > 0)
    metres = sparse.ravel()[pixels].astype(np.float64)
    if not (finite := metres < np.inf).any():
        raise EdrnetError("The sparse depth has no point at all. Check the projection: depth must be above 0.")
    return pixels[finite], metres[finite].clip(*DEPTH_RANGE).astype(np.float32)


def restore_points(depth: np.ndarray, pixels: np.ndarray, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Write the measured depths back into `depth`, so that thin objects are not smoothed away.

    Points far behind the completed surface are skipped: they are occluded from the camera's viewpoint.
    Returns the pixels that were written, and those of them whose depth changed by more than the tolerance.
    """
    ratio = measured / depth.ravel()[pixels]
    seen = ratio < _OCCLUDED_RATIO
    depth.put(pixels[seen], measured[seen])
    return pixels[seen], pixels[seen & (np.abs(ratio - 1) > CONFIDENCE_TOLERANCE)]


def _check_arrays(rgb: np.ndarray, sparse: np.ndarray) -> None:
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise EdrnetError(f"rgb is {rgb.dtype} {rgb.shape}. Pass uint8 (H, W, 3).")
    if sparse.dtype.kind != "f" or sparse.shape != rgb.shape[:2]:
        raise EdrnetError(f"sparse is {sparse.dtype} {sparse.shape}. Pass float32 {rgb.shape[:2]}, in metres.")
    if sparse.size > MAX_PIXELS:
        raise EdrnetError(f"The image has {sparse.size:,} pixels, above the limit of {MAX_PIXELS:,}. Reduce it first.")
