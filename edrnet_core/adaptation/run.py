"""From recordings to a model that is better on them, within a time budget."""

import math
import time
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from edrnet_core.adaptation import report
from edrnet_core.adaptation.examples import Example
from edrnet_core.adaptation.reading import MIN_FRAMES, AdaptationData, read_adaptation_data
from edrnet_core.adaptation.tuning import Tuner, recipe_for
from edrnet_core.datasets.folder import write_sample
from edrnet_core.errors import EdrnetError
from edrnet_core.metrics import Scores, average
from edrnet_core.offline.doctor import EXAMINED_SECONDS, examine
from edrnet_core.recordings import open_recording
from edrnet_core.recordings.inputs import Inputs
from edrnet_core.runtime.completer import CLASSICAL, Completer, baseline_for, completer_for
from edrnet_core.runtime.hardware import cpu_count
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.settings import Settings
from edrnet_core.training.checkpoints import LAST
from edrnet_core.training.distributed import join_world
from edrnet_core.training.export import export

BEFORE, AFTER = "before", "after"
CANDIDATE = "candidate.edrnet"
MAX_FRAMES, FRAMES_A_MINUTE = 600, 80  # over all recordings; a frame takes about 3 MB, or 6 from a depth image
MAX_RECORDINGS = 10
MAX_SCORED_FRAMES = 40
READING_FRACTION, SCORING_FRACTION = 0.4, 0.04  # the most of the budget to use; scoring is per model
EXPORT_SECONDS, EXPORT_SPEED = 6.0, 4e6  # reserved for exporting: a fixed part, and bytes of weights a second


@dataclass(frozen=True)
class Budget:
    start: float  # monotonic
    seconds: float


@dataclass(frozen=True)
class Outcome:
    """The field names are the keys of the JSON report."""

    scores: dict[str, Scores]  # of classical, before and after, on the held-out frames
    objection: str  # why the adapted model is not better, if it is not
    steps: int
    training_frames: int
    held_out_frames: int
    labelled_share: float  # of the held-out frames; the others are scored on withheld rings
    shares_read: list[float]  # of each recording
    poses: list[str]
    pictures: list[Path]


def interrupted_run(folder: Path) -> ModelFile | None:
    return ModelFile.load(folder / LAST) if (folder / LAST).exists() else None


def read_recordings(
    paths: Sequence[Path], topics: Sequence[str | None], settings: Settings, budget: Budget, resumed: ModelFile | None
) -> list[AdaptationData]:
    """Refuses any that is too short or fails `doctor`. A resumed run reads the same frames again."""
    if len(paths) > MAX_RECORDINGS:
        raise EdrnetError(f"There are more than {MAX_RECORDINGS} recordings. Give a split bag's folder, not its files.")
    completer, data = completer_for(settings), []
    stored = resumed.manifest.training if resumed else {}
    most = max(min(int(FRAMES_A_MINUTE * budget.seconds / 60), MAX_FRAMES) // len(paths), 3 * MIN_FRAMES // 2)
    with ExitStack() as stack:
        recordings = [Inputs.find(stack.enter_context(open_recording(path)), *topics) for path in paths]
        for path, inputs in zip(paths, recordings, strict=True):
            if (scans := inputs.recording.topics[inputs.points].messages) < MIN_FRAMES:
                raise EdrnetError(f"{path} is too short: {scans} scans, of {MIN_FRAMES} needed. Record a few minutes.")
            if fault := examine(inputs, settings, completer, EXAMINED_SECONDS, scored=False).fault:
                raise EdrnetError(f"{path} will not work as it is. {fault} `edrnet doctor` shows more.")
        reading_ends = time.monotonic() + READING_FRACTION * budget.seconds
        resumes = len(stored.get("last", [])) == len(paths)
        for index, (path, inputs) in enumerate(zip(paths, recordings, strict=True)):
            now = time.monotonic()
            deadline = now + (reading_ends - now) / (len(paths) - index)
            extent = (stored["most"], math.inf, stored["last"][index]) if resumes else (most, deadline, math.inf)
            try:
                data.append(read_adaptation_data(inputs, settings, *extent))
            except EdrnetError as error:
                raise EdrnetError(f"{path} cannot be used for training. {error}") from error
    return data


def write_labels(data: Sequence[AdaptationData], folder: Path) -> None:
    for number, each in enumerate(data):
        for split, examples in (("train", each.training), ("val", each.held_out)):
            for index, sample in enumerate(example.validation_sample() for example in examples):
                if sample.sparse.any() and sample.ground_truth.any():
                    write_sample(folder / split, f"{number:02}_{index:06}", sample)


def adapt(
    data: Sequence[AdaptationData], settings: Settings, budget: Budget, folder: Path, resumed: ModelFile | None
) -> Outcome:
    """Leaves the checkpoint, the pictures and the `CANDIDATE` model in `folder`."""
    base, training = ModelFile.load(settings.model), [example for each in data for example in each.training]
    description = repr([[each.stamp for each in training], replace(settings, threads=0)])
    identity = zlib.crc32(description.encode(), zlib.crc32(base.weights))
    if resumed and resumed.manifest.training.get("identity") != identity:
        raise EdrnetError(
            f"{folder} holds an interrupted run with other recordings or settings. Give it those, or delete it."
        )
    run_info = {"identity": identity, "last": [each.last for each in data], "most": data[0].most}

    completers = {CLASSICAL: baseline_for(settings), BEFORE: completer_for(settings)}
    subsets, scoring_began = _frames_to_score(data, completers[BEFORE], budget), time.monotonic()
    scores = {name: [report.scores_of(each, subset) for subset in subsets] for name, each in completers.items()}
    reserved = 2 * (time.monotonic() - scoring_began) + EXPORT_SECONDS + len(base.weights) / EXPORT_SPEED
    deadline = budget.start + budget.seconds - reserved

    with join_world() as world:
        tuner = Tuner(base, resumed, recipe_for(base, training, budget.seconds), world, folder / LAST, run_info)
        tuner.run(training, deadline, settings.threads or cpu_count())
    if not tuner.step:
        raise EdrnetError("The time ran out before training could start. Give more --minutes.")
    export(tuner.capture(), folder / CANDIDATE)
    completers[AFTER] = completer_for(replace(settings, model=str(folder / CANDIDATE)))
    scores[AFTER] = [report.scores_of(completers[AFTER], subset) for subset in subsets]
    held_out = [example for subset in subsets for example in subset]
    return Outcome(
        {name: average(each) for name, each in scores.items()},
        objection=report.objection(scores[BEFORE], scores[AFTER]),
        steps=tuner.step,
        training_frames=len(training),
        held_out_frames=len(held_out),
        labelled_share=sum(example.is_labelled for example in held_out) / len(held_out),
        shares_read=[each.fraction_read for each in data],
        poses=[each.poses for each in data],
        pictures=report.draw(completers, held_out, folder),
    )


def _frames_to_score(data: Sequence[AdaptationData], completer: Completer, budget: Budget) -> list[list[Example]]:
    """As many of each recording's held-out frames as there is time to score, spread evenly."""
    sample = data[0].held_out[0].validation_sample()
    completer.complete(sample.rgb, sample.sparse)  # the first takes longer
    began = time.monotonic()
    completer.complete(sample.rgb, sample.sparse)
    frames = min(SCORING_FRACTION * budget.seconds / max(time.monotonic() - began, 1e-3), MAX_SCORED_FRAMES)
    count = max(int(frames) // len(data), 3)
    return [each.held_out[:: -(-len(each.held_out) // count)] for each in data]
