"""Convolutions in INT8. Everything else, and so all metric depth, stays in FP32."""

import math
from collections.abc import Sequence

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from edrnet_core.runtime.model_file import Ranges
from edrnet_core.runtime.preprocess import Tensors

# Without VNNI a CPU adds pairs of products in 16 bits, so one factor is limited to 7 bits. We limit the activations:
# their rounding errors average out over an image, while those of weights would add a bias.
_STEPS = 127
_FEW_CHANNELS = range(1, 9)
_INPUT_AXES = {"Convolution": (1, 2, 3), "ConvolutionBackpropData": (0, 2, 3)}  # of the weights


def measure_ranges(graph: bytes, frames: Sequence[Tensors]) -> Ranges:
    """The minimum and maximum input of each convolution, over these frames."""
    core = ov.Core()
    model = core.read_model(graph)
    convolutions = _convolutions(model)
    tapped = ov.Model([node.input_value(0) for node in convolutions.values()], model.get_parameters())
    features = list(map(core.compile_model(tapped, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}), frames))
    return {
        name: [min(float(each[index].min()) for each in features), max(float(each[index].max()) for each in features)]
        for index, name in enumerate(convolutions)
    }


def quantise(model: ov.Model, ranges: Ranges) -> None:
    """Insert FakeQuantize nodes in place. OpenVINO turns them into integer kernels when it compiles."""
    for name, node in _convolutions(model).items():
        least, greatest = ranges[name]
        step = max(greatest - min(least, 0), 1e-3) / _STEPS
        zero = math.ceil(max(-least, 0) / step)
        _round(node.input(0), -zero * step, (255 - zero) * step, levels=256)
        weights = np.abs(node.input_value(1).get_node().data)
        limit = weights.max(_INPUT_AXES[node.get_type_name()], keepdims=True, initial=1e-9)
        _round(node.input(1), -limit, limit, levels=255)


def _convolutions(model: ov.Model) -> dict[str, ov.Node]:
    """By the names of their weights, which are the only ones that OpenVINO keeps from the graph.

    Those with few input channels are left out. They cost little in FP32, and have too few inputs to average out the
    rounding: the image would lose its outlines in shadow.
    """
    nodes = [node for node in model.get_ordered_ops() if node.get_type_name() in _INPUT_AXES]
    nodes = [node for node in nodes if node.get_input_partial_shape(0)[1].get_max_length() not in _FEW_CHANNELS]
    pairs = [(node.input_value(1).get_node(), node) for node in nodes]
    return {each.get_friendly_name(): node for each, node in pairs if each.get_type_name() == "Constant"}


def _round(port: ov.Input, low: float | np.ndarray, high: float | np.ndarray, levels: int) -> None:
    limits = [ops.constant(np.asarray(limit, np.float32)) for limit in (low, high, low, high)]
    port.replace_source_output(ops.fake_quantize(port.get_source_output(), *limits, levels).output(0))
