"""Batches from the simulator."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from torch.utils.data import Dataset
from tqdm import tqdm

from edrnet_core.runtime.preprocess import Tensors, prepare
from edrnet_core.simulation.camera import View
from edrnet_core.simulation.frames import random_sample, random_view
from edrnet_core.training.recipe import Recipe

_FAR = 1e9  # metres
_VIEWS, _SAMPLES = 1, 2  # streams of random numbers, apart from those of `edrnet simulate`


class SimulatedSamples(Dataset[Tensors]):
    """Sample `i` depends on the recipe and `i` alone, so neither workers nor resuming change a run.

    Rendering costs twenty times as much as cropping a view and scanning it with a new LiDAR, so
    views are rendered once and kept, at 7 bytes a pixel.
    """

    def __init__(self, recipe: Recipe, threads: int) -> None:
        self.recipe = recipe
        with ThreadPoolExecutor(threads) as pool:
            views = pool.map(self._render, range(recipe.views))
            self.views = list(tqdm(views, "Rendering", recipe.views, unit="view", disable=None))

    def _render(self, index: int) -> View:
        rng = np.random.default_rng([self.recipe.seed, index, _VIEWS])
        return random_view(rng, self.recipe.view_height, self.recipe.view_width)

    def __getitem__(self, index: int) -> Tensors:
        rng = np.random.default_rng([self.recipe.seed, index, _SAMPLES])
        view = self.views[rng.integers(len(self.views))]
        sample = random_sample(view, rng, self.recipe.crop_height, self.recipe.crop_width)
        inputs = {name: tensor[0] for name, tensor in prepare(sample.rgb, sample.sparse).items()}
        return inputs | {"truth": favour_foreground(sample.truth)[None]}


def favour_foreground(truth: np.ndarray) -> np.ndarray:
    """Label each pixel with the near side of what it covers, as a LiDAR's wide beam and a z-buffer do.

    Outlines grow by one pixel, and slopes come nearer by a third of one.
    """
    known = truth > 0
    nearest = cv2.erode(np.where(known, truth, _FAR).clip(max=_FAR), np.ones((3, 3), np.uint8))
    on_outline = (truth > 1.1 * nearest) & (nearest < _FAR)
    return np.where(on_outline, nearest, (0.7 * truth + 0.3 * nearest) * known)
