"""What a release wrote still opens, and still gives the same results."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, depths_in, points_of, require

from edrnet_core import Completer
from edrnet_core.recordings import open_recording
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import prepare

FIXTURES = ROOT / "test/fixtures"
MODEL, CHECKPOINT = FIXTURES / "format2.edrnet", FIXTURES / "format2.ckpt"
FRAME, PREPARED, OUTPUTS = (dict(np.load(FIXTURES / f"{name}.npz")) for name in ("frame", "prepared", "drive_outputs"))


def assert_gives_the_released_result(model, backend):
    result = Completer(model, backend, precision="fp32").complete(FRAME["rgb"], FRAME["sparse"])
    np.testing.assert_allclose(result.depth, FRAME["depth"], rtol=1e-3)
    np.testing.assert_allclose(result.confidence, FRAME["confidence"], atol=1e-3)
    assert np.mean(result.valid == FRAME["valid"]) > 0.999


@pytest.mark.parametrize("name", PREPARED)
def test_prepared_inputs_are_unchanged(name):
    np.testing.assert_allclose(prepare(FRAME["rgb"], FRAME["sparse"], [name])[name], PREPARED[name], 1e-5, 1e-5)


@pytest.mark.parametrize(("name", "model"), [("format2", MODEL), ("classical", "classical")])
def test_the_pipeline_is_unchanged(edrnet, tmp_path, name, model):
    options = "--model", model, "--precision", "fp32", "--backend", "openvino"
    edrnet("complete", FIXTURES / "drive.mcap", "-o", tmp_path / "out", *options)
    (depth,) = depths_in(tmp_path / "out").values()
    assert np.isclose(depth, OUTPUTS[f"{name}_depth"], rtol=1e-3, equal_nan=True).mean() > 0.995

    with open_recording(tmp_path / "out") as recording:
        obstacles = points_of(next(recording.read(["/edrnet/obstacles"])).message)
    expected = OUTPUTS[f"{name}_obstacles"]
    distances = np.linalg.norm(expected[:, None] - obstacles, axis=2).min(axis=1)
    assert len(obstacles) == pytest.approx(len(expected), rel=0.005)
    assert np.mean(distances < 0.001) > 0.995


def test_a_released_model_runs():
    assert_gives_the_released_result(MODEL, "openvino")


@pytest.mark.parametrize("source", [MODEL, CHECKPOINT], ids=["model", "checkpoint"])
def test_released_weights_load_and_export(edrnet, tmp_path, source):
    require("torch")
    assert_gives_the_released_result(source, "torch")
    edrnet("export", source, "-o", tmp_path / "new.edrnet")
    assert_gives_the_released_result(tmp_path / "new.edrnet", "openvino")


@pytest.mark.parametrize("name", ["edrnet-rt", "edrnet-rt-v1"])
def test_a_released_run_resumes(edrnet, tmp_path, name):
    require("torch")
    shutil.copy(CHECKPOINT, tmp_path / "last.ckpt")
    report = json.loads(edrnet("train", FIXTURES / "recipe.yaml", "-o", tmp_path, "--set", f"model={name}", "--json"))
    assert ModelFile.load(report["model"]).manifest.training["step"] == 252
    depth = Completer(report["model"], precision="fp32").complete(FRAME["rgb"], FRAME["sparse"]).depth
    assert np.median(np.abs(depth / FRAME["depth"] - 1)) < 1e-3, "two small steps on from the stored weights"
