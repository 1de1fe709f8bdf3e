"""Runs every check in order, and prints the report."""

from __future__ import annotations

import subprocess
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edrnet_core.cli import common
from edrnet_core.cli.gpu_check import add_shared_arguments, choose_device, dataset_frames, print_report
from edrnet_core.command_line import exit_status
from edrnet_core.datasets import kitti
from edrnet_core.offline.gpu_check import GpuReport, InputPair
from edrnet_core.runtime.hardware import describe_machine
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.training.recipe import Recipe
from tools.gpu_targets.targets import DEFAULT, FULL, LRRU, SMALL, SpeedTarget, targets

if TYPE_CHECKING:
    from tools.gpu_targets.training_load import Load

ROOT = Path(__file__).parents[2]
GPU_TESTS = "test/runtime/test_tensorrt_on_gpu.py"


@dataclass(frozen=True)
class Plan:
    size: tuple[int, int] = (kitti.HEIGHT, kitti.WIDTH)
    frames: int = 2
    seconds: float = 1.0  # of timing for each figure
    untrained: dict[str, dict[str, Any]] = field(default_factory=lambda: {FULL: {}, LRRU: {}})  # with their configs
    recipe: dict[str, Any] = field(default_factory=dict)  # changes to the shipped one
    steps: tuple[int, int, int] = (240, 60, 10)  # of training: to warm up, timed, profiled


DRY_RUN = Plan(
    size=(64, 96),
    seconds=0.0,
    untrained={FULL: {"width": 8}, LRRU: {"width": 2, "dfu_width": 8}},
    recipe={"pool": 4, "view_size": [64, 96], "crop": [64, 64], "batch_size": 2},
    steps=(1, 2, 1),
)


def run(arguments: Namespace) -> None:
    choose_device(arguments.dry_run)

    from tools.gpu_targets.networks import available_backends, check_network, untrained

    plan, report = DRY_RUN if arguments.dry_run else Plan(), GpuReport(describe_machine())
    frames = dataset_frames(arguments.data, plan.frames, *plan.size) if arguments.data else _simulated_frames(plan)
    backends = available_backends(report, arguments.dry_run)
    for name in (DEFAULT, SMALL, *plan.untrained):
        if name in (SMALL, LRRU) and not find_spec("scipy"):
            report.missing.append(f"SciPy, which {name} needs. Run: pip install '.[train]'")
            continue
        print(f"Checking {name}", file=sys.stderr)
        with report.catch_failure(name):
            model = untrained(name, plan.untrained[name]) if name in plan.untrained else ModelFile.load(name)
            check_network(report, model, backends, frames, plan.seconds)
    load = _measure_training(report, plan) if "torch" in backends else None
    tests = _run_tests(report)

    results = targets(report.runs, load.busy_fraction if load else None)
    content = {
        "training": asdict(load) if load else None,
        "tests": tests,
        "targets": [asdict(target) | {"met": None if arguments.dry_run else target.met} for target in results],
    }
    heading = ["work", "through", "value", "target on an H100 at 1216×352", "met"]
    lines = ["", common.table(heading, [_row(target, arguments.dry_run) for target in results]), ""]
    if load:
        batch = f"{load.batch_size} crops of {load.crop[1]}×{load.crop[0]}"
        lines.append(f"Training: busy for {load.busy_ms:.1f} ms of a {load.step_ms:.1f} ms step on {batch}")
    if arguments.dry_run:
        lines.append("This is a dry run with small networks on the CPU. Its figures say nothing about a GPU.")
    print_report(arguments, report, frames, content, *lines, f"GPU tests: {tests}")


def _simulated_frames(plan: Plan) -> list[InputPair]:
    from edrnet_core.simulation.frames import random_sample, random_view

    rng = np.random.default_rng(0)
    samples = (random_sample(random_view(rng, *plan.size), rng, *plan.size) for _ in range(plan.frames))
    return [(sample.rgb, sample.sparse) for sample in samples]


def _measure_training(report: GpuReport, plan: Plan) -> Load | None:
    if not find_spec("tensorboard"):
        report.missing.append("TensorBoard, which the trainer needs. Run: pip install '.[train]'")
        return None

    from tools.gpu_targets.training_load import measure

    print(f"Training {DEFAULT}", file=sys.stderr)
    with report.catch_failure("Training"):
        return measure(Recipe.load(DEFAULT, plan.recipe), *plan.steps)
    return None


def _run_tests(report: GpuReport) -> str:
    """Returns pytest's summary. The shared fixtures are left out, because they need rosbags."""
    if not find_spec("pytest"):
        report.missing.append("pytest, for the GPU tests. Run: pip install '.[test]'")
        return "not run"

    import torch

    torch.cuda.empty_cache()
    print("Running the GPU tests", file=sys.stderr)
    command = [sys.executable, "-m", "pytest", "-q", "--color=no", "--noconftest", "-p", "no:cacheprovider", GPU_TESTS]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    summary = ((result.stdout or result.stderr).strip() or "no output").splitlines()[-1]
    if result.returncode:
        report.failures.append(f"The GPU tests: {summary}. For details, run: pytest --noconftest {GPU_TESTS}")
    return summary


def _row(target: SpeedTarget, dry_run: bool) -> list[str]:
    value = "not measured" if target.value is None else f"{target.value:.2f} {target.unit}"
    limit = f"{'≤' if target.unit == 'ms' else '≥'} {target.limit:g} {target.unit}"
    met = "dry run" if dry_run else {True: "yes", False: "no", None: "-"}[target.met]
    return [target.work, target.through or "-", value, limit, met]


if __name__ == "__main__":
    parser = ArgumentParser("make gpu-check", description="Measure the project's speed targets on a GPU.")
    add_shared_arguments(parser)
    sys.exit(exit_status(parser.prog, lambda: run(parser.parse_args())))
