"""The product's building code through TensorRT's real parser and builder, which need no GPU."""

from dataclasses import replace

import numpy as np
import openvino
import pytest
from support import require

require("tensorrt_rtx")
onnx = require("onnx")

from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from edrnet_core import Completer
from edrnet_core.runtime import hardware
from edrnet_core.runtime.backend import BackendError
from edrnet_core.runtime.model_file import SHIPPED, ModelFile
from edrnet_core.runtime.openvino.backend import OpenVinoBackend
from edrnet_core.runtime.probes import TOLERANCES, disagreement
from edrnet_core.runtime.tensorrt.builder import build_engine
from edrnet_core.runtime.tensorrt.precision import to_half

MODEL = ModelFile.load("edrnet-rt")


@pytest.mark.parametrize(
    ("precision", "size"), [("fp32", (375, 1242)), ("fp16", (375, 1242)), ("fp16", (1, 1)), ("fp16", (2160, 3840))]
)
def test_the_shipped_model_builds(precision, size):
    assert len(build_engine(MODEL, size, precision)) > len(MODEL.weights) / 4


def test_edrnet_small_builds():
    assert build_engine(ModelFile.load("edrnet-small"), (352, 1216), "fp16")


def test_the_real_parser_refuses_mixed_precision():
    graph = onnx.load_model_from_string(to_half(MODEL.graph, MODEL.manifest.fp16_scopes))
    convolution = next(node for node in graph.graph.node if node.op_type == "Conv")
    convolution.input[0] = convolution.input[0].removesuffix("/cast")
    with pytest.raises(BackendError, match="TensorRT c"):
        build_engine(replace(MODEL, graph=graph.SerializeToString()), (64, 64), "fp32")


@pytest.mark.parametrize("name", SHIPPED)
def test_no_padding_is_negative(name):
    """TensorRT 10's parser may refuse it. OpenVINO folds the amounts that the graph computes."""
    model = openvino.Core().read_model(ModelFile.load(name).graph)
    passes = openvino.passes.Manager()
    passes.register_pass(openvino.passes.ConstantFolding())
    passes.run_passes(model)
    pads = [node for node in model.get_ops() if node.get_type_name() == "Pad"]
    assert pads
    assert all(pad.input_value(side).get_node().data.min() >= 0 for pad in pads for side in (1, 2))


@pytest.mark.parametrize("name", SHIPPED)
def test_fp16_convolutions_get_their_weights_as_weights(name):
    model = ModelFile.load(name)
    graph = onnx.load_model_from_string(to_half(model.graph, model.manifest.fp16_scopes)).graph
    halved = {weight.name for weight in graph.initializer if weight.data_type == onnx.TensorProto.FLOAT16}
    convolutions = [node for node in graph.node if node.op_type in ("Conv", "ConvTranspose")]
    assert [node.name for node in convolutions if not halved.issuperset(node.input[1:])] == []


class MaxPool(OpRun):
    """The reference evaluator's own mishandles padding on one axis."""

    def _run(self, planes, kernel_shape, pads, strides, **_):
        padded = np.pad(planes, [(0, 0), (0, 0), pads[::2], pads[1::2]], mode="edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel_shape, (2, 3))
        return (windows[:, :, :: strides[0], :: strides[1]].max((4, 5)),)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:onnx")
def test_fp16_covers_the_convolutions_and_spares_metric_depth():
    half = onnx.shape_inference.infer_shapes(
        onnx.load_model_from_string(to_half(MODEL.graph, MODEL.manifest.fp16_scopes)), strict_mode=True
    )
    halved = {
        value.name for value in half.graph.value_info if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    nodes = [node for node in half.graph.node if node.op_type != "Cast"]
    assert all(node.output[0] in halved for node in nodes if node.op_type == "Conv")
    assert all(node.name.startswith("/trunk/") or node.op_type == "Conv" for node in nodes if node.output[0] in halved)

    in_real_fp16 = ReferenceEvaluator(half, new_ops=[MaxPool])
    candidate = lambda inputs: dict(zip(MODEL.manifest.outputs, in_real_fp16.run(None, inputs), strict=True))  # noqa: E731
    difference = disagreement(candidate, OpenVinoBackend(MODEL.graph, 1).infer, MODEL.manifest.inputs, (64, 64))
    assert 0 < difference < TOLERANCES["FP16"] / 2


def test_fp16_spares_the_metric_input_of_a_full_size_network():
    require("torch")
    from edrnet_core.models import create
    from edrnet_core.training.export import to_onnx

    network = create("ednet-single", width=4).eval()
    half = onnx.load_model_from_string(to_half(to_onnx(network), network.fp16_scopes))
    assert "sparse" not in {node.input[0] for node in half.graph.node if node.op_type == "Cast"}
    assert any(weight.data_type == onnx.TensorProto.FLOAT16 for weight in half.graph.initializer)


@pytest.mark.skipif(hardware.has_gpu(), reason="there is a GPU")
def test_asking_for_tensorrt_without_a_gpu_fails_rather_than_falling_back():
    with pytest.raises(BackendError, match="cudaGetDeviceProperties failed"):
        Completer(backend="tensorrt")
