from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from edrnet_core.cli import common
from edrnet_core.runtime.model_file import SHIPPED, ModelFile


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="*", help="names or files (default: the shipped models)")
    common.add_json(parser)


def run(arguments: Namespace) -> None:
    manifests = {name: ModelFile.load(name).manifest for name in arguments.model or SHIPPED}
    rows = [[name, each.architecture, each.training.get("step", "-"), each.licence] for name, each in manifests.items()]
    common.report(
        arguments,
        {name: asdict(manifest) for name, manifest in manifests.items()},
        common.table(["model", "architecture", "steps trained", "licence"], rows),
        "classical, a morphological fill with no weights, is always available.",
    )
