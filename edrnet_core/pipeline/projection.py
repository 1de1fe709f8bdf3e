"""A scan as the camera sees it. Training and the node both project through here."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edrnet_core.sensors.pinhole import Pinhole

NEAR_PLANE = 0.01  # metres


@dataclass(frozen=True)
class ProjectedScan:
    points: np.ndarray  # float32 (N, 3), optical frame: every return in view, hidden ones too
    sparse: np.ndarray  # float32 (H, W), metres along z: each pixel's nearest return, or 0


def project(points: np.ndarray, camera_from_lidar: np.ndarray, camera: Pinhole) -> ProjectedScan:
    """Z-buffer `points`, (N, 3) metres, through a (4, 4) extrinsic. Non-finite points are ignored."""
    pose = camera_from_lidar.astype(np.float32)
    with np.errstate(all="ignore"):
        # Not a matrix product: BLAS threads would go on spinning, and take the network's cores.
        x, y, z = moved = np.einsum("ij,jn->in", pose[:3, :3], points.T) + pose[:3, 3:]
        u = x / z * camera.fx + (camera.cx + 0.5)
        v = y / z * camera.fy + (camera.cy + 0.5)
        ahead = (z > NEAR_PLANE) & (z < np.inf)
        seen = np.flatnonzero(ahead & (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height))
    pixels = v[seen].astype(np.intp) * camera.width + u[seen].astype(np.intp)
    sparse = np.zeros(camera.height * camera.width, np.float32)
    sparse[pixels] = np.inf
    np.minimum.at(sparse, pixels, z[seen].astype(np.float32))
    return ProjectedScan(moved.T[seen].astype(np.float32), sparse.reshape(camera.height, camera.width))
