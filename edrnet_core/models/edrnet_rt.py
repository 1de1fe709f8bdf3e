"""`edrnet-rt`: a plain encoder-decoder at 1/4 scale and below, whose graph needs no preprocessing."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from edrnet_core.models.blending import BlendingHead
from edrnet_core.models.layers import PlainResidual, plain_conv
from edrnet_core.models.network import Backbone, Maps, image_channels
from edrnet_core.models.prefill import FEATURES, prefill

STEM = 16  # channels at 1/2 scale


class EdrnetRt(Backbone):
    """It sees the image and ratios of depths, never metres. So it works at any scale, and in INT8.

    `widths` are the channels at 1/4, 1/8, 1/16 and 1/32 of the image's resolution.
    """

    inputs = ("image", "sparse")
    outputs = ("depth", "confidence")
    scale_free = learned_validity = True
    head_sees_metres = False

    def __init__(self, widths: Sequence[int] = (24, 40, 64, 80), geodesic: bool = True) -> None:
        super().__init__()
        if len(widths) != 4:
            raise ValueError("widths must be four numbers")
        quarter, eighth, _, _ = widths
        self.widths, self.geodesic = (eighth, quarter), geodesic
        self.image_stem = nn.Sequential(
            plain_conv(3, STEM, 3, stride=2), nn.ReLU(), plain_conv(STEM, quarter, 3, stride=2)
        )
        self.depth_stem = plain_conv(FEATURES, quarter, 3)
        self.encoder = nn.ModuleList([nn.Identity()])
        for inputs, outputs in pairwise(widths):
            self.encoder.append(nn.Sequential(plain_conv(inputs, outputs, 3, 2), nn.ReLU(), PlainResidual(outputs, 2)))
        self.upsamplers = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in pairwise(widths[::-1]))
        self.decoder = nn.ModuleList(PlainResidual(width, 1) for width in widths[-2::-1])

    def derive(self, inputs: Maps) -> Maps:
        return prefill(inputs["sparse"])

    def forward(self, inputs: Maps) -> list[Tensor]:
        depth_features = inputs["features"].contiguous(memory_format=torch.channels_last)
        x = torch.relu(self.image_stem(image_channels(inputs["image"])) + self.depth_stem(depth_features))
        skips, features = [], []
        for stage in self.encoder:
            x = stage(x)
            skips.append(x)
        for upsample, stage, skip in zip(self.upsamplers, self.decoder, skips[-2::-1], strict=True):
            x = stage(upsample(x) + skip)
            features.append(x)
        return features[1:]

    def make_head(self, widths: Sequence[int]) -> nn.Module:
        return BlendingHead(widths[-1], self.widths[-1], self.geodesic)

    def stages(self) -> dict[str, Sequence[nn.Module]]:
        return {"encoder": list(self.encoder)[1::-1]}
