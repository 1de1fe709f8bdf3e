from __future__ import annotations

import json
import logging
import math
import shlex
import shutil
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from edrnet_core.cli import common
from edrnet_core.cli.output import FolderOutput, ModelOutput
from edrnet_core.command_line import add_topics
from edrnet_core.errors import EdrnetError
from edrnet_core.files import expand_home
from edrnet_core.runtime.completer import CLASSICAL

if TYPE_CHECKING:
    from edrnet_core.adaptation.run import Outcome

LABELLING_FRACTION = 0.06  # of the time, reserved for saving labels
REPORT = "report.json"
_WORK_FILES = ("last.ckpt", "candidate.edrnet", ".*.partial/*")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, nargs="+", help="ROS 2 bags, ROS 1 bags or KITTI raw drives")
    common.add_output(parser, "the model file to write; its report goes into the folder OUTPUT.report")
    parser.add_argument("--minutes", type=_minutes, default=10, help="for the whole command (default: %(default)s)")
    parser.add_argument("--labels", type=Path, metavar="FOLDER", help="also save the labels, for train and evaluate")
    add_topics(parser)
    common.add_settings(parser)
    common.add_json(parser)


def run(arguments: Namespace) -> None:
    start, settings, output = time.monotonic(), common.settings_from(arguments, arguments.image), arguments.output
    folder, labels = output.parent / f"{output.name}.report", arguments.labels
    if settings.model == CLASSICAL:
        raise EdrnetError("classical has no weights to adapt. Leave --model out, or give a model file.")
    sources = [*arguments.input, expand_home(settings.model)]
    model_output = ModelOutput(output, arguments.overwrite, sources)
    report_output = FolderOutput(folder, overwrite=True, command="adapt", work_files=_WORK_FILES)
    labels_output = FolderOutput(labels, arguments.overwrite, sources, command="adapt --labels")
    model_output.check()
    report_output.check()
    if labels:
        if any(labels.resolve().is_relative_to(path.resolve()) for path in (output, folder)):
            raise EdrnetError("--labels names the model, or lies in its report. Choose another folder.")
        labels_output.check()

    from edrnet_core.adaptation.run import CANDIDATE, Budget, adapt, interrupted_run, read_recordings, write_labels
    from edrnet_core.training.checkpoints import LAST

    budget = Budget(start, 60 * arguments.minutes * (1 - LABELLING_FRACTION if labels else 1))
    topics = arguments.image, arguments.points, arguments.odom
    try:
        resumed = interrupted_run(folder)
        data = read_recordings(arguments.input, topics, settings, budget, resumed)
        report_output.clear()
        outcome = adapt(data, settings, budget, folder, resumed)
        report_output.write_manifest(folder, outcome.pictures)
        if labels:
            with labels_output.write() as draft:
                write_labels(data, draft)
    except KeyboardInterrupt:
        if (folder / LAST).exists():
            logging.getLogger(__name__).warning("Interrupted. The same command continues from here.")
        raise
    if not outcome.objection:
        with model_output.write() as draft:
            shutil.copyfile(folder / CANDIDATE, draft)
    for spent in (CANDIDATE, LAST):
        (folder / spent).unlink()

    content = asdict(outcome) | {"pictures": list(map(str, outcome.pictures)), "seconds": time.monotonic() - start}
    content |= {"better": not outcome.objection, "model": None if outcome.objection else str(output)}
    (folder / REPORT).write_text(json.dumps(content, indent=2))
    report_output.write_manifest(folder, [*outcome.pictures, folder / REPORT])
    advice = [] if outcome.objection else [f"It is better. Launch with {shlex.quote(f'model:={output.resolve()}')}"]
    common.report(arguments, content, *_summary(outcome), f"Pictures and this report: {folder}", *advice)
    if outcome.objection:
        raise EdrnetError(
            f"The adapted model was not saved: on the held-out frames, {outcome.objection}. "
            "Keep the current model, or record a longer drive with more objects in view, and give more --minutes."
        )


def _summary(outcome: Outcome) -> list[str]:
    rows = [[name, each["rmse_mm"], each["mae_mm"]] for name, each in outcome.scores.items()]
    notes = []
    if min(outcome.shares_read) < 0.8:
        notes.append(f"Time allowed reading only the first {min(outcome.shares_read):.0%}.")
    if not outcome.labelled_share:
        notes.append("Neighbouring scans gave no labels, as when the robot stands still. Other places may gain less.")
    if min(outcome.scores, key=lambda name: outcome.scores[name]["mae_mm"]) == CLASSICAL:
        notes.append("classical has the lowest MAE here.")
    return [
        f"Learned from {outcome.training_frames} frames in {outcome.steps} steps. "
        f"Poses: {', '.join(dict.fromkeys(outcome.poses))}.",
        f"Scored on {outcome.held_out_frames} later frames: {outcome.labelled_share:.0%} against neighbouring scans, "
        "any others against withheld rings.",
        *notes,
        f"\n{common.table(['', 'RMSE mm', 'MAE mm'], rows)}\n",
    ]


def _minutes(text: str) -> float:
    try:
        if 0 < (minutes := float(text)) < math.inf:
            return minutes
    except ValueError:
        pass
    raise ArgumentTypeError("write a number above 0, as in 5 or 2.5")
