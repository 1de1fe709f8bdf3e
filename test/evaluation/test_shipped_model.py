"""What docs/model.md claims. Real frames only ever score the model."""

import csv
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import require

from edrnet_core import Completer
from edrnet_core.datasets import open_dataset
from edrnet_core.evaluation.scoring import evaluate
from edrnet_core.metrics import average, score
from edrnet_core.runtime.row_range import RowRange

SETS = ["kitti-64", "kitti-16", "kitti-rings", "nuscenes-rings", "ouster-rings", "vlp16-rings", "nyu-500"]
RELEASED_MAE = {  # mm, of release 0.1.0
    "astyx-rings": 1647,
    "kitti-16": 357,
    "kitti-64": 205,
    "kitti-rings": 525,
    "kitti-scenes-16": 568,
    "livox-3k": 313,
    "middlebury-rings": 32,
    "nuscenes-rings": 1565,
    "nyu-500": 60,
    "ouster-rings": 892,
    "vlp16-rings": 1051,
}
FOCAL_LENGTHS = {"kitti-16": 721, "nyu-500": 260}  # pixels


def shifted(rgb, pixels):
    return cv2.warpAffine(rgb, np.float32([[1, 0, pixels], [0, 1, pixels]]), rgb.shape[1::-1], borderMode=1)


SPOILERS = {
    "dark": lambda rgb, focal: rgb // 16 + np.random.default_rng(0).integers(0, 6, rgb.shape, np.uint8),
    "blurred": lambda rgb, focal: cv2.GaussianBlur(rgb, (0, 0), 5),
    "blown out": lambda rgb, focal: cv2.convertScaleAbs(rgb, alpha=6),
    "half a degree off": lambda rgb, focal: shifted(rgb, focal * np.radians(0.5) / 2**0.5),
}


def peers(real_data, name):
    rows = csv.DictReader((real_data / "peers.tsv").read_text().splitlines(), delimiter="\t")
    return {row["peer"]: {key: float(row[key]) for key in ("rmse_mm", "mae_mm")} for row in rows if row["set"] == name}


def scores_with(completer, real_data, name, change):
    dataset = open_dataset(real_data / "completion" / name)
    samples = (replace(each, rgb=change(each.rgb)) for each in map(dataset.__getitem__, range(len(dataset))))
    return average([score(completer.complete(each.rgb, each.sparse).depth, each.ground_truth) for each in samples])


@pytest.fixture(scope="module")
def all_sets(completer, real_data):
    """Each model's scores, by the set."""
    completers = {"edrnet-rt": completer, "edrnet-small": Completer("edrnet-small", "openvino")}
    return {name: evaluate(completers, open_dataset(real_data / "completion" / name), [score]) for name in RELEASED_MAE}


def test_on_kitti_it_knows_when_it_is_wrong(edrnet, real_data):
    scores = json.loads(edrnet("evaluate", real_data / "completion/kitti-64", "--json"))["scores"]
    ours = scores["edrnet-rt"]
    assert ours["calibration_error"] <= 0.05
    assert ours["valid_share"] >= 0.95
    assert ours["gross_share_of_valid"] <= ours["gross_share"] / 2
    assert scores["classical"]["mae_mm"] <= 267, "IP-Basic's own score"


def test_on_kitti_they_are_accurate(all_sets):
    assert all(scores["rmse_mm"] <= 1.05 * 789 for scores in all_sets["kitti-64"].values()), (
        "789 is the released model's"
    )
    assert all_sets["kitti-64"]["edrnet-small"]["mae_mm"] <= 208


@pytest.mark.parametrize(("model", "most"), [("edrnet-rt", 1.0), ("edrnet-small", 0.95)])
def test_it_is_as_accurate_as_the_released_model(all_sets, model, most):
    ratios = [all_sets[name][model]["mae_mm"] / mae for name, mae in RELEASED_MAE.items()]
    assert np.exp(np.log(ratios).mean()) <= most
    assert max(ratios) <= 1.05


