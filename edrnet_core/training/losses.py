"""Losses. Maps are (B, 1, H, W); ground truth is in metres, 0 where unknown and inf where nothing is in range.

Each loss is a mean over an image's labelled pixels, (B,). So it does not depend on how a batch is
split among devices and passes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from edrnet_core.errors import EdrnetError
from edrnet_core.runtime.completer import CONFIDENCE_TOLERANCE
from edrnet_core.typed import checked

CONFIDENCE_WEIGHT = 0.2
UNOBSERVED_WEIGHT, FLYING_PIXEL_WEIGHT, SEEN_THROUGH_WEIGHT = 3.0, 12.0, 20.0  # of a pixel in the confidence loss
WRONG_WEIGHT = 0.75  # of any other wrong pixel; without it, confidence is too low on real frames
OUTLINE_STEP = 0.12  # in log depth, from one pixel to the next
DARK = 0.2  # of white; a darker object may return nothing
EARLIER_DECAY = 0.8  # each of a network's earlier estimates counts this much of the next
EDGE_THRESHOLD, EDGE_SOFTNESS = 0.4, 0.1  # Sobel magnitude over depth; a step of 10% gives 0.4
TV_SCALE = 0.05
BIN_WIDTH = 0.05  # of the hybrid loss's classes, in log depth
_LEAST_ERROR = 4e-3  # relative; it bounds the slope of a root


@dataclass(frozen=True)
class Target:
    labels: Tensor
    rgb: Tensor  # (B, 3, h, w), 0..255

    @cached_property
    def grey(self) -> Tensor:
        """0..1, at the size of the labels."""
        return F.interpolate(self.rgb.float().mean(1, keepdim=True) / 255, self.labels.shape[2:])

    @cached_property
    def known(self) -> Tensor:
        return (self.labels > 0) & self.labels.isfinite()

    @cached_property
    def depth(self) -> Tensor:
        """The ground truth, with 1 where unknown, so that arithmetic on it stays finite."""
        return torch.where(self.known, self.labels, 1)

    def mean(self, values: Tensor) -> Tensor:
        return _mean(values, self.known)


def _mean(values: Tensor, where: Tensor) -> Tensor:
    return torch.where(where, values, 0).sum((1, 2, 3)) / where.sum((1, 2, 3)).clamp(min=1)


def l1(depth: Tensor, target: Target) -> Tensor:
    return target.mean((depth - target.depth).abs())


def smooth_l1(depth: Tensor, target: Target) -> Tensor:
    return target.mean(F.smooth_l1_loss(depth, target.depth, reduction="none"))


def l1_l2(depth: Tensor, target: Target) -> Tensor:
    return l1(depth, target) + target.mean((depth - target.depth).square())


def hybrid(depth: Tensor, target: Target) -> Tensor:
    """L1 plus classification: the cross-entropy of the true depth's bin, under a logistic around the prediction."""
    below = (target.depth.log() / BIN_WIDTH).floor() - depth.clamp(min=0.01).log() / BIN_WIDTH
    log_probability = F.logsigmoid(below + 1) + F.logsigmoid(-below) + torch.tensor(-1.0).exp().neg().log1p()
    return l1(depth, target) - target.mean(log_probability)


def relative_roots(
    depth: Tensor,
    target: Target,
    rmse_weight: float = 0.8,
    log_weight: float = 0.0,
    near_weight: float = 0.0,
    power: float = 0.5,
) -> Tensor:
    """MAE and RMSE relative to the image's mean depth, under a root so that hard images do not dominate.

    The error of the logarithm counts near things as much as far ones. `near_weight` adds to the cost of depth that is
    over 20% too near, as when an object is spread over the gap between two rings.
    """
    scale, rmse = target.mean(target.depth), (target.mean((depth - target.depth).square()) + 1e-8).sqrt()
    log_error = target.mean((depth.clamp(min=1e-3) / target.depth).log().abs())
    mae = l1(depth, target) + near_weight * target.mean((0.8 * target.depth - depth).clamp(min=0))
    terms = (1.0, mae / scale), (rmse_weight, rmse / scale), (log_weight, log_error)
    return torch.stack([weight * (error + _LEAST_ERROR) ** power for weight, error in terms]).sum(0)


