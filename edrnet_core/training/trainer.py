"""The training loop."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from edrnet_core.errors import EdrnetError
from edrnet_core.evaluation.maps import comparison
from edrnet_core.metrics import Scores, average, score, structure
from edrnet_core.runtime import domain
from edrnet_core.runtime.completer import restore_points
from edrnet_core.runtime.hardware import cpu_count
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.training import checkpoints
from edrnet_core.training.data import Batch, TrainingData, batches, to_batch
from edrnet_core.training.distributed import World
from edrnet_core.training.learner import Learner
from edrnet_core.training.recipe import Recipe
from edrnet_core.training.replay import replayed

LOGGED_IMAGES = 3
REPORT_SECONDS = 30  # between lines of progress, where there is no terminal for a bar


class Trainer(Learner):
    """Trains `recipe` in `folder`, continuing the run that is there."""

    def __init__(self, recipe: Recipe, folder: Path, world: World, threads: int = 0) -> None:
        stored = stored_run(recipe, folder)
        super().__init__(recipe, world, stored.manifest if stored else None)
        self.folder = folder
        self.threads = threads or max(cpu_count() // world.local_size, 1)
        self.best: Scores = {}
        fingerprint = self._load(stored)
        self.data = TrainingData(recipe, self.threads)
        if fingerprint not in (None, self.data.fingerprint):
            raise EdrnetError(f"The run in {folder} began on other data. Give it that data, or choose another output.")
        self.steps = recipe.steps or recipe.epochs * self.data.steps_per_epoch
        sparse_maps = [self.data.sample(index).sparse for index in range(48)]
        self.trained_for = domain.describe(sparse_maps, self.network.backbone.scale_free)

    def run(self) -> Scores:
        """Returns the scores of the best checkpoint."""
        recipe, is_main = self.recipe, self.world.rank == 0
        torch.set_num_threads(self.threads)
        source, reported = self._batches(), time.monotonic()
        board = SummaryWriter(self.folder / "tensorboard", purge_step=self.step + 1) if is_main else None
        hidden = None if is_main else True  # None shows the bar on a terminal only
        bar = tqdm(desc=recipe.model, total=self.steps, initial=self.step, unit="step", leave=False, disable=hidden)
        validate_every = recipe.validate_every or self.data.steps_per_epoch
        with board or nullcontext(), bar:
            while self.step < self.steps:
                loss = self.learn(list(islice(source, self.passes)), (self.step + 0.5) / self.steps)
                bar.set_postfix(loss=f"{loss:.3f}", best_rmse_mm=round(self.best.get("rmse_mm", 0)), refresh=False)
                bar.update()
                if is_main and bar.disable and time.monotonic() > reported + REPORT_SECONDS:
                    print(
                        f"{recipe.model}: step {self.step} of {self.steps}, loss {loss:.3f}",
                        file=sys.stderr,
                        flush=True,
                    )
                    reported = time.monotonic()
                if board:
                    board.add_scalar("training/loss", loss, self.step)
                    board.add_scalar("training/learning_rate", self.optimizer.param_groups[0]["lr"], self.step)
                validates = self.step % validate_every == 0 or self.step == self.steps
                if validates and (scores := self.validate(board))["rmse_mm"] < self.best.get("rmse_mm", math.inf):
                    self.best = scores
                    self.save(checkpoints.BEST)
                if validates or self.step % recipe.checkpoint_every == 0:
                    self.save(checkpoints.LAST)
        return self.best

    def validate(self, board: SummaryWriter | None = None) -> Scores:
        """Each frame is scored once, whole and without mixed precision, however many processes share the work."""
        self.network.eval()
        frames, scores = self.data.validation, []
        for index in range(self.world.rank, len(frames), self.world.size):
            sample = frames[index]
            with torch.inference_mode():
                inputs = to_batch([sample], self.network.inputs)
                batch = {name: tensor.to(self.world.device) for name, tensor in inputs.items()}
                depth = self.network(batch)["depth"][0, 0, : sample.rgb.shape[0], : sample.rgb.shape[1]].cpu().numpy()
            pixels = np.flatnonzero(sample.sparse)
            restore_points(depth, pixels, sample.sparse.take(pixels))  # as `Completer` does
            scores.append(score(depth, sample.ground_truth) | structure(depth, sample.ground_truth))
            if board and len(scores) <= LOGGED_IMAGES:
                board.add_image(f"validation/{index}", comparison(sample, depth), self.step, dataformats="HWC")
        result = average([each for part in self.world.gather(scores) for each in part])
        if not math.isfinite(result["rmse_mm"]):
            raise self._diverged("validation error", self.step)
        if board:
            for name, value in result.items():
                board.add_scalar(f"validation/{name}", value, self.step)
        return result

    def save(self, name: str) -> None:
        if self.world.rank == 0:
            recipe, optimizer = self.recipe, self.optimizer if name == checkpoints.LAST else None
            training = {"recipe": recipe.essentials(), "frames": self.data.fingerprint, "step": self.step}
            training |= {"steps": self.steps, "best": self.best, "scaler": self.scaler.state_dict()}
            metadata = {"trained_for": self.trained_for, "training": training, "licence": recipe.licence}
            checkpoints.capture(self.network, optimizer, **metadata).save(self.folder / name)

    def _batches(self) -> Iterator[Batch]:
        """This process's batch for each pass that it has yet to make."""
        world, size = self.world, self.recipe.batch_size // self.world.size // self.passes

        def fresh(first: int) -> Iterator[Batch]:
            starts = count((first * world.size + world.rank) * size, world.size * size)
            plan = (range(start, start + size) for start in starts)
            return batches(self.data.sample, self.network.inputs, plan, world, self.threads)

        first = self.step * self.passes
        return replayed(fresh, size, first, self.recipe, world.device) if self.recipe.reuse > 1 else fresh(first)

    def _load(self, stored: ModelFile | None) -> int | None:
        """Resume, or start from `init`. Returns the fingerprint of a resumed run's frames."""
        if len(set(self.world.gather(stored and stored.manifest.training["step"]))) > 1:
            raise EdrnetError(f"The machines see different checkpoints in {self.folder}. Put it on shared storage.")
        if stored:
            checkpoints.resume(stored, self.network, self.optimizer)
            training = stored.manifest.training
            self.step, self.best = training["step"], training["best"]
            if training["scaler"]:
                self.scaler.load_state_dict(training["scaler"])
            return int(training["frames"])
        if self.recipe.init:
            checkpoints.start_from(self.recipe.init, self.network)
        elif first_stage := self.network.backbone.first_stage:
            raise EdrnetError(f"{self.recipe.model} refines a trained network. Pass --init {first_stage.architecture}.")
        elif self.recipe.freeze_trunk:
            raise EdrnetError("This recipe freezes a trained backbone. Pass --init with the first stage's best.ckpt.")
        return None


def stored_run(recipe: Recipe, folder: Path) -> ModelFile | None:
    """The last checkpoint in `folder`, which must be from this recipe."""
    if not (folder / checkpoints.LAST).exists():
        return None
    stored = ModelFile.load(folder / checkpoints.LAST)
    before = Recipe().essentials() | stored.manifest.training.get("recipe", {})
    if recipe.model == stored.manifest.architecture:  # its name may have changed since the run began
        before["model"] = recipe.model
    if changed := [name for name, value in recipe.essentials().items() if before[name] != value]:
        is_renamed = before["model"] != stored.manifest.architecture
        hint = " The recipe edrnet-rt of release 0.1.0 is now edrnet-rt-v1." if is_renamed else ""
        raise EdrnetError(
            f"The run in {folder} has another {', '.join(changed)}. Use its recipe, or choose another output.{hint}"
        )
    return stored
