"""Models on the held-out stretch: scores, pictures and a verdict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from edrnet_core.adaptation.examples import Example
from edrnet_core.evaluation.maps import comparison
from edrnet_core.evaluation.metrics import Scores, average, score
from edrnet_core.pipeline.completer import Completer
from edrnet_core.recordings.pictures import write_rgb

PICTURES = 3


def scores_of(completer: Completer, held_out: Sequence[Example]) -> Scores:
    exams = (example.exam() for example in held_out)
    return average([score(completer.complete(exam.rgb, exam.sparse).depth, exam.truth) for exam in exams])


def is_better(after: Scores, before: Scores) -> bool:
    return after["mae_mm"] < before["mae_mm"] and after["rmse_mm"] <= before["rmse_mm"]


def draw(completers: Mapping[str, Completer], held_out: Sequence[Example], folder: Path) -> list[Path]:
    """A few frames, with a column for each model: the input, the depth and its error."""
    paths = []
    for number, example in enumerate(held_out[:: -(-len(held_out) // PICTURES)], 1):
        exam, columns = example.exam(), []
        for name, completer in completers.items():
            column = comparison(exam, completer.complete(exam.rgb, exam.sparse).depth)
            for colour, thickness in (((0, 0, 0), 6), ((255, 255, 255), 2)):
                cv2.putText(column, name, (10, 32), cv2.FONT_HERSHEY_SIMPLEX, 1, colour, thickness, cv2.LINE_AA)
            columns.append(column)
        paths.append(folder / f"frame_{number}.png")
        write_rgb(paths[-1], np.hstack(columns))
    return paths