def sobel_magnitude(depth: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Sobel's gradient from the pairs of adjacent known pixels in each 3×3, and where there is any such pair.

    Sobel's kernel is a weighted sum of those pairs' differences, so where all nine are known this is exact.
    """
    weights = depth.new_tensor([[[[1, 1], [2, 2], [1, 1]]]])
    squares, measurable = torch.zeros_like(depth), torch.zeros_like(known)
    for axis, kernel in ((3, weights), (2, weights.mT)):
        length = depth.shape[axis] - 1
        pairs = (known.narrow(axis, 0, length) & known.narrow(axis, 1, length)).to(depth.dtype)
        total, weight = (F.conv2d(array, kernel, padding=1) for array in (depth.diff(dim=axis) * pairs, pairs))
        squares, measurable = squares + (8 * total / weight.clamp(min=1)).square(), measurable | (weight > 0.5)
    return (squares + 1e-6).sqrt(), measurable & known


def edge_matching(depth: Tensor, target: Target) -> tuple[Tensor, Tensor]:
    """The edge strength loss and the edge position loss."""
    (edges, where), (true_edges, _) = (sobel_magnitude(array, target.known) for array in (depth, target.depth))
    is_edge = torch.sigmoid((edges / target.depth - EDGE_THRESHOLD) / EDGE_SOFTNESS)
    misplaced = torch.where(true_edges / target.depth > EDGE_THRESHOLD, 1 - is_edge, is_edge)
    return _mean((edges - true_edges).abs(), where), _mean(misplaced, where)


def total_variation(depth: Tensor, target: Target) -> Tensor:
    """Over every pixel, with a low weight across edges in the image."""
    down, across = (depth.diff(dim=axis).abs() * torch.exp(-10 * target.grey.diff(dim=axis).abs()) for axis in (2, 3))
    return down.mean((1, 2, 3)) + across.mean((1, 2, 3))


def dice(depth: Tensor, target: Target) -> Tensor:
    overlap, total = target.mean(depth * target.depth), target.mean(depth.square() + target.depth.square())
    return 1 - (2 * overlap + 1e-6) / (total + 1e-6)


def composite(
    depth: Tensor, target: Target, alpha: float = 0.3, beta: float = 0.2, gamma: float = 0.2, delta: float = 0.3
) -> Tensor:
    """EDRNet's loss (section 2.4): edge matching, L1, total variation and Dice."""
    strength, position = edge_matching(depth, target)
    smoothness = TV_SCALE * total_variation(depth, target)
    return alpha * (strength + position) + beta * l1(depth, target) + gamma * smoothness + delta * dice(depth, target)


def confidence_loss(confidence: Tensor, depth: Tensor, target: Target, unobserved: Tensor) -> Tensor:
    """Cross-entropy of the probability that depth is within 5% of the ground truth, and fit to publish.

    The target is 0 in the sky and outside the sensor's field. Errors outside that field, flying pixels between two
    surfaces, and the background's depth on a dark object count more, since they would harm a robot.
    """
    error = (depth / target.labels - 1).abs()
    right = (error < CONFIDENCE_TOLERANCE) & ~unobserved
    weights = torch.where(unobserved, UNOBSERVED_WEIGHT, torch.where(right, 1.0, WRONG_WEIGHT))
    weights = torch.where(~right & _between_surfaces(depth, target), FLYING_PIXEL_WEIGHT, weights)
    is_seen_through = target.known & (depth > 1.3 * target.depth) & (target.grey < DARK)
    weights = torch.where(is_seen_through, SEEN_THROUGH_WEIGHT, weights)
    likelihood = torch.where(right, confidence, 1 - confidence) + 1e-6
    return -torch.where((target.labels > 0) | unobserved, weights * likelihood.log(), 0).mean((1, 2, 3))


def _between_surfaces(depth: Tensor, target: Target) -> Tensor:
    """Where depth changes fast near an outline, and lies between the ground truth's extremes within about 10 pixels."""

    def greatest(values: Tensor) -> Tensor:
        return F.interpolate(F.max_pool2d(F.max_pool2d(values * target.known, 4), 5, 1, 2), depth.shape[2:])

    padded = F.pad(depth, (1, 1, 1, 1), mode="replicate")
    across, down = padded[:, :, 1:-1, 2:] - padded[:, :, 1:-1, :-2], padded[:, :, 2:, 1:-1] - padded[:, :, :-2, 1:-1]
    is_steep = across.abs() + down.abs() > 0.02 * depth

    logarithm = torch.where(target.known, target.depth.log(), torch.nan)
    across, down = (logarithm.diff(dim=axis).abs() > OUTLINE_STEP for axis in (3, 2))
    is_near_outline = greatest((F.pad(across, (0, 1)) | F.pad(down, (0, 0, 0, 1))).float()) > 0

    margin = 1 + CONFIDENCE_TOLERANCE
    is_between = (depth * greatest(1 / target.depth) > margin) & (depth * margin < greatest(target.depth))
    return is_steep & is_near_outline & is_between


LOSSES: dict[str, Callable[..., Tensor]] = {
    loss.__name__: loss for loss in (composite, l1, smooth_l1, hybrid, l1_l2, relative_roots)
}  # type: ignore[misc]


class Objective:
    """A named loss over everything that a network outputs."""

    def __init__(self, name: str, config: Mapping[str, Any]) -> None:
        if name not in LOSSES:
            raise EdrnetError(f"There is no loss called {name!r}. Choose from: {', '.join(LOSSES)}.")
        self._loss = partial(LOSSES[name], **checked(LOSSES[name], config, besides=("depth", "target")))

    def __call__(self, outputs: Mapping[str, Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        depth = outputs["depth"]
        rgb = batch["image"].permute(0, 3, 1, 2) if "image" in batch else batch["rgb" if "rgb" in batch else "cell_rgb"]
        target = Target(batch["ground_truth"], rgb)
        estimates = [*(outputs["earlier"].split(1, dim=1) if "earlier" in outputs else ()), depth]
        terms = [EARLIER_DECAY**age * self._loss(estimate, target) for age, estimate in enumerate(reversed(estimates))]
        if "confidence" in outputs:
            loss = confidence_loss(outputs["confidence"], depth.detach(), target, batch["unobserved"])
            terms.append(CONFIDENCE_WEIGHT * loss)
        return torch.stack(terms).sum(0).mean()
