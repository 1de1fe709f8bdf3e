"""`make gpu-check` on the CPU. No GPU runs here."""

import json
import os
import subprocess
import sys

import pytest
from support import ROOT, require

require("torch")
require("numba")

from edrnet_core.offline.gpu_check import Run
from tools.gpu_targets.targets import targets
from tools.gpu_targets.training_load import covered


@pytest.fixture
def bare_python(tmp_path):
    """Runs Python, and its subprocesses, as on a GPU machine that has only PyTorch's usual companions."""
    absent = ("openvino", "rosbags", "tensorrt", "tensorrt_rtx")
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({absent}))")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, *arguments]
        result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def test_a_dry_run_on_a_bare_machine_fills_in_every_row_and_claims_no_target(bare_python):
    report = json.loads(bare_python("-m", "tools.gpu_targets", "--dry-run", "--json"))
    assert report["figures"] == "CPU dry run"
    assert [(target["value"] > 0, target["met"]) for target in report["targets"]] == [(True, None)] * 6
    assert all("the CPU" in run["description"] for run in report["runs"])
    assert set(report["preprocessing_ms"]) == {"edrnet-rt", "edrnet-small", "edrnet", "lrru-base+dfu3"}
    assert "TensorRT" in report["missing"][0]
    assert "OpenVINO" in report["missing"][1]
    assert "skipped" in report["tests"]


def test_simulating_and_evaluating_need_neither_rosbags_nor_openvino(bare_python, tmp_path):
    bare_python("-m", "edrnet_core", "simulate", "-o", tmp_path / "set", "--frames", "1", "--size", "96x64")
    report = json.loads(bare_python("-m", "edrnet_core", "evaluate", tmp_path / "set", "--backend", "torch", "--json"))
    assert report["backend"].startswith("torch")
    assert report["scores"]["edrnet-rt"]["mae_mm"] > 0


def test_only_runs_on_the_gpu_that_agree_in_the_right_precision_count():
    runs = [
        ("edrnet-rt", "openvino", "FP32", 0.5, 0),
        ("edrnet", "tensorrt", "FP32", 2, 0),
        ("edrnet", "torch", "FP32", 48, 0),
        ("edrnet", "torch", "FP16", 12, 0.001),
        ("lrru-base+dfu3", "torch", "FP32", 90, 0),
        ("lrru-base+dfu3", "tensorrt", "FP16", 1, None),
    ]
    runs = [Run(*names, "", ms, ms, difference) for *names, ms, difference in runs]
    outcomes = [(target.value, target.met) for target in targets(runs, None)]
    assert outcomes == [(None, None), (None, None), (12, False), (4, True), (None, None), (None, None)]


def test_kernels_that_overlap_count_once():
    assert covered([(5, 6), (0, 3), (1, 2), (2, 4)]) == 5
