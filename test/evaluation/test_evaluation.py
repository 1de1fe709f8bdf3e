import json
import shutil

import numpy as np
import pytest
from support import box_scene, make_bag, require, rig_records, rings

from edrnet_core import Completion
from edrnet_core.datasets import Sample
from edrnet_core.datasets.folder import write_sample
from edrnet_core.evaluation.reliability import Reliability, published
from edrnet_core.image_files import read_depth, write_rgb
from edrnet_core.metrics import score, ssim_map, structure


def test_metrics_match_a_hand_calculation():
    scores = score(np.array([2.0, 1.0, 9.0]), np.array([1.0, 4.0, 0.0]))
    expected = {
        "rmse_mm": 1000 * 5**0.5,
        "mae_mm": 2000,
        "irmse_per_km": (0.5 * (500**2 + 750**2)) ** 0.5,
        "imae_per_km": 625,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_ratio_metrics_match_a_hand_calculation():
    scores = score(np.array([1.2, 2 / 1.5, 3 * 1.9, 4 * 2.0]), np.array([1.0, 2, 3, 4]))
    assert [scores[f"delta{n}"] for n in (1, 2, 3)] == [0.25, 0.5, 0.75]
    assert scores["rel"] == pytest.approx((0.2 + 1 / 3 + 0.9 + 1) / 4)
    assert scores["r2"] == pytest.approx(1 - (0.2**2 + (2 / 3) ** 2 + 2.7**2 + 4**2) / 5)


def test_ssim_matches_its_definition_in_one_window():
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 11, 11))
    weights = np.exp(-np.square(np.mgrid[-5:6, -5:6]).sum(0) / (2 * 1.5**2)).ravel()
    (var_a, covariance), (_, var_b) = np.cov(a.ravel(), b.ravel(), aweights=weights, bias=True)
    mean_a, mean_b = (np.average(plane.ravel(), weights=weights) for plane in (a, b))
    c1, c2 = (0.01 * b.max()) ** 2, (0.03 * b.max()) ** 2
    expected = (2 * mean_a * mean_b + c1) * (2 * covariance + c2) / (mean_a**2 + mean_b**2 + c1) / (var_a + var_b + c2)
    assert ssim_map(a, b)[5, 5] == pytest.approx(expected)


def test_structure_ignores_pixels_without_truth_and_edge_ssim_ignores_an_offset():
    depth = box_scene()[1]
    truth = rings(depth, 3)
    assert structure(np.where(truth > 0, depth, 50), truth) == pytest.approx({"ssim": 1, "edge_ssim": 1})
    shifted = structure(depth + 4, truth)
    assert shifted["ssim"] < 0.95
    assert shifted["edge_ssim"] == pytest.approx(1)


def test_pictures_and_a_submission(edrnet, tmp_path):
    require("matplotlib")
    rgb, depth = box_scene()
    write_sample(tmp_path / "set", "box", Sample(rgb, rings(depth, 3), depth))
    edrnet("evaluate", tmp_path / "set", "--pictures", tmp_path / "pictures")
    charts = {"error_by_range", "error_by_lines", "predicted_against_true", "reliability", "features", "box"}
    assert {path.stem for path in (tmp_path / "pictures").rglob("*.png")} == charts

    shutil.rmtree(tmp_path / "set/groundtruth_depth")
    assert "--submission" in edrnet("evaluate", tmp_path / "set", fails=True)
    edrnet("evaluate", tmp_path / "set", "--submission", tmp_path / "submission")
    submitted = read_depth(tmp_path / "submission/box.png")
    assert submitted.min() > 0
    assert np.median(np.abs(submitted - depth)) < 0.05


def test_scores_are_averaged_over_images_and_folder_faults_are_named(edrnet, tmp_path):
    assert "groundtruth_depth/NAME.png" in edrnet("evaluate", tmp_path, fails=True)
    for name, side, truth in (("small", 8, 3.0), ("large", 64, 5.0)):
        flat = np.ones((side, side), np.float32)
        write_sample(tmp_path, name, Sample(np.zeros((side, side, 3), np.uint8), 2 * flat, truth * flat))
    scores = json.loads(edrnet("evaluate", tmp_path, "--json"))["scores"]
    assert list(scores) == ["edrnet-rt", "classical"]
    assert scores["classical"]["rmse_mm"] == pytest.approx(2000)

    write_rgb(tmp_path / "velodyne_raw/small.png", np.ones((8, 8, 3), np.uint8))
    assert "16-bit" in edrnet("evaluate", tmp_path, fails=True)
    (tmp_path / "velodyne_raw/small.png").unlink()
    assert "small.png is missing" in edrnet("evaluate", tmp_path, fails=True)


@pytest.mark.parametrize("recorded", [False, True])
def test_bench_reports_every_stage_beside_classical(edrnet, tmp_path, recorded):
    source = [make_bag(tmp_path / "bag", rig_records())] if recorded else ["--size", "320x240"]
    report = json.loads(edrnet("bench", *source, "--frames", 3, "--json"))
    assert report["frame"].startswith("320×240")
    assert 0 < report["outside_network"]["median_ms"] < report["stages"]["total"]["median_ms"]
    assert report["ip_basic"]["median_ms"] > 0
    assert (
        {"complete", "obstacles", "depth image", "coloured cloud", "total"}
        <= report["stages"].keys()
        == report["classical"].keys()
    )
    assert report["rate_hz"] == pytest.approx(1000 / report["stages"]["total"]["median_ms"])


def test_reliability_has_known_answers():
    depth, confidence = np.float32([[1, 1, 1, 1.07, 2, 9]]), np.float32([[1, 0.9, 0.25, 0.25, 0.25, 1]])
    reliability = Reliability()
    reliability.add(Completion(depth, confidence, confidence > 0.5), ground_truth=np.float32([[1, 1, 1, 1, 1, 0]]))
    assert reliability.scores() == pytest.approx(
        {
            "calibration_error": 2 / 5 * 0.05 + 3 / 5 * (1 / 3 - 0.25),
            "valid_share": 2 / 5,
            "gross_share": 1 / 5,
            "gross_share_of_valid": 0,
        }
    )


def test_usable_and_wrong_count_only_published_pixels_with_ground_truth():
    depth, valid = np.float32([[1.04, 1, 1.07, 1.2, 2, 9]]), np.array([[1, 0, 1, 1, 0, 1]], bool)
    scores = published(Completion(depth, np.ones_like(depth), valid), np.float32([[1, 1, 1, 1, 1, 0]]))
    assert scores == pytest.approx({"usable": 1 / 5, "wrong": 1 / 5})
