"""The structure of every network: a backbone, optionally DFU, and a head."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from edrnet_core.models.dfu import Dfu

MIN_DEPTH = 0.01  # metres
OUTPUT_SCALE = 10.0  # metres; lets features of unit size reach outdoor depths within few steps

Maps = dict[str, Tensor]  # each (B, C, H, W), except "image", which is (B, H, W, 3)


class Backbone(nn.Module):
    """An encoder-decoder. Its `forward` takes the inputs and returns its decoder features, from 1/8 scale upwards."""

    inputs: tuple[str, ...]  # names from `runtime.preprocess`
    outputs: tuple[str, ...] = ("depth",)
    widths: Sequence[int]  # the channels of each feature returned
    scale_free = False  # whether it is independent of the image's size and the scene's scale
    learned_validity = False  # whether its confidence alone can decide what is published
    head_sees_metres = True  # in its convolutions, which must then stay in FP32

    @property
    def first_stage(self) -> DepthNetwork | None:
        """A trained and frozen network, whose depth this one refines."""
        return None

    def derive(self, inputs: Maps) -> Maps:
        """Fixed FP32 arithmetic on the inputs. Its results are added to them."""
        return {}

    def make_head(self, widths: Sequence[int]) -> nn.Module:
        """The module that maps features of these widths, and the inputs, to the outputs."""
        raise NotImplementedError

    def stages(self) -> dict[str, Sequence[nn.Module]]:
        """The modules to draw feature heatmaps for, by their role."""
        return {}


class DepthNetwork(nn.Module):
    """Maps named inputs to "depth" in metres, (B, 1, H, W), and whatever else its backbone lists.

    While training it may add "earlier", (B, N, H, W): estimates before the last, which are supervised too.
    """

    def __init__(self, architecture: str, config: dict[str, Any], backbone: Backbone, dfu: Dfu | None = None) -> None:
        super().__init__()
        self.trunk = backbone  # stored weights and graphs have the backbone under this name
        self.architecture, self.config, self.dfu = architecture, config, dfu
        self.head = backbone.make_head(dfu.widths if dfu else backbone.widths)
        self.inputs = tuple(dict.fromkeys([*backbone.inputs, *(["sparse"] if dfu else [])]))
        self.outputs = backbone.outputs

    @property
    def fp16_scopes(self) -> list[str]:
        """The parts of the ONNX graph whose convolutions may run in FP16. The head's arithmetic on depth may not."""
        paths = (name for name, module in self.named_modules() if isinstance(module, nn.Conv2d))
        in_head = [] if self.backbone.head_sees_metres else [name for name in paths if name.startswith("head.")]
        of_first_stage = self.backbone.first_stage.fp16_scopes if self.backbone.first_stage else []
        return list(dict.fromkeys(["/trunk/", "/dfu/", *map(_onnx_scope, in_head), *of_first_stage]))

    @property
    def backbone(self) -> Backbone:
        return self.trunk

    def forward(self, inputs: Maps) -> Maps:
        device = inputs[self.inputs[0]].device.type
        in_fp32 = torch.autocast("cuda" if device == "cuda" else "cpu", enabled=False)
        with in_fp32:
            inputs = inputs | self.backbone.derive(inputs)
        features = self.backbone(inputs)
        if self.dfu:
            features = self.dfu(features, inputs["sparse"])
        with in_fp32:
            outputs = self.head([feature.float() for feature in features], inputs)
        if self.training:
            return outputs
        return {name: outputs[name] for name in self.outputs} | {"depth": outputs["depth"].clamp(min=MIN_DEPTH)}


def _onnx_scope(path: str) -> str:
    """From "head.outputs.0.mix" to "/head/outputs.0/mix", as PyTorch's exporter names a module's nodes."""
    return "/" + re.sub(r"\.(?!\d)", "/", path)


def normalise(rgb: Tensor) -> Tensor:
    """From 0..255 to about zero mean and unit deviation."""
    return rgb / 64 - 2


def image_channels(image: Tensor) -> Tensor:
    """From uint8 (B, H, W, 3) to normalised (B, 3, H, W)."""
    return normalise(image.float()).permute(0, 3, 1, 2)
