"""Convolutional building blocks. Features are (B, C, H, W) throughout."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_MAX_PLANAR = 15  # channels


def conv_norm(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True) if relu else nn.Identity())


def conv_relu(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    """With no batch norm, which would lose the scale of depth."""
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), nn.ReLU(inplace=True))


def plain_conv(inputs: int, outputs: int, kernel: int, stride: int = 1, gain: float = 0.7) -> nn.Conv2d:
    """For use without batch norm. `gain` is relative to He's initialisation."""
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
    nn.init.normal_(conv.weight, std=gain * (2 / (inputs * kernel**2)) ** 0.5)
    nn.init.zeros_(conv.bias)  # type: ignore[arg-type]
    return conv


def split_channels(outputs: Tensor, first: int) -> list[Tensor]:
    """The first channels together, then each other one alone."""
    batch, channels, height, width = outputs.shape
    # Flattening puts channels first in memory, where runtimes split and sum them fastest.
    parts = outputs.flatten(2).contiguous().split([first] + [1] * (int(channels) - first), 1)
    return [part.reshape(batch, int(part.shape[1]), height, width) for part in parts]


class PlanarOutputs(nn.Module):
    """A 1×1 convolution whose outputs start near their bias, and lie channel after channel in memory.

    It is split into groups, because OpenVINO takes five times as long to reorder 16 channels or more.
    """

    def __init__(self, inputs: int, outputs: int, first_bias: float = 0.0) -> None:
        super().__init__()
        groups = torch.arange(outputs).chunk(-(-outputs // _MAX_PLANAR))
        self.groups = nn.ModuleList(plain_conv(inputs, len(group), 1, gain=0.07) for group in groups)
        nn.init.constant_(self.groups[0].bias[:1], first_bias)  # type: ignore[index,arg-type]

    def forward(self, features: Tensor) -> Tensor:
        parts = [group(features) for group in self.groups]
        return torch.cat([split_channels(part, int(part.shape[1]))[0] for part in parts], 1)


def upsampling(inputs: int, outputs: int, bias: bool = True) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(inputs, outputs, 3, stride=2, padding=1, output_padding=1, bias=bias)


def upsampling_norm(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(upsampling(inputs, outputs, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class PlainResidual(nn.Module):
    """`depth` convolutions without batch norm, which would slow training and tie the weights to one mix of sensors."""

    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.branch = nn.Sequential()
        for _ in range(depth - 1):
            self.branch.extend([plain_conv(channels, channels, 3), nn.ReLU(inplace=True)])
        self.branch.append(plain_conv(channels, channels, 3, gain=0.2))

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.branch(features))


class InvertedResidual(nn.Module):
    """MobileNetV2's block: expand, filter each channel, project."""

    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int = 1) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.has_shortcut = inputs == outputs and stride == 1
        self.body = nn.Sequential(
            conv_norm(inputs, hidden, 1),
            conv_norm(hidden, hidden, stride=stride, groups=hidden),
            conv_norm(hidden, outputs, 1, relu=False),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features) if self.has_shortcut else self.body(features)


class StochasticDepth(nn.Module):
    """In training, keeps a whole batch's branch with probability `survival`. In inference, scales it by that."""

    def __init__(self, survival: float) -> None:
        super().__init__()
        if not 0 < survival <= 1:
            raise ValueError("survival must be above 0, and at most 1")
        self.survival = survival

    def forward(self, branch: Tensor) -> Tensor:
        if self.survival == 1:
            return branch
        # A dropped branch is still computed, so that all processes run the same synchronised batch norms.
        if not self.training:
            return branch * self.survival
        return branch * (1.0 if torch.rand((), device="cpu") < self.survival else 0.0)


class Cbam(nn.Module):
    """Attention over channels, then over space."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(channels // reduction, 4)
        self.channel = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        mean, peak = features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)
        features = features * torch.sigmoid(self.channel(mean) + self.channel(peak))
        summary = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        return features * torch.sigmoid(self.spatial(summary))


class Residual(nn.Module):
    """ResNet's basic block. `activation` replaces the inner ReLU, and `finish` acts on the branch before the sum."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        stride: int = 1,
        activation: nn.Module | None = None,
        finish: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            conv_norm(inputs, outputs, stride=stride, relu=False),
            activation or nn.ReLU(inplace=True),
            conv_norm(outputs, outputs, relu=False),
            finish or nn.Identity(),
        )
        self.shortcut = nn.Sequential()
        if stride > 1:  # a separate step: with few channels, oneDNN's strided 1×1 corrupts memory
            self.shortcut.append(nn.MaxPool2d(1, stride))
        if stride > 1 or inputs != outputs:
            self.shortcut.append(conv_norm(inputs, outputs, 1, relu=False))

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.shortcut(features) + self.branch(features))


def residual_stages(inputs: int, widths: Sequence[int], survival: float) -> nn.ModuleList:
    """Stages of two blocks, each after the first at half the previous scale. Survival falls linearly from 1."""
    probabilities = (1 - (1 - survival) * block / (2 * len(widths) - 1) for block in range(2 * len(widths)))
    return nn.ModuleList(
        nn.Sequential(
            Residual(before, width, 2 if stage else 1, finish=StochasticDepth(next(probabilities))),
            Residual(width, width, finish=StochasticDepth(next(probabilities))),
        )
        for stage, (before, width) in enumerate(pairwise([inputs, *widths]))
    )
