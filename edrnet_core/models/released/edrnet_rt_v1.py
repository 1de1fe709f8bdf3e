"""`edrnet-rt-v1`: an encoder-decoder from 1/2 scale, which blends depth candidates and propagates them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edrnet_core.models.dfu import ConfidenceGuidance, GuidedUpsampling
from edrnet_core.models.geodesic import geodesic_mean
from edrnet_core.models.layers import InvertedResidual, PlainResidual, plain_conv, split_channels
from edrnet_core.models.network import Backbone, Maps
from edrnet_core.models.released.candidates import (
    COARSE_CANDIDATES,
    COARSE_FEATURES,
    FINE_CANDIDATES,
    FINE_FEATURES,
    propose,
)
from edrnet_core.models.released.filters import double
from edrnet_core.models.sadrt import Sadrt

MAX_CORRECTION = 0.2  # relative
STRIDES = (1, 2, 4, 8, 16)  # of the geodesic mean, in cells


class EdrnetRtV1(Backbone):
    """It sees only ratios of depths, so it works at any scale, and in FP16.

    `widths` are the channels at 1/2, 1/4, 1/8, 1/16 and 1/32 of the image's resolution. `canny`, `sadrt`,
    `inverted` (MobileNetV2's) and `gated` (DFU's confidence-aware upsampling) switch the papers' blocks on.
    """

    outputs = ("depth", "confidence")
    scale_free = True

    def __init__(
        self,
        widths: Sequence[int] = (16, 24, 32, 64, 96),
        canny: bool = False,
        sadrt: bool = False,
        inverted: bool = False,
        gated: bool = False,
        geodesic: bool = True,
    ) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth, coarsest = widths
        self.inputs = ("cell_rgb", "cell_returns", "cell_cues", *(["cell_canny"] if canny else []))
        self.widths, self.geodesic = (eighth, quarter, half), geodesic
        self.down = nn.ModuleList(plain_conv(a, b, 3, stride=2) for a, b in pairwise((FINE_FEATURES, *widths[1:])))
        self.coarse_fusion = plain_conv(COARSE_FEATURES, quarter, 1)
        self.edge_fusion = plain_conv(1, sixteenth, 1) if canny else None
        self.encoder = nn.ModuleList([nn.Identity()])
        self.encoder.append(InvertedResidual(eighth, eighth, expansion=2) if inverted else PlainResidual(eighth, 2))
        for width, reduction in ((sixteenth, 4), (coarsest, 2)):
            self.encoder.append(
                Sadrt(width, 1, reduction, expansion=2, light=True) if sadrt else PlainResidual(width, 2)
            )
        self.up = GuidedUpsampling(
            [nn.ConvTranspose2d(*pair, 2, stride=2) for pair in pairwise(widths[:0:-1])],
            [ConfidenceGuidance(width, _Sum(width), kernel=1) if gated else _Sum(width) for width in widths[-2:0:-1]],
        )
        self.to_cells = nn.ConvTranspose2d(quarter, half, 2, stride=2)
        self.skip = plain_conv(FINE_FEATURES, half, 1)

    def derive(self, inputs: Maps) -> Maps:
        return propose(inputs)

    def forward(self, inputs: Maps) -> list[Tensor]:
        features = x = inputs["features"].contiguous(memory_format=torch.channels_last)
        guidance = []
        for level, (down, stage) in enumerate(zip(self.down, self.encoder, strict=True)):
            x = down(x)
            if level == 0:
                x = x + self.coarse_fusion(inputs["coarse_features"].contiguous(memory_format=torch.channels_last))
            if level == 2 and self.edge_fusion:  # 1/16: the fourth layer, as in the paper
                x = x + self.edge_fusion(F.avg_pool2d(inputs["cell_canny"] / 255, 8))
            x = stage(torch.relu(x))
            guidance.append(x)
        _, eighth, quarter = self.up(x, guidance[-2::-1])
        return [eighth, quarter, torch.relu(self.to_cells(quarter) + self.skip(features))]

    def make_head(self, widths: Sequence[int]) -> nn.Module:
        return _Blend(widths[-2], widths[-1], self.geodesic)

    def stages(self) -> dict[str, Sequence[nn.Module]]:
        return {"encoder": list(self.encoder)[1::-1]}


class _Sum(nn.Module):
    """Guidance by one convolution: a fixed receptive field, at a fraction of the cost of GARF."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = PlainResidual(channels, 1)

    def forward(self, feature: Tensor, guidance: Tensor) -> Tensor:
        return self.mix(feature + guidance)


class _Blend(nn.Module):
    """Blends the coarse candidates, then the fine ones, and propagates the result up to object boundaries."""

    def __init__(self, quarter: int, half: int, geodesic: bool) -> None:
        super().__init__()
        self.coarse = plain_conv(quarter, COARSE_CANDIDATES + 1, 1, gain=0.07)
        self.fine = plain_conv(half, 1 + FINE_CANDIDATES + 1 + (4 if geodesic else 0), 1, gain=0.07)

    def forward(self, features: Sequence[Tensor], inputs: Maps) -> Maps:
        choice, correction = split_channels(self.coarse(features[-2]), COARSE_CANDIDATES)
        coarse = _choose(choice, inputs["coarse_candidates"]) * (1 + MAX_CORRECTION * torch.tanh(0.1 * correction))
        choice, confidence, *propagation = split_channels(self.fine(features[-1]), 1 + FINE_CANDIDATES)
        inverse = _choose(choice, torch.cat([double(coarse), inputs["candidates"]], 1))
        if propagation:
            across, down, reliability, mix = propagation
            nearness = 4 / (1 + inputs["distance"])
            weights = torch.sigmoid(reliability - 2) * nearness * nearness + 1e-6
            propagated = geodesic_mean(inverse, weights, torch.sigmoid(across + 1), torch.sigmoid(down + 1), STRIDES)
            inverse = inverse * torch.sigmoid(-mix) + propagated * torch.sigmoid(mix)
        confidence = F.interpolate(torch.sigmoid(confidence), scale_factor=2.0)
        return {"depth": 1 / double(inverse), "confidence": confidence}


def _choose(logits: Tensor, candidates: Tensor) -> Tensor:
    return (logits.softmax(1) * candidates).sum(1, keepdim=True)
