"""A network, its optimiser and one step of learning."""

import math
from contextlib import nullcontext
from functools import cached_property

import torch
from torch.nn.parallel import DistributedDataParallel

from edrnet_core.errors import EdrnetError
from edrnet_core.models import create
from edrnet_core.runtime.model_file import Manifest
from edrnet_core.training.data import Batch
from edrnet_core.training.distributed import World
from edrnet_core.training.losses import Objective
from edrnet_core.training.muon import Muon
from edrnet_core.training.recipe import Recipe

WARM_UP_FRACTION, DECAY_FRACTION = 0.04, 0.8  # of the linear schedule


class Diverged(EdrnetError):
    """The loss is no longer finite."""


def learning_rate(recipe: Recipe, done: float) -> float:
    """When the fraction `done` of the run is over."""
    if recipe.schedule == "linear":
        return recipe.learning_rate * min(done / WARM_UP_FRACTION, 1, (1 - done) / DECAY_FRACTION)
    return recipe.learning_rate / 2 ** sum(done * recipe.epochs >= epoch for epoch in recipe.halve_at)


def _optimizer(recipe: Recipe, parameters: list[torch.nn.Parameter]) -> torch.optim.Optimizer:
    if recipe.optimizer == "muon":
        return Muon(parameters, recipe.beta2, recipe.weight_decay)
    return torch.optim.AdamW(parameters, betas=(0.9, recipe.beta2), weight_decay=recipe.weight_decay, foreach=True)


class Learner:
    def __init__(self, recipe: Recipe, world: World, continued: Manifest | None = None) -> None:
        """`continued` describes the network of a run that is being resumed, perhaps from an earlier release."""
        self.recipe, self.world, self.step = recipe, world, 0
        if recipe.batch_size % world.size:
            raise EdrnetError(
                f"batch_size {recipe.batch_size} does not divide among {world.size} processes. Change it."
            )
        size = recipe.batch_size // world.size  # for this process
        self.passes = next(n for n in range(1, size + 1) if size % n == 0 and size // n <= recipe.device_batch_size)
        self.objective = Objective(recipe.loss, recipe.loss_config)

        torch.manual_seed(recipe.seed)
        name, config = (continued.architecture, continued.config) if continued else (recipe.model, recipe.model_config)
        self.network = create(name, **config)
        self.network.to(world.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if recipe.freeze_trunk:
            self.network.backbone.requires_grad_(False)
        world.synchronise_norms(self.network)
        self.learnable = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self.optimizer = _optimizer(recipe, self.learnable)
        self.dtype = _dtype(recipe.precision, world.device)
        self.scaler = torch.amp.GradScaler(world.device.type, enabled=self.dtype == torch.float16)
        self._loss = torch.compile(self._batch_loss, dynamic=False) if recipe.compile else self._batch_loss

    @cached_property
    def parallel(self) -> torch.nn.Module:
        return self.world.synchronise_gradients(self.network)

    def learn(self, batches: list[Batch], done: float) -> float:
        """One step, over this process's part of a global batch, with the fraction `done` of the run over.

        Returns the whole batch's loss.
        """
        self.network.train()
        self.network.backbone.train(not self.recipe.freeze_trunk)
        self.optimizer.zero_grad()
        total = torch.zeros((), device=self.world.device)
        for index, batch in enumerate(batches):
            _seed_step(self.recipe.seed, self.step, self.world.rank * self.passes + index)
            batch = {name: tensor.to(self.world.device, non_blocking=True) for name, tensor in batch.items()}
            accumulates = isinstance(self.parallel, DistributedDataParallel) and index < len(batches) - 1
            with self.parallel.no_sync() if accumulates else nullcontext():  # type: ignore[operator]
                loss = self._loss(batch) / len(batches)
                self.scaler.scale(loss).backward()
            total += loss.detach()

        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.learnable, self.recipe.clip_norm or math.inf)
        mean = self.world.mean(total)
        if not math.isfinite(mean) or not (self.scaler.is_enabled() or norm.isfinite()):  # FP16 skips such steps
            raise self._diverged("loss", self.step + 1)
        self.optimizer.param_groups[0]["lr"] = learning_rate(self.recipe, done)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step += 1
        return mean

    def _batch_loss(self, batch: Batch) -> torch.Tensor:
        with torch.autocast(self.world.device.type, self.dtype, enabled=self.dtype != torch.float32):
            outputs = self.parallel(batch)
        return self.objective(outputs, batch)

    def _diverged(self, what: str, step: int) -> Diverged:
        return Diverged(
            f"The {what} is not finite at step {step}; the checkpoints are from before that. "
            "Continue with --set precision=fp32, or start again with a lower learning_rate or a clip_norm."
        )


def _dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision == "auto":
        precision = "fp32" if device.type == "cpu" else "fp16"  # BF16 would round 50 m of input depth by 125 mm
    return {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]


def _seed_step(seed: int, step: int, part: int) -> None:
    """Dropout differs on each GPU and pass. Stochastic depth uses the CPU generator, so it is the same for all."""
    torch.default_generator.manual_seed(hash((seed, step)) % 2**63)
    if torch.cuda.is_available():
        torch.cuda.manual_seed(hash((seed, step, part)) % 2**63)
