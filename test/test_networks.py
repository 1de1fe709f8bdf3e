import json

import numpy as np
import pytest
from support import require

torch, onnx = require("torch"), require("onnx")

from edrnet_core import Completer, EdrnetError
from edrnet_core.datasets import Sample
from edrnet_core.models import create, names
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.probes import probe_frame
from edrnet_core.runtime.tensorrt.builder import build_engine
from edrnet_core.training import export
from edrnet_core.training.checkpoints import capture
from edrnet_core.training.data import to_batch
from edrnet_core.training.losses import Objective

SMALL = {"width": 8, "dfu_width": 16}
SWITCHES = [
    ("edrnet-rt", {}),
    ("edrnet-rt+dfu1", {"dfu_width": 16, "canny": True, "sadrt": True, "inverted": True, "gated": True}),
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


def fit(name, config, steps, size=(128, 128), rate=0.01):
    """Trains on one frame. Returns the network, its errors, and the parameters that never had a gradient."""
    torch.manual_seed(0)
    network, (rgb, truth) = create(name, **config), probe_frame(*size)
    sparse = truth * (np.random.default_rng(0).random(size) < 0.3)
    batch = to_batch(
        [Sample(rgb, sparse, truth), Sample(rgb[:, ::-1], sparse[:, ::-1] / 2, truth[:, ::-1] / 2)], network.inputs
    )
    optimizer, errors, untouched = torch.optim.Adam(network.parameters(), rate), [], dict(network.named_parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        outputs = network(batch)
        Objective("l1", {})(outputs, batch).backward()
        optimizer.step()
        errors.append((outputs["depth"] - batch["truth"])[batch["truth"] > 0].abs().mean().item())
        untouched = {key: value for key, value in untouched.items() if not value.grad.abs().sum() > 0}
    return network, errors, list(untouched)


@pytest.mark.parametrize(("name", "config"), SWITCHES)
def test_every_parameter_gets_a_gradient_and_the_result_exports_and_builds(name, config, tmp_path, monkeypatch):
    require("tensorrt_rtx")
    monkeypatch.setattr(export, "CHECKED_SIZES", [(70, 130)])
    network, _, untouched = fit(name, config, steps=8)  # several, since stochastic depth drops blocks
    assert untouched == []
    assert export.export(capture(name, network), tmp_path / "model.edrnet") < export.TOLERANCE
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


@pytest.mark.parametrize("name", [*names()[1:], "lrru-base+dfu3"])
def test_each_full_size_network_exports_builds_and_completes(name, tmp_path, monkeypatch):
    require("tensorrt_rtx")
    monkeypatch.setattr(export, "CHECKED_SIZES", [(70, 100)])
    export.export(capture(name, fit(name, {}, steps=1, size=(64, 64), rate=1e-4)[0]), tmp_path / "model.edrnet")
    assert build_engine(ModelFile.load(tmp_path / "model.edrnet"), (352, 1216), "fp16")
    result = Completer(tmp_path / "model.edrnet", "openvino").complete(*probe_frame(45, 70))
    assert result.depth.shape == result.confidence.shape == (45, 70)
    assert 0 < result.depth.min() <= result.depth.max() < np.inf
    (tmp_path / "model.edrnet").unlink()


def test_parameter_counts_are_within_a_tenth_of_the_papers(edrnet):
    for name, row in json.loads(edrnet("models", "--json")).items():
        # EDRNet's stated size contradicts its own Table A8, which adds up to about 58.6 M.
        if reported := 58.6 if name == "edrnet" else row["paper_parameters_m"]:
            assert row["parameters_m"] == pytest.approx(reported, rel=0.1), name


@pytest.mark.parametrize(
    ("name", "config", "cause"),
    [
        ("edrnet+dfu4", {}, "no network"),
        ("edrnet", {"edges": "roberts"}, "canny"),
        ("edrnet", {"sadrt": "flase"}, "true or false"),
        ("lrru-mini", {"dfu_wdith": 8}, "width"),
    ],
)
def test_bad_names_and_switches_list_the_choices(name, config, cause):
    with pytest.raises(EdrnetError, match=cause):
        create(name, **config)


@pytest.mark.parametrize("size", [(375, 1242), (1600, 1400)])
def test_the_shipped_graph_and_weights_agree(reference, size):
    frame = probe_frame(*size)
    difference = Completer(backend="torch").complete(*frame).depth / reference.complete(*frame).depth - 1
    assert np.abs(difference).mean() < 1e-4


def test_the_shipped_graph_is_standard_opset_17():
    graph = onnx.load_model_from_string(ModelFile.load("edrnet-rt").graph)
    assert [(entry.domain, entry.version) for entry in graph.opset_import] == [("", 17)]
    assert {node.op_type for node in graph.graph.node} <= export.ALLOWED_OPERATORS


@pytest.mark.parametrize("headroom", [1, 100])
def test_export_allows_int8_only_where_it_agrees_with_fp32(tmp_path, monkeypatch, headroom):
    measure = export.measure_ranges
    widened = lambda *call: {name: [headroom * end for end in ends] for name, ends in measure(*call).items()}  # noqa: E731
    monkeypatch.setattr(export, "measure_ranges", widened)
    export.export(ModelFile.load("edrnet-rt"), tmp_path / "model.edrnet")
    assert bool(ModelFile.load(tmp_path / "model.edrnet").manifest.int8_ranges) == (headroom == 1)


def test_export_refuses_a_graph_that_differs_from_pytorch(tmp_path, monkeypatch):
    to_onnx = export.to_onnx
    monkeypatch.setattr(export, "to_onnx", lambda network: to_onnx(create("edrnet-rt").eval()))
    with pytest.raises(EdrnetError, match="differs from PyTorch"):
        export.export(ModelFile.load("edrnet-rt"), tmp_path / "model.edrnet")
    assert list(tmp_path.iterdir()) == []
