"""What is checked, and on which frames."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edrnet_core.datasets import kitti, open_dataset
from edrnet_core.errors import EdrnetError
from edrnet_core.simulation.frames import random_sample, random_view

SHIPPED, FULL, LRRU = "edrnet-rt", "edrnet", "lrru-base+dfu3"

Frame = tuple[np.ndarray, np.ndarray]  # the image and the sparse depth


@dataclass(frozen=True)
class Plan:
    size: tuple[int, int] = (kitti.HEIGHT, kitti.WIDTH)
    frames: int = 4
    seconds: float = 5.0  # of timing for each figure
    untrained: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {FULL: {}, LRRU: {}})  # with configs
    recipe: Mapping[str, Any] = field(default_factory=lambda: {"views": 64})  # a step costs the same with more
    steps: tuple[int, int, int] = (60, 100, 20)  # of training: to warm up, timed, profiled
    rehearsal: bool = False  # whether the CPU takes the GPU's place


REHEARSAL = Plan(
    size=(64, 96),
    frames=2,
    seconds=0.0,
    untrained={FULL: {"width": 8}, LRRU: {"width": 2, "dfu_width": 8}},
    recipe={"views": 2, "view_size": [64, 96], "crop": [64, 64], "batch_size": 2},
    steps=(1, 2, 1),
    rehearsal=True,
)


def simulated_frames(plan: Plan) -> list[Frame]:
    rng = np.random.default_rng(0)
    samples = (random_sample(random_view(rng, *plan.size), rng, *plan.size) for _ in range(plan.frames))
    return [(sample.rgb, sample.sparse) for sample in samples]


def stored_frames(root: Path, plan: Plan) -> list[Frame]:
    """Spread over the data set, and cropped or padded to size about the middle of the bottom edge."""
    dataset, (height, width) = open_dataset(root), plan.size
    frames = []
    for index in range(0, len(dataset), -(-len(dataset) // plan.frames)):
        sample = dataset[index]
        left = max(sample.sparse.shape[1] - width, 0) // 2
        rgb, sparse = (plane[-height:, left : left + width] for plane in (sample.rgb, sample.sparse))
        if not sparse.any():
            raise EdrnetError(
                f"{dataset.entries[index].name} has no point in the {width}×{height} at its bottom. Use other frames."
            )
        spare = width - sparse.shape[1]
        margins = [(height - sparse.shape[0], 0), (spare // 2, spare - spare // 2)]
        frames.append((np.pad(rgb, [*margins, (0, 0)], "edge"), np.pad(sparse, margins)))
    return frames
