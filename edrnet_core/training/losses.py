"""Losses. Maps are (B, 1, H, W); truth is in metres, 0 where unknown and inf where nothing is in range."""

from __future__ import annotations

import torch
from torch import Tensor

CONFIDENCE_TOLERANCE = 0.05


def depth_loss(depth: Tensor, truth: Tensor, rmse_weight: float) -> Tensor:
    """MAE and RMSE relative to each crop's mean depth, under a root so that hard crops do not drown easy ones."""
    labelled = (truth > 0) & truth.isfinite()
    truth = torch.where(labelled, truth, 0)
    error = (depth - truth) * labelled
    count = labelled.sum((1, 2, 3))
    scale = truth.sum((1, 2, 3)) / count
    mae = error.abs().sum((1, 2, 3)) / count / scale
    rmse = (error.square().sum((1, 2, 3)) / count + 1e-8).sqrt() / scale
    return ((mae + 1e-3).sqrt() + rmse_weight * (rmse + 1e-3).sqrt()).mean()


def confidence_loss(confidence: Tensor, depth: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy of the chance that depth is within 5% of the truth."""
    right = (depth.detach() / truth - 1).abs() < CONFIDENCE_TOLERANCE
    chance = torch.where(right, confidence, 1 - confidence)
    return -((chance + 1e-6).log() * (truth > 0)).mean()
