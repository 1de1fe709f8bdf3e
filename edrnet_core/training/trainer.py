"""The training loop, with checkpoints that resume exactly."""

from __future__ import annotations

import math
import os
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from edrnet_core.errors import EdrnetError
from edrnet_core.models import create
from edrnet_core.models.weights import pack, restore
from edrnet_core.runtime.model_file import Manifest, ModelFile
from edrnet_core.simulation import frames
from edrnet_core.training.data import SimulatedSamples
from edrnet_core.training.losses import confidence_loss, depth_loss
from edrnet_core.training.recipe import Recipe

WARM_UP_SHARE = 0.04


class Trainer:
    """Trains `recipe` into the file `checkpoint`, continuing from it if it exists."""

    def __init__(self, recipe: Recipe, checkpoint: Path, threads: int = 0) -> None:
        self.recipe, self.checkpoint, self.step = recipe, checkpoint, 0
        self.threads = threads or os.cpu_count() or 1
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.manual_seed(recipe.seed)
        self.network = create(recipe.model, **recipe.model_config).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), betas=(0.9, 0.98), weight_decay=recipe.weight_decay, foreach=True
        )
        if checkpoint.exists():
            self._resume(ModelFile.load(checkpoint))

    def run(self) -> None:
        recipe, on_gpu = self.recipe, self.device.type == "cuda"
        if self.step >= recipe.steps:
            return
        torch.set_num_threads(self.threads)
        loader = DataLoader(
            SimulatedSamples(recipe, self.threads),
            recipe.batch_size,
            sampler=range(self.step * recipe.batch_size, recipe.steps * recipe.batch_size),
            num_workers=self.threads - 1 if on_gpu else 0,  # on a CPU the network needs every core
            pin_memory=on_gpu,
        )
        self.network.train()
        with tqdm(loader, "Training", recipe.steps, initial=self.step, unit="step", disable=None) as progress:
            for batch in progress:
                loss = self.learn({name: tensor.to(self.device, non_blocking=True) for name, tensor in batch.items()})
                progress.set_postfix(loss=f"{loss:.3f}", refresh=False)
                if self.step % recipe.checkpoint_every == 0 or self.step == recipe.steps:
                    self.save()

    def learn(self, batch: dict[str, Tensor]) -> float:
        """Take one step; returns its loss."""
        recipe, truth = self.recipe, batch.pop("truth")
        depth, confidence = self.network(**batch)
        loss = depth_loss(depth, truth, recipe.rmse_weight)
        loss = loss + recipe.confidence_weight * confidence_loss(confidence, depth, truth)
        self.optimizer.zero_grad()
        loss.backward()
        if not math.isfinite(loss.item() + torch.nn.utils.clip_grad_norm_(self.network.parameters(), 0.5).item()):
            raise EdrnetError(f"The loss is not finite at step {self.step + 1}. Lower learning_rate and start again.")
        done = (self.step + 0.5) / recipe.steps
        self.optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(done / WARM_UP_SHARE, 1, (1 - done) / 0.8)
        self.optimizer.step()
        self.step += 1
        return float(loss.item())

    def save(self) -> None:
        recipe = self.recipe
        trained_for = {"size": [recipe.crop_height, recipe.crop_width], **frames.COVERAGE}
        training = {"recipe": asdict(recipe), "step": self.step}
        manifest = Manifest(recipe.model, self.network.config, trained_for, training, recipe.licence)
        state = self.optimizer.state_dict()["state"]
        moments = {f"{index}.{name}": value for index, entry in state.items() for name, value in entry.items()}
        ModelFile(manifest, pack(self.network.state_dict()), optimizer=pack(moments)).save(self.checkpoint)

    def _resume(self, stored: ModelFile) -> None:
        before = stored.manifest.training.get("recipe", {})
        if changed := [name for name, value in asdict(self.recipe).items() if before.get(name) != value]:
            raise EdrnetError(
                f"{self.checkpoint} is from a run with another {', '.join(changed)}. "
                "Use that run's recipe to continue it, or choose another output."
            )
        self.network.load_state_dict(restore(stored).state_dict())
        state = self.optimizer.state_dict()
        for key, value in safetensors.torch.load(stored.optimizer).items():
            index, name = key.split(".")
            state["state"].setdefault(int(index), {})[name] = value
        self.optimizer.load_state_dict(state)
        self.step = stored.manifest.training["step"]
