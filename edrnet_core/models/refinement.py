"""The head of `edrnet-small`, and its inputs. It corrects a first estimate at 1/2 scale, and is free of scale."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edrnet_core.models.geodesic import geodesic_mean
from edrnet_core.models.layers import PlanarOutputs
from edrnet_core.models.network import Maps
from edrnet_core.models.prefill import contrast, dilate, erode, inverse_depth
from edrnet_core.models.propagation import NEIGHBOURS, NonLocalPropagation

CANDIDATES, FEATURES = 13, 14  # channels
MAX_CORRECTION = 0.2  # relative
STRIDES = (1, 2, 4, 8)  # of the geodesic mean, in cells of 2×2 pixels
PROPAGATION_STEPS = 3
MAX_GAP = 0.055  # relative; farther from the surfaces on both sides, the confidence is under 0.5


def around_estimates(estimates: Sequence[Maps], sparse: Tensor, filled: Maps) -> Maps:
    """From the first stage's outputs for four views, sparse metres and the result of `prefill`.

    "fine_candidates", (B, CANDIDATES, H / 2, W / 2), are in 1/m. The first is the estimates' weighted mean.
    "fine_features" have that size too. They are within about ±2, and do not change with the scene's scale.
    """
    halves = _mean(*estimates[:2]), _mean(*estimates[2:])  # how they differ shows where the first stage is unsure
    depth, confidence = _mean(*halves).values()
    estimate, measured = F.avg_pool2d(1 / depth, 2), F.max_pool2d(inverse_depth(sparse), 2)
    points = [torch.where(each > 0, each, estimate) for each in (measured, dilate(measured, 1))]
    nearest, farthest = dilate(estimate, 1), erode(estimate, 1)
    extremes = [nearest, farthest, erode(nearest, 1), dilate(nearest, 2), erode(farthest, 2)]
    between_rings = F.interpolate(filled["candidates"][:, :3], scale_factor=2.0, mode="bilinear")
    others, has_point = torch.cat([*points, *extremes, between_rings], 1), (measured > 0).float()
    both = torch.cat([F.avg_pool2d(1 / each["depth"], 2) for each in halves], 1)
    features = [
        contrast(others, estimate, 0.06),
        2 * has_point - 1,
        4 * F.avg_pool2d(confidence, 2) - 2,
        contrast(both, estimate, 0.02),
    ]
    return {
        "fine_candidates": torch.cat([estimate, others, both], 1),
        "fine_features": torch.cat(features, 1),
        "has_point": has_point,
        "first_depth": depth,
        "first_confidence": confidence,
    }


class RefinementHead(nn.Module):
    """Blends the candidates, averages up to outlines, and propagates. Untrained, it nearly returns the estimate."""

    def __init__(self, inputs: int, propagation: bool) -> None:
        super().__init__()
        self.choice, self.controls = PlanarOutputs(inputs, CANDIDATES, first_bias=6), PlanarOutputs(inputs, 7)
        self.guidance = PlanarOutputs(inputs, NEIGHBOURS) if propagation else None
        self.propagate = NonLocalPropagation(PROPAGATION_STEPS) if propagation else None

    def forward(self, features: Sequence[Tensor], inputs: Maps) -> Maps:
        x, candidates = features[-1], inputs["fine_candidates"]
        correction, across, down, reliability, mix, detail, confidence_change = self.controls(x).split(1, 1)
        inverse = (self.choice(x).softmax(1) * candidates).sum(1, keepdim=True)
        inverse = inverse * (1 + MAX_CORRECTION * torch.tanh(0.05 * correction))
        reliability = torch.sigmoid(reliability + 3 * inputs["has_point"] - 2) + 1e-4
        mean = geodesic_mean(inverse, reliability, torch.sigmoid(across), torch.sigmoid(down), STRIDES)
        logarithm = (inverse + torch.sigmoid(mix - 2) * (mean - inverse)).log()
        if self.guidance and self.propagate:
            logarithm = self.propagate(logarithm, 16 * self.guidance(x), reliability)

        # How the estimate varies within each cell is kept, as far as the network chooses.
        within_cell = (inputs["first_depth"] * _upsampled(candidates[:, :1])).log()
        depth = (_upsampled(torch.sigmoid(detail + 3)) * within_cell - _upsampled(logarithm)).exp()
        odds = inputs["first_confidence"] * _upsampled(confidence_change.clamp(-10, 10).exp())
        confidence = odds / (odds + (1 - inputs["first_confidence"]))
        return {"depth": depth, "confidence": torch.minimum(confidence, _not_flying(depth.detach()))}


def _mean(one: Maps, other: Maps) -> Maps:
    """Depth is weighted by confidence."""
    total = one["confidence"] + other["confidence"]
    weight = (other["confidence"] + 0.1) / (total + 0.2)
    return {"depth": one["depth"] + weight * (other["depth"] - one["depth"]), "confidence": total / 2}


def _not_flying(depth: Tensor) -> Tensor:
    """1, falling to 0 for a pixel that lies between the nearest and the farthest depth within two pixels of it.

    On a slope that gap doubles with the distance, and does not count.
    """
    nearest, farthest = erode(depth, 2), dilate(depth, 2)
    within_two = torch.minimum(depth / nearest, farthest / depth) - 1
    within_four = torch.minimum(depth / erode(nearest, 2), dilate(farthest, 2) / depth) - 1
    gap = 2 * within_two - within_four
    return (0.5 + 50 * (MAX_GAP - gap)).clamp(0, 1)


def _upsampled(cells: Tensor) -> Tensor:
    return F.interpolate(cells, scale_factor=2.0)
