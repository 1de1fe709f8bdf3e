"""A recording's frames, through the node's own pipeline, as labelled examples."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from tqdm import tqdm

from edrnet_core.adaptation.examples import Example
from edrnet_core.adaptation.labels import REACH, gather
from edrnet_core.adaptation.poses import Locator
from edrnet_core.adaptation.witness import Witness
from edrnet_core.errors import EdrnetError
from edrnet_core.pipeline.completer import Completer
from edrnet_core.pipeline.frame import Frame
from edrnet_core.pipeline.job import Job
from edrnet_core.recordings.inputs import Inputs
from edrnet_core.recordings.playback import Playback
from edrnet_core.settings import Settings

MIN_FRAMES = 40
CLIP = 20  # consecutive scans; a long recording is sampled in clips
HELD_OUT_SHARE = 0.2
QUARANTINE = 2 * REACH  # scans before the held-out stretch that are not learned from, so that no label is shared


@dataclass(frozen=True)
class Footage:
    training: list[Example]
    held_out: list[Example]  # the end of what was read
    scans: int  # how far into the recording that is
    most: int  # frames that were asked for
    poses: str  # where they came from


def read_footage(
    inputs: Inputs, settings: Settings, completer: Completer, most: int, deadline: float, scans: float = math.inf
) -> Footage:
    """About `most` frames, spread over the recording. Reading stops after `scans`, or at the monotonic `deadline`."""
    playback, total = Playback(inputs, settings), inputs.recording.topics[inputs.points].messages
    period = max(CLIP, CLIP * total // most)
    numbers: list[int] = []  # of each example's scan
    examples: list[Example] = []
    sources, late = set(), False

    def sampled() -> Iterator[Job | EdrnetError]:
        nonlocal late
        for job in playback.jobs():
            progress.update(playback.scans - progress.n)
            if playback.scans > scans or (late := time.monotonic() > deadline):
                return
            if (playback.scans - 1) % period < CLIP:
                yield job

    with tqdm(desc="Reading", total=total, unit="scan", disable=None, leave=False) as progress:
        frames = (frame for frame in playback.frames(completer, sampled()) if isinstance(frame, Frame))
        for _, clip in groupby(frames, lambda _: (playback.scans - 1) // period if period > CLIP else 0):
            locator, witnesses = None, {}
            for frame in clip:
                locator = locator or Locator(inputs.recording, frame)
                sources.add(locator.source)
                if (pose := locator.world_from_camera(frame)) is not None:
                    witnesses[len(examples)] = Witness(frame, pose)
                examples.append(Example.of(frame))
                numbers.append(playback.scans)
            own = {index: examples[index].returns.where(examples[index].visible) for index in witnesses}
            for index, labels in gather(witnesses, own).items():
                examples[index].gathered = labels

    if len(examples) < MIN_FRAMES:
        fix = "Give more --minutes." if late else "Record for longer: a few minutes is best."
        raise EdrnetError(f"Only {len(examples)} frames could be read, and adapting needs {MIN_FRAMES}. {fix}")
    split = len(examples) - round(HELD_OUT_SHARE * len(examples))
    training = [example for example, n in zip(examples, numbers, strict=True) if n < numbers[split] - QUARANTINE]
    held_out = [example for example in examples[split:] if (exam := example.exam()).sparse.any() and exam.truth.any()]
    if not held_out or not training:
        raise EdrnetError(
            "Too few rings are in the camera's view to withhold any. Aim the camera where the LiDAR looks."
        )
    return Footage(training, held_out, numbers[-1], most, " and ".join(sorted(sources)))
