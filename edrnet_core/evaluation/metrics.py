"""Errors as KITTI's devkit takes them: over the pixels with truth, for each image, then averaged."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from tqdm import tqdm

from edrnet_core.evaluation.folder import SampleFolder
from edrnet_core.pipeline.completer import Completer

Scores = dict[str, float]


def score(depth: np.ndarray, truth: np.ndarray) -> Scores:
    """Both are (H, W), metres; truth is 0 where there is none."""
    known = (truth > 0) & np.isfinite(truth)
    depth, truth = depth[known].astype(np.float64), truth[known].astype(np.float64)
    error, inverse_error = 1000 * (depth - truth), 1000 * (1 / depth - 1 / truth)
    return {
        "rmse_mm": float(np.sqrt(np.mean(error**2))),
        "mae_mm": float(np.abs(error).mean()),
        "irmse_per_km": float(np.sqrt(np.mean(inverse_error**2))),
        "imae_per_km": float(np.abs(inverse_error).mean()),
    }


def average(scores: list[Scores]) -> Scores:
    return {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}


def evaluate(completers: Mapping[str, Completer], folder: SampleFolder) -> dict[str, Scores]:
    """Every pixel with truth counts, valid or not."""
    scores: dict[str, list[Scores]] = {name: [] for name in completers}
    for index in tqdm(range(len(folder)), "Scoring", unit="frame", disable=None, leave=False):
        sample = folder[index]
        for name, completer in completers.items():
            scores[name].append(score(completer.complete(sample.rgb, sample.sparse).depth, sample.truth))
    return {name: average(each) for name, each in scores.items()}
