"""Everything that decides the outcome of a training run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edrnet_core.datasets.sparsify import LINE_COUNTS
from edrnet_core.errors import EdrnetError
from edrnet_core.files import read_yaml
from edrnet_core.typed import from_mapping

SHIPPED_RECIPES = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}
STUDIES: dict[str, Any] = read_yaml(Path(__file__).with_name("ablations.yaml"))
SIMULATOR = "simulator"
MAX_BASES = 8

# These say where and how a run is carried out, not what it learns, and may change when it is resumed.
_EXECUTION_FIELDS = ("data", "init", "device_batch_size", "precision", "compile", "checkpoint_every")


@dataclass(frozen=True)
class Recipe:
    """docs/training.md describes each field."""

    model: str = "edrnet-rt"
    model_config: dict[str, Any] = field(default_factory=dict)
    init: str = ""
    freeze_trunk: bool = False  # freeze the backbone; recipes and checkpoints store this key
    licence: str = "unspecified"
    seed: int = 0

    data: str = ""
    mix: dict[str, Any] = field(default_factory=dict)
    reuse: int = 1
    pool: int = 4000
    views: int = 2000
    samples_per_view: int = 0
    view_size: tuple[int, ...] = (256, 384)
    crop: tuple[int, ...] = (160, 224)
    crop_at_bottom: bool = False
    lines: tuple[int, ...] = (64,)
    points: int = 0
    flip: bool = True
    rotation: float = 0.0
    scale: tuple[float, ...] = (1.0, 1.0)
    jitter: float = 0.0

    loss: str = "l1_l2"
    loss_config: dict[str, Any] = field(default_factory=dict)
    epochs: int = 1
    steps: int = 0
    batch_size: int = 8
    optimizer: str = "adamw"
    learning_rate: float = 0.001
    beta2: float = 0.999
    weight_decay: float = 0.01
    schedule: str = "halving"
    halve_at: tuple[int, ...] = ()
    clip_norm: float = 0.0

    device_batch_size: int = 8
    precision: str = "auto"
    compile: bool = False
    checkpoint_every: int = 250
    validate_every: int = 0
    validation_frames: int = 1000

    def __post_init__(self) -> None:
        positive = ("views", "epochs", "batch_size", "learning_rate", "device_batch_size")
        counts = ("checkpoint_every", "validation_frames", "reuse", "pool")
        fractions = [each if type(each) in (int, float) else -1 for each in self.mix.values()]
        not_negative = ("seed", "points", "rotation", "steps", "weight_decay", "clip_norm", "validate_every")
        needs = {
            **{name: (getattr(self, name) > 0, "above 0") for name in positive + counts},
            **{name: (getattr(self, name) >= 0, "0 or more") for name in not_negative},
            **{name: (0 <= getattr(self, name) < 1, "at least 0 and below 1") for name in ("jitter", "beta2")},
            **{
                name: (len(size) == 2 and min(size) >= 32, "[HEIGHT, WIDTH], each 32 or more")
                for name, size in (("crop", self.crop), ("view_size", self.view_size))
            },
            "samples_per_view": (self.samples_per_view >= 0, "0 or more"),
            "mix": (
                min(fractions, default=1) > 0 and sum(fractions) <= 1,
                "{FOLDER: FRACTION}, adding up to at most 1",
            ),
            "scale": (len(self.scale) == 2 and 0 < self.scale[0] <= self.scale[1], "[LEAST, MOST], above 0"),
            "lines": (bool(self.lines) and set(self.lines) <= set(LINE_COUNTS), f"a list from {list(LINE_COUNTS)}"),
            "optimizer": (self.optimizer in ("adamw", "muon"), "adamw or muon"),
            "schedule": (self.schedule in ("halving", "linear"), "halving or linear"),
            "precision": (self.precision in ("auto", "fp32", "bf16", "fp16"), "auto, fp32, bf16 or fp16"),
        }
        for name, (is_met, need) in needs.items():
            if not is_met:
                raise EdrnetError(f"{name} is {getattr(self, name)}. Make it {need}.")

    @classmethod
    def load(cls, name_or_path: str, *overrides: Mapping[str, Any]) -> Recipe:
        """An override like `model_config.width` changes one entry of a mapping."""
        values: dict[str, Any] = {}
        layers = [*_layers(name_or_path, Path(), MAX_BASES), *overrides]
        for layer in layers:
            if layer.get("loss", values.get("loss")) != values.get("loss"):  # another loss has other settings
                values.pop("loss_config", None)
            for key, value in layer.items():
                name, _, entry = str(key).partition(".")
                held = values.get(name)
                values[name] = {**(held if isinstance(held, dict) else {}), entry: value} if entry else value
        if "model" not in values:
            raise EdrnetError(f"{name_or_path} names no model. Add `model: NAME`, or start from `base: RECIPE`.")
        return from_mapping(cls, values)

    def essentials(self) -> dict[str, Any]:
        """What a checkpoint records. It holds no path of the machine that trained it."""
        values = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        values["mix"] = list(self.mix.values())
        return {name: value for name, value in values.items() if name not in _EXECUTION_FIELDS}


def _layers(name_or_path: str, relative_to: Path, bases_left: int) -> list[dict[str, Any]]:
    """The recipe's values, after those of its `base`."""
    path = SHIPPED_RECIPES.get(name_or_path, relative_to / name_or_path)
    if not path.is_file():
        raise EdrnetError(
            f"There is no recipe {name_or_path!r}. Give a YAML file, or one of: {', '.join(SHIPPED_RECIPES)}."
        )
    if not bases_left:
        raise EdrnetError(f"The bases of {path} form a cycle. Remove one.")
    values = read_yaml(path)
    base = values.pop("base", None)
    return [*(_layers(str(base), path.parent, bases_left - 1) if base else []), values]
