from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import asdict, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from edrnet_core.cli import common
from edrnet_core.command_line import add_topics
from edrnet_core.errors import EdrnetError
from edrnet_core.offline import bench
from edrnet_core.offline.playback import Playback
from edrnet_core.offline.synthetic import SyntheticRobot
from edrnet_core.pipeline.pipeline import Pipeline
from edrnet_core.pipeline.synchronizer import Pair
from edrnet_core.recordings import open_recording
from edrnet_core.recordings.inputs import Inputs
from edrnet_core.runtime.completer import CLASSICAL, baseline_for, completer_for
from edrnet_core.runtime.hardware import describe_machine
from edrnet_core.settings import LIDAR_NAMES, Settings

RECORDED_FRAMES = 10  # held in memory, and played in a loop
RECORDED_SECONDS = 8  # less than TF's history


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, nargs="?", help="a recording to take frames from, instead of a synthetic frame"
    )
    parser.add_argument(
        "--size", type=common.size, default="1242x375", help="of the synthetic image (default: %(default)s)"
    )
    parser.add_argument(
        "--scan", type=common.count, default=120_000, help="points in the synthetic scan (default: %(default)s)"
    )
    parser.add_argument("--beams", type=common.count, default=64, help="in the synthetic scan (default: %(default)s)")
    parser.add_argument("--distorted", action="store_true", help="give the synthetic camera a lens to rectify")
    parser.add_argument("--scattered", action="store_true", help="a still robot with a Livox-like scan, for history")
    for sensors, most in (("lidars", len(LIDAR_NAMES)), ("cameras", 16)):
        parser.add_argument(f"--{sensors}", type=common.between(1, most, int), default=1, help="on the synthetic robot")
    parser.add_argument("--frames", type=common.count, default=200, help="frames to time (default: %(default)s)")
    add_topics(parser)
    common.add_settings(parser)
    common.add_json(parser)


def run(arguments: Namespace) -> None:
    if arguments.input:
        settings, pairs = _recorded(arguments)
    else:
        settings = common.settings_from(arguments, arguments.image)
        options = {
            name: getattr(arguments, name) for name in ("size", "beams", "distorted", "scattered", "lidars", "cameras")
        }
        pairs = partial(SyntheticRobot(points=arguments.scan, **options).pairs, settings)
    completer = completer_for(settings)
    timing = bench.time_stages(pairs(), completer, settings, arguments.frames)
    stages = timing.stages
    baseline = bench.time_stages(pairs(), baseline_for(settings), settings, arguments.frames).stages
    pipeline, pair = next(pairs())
    first = pipeline.observe(pair)
    assert first.frame
    camera, scan = first.frame.camera, first.scans.newest
    rate = 1000 / stages["total"]["median_ms"]
    memory = bench.peak_memory_mb()
    context = {
        "machine": describe_machine(),
        "model": f"{settings.model} with {completer.backend}",
        "frame": f"{camera.width}×{camera.height} at working size, {len(scan.points):,} points",
    }
    rows = [[name, *times.values(), baseline[name]["median_ms"]] for name, times in stages.items()]
    common.report(
        arguments,
        {**context, **asdict(timing), CLASSICAL: baseline, "rate_hz": rate, "peak_memory_mb": memory},
        *context.values(),
        common.table(["stage", "median ms", "p99 ms", "classical ms"], rows),
        _against_ip_basic(timing),
        f"{rate:.1f} Hz, at most {memory:.0f} MB",
    )


def _against_ip_basic(timing: bench.Timing) -> str:
    fill = timing.ip_basic["median_ms"]
    complete, total, host = (
        each["median_ms"] / fill for each in (timing.stages["complete"], timing.stages["total"], timing.outside_network)
    )
    return (
        f"IP-Basic takes {fill:.1f} ms. Relative to that: completion {complete:.2f}×, the total {total:.2f}×, "
        f"the total without the network {host:.2f}×."
    )


def _recorded(arguments: Namespace) -> tuple[Settings, Callable[[], Iterator[tuple[Pipeline, Pair]]]]:
    """The settings, and a function that plays the first pairs of the recording again and again."""
    with open_recording(arguments.input) as recording:
        inputs = Inputs.find(recording, arguments.image, arguments.points, arguments.odom)
        settings = common.settings_from(arguments, inputs.image)
        playback = Playback(inputs, settings)
        with_image = (
            pair for pair in playback.pairs(seconds=RECORDED_SECONDS) if isinstance(pair, Pair) and pair.image
        )
        pairs = list(islice(with_image, RECORDED_FRAMES))
    if not pairs:
        raise EdrnetError("The start of the recording gives no frame. Run `edrnet doctor` on it.")
    return settings, lambda: ((playback.pipeline, _as_new(pair)) for pair in cycle(pairs))


def _as_new(pair: Pair) -> Pair:
    """With copies of its messages, since the pipeline decodes a message only once."""
    image = replace(pair.image, message=copy(pair.image.message)) if pair.image else None
    return replace(pair, scan=replace(pair.scan, message=copy(pair.scan.message)), image=image)
