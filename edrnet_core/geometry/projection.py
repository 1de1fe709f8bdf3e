"""Points as the camera sees them. Training and the node both project through here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edrnet_core.geometry.pinhole import Pinhole

NEAR_PLANE, FAR_PLANE = 0.01, 1e5  # metres
_PLAIN_PASSES = 3


@dataclass(frozen=True)
class Projection:
    """The points of a cloud that fall on the image."""

    camera: Pinhole
    points: np.ndarray  # float32 (N, 3), metres, in the optical frame
    pixels: np.ndarray  # (N,): row · width + column
    indices: np.ndarray  # (N,): where each was in the cloud

    def select(self, mask: np.ndarray) -> Projection:
        kept = np.flatnonzero(mask)
        return Projection(self.camera, take_points(self.points, kept), self.pixels[kept], self.indices[kept])

    def depth_map(self) -> np.ndarray:
        """float32 (H, W), metres along z: each pixel's nearest point, or 0."""
        return z_buffer(self.pixels, self.points[:, 2], (self.camera.height, self.camera.width))


def project(points: np.ndarray, camera: Pinhole) -> Projection:
    """From (N, 3) metres in the optical frame. Points that are not finite are left out.

    The camera is the rectified one, so no point from outside the lens can fold back into view.
    """
    x, y, z = points.T
    with np.errstate(all="ignore"):
        u = x / z
        u *= camera.fx
        u += camera.cx + 0.5
        indices = np.flatnonzero((z > NEAR_PLANE) & (u >= 0) & (u < camera.width))
        z = z[indices]
        v = y[indices] / z * camera.fy + (camera.cy + 0.5)
        inside = np.flatnonzero((z < FAR_PLANE) & (v >= 0) & (v < camera.height))
    indices = indices[inside]
    pixels = (v[inside].astype(np.int32) * camera.width + u[indices].astype(np.int32)).astype(np.intp)
    return Projection(camera, take_points(points, indices).astype(np.float32, copy=False), pixels, indices)


def joined(parts: Sequence[Projection]) -> Projection:
    """The points of several projections onto one image."""
    points = np.concatenate([part.points.T for part in parts], axis=1).T
    pixels, indices = np.concatenate([part.pixels for part in parts]), np.concatenate([part.indices for part in parts])
    return Projection(parts[0].camera, points, pixels, indices)


def take_points(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`points[indices]`, with each coordinate contiguous in memory, as `transform` leaves them."""
    return np.array([coordinate[indices] for coordinate in points.T]).T


def z_buffer(pixels: np.ndarray, depths: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """float32 (H, W): the least of the (N,) depths at each of the (N,) flat pixels, and 0 elsewhere."""
    nearest = np.zeros(shape[0] * shape[1], np.float32)
    nearest[pixels] = depths
    for _ in range(_PLAIN_PASSES):  # they leave few points for `minimum.at`, which is slow on old NumPy
        overwritten = np.flatnonzero(depths < nearest[pixels])
        pixels, depths = pixels[overwritten], depths[overwritten]
        nearest[pixels] = depths
    np.minimum.at(nearest, pixels, depths)
    return nearest.reshape(shape[:2])
