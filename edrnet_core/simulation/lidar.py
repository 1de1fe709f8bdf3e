"""A scene through a spinning LiDAR, with a real one's noise and dropouts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edrnet_core.simulation.raycast import cast
from edrnet_core.simulation.scenes import Scene


@dataclass(frozen=True)
class Lidar:
    elevations: np.ndarray  # (rings,), radians above the horizon
    azimuth_step: float  # radians
    max_range: float = 100.0  # metres
    noise: float = 0.015  # standard deviation of a range, metres
    ring_bias: float = 0.0  # standard deviation of each ring's own range error, metres
    dropout: float = 0.02  # the share of rays lost at random
    dark_share: float = 0.0  # the share of solids that return few rays

    def scan(
        self, scene: Scene, world_from_lidar: np.ndarray, rng: Generator, sweep: tuple[float, float] = (-np.pi, np.pi)
    ) -> np.ndarray:
        """Returns between the azimuths of `sweep`: float32 (N, 3), metres, x ahead and z up."""
        rings = len(self.elevations)
        azimuth = np.arange(*sweep, self.azimuth_step) + rng.uniform(0, self.azimuth_step, (rings, 1))
        ring = np.repeat(np.arange(rings), azimuth.shape[1])
        azimuth, level = azimuth.ravel(), np.cos(self.elevations)[ring]
        rays = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(self.elevations)[ring]], axis=1)
        ranges, hits = cast(scene.solids, world_from_lidar[:3, 3].copy(), rays @ world_from_lidar[:3, :3].T, True)

        loss = np.where(rng.random(len(scene.solids)) < self.dark_share, 0.8, self.dropout)
        reach = self.max_range * rng.uniform(0.7, 1, len(rays))
        kept = (ranges < reach) & (rng.random(len(rays)) > loss[hits])
        error = rng.normal(0, self.noise, len(rays)) + rng.normal(0, self.ring_bias, rings)[ring]
        return (rays[kept] * (ranges + error)[kept, None]).astype(np.float32)
