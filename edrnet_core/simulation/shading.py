"""The colour of what a ray hits."""

from __future__ import annotations

import math

import numpy as np

from edrnet_core.simulation.noise import cell_noise, compiled, fractal_noise, smooth_noise
from edrnet_core.simulation.raycast import to_local
from edrnet_core.simulation.solids import BOX, CYLINDER, LEAVES, PATCHES, STRIPES, TILES, WINDOWS

HAZE_RANGE = 900.0  # metres


@compiled
def shade(
    solids: np.ndarray,
    origin: np.ndarray,
    rays: np.ndarray,
    ranges: np.ndarray,
    hits: np.ndarray,
    sun: np.ndarray,
    sky: np.ndarray,
) -> np.ndarray:
    """RGB, (N, 3), about 0..1. `sun` points at the sun; its length is its share of the light."""
    colours = np.empty((len(rays), 3), np.float32)
    ambient = 1.15 - math.sqrt(sun[0] ** 2 + sun[1] ** 2 + sun[2] ** 2)
    for n in range(len(rays)):
        if hits[n] < 0:
            height = abs(rays[n, 2]) + 0.15
            cloud = min(max(fractal_noise(rays[n, 0] / height, rays[n, 1] / height, 0.0) + 0.3, 0.0), 1.0)
            for channel in range(3):
                colours[n, channel] = sky[channel] * (1 - cloud) + cloud
            continue
        solid, reach = solids[hits[n]], ranges[n]
        x, y, z = origin[0] + reach * rays[n, 0], origin[1] + reach * rays[n, 1], origin[2] + reach * rays[n, 2]
        local = to_local(solid, x - solid.centre[0], y - solid.centre[1], z - solid.centre[2])
        normal, u, v = _surface(solid, local)
        light = to_local(solid, sun[0], sun[1], sun[2])
        direct = max(normal[0] * light[0] + normal[1] * light[1] + normal[2] * light[2], 0.0)

        # Shadows of things unseen: image edges with no change in depth.
        su, sv = (x - z * sun[0] / sun[2]) / 6, (y - z * sun[1] / sun[2]) / 6
        direct *= min(max(fractal_noise(su, sv, 5.0) * 12 + 2.5, 0.0), 1.0)

        layer = float(hits[n] * 3)
        if solid.fabric == LEAVES:
            grain = 1.6 * cell_noise(x / solid.pore, y / solid.pore, z / solid.pore) - 0.8
        else:
            grain = fractal_noise(u / solid.period, v / solid.period, layer)
        brightness = (ambient * (0.8 + 0.2 * normal[2]) + 1.3 * direct) * max(1 + solid.roughness * grain, 0.05)
        accent = _accent(solid.pattern, u / solid.period, v / solid.period, layer)
        haze = min(reach / HAZE_RANGE, 1.0)
        for channel in range(3):
            albedo = solid.colour[channel] * (1 - accent) + solid.accent[channel] * accent
            colours[n, channel] = albedo * brightness * (1 - haze) + sky[channel] * haze
    return colours


@compiled
def _surface(solid: np.record, point: tuple[float, float, float]) -> tuple[tuple[float, float, float], float, float]:
    """The unit normal and the texture coordinates (metres) at a point, all in the solid's own axes."""
    x, y, z = point[0] / solid.half[0], point[1] / solid.half[1], point[2] / solid.half[2]
    if solid.shape in (BOX, CYLINDER) and abs(z) >= max(abs(x), abs(y), 0.999):
        return (0.0, 0.0, math.copysign(1.0, z)), point[0], point[1]
    if solid.shape == BOX and abs(x) > abs(y):
        return (math.copysign(1.0, x), 0.0, 0.0), point[1], point[2]
    if solid.shape == BOX:
        return (0.0, math.copysign(1.0, y), 0.0), point[0], point[2]
    x, y, z = x / solid.half[0], y / solid.half[1], 0.0 if solid.shape == CYLINDER else z / solid.half[2]
    length = math.sqrt(x * x + y * y + z * z) + 1e-9
    return (x / length, y / length, z / length), point[0] + point[1], point[2]


@compiled
def _accent(pattern: int, u: float, v: float, layer: float) -> float:
    """How much of the second colour shows, 0..1."""
    if pattern == TILES:
        return 1.0 if min(u % 1, v % 1) < 0.07 else 0.35 * cell_noise(u, v, layer)
    if pattern == WINDOWS:
        return 0.6 + 0.4 * cell_noise(u, v, layer) if u % 1 < 0.5 and v % 1 < 0.55 else 0.0
    if pattern == STRIPES:
        return 1.0 if (v + 0.5) % 1 < 0.04 and u / 2 % 1 < 0.6 else 0.0
    if pattern == PATCHES:
        return 1.0 if smooth_noise(u, v, layer + 7) > 0.6 else 0.0
    return 0.0
