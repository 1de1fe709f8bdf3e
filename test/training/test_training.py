import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
from support import CAMERA, ROOT, box_scene, require, rings

torch = require("torch")

import safetensors.torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from edrnet_core import Completer, EdrnetError
from edrnet_core.datasets import Sample
from edrnet_core.datasets.folder import write_sample
from edrnet_core.models.weights import restore
from edrnet_core.runtime.model_file import SHIPPED, ModelFile
from edrnet_core.training import ablation
from edrnet_core.training.data import TrainingData
from edrnet_core.training.distributed import World
from edrnet_core.training.learner import learning_rate
from edrnet_core.training.recipe import SHIPPED_RECIPES, Recipe
from edrnet_core.training.replay import replayed
from edrnet_core.training.simulated import favour_foreground
from edrnet_core.training.trainer import Trainer

ALONE = World(torch.device("cpu"))
TINY = {"crop": [64, 64], "batch_size": 4, "steps": 4, "model_config.width": 4, "model_config.dfu_width": 8}


def as_options(overrides):
    return ["--set", *(f"{name}={value}" for name, value in overrides.items())]


def weights_of(path):
    return safetensors.torch.load(ModelFile.load(path).weights)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three validation frames, which two processes cannot share evenly."""
    root = tmp_path_factory.mktemp("data")
    for index in range(9):
        rgb, depth = box_scene(2 + index / 2, 9 + index, CAMERA.resized(96, 80))
        write_sample(root / ("train" if index < 6 else "val"), f"{index}", Sample(rgb, rings(depth, 3), depth))
    return root


@pytest.fixture(scope="module")
def first_stage(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    Trainer(Recipe.load("ednet-kitti", TINY, {"data": str(data)}), folder, ALONE, 1).run()
    return folder / "best.ckpt"


def test_recipes_follow_the_papers_schedules():
    edrnet, dfu = Recipe.load("edrnet-kitti"), Recipe.load("dfu-nyu")
    assert [learning_rate(edrnet, epoch / 100) * 1000 for epoch in (0, 49.9, 50.1, 95)] == [1, 1, 0.5, 1 / 32]
    assert [learning_rate(dfu, epoch / 35) * 1000 for epoch in (4.9, 5.1, 34)] == [1, 0.5, 1 / 64]
    assert (dfu.batch_size, dfu.loss, dfu.weight_decay, dfu.points, dfu.freeze_trunk) == (8, "l1_l2", 1e-6, 500, True)
    assert all(Recipe.load(name).model for name in SHIPPED_RECIPES)


def test_recipes_build_on_one_another_and_must_name_a_model(tmp_path):
    (tmp_path / "mine.yaml").write_text("base: edrnet-nyu\nlearning_rate: 1e-4")
    recipe = Recipe.load(str(tmp_path / "mine.yaml"), {"model_config.width": 8})
    assert (recipe.learning_rate, recipe.model_config) == (1e-4, {"dropout": 0.1, "weight_norm": True, "width": 8})
    (tmp_path / "mine.yaml").write_text("")
    with pytest.raises(EdrnetError, match="names no model"):
        Recipe.load(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_is_what_its_recipe_describes(name):
    mix = {"real frames": {"edrnet-rt": 0.12, "edrnet-small": 0.15}[name]}
    training, recipe = ModelFile.load(name).manifest.training, Recipe.load(name, {"mix": mix})
    assert (training["recipe"], training["step"]) == (recipe.essentials(), recipe.steps)


def test_edrnet_small_starts_from_the_default_and_leaves_that_stage_as_it_is(tmp_path):
    tiny = {"view_size": [64, 64], "crop": [64, 64], "pool": 8, "steps": 2, "validation_frames": 1}
    Trainer(Recipe.load("edrnet-small", tiny), tmp_path, ALONE, 1).run()
    first_stage = restore(ModelFile.load(tmp_path / "best.ckpt")).backbone.first_stage.state_dict()
    default = restore(ModelFile.load("edrnet-rt")).state_dict()
    assert all(torch.equal(first_stage[name], weights) for name, weights in default.items())


def test_edrnet_small_refuses_an_untrained_first_stage(tmp_path):
    with pytest.raises(EdrnetError, match="--init edrnet-rt"):
        Trainer(Recipe.load("edrnet-rt", {"model": "edrnet-small"}), tmp_path, ALONE, 1)


def test_another_loss_does_not_inherit_the_settings_of_the_first():
    assert Recipe.load("edrnet-rt", {"loss": "l1"}).loss_config == {}
    assert Recipe.load("edrnet-rt", {"loss_config.alpha": 0, "loss": "composite"}).loss_config == {"alpha": 0}


@pytest.mark.parametrize("indoors", [True, False])
def test_labels_grow_objects_a_little_and_never_fill_the_sky_or_glass(indoors):
    depth = np.full((24, 24), 10, np.float32)
    depth[8:16, 8:16], depth[:5], depth[-2:] = 2, np.inf, 0
    labels = favour_foreground(depth, indoors)
    rows, columns = np.nonzero(labels == 2)
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == ((8, 10) if indoors else (10, 12))
    assert set(np.unique(labels)) == {0, 2, 10, np.inf}
    assert np.isinf(labels[0]).all()
    assert not labels[-2:].any()


def test_train_from_the_simulator_then_export_then_complete(edrnet, tmp_path):
    tiny = {
        "views": 4,
        "view_size": [96, 128],
        "crop": [64, 96],
        "steps": 4,
        "validation_frames": 2,
        "validate_every": 2,
    }
    edrnet("train", "edrnet-rt", "-o", tmp_path, *as_options(tiny))
    edrnet("export", tmp_path / "best.ckpt", "-o", tmp_path / "again.edrnet")
    rgb, depth = box_scene()
    checkpoint, model = (
        Completer(tmp_path / "best.ckpt"),
        Completer(tmp_path / "again.edrnet", "openvino", precision="fp32"),
    )
    assert checkpoint.backend.startswith("torch")
    assert np.allclose(checkpoint.complete(rgb, rings(depth)).depth, model.complete(rgb, rings(depth)).depth, rtol=1e-3)
    with pytest.raises(EdrnetError, match="edrnet export"):
        Completer(tmp_path / "last.ckpt", "openvino")

    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    errors = [event.value for event in board.Scalars("validation/rmse_mm")]
    assert (len(board.Scalars("training/loss")), len(errors), len(board.Images("validation/0"))) == (4, 2, 2)
    assert ModelFile.load(tmp_path / "model.edrnet").manifest.training["best"]["rmse_mm"] == pytest.approx(min(errors))


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_a_resumed_run_ends_with_the_same_weights(data, tmp_path, monkeypatch, precision):
    changes = {"data": str(data), "model": "lrru-mini", "precision": precision, "steps": 2, "batch_size": 1}
    recipe, save = Recipe.load("lrru-kitti", TINY, changes, {"checkpoint_every": 1}), Trainer.save
    Trainer(recipe, tmp_path / "whole", ALONE, 1).run()

    def save_and_stop(trainer, name):
        save(trainer, name)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            Trainer(recipe, tmp_path / "broken", ALONE, 1).run()
    resumed = Trainer(recipe, tmp_path / "broken", ALONE, 1)
    assert resumed.step == 1
    resumed.run()
    assert ModelFile.load(tmp_path / "broken/last.ckpt") == ModelFile.load(tmp_path / "whole/last.ckpt")
    with pytest.raises(EdrnetError, match="another seed"):
        Trainer(replace(recipe, seed=1), tmp_path / "whole", ALONE)


def test_replay_uses_each_sample_several_times_and_resumes_with_the_same_batches():
    def fresh(first):
        for number in count(first):
            loaded.append(number)
            yield {"sparse": torch.arange(4.0 * number, 4 * number + 4).reshape(4, 1, 1, 1)}

    recipe, loaded = Recipe(reuse=3, pool=16), []
    whole = [batch["sparse"] for batch in islice(replayed(fresh, 4, 0, recipe, ALONE.device), 30)]
    assert loaded == list(range(10))
    assert whole[-1].min() >= 40 - 16
    resumed = [batch["sparse"] for batch in islice(replayed(fresh, 4, 20, recipe, ALONE.device), 10)]
    assert torch.equal(torch.cat(resumed), torch.cat(whole[20:]))


def test_a_recipe_mixes_a_folder_into_the_simulator_and_stores_no_path(data):
    small = {"view_size": [64, 64], "crop": [64, 64], "samples_per_view": 64}
    recipe = Recipe.load("edrnet-rt", small, {"mix": {str(data): 0.25}})
    samples = map(TrainingData(recipe, 1).sample, range(120))
    assert np.mean([sample.unobserved is None for sample in samples]) == pytest.approx(0.25, abs=0.1)
    assert str(data) not in repr(recipe.essentials())


def test_progress_reaches_a_redirected_log(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("edrnet_core.training.trainer.REPORT_SECONDS", 0)
    Trainer(Recipe.load("ednet-kitti", TINY, {"data": str(data)}), tmp_path, ALONE, 1).run()
    assert "step 3 of 4, loss" in capsys.readouterr().err


def test_accumulation_keeps_the_global_batch(data, tmp_path):
    gradients = []
    for device_batch_size in (4, 3):
        recipe = Recipe.load(
            "ednet-kitti", TINY, {"data": str(data), "device_batch_size": device_batch_size, "steps": 1}
        )
        trainer = Trainer(recipe, tmp_path / str(device_batch_size), ALONE, 1)
        trainer.network.eval().train = trainer.network.backbone.train = lambda *_: (
            None
        )  # batch norm sees one pass at a time
        trainer.run()
        gradients.append(torch.cat([parameter.grad.flatten() for parameter in trainer.learnable]))
    assert trainer.passes == 2
    assert torch.allclose(*gradients, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("recipe", ["ednet-kitti", "dfu-kitti"])
def test_two_processes_give_what_one_does(edrnet, data, first_stage, tmp_path, recipe):
    second_stage = ["--init", first_stage, "--set", "model=ednet-single+dfu1"] if recipe == "dfu-kitti" else []
    options = [recipe, "--data", data, "--threads", 1, "--json", *as_options(TINY), *second_stage]
    alone = json.loads(edrnet("train", *options, "-o", tmp_path / "one"))["validation"]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port=29731",
    ]
    command = [*torchrun, "-m", "edrnet_core", "train", *map(str, options), "-o", tmp_path / "two"]
    together = json.loads(subprocess.check_output(command, cwd=ROOT, timeout=300))["validation"]
    assert together == pytest.approx(alone, rel=2e-3, abs=1e-3)

    scored = json.loads(edrnet("evaluate", data, "--model", tmp_path / "two/best.ckpt", "--json"))["scores"]
    assert next(iter(scored.values()))["rmse_mm"] == pytest.approx(together["rmse_mm"], rel=1e-3)
    if second_stage:
        before, after = weights_of(first_stage), weights_of(tmp_path / "two/last.ckpt")
        assert all(torch.equal(value, after[key]) for key, value in before.items() if key.startswith("trunk."))


def test_a_damaged_frame_does_not_end_a_run(data, tmp_path, caplog):
    shutil.copytree(data / "train", tmp_path / "data/train")
    (tmp_path / "data/train/groundtruth_depth/2.png").write_bytes(b"")
    trainer = Trainer(Recipe.load("ednet-kitti", TINY, {"data": str(tmp_path / "data")}), tmp_path / "run", ALONE, 1)
    assert trainer.run()["rmse_mm"] > 0
    assert "2.png is damaged" in caplog.text
    assert [entry.name for entry in trainer.data.validation.entries] == ["5"]


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(edrnet, data, tmp_path):
    options = as_options(TINY | {"learning_rate": 1e30, "checkpoint_every": 1, "validate_every": 9})
    assert "not finite at step 2" in edrnet(
        "train", "ednet-kitti", "--data", data, "-o", tmp_path, *options, fails=True
    )
    assert ModelFile.load(tmp_path / "last.ckpt").manifest.training["step"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "edrnet-kitti"),
        (["dfu-kitti"], "--init"),
        (["dfu-kitti", "--init", "edrnet-rt"], "same model and model_config"),
        (["ednet-kitti", "--set", "crop=[512,512]"], "smaller than the crop"),
        (["ednet-kitti", "--set", "lines=[20]"], "64, 32, 16, 8, 4"),
        (["ednet-kitti", "--set", "mix={a: 0.7, b: 0.7}"], "adding up to at most 1"),
        (["ednet-kitti", "--set", "stepz=1"], "Did you mean steps"),
        (["ednet-kitti", "--data", ROOT / "config"], "proj_depth"),
    ],
)
def test_bad_requests_name_their_cause(edrnet, data, tmp_path, arguments, cause):
    name, *rest = arguments
    assert cause in edrnet("train", name, "--data", data, "-o", tmp_path, *as_options(TINY), *rest, fails=True)


def test_an_ablation_trains_both_stages_and_repeats_no_run(edrnet, data, tmp_path, monkeypatch):
    variants = dict(list(ablation.STUDIES["dfu"]["variants"].items())[:2])
    monkeypatch.setitem(ablation.STUDIES["dfu"], "variants", variants)
    command = ["ablate", "dfu", "--data", data, "--seeds", 2, "-o", tmp_path, *as_options(TINY | {"steps": 1})]
    table = edrnet(*command)
    assert "dfu: plain guidance" in table
    assert len(list(tmp_path.iterdir())) == 4
    monkeypatch.setattr(ablation, "Trainer", None)
    assert edrnet(*command) == table


def test_no_effect_is_claimed_within_the_noise_between_seeds():
    assert ablation.compare_errors([98, 108, 103], [100, 110, 120]) == "within noise"
    assert ablation.compare_errors([50, 51, 52], [100, 101, 102]) == "better"
    assert ablation.compare_errors([50], [100]) == "needs more seeds"


@pytest.mark.parametrize("command", [("train", "edrnet-rt"), ("ablate", "real-time")])
def test_data_in_the_home_of_an_unknown_user_is_a_missing_folder(edrnet, tmp_path, command):
    assert "is not a folder" in edrnet(*command, "--data", "~no-such-user", "-o", tmp_path, fails=True)
