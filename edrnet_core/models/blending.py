"""The head of `edrnet-rt`. It blends depth candidates, and so is free of scale."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edrnet_core.models.geodesic import geodesic_mean
from edrnet_core.models.layers import PlanarOutputs, plain_conv
from edrnet_core.models.network import Maps
from edrnet_core.models.prefill import CANDIDATES, CELL, contrast, guided_candidate, neighbours

MAX_CORRECTION = 0.2  # relative
STRIDES = (1, 2, 4, 8, 16)  # of the geodesic mean, in cells; together they reach 124 pixels each way
MIXING_PENALTY = 30.0  # what the confidence's logit loses, per relative depth step that a pixel straddles
MAX_MIXING = 0.033  # beyond such a step, the confidence is under 0.5 whatever the network says
_CUT_OFF_SLOPE = 300.0


class BlendingHead(nn.Module):
    """Blends the candidates at 1/4 scale, propagates the result up to outlines, then upsamples it."""

    def __init__(self, inputs: int, hidden: int, geodesic: bool = True) -> None:
        super().__init__()
        self.geodesic = geodesic
        self.choice = PlanarOutputs(inputs, CANDIDATES + 1, first_bias=2)  # it starts from linear interpolation
        self.controls = PlanarOutputs(inputs, 6 if geodesic else 2)
        self.upsample = _Upsampling(inputs, hidden)

    def forward(self, features: Sequence[Tensor], inputs: Maps) -> Maps:
        choice, (correction, cost, *gates) = self.choice(features[-1]), self.controls(features[-1]).split(1, 1)
        guided = guided_candidate(torch.sigmoid(2 * cost - 2) + 1e-3, inputs)
        blended = (choice.softmax(1) * torch.cat([inputs["candidates"], guided], 1)).sum(1, keepdim=True)
        inverse = blended = blended * (1 + MAX_CORRECTION * torch.tanh(0.1 * correction))
        if self.geodesic:
            across, down, reliability, mix = gates
            weights = torch.sigmoid(reliability - 2) * (inputs["proximity"] + 1e-3) + 1e-6
            mean = geodesic_mean(inverse, weights, torch.sigmoid(across + 1), torch.sigmoid(down + 1), STRIDES)
            inverse = inverse + torch.sigmoid(mix) * (mean - inverse)
        return self.upsample(features[-1], inverse, torch.cat([blended, inputs["candidates"][:, 1:4]], 1))


class _Upsampling(nn.Module):
    """Each pixel takes a learned mean of its cell, the cell beside it and the cell above or below it.

    It starts as linear interpolation. It sees how the estimate differs from its surroundings and from the
    measurements, so it also predicts the confidence. A cell's 16 pixels are channels until the last step.
    """

    sides: Tensor
    odds: Tensor

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.from_features, self.from_depth = plain_conv(inputs, hidden, 1), plain_conv(8, hidden, 3)
        self.mix = plain_conv(hidden, hidden, 1)
        self.outputs = nn.ModuleList(PlanarOutputs(hidden, CELL**2) for _ in range(3))
        offsets = (torch.arange(CELL) + 0.5) / CELL - 0.5  # from the cell's middle, in cells
        x, y = offsets.repeat(CELL), offsets.repeat_interleave(CELL)
        sides, odds = torch.stack([x < 0, x > 0, y < 0, y > 0]), torch.stack([x, y]).abs() / (1 - x.abs() - y.abs())
        self.register_buffer("sides", sides.float()[:, :, None, None], persistent=False)
        self.register_buffer("odds", odds[:, :, None, None], persistent=False)

    def forward(self, features: Tensor, inverse: Tensor, references: Tensor) -> Maps:
        """`inverse`, (B, 1, h, w), and the four `references` to compare it with are in 1/m."""
        around = neighbours(inverse)
        contrasts = contrast(torch.cat([*around, references], 1), inverse, 0.08).detach()
        hidden = self.from_features(features) + self.from_depth(contrasts.contiguous(memory_format=torch.channels_last))
        hidden = torch.relu(self.mix(torch.relu(hidden)))
        across, down, logits = (layer(hidden) for layer in self.outputs)

        left, right, above, below = (each - inverse for each in around)
        step_across = left * self.sides[0] + right * self.sides[1]
        step_down = above * self.sides[2] + below * self.sides[3]
        across = self.odds[0] * torch.exp((2 * across).clamp(max=12))
        down = self.odds[1] * torch.exp((2 * down).clamp(max=12))
        total = 1 + across + down
        across, down = across / total, down / total
        depth = 1 / (inverse + across * step_across + down * step_down)
        mixing = (across * (1 - across) * step_across.abs() + down * (1 - down) * step_down.abs()) * depth
        cut_off = _CUT_OFF_SLOPE * (MAX_MIXING - mixing.detach())
        confidence = torch.sigmoid(torch.minimum(logits - MIXING_PENALTY * mixing.detach(), cut_off))
        return {"depth": F.pixel_shuffle(depth, CELL), "confidence": F.pixel_shuffle(confidence, CELL)}
