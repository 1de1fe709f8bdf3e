"""Networks as model files."""

import numpy as np
import pytest
from support import require

torch, onnx = require("torch"), require("onnx")

from fitting import fit

from edrnet_core import Completer, EdrnetError
from edrnet_core.models import create, names
from edrnet_core.runtime.model_file import SHIPPED, ModelFile
from edrnet_core.runtime.openvino import int8
from edrnet_core.runtime.probes import probe_frame
from edrnet_core.runtime.tensorrt.builder import build_engine
from edrnet_core.training import export
from edrnet_core.training.checkpoints import capture


@pytest.mark.parametrize("name", [*names()[2:-1], "lrru-base+dfu3"])
def test_each_full_size_network_exports_builds_and_completes(name, tmp_path, monkeypatch):
    require("tensorrt_rtx")
    monkeypatch.setattr(export, "CHECKED_SIZES", [(70, 100)])
    export.export(capture(fit(name, {}, steps=1, size=(64, 64), rate=1e-4)[0]), tmp_path / "model.edrnet")
    assert build_engine(ModelFile.load(tmp_path / "model.edrnet"), (352, 1216), "fp16")
    result = Completer(tmp_path / "model.edrnet", "openvino").complete(*probe_frame(45, 70))
    assert result.depth.shape == result.confidence.shape == (45, 70)
    assert 0 < result.depth.min() <= result.depth.max() < np.inf
    (tmp_path / "model.edrnet").unlink()


@pytest.mark.parametrize(("name", "size"), [*((name, (375, 1242)) for name in SHIPPED), ("edrnet-rt", (1600, 1400))])
def test_a_shipped_graph_and_its_weights_agree(name, size):
    frame, graph = probe_frame(*size), Completer(name, "openvino", precision="fp32")
    difference = Completer(name, "torch").complete(*frame).depth / graph.complete(*frame).depth - 1
    assert np.abs(difference).mean() < 1e-4


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_graph_is_standard_opset_17(name):
    graph = onnx.load_model_from_string(ModelFile.load(name).graph)
    assert [(entry.domain, entry.version) for entry in graph.opset_import] == [("", 17)]
    assert {node.op_type for node in graph.graph.node} <= export.ALLOWED_OPERATORS


def test_the_default_graph_needs_only_the_image_and_the_sparse_depth():
    import openvino

    model, (rgb, sparse) = ModelFile.load("edrnet-rt"), probe_frame(96, 160)
    core = openvino.Core()
    graph = core.compile_model(core.read_model(model.graph), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    outputs = graph({"image": rgb[None], "sparse": sparse[None, None]})
    expected = Completer("edrnet-rt", "torch", min_confidence=0.0).complete(rgb, sparse)
    for name in ("depth", "confidence"):
        assert np.allclose(outputs[name][0, 0][sparse == 0], getattr(expected, name)[sparse == 0], rtol=0.01, atol=0.01)


@pytest.mark.parametrize("headroom", [1, 100])
def test_export_allows_int8_only_where_it_agrees_with_fp32(tmp_path, monkeypatch, headroom):
    measure = int8.measure_ranges
    widened = lambda *call: {name: [headroom * end for end in ends] for name, ends in measure(*call).items()}  # noqa: E731
    monkeypatch.setattr(int8, "measure_ranges", widened)
    export.export(ModelFile.load("edrnet-rt"), tmp_path / "model.edrnet")
    assert bool(ModelFile.load(tmp_path / "model.edrnet").manifest.int8_ranges) == (headroom == 1)


def test_export_refuses_a_graph_that_differs_from_pytorch(tmp_path, monkeypatch):
    to_onnx = export.to_onnx
    monkeypatch.setattr(export, "to_onnx", lambda network: to_onnx(create("edrnet-rt").eval()))
    with pytest.raises(EdrnetError, match="differs from PyTorch"):
        export.export(ModelFile.load("edrnet-rt"), tmp_path / "model.edrnet")
    assert list(tmp_path.iterdir()) == []
