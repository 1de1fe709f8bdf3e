"""Checkpoints to model files."""

from __future__ import annotations

import io
import warnings
from dataclasses import replace
from pathlib import Path

import onnx
import torch

from edrnet_core.errors import EdrnetError
from edrnet_core.models.weights import restore
from edrnet_core.runtime.backend import OUTPUT_NAMES
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.openvino import OpenVinoBackend
from edrnet_core.runtime.preprocess import prepare
from edrnet_core.runtime.probes import disagreement, probe_frame
from edrnet_core.runtime.pytorch import TorchBackend

OPSET = 17
TOLERANCE = 1e-4  # see `disagreement`
CHECKED_SIZES = ((40, 50), (375, 640))  # neither is the traced one

# Operators that the parser of TensorRT 10.3 takes.
ALLOWED_OPERATORS = frozenset(
    """
    Abs Add AveragePool Cast Concat Constant ConstantOfShape Conv ConvTranspose Div Equal Expand Gather
    GatherElements Identity LayerNormalization Log MatMul MaxPool Min Mul Neg Pow Range Reciprocal ReduceMax
    ReduceMean ReduceSum Relu Reshape Resize ScatterElements Shape Sigmoid Slice Softmax Split Sqrt Sub Tanh
    TopK Transpose Unsqueeze Where
    """.split()  # noqa: SIM905
)


def export(source: ModelFile, output: Path) -> float:
    """Write the model file, once its graph agrees with PyTorch. Returns by how much they differ."""
    model = replace(source, graph=to_onnx(restore(source)), optimizer=b"")
    exported, original = OpenVinoBackend(model.graph, threads=1), TorchBackend(source, threads=1)
    difference = max(disagreement(exported.infer, original.infer, *size) for size in CHECKED_SIZES)
    if difference > TOLERANCE:
        raise EdrnetError(
            f"The exported graph differs from PyTorch by {difference:.2g}. Check that training converged."
        )
    model.save(output)
    return difference


def to_onnx(network: torch.nn.Module) -> bytes:
    inputs, stream = prepare(*probe_frame(128, 192)), io.BytesIO()
    axes = {name: {2: "rows", 3: "columns"} for name in inputs} | {
        name: {2: "height", 3: "width"} for name in OUTPUT_NAMES
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # only the deprecated exporter writes opset 17
        torch.onnx.export(
            network,
            tuple(map(torch.from_numpy, inputs.values())),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(OUTPUT_NAMES),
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
            f"Export at opset {OPSET} with torch 2.13, from operators in ALLOWED_OPERATORS."
        )
    return stream.getvalue()
