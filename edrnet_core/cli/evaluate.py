from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edrnet_core.cli import common
from edrnet_core.evaluation.folder import SampleFolder
from edrnet_core.evaluation.metrics import evaluate
from edrnet_core.pipeline.completer import CLASSICAL, Completer
from edrnet_core.pipeline.frame import completer_for


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="holds image/, velodyne_raw/ and groundtruth_depth/")
    common.add_settings(parser)
    common.add_json(parser)


def run(arguments: Namespace) -> None:
    settings, folder = common.settings_from(arguments), SampleFolder(arguments.folder)
    completer = completer_for(settings)
    scores = evaluate({settings.model: completer, CLASSICAL: Completer(CLASSICAL)}, folder)
    common.report(
        arguments,
        {"frames": len(folder), "backend": completer.backend, "scores": scores},
        f"{len(folder)} frames, with {completer.backend}",
        common.table(["model", *scores[CLASSICAL]], [[name, *each.values()] for name, each in scores.items()]),
    )
