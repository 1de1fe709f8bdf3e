"""The pipeline over a whole recording, into a bag."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from edrnet_core.constants import DEFAULT_NAMESPACE
from edrnet_core.errors import EdrnetError
from edrnet_core.findings import RepeatFilter
from edrnet_core.offline.exports import Exports
from edrnet_core.offline.playback import OnRecord, Playback, play
from edrnet_core.parameter_files import camera_namespaces
from edrnet_core.pipeline.observer import Observation
from edrnet_core.pipeline.outputs import available_topics, output_message
from edrnet_core.pipeline.pipeline import Outcome
from edrnet_core.recordings.inputs import Inputs
from edrnet_core.recordings.recording import ENCODER, Record
from edrnet_core.recordings.writer import is_mcap, write_bag
from edrnet_core.rig.robot import Robot
from edrnet_core.runtime.completer import Completer, SharedCompleters
from edrnet_core.settings import Settings

WORKERS = 2  # frames in progress at once
MAX_PENDING = 5  # frames, so that neither waits while the disk is slow

T = TypeVar("T")
U = TypeVar("U")
log = logging.getLogger(__name__)


@dataclass
class Summary:
    scans: int  # or, with an image trigger, images
    completed: int = 0
    measured_only: int = 0  # scans whose obstacles hold only the measured returns
    motion_compensation: str = "unknown"


@dataclass(frozen=True)
class _Done:
    camera: CameraRun
    outcome: Outcome | None
    records: list[Record]
    problem: EdrnetError | None


class CameraRun:
    """One camera's part of the work. Its `namespace` is that of its node."""

    def __init__(self, namespace: str, playback: Playback, completer: Completer, topics: Sequence[str]) -> None:
        self.namespace, self.playback, self.completer, self.topics = namespace, playback, completer, topics
        inputs, trigger = playback.inputs, playback.rig.settings.trigger
        triggers = [inputs.image] if trigger == "image" else inputs.lidars
        self.summary = Summary(max(inputs.recording.topics[topic].messages for topic in triggers))
        self.name = namespace.removeprefix(DEFAULT_NAMESPACE).strip("/")  # empty for a single camera
        self._repeats = RepeatFilter()
        self._problems: list[EdrnetError] = []  # until a frame succeeds, the first may become the command's own error

    def complete(self, observation: Observation | EdrnetError) -> _Done:
        """It may run on any thread."""
        if isinstance(observation, EdrnetError):
            return _Done(self, None, [], observation)
        try:
            outcome = self.playback.pipeline.complete(observation, self.completer, "obstacles" in self.topics)
        except EdrnetError as error:
            return _Done(self, None, [], error)
        records = [
            Record(f"{self.namespace}/{topic}", observation.arrival, output_message(topic, outcome, ENCODER))
            for topic in available_topics(outcome, self.topics)
        ]
        return _Done(self, outcome, records, outcome.problem)

    def count(self, done: _Done, needs_depth: bool) -> None:
        summary, outcome = self.summary, done.outcome
        if outcome and outcome.result:
            summary.completed += 1
        elif done.records:
            summary.measured_only += 1
        if outcome and (outcome.result or not summary.completed):
            summary.motion_compensation = outcome.observation.pose.motion
        for reason in filter(self._repeats.is_new, outcome.observation.left_out if outcome else ()):
            self.warn(reason)
        if done.problem and self._repeats.is_new(str(done.problem)):
            self._problems.append(done.problem)
        while self._problems and self._has_output(needs_depth):
            self.warn(f"Skipping frames: {self._problems.pop(0)}")

    def failure(self, needs_depth: bool) -> EdrnetError | None:
        """At the end: why this camera gave nothing of use."""
        if self.playback.is_hopeless(has_ended=True):
            return self.playback.pipeline.calibrations[0].error
        if self._has_output(needs_depth):
            return None
        causes = [*self._problems, *(EdrnetError(each.message) for each in self.playback.stream_findings())]
        return causes[0] if causes else EdrnetError("No scan has an image. Run `edrnet doctor` on the recording.")

    def warn(self, message: str) -> None:
        log.warning(f"{self.playback.inputs.image}: {message}" if self.name else message)

    def _has_output(self, needs_depth: bool) -> bool:
        return bool(self.summary.completed or (self.summary.measured_only and not needs_depth))


def complete_recording(
    cameras: Sequence[tuple[Inputs, Settings]], folder: Path, topics: Sequence[str], exports: Sequence[str]
) -> list[CameraRun]:
    """Write a bag of `topics` and the recording's transforms as the new `folder`, or as one file if that is NAME.mcap.

    Bad frames are skipped. It raises only if no camera gives anything.
    """
    robot, completers, first = Robot(), SharedCompleters(WORKERS), cameras[0][0]
    namespaces = camera_namespaces(DEFAULT_NAMESPACE, [inputs.image for inputs, _ in cameras])
    runs = [
        CameraRun(namespace, Playback(inputs, settings, robot), completers.get(settings), topics)
        for namespace, (inputs, settings) in zip(namespaces, cameras, strict=True)
    ]
    transforms = {topic for inputs, _ in cameras for topic in inputs.having("tf", "tf_static")}
    needs_depth = list(topics) != ["obstacles"] or bool(exports)
    if needs_depth and len(runs) == 1:
        runs[0].playback.rig.camera.model()  # without one, there is no need to read on

    def on_record(record: Record) -> None:
        if record.topic == first.points:
            progress.update()
        elif record.topic in transforms:
            bag.write(record)

    with ExitStack() as stack:
        bag, scans = (
            stack.enter_context(write_bag(folder, is_mcap(folder))),
            first.recording.topics[first.points].messages,
        )
        files = {run: stack.enter_context(Exports(folder / run.name, exports)) for run in runs}
        progress = stack.enter_context(tqdm(desc="Completing", total=scans, unit="scan", disable=None))
        for done in _map_ahead(lambda item: item[0].complete(item[1]), _observations(runs, on_record)):
            for record in done.records:
                bag.write(record)
            if done.outcome and done.outcome.result:
                files[done.camera].add(done.outcome.result)
            done.camera.count(done, needs_depth)
        failures = {run: error for run in runs if (error := run.failure(needs_depth))}
        if len(failures) == len(runs):
            raise failures[runs[0]]
    for run in runs:
        findings = [*run.playback.stream_findings(), *run.playback.pipeline.calibration_findings()]
        for message in (
            [f"It gave no depth. {failures[run]}"] if run in failures else [each.message for each in findings]
        ):
            run.warn(message)
    return runs


def _observations(runs: list[CameraRun], on_record: OnRecord) -> Iterator[tuple[CameraRun, Observation | EdrnetError]]:
    by_playback = {run.playback: run for run in runs}
    for playback, pair in play(list(by_playback), on_record):
        observation = playback.observe(pair)
        yield by_playback[playback], observation
        if isinstance(observation, Observation):
            playback.pipeline.follow_up(observation)
        elif all(each.is_hopeless() for each in by_playback):
            return


def _map_ahead(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, working on a few items ahead in other threads, so that reading and writing overlap the network."""
    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[U]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > MAX_PENDING:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
