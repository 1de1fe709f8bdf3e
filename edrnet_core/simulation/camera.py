"""A scene through a camera: its image and its true depth."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edrnet_core.sensors.pinhole import Pinhole
from edrnet_core.simulation.raycast import cast
from edrnet_core.simulation.scenes import Scene
from edrnet_core.simulation.shading import shade
from edrnet_core.simulation.solids import GLASS, rotation


@dataclass(frozen=True)
class View:
    scene: Scene
    camera: Pinhole
    world_from_camera: np.ndarray  # (4, 4), of the optical frame
    rgb: np.ndarray  # uint8 (H, W, 3)
    depth: np.ndarray  # float32 (H, W), metres along z; inf for the sky, 0 (unknown) for glass


def pose(position: np.ndarray | tuple[float, ...], yaw: float = 0, pitch: float = 0, roll: float = 0) -> np.ndarray:
    """A (4, 4) transform from a position in metres and angles in radians."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation(yaw, pitch, roll), position
    return matrix


def render(scene: Scene, camera: Pinhole, world_from_camera: np.ndarray) -> View:
    shape = camera.height, camera.width
    rays = camera.back_project(np.ones(shape, np.float32)).reshape(-1, 3)
    lengths = np.sqrt(np.einsum("ij,ij->i", rays, rays))
    rays = (rays / lengths[:, None]) @ world_from_camera[:3, :3].T
    origin = world_from_camera[:3, 3].copy()
    ranges, hits = cast(scene.solids, origin, rays, False)
    colours = shade(scene.solids, origin, rays, ranges, hits, scene.sun, scene.sky)
    depth = ranges / lengths
    depth[(hits >= 0) & (scene.solids["fabric"][hits] == GLASS)] = 0
    rgb = cv2.convertScaleAbs(colours.reshape(*shape, 3), alpha=255)
    return View(scene, camera, world_from_camera, rgb, depth.reshape(shape))


def degrade(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """What a real camera adds: exposure, white balance, a tone curve, blur, noise; sometimes no colour."""
    gain = np.exp(rng.normal(0, 0.4) + rng.normal(0, 0.06, 3))
    curve = (np.linspace(0, 1, 256)[:, None] * gain).clip(0, 1) ** np.exp(rng.normal(0, 0.3))
    rgb = cv2.LUT(cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.3, 1.3)), (255 * curve[None]).astype(np.uint8))
    if rng.random() < 0.08:
        rgb = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    noise = np.frombuffer(rng.bytes(rgb.size), np.uint8).reshape(rgb.shape)
    strength = rng.uniform(0, 0.07)
    return cv2.addWeighted(rgb, 1, noise, strength, -128 * strength)
