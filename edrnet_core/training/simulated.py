"""Training and validation frames from the simulator."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from edrnet_core.datasets.dataset import Dataset, Entry
from edrnet_core.errors import EdrnetError
from edrnet_core.sample import Sample
from edrnet_core.simulation.camera import View
from edrnet_core.simulation.cards import random_cards
from edrnet_core.simulation.frames import random_sample, random_view
from edrnet_core.training.augment import mirror
from edrnet_core.training.recipe import Recipe

BEYOND_FIELD_FRACTION = 0.06  # of samples have labels outside the sensor's field, for users who want every pixel
CARDS_FRACTION = 0.1
_FAR = 1e9  # metres
_VIEWS, _VALIDATION = 1, 3  # streams of random numbers, apart from those of `edrnet simulate`


class SimulatedSource:
    """Rendering costs twenty times as much as cropping a view and scanning it with a new random LiDAR.

    So each view gives many samples. Either `views` are rendered first and kept, at 7 bytes a pixel, or each is
    rendered when it is needed, for the next `samples_per_view`. The simulator needs no further augmentation.
    """

    def __init__(self, recipe: Recipe, threads: int) -> None:
        if any(crop > view for crop, view in zip(recipe.crop, recipe.view_size, strict=True)):
            raise EdrnetError(f"The crop {recipe.crop} does not fit in view_size {recipe.view_size}. Change either.")
        self._recipe = recipe
        self._views = [] if recipe.samples_per_view else _render(recipe.seed, recipe.views, recipe.view_size, threads)

    def draw(self, index: int, rng: Generator) -> Sample:
        recipe, (height, width) = self._recipe, self._recipe.crop
        if rng.random() < CARDS_FRACTION:
            return random_cards(rng, height, width)
        if self._views:
            view = self._views[rng.integers(len(self._views))]
        else:
            view = _view(recipe.seed, index // recipe.samples_per_view, recipe.view_size)
        sample = random_sample(view, rng, height, width, beyond_field=rng.random() < BEYOND_FIELD_FRACTION)
        sample = replace(sample, ground_truth=favour_foreground(sample.ground_truth, view.indoors), camera=None)
        return mirror(sample) if rng.random() < 0.5 else sample


def validation_set(recipe: Recipe) -> Dataset:
    """Scenes that are never trained on, and are the same for every seed."""
    frames = range(recipe.validation_frames)
    return Dataset([Entry(f"{index:06}", partial(_validation_frame, index, recipe.view_size)) for index in frames])


def favour_foreground(ground_truth: np.ndarray, indoors: bool) -> np.ndarray:
    """Label each pixel with the near side of what it covers, as a LiDAR's wide beam and a z-buffer do.

    Slopes shift by up to a quarter of a pixel. Indoors, objects grow by one pixel along the rings. Outdoors they grow
    by one pixel, by two along the rings, and across gaps of under five pixels, as in foliage.
    """
    known = ground_truth > 0
    depth = np.where(known, ground_truth, _FAR).clip(max=_FAR)

    def nearest_within(rows: int, columns: int) -> np.ndarray:
        return cv2.erode(depth, np.ones((rows, columns), np.uint8))

    def is_step(far: np.ndarray, near: np.ndarray, ratio: float) -> np.ndarray:
        return (far > ratio * near) & (near < _FAR)

    beside, shift = nearest_within(3, 3), 0.15 if indoors else 0.25
    labels = np.where(known, (1 - shift) * ground_truth + shift * beside, 0)
    labels = np.where(is_step(ground_truth, beside, 1.15), ground_truth if indoors else beside, labels)
    along_ring, ratio = (nearest_within(1, 3), 1.15) if indoors else (nearest_within(3, 5), 1.3)
    labels = np.where(is_step(ground_truth, along_ring, ratio), along_ring, labels)
    if indoors:
        return labels
    bridged = cv2.morphologyEx(depth, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    return np.where(is_step(labels, bridged, 1.05), bridged, labels)


@lru_cache(maxsize=1)
def _view(seed: int, index: int, size: tuple[int, int]) -> View:
    return random_view(np.random.default_rng([seed, index, _VIEWS]), *size)


@lru_cache(maxsize=3)  # the runs of an ablation share the views of each seed
def _render(seed: int, count: int, size: tuple[int, int], threads: int) -> list[View]:
    with ThreadPoolExecutor(threads) as pool:
        views = pool.map(lambda index: _view(seed, index, size), range(count))
        return list(tqdm(views, "Rendering", count, unit="view", disable=None, leave=False))


@lru_cache(maxsize=256)
def _validation_frame(index: int, size: tuple[int, int]) -> Sample:
    rng = np.random.default_rng([0, index, _VALIDATION])
    return random_sample(random_view(rng, *size), rng, *size, beyond_field=False)
