"""A KITTI raw drive ("synced+rectified"), as the topics that a driver would have published."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from edrnet_core.constants import SECOND
from edrnet_core.errors import EdrnetError
from edrnet_core.geometry.pinhole import Pinhole
from edrnet_core.geometry.poses import pose
from edrnet_core.image_files import read_rgb
from edrnet_core.kitti_files import CAMERA_CALIBRATION, read_lines, read_matrix, rectified_camera
from edrnet_core.messages.topics import camera_info_topic
from edrnet_core.messages.types import CAMERA_INFO, IMAGE, POINT_CLOUD, TF_MESSAGE, Message
from edrnet_core.recordings.recording import ENCODER, Record, Topic, skipping_damage
from edrnet_core.recordings.scan_files import read_scan

EARTH_RADIUS = 6_378_137.0  # metres
SCANS, SCAN_TOPIC = "velodyne_points", "/kitti/velodyne_points"
SCAN_FRAME, IMU_FRAME = "velodyne", "imu_link"
POSE_LEAD = SECOND // 8  # poses come at only 10 Hz, so they are played early and no frame waits for one


def find_drive(path: Path) -> Path | None:
    """The drive that is `path`, or the only one up to two folders below it."""
    drives = sorted(scans.parent for depth in range(3) for scans in path.glob("*/" * depth + SCANS))
    if len(drives) > 1:
        raise EdrnetError(f"{path} holds {len(drives)} KITTI drives. Give one of them, such as {drives[0]}.")
    return drives[0].resolve() if drives else None


class KittiDrive:
    def __init__(self, path: Path) -> None:
        self._origin: np.ndarray | None = None  # the first GPS fix
        self._files = {SCAN_TOPIC: _timed_files(path / SCANS, "bin")}
        self._kinds = {SCAN_TOPIC: POINT_CLOUD}
        self._cameras: dict[str, tuple[Pinhole, np.ndarray]] = {}
        for folder in sorted(path.glob("image_0[0-3]")):
            image = f"/kitti/{folder.name}/image_rect"
            self._cameras[folder.name] = _calibration(path, folder.name[-2:])
            self._files[image] = self._files[camera_info_topic(image)] = _timed_files(folder, "png")
            self._kinds |= {image: IMAGE, camera_info_topic(image): CAMERA_INFO}
        self._static = [(SCAN_FRAME, name, np.linalg.inv(extrinsic)) for name, (_, extrinsic) in self._cameras.items()]
        imu_calibration = _calibration_folder(path) / "calib_imu_to_velo.txt"
        if imu_calibration.is_file() and (path / "oxts/timestamps.txt").is_file() and any(path.glob("oxts/data/*.txt")):
            self._static.append((IMU_FRAME, SCAN_FRAME, np.linalg.inv(_rigid(imu_calibration))))
            self._files["/tf"], self._kinds["/tf"] = _timed_files(path / "oxts", "txt"), TF_MESSAGE
        self.topics = {topic: Topic(self._kinds[topic], len(files)) for topic, files in self._files.items()}
        self.topics["/tf_static"] = Topic(TF_MESSAGE, len(self._static))
        self.default_image = "/kitti/image_02/image_rect" if "image_02" in self._cameras else None

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        events = sorted(
            (time - POSE_LEAD if topic == "/tf" else time, topic, time, file)
            for topic, files in self._files.items()
            for time, file in files
        )
        for parent, child, matrix in self._static if "/tf_static" in topics else ():
            start = events[0][0]
            yield Record("/tf_static", start, ENCODER.transform(ENCODER.header(start, parent), child, matrix))
        yield from skipping_damage(
            (topic, recorded, partial(self._message, self._kinds[topic], stamp, file))
            for recorded, topic, stamp, file in events
            if topic in topics
        )

    def _message(self, kind: str, time: int, file: Path) -> Message:
        if kind == TF_MESSAGE:
            fix = _fix(file)
            self._origin = fix if self._origin is None else self._origin
            return ENCODER.transform(ENCODER.header(time, "odom"), IMU_FRAME, world_from_imu(fix, self._origin))
        if kind == POINT_CLOUD:
            return read_scan(file, ENCODER.header(time, SCAN_FRAME))
        camera = file.parents[1].name
        header = ENCODER.header(time, camera)
        return (
            ENCODER.image(header, read_rgb(file))
            if kind == IMAGE
            else ENCODER.camera_info(header, self._cameras[camera][0])
        )


def _timed_files(folder: Path, suffix: str) -> list[tuple[int, Path]]:
    """Each frame that has both a file and a time. Line n of timestamps.txt belongs to file n."""
    listing = folder / "timestamps.txt"
    try:
        times = np.array([line.strip() for line in read_lines(listing)], "datetime64[ns]")
    except ValueError as error:
        raise EdrnetError(f"{listing} is malformed ({error}). Restore it from the drive's archive.") from error
    frames = ((time, folder / "data" / f"{index:010}.{suffix}") for index, time in enumerate(times))
    if found := [(int(time.astype(np.int64)), file) for time, file in frames if not np.isnat(time) and file.is_file()]:
        return found
    raise EdrnetError(f"{folder / 'data'} has no .{suffix} frames. Download the drive's synced+rectified data.")


def _calibration(drive: Path, number: str) -> tuple[Pinhole, np.ndarray]:
    """A rectified camera and its `camera_from_lidar`."""
    cameras, lidar = (_calibration_folder(drive) / name for name in (CAMERA_CALIBRATION, "calib_velo_to_cam.txt"))
    projection, rectification = read_matrix(cameras, f"P_rect_{number}", 3, 4), read_matrix(cameras, "R_rect_00", 3, 3)
    return rectified_camera(cameras, number), rectified_from(_rigid(lidar), rectification, projection)


def rectified_from(camera_0_from_lidar: np.ndarray, rectification: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """(4, 4) `camera_from_lidar`, for the rectified camera with this (3, 4) projection."""
    camera_from_lidar = camera_0_from_lidar.copy()
    camera_from_lidar[:3] = rectification @ camera_from_lidar[:3]
    camera_from_lidar[:3, 3] += np.linalg.solve(projection[:, :3], projection[:, 3])  # from camera 0 to this one
    return camera_from_lidar


def _calibration_folder(drive: Path) -> Path:
    return drive if (drive / CAMERA_CALIBRATION).is_file() else drive.parent


def _rigid(file: Path) -> np.ndarray:
    return np.block([[read_matrix(file, "R", 3, 3), read_matrix(file, "T", 3, 1)], [np.eye(4)[3]]])


def _fix(file: Path) -> np.ndarray:
    """Latitude and longitude in degrees, altitude in metres, and roll, pitch and yaw in radians."""
    numbers = " ".join(read_lines(file)).split()[:6]
    try:
        return np.asarray_chkfinite(numbers, float).reshape(6)
    except ValueError as error:
        raise EdrnetError(f"{file} is malformed. Restore it from the drive's archive.") from error


def world_from_imu(fix: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """In metres east, north and up of the `origin` fix."""
    north, east = EARTH_RADIUS * np.radians(fix[:2] - origin[:2])
    return pose(
        (east * np.cos(np.radians(origin[0])), north, fix[2] - origin[2]), yaw=fix[5], pitch=fix[4], roll=fix[3]
    )
