import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from support import ROOT, box_scene, rings

from edrnet_core import Completer, EdrnetError
from edrnet_core.runtime.model_file import SHIPPED, ModelFile


def test_the_shipped_model_is_small_and_describes_itself(edrnet):
    assert SHIPPED["edrnet-rt"].stat().st_size < 4_000_000
    assert SHIPPED["edrnet-small"].stat().st_size < 20_000_000
    with zipfile.ZipFile(SHIPPED["edrnet-rt"]) as archive:
        assert archive.namelist() == ["manifest.json", "model.onnx", "weights.safetensors"]
    manifest = json.loads(edrnet("models", "edrnet-rt", "--json"))["edrnet-rt"]
    assert (manifest["format_version"], manifest["licence"]) == (3, "Apache-2.0")
    assert set(manifest["trained_for"]) >= {"size", "density", "range"}


def test_inference_needs_only_the_stored_graph(tmp_path, completer):
    model = ModelFile.load("edrnet-rt")
    replace(model, manifest=replace(model.manifest, architecture="since-removed")).save(tmp_path / "old.edrnet")
    rgb, depth = box_scene()
    actual = Completer(tmp_path / "old.edrnet", "openvino").complete(rgb, rings(depth))
    assert np.array_equal(actual.depth, completer.complete(rgb, rings(depth)).depth)


def test_a_model_of_format_1_runs_in_fp32(tmp_path):
    released = ROOT / "test/fixtures/format2.edrnet"
    reference = Completer(released, "openvino", precision="fp32")
    with zipfile.ZipFile(released) as new, zipfile.ZipFile(tmp_path / "old.edrnet", "w") as old:
        manifest = json.loads(new.read("manifest.json")) | {"format_version": 1}
        del manifest["int8_ranges"]
        for name in new.namelist():
            old.writestr(name, json.dumps(manifest) if name == "manifest.json" else new.read(name))
    completer, (rgb, depth) = Completer(tmp_path / "old.edrnet", "openvino"), box_scene()
    assert completer.backend.endswith("FP32")
    assert np.array_equal(completer.complete(rgb, rings(depth)).depth, reference.complete(rgb, rings(depth)).depth)


@pytest.mark.parametrize("field", ["format_version", "preprocessing_version"])
def test_a_model_from_a_later_release_asks_for_an_upgrade(tmp_path, field):
    model = ModelFile.load("edrnet-rt")
    replace(model, manifest=replace(model.manifest, **{field: 99})).save(tmp_path / "new.edrnet")
    with pytest.raises(EdrnetError, match="Upgrade EDRNet"):
        Completer(tmp_path / "new.edrnet")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:9000], lambda data: data[:9000] + bytes(9) + data[9009:], lambda _: b""]
)
def test_a_damaged_model_is_named(tmp_path, damage):
    (tmp_path / "model.edrnet").write_bytes(damage(SHIPPED["edrnet-rt"].read_bytes()))
    with pytest.raises(EdrnetError, match=r"model\.edrnet is damaged"):
        Completer(tmp_path / "model.edrnet")


def test_unknown_names_list_the_choices():
    with pytest.raises(EdrnetError, match="edrnet-rt, edrnet-small, classical"):
        Completer("edrnet-xl")
    with pytest.raises(EdrnetError, match="auto, tensorrt, openvino, torch"):
        Completer(backend="tpu")


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({}, ""),
        ({"density": [0.4, 0.5]}, "8.33% of its pixels"),
        ({"range": [0.5, 5]}, "median depth is 10.0 m"),
        ({"size": [960, 1280]}, "320×240, against 1280×960"),
    ],
)
def test_an_input_far_from_training_is_warned_of_once(tmp_path, caplog, change, finding):
    model = ModelFile.load("edrnet-rt")
    trained_for = {"size": [240, 320], "density": [0.05, 0.1], "range": [1, 80], "scale_free": False} | change
    replace(model, manifest=replace(model.manifest, trained_for=trained_for)).save(tmp_path / "model.edrnet")
    completer, (rgb, depth) = Completer(tmp_path / "model.edrnet", "openvino"), box_scene()
    for _ in range(2):
        completer.complete(rgb, rings(depth))
    assert [finding in record.message for record in caplog.records] == ([True] if finding else [])


@pytest.mark.parametrize("path", ["~no-such-user", "~no-such-user/m.edrnet", "~a\0b", "a\0b", "x" * 5000], ids=len)
def test_any_bad_path_is_a_missing_model(path):
    with pytest.raises(EdrnetError, match="There is no model"):
        ModelFile.load(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"licence"', "licence", "line"),
        ('"licence"', '"license"', "Did you mean licence"),
        ('"format_version"', '"version"', "lacks 'format_version'"),
        ('"density"', '"dense"', "lacks 'density'"),
        ('"range": [', '"range": ["near",', "range must be two numbers"),
        ('"outputs": [', '"outputs": [3,', "lists of names"),
    ],
)
def test_a_hand_edited_manifest_is_named_with_its_mistake(tmp_path, old, new, cause):
    with zipfile.ZipFile(SHIPPED["edrnet-rt"]) as source, zipfile.ZipFile(tmp_path / "edited.edrnet", "w") as edited:
        edited.writestr("manifest.json", source.read("manifest.json").decode().replace(old, new))
    with pytest.raises(EdrnetError, match=f"manifest.json in .* is not valid .*{cause}"):
        ModelFile.load(tmp_path / "edited.edrnet")


def test_a_manifest_that_does_not_fit_its_graph_is_named(tmp_path):
    model, (rgb, depth) = ModelFile.load("edrnet-rt"), box_scene()
    first, *others = model.manifest.inputs
    replace(model, manifest=replace(model.manifest, inputs=others)).save(tmp_path / "model.edrnet")
    with pytest.raises(EdrnetError, match=f"manifest's inputs lack .'{first}'"):
        Completer(tmp_path / "model.edrnet", "openvino", precision="fp32").complete(rgb, rings(depth))
