"""The pipeline over a whole recording."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from edrnet_core.errors import EdrnetError
from edrnet_core.pipeline.assembler import PATIENCE, Assembler, Job
from edrnet_core.pipeline.completer import Completer
from edrnet_core.pipeline.frame import Frame
from edrnet_core.pipeline.health import SayOnce
from edrnet_core.pipeline.outputs import output_message
from edrnet_core.recordings.exports import Exports
from edrnet_core.recordings.inputs import OUTPUT_NAMESPACE, Inputs
from edrnet_core.recordings.recording import ENCODER, Record
from edrnet_core.recordings.writer import write_bag
from edrnet_core.runtime.backend import BackendError
from edrnet_core.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    scans: int
    completed: int


def jobs(
    inputs: Inputs, settings: Settings, seen: Callable[[Record], None] = lambda record: None
) -> Iterator[Job | EdrnetError]:
    """What the node would assemble from this recording. `seen` is shown every record that is played."""
    assembler, roles = Assembler(settings, inputs.image), inputs.roles
    for record in inputs.preamble():
        assembler.add(roles[record.topic], record.message, 0)
    assembler.calibration()  # without one, there is no need to read on
    now = 0
    for record in inputs.stream():
        seen(record)
        now = record.time
        assembler.add(roles[record.topic], record.message, now)
        yield from assembler.ready(now)
    yield from assembler.ready(now + PATIENCE)
    if not assembler.pairs:
        raise assembler.why_unpaired()


def complete_recording(
    inputs: Inputs,
    completer: Completer,
    settings: Settings,
    folder: Path,
    topics: Sequence[str],
    exports: Sequence[str],
) -> Summary:
    """Write a bag of `topics` and the recording's transforms as the new `folder`. Bad frames are skipped."""
    scans, roles = inputs.recording.topics[inputs.points].messages, inputs.roles
    completed, first_problem, once = 0, None, SayOnce()
    with ExitStack() as stack:
        bag, files = stack.enter_context(write_bag(folder)), stack.enter_context(Exports(folder, exports))
        progress = stack.enter_context(tqdm(desc="Completing", total=scans, unit="scan", disable=None))

        def seen(record: Record) -> None:
            progress.update(record.topic == inputs.points)
            if roles[record.topic] in ("tf", "tf_static"):
                bag.write(record)

        for job in jobs(inputs, settings, seen):
            try:
                if isinstance(job, EdrnetError):
                    raise job
                frame = Frame(job, completer, settings)
                frame.completion  # noqa: B018 - every bad frame fails here, before anything is written
            except BackendError:
                raise
            except EdrnetError as error:
                first_problem = first_problem or error
                if completed and once.is_new(str(error)):  # until one succeeds, it may become the command's own error
                    log.warning(f"Skipping frames: {error}")
                continue
            if first_problem and not completed and once.is_new(str(first_problem)):
                log.warning(f"Skipping frames: {first_problem}")
            for topic in topics:
                bag.write(Record(OUTPUT_NAMESPACE + topic, job.paired_at, output_message(topic, frame, ENCODER)))
            files.add(frame)
            completed += 1
        if first_problem and not completed:
            raise first_problem
    return Summary(scans, completed)
