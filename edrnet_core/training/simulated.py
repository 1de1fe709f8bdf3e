"""Training and validation frames from the simulator."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from edrnet_core.datasets.sample import Dataset, Entry, Sample
from edrnet_core.errors import EdrnetError
from edrnet_core.simulation.camera import View
from edrnet_core.simulation.frames import random_sample, random_view
from edrnet_core.training.recipe import Recipe

_FAR = 1e9  # metres
_VIEWS, _VALIDATION = 1, 3  # streams of random numbers, apart from those of `edrnet simulate`


class SimulatedSource:
    """Rendering costs twenty times as much as cropping a view and scanning it with a new random LiDAR.

    So views are rendered once and kept, at 7 bytes a pixel. The simulator needs no further augmentation.
    """

    def __init__(self, recipe: Recipe, threads: int) -> None:
        if any(crop > view for crop, view in zip(recipe.crop, recipe.view_size, strict=True)):
            raise EdrnetError(
                f"The crop {recipe.crop} does not fit in view_size {recipe.view_size}. Change one of them."
            )
        self._crop = recipe.crop
        self._views = _render(recipe.seed, recipe.views, recipe.view_size, threads)

    def draw(self, index: int, rng: Generator) -> Sample:
        sample = random_sample(self._views[rng.integers(len(self._views))], rng, *self._crop)
        return replace(sample, truth=favour_foreground(sample.truth))


def validation_set(recipe: Recipe) -> Dataset:
    """Scenes that no seed trains on, and that every seed shares."""
    frames = range(recipe.validation_frames)
    return Dataset([Entry(f"{index:06}", partial(_validation_frame, index, recipe.view_size)) for index in frames])


def favour_foreground(truth: np.ndarray) -> np.ndarray:
    """Label each pixel with the near side of what it covers, as a LiDAR's wide beam and a z-buffer do.

    Outlines grow by one pixel, and slopes come nearer by a third of one.
    """
    known = truth > 0
    nearest = cv2.erode(np.where(known, truth, _FAR).clip(max=_FAR), np.ones((3, 3), np.uint8))
    on_outline = (truth > 1.1 * nearest) & (nearest < _FAR)
    return np.where(on_outline, nearest, (0.7 * truth + 0.3 * nearest) * known)


@lru_cache(maxsize=3)  # the runs of an ablation share the views of each seed
def _render(seed: int, count: int, size: tuple[int, int], threads: int) -> list[View]:
    with ThreadPoolExecutor(threads) as pool:
        views = pool.map(lambda index: random_view(np.random.default_rng([seed, index, _VIEWS]), *size), range(count))
        return list(tqdm(views, "Rendering", count, unit="view", disable=None, leave=False))


@lru_cache(maxsize=256)
def _validation_frame(index: int, size: tuple[int, int]) -> Sample:
    rng = np.random.default_rng([0, index, _VALIDATION])
    return random_sample(random_view(rng, *size), rng, *size)
