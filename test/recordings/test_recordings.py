import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from recording_support import (
    stamps_in,
    write_compressed,
    write_kitti,
    write_mcap,
    write_ros1,
    write_split,
    write_without_metadata,
)
from support import (
    CAMERA,
    MS,
    ROOT,
    START,
    box_scene,
    depths_in,
    make_bag,
    pixels_of,
    points_of,
    rig_records,
)

from edrnet_core.geometry.tf_buffer import TfBuffer
from edrnet_core.image_files import read_depth
from edrnet_core.messages.topics import RECORDED_OUTPUTS
from edrnet_core.messages.types import stamp_of, transforms_in
from edrnet_core.recordings import open_recording
from edrnet_core.recordings.recording import TYPES


@pytest.mark.parametrize(
    "write", [write_mcap, write_compressed, write_split, write_without_metadata, write_ros1, write_kitti]
)
def test_every_format_gives_the_same_depth(edrnet, tmp_path, bag, write):
    edrnet("complete", bag, "-o", tmp_path / "expected")
    edrnet("complete", write(tmp_path / "other"), "-o", tmp_path / "out")
    expected, actual = depths_in(tmp_path / "expected"), depths_in(tmp_path / "out")
    assert list(actual) == [START, START + 100 * MS, START + 200 * MS]
    for index, stamp in enumerate(actual):
        assert actual[stamp][120, 160] == pytest.approx(2 + index / 10, rel=0.02)
        np.testing.assert_allclose(actual[stamp], expected[stamp], rtol=1e-4)


