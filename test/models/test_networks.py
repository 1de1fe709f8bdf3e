import json

import numpy as np
import pytest
from support import require

torch, onnx = require("torch"), require("onnx")

from fitting import fit

from edrnet_core import EdrnetError
from edrnet_core.models import create
from edrnet_core.models.cost import SIZES, traced_size
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.tensorrt.builder import build_engine
from edrnet_core.training import export
from edrnet_core.training.checkpoints import capture

SMALL = {"width": 8, "dfu_width": 16}
SWITCHES = [
    ("edrnet-rt", {}),
    ("edrnet-rt-v1+dfu1", {"dfu_width": 16, "canny": True, "sadrt": True, "inverted": True, "gated": True}),
    ("edrnet-small", {"width": 8}),
    ("edrnet+dfu2", SMALL),
    (
        "edrnet",
        {"width": 8, "edges": "sobel", "edges_at": "encoder1", "sadrt": False, "dropout": 0.1, "weight_norm": True},
    ),
    ("ednet-single+dfu1", SMALL | {"dfu_confidence": False, "dfu_adaptive": False}),
    ("ednet-dual+dfu3", SMALL | {"dfu_sizes": [3]}),
    ("lrru-mini", {}),
    ("lrru-mini+dfu1", {"dfu_width": 16}),
]


@pytest.mark.parametrize(("name", "config"), SWITCHES)
def test_every_parameter_gets_a_gradient_and_the_result_exports_and_builds(name, config, tmp_path, monkeypatch):
    require("tensorrt_rtx")
    monkeypatch.setattr(export, "CHECKED_SIZES", [(70, 130)])
    network, _, untouched = fit(name, config, steps=8)  # several, since stochastic depth drops blocks
    assert untouched == []
    assert export.export(capture(network), tmp_path / "model.edrnet") < export.TOLERANCE
    assert build_engine(ModelFile.load(tmp_path / "model.edrnet"), (352, 1216), "fp32")


@pytest.mark.parametrize(("edges", "place"), [("none", "encoder4"), ("prewitt", "decoder1"), ("canny", "decoder4")])
def test_edges_can_join_anywhere_or_not_at_all(edges, place):
    network, _, untouched = fit("edrnet", {"width": 8, "edges": edges, "edges_at": place, "survival": 1}, steps=3)
    assert untouched == []
    assert network.inputs[2:] == (edges,) * (edges != "none")


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("edrnet-rt", {}),
        ("edrnet", {"width": 8}),
        ("ednet-single+dfu1", SMALL),
        ("ednet-dual", {"width": 8}),
        ("lrru-mini", {}),
    ],
)
def test_each_family_learns(name, config):
    errors = fit(name, config, steps=50, size=(64, 64), rate=0.001 if name == "edrnet-rt" else 0.01)[1]
    assert np.mean(errors[-5:]) < 0.6 * errors[0]


@pytest.mark.parametrize("name", SIZES)
def test_the_table_of_sizes_is_what_tracing_gives(name):
    assert traced_size(name) == pytest.approx(SIZES[name][0], abs=0.0051)


def test_parameter_counts_are_within_a_tenth_of_the_papers(edrnet):
    for name, row in json.loads(edrnet("models", "--json")).items():
        # EDRNet's stated size contradicts its own Table A8, which adds up to about 58.6 M.
        if reported := 58.6 if name == "edrnet" else row["paper_parameters_m"]:
            assert row["parameters_m"] == pytest.approx(reported, rel=0.1), name


@pytest.mark.parametrize(
    ("name", "config", "cause"),
    [
        ("edrnet-rt", {"widths": [16, 24, 32, 64, 96]}, "edrnet-rt-v1"),
        ("edrnet+dfu4", {}, "no network"),
        ("edrnet", {"edges": "roberts"}, "canny"),
        ("edrnet", {"sadrt": "flase"}, "true or false"),
        ("lrru-mini", {"dfu_wdith": 8}, "width"),
    ],
)
def test_bad_names_and_switches_list_the_choices(name, config, cause):
    with pytest.raises(EdrnetError, match=cause):
        create(name, **config)
