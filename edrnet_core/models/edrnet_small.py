"""`edrnet-small`: EDRNet with one DFU layer, narrow, on a pre-filled input. docs/papers.md lists each departure."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edrnet_core.models import prefill, refinement
from edrnet_core.models.dfu import Dfu
from edrnet_core.models.edrnet import EdgeFusion, PatchEmbedding, attention_decoder
from edrnet_core.models.edrnet_rt import EdrnetRt
from edrnet_core.models.layers import InvertedResidual, conv_norm, conv_relu, residual_stages, upsampling
from edrnet_core.models.network import Backbone, DepthNetwork, Maps, image_channels
from edrnet_core.models.sadrt import Sadrt
from edrnet_core.models.views import four_views, from_four_views

HEADS, REDUCTIONS = (1, 2, 4), (4, 2, 1)  # at 1/8, 1/16 and 1/32 scale


class EdrnetSmall(Backbone):
    """A frozen `edrnet-rt` fills the sparse depth first. The papers' blocks see ratios to that, never metres.

    That first stage runs on four views of the frame, whose errors partly cancel.
    `width` is the channels at 1/2 scale; the others follow. The other switches each remove one of the papers' blocks.
    """

    outputs = ("depth", "confidence")
    scale_free = learned_validity = True
    head_sees_metres = False

    def __init__(
        self, width: int = 16, canny: bool = True, sadrt: bool = True, dfu: bool = True, propagation: bool = True
    ) -> None:
        super().__init__()
        if width % 8:
            raise ValueError("width must be a multiple of 8")
        self.inputs = ("image", "sparse", *(["canny"] if canny else []))
        self.fill = DepthNetwork("edrnet-rt", {}, EdrnetRt()).requires_grad_(False)
        quarter, eighth, *_ = encoded = (3 * width // 2, 2 * width, 4 * width, 6 * width)  # from 1/4 scale
        self.image_stem, self.depth_stem = conv_norm(3, width, stride=2), conv_norm(refinement.FEATURES, width, 1)
        self.ring_stem = conv_norm(prefill.FEATURES, quarter, 1, relu=False)
        mobile_stage = nn.Sequential(InvertedResidual(width, quarter, 2, 2), InvertedResidual(quarter, quarter, 2))
        self.encoder = nn.ModuleList([mobile_stage])
        for (inputs, outputs), heads, reduction in zip(pairwise(encoded), HEADS, REDUCTIONS, strict=True):
            block = Sadrt(outputs, heads, reduction, expansion=2, adaptive=sadrt)
            self.encoder.append(nn.Sequential(PatchEmbedding(inputs, outputs, positions=1), block))
        self.edge_fusion = EdgeFusion(eighth, scale=8) if canny else None
        skips = encoded[-2::-1]
        self.decoder = attention_decoder([encoded[-1], *(2 * skip for skip in skips[:-1])], skips)

        self.dfu = None
        if dfu:  # from 1/16 scale to 1/8
            encoder = nn.Sequential(
                conv_relu(prefill.FEATURES, 8, 1), *residual_stages(8, (8, width, width), 1), nn.Tanh()
            )
            self.dfu = Dfu([2 * skips[0], 2 * skips[1]], layers=1, width=width, encoders=[encoder])
            self.from_dfu = upsampling(width, 2 * quarter)
        self.upsample = nn.ConvTranspose2d(2 * quarter, width, 2, stride=2)
        self.merge = conv_relu(width, width)
        self.widths, self._propagation = (2 * eighth, 2 * quarter, width), propagation

    @property
    def first_stage(self) -> DepthNetwork:
        return self.fill

    def derive(self, inputs: Maps) -> Maps:
        sparse, count = inputs["sparse"], int(inputs["sparse"].shape[0])
        views = {"image": four_views(inputs["image"].float(), rows=1), "sparse": four_views(sparse, rows=2)}
        has_points = views["sparse"].amax((1, 2, 3), keepdim=True) > 0  # a shift can lose them all
        filled = prefill.prefill(torch.where(has_points, views["sparse"], torch.cat([sparse] * 4)))
        outputs = self.fill.head(self.fill.backbone(views | filled), filled)
        depths, confidences = (from_four_views(outputs[name], count) for name in ("depth", "confidence"))
        estimates = [{"depth": each, "confidence": sure} for each, sure in zip(depths, confidences, strict=True)]
        filled = {name: filled[name][:count] for name in ("candidates", "features")}
        return filled | refinement.around_estimates(estimates, sparse, filled)

    def forward(self, inputs: Maps) -> list[Tensor]:
        fine, coarse = (
            inputs[name].contiguous(memory_format=torch.channels_last) for name in ("fine_features", "features")
        )
        x = stem = self.image_stem(image_channels(inputs["image"])) + self.depth_stem(fine)
        skips, features = [], []
        for level, stage in enumerate(self.encoder):
            x = stage(x)
            if level == 0:
                x = x + self.ring_stem(coarse)
            if level == 1 and self.edge_fusion:  # 1/8 scale, as in the paper
                x = self.edge_fusion(x, inputs["canny"])
            skips.append(x)
        for stage, skip in zip(self.decoder, skips[-2::-1], strict=True):
            x = torch.cat([stage(x), skip], 1)
            features.append(x)
        if self.dfu:
            x = x + self.from_dfu(self.dfu(features[:2], coarse)[-1])
        return [features[1], x, self.merge(F.relu(self.upsample(x) + stem))]

    def make_head(self, widths: Sequence[int]) -> nn.Module:
        return refinement.RefinementHead(widths[-1], self._propagation)

    def stages(self) -> dict[str, Sequence[nn.Module]]:
        return {"encoder": list(self.encoder)[1::-1], "decoder": list(self.decoder)[1:]}
