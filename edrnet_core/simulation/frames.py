"""Frames from random rigs in random scenes: what the default model learns from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from edrnet_core.datasets import Sample
from edrnet_core.pipeline.projection import project
from edrnet_core.sensors.motion import transform
from edrnet_core.sensors.pinhole import BODY_FROM_OPTICAL, Pinhole
from edrnet_core.simulation.camera import View, degrade, pose, render
from edrnet_core.simulation.lidar import Lidar
from edrnet_core.simulation.props import log_uniform
from edrnet_core.simulation.scenes import room, street

MIN_RETURNS = 12
RING_SPACING = (0.3, 4.5)  # degrees
MAX_RANGE = 130.0  # metres


def random_view(rng: Generator, height: int, width: int) -> View:
    """A window of this size into the image of a random camera in a random scene."""
    while True:
        if rng.random() < 0.15:
            scene, focal = room(rng), log_uniform(rng, 220, 600)
            place = pose(
                (0, 0, rng.uniform(0.4, 1.7)), rng.normal(0, 0.4), rng.uniform(-0.05, 0.4), rng.normal(0, 0.04)
            )
            cx, cy = width / 2, height / 2
        else:
            scene, focal = street(rng), log_uniform(rng, 450, 1000)
            above_ground = rng.uniform(1.3, 2) if rng.random() < 0.75 else rng.uniform(0.3, 1.3)
            yaw = rng.normal(0, 0.05 if rng.random() < 0.7 else 0.5)
            place = pose((0, 0, above_ground), yaw, rng.normal(0, 0.02), rng.normal(0, 0.02))
            cx, cy = width / 2 + rng.uniform(-0.65, 0.65) * focal, height * rng.uniform(0.2, 0.5)
        view = render(scene, Pinhole(width, height, focal, focal, cx, cy), place @ BODY_FROM_OPTICAL)
        if np.mean((view.depth > 0.7) & (view.depth < 60)) > 0.4:
            return view


def random_sample(view: View, rng: Generator, height: int, width: int) -> Sample:
    """A random crop of the view, as a random depth sensor beside the camera measures it."""
    while True:
        top, left = int(rng.integers(view.camera.height - height + 1)), int(rng.integers(view.camera.width - width + 1))
        window = np.s_[top : top + height, left : left + width]
        truth = view.depth[window].copy()
        max_range = rng.uniform(60, MAX_RANGE)
        truth[truth > 0.85 * max_range] = np.inf
        indoors, camera = truth.max() < 25, view.camera.cropped(left, top, width, height)
        if rng.random() < (0.4 if indoors else 0.03):
            sparse = _random_points(truth, rng)
        else:
            sparse = _lidar_points(view, camera, max_range, rng)
        if min(np.count_nonzero(sparse), np.count_nonzero((truth > 0) & (truth < np.inf))) >= MIN_RETURNS:
            return Sample(degrade(view.rgb[window], rng), sparse, truth, camera)


def _random_points(truth: np.ndarray, rng: Generator) -> np.ndarray:
    chosen = (rng.random(truth.shape, np.float32) < log_uniform(rng, 0.003, 0.08)) & (truth < np.inf)
    sparse = np.zeros_like(truth)
    sparse[chosen] = truth[chosen] * rng.normal(1, 0.003, np.count_nonzero(chosen))
    return sparse


def _lidar_points(view: View, camera: Pinhole, max_range: float, rng: Generator) -> np.ndarray:
    """The sparse depth of a LiDAR mounted up to half a metre away, and imperfectly calibrated."""
    near = np.median(view.depth[::16, ::16]) < 5
    offset = rng.uniform((-0.6, -0.55, -0.1), (0.1, 0.55, 0.35)) * rng.random(3) ** 0.5 * (0.3 if near else 1)
    body_from_lidar = pose(offset, 0, rng.normal(0, 0.02), rng.normal(0, 0.015))
    camera_from_lidar = BODY_FROM_OPTICAL.T @ body_from_lidar

    # Cast only the rays that can land in the crop, with a margin for parallax.
    x, y = camera.slopes()
    outline = np.array([(u, v, 1) for u in np.linspace(x[0], x[-1], 5) for v in (y[0], y[-1])])
    outline = outline @ camera_from_lidar[:3, :3]
    azimuth = np.arctan2(outline[:, 1], outline[:, 0])
    elevation = np.arctan2(outline[:, 2], np.hypot(outline[:, 0], outline[:, 1]))

    spacing = np.radians(rng.uniform(0.3, 0.55) if rng.random() < 0.35 else log_uniform(rng, *RING_SPACING))
    highest = np.radians(rng.uniform(1.5, 4)) if rng.random() < 0.3 and not near else elevation.max() + 0.03
    elevations = np.arange(highest - rng.uniform(0, spacing), elevation.min() - 0.07, -spacing)
    lidar = Lidar(
        elevations + rng.normal(0, rng.uniform(0, 0.2) * spacing, len(elevations)),
        azimuth_step=np.radians(log_uniform(rng, 0.12, 0.4)),
        max_range=max_range,
        noise=rng.uniform(0.005, 0.025),
        ring_bias=rng.uniform(0, 0.025),
        dropout=log_uniform(rng, 0.01, 0.25),
        dark_share=rng.uniform(0, 0.1),
    )
    sweep = azimuth.min() - 0.06, azimuth.max() + 0.06
    points = lidar.scan(view.scene, view.world_from_camera @ camera_from_lidar, rng, sweep)
    miscalibrated = replace(camera, cx=camera.cx + rng.normal(0, 0.7), cy=camera.cy + rng.normal(0, 0.25))
    return project(transform(camera_from_lidar, points), miscalibrated).sparse
