"""Timing the pipeline from messages to messages, stage by stage."""

import resource
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.offline.ip_basic import ip_basic
from edrnet_core.pipeline.outputs import output_message
from edrnet_core.pipeline.pipeline import Outcome, Pipeline
from edrnet_core.pipeline.process import Result, sparse_depth
from edrnet_core.pipeline.sparse import SparseDepth
from edrnet_core.pipeline.synchronizer import Pair
from edrnet_core.recordings.recording import ENCODER
from edrnet_core.runtime.completer import Completer
from edrnet_core.settings import Settings

WARM_UP_FRAMES = 10  # which also fill the history
_OUTPUT_STAGES = {"obstacles": "obstacles", "depth image": "depth/image", "coloured cloud": "depth/points"}

Times = dict[str, float]  # "median_ms" and "p99_ms"


@dataclass(frozen=True)
class Timing:
    stages: dict[str, Times]  # and their "total"
    outside_network: Times  # the total without the back end's time
    ip_basic: Times  # on the same sparse depth, after each frame


def time_stages(
    pairs: Iterable[tuple[Pipeline, Pair]], completer: Completer, settings: Settings, frames: int
) -> Timing:
    rows = []
    for pipeline, pair in islice(pairs, WARM_UP_FRAMES + frames):
        watch = _Stopwatch()
        sparse = _run_stages(pipeline, pair, completer, settings, watch).visible.depth_map()
        total, fill_watch = sum(watch.laps.values()), _Stopwatch()
        ip_basic(sparse)
        rows.append([*watch.laps.values(), total, total - completer.inference_seconds, fill_watch.lap("fill")])
    percentiles = 1000 * np.percentile(rows[WARM_UP_FRAMES:], (50, 99), axis=0)
    *stages, outside_network, fill = ({"median_ms": median, "p99_ms": tail} for median, tail in percentiles.T.tolist())
    return Timing(dict(zip([*watch.laps, "total"], stages, strict=True)), outside_network, fill)


class _Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, name: str) -> float:
        now = time.perf_counter()
        self.laps[name], self._last = now - self._last, now
        return self.laps[name]


def _run_stages(
    pipeline: Pipeline, pair: Pair, completer: Completer, settings: Settings, watch: _Stopwatch
) -> SparseDepth:
    observation = pipeline.observe(pair)
    if not (frame := observation.frame):
        raise observation.problem or EdrnetError("A scan has no image. Run `edrnet doctor` on the recording.")
    watch.lap("decode, deskew and rectify")
    sparse = sparse_depth(frame, observation.scans, observation.other_lidars)
    watch.lap("project, add earlier scans, remove hidden points")
    completion = completer.complete_points(frame.rgb, sparse.visible.pixels, sparse.visible.points[:, 2])
    watch.lap("complete")
    result = Result(frame, sparse, completion)
    outcome = Outcome(observation, result, result.obstacles(settings), None)
    for stage, topic in _OUTPUT_STAGES.items():
        output_message(topic, outcome, ENCODER)
        watch.lap(stage)
    return sparse


def peak_memory_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
