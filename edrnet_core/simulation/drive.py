"""A car with a KITTI-like rig drives down a simulated street."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from edrnet_core.recordings.recording import ENCODER, Record
from edrnet_core.sensors.messages import SECOND, camera_info_topic
from edrnet_core.sensors.pinhole import BODY_FROM_OPTICAL, Pinhole
from edrnet_core.simulation.camera import pose, render
from edrnet_core.simulation.lidar import Lidar
from edrnet_core.simulation.scenes import street

IMAGE_TOPIC, POINTS_TOPIC, TRUTH_TOPIC = "/camera/image_raw", "/lidar/points", "/truth/depth"
RATE = 10  # frames a second
SPEED = 6.0  # metres a second
START = 1_700_000_000 * SECOND

BASE_FROM_LIDAR = pose((0, 0, 1.75))
BASE_FROM_CAMERA = pose((0.3, 0.1, 1.65)) @ BODY_FROM_OPTICAL
LIDAR = Lidar(np.radians(np.linspace(-22, 5, 64)), azimuth_step=2 * np.pi / 1900)


def drive(frames: int, seed: int, height: int, width: int) -> Iterator[list[Record]]:
    """Each frame's records. The true depth is NaN for glass and the sky."""
    rng = np.random.default_rng(seed)
    scene = street(rng, start=-20, end=SPEED * frames / RATE + 110)
    camera = Pinhole(width, height, 0.58 * width, 0.58 * width, width / 2, 0.4 * height)
    mounts = ENCODER.transform(ENCODER.header(START, "base_link"), "lidar", BASE_FROM_LIDAR)
    mounts.transforms += ENCODER.transform(
        ENCODER.header(START, "base_link"), "camera_optical", BASE_FROM_CAMERA
    ).transforms
    for index in range(frames):
        time, world_from_base = START + index * SECOND // RATE, pose((SPEED * index / RATE, 0, 0))
        view = render(scene, camera, world_from_base @ BASE_FROM_CAMERA)
        header = ENCODER.header(time, "camera_optical")
        truth = np.where((view.depth > 0) & (view.depth < np.inf), view.depth, np.float32(np.nan))
        points = LIDAR.scan(scene, world_from_base @ BASE_FROM_LIDAR, rng)
        messages = {
            **({} if index else {"/tf_static": mounts}),
            camera_info_topic(IMAGE_TOPIC): ENCODER.camera_info(header, camera),
            IMAGE_TOPIC: ENCODER.image(header, view.rgb),
            POINTS_TOPIC: ENCODER.cloud(ENCODER.header(time, "lidar"), points),
            TRUTH_TOPIC: ENCODER.image(header, truth),
        }
        yield [Record(topic, time, message) for topic, message in messages.items()]
