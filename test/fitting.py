"""A few steps of training on one frame."""

import numpy as np
import torch

from edrnet_core.datasets import Sample
from edrnet_core.models import create
from edrnet_core.runtime.probes import probe_frame
from edrnet_core.training.data import to_batch
from edrnet_core.training.losses import Objective


def fit(name, config, steps, size=(128, 128), rate=0.01):
    """Trains on one frame. Returns the network, its errors, and the parameters that never had a gradient."""
    torch.manual_seed(0)
    network, (rgb, truth) = create(name, **config), probe_frame(*size)
    sparse = truth * (np.random.default_rng(0).random(size) < 0.3)
    batch = to_batch(
        [Sample(rgb, sparse, truth), Sample(rgb[:, ::-1], sparse[:, ::-1] / 2, truth[:, ::-1] / 2)], network.inputs
    )
    optimizer, errors, untouched = torch.optim.Adam(network.parameters(), rate), [], dict(network.named_parameters())
    untouched = {key: value for key, value in untouched.items() if value.requires_grad}
    for _ in range(steps):
        optimizer.zero_grad()
        outputs = network(batch)
        Objective("l1", {})(outputs, batch).backward()
        optimizer.step()
        errors.append((outputs["depth"] - batch["ground_truth"])[batch["ground_truth"] > 0].abs().mean().item())
        untouched = {key: value for key, value in untouched.items() if not value.grad.abs().sum() > 0}
    return network, errors, list(untouched)
