"""FP16 copies of ONNX graphs. A strongly typed engine takes its precision from the graph itself."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FULL, HALF = TensorProto.FLOAT, TensorProto.FLOAT16

# Statistics, normalisation and attention stay in FP32: in FP16 they overflow or become inaccurate.
_HALF_OPERATORS = {"Conv", "ConvTranspose"}
_FOLLOWERS = {"Add", "Sub", "Mul", "Relu", "Sigmoid", "Tanh", "Concat"}  # FP16 if one of their inputs already is
_METRIC_INPUTS = ("sparse", "prefill")  # FP16 would round 80 m by up to 3 cm


def to_half(graph: bytes, scopes: Sequence[str]) -> bytes:
    """Run convolutions whose names start with one of `scopes`, and the simple steps between them, in FP16."""
    model = onnx.shape_inference.infer_shapes(onnx.load_model_from_string(graph))
    body = model.graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*body.input, *body.value_info, *body.output)}
    types |= {weight.name: weight.data_type for weight in body.initializer}
    outputs = {value.name for value in body.output}
    metric = set(_METRIC_INPUTS)  # and what the scopes make of them before the first convolution
    nodes: list[onnx.NodeProto] = []
    casts: dict[str, str] = {}
    weights = {weight.name: weight for weight in body.initializer}
    for node in body.node:  # the exporter also writes weights as nodes
        if node.op_type == "Constant":
            weights[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    halved: list[TensorProto] = []

    def as_type(name: str, wanted: int) -> str:
        if types.get(name) not in (FULL, HALF) or types[name] == wanted:
            return name
        if name not in casts:
            cast = casts[name] = f"{name}/cast"
            if name in weights:  # TensorRT has fewer kernels for weights that pass through a Cast
                halved.append(numpy_helper.from_array(numpy_helper.to_array(weights[name]).astype(np.float16), cast))
            else:
                nodes.append(helper.make_node("Cast", [name], [cast], name=cast, to=wanted))
        return casts[name]

    for node in body.node:
        follows = node.op_type in _FOLLOWERS and any(types.get(name) == HALF for name in node.input)
        eligible = node.name.startswith(tuple(scopes)) and outputs.isdisjoint(node.output)
        if eligible and not metric.isdisjoint(node.input):
            eligible = False
            metric.update(() if node.op_type in _HALF_OPERATORS else node.output)
        squares = node.op_type == "Mul" and len(set(node.input)) == 1
        half = eligible and (node.op_type in _HALF_OPERATORS or follows) and not squares
        node.input[:] = [as_type(name, HALF if half else FULL) for name in node.input]
        types |= dict.fromkeys(node.output if half else (), HALF)
        nodes.append(node)

    used = {name for node in nodes for name in node.input}
    initializers = [weight for weight in (*body.initializer, *halved) if weight.name in used]
    converted = helper.make_graph(nodes, body.name, body.input, body.output, initializers)
    model.graph.CopyFrom(converted)
    return model.SerializeToString()
