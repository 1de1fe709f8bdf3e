"""Reading and writing bags and KITTI drives, with no ROS installed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edrnet_core.errors import EdrnetError
from edrnet_core.recordings.bag import BAG_SUFFIXES, open_bag
from edrnet_core.recordings.kitti import KittiDrive, find_drive
from edrnet_core.recordings.recording import Recording


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """A ROS 2 bag (its folder, or a .db3 or .mcap file), a ROS 1 bag, or a KITTI raw drive."""
    if not path.exists():
        raise EdrnetError(f"{path} does not exist. Check the path.")
    if path.name == "metadata.yaml":
        path = path.parent
    if (path / "metadata.yaml").is_file() or (path.is_file() and path.suffix in BAG_SUFFIXES):
        with open_bag(path) as bag:
            yield bag
    elif drive := find_drive(path):
        yield KittiDrive(drive)
    elif inside := sorted(str(file) for file in path.glob("*") if file.suffix in BAG_SUFFIXES):
        raise EdrnetError(
            f"{path} has no metadata.yaml. Run `ros2 bag reindex` on it, or give one file, such as {inside[0]}."
        )
    else:
        raise EdrnetError(
            f"{path} is not a recording. Give a ROS 2 bag's folder, a .db3, .mcap or .bag file, "
            "or a KITTI raw drive (a folder with velodyne_points)."
        )
