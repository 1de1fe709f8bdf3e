"""`edrnet-rt`: EDRNet scaled for real time, with DFU's upsampling."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edrnet_core.models import hypotheses
from edrnet_core.models.dfu import ConfidenceGuidance, GuidedUpsampling
from edrnet_core.models.layers import InvertedResidual, conv_norm
from edrnet_core.models.network import Maps, Trunk, normalise
from edrnet_core.models.sadrt import Sadrt

FEATURES = hypotheses.COUNT + 6
CONTRAST = 0.15  # the relative difference in depth at which a feature is half saturated
MAX_CORRECTION = 0.2  # relative


class EdrnetRt(Trunk):
    """Chooses among depth hypotheses. It sees only their ratios, so it works at any scale, and in FP16."""

    inputs = ("cell_rgb", "cell_canny", "cell_returns")
    outputs = ("depth", "confidence")
    scale_free = True

    def __init__(self, widths: Sequence[int] = (16, 16, 32, 48, 64)) -> None:
        """`widths` are the channels at 1/2, 1/4, 1/8, 1/16 and 1/32 of the image's resolution."""
        super().__init__()
        half, quarter, eighth, sixteenth, coarsest = widths
        self.widths = eighth, quarter, half
        self.down = nn.ModuleList(conv_norm(a, b, stride=2) for a, b in pairwise((FEATURES, *widths[1:])))
        self.encoder = nn.ModuleList(
            [
                conv_norm(quarter, quarter),
                InvertedResidual(eighth, eighth, expansion=2),
                Sadrt(sixteenth, heads=1, reduction=4, expansion=2, light=True),
                Sadrt(coarsest, heads=1, reduction=2, expansion=2, light=True),
            ]
        )
        self.edge_fusion = nn.Conv2d(1, sixteenth, 1)
        self.up = GuidedUpsampling(
            [nn.ConvTranspose2d(*pair, 2, stride=2) for pair in pairwise(widths[:0:-1])],
            [ConfidenceGuidance(width, _ConvolutionGuide(width), kernel=1) for width in widths[-2:0:-1]],
        )
        self.to_cells = nn.ConvTranspose2d(quarter, half, 2, stride=2)
        self.skip = nn.Conv2d(FEATURES, half, 1)

    def derive(self, inputs: Maps) -> Maps:
        guesses, edges = hypotheses.hypotheses(inputs["cell_returns"]), inputs["cell_canny"] / 255
        reference, distance = guesses[:, :1], inputs["cell_returns"][:, 4:]
        difference = guesses - reference
        contrast = difference / (difference.abs() + CONTRAST * reference)
        nearness = torch.cat([1 / (1 + distance), 8 / (8 + distance)], 1)
        features = torch.cat([normalise(inputs["cell_rgb"]), edges, 2 * nearness - 1, 2 * contrast], 1)
        return {"guesses": guesses, "edges": edges, "features": features}

    def forward(self, inputs: Maps) -> list[Tensor]:
        features = x = inputs["features"].contiguous(memory_format=torch.channels_last)
        guidance = []
        for level, (down, stage) in enumerate(zip(self.down, self.encoder, strict=True)):
            x = down(x)
            if level == 2:  # 1/16: the fourth layer, as in the paper
                x = x + self.edge_fusion(F.avg_pool2d(inputs["edges"], 8))
            x = stage(x)
            guidance.append(x)
        _, eighth, quarter = self.up(x, guidance[-2::-1])
        return [eighth, quarter, torch.relu(self.to_cells(quarter) + self.skip(features))]

    def make_head(self, widths: Sequence[int]) -> nn.Module:
        return _Blend(widths[-1])

    def stages(self) -> dict[str, Sequence[nn.Module]]:
        return {"encoder": list(self.encoder)[1::-1]}


class _ConvolutionGuide(nn.Module):
    """Guidance by one convolution: a fixed receptive field, at a fraction of the cost of GARF."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = conv_norm(channels, channels)

    def forward(self, feature: Tensor, guidance: Tensor) -> Tensor:
        return self.mix(feature + guidance)


class _Blend(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.predict = nn.Conv2d(channels, hypotheses.COUNT + 2, 1)

    def forward(self, features: Sequence[Tensor], inputs: Maps) -> Maps:
        guesses = inputs["guesses"]
        plane = guesses.shape[0], 1, guesses.shape[2], guesses.shape[3]
        # Flattening puts channels first in memory, where runtimes split and sum them fastest.
        outputs = self.predict(features[-1]).flatten(2).contiguous()
        choice, correction, confidence = outputs.split([hypotheses.COUNT, 1, 1], 1)
        inverse = (choice.softmax(1) * guesses.flatten(2)).sum(1, keepdim=True)
        inverse = inverse * (1 + MAX_CORRECTION * torch.tanh(0.1 * correction))
        return {
            "depth": 1 / F.interpolate(inverse.view(plane), scale_factor=2.0, mode="bilinear"),
            "confidence": F.interpolate(torch.sigmoid(confidence).view(plane), scale_factor=2.0),
        }
