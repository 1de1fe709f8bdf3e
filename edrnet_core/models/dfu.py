"""DFU's confidence-aware upsampling of a depth feature (section 3.2 of the paper)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from edrnet_core.models.layers import conv_norm


class ConfidenceGuidance(nn.Module):
    """Keeps the depth feature where it is confident, and takes a guided estimate elsewhere (equations 2 to 4).

    `guide` maps the confident part of the feature and the guidance to that estimate.
    """

    def __init__(self, channels: int, guide: nn.Module, kernel: int = 3) -> None:
        super().__init__()
        self.confidence = nn.Conv2d(2 * channels, channels, kernel, padding=kernel // 2)
        self.guide = guide

    def forward(self, feature: Tensor, guidance: Tensor) -> Tensor:
        confidence = torch.sigmoid(self.confidence(torch.cat([feature, guidance], 1)))
        kept = confidence * feature
        return kept + (1 - confidence) * self.guide(kept, guidance)


class ConvolutionGuide(nn.Module):
    """Guidance by one convolution: a fixed receptive field, at a fraction of the cost of the paper's adaptive one."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = conv_norm(channels, channels)

    def forward(self, feature: Tensor, guidance: Tensor) -> Tensor:
        return self.mix(feature + guidance)


class GuidedUpsampling(nn.Module):
    """Doubles the resolution of a depth feature, then corrects it from guidance of that resolution."""

    def __init__(self, inputs: int, guidance: ConfidenceGuidance) -> None:
        super().__init__()
        self.upsample = nn.ConvTranspose2d(inputs, guidance.confidence.out_channels, 2, stride=2)
        self.guidance = guidance

    def forward(self, feature: Tensor, guidance: Tensor) -> Tensor:
        return self.guidance(self.upsample(feature), guidance)
