import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support import ROOT, make_bag, require, rig_records

require("torch")
require("kiss_icp")

from odd_rig import odd_bag, odd_records, true_error

from edrnet_core import Completer
from edrnet_core.adaptation import reading, report, run, tuning
from edrnet_core.cli import adapt
from edrnet_core.cli.main import main
from edrnet_core.cli.output import MANIFEST
from edrnet_core.constants import SECOND
from edrnet_core.recordings import open_recording
from edrnet_core.recordings.inputs import Inputs
from edrnet_core.runtime.model_file import SHIPPED, ModelFile
from edrnet_core.settings import Settings
from edrnet_core.training import data

STEP = 0.5  # seconds


@pytest.fixture(scope="module")
def records():
    return list(odd_records(frames=60, seed=11, height=128, width=288))


@pytest.fixture(scope="module")
def bag(records, tmp_path_factory):
    return odd_bag(tmp_path_factory.mktemp("odd") / "bag", records)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Only learning takes time, so a busy machine changes no result. `clock.stop` is a step to interrupt."""
    clock, learn = SimpleNamespace(now=0.0, steps=0, stop=None), tuning.Tuner.learn
    clock.monotonic = lambda: clock.now

    def timed(self, *arguments):
        if self.step == clock.stop:
            raise KeyboardInterrupt
        clock.now, clock.steps = clock.now + STEP, clock.steps + 1
        return learn(self, *arguments)

    monkeypatch.setattr(tuning.Tuner, "learn", timed)
    for module in (adapt, reading, run, tuning):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.mark.parametrize("poses", [True, False])
def test_the_true_error_falls_and_the_report_agrees(edrnet, records, completer, clock, tmp_path, poses):
    bag, model = odd_bag(tmp_path / "bag", records, poses), tmp_path / "mine.edrnet"
    options = "--minutes", 0.9, "--threads", 1, "--labels", tmp_path / "labels", "--json"
    said = json.loads(edrnet("adapt", bag, "-o", model, *options))
    assert said["poses"] == ["TF or odometry" if poses else "LiDAR odometry"]
    assert said["better"]
    assert said["labelled_share"] == 1
    assert 40 < clock.now <= 54
    assert {path.name for path in (tmp_path / "mine.edrnet.report").iterdir()} == {
        MANIFEST,
        "report.json",
        *(f"frame_{n}.png" for n in (1, 2, 3)),
    }
    before, after = (true_error(bag, records, each, first=48) for each in (completer, Completer(model)))
    assert after["mae_mm"] < before["mae_mm"]

    scores = json.loads(edrnet("evaluate", tmp_path / "labels", "--model", model, "--json"))["scores"]
    assert scores[str(model)]["mae_mm"] == pytest.approx(said["scores"]["after"]["mae_mm"], rel=0.02)


def test_an_interrupted_run_goes_on_and_a_worse_model_is_not_saved(edrnet, bag, clock, tmp_path, monkeypatch):
    def mislabelled(samples, inputs):
        return to_batch([replace(sample, ground_truth=0.8 * sample.ground_truth) for sample in samples], inputs)

    to_batch, model = data.to_batch, tmp_path / "mine.edrnet"
    monkeypatch.setattr(data, "to_batch", mislabelled)
    monkeypatch.setattr(tuning, "CHECKPOINT_SECONDS", 2)
    model.write_bytes(SHIPPED["edrnet-rt"].read_bytes())
    command = ["adapt", str(bag), str(bag), "-o", str(model), "--minutes", "0.2", "--threads", "1", "--overwrite"]
    clock.stop = 7
    assert main(command) == 130

    assert "interrupted run with other recordings" in edrnet(*command[:2], *command[3:], fails=True)
    clock.stop, clock.steps = None, 0
    assert "was not saved" in edrnet(*command, fails=True)
    said = json.loads((tmp_path / "mine.edrnet.report/report.json").read_text())
    assert (said["steps"], clock.steps, said["better"]) == (12, 7, False)
    assert model.read_bytes() == SHIPPED["edrnet-rt"].read_bytes()


def test_the_held_out_frames_are_apart_in_time(bag):
    with open_recording(bag) as recording:
        read = reading.read_adaptation_data(Inputs.find(recording), Settings(), 100, deadline=1)
    assert (len(read.training), len(read.held_out)) == (38, 12)
    assert read.held_out[0].stamp - read.training[-1].stamp > SECOND


def test_a_long_still_recording_is_sampled_throughout_and_scored_on_withheld_rings(tmp_path):
    def stand_still(index, messages):
        messages["/scan"] = replace(first["/scan"], header=messages["/scan"].header)

    first = {record.topic: record.message for record in rig_records(1)}
    with open_recording(make_bag(tmp_path / "bag", rig_records(240, stand_still))) as recording:
        read = reading.read_adaptation_data(Inputs.find(recording), Settings(), 60, deadline=1)
    assert len(read.training) + len(read.held_out) <= 60
    assert read.last > 160
    sample = read.held_out[0].validation_sample()
    assert not read.held_out[0].is_labelled
    assert sample.ground_truth.any()
    assert not (sample.ground_truth * sample.sparse).any()


@pytest.mark.parametrize(
    ("frames", "edit", "options", "cause"),
    [
        (39, lambda index, messages: None, [], "too short"),
        (40, lambda index, messages: messages.pop("/tf_static", None), [], "no transform"),
        (3, lambda index, messages: None, ["--model", "classical"], "no weights"),
        (3, lambda index, messages: None, ["--model", "~no-such-user"], "There is no model"),
    ],
)
def test_refusals_give_the_reason_and_leave_nothing(edrnet, tmp_path, frames, edit, options, cause):
    bag = make_bag(tmp_path / "bag", rig_records(frames, edit))
    assert cause in edrnet("adapt", bag, "-o", tmp_path / "mine.edrnet", *options, fails=True)
    assert list(tmp_path.iterdir()) == [bag]


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        ({}, ""),
        ({"mae_mm": 119.5}, "at least 1% lower"),
        ({"mae_mm": 101}, "recording 2"),
        ({"rmse_mm": 501}, "RMSE"),
        ({"calibration_error": 0.1}, "confidence"),
    ],
)
def test_any_way_of_being_worse_is_an_objection(change, objection):
    before = {"mae_mm": 100, "rmse_mm": 500, "calibration_error": 0.02}
    said = report.objection([before, before], [before | {"mae_mm": 80}, before | change])
    assert objection in said
    assert bool(said) == bool(objection)


@pytest.mark.parametrize(
    "model", [str(ROOT / "test/fixtures/format2.edrnet"), "edrnet-small"], ids=["released", "small"]
)
def test_other_models_adapt(bag, tmp_path, model):
    settings = Settings(model=model, threads=1)
    with open_recording(bag) as recording:
        read = reading.read_adaptation_data(Inputs.find(recording), settings, 100, deadline=1)
    before = ModelFile.load(model)
    seconds = run.EXPORT_SECONDS + len(before.weights) / run.EXPORT_SPEED + 2.5 * STEP
    outcome = run.adapt([read], settings, run.Budget(0, seconds), tmp_path, None)
    after = ModelFile.load(tmp_path / run.CANDIDATE)
    assert (outcome.steps, after.manifest.architecture) == (3, before.manifest.architecture)
    assert after.weights != before.weights
    assert outcome.scores["after"]["mae_mm"] == pytest.approx(outcome.scores["before"]["mae_mm"], rel=0.2)
