from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import yaml

from edrnet_core.cli import common
from edrnet_core.errors import EdrnetError
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.training.recipe import SHIPPED_RECIPES, Recipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", help=f"a YAML file, or one of: {', '.join(SHIPPED_RECIPES)}")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the run's folder; a run in it is continued")
    parser.add_argument(
        "--set",
        type=_override,
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="override the recipe",
    )
    parser.add_argument("--threads", type=common.count, default=0, help="CPU cores to use (default: all)")


def run(arguments: Namespace) -> None:
    recipe = Recipe.load(arguments.recipe, dict(arguments.set))
    checkpoint, model = arguments.output / "last.ckpt", arguments.output / "model.edrnet"
    if model.exists() and not checkpoint.exists():
        raise EdrnetError(f"{model} already exists, with no run to continue. Choose another output.")

    from edrnet_core.training.export import export
    from edrnet_core.training.trainer import Trainer

    Trainer(recipe, checkpoint, arguments.threads).run()
    export(ModelFile.load(checkpoint), model)
    print(f"Trained for {recipe.steps} steps: {model}")


def _override(text: str) -> tuple[str, Any]:
    try:
        name, value = text.split("=", 1)
        return name, yaml.safe_load(value)
    except (ValueError, yaml.YAMLError) as error:
        raise ArgumentTypeError("write NAME=VALUE, as in steps=1000") from error