@pytest.mark.parametrize("model", ["edrnet-rt", "edrnet-small"])
def test_over_all_sets_most_depth_is_usable_and_little_is_wrong(all_sets, model):
    assert np.mean([scores[model]["usable"] for scores in all_sets.values()]) >= 0.77
    assert np.mean([scores[model]["wrong"] for scores in all_sets.values()]) <= 0.018


@pytest.mark.parametrize("name", SETS[1:])
def test_it_beats_every_peer_on_other_rigs(completer, real_data, name):
    ours = scores_with(completer, real_data, name, lambda rgb: rgb)
    assert all(ours[key] < value for peer in peers(real_data, name).values() for key, value in peer.items())


@pytest.mark.parametrize("name", SETS)
def test_int8_and_row_ranges_cost_less_than_a_hundredth(completer, reference, real_data, monkeypatch, name):
    fast = scores_with(completer, real_data, name, lambda rgb: rgb)
    monkeypatch.setattr(RowRange, "around", lambda first, last, height: RowRange(0, height, height))
    exact = scores_with(reference, real_data, name, lambda rgb: rgb)
    assert all(fast[key] <= 1.01 * exact[key] for key in ("rmse_mm", "mae_mm"))


@pytest.mark.parametrize("name", FOCAL_LENGTHS)
def test_the_image_earns_its_place(completer, real_data, name):
    real, grey = (
        scores_with(completer, real_data, name, each) for each in (lambda rgb: rgb, lambda rgb: rgb * 0 + 128)
    )
    assert grey["rmse_mm"] >= 1.1 * real["rmse_mm"]


@pytest.mark.parametrize("name", FOCAL_LENGTHS)
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_spoilt_image_leaves_it_no_worse_than_interpolation(completer, real_data, name, spoiler):
    ours = scores_with(completer, real_data, name, lambda rgb: SPOILERS[spoiler](rgb, FOCAL_LENGTHS[name]))
    assert all(ours[key] <= value for key, value in peers(real_data, name)["linear"].items())


@pytest.mark.parametrize("spacing", [6, 20])
@pytest.mark.parametrize("floor", [True, False])
def test_shadows_paint_and_posters_do_not_become_shapes(completer, spacing, floor):
    rng, rgb = np.random.default_rng(0), np.full((240, 320, 3), 130, np.uint8)
    for left, top, width, height in rng.integers((0, 0, 4, 4), (320, 240, 90, 60), (25, 4)):
        rgb[top : top + height, left : left + width] = rng.integers(0, 256, 3)
    depth = np.tile(1 / np.linspace(0.08, 0.5 if floor else 0.08, 240, dtype=np.float32)[:, None], 320)
    sparse = np.zeros_like(depth)
    sparse[::spacing, ::2] = depth[::spacing, ::2]
    result = completer.complete(rgb, sparse)
    errors = np.abs(result.depth / depth - 1)[result.valid]
    assert result.valid.mean() > 0.8
    assert np.percentile(errors, 99) < 0.05


def test_a_close_person_is_not_seen_through_from_any_camera_position(completer):
    require("numba")
    from edrnet_core.evaluation import safety
    from edrnet_core.pipeline.process import process

    measure, counts = safety._published_behind("person"), []
    for index in range(75, 165, 5):  # the people of a whole `edrnet safety`
        trial = safety._close_person(index, np.random.default_rng([0, index, safety._STREAM]))
        counts.append(measure(trial, process(trial.frame, trial.scans, completer), None)["person"])
    seen_through, pixels = np.sum(counts, axis=0)
    assert seen_through <= 0.01 * pixels


def test_it_invents_no_obstacles_and_loses_none(edrnet):
    require("numba")
    scores = json.loads(edrnet("safety", "--scenes", 12, "--json"))
    ours = scores["edrnet-rt"]
    assert ours["invented"] <= 0.001
    assert ours["returns_marked"] == ours["poles_marked"] == 1
    assert ours["floor_cells_marked"] == ours["low_box_as_floor"] == 0
    assert ours["completed"] > 0.05
    assert ours["floor_published"] > 0.9
    assert ours["close_person_as_floor"] <= 0.01
    assert ours["black_box_as_background"] < scores["classical"]["black_box_as_background"]
    assert ours["floor_unevenness_mm"] < 5
