"""Checkpoints to model files."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import onnx
import torch

from edrnet_core.errors import EdrnetError
from edrnet_core.models.network import DepthNetwork
from edrnet_core.models.weights import restore
from edrnet_core.runtime.backend import Backend
from edrnet_core.runtime.hardware import cpu_count
from edrnet_core.runtime.model_file import FORMAT_VERSION, ModelFile, Ranges
from edrnet_core.runtime.preprocess import prepare, row_axis
from edrnet_core.runtime.probes import TOLERANCES, disagreement, probe_frame, probe_inputs
from edrnet_core.runtime.pytorch import TorchBackend

OPSET = 17
TOLERANCE = 1e-3  # see `disagreement`
CHECKED_SIZES = ((40, 50), (200, 330))  # neither is the traced one
# Of a layer's greatest output. That is an outlier, and INT8 still holds values of up to twice the stored range.
RANGE_FRACTION = 0.47
FEATURE_LIMIT = 2.01  # a network's own inputs are within this, and have no outliers

# Operators that the parser of TensorRT 10.3 takes.
ALLOWED_OPERATORS = frozenset(
    """
    Abs Add AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv ConvTranspose DepthToSpace
    Div Equal Erf Exp Expand Gather GatherElements Greater GridSample Identity LayerNormalization Less Log MatMul Max
    MaxPool Min Mul Neg Pad Pow Range Reciprocal ReduceMax ReduceMean ReduceSum Relu Reshape Resize ScatterElements
    Shape Sigmoid Slice Softmax Split Sqrt Squeeze Sub Tanh TopK Transpose Unsqueeze Where
    """.split()  # noqa: SIM905
)


def export(source: ModelFile, output: Path) -> float:
    """Write the model file, once its graph agrees with PyTorch. Returns by how much they differ."""
    from edrnet_core.runtime.openvino.backend import OpenVinoBackend  # `to_onnx` works without OpenVINO

    network = restore(source)
    graph, names = to_onnx(network), network.inputs
    exported, original = OpenVinoBackend(graph, cpu_count()), TorchBackend(source, cpu_count())
    difference = max(disagreement(exported.infer, original.infer, names, size) for size in CHECKED_SIZES)
    if difference > TOLERANCE:
        raise EdrnetError(f"The graph differs from PyTorch by {difference:.2g}. Check that training converged.")
    ranges = _int8_ranges(graph, names, exported) if network.backbone.scale_free and not network.dfu else {}
    manifest = replace(source.manifest, int8_ranges=ranges, format_version=FORMAT_VERSION)
    ModelFile(manifest, source.weights, graph).save(output)
    return difference


def _int8_ranges(graph: bytes, names: Sequence[str], reference: Backend) -> Ranges:
    """Empty unless INT8 agrees with FP32. The convolutions must see only bounded features, and never metres."""
    from edrnet_core.runtime.openvino.backend import OpenVinoBackend
    from edrnet_core.runtime.openvino.int8 import measure_ranges

    size = CHECKED_SIZES[-1]
    ranges = {
        name: [least, greatest if least < 0 and greatest < FEATURE_LIMIT else RANGE_FRACTION * greatest]
        for name, (least, greatest) in measure_ranges(graph, probe_inputs(names, size)).items()
    }
    reduced = OpenVinoBackend(graph, cpu_count(), ranges)
    return ranges if disagreement(reduced.infer, reference.infer, names, size) <= TOLERANCES["INT8"] else {}


class _Positional(torch.nn.Module):
    """The network with its named maps as arguments and results. Its parts keep their names in the graph."""

    def __init__(self, network: DepthNetwork) -> None:
        super().__init__()
        self.trunk, self.dfu, self.head = network.backbone, network.dfu, network.head
        self.run, self.inputs = network.forward, network.inputs

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.run(dict(zip(self.inputs, inputs, strict=True))).values())


def to_onnx(network: DepthNetwork) -> bytes:
    inputs, stream = prepare(*probe_frame(128, 192), network.inputs), io.BytesIO()
    axes = {
        name: dict(enumerate(("rows", "columns") if name.startswith("cell_") else ("height", "width"), row_axis(name)))
        for name in (*inputs, *network.outputs)
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # only the deprecated exporter writes opset 17
        torch.onnx.export(
            _Positional(network).eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(network.outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_model_from_string(stream.getvalue())
    onnx.checker.check_model(graph)
    opsets = [entry.version for entry in graph.opset_import]
    unknown = sorted({node.op_type for node in graph.graph.node} - ALLOWED_OPERATORS)
    if opsets != [OPSET] or unknown:
        raise EdrnetError(
            f"The graph has opsets {opsets} and the unlisted operators {unknown}, which TensorRT may refuse. "
            "Use only the operators in ALLOWED_OPERATORS, or try torch 2.13, which is tested."
        )
    return stream.getvalue()
