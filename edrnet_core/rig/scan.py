"""LiDAR scans as arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from edrnet_core.constants import SECOND
from edrnet_core.geometry.history import EarlierScan
from edrnet_core.geometry.poses import rotation_angle, transform
from edrnet_core.rig.camera import CameraPose

MAX_EARLIER_POINTS, MAX_EARLIER_SCANS = 27_000, 32
MAX_TRAVEL = 0.5  # metres; scans from farther back no longer fit, even with good poses
LEAST_MOVE = 0.02  # metres or radians; less may be the odometry's noise


@dataclass(frozen=True)
class Scan:
    """One sweep, decoded and deskewed. Times are nanoseconds on the camera's clock."""

    points: np.ndarray  # float32 (N, 3), metres, in the cloud's frame at `time`; a miss is NaN
    stamp: int = 0  # of its message
    time: int = 0
    frame_id: str = "lidar"
    has_origin: bool = True  # whether the frame's origin is the sensor's place; not so in a fixed frame such as odom
    world_from_lidar: np.ndarray | None = None  # (4, 4) at `time`, where the robot's motion is known
    pose_source: str = ""  # what that pose comes from
    has_pose_jump: bool = False  # during the sweep
    motion: str = "off"  # whether motion is compensated, and from what or why not
    intensity: np.ndarray | None = None  # (N,)
    ring: np.ndarray | None = None  # (N,)
    colours: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.uint8))  # (N, 3), of an earlier scan
    is_depth_image: bool = False
    checksum: int = 0  # of the points before deskewing

    def pose_in(self, camera: CameraPose) -> np.ndarray:
        """(4, 4): the scan's frame in the camera's optical frame at the camera's time."""
        camera_from_scan = camera.camera_from_lidar
        if self.world_from_lidar is not None and camera.world_from_camera is not None:
            camera_from_scan = np.linalg.inv(camera.world_from_camera) @ self.world_from_lidar
        return camera_from_scan if camera.correction is None else camera.correction @ camera_from_scan

    def seen_from(self, camera: CameraPose) -> tuple[np.ndarray, np.ndarray | None]:
        """The points, (N, 3), and the sensor's pose, (4, 4), in the camera's optical frame at the camera's time."""
        camera_from_scan = self.pose_in(camera)
        return transform(camera_from_scan, self.points), camera_from_scan if self.has_origin else None


@dataclass(frozen=True)
class ScanBuffer:
    """One LiDAR's newest scan, after some earlier ones. It is immutable, so threads can share it."""

    scans: tuple[Scan, ...] = ()

    @property
    def newest(self) -> Scan:
        return self.scans[-1]

    def adding(self, scan: Scan, seconds: float) -> ScanBuffer:
        """With this scan as the newest, and those from less than `seconds` before it, within the limits."""
        kept, points = [scan], 0
        for each in reversed([each for each in self.scans if each.stamp < scan.stamp][-MAX_EARLIER_SCANS:]):
            points += len(each.points)
            travel, _ = movement(each.world_from_lidar, scan.world_from_lidar)
            if scan.stamp - each.stamp >= seconds * SECOND or points > MAX_EARLIER_POINTS or travel > MAX_TRAVEL:
                break
            kept.append(each)
        return ScanBuffer(tuple(reversed(kept)))

    def seen_from(self, camera: CameraPose) -> tuple[np.ndarray, np.ndarray | None]:
        """As `Scan.seen_from`, for the newest."""
        return self.newest.seen_from(camera)

    def earlier_seen_from(self, camera: CameraPose) -> list[EarlierScan]:
        """From the last before the newest, back in time."""
        pose, earlier = self.newest.world_from_lidar, []
        for scan in reversed(self.scans[:-1]):
            has_moved = None if pose is None else max(movement(scan.world_from_lidar, pose)) > LEAST_MOVE
            earlier.append(EarlierScan(scan.seen_from(camera)[0], scan.colours, has_moved))
        return earlier


def movement(start: np.ndarray | None, end: np.ndarray | None) -> tuple[float, float]:
    """The metres and radians between two (4, 4) poses; 0 if either is unknown."""
    if start is None or end is None:
        return 0.0, 0.0
    return math.dist(start[:3, 3], end[:3, 3]), rotation_angle(start.T[:3, :3] @ end[:3, :3])
