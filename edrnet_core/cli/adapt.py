from __future__ import annotations

import json
import math
import shutil
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict
from pathlib import Path

from edrnet_core.cli import common
from edrnet_core.cli.output import check_output, new_output
from edrnet_core.datasets.folder import CONTENTS
from edrnet_core.errors import EdrnetError
from edrnet_core.pipeline.completer import CLASSICAL

REPORT = "report.json"
_WORK = (REPORT, "frame_[0-9].png", "last.ckpt", "candidate.edrnet", ".*.partial/*")
_LABELS = [f"{split}/{folder}/[0-9][0-9]_{'[0-9]' * 6}.*" for split in ("train", "val") for folder in CONTENTS]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, nargs="+", help="ROS 2 bags, ROS 1 bags or KITTI raw drives")
    common.add_output(parser, "the model file to write; its report goes into the folder OUTPUT.report")
    parser.add_argument("--minutes", type=_minutes, default=10, help="for the whole command (default: %(default)s)")
    parser.add_argument("--labels", type=Path, metavar="FOLDER", help="also save the labels, for train and evaluate")
    common.add_topics(parser)
    common.add_settings(parser)
    common.add_json(parser)


def run(arguments: Namespace) -> None:
    start, settings, output = time.monotonic(), common.settings_from(arguments), arguments.output
    folder = output.parent / f"{output.name}.report"
    if settings.model == CLASSICAL:
        raise EdrnetError("classical has no weights to adapt. Leave --model out, or give a model file.")
    check_output(output, arguments.overwrite, arguments.input)
    check_output(folder, True, arguments.input, _WORK)
    if arguments.labels and arguments.labels.resolve() in (output.resolve(), folder.resolve()):
        raise EdrnetError("--labels names the model or its report. Choose another folder.")

    from edrnet_core.adaptation.run import CANDIDATE, Budget, adapt, read_recordings, write_labels
    from edrnet_core.training.checkpoints import LAST

    has_labels = arguments.labels and arguments.labels.exists() and (folder / LAST).exists()  # from before a break
    if arguments.labels and not has_labels:
        check_output(arguments.labels, arguments.overwrite, arguments.input, _LABELS)
    budget, topics = Budget(start, 60 * arguments.minutes), (arguments.image, arguments.points, arguments.odom)
    footage = read_recordings(arguments.input, topics, settings, budget, folder)
    if arguments.labels and not has_labels:
        with new_output(arguments.labels, arguments.overwrite, arguments.input, _LABELS) as draft:
            write_labels(footage, draft)

    outcome = adapt(footage, settings, budget, folder)
    if outcome.better:
        with new_output(output, arguments.overwrite, arguments.input) as draft:
            shutil.copyfile(folder / CANDIDATE, draft)
    for spent in (CANDIDATE, LAST):
        (folder / spent).unlink()

    content = asdict(outcome) | {"pictures": list(map(str, outcome.pictures)), "seconds": time.monotonic() - start}
    content["model"] = str(output) if outcome.better else None
    (folder / REPORT).write_text(json.dumps(content, indent=2))
    rows = [[name, each["rmse_mm"], each["mae_mm"]] for name, each in outcome.scores.items()]
    common.report(
        arguments,
        content,
        f"Learned from {outcome.training_frames} frames in {outcome.steps} steps, "
        f"with poses from {', '.join(dict.fromkeys(outcome.poses))}.",
        f"Scored on {outcome.held_out_frames} later frames: {outcome.labelled_share:.0%} against neighbouring scans, "
        "any others against withheld rings.\n",
        common.table(["", "RMSE mm", "MAE mm"], rows),
        f"\nPictures and this report: {folder}",
        *[f"It is better. Launch with model:={output.resolve()}"] * outcome.better,
    )
    if not outcome.better:
        raise EdrnetError(
            "The adapted model is no better on the frames set aside, so it was not saved. "
            "Keep the present model, or record longer, among more things and on the move, and give more --minutes."
        )


def _minutes(text: str) -> float:
    try:
        if 0 < (minutes := float(text)) < math.inf:
            return minutes
    except ValueError:
        pass
    raise ArgumentTypeError("write a number above 0, as in 5 or 2.5")
