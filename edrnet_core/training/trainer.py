"""The training loop."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from itertools import islice
from pathlib import Path

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from edrnet_core.errors import EdrnetError
from edrnet_core.evaluation.maps import comparison
from edrnet_core.evaluation.metrics import Scores, average, score, structure
from edrnet_core.models import create
from edrnet_core.runtime import domain
from edrnet_core.runtime.hardware import cpu_count
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.training import checkpoints
from edrnet_core.training.data import Batch, TrainingData, to_batch
from edrnet_core.training.distributed import World
from edrnet_core.training.losses import Objective
from edrnet_core.training.recipe import Recipe

WARM_UP_SHARE, DECAY_SHARE = 0.04, 0.8  # of the linear schedule
PICTURED_FRAMES = 3
MAX_WORKERS = 16


class Diverged(EdrnetError):
    """The loss is no longer finite."""


def learning_rate(recipe: Recipe, done: float) -> float:
    """When the share `done` of the run is over."""
    if recipe.schedule == "linear":
        return recipe.learning_rate * min(done / WARM_UP_SHARE, 1, (1 - done) / DECAY_SHARE)
    return recipe.learning_rate / 2 ** sum(done * recipe.epochs >= epoch for epoch in recipe.halve_at)


class Trainer:
    """Trains `recipe` in `folder`, continuing the run that is there."""

    def __init__(self, recipe: Recipe, folder: Path, world: World, threads: int = 0) -> None:
        self.recipe, self.folder, self.world = recipe, folder, world
        self.threads = threads or max(cpu_count() // world.local_size, 1)
        if recipe.batch_size % world.size:
            raise EdrnetError(
                f"batch_size {recipe.batch_size} does not divide among {world.size} processes. Change either."
            )
        share = recipe.batch_size // world.size
        self.passes = next(n for n in range(1, share + 1) if share % n == 0 and share // n <= recipe.device_batch_size)
        self.objective = Objective(recipe.loss, recipe.loss_config)

        torch.manual_seed(recipe.seed)
        self.network = create(recipe.model, **recipe.model_config)
        self.network.to(world.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network.trunk.requires_grad_(not recipe.freeze_trunk)
        world.synchronise_norms(self.network)
        self.learnable = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.learnable, betas=(0.9, recipe.beta2), weight_decay=recipe.weight_decay, foreach=True
        )
        self.dtype = _dtype(recipe.precision, world.device)
        self.scaler = torch.amp.GradScaler(world.device.type, enabled=self.dtype == torch.float16)

        self.step, self.best = 0, dict[str, float]()
        fingerprint = self._load()
        self.data = TrainingData(recipe, self.network.inputs, self.threads)
        if fingerprint not in (None, self.data.fingerprint):
            raise EdrnetError(f"The run in {folder} began on other data. Give it that data, or choose another output.")
        self.steps = recipe.steps or recipe.epochs * self.data.steps_per_epoch
        self.trained_for = domain.describe(
            [self.data.sample(i).sparse for i in range(48)], self.network.trunk.scale_free
        )
        self.shared = world.share_gradients(self.network)

    def run(self) -> Scores:
        """Returns the scores of the best checkpoint."""
        recipe, on_gpu, leads = self.recipe, self.world.device.type == "cuda", self.world.rank == 0
        torch.set_num_threads(self.threads)
        workers = min(self.threads - 1, MAX_WORKERS) if on_gpu else 0  # on a CPU the network needs every core
        batches = self.data.batches(self._plan(), workers, pin=on_gpu)
        with ExitStack() as stack:
            board = (
                stack.enter_context(SummaryWriter(self.folder / "tensorboard", purge_step=self.step + 1))
                if leads
                else None
            )
            bar = tqdm(
                None,
                recipe.model,
                self.steps,
                initial=self.step,
                unit="step",
                leave=False,
                disable=None if leads else True,
            )
            stack.enter_context(bar)
            while self.step < self.steps:
                loss = self.learn(list(islice(batches, self.passes)))
                bar.set_postfix(loss=f"{loss:.3f}", best_rmse_mm=round(self.best.get("rmse_mm", 0)), refresh=False)
                bar.update()
                if board:
                    board.add_scalar("training/loss", loss, self.step)
                    board.add_scalar("training/learning_rate", self.optimizer.param_groups[0]["lr"], self.step)
                validates = (
                    self.step % (recipe.validate_every or self.data.steps_per_epoch) == 0 or self.step == self.steps
                )
                if validates and (scores := self.validate(board))["rmse_mm"] < self.best.get("rmse_mm", math.inf):
                    self.best = scores
                    self.save(checkpoints.BEST)
                if validates or self.step % recipe.checkpoint_every == 0:
                    self.save(checkpoints.LAST)
        return self.best

    def learn(self, batches: list[Batch]) -> float:
        """One step of the optimiser, over this process's part of a global batch. Returns the whole batch's loss."""
        self.network.train()
        self.network.trunk.train(not self.recipe.freeze_trunk)
        self.optimizer.zero_grad()
        total = torch.zeros((), device=self.world.device)
        for index, batch in enumerate(batches):
            _seed_step(self.recipe.seed, self.step, self.world.rank * self.passes + index)
            batch = {name: tensor.to(self.world.device, non_blocking=True) for name, tensor in batch.items()}
            accumulates = isinstance(self.shared, DistributedDataParallel) and index < len(batches) - 1
            with self.shared.no_sync() if accumulates else nullcontext():  # type: ignore[operator]
                with torch.autocast(self.world.device.type, self.dtype, enabled=self.dtype != torch.float32):
                    outputs = self.shared(batch)
                loss = self.objective(outputs, batch) / len(batches)
                self.scaler.scale(loss).backward()
            total += loss.detach()

        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.learnable, self.recipe.clip_norm or math.inf)
        mean = self.world.mean(total)
        if not math.isfinite(mean) or not (self.scaler.is_enabled() or norm.isfinite()):  # FP16 skips such steps
            raise self._diverged("loss", self.step + 1)
        self.optimizer.param_groups[0]["lr"] = learning_rate(self.recipe, (self.step + 0.5) / self.steps)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step += 1
        return mean

    def validate(self, board: SummaryWriter | None = None) -> Scores:
        """Each frame is scored once, whole and without mixed precision, however many processes share the work."""
        self.network.eval()
        frames, scores = self.data.validation, []
        for index in range(self.world.rank, len(frames), self.world.size):
            sample = frames[index]
            with torch.inference_mode():
                batch = {
                    name: tensor.to(self.world.device)
                    for name, tensor in to_batch([sample], self.network.inputs).items()
                }
                depth = self.network(batch)["depth"][0, 0, : sample.rgb.shape[0], : sample.rgb.shape[1]].cpu().numpy()
            scores.append(score(depth, sample.truth) | structure(depth, sample.truth))
            if board and len(scores) <= PICTURED_FRAMES:
                board.add_image(f"validation/{index}", comparison(sample, depth), self.step, dataformats="HWC")
        result = average([each for part in self.world.gather(scores) for each in part])
        if not math.isfinite(result["rmse_mm"]):
            raise self._diverged("validation error", self.step)
        for name, value in result.items() if board else ():
            board.add_scalar(f"validation/{name}", value, self.step)  # type: ignore[union-attr]
        return result

    def save(self, name: str) -> None:
        if self.world.rank == 0:
            recipe, optimizer = self.recipe, self.optimizer if name == checkpoints.LAST else None
            training = {
                "recipe": recipe.essentials(),
                "frames": self.data.fingerprint,
                "step": self.step,
                "steps": self.steps,
            }
            training |= {"best": self.best, "scaler": self.scaler.state_dict()}
            facts = {"trained_for": self.trained_for, "training": training, "licence": recipe.licence}
            checkpoints.capture(recipe.model, self.network, optimizer, **facts).save(self.folder / name)

    def _plan(self) -> Iterator[range]:
        """The samples of each pass that this process has yet to make."""
        size = self.recipe.batch_size // self.world.size // self.passes
        for step in range(self.step, self.steps):
            for index in range(self.passes):
                first = step * self.recipe.batch_size + (index * self.world.size + self.world.rank) * size
                yield range(first, first + size)

    def _load(self) -> int | None:
        """Resume, or start from `init`. Returns the fingerprint of a resumed run's frames."""
        stored = stored_run(self.recipe, self.folder)
        if len(set(self.world.gather(stored and stored.manifest.training["step"]))) > 1:
            raise EdrnetError(
                f"The machines see different checkpoints in {self.folder}. Put it on storage that they share."
            )
        if stored:
            checkpoints.resume(stored, self.network, self.optimizer)
            training = stored.manifest.training
            self.step, self.best = training["step"], training["best"]
            if training["scaler"]:
                self.scaler.load_state_dict(training["scaler"])
            return int(training["frames"])
        if self.recipe.init:
            checkpoints.start_from(self.recipe.init, self.network)
        elif self.recipe.freeze_trunk:
            raise EdrnetError("This recipe freezes a trained trunk. Pass --init with the first stage's best.ckpt.")
        return None

    def _diverged(self, what: str, step: int) -> Diverged:
        return Diverged(
            f"The {what} is not finite at step {step}; the checkpoints are from before that. "
            "Continue with --set precision=fp32, or start again with a lower learning_rate or a clip_norm."
        )


def stored_run(recipe: Recipe, folder: Path) -> ModelFile | None:
    """The last checkpoint in `folder`, which must be from this recipe."""
    if not (folder / checkpoints.LAST).exists():
        return None
    stored = ModelFile.load(folder / checkpoints.LAST)
    before = Recipe().essentials() | stored.manifest.training.get("recipe", {})
    if changed := [name for name, value in recipe.essentials().items() if before[name] != value]:
        raise EdrnetError(
            f"The run in {folder} has another {', '.join(changed)}. Use its recipe, or choose another output."
        )
    return stored


def _dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision == "auto":
        precision = "fp32" if device.type == "cpu" else "fp16"  # BF16 would round 50 m of input depth by 125 mm
    return {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]


def _seed_step(seed: int, step: int, part: int) -> None:
    """Dropout differs on each GPU and pass, while the whole step drops the same blocks, which the CPU draws."""
    torch.default_generator.manual_seed(hash((seed, step)) % 2**63)
    if torch.cuda.is_available():
        torch.cuda.manual_seed(hash((seed, step, part)) % 2**63)
