"""The same frames in each format of recording."""

import numpy as np
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support import (
    MS,
    START,
    box_scene,
    lidar_points,
    make_bag,
    rig_records,
    rings,
)

from edrnet_core.image_files import write_rgb
from edrnet_core.messages.types import stamp_of
from edrnet_core.recordings import open_recording
from edrnet_core.recordings.recording import TYPES


def write_mcap(path, records=None, compression=rosbag2.CompressionMode.NONE, storage="MCAP"):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(compression, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for record in records or rig_records():
            if record.topic not in connections:
                connections[record.topic] = writer.add_connection(
                    record.topic, record.message.__msgtype__, typestore=TYPES
                )
            writer.write(connections[record.topic], record.time, record.serialised())
    return path


def write_ros1(path):
    types = get_typestore(Stores.ROS1_NOETIC)
    types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    with rosbag1.Writer(path.with_suffix(".bag")) as writer:
        connections = {}
        for record in rig_records():
            kind = record.message.__msgtype__
            if record.topic not in connections:
                connections[record.topic] = writer.add_connection(record.topic.lstrip("/"), kind, typestore=types)
            writer.write(connections[record.topic], record.time, TYPES.cdr_to_ros1(record.serialised(), kind))
    return path.with_suffix(".bag")


def write_kitti(day):
    drive = day / "2011_01_01_drive_0001_sync"
    for sensor in ("image_02", "velodyne_points"):
        (drive / sensor / "data").mkdir(parents=True)
        (drive / sensor / "timestamps.txt").write_text("".join(f"1970-01-01 00:16:40.{i}00000000\n" for i in range(3)))
    for index in range(3):
        rgb, depth = box_scene(2 + index / 10)
        write_rgb(drive / f"image_02/data/{index:010}.png", rgb)
        points = lidar_points(rings(depth, rows=slice(40, 200)))
        np.pad(points, ((0, 0), (0, 1))).tofile(drive / f"velodyne_points/data/{index:010}.bin")
    # Camera 2 is 0.5 m to the left of camera 0, and so is the LiDAR.
    (day / "calib_velo_to_cam.txt").write_text(
        "calib_time: 15-Mar-2012 11:37:16\nR: 0 -1 0 0 0 -1 1 0 0\nT: -0.5 0 0\n"
    )
    (day / "calib_cam_to_cam.txt").write_text(
        "R_rect_00: 1 0 0 0 1 0 0 0 1\nS_rect_02: 320 240\nP_rect_02: 300 0 159.5 150 0 300 119.5 0 0 0 1 0\n"
    )
    return day


def write_compressed(path):
    return write_mcap(path, compression=rosbag2.CompressionMode.FILE)


def write_split(path):
    """In parts 9 and 10, so that they sort differently as text."""
    records = list(rig_records())
    make_bag(path, records)
    (path / f"{path.name}.db3").unlink()
    for number, part in ((9, records[:5]), (10, records[5:])):
        (make_bag(path.with_name(f"part{number}"), part) / f"part{number}.db3").rename(path / f"run_{number}.db3")
    metadata = yaml.safe_load((path / "metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"]["relative_file_paths"] = ["run_9.db3", "run_10.db3"]
    (path / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return path


def write_without_metadata(path):
    (write_split(path) / "metadata.yaml").unlink()
    return path


def stamps_in(path):
    with open_recording(path) as recording:
        return [(stamp_of(record.message) - START) // (100 * MS) for record in recording.read(["/scan"])]
