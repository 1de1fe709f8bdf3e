import json

import numpy as np
import pytest
from support import make_bag, rig_records

from edrnet_core.evaluation.folder import Sample, write_sample
from edrnet_core.evaluation.metrics import score
from edrnet_core.recordings.pictures import write_rgb


def test_metrics_match_a_hand_calculation():
    scores = score(np.array([2.0, 1.0, 9.0]), np.array([1.0, 4.0, 0.0]))
    expected = {
        "rmse_mm": 1000 * 5**0.5,
        "mae_mm": 2000,
        "irmse_per_km": (0.5 * (500**2 + 750**2)) ** 0.5,
        "imae_per_km": 625,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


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
    assert (
        {"decode cloud", "project", "complete", "coloured cloud", "total"}
        <= report["stages"].keys()
        == report["classical"].keys()
    )
    assert report["rate_hz"] == pytest.approx(1000 / report["stages"]["total"]["median_ms"])
