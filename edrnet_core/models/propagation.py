"""Refining depth from neighbours at learned offsets. Depth is (B, 1, H, W), in any unit."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edrnet_core.models.layers import Residual, conv_relu

NEIGHBOURS = 8
_RING = [(x, y) for y in (-1.0, 0.0, 1.0) for x in (-1.0, 0.0, 1.0) if x or y]


def neighbour_grid(offsets: Tensor) -> Tensor:
    """Where each pixel's eight neighbours lie, for `sample`. `offsets`, (B, 16, H, W), moves them by (x, y) pixels."""
    batch, _, height, width = offsets.shape
    offsets = offsets + offsets.new_tensor(_RING).reshape(1, -1, 1, 1)
    x, y = offsets.reshape(batch, NEIGHBOURS, 2, height, width).unbind(2)
    x = (x + torch.arange(width, device=x.device).float() + 0.5) * 2 / width - 1
    y = (y + torch.arange(height, device=y.device).float()[:, None] + 0.5) * 2 / height - 1
    return torch.stack([x, y], 4).reshape(batch, NEIGHBOURS * height, width, 2)


def sample(array: Tensor, grid: Tensor) -> Tensor:
    """The neighbours' values, (B, 8, H, W), bilinear. Outside the image they are the border's."""
    samples = F.grid_sample(array, grid, padding_mode="border", align_corners=False)
    return samples.reshape(array.shape[0], NEIGHBOURS, array.shape[2], array.shape[3])


class NonLocalPropagation(nn.Module):
    """NLSPN (Park et al., 2020): repeated averaging with learned, confidence-weighted affinities."""

    def __init__(self, steps: int = 6) -> None:
        super().__init__()
        self.steps = steps
        self.predict = nn.Conv2d(NEIGHBOURS, 3 * NEIGHBOURS, 3, padding=1)
        for parameter in self.predict.parameters():
            nn.init.zeros_(parameter)
        self.gamma = nn.Parameter(torch.tensor(4.0))

    def forward(self, depth: Tensor, guidance: Tensor, confidence: Tensor) -> Tensor:
        offsets, affinity = self.predict(guidance).split([2 * NEIGHBOURS, NEIGHBOURS], 1)
        grid = neighbour_grid(offsets)
        affinity = torch.tanh(affinity / 100) / self.gamma * sample(confidence, grid)
        affinity = affinity / affinity.abs().sum(1, keepdim=True).clamp(min=1)
        own_weight = 1 - affinity.sum(1, keepdim=True)
        for _ in range(self.steps):
            depth = own_weight * depth + (affinity * sample(depth, grid)).sum(1, keepdim=True)
        return depth


class TargetDependentUpdate(nn.Module):
    """LRRU's update: a zero-sum deformable 3×3 kernel, predicted from the guidance and from the depth itself."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.from_depth = nn.Sequential(conv_relu(1, channels), conv_relu(channels, channels))
        self.from_guidance = nn.Sequential(conv_relu(channels, channels), conv_relu(channels, channels))
        self.body = nn.Sequential(conv_relu(2 * channels, 2 * channels), Residual(2 * channels, 2 * channels))
        self.weights = nn.Conv2d(2 * channels, NEIGHBOURS + 1, 1)  # the centre's is first
        self.offsets = nn.Conv2d(2 * channels, 2 * NEIGHBOURS, 1)
        self.gain = nn.Parameter(torch.ones(NEIGHBOURS + 1, 1, 1))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, depth: Tensor, guidance: Tensor) -> Tensor:
        features = self.body(torch.cat([self.from_depth(depth), self.from_guidance(guidance)], 1))
        weights = torch.sigmoid(self.weights(features))
        weights = (weights - weights.mean(1, keepdim=True)) * self.gain
        values = torch.cat([depth, sample(depth, neighbour_grid(self.offsets(features)))], 1)
        return depth + (weights * values).sum(1, keepdim=True) + self.bias