def test_the_output_has_every_topic_in_the_form_that_consumers_need(edrnet, tmp_path, bag):
    out = tmp_path / "out"
    edrnet("complete", bag, "-o", out, "--png", "--ply", "--video")
    with open_recording(out) as recording:
        assert set(recording.topics) == {"/tf_static", *(f"/edrnet/{topic}" for topic in RECORDED_OUTPUTS)}
        first = {topic: next(recording.read([f"/edrnet/{topic}"])).message for topic in RECORDED_OUTPUTS}
    assert {(stamp_of(message), message.header.frame_id) for message in first.values()} == {(START, "camera")}
    info, depth, cloud = first["depth/camera_info"], pixels_of(first["depth/image"]), points_of(first["depth/points"])
    assert (info.height, info.width) == depth.shape
    assert np.array_equal(info.p.reshape(3, 4)[:, :3], info.k.reshape(3, 3))
    assert not info.d.any()
    assert np.isnan(depth[:30]).all()
    assert np.allclose(cloud[:, :3], CAMERA.back_project(depth)[np.isfinite(depth)])

    metadata = yaml.safe_load((out / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["storage_identifier"], metadata["relative_file_paths"]) == (
        8,
        "sqlite3",
        ["out.db3"],
    )
    (offered,) = yaml.safe_load(metadata["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"])
    assert (offered["reliability"], offered["durability"]) == (1, 1), "/tf_static is reliable and transient-local"

    assert np.allclose(read_depth(min((out / "depth").iterdir())), np.nan_to_num(depth), atol=1 / 500)
    header, body = min((out / "clouds").iterdir()).read_bytes().split(b"end_header\n")
    vertices = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    assert f"element vertex {len(cloud)}\n".encode() in header
    assert np.array_equal(vertices["xyz"], cloud[:, :3])
    assert np.array_equal(vertices["rgb"], box_scene()[0][np.isfinite(depth)])
    assert cv2.VideoCapture(str(out / "preview.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 3


def test_several_cameras_are_listed_and_one_can_be_chosen(edrnet, tmp_path):
    def add_camera(index, messages):
        messages |= {name.replace("/cam/", "/rear/"): message for name, message in messages.items()}

    bag = make_bag(tmp_path / "bag", rig_records(edit=add_camera))
    assert "/cam/image_raw, /rear/image_raw" in edrnet("complete", bag, "-o", tmp_path / "out", fails=True)
    assert "/rear/image_raw and /scan" in edrnet("complete", bag, "-o", tmp_path / "out", "--image", "rear/image_raw")


def test_static_transforms_count_wherever_they_were_recorded(edrnet, tmp_path):
    transform, *others = rig_records()
    bag = make_bag(tmp_path / "bag", [*others, transform._replace(time=START + 9000 * MS)])
    assert "Completed 3 of 3" in edrnet("complete", bag, "-o", tmp_path / "out")


def test_kittis_oxts_are_used_and_written_as_tf(edrnet, real_data, tmp_path):
    said = edrnet(
        "complete", real_data / "kitti_raw", "-o", tmp_path / "out", "--model", "classical", "--topics", "obstacles"
    )
    assert "Motion compensation is on, from TF (odom)" in said
    assert "Completed 14 of 14" in said
    tf = TfBuffer()
    with open_recording(tmp_path / "out") as recording:
        for record in recording.read(["/tf", "/tf_static"]):
            for fields in transforms_in(record.message):
                tf.set(*fields, is_static=record.topic == "/tf_static")
        _, second, *_, last = (stamp_of(record.message) for record in recording.read(["/edrnet/obstacles"]))
    travel = np.linalg.inv(tf.lookup("odom", "image_02", second)) @ tf.lookup("odom", "image_02", last)
    assert travel[1:3, 3] == pytest.approx((0, 3.66), abs=0.15), "level and ahead, as far as the GPS fixes are apart"


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "full disk"])
def test_a_run_that_is_ended_leaves_nothing_and_harms_no_input(tmp_path, ending):
    bag = make_bag(tmp_path / "bag", rig_records(60))
    before = (bag / "bag.db3").read_bytes()
    command = [sys.executable, "-m", "edrnet_core", "complete", bag, "-o", tmp_path / "out"]
    limit = ["bash", "-c", 'ulimit -f 5000; exec "$@"', "bash"] * (ending == "full disk")

    def heed_signals():
        """A test run in the background inherits them as ignored."""
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(
        [*limit, *command], cwd=ROOT, stderr=subprocess.PIPE, text=True, preexec_fn=heed_signals
    ) as process:
        if not limit:
            while process.poll() is None and not any(tmp_path.glob(".out*/out/**/out.db3")):
                time.sleep(0.01)
            process.send_signal(getattr(signal, ending))
        errors = process.communicate()[1]
    assert process.returncode == (1 if limit else 130), errors
    assert ("disk space" in errors) == bool(limit)
    assert "Traceback" not in errors
    assert list(tmp_path.iterdir()) == [bag]
    assert (bag / "bag.db3").read_bytes() == before


def test_every_real_rig_works(edrnet, real_data, tmp_path):
    for index, frame in enumerate(sorted(real_data.glob("rigs/*/*"))):
        edrnet("complete", frame, "-o", tmp_path / str(index), "--topics", "depth/image")
        (depth,) = depths_in(tmp_path / str(index)).values()
        assert np.isfinite(depth).mean() > 0.1, frame
    assert index == 11


@pytest.mark.parametrize("name", ["run #2", "why?", "100%41", "[a]*", "größe: 'x'\n"])
def test_any_character_in_a_path(edrnet, tmp_path, name):
    bag, out = make_bag(tmp_path / name / name, rig_records(1)), tmp_path / name / f"{name} out"
    edrnet("complete", bag, "-o", out, "--model", "classical", "--video")
    assert depths_in(out)[START][120, 160] == pytest.approx(2)
    assert cv2.VideoCapture(str((out / "preview.mp4").rename(tmp_path / "a.mp4"))).read()[0]
    assert ({*tmp_path.iterdir()}, {*bag.parent.iterdir()}) == ({bag.parent, tmp_path / "a.mp4"}, {bag, out})


def test_one_mcap_file_with_depth_in_millimetres(edrnet, tmp_path, bag):
    out, topics = tmp_path / "out.mcap", ["depth/image", "depth/image_raw", "depth/image_raw/compressedDepth"]
    edrnet("complete", bag, "-o", out, "--model", "classical", "--topics", *topics)
    assert {*tmp_path.iterdir()} == {bag, out}
    with out.open("rb") as stream:
        reader = make_reader(stream, validate_crcs=True)
        assert (reader.get_header().profile, reader.get_summary().statistics.message_count) == ("ros2", 10)
        last = {
            channel.topic: TYPES.deserialize_cdr(message.data, schema.name)
            for schema, channel, message in reader.iter_messages()
        }
    metres, raw, compressed = (last[f"/edrnet/{topic}"] for topic in topics)
    millimetres = raw.data.view("<u2").reshape(raw.height, raw.step // 2)
    assert (raw.encoding, millimetres[120, 160], millimetres[0, 0]) == ("16UC1", 2200, 0)
    assert np.allclose(millimetres, np.nan_to_num(pixels_of(metres)) * 1000, atol=0.51)
    assert compressed.format == "16UC1; compressedDepth png"
    assert np.array_equal(cv2.imdecode(compressed.data[12:], cv2.IMREAD_UNCHANGED), millimetres)


def test_an_mcap_replaces_only_an_earlier_output(edrnet, tmp_path, bag):
    command, out = ("complete", bag, "--model", "classical", "--topics", "obstacles", "-o"), tmp_path / "out.mcap"
    edrnet(*command, out)
    assert "--overwrite" in edrnet(*command, out, fails=True)
    edrnet(*command, out, "--overwrite")
    assert "Give -o a folder" in edrnet(*command, out, "--overwrite", "--png", fails=True)
    recorded = write_mcap(tmp_path / "mine") / "mine.mcap"
    assert "did not write" in edrnet(*command, recorded, "--overwrite", fails=True)
    assert stamps_in(recorded) == [0, 1, 2]
