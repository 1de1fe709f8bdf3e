"""The size of each network, beside what its authors report."""

import torch

from edrnet_core.models.registry import create
from edrnet_core.runtime.preprocess import input_shapes

HEIGHT, WIDTH = 352, 1216

Size = tuple[float, float]  # millions of parameters, and billions of multiply-adds for one image

# Ours, and the authors'. Tracing them all takes ten seconds, so ours are listed, and a test holds them to
# `traced_size`. docs/papers.md gives the authors' sources and their caveats.
SIZES: dict[str, tuple[Size, Size | None]] = {
    "edrnet-rt": ((0.4, 1.41), None),
    "edrnet-small": ((1.45, 9.17), None),
    "edrnet": ((59.14, 307.45), (67.5, 364.5)),
    "edrnet+dfu3": ((62.17, 413.59), None),
    "ednet-single": ((11.91, 320.48), (11.95, 291.2)),
    "ednet-single+dfu1": ((13.57, 385.07), (13.62, 335.0)),
    "ednet-single+dfu2": ((14.3, 422.25), (14.36, 356.9)),
    "ednet-single+dfu3": ((15.04, 459.43), (15.09, 378.8)),
    "ednet-dual": ((22.24, 604.61), (22.28, 498.8)),
    "ednet-dual+dfu1": ((23.9, 669.2), (23.93, 537.2)),
    "ednet-dual+dfu2": ((24.63, 706.38), (24.66, 556.1)),
    "ednet-dual+dfu3": ((25.36, 743.57), (25.38, 575.0)),
    "lrru-mini": ((0.33, 12.9), (0.33, 12.6)),
    "lrru-tiny": ((1.3, 49.13), (1.31, 49.0)),
    "lrru-small": ((5.18, 192.93), (5.22, 194.0)),
    "lrru-base": ((20.68, 765.82), (20.84, 771.0)),
    "lrru-base+dfu3": ((23.35, 889.46), (25.64, 739.0)),
    "edrnet-rt-v1": ((0.43, 0.92), None),
}


def size_of(name: str) -> tuple[Size, Size | None]:
    return SIZES.get(name) or (traced_size(name), None)


def traced_size(name: str) -> Size:
    from torch.utils.flop_counter import FlopCounterMode

    with torch.device("meta"):
        network = create(name).eval()
        inputs = {key: torch.empty(shape) for key, shape in input_shapes(network.inputs, HEIGHT, WIDTH).items()}
    with FlopCounterMode(display=False) as counter:
        network(inputs)
    return sum(parameter.numel() for parameter in network.parameters()) / 1e6, counter.get_total_flops() / 2e9
