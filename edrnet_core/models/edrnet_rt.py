"""`edrnet-rt`: EDRNet scaled for real time, with DFU's upsampling."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edrnet_core.models import hypotheses
from edrnet_core.models.dfu import ConfidenceGuidance, ConvolutionGuide, GuidedUpsampling
from edrnet_core.models.layers import InvertedResidual, conv_norm
from edrnet_core.models.sadrt import Sadrt

FEATURES = hypotheses.COUNT + 6
CONTRAST = 0.15  # the relative difference in depth at which a feature is half saturated
MAX_CORRECTION = 0.2  # relative


class EdrnetRt(nn.Module):
    """Blends depth hypotheses with weights from a small encoder-decoder.

    The learned part sees only ratios of depths. So it works at any scale, and it can run in FP16
    while metric depth stays in FP32.
    """

    def __init__(self, widths: Sequence[int] = (16, 16, 32, 48, 64)) -> None:
        """`widths` are the channels at 1/2, 1/4, 1/8, 1/16 and 1/32 of the image's resolution."""
        super().__init__()
        self.config = {"widths": list(widths)}
        self.trunk = _Trunk(widths)

    def forward(self, image: Tensor, edges: Tensor, returns: Tensor) -> tuple[Tensor, Tensor]:
        """Takes the tensors of `preprocess.prepare`; gives metres and confidence, each (B, 1, 2h, 2w)."""
        guesses = hypotheses.hypotheses(returns)
        reference, distance, edges = guesses[:, :1], returns[:, 4:], edges / 255
        difference = guesses - reference
        contrast = difference / (difference.abs() + CONTRAST * reference)
        nearness = torch.cat([1 / (1 + distance), 8 / (8 + distance)], 1)
        features = torch.cat([image / 64 - 2, edges, 2 * nearness - 1, 2 * contrast], 1)

        # Flattening puts channels first in memory, where runtimes split and sum them fastest.
        outputs = self.trunk(features, edges).float().flatten(2).contiguous()
        choice, correction, confidence = outputs.split([hypotheses.COUNT, 1, 1], 1)
        inverse = (choice.softmax(1) * guesses.flatten(2)).sum(1, keepdim=True)
        inverse = inverse * (1 + MAX_CORRECTION * torch.tanh(0.1 * correction))
        depth = 1 / F.interpolate(inverse.view_as(distance), scale_factor=2.0, mode="bilinear")
        return depth, F.interpolate(torch.sigmoid(confidence).view_as(distance), scale_factor=2.0)


class _Trunk(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth, coarsest = widths
        self.down = nn.ModuleList(conv_norm(a, b, stride=2) for a, b in pairwise((FEATURES, *widths[1:])))
        self.stages = nn.ModuleList(
            [
                conv_norm(quarter, quarter),
                InvertedResidual(eighth, expansion=2),
                Sadrt(sixteenth, heads=1, reduction=4, expansion=2, merge_kernel=1),
                Sadrt(coarsest, heads=1, reduction=2, expansion=2, merge_kernel=1),
            ]
        )
        self.edge_fusion = nn.Conv2d(1, sixteenth, 1)
        self.up = nn.ModuleList(
            GuidedUpsampling(coarse, ConfidenceGuidance(fine, ConvolutionGuide(fine), kernel=1))
            for coarse, fine in pairwise(widths[:0:-1])
        )
        self.to_cells = nn.ConvTranspose2d(quarter, half, 2, stride=2)
        self.skip = nn.Conv2d(FEATURES, half, 1)
        self.head = nn.Conv2d(half, hypotheses.COUNT + 2, 1)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        features = x = features.contiguous(memory_format=torch.channels_last)
        guidance = []
        for level, (down, stage) in enumerate(zip(self.down, self.stages, strict=True)):
            x = down(x)
            if level == 2:  # 1/16: the paper's layer 4
                x = x + self.edge_fusion(F.avg_pool2d(edges, 8))
            x = stage(x)
            guidance.append(x)
        for up, guide in zip(self.up, guidance[-2::-1], strict=True):
            x = up(x, guide)
        return self.head(torch.relu(self.to_cells(x) + self.skip(features)))
