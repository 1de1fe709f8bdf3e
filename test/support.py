"""Synthetic sensors and scenes with known answers."""

import importlib
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from edrnet_core import EdrnetError
from edrnet_core.constants import SECOND
from edrnet_core.geometry.camera_model import CameraModel
from edrnet_core.geometry.pinhole import BODY_FROM_OPTICAL, Pinhole
from edrnet_core.messages.types import stamp_of
from edrnet_core.offline.playback import Playback
from edrnet_core.recordings import open_recording
from edrnet_core.recordings.inputs import Inputs
from edrnet_core.recordings.recording import ENCODER, Record, Topic
from edrnet_core.recordings.writer import write_bag
from edrnet_core.rig.camera import CameraFrame, CameraPose
from edrnet_core.rig.scan import Scan, ScanBuffer
from edrnet_core.settings import Settings

ROOT = Path(__file__).parents[1]
LEFTOVERS = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "install", "log", "out", "runs")
CAMERA = Pinhole(320, 240, 300.0, 300.0, 159.5, 119.5)
MS = SECOND // 1000
START = 1_000 * SECOND


def unavailable(reason):
    """Users skip what their machine lacks. CI must have everything."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def require(module):
    try:
        return importlib.import_module(module)
    except ImportError as error:
        unavailable(f"{module} is not installed ({error})")


def box_scene(near=2.0, far=10.0, camera=CAMERA):
    """The image and true depth of a red box before a grey wall."""
    depth = np.full((camera.height, camera.width), far, np.float32)
    rgb = np.full((*depth.shape, 3), 150, np.uint8)
    box = np.s_[
        camera.height * 3 // 8 + 1 : camera.height * 5 // 8 + 3, camera.width * 3 // 8 + 1 : camera.width * 5 // 8
    ]
    depth[box], rgb[box] = near, (200, 40, 30)
    return rgb, depth


def rings(depth, spacing=6, rows=slice(None)):
    sparse = np.zeros_like(depth)
    sparse[rows][::spacing, ::2] = depth[rows][::spacing, ::2]
    return sparse


def lidar_points(sparse, camera=CAMERA):
    """In the frame of a LiDAR at the camera's place, with x ahead."""
    return (camera.back_project(sparse)[sparse > 0] @ BODY_FROM_OPTICAL[:3, :3].T).astype(np.float32)


def frame_and_scans(rgb, points, model=None, camera_from_lidar=BODY_FROM_OPTICAL.T):
    """The arguments for `process`, from a rectified image at its working size."""
    model = model or CameraModel(CAMERA, CAMERA)
    frame = CameraFrame(rgb, model.rectified, model, CameraPose(START, "camera", camera_from_lidar))
    return frame, ScanBuffer((Scan(points),))


def outcomes_of(records, completer, image=None, points=None, **settings):
    """What the pipeline makes of a recording's messages: an Outcome for each scan, or why nothing is published."""
    playback = Playback(Inputs.find(InMemory(records), image, points), Settings(**settings))
    outcomes = []
    for observation in playback.observations(playback.pairs()):
        try:
            is_error = isinstance(observation, EdrnetError)
            outcomes.append(observation if is_error else playback.pipeline.complete(observation, completer))
        except EdrnetError as error:
            outcomes.append(error)
    return outcomes


class InMemory:
    """Records as a recording."""

    default_image = None

    def __init__(self, records):
        self._records = sorted(records, key=lambda record: record.time)
        counts = Counter(record.topic for record in self._records)
        self.topics = {each.topic: Topic(each.message.__msgtype__, counts[each.topic]) for each in self._records}

    def read(self, topics):
        return (record for record in self._records if record.topic in topics)


def odometry_records(world_from_base, seconds, topic="/tf", parent="odom", child="lidar", period=10 * MS):
    """From 0.2 s before START. `world_from_base` takes seconds since START."""
    for stamp in range(START - 200 * MS, START + round(seconds * SECOND) + 1, period):
        pose = world_from_base((stamp - START) / SECOND)
        yield Record(topic, stamp, ENCODER.transform(ENCODER.header(stamp, parent), child, pose))


def rig_messages(stamp, near=2.0, encoder=ENCODER, camera=CAMERA):
    """One frame of the box scene, by topic."""
    rgb, depth = box_scene(near, camera=camera)
    header = encoder.header(stamp, "camera")
    return {
        "/tf_static": encoder.transform(encoder.header(stamp, "lidar"), "camera", BODY_FROM_OPTICAL),
        "/cam/camera_info": encoder.camera_info(header, camera),
        "/cam/image_raw": encoder.image(header, rgb),
        "/scan": encoder.cloud(encoder.header(stamp, "lidar"), lidar_points(rings(depth, rows=slice(40, 200)), camera)),
    }


def rig_records(frames=3, edit=lambda index, messages: None):
    for index in range(frames):
        stamp = START + index * 100 * MS
        messages = rig_messages(stamp, near=2 + index / 10)
        if index:
            del messages["/tf_static"]
        edit(index, messages)
        yield from (Record(topic, stamp, message) for topic, message in messages.items())


def make_bag(folder, records):
    with write_bag(folder) as bag:
        for record in records:
            bag.write(record)
    return folder


def pixels_of(message):
    return np.frombuffer(message.data, np.float32).reshape(message.height, message.width)


def points_of(message):
    return np.frombuffer(message.data, np.float32).reshape(-1, message.point_step // 4)


def depths_in(bag):
    with open_recording(bag) as recording:
        return {
            stamp_of(record.message): pixels_of(record.message) for record in recording.read(["/edrnet/depth/image"])
        }
