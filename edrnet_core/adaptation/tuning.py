"""Fine-tuning for a fixed time, on recorded frames mixed with simulated frames."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from tqdm import tqdm

from edrnet_core.adaptation.examples import Example
from edrnet_core.datasets import Sample
from edrnet_core.errors import EdrnetError
from edrnet_core.models.weights import restore
from edrnet_core.runtime import domain
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.training import checkpoints
from edrnet_core.training.augment import jitter, mirror
from edrnet_core.training.data import batches
from edrnet_core.training.distributed import World
from edrnet_core.training.learner import Diverged, Learner
from edrnet_core.training.recipe import Recipe
from edrnet_core.training.simulated import SimulatedSource

SIMULATED_EVERY = 3  # one sample in this many is simulated, so that other rigs are not forgotten
LEAST_POINTS = 8  # in a crop's input, and in its ground truth
ATTEMPTS = 200
CHECKPOINT_SECONDS = 15


class Mixture:
    """Sample `i` depends on `i` alone."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe, threads: int) -> None:
        self._examples, self._crop = examples, recipe.crop
        self._simulated = SimulatedSource(recipe, threads)

    def sample(self, index: int) -> Sample:
        rng = np.random.default_rng(index)
        if index % SIMULATED_EVERY == 0:
            return self._simulated.draw(index, rng)
        for _ in range(ATTEMPTS):
            example = self._examples[int(rng.integers(len(self._examples)))]
            sample, window = example.training_sample(rng), self._window(example, rng)
            crop = Sample(jitter(sample.rgb[window], 0.25, rng), sample.sparse[window], sample.ground_truth[window])
            if min(np.count_nonzero(crop.sparse), np.count_nonzero(crop.ground_truth)) >= LEAST_POINTS:
                return mirror(crop) if rng.random() < 0.5 else crop
        raise EdrnetError("The scan is too sparse in the image to learn from. Lower max_pixels in --config.")

    def _window(self, example: Example, rng: Generator) -> tuple[slice, ...]:
        """A crop around a random return. Far returns are preferred, because most of the error is there."""
        drawn = rng.integers(len(example.returns.pixels), size=3)
        farthest = drawn[example.returns.metres[drawn].argmax()]
        centre = divmod(int(example.returns.pixels[farthest]), example.camera.width)
        starts = (np.array(centre) - rng.uniform(0.1, 0.6, 2) * self._crop).astype(int)
        starts = starts.clip(0, np.subtract(example.rgb.shape[:2], self._crop))
        return tuple(slice(start, start + side) for start, side in zip(starts, self._crop, strict=True))


class Tuner(Learner):
    """Continues from `resumed` if it is given, and saves to `checkpoint` with the `run_info` that identify the run."""

    def __init__(
        self,
        base: ModelFile,
        resumed: ModelFile | None,
        recipe: Recipe,
        world: World,
        checkpoint: Path,
        run_info: dict[str, Any],
    ) -> None:
        super().__init__(recipe, world)
        self._checkpoint, self._run_info, self.seconds = checkpoint, run_info, 0.0
        self._trained_for = base.manifest.trained_for
        if resumed:
            checkpoints.resume(resumed, self.network, self.optimizer)
            self.step, self.seconds = (resumed.manifest.training[key] for key in ("step", "seconds"))
        else:
            self.network.load_state_dict(restore(base).state_dict())

    def run(self, examples: Sequence[Example], deadline: float, threads: int) -> None:
        """Train until the monotonic `deadline`, minus the time that an interrupted run has already used."""
        if not self.network.backbone.scale_free:
            self._trained_for = domain.describe([each.returns.image(each.camera) for each in examples[::10]], False)
        torch.set_num_threads(threads)
        mixture = Mixture(examples, self.recipe, threads)
        source = batches(mixture.sample, self.network.inputs, self._plan(), self.world, threads)
        saved, start = self.seconds, time.monotonic() - self.seconds
        total = deadline - time.monotonic()
        layout = "{l_bar}{bar}| {remaining} left{postfix}"
        with tqdm(None, "Training", max(total, 1), initial=min(saved, total), bar_format=layout, disable=None) as bar:
            while self.seconds < total:
                loss = self.learn([next(source) for _ in range(self.passes)], self.seconds / total)
                self.seconds = time.monotonic() - start
                bar.set_postfix(step=self.step, loss=f"{loss:.3f}", refresh=False)
                bar.update(min(self.seconds, total) - bar.n)
                if self.seconds > saved + CHECKPOINT_SECONDS or self.seconds >= total:
                    self.capture(self.optimizer).save(self._checkpoint)
                    saved = self.seconds

    def capture(self, optimizer: torch.optim.Optimizer | None = None) -> ModelFile:
        training = {"recipe": self.recipe.essentials(), "step": self.step, "seconds": self.seconds, **self._run_info}
        metadata: dict[str, Any] = {"trained_for": self._trained_for, "licence": self.recipe.licence}
        return checkpoints.capture(self.network, optimizer, training=training, **metadata)

    def _diverged(self, what: str, step: int) -> Diverged:
        return Diverged(f"The {what} is not finite at step {step}. Delete {self._checkpoint}, and try another --model.")

    def _plan(self) -> Iterator[range]:
        size = self.recipe.batch_size // self.passes
        return (range(first, first + size) for first in count(self.step * self.recipe.batch_size, size))


def recipe_for(base: ModelFile, examples: Sequence[Example], seconds: float) -> Recipe:
    """The `adapt` recipe, fitted to this model, these images and this much time."""
    recipe, manifest = Recipe.load("adapt"), base.manifest
    smallest = np.min([example.rgb.shape[:2] for example in examples], axis=0)
    crop = tuple(int(side) for side in np.minimum(recipe.crop, smallest))
    views = int(np.clip(seconds, 20, recipe.views))
    recipe = replace(recipe, model=manifest.architecture, model_config=manifest.config, licence=manifest.licence)
    return replace(recipe, crop=crop, views=views)
