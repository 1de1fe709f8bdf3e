import json
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from mcap.writer import Writer as McapWriter
from recording_support import (
    stamps_in,
    write_kitti,
    write_mcap,
    write_ros1,
)
from rosbags import rosbag2
from support import (
    MS,
    START,
    depths_in,
    make_bag,
    rig_records,
)

from edrnet_core.recordings import open_recording

FAULTS = {
    "no transform from 'lidar' to 'camera'": lambda _, m: m.pop("/tf_static", None),
    "no CameraInfo": lambda _, m: m.pop("/cam/camera_info"),
    "no PointCloud2 topic": lambda _, m: m.pop("/scan"),
    "not calibrated": lambda _, m: [m["/cam/camera_info"].k.fill(0), m["/cam/camera_info"].p.fill(0)],
    "cloud is empty": lambda _, m: m.update({"/scan": replace(m["/scan"], width=0)}),
    "encoding 'h266' is unknown": lambda _, m: setattr(m["/cam/image_raw"], "encoding", "h266"),
    "stamped +37.000 s": lambda _, m: setattr(m["/scan"].header.stamp, "sec", 1037),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_recording_that_cannot_work_names_the_cause_and_leaves_nothing(edrnet, tmp_path, cause, caplog):
    bag = make_bag(tmp_path / "bag", rig_records(edit=FAULTS[cause]))
    assert cause in edrnet("complete", bag, "-o", tmp_path / "out", fails=True)
    assert list(tmp_path.iterdir()) == [bag]
    assert not caplog.records


def test_bad_frames_are_skipped_with_one_warning(edrnet, tmp_path, caplog):
    bag = make_bag(tmp_path / "bag", rig_records(5, lambda i, m: i in (0, 3) and FAULTS["cloud is empty"](i, m)))
    report = json.loads(edrnet("complete", bag, "-o", tmp_path / "out", "--json"))
    assert (report["completed"], report["scans"]) == (3, 5)
    assert ["cloud is empty" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize(
    ("write", "repair"), [(lambda path: make_bag(path, rig_records()), ".recover"), (write_ros1, "rosbag reindex")]
)
def test_a_damaged_bag_is_named_with_its_repair(edrnet, tmp_path, write, repair):
    bag = write(tmp_path / "bag")
    file = bag if bag.is_file() else next(bag.glob("bag.*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert repair in edrnet("complete", bag, "-o", tmp_path / "out", fails=True)


def test_with_a_broken_camera_obstacles_alone_are_still_written(edrnet, tmp_path, caplog):
    bag = make_bag(tmp_path / "bag", rig_records(edit=FAULTS["encoding 'h266' is unknown"]))
    report = json.loads(edrnet("complete", bag, "-o", tmp_path / "out", "--topics", "obstacles", "--json"))
    assert (report["completed"], report["measured_only"], "h266" in caplog.text) == (0, 3, True)


def test_missing_things_are_named(edrnet, tmp_path):
    out, day = tmp_path / "out", write_kitti(tmp_path / "day")
    assert "does not exist" in edrnet("complete", tmp_path / "nothing", "-o", out, fails=True)
    (day / "calib_cam_to_cam.txt").unlink()
    assert "calib_cam_to_cam.txt is missing" in edrnet("complete", day, "-o", out, fails=True)
    shutil.rmtree(next(day.glob("*sync")))
    assert "is not a recording" in edrnet("complete", day, "-o", out, fails=True)


def test_an_mcap_cut_off_by_a_power_loss_is_read_up_to_there(edrnet, tmp_path, caplog):
    bag = write_mcap(tmp_path / "bag", rig_records(20))
    (bag / "metadata.yaml").unlink()
    (bag / "bag.mcap").write_bytes((bag / "bag.mcap").read_bytes()[:3_500_000])
    assert (
        8
        <= json.loads(edrnet("complete", bag, "-o", tmp_path / "out", "--json", "--model", "classical"))["completed"]
        < 20
    )
    assert "cut off" in caplog.text


def test_missing_and_damaged_kitti_frames_are_skipped(edrnet, tmp_path, caplog):
    (drive,) = write_kitti(tmp_path / "day").glob("*sync")
    (drive / "velodyne_points/data/0000000000.bin").unlink()
    (drive / "image_02/data/0000000002.png").write_bytes(b"")
    edrnet("complete", drive, "-o", tmp_path / "out")
    ((stamp, depth),) = depths_in(tmp_path / "out").items()
    assert (stamp, depth[120, 160]) == (START + 100 * MS, pytest.approx(2.1, rel=0.02))
    assert "0000000002.png is damaged" in caplog.text


@pytest.mark.parametrize(
    ("name", "lack"),
    [
        ("ouster_os1_ros1profile.mcap", "no calibrated camera"),
        ("spot_compressed.bag", "no PointCloud2 topic"),
        ("swri_xyzir_pointcloud2.bag", "no camera topic"),
        ("vlp32_packets_only_ros2", "holds raw packets"),
    ],
)
def test_real_bags_are_told_what_they_lack(edrnet, real_data, tmp_path, name, lack):
    assert lack in edrnet("complete", real_data / "bags" / name, "-o", tmp_path / "out", fails=True)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: re.sub(r"(?s)offered_qos_profiles:.*?(\n +serialization)", r"offered_qos_profiles: ''\1", text),
        lambda text: text.replace("message_count: 3", "message_count: many"),
        lambda text: text.replace("bag.db3", "renamed.db3"),
        lambda text: text.replace("version", "[version"),
        lambda text: "rosbag2_bagfile_information: 7",
    ],
)
def test_edited_metadata_loses_no_message(bag, edit):
    text = (bag / "metadata.yaml").read_text()
    assert edit(text) != text
    (bag / "metadata.yaml").write_text(edit(text))
    with open_recording(bag) as recording:
        assert Counter(record.topic for record in recording.read(recording.topics)) == Counter(
            record.topic for record in rig_records()
        )


@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_zstd_bag_without_its_metadata(tmp_path, mode, storage):
    bag = write_mcap(tmp_path / "bag", compression=rosbag2.CompressionMode[mode], storage=storage)
    (bag / "metadata.yaml").unlink()
    assert stamps_in(bag) == stamps_in(*bag.iterdir()) == [0, 1, 2]


@pytest.mark.parametrize("length", [10, 100_000])
@pytest.mark.parametrize("suffix", [".db3", ".mcap", ".db3.zstd"])
def test_a_split_bag_whose_last_part_is_cut_off(tmp_path, caplog, suffix, length):
    records, mode = list(rig_records()), rosbag2.CompressionMode["FILE" if "zstd" in suffix else "NONE"]
    for number, part in enumerate((records[:7], records[7:])):
        folder = write_mcap(tmp_path / f"run_{number}", part, mode, "MCAP" if suffix == ".mcap" else "SQLITE3")
        last = (folder / f"run_{number}{suffix}").rename(tmp_path / f"run_{number}{suffix}")
    last.write_bytes(last.read_bytes()[: min(length, last.stat().st_size // 2)])
    assert stamps_in(tmp_path) == [0, 1]
    assert f"{last} is damaged or cut off" in caplog.text


def test_what_is_not_damaged_is_not_called_so(edrnet, tmp_path, bag):
    (tmp_path / "pointer.mcap").write_text("version 1 of a pointer to a large file")
    (bag / "bag.db3").unlink()
    with (tmp_path / "json.mcap").open("wb") as stream:
        writer = McapWriter(stream)
        writer.start()
        channel = writer.register_channel("/scan", "json", writer.register_schema("Cloud", "jsonschema", b"{}"))
        writer.add_message(channel, 1, b"{}", 1)
        writer.finish()
    causes = {"pointer.mcap": "is not a .mcap bag", "bag": "lacks bag.db3", "json.mcap": "in json, which is not read"}
    for name, cause in causes.items():
        said = edrnet("complete", tmp_path / name, "-o", tmp_path / "out", fails=True)
        assert cause in said
        assert "damaged" not in said.replace(str(tmp_path), "")
