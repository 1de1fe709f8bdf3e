"""Inverse depth candidates for the network to blend, and its input features. Nothing here is learned."""

import torch
from torch import Tensor
from torch.nn import functional as F

from edrnet_core.models.network import Maps, normalise
from edrnet_core.models.released.filters import blur, dilate, double, erode, halve

FINE_CANDIDATES, FINE_FEATURES = 7, 16  # channels at 1/2 of the image's resolution
COARSE_CANDIDATES, COARSE_FEATURES = 10, 8  # and at 1/4
CONTRAST = 0.15  # the relative difference in depth at which a feature is half saturated


def propose(inputs: Maps) -> Maps:
    """Candidates are in 1/m. Features are within about ±2, and do not change with the scene's scale."""
    linear, above, below, nearest, distance = inputs["cell_returns"].split([1] * 5, 1)
    fraction, guided_fraction, colour_difference = inputs["cell_cues"].split([1] * 3, 1)
    guided = above * (1 - guided_fraction) + below * guided_fraction  # changes depth where the image changes
    foreground = dilate(linear, 2)
    closed = erode(foreground, 2)  # covers returns that the LiDAR saw past an object's edge
    compared = torch.cat([above, below, nearest, foreground, closed, blur(linear)], 1)
    features = [
        normalise(inputs["cell_rgb"]),
        *_colour_edges(inputs["cell_rgb"]),
        2 - 60 / (colour_difference + 20),
        _contrast(compared, linear),
        2 / (1 + distance) - 1,
        16 / (8 + distance) - 1,
        2 * fraction - 1,
        2 * guided_fraction - 1,
    ]
    fine = {"candidates": torch.cat([compared, guided], 1), "features": torch.cat(features, 1), "distance": distance}
    return fine | _coarse(F.max_pool2d(linear, 2), *map(halve, (linear, above, below, guided)))


def _coarse(peak: Tensor, linear: Tensor, above: Tensor, below: Tensor, guided: Tensor) -> Maps:
    foreground, smoothest = dilate(peak, 1), double(blur(halve(linear)))
    extremes = foreground, erode(linear, 1), erode(foreground, 1), dilate(foreground, 2)
    compared = torch.cat([below, guided, blur(linear), smoothest, *extremes], 1)
    candidates = torch.cat([linear, above, compared], 1)
    return {"coarse_candidates": candidates, "coarse_features": _contrast(compared, linear)}


def _contrast(candidates: Tensor, reference: Tensor) -> Tensor:
    difference = candidates - reference
    return 2 * difference / (difference.abs() + CONTRAST * reference)


def _colour_edges(rgb: Tensor) -> list[Tensor]:
    """Between each cell and the next, across and then down. The square root strengthens edges in shadow."""
    tones = (rgb + 4).sqrt()
    across = F.pad((tones[..., 1:] - tones[..., :-1]).abs().sum(1, keepdim=True), (0, 1))
    down = F.pad((tones[:, :, 1:] - tones[:, :, :-1]).abs().sum(1, keepdim=True), (0, 0, 0, 1))
    return [2 - 6 / (edge + 2) for edge in (across, down)]
