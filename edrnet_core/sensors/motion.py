"""Where the LiDAR was, as seen from the camera, while it swept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.sensors.messages import SECOND, Message, stamp_of
from edrnet_core.sensors.transforms import TransformTree, pose_of

EXTRAPOLATION = SECOND // 5  # how far odometry may be carried on at constant velocity


@dataclass(frozen=True)
class Sweep:
    """`camera_from_lidar` for the camera at the image's time, and the LiDAR at three times of its scan."""

    start: float  # seconds after the scan's stamp
    end: float
    poses: np.ndarray  # (3, 4, 4): at the start, the middle and the end

    def move(self, points: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """(N, 3) in the LiDAR's frame, each at its own time, to the camera's frame at the image's."""
        first, middle, last = self.poses
        moved = transform(middle, points)
        if times is not None and self.end > self.start:
            ahead = np.flatnonzero(moved[:, 2] > -0.5 * np.abs(moved[:, 0]))  # the others cannot come into view
            phase = (2 * (times[ahead] - self.start) / (self.end - self.start) - 1).clip(-1.5, 1.5)[:, None]
            chosen = points.T.take(ahead, axis=1).T
            velocity, curve = (transform(terms / 2, chosen) for terms in (last - first, first + last - 2 * middle))
            with np.errstate(all="ignore"):
                moved[ahead] += phase * (velocity + phase * curve)  # the parabola through the three poses
        return moved


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """float32 (N, 3), each coordinate contiguous."""
    matrix = matrix.astype(np.float32)
    with np.errstate(all="ignore"):
        # Not a matrix product: BLAS threads would go on spinning, and take the network's cores.
        return (np.einsum("ij,jn->in", matrix[:3, :3], points.T) + matrix[:3, 3:]).T


class Motion:
    """The robot's movement, from TF or else from Odometry messages."""

    def __init__(self, tree: TransformTree) -> None:
        self._tree, self._odometry = tree, TransformTree()
        self._body = ""  # the child frame of the last Odometry

    def add_odometry(self, message: Message) -> None:
        self._body, pose = message.child_frame_id.lstrip("/") or "base_link", message.pose.pose
        self._odometry.set(
            "odom", self._body, stamp_of(message), pose_of(pose.position, pose.orientation), static=False
        )

    def source(self, camera: str, lidar: str) -> str | None:
        """Where motion comes from, in words."""
        if fixed := self._tree.fixed_frame(camera, lidar):
            return f"TF ({fixed})"
        return "odometry" if self._body else None

    def between(self, frames: tuple[str, ...], then: int, now: int, slack: int) -> np.ndarray:
        """`frame_now_from_frame_then` for the first of `frames`.

        A second frame tells which part of the tree is the rig. Poses are extrapolated by at most `slack`.
        """
        fixed = self._tree.fixed_frame(frames[0], frames[-1])

        def world_from_frame(stamp: int) -> np.ndarray:
            if fixed:
                return self._tree.lookup(fixed, frames[0], stamp, slack)
            return self._odometry.lookup("odom", self._body, stamp, slack) @ self._tree.lookup(
                self._body, frames[0], stamp, slack
            )

        moved = np.linalg.inv(world_from_frame(now)) @ world_from_frame(then)
        if np.linalg.norm(moved[:3, 3]) > 0.5 + 100 * abs(now - then) / SECOND:
            raise EdrnetError("The robot's pose jumped. Publish a continuous odom frame, as REP 105 asks.")
        return moved
