"""A run's state to and from model files."""

from typing import Any

import safetensors.torch
import torch

from edrnet_core.errors import EdrnetError
from edrnet_core.models.network import DepthNetwork
from edrnet_core.models.weights import pack, restore
from edrnet_core.runtime.model_file import Manifest, ModelFile

LAST, BEST = "last.ckpt", "best.ckpt"


def capture(network: DepthNetwork, optimizer: torch.optim.Optimizer | None = None, **metadata: Any) -> ModelFile:
    """`metadata` are the manifest's `trained_for`, `training` and `licence`."""
    inputs, outputs = list(network.inputs), list(network.outputs)
    metadata["learned_validity"] = network.backbone.learned_validity
    manifest = Manifest(network.architecture, network.config, inputs, outputs, network.fp16_scopes, **metadata)
    state = optimizer.state_dict()["state"] if optimizer else {}
    moments = {f"{index}.{key}": value for index, entry in state.items() for key, value in entry.items()}
    return ModelFile(manifest, pack(network.state_dict()), optimizer=pack(moments) if optimizer else b"")


def resume(stored: ModelFile, network: DepthNetwork, optimizer: torch.optim.Optimizer) -> None:
    if not stored.optimizer:
        raise EdrnetError(f"{LAST} has no optimiser state to resume. Choose another output, and pass it as --init.")
    network.load_state_dict(restore(stored).state_dict())
    state = optimizer.state_dict()
    for entry, value in safetensors.torch.load(stored.optimizer).items():
        index, key = entry.split(".")
        state["state"].setdefault(int(index), {})[key] = value
    optimizer.load_state_dict(state)


def start_from(source: str, network: DepthNetwork) -> None:
    """Load the backbone from a model or checkpoint, and any other weights that fit. DFU and the head may be new.

    A model of the architecture of the network's first stage is loaded into that stage.
    """
    stored, first_stage = ModelFile.load(source), network.backbone.first_stage
    if first_stage and stored.manifest.architecture == first_stage.architecture:
        network = first_stage
    ours, theirs = network.state_dict(), restore(stored).state_dict()
    fitting = {key: value for key, value in theirs.items() if key in ours and ours[key].shape == value.shape}
    if lacking := [key for key in ours if key.startswith("trunk.") and key not in fitting]:
        raise EdrnetError(
            f"{source} holds {stored.manifest.architecture} {stored.manifest.config}, which lacks {lacking[0]}. "
            "Give the recipe the same model and model_config."
        )
    network.load_state_dict(fitting, strict=False)
