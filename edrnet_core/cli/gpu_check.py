from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from edrnet_core.cli import common
from edrnet_core.errors import EdrnetError
from edrnet_core.runtime import hardware

if TYPE_CHECKING:
    from edrnet_core.gpu_check.findings import Findings, Target

REHEARSED = "CPU rehearsal"
HOST_TO_HOST = (
    "Host to host is from prepared inputs in host memory to outputs in host memory: staging, upload, the network, "
    "download and the wait. Preprocessing on the host comes on top."
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, nargs="?", help="a data set to take frames from, instead of the simulator")
    parser.add_argument("--rehearse", action="store_true", help="run on the CPU, with small frames and networks")
    common.add_json(parser)


def run(arguments: Namespace) -> None:
    if arguments.rehearse:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # before anything starts CUDA
    elif not hardware.has_gpu():
        raise EdrnetError("There is no NVIDIA GPU here. Check its driver, or pass --rehearse to try this on the CPU.")

    from edrnet_core.gpu_check.plan import REHEARSAL, Plan
    from edrnet_core.gpu_check.run import check

    plan = REHEARSAL if arguments.rehearse else Plan()
    findings = check(plan, arguments.data, lambda step: print(step, file=sys.stderr))
    label = REHEARSED if plan.rehearsal else "measured"
    frames = f"Batch 1, {plan.size[1]}×{plan.size[0]}, frames from {arguments.data or 'the simulator'}"
    targets = findings.targets()
    content = asdict(findings) | {
        "figures": label,
        "frames": frames,
        "host_to_host": HOST_TO_HOST,
        "targets": [asdict(target) | {"met": None if plan.rehearsal else target.met} for target in targets],
    }
    warning = [f"{REHEARSED}: small networks on the CPU. No figure says anything about a GPU."] * plan.rehearsal
    heading = ["work", "through", label, "target on an H100 at 1216×352", "met"]
    summary = common.table(heading, [_target_row(target, plan.rehearsal) for target in targets])
    lines = [*warning, findings.machine, frames, HOST_TO_HOST, "", summary, "", *_details(findings, label)]
    common.report(arguments, content, *lines)
    if findings.failures:
        raise EdrnetError("\n".join(["Not everything works on this machine.", *findings.failures]))


def _target_row(target: Target, rehearsal: bool) -> list[str]:
    value = "not measured" if target.value is None else f"{target.value:.2f} {target.unit}"
    limit = f"{'≤' if target.unit == 'ms' else '≥'} {target.limit:g} {target.unit}"
    verdict = REHEARSED if rehearsal else {True: "yes", False: "no", None: "-"}[target.met]
    return [target.work, target.through or "-", value, limit, verdict]


def _details(findings: Findings, label: str) -> list[str]:
    heading = [f"host to host ({label})", "median ms", "p99 ms", "preprocessing ms", "off the reference"]
    rows = [
        [
            f"{run.network}: {run.description}",
            *(f"{ms:.2f}" for ms in (run.median_ms, run.p99_ms, findings.preprocessing_ms[run.network])),
            "not finite" if run.difference is None else f"{run.difference:.3%}",
        ]
        for run in findings.runs
    ]
    lines = [common.table(heading, rows), ""]
    if load := findings.training:
        batch = f"{load.batch_size} crops of {load.crop[1]}×{load.crop[0]}"
        lines.append(f"Training ({label}): busy for {load.busy_ms:.1f} ms of a {load.step_ms:.1f} ms step on {batch}")
    return [*lines, f"GPU tests: {findings.tests}", *(f"Missing: {each}" for each in findings.missing)]
