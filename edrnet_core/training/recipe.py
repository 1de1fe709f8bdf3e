"""Everything that decides the outcome of a training run."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edrnet_core.errors import EdrnetError
from edrnet_core.files import read_yaml
from edrnet_core.runtime.preprocess import SIZE_MULTIPLE
from edrnet_core.typed import from_mapping

SHIPPED_RECIPES = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}


@dataclass(frozen=True)
class Recipe:
    model: str = "edrnet-rt"
    model_config: dict[str, Any] = field(default_factory=dict)
    licence: str = "unspecified"
    seed: int = 0
    views: int = 2000  # simulated views, rendered once and then cropped and scanned anew for every sample
    view_height: int = 256
    view_width: int = 384
    crop_height: int = 160
    crop_width: int = 224
    steps: int = 10000
    batch_size: int = 8
    learning_rate: float = 0.004
    weight_decay: float = 0.02
    rmse_weight: float = 0.8
    confidence_weight: float = 0.1
    checkpoint_every: int = 250

    def __post_init__(self) -> None:
        for name in ("views", "steps", "batch_size", "learning_rate", "checkpoint_every"):
            if not getattr(self, name) > 0:
                raise EdrnetError(f"{name} is {getattr(self, name)}. Make it greater than 0.")
        for crop, view in ((self.crop_height, self.view_height), (self.crop_width, self.view_width)):
            if crop % SIZE_MULTIPLE or not 2 * SIZE_MULTIPLE <= crop <= view:
                raise EdrnetError(
                    f"A crop of {crop} pixels will not do. "
                    f"Use a multiple of {SIZE_MULTIPLE}, from {2 * SIZE_MULTIPLE} up to the view's {view}."
                )

    @classmethod
    def load(cls, name_or_path: str, overrides: dict[str, Any]) -> Recipe:
        return from_mapping(cls, read_yaml(SHIPPED_RECIPES.get(name_or_path, Path(name_or_path))) | overrides)
