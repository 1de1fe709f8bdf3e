import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CAMERA,
    START,
    box_scene,
    frame_and_scans,
    lidar_points,
    outcomes_of,
    rig_messages,
    rig_records,
    rings,
)

from edrnet_core import Completion, EdrnetError
from edrnet_core.geometry.blind_spots import blind_columns
from edrnet_core.geometry.camera_model import CameraModel
from edrnet_core.geometry.pinhole import BODY_FROM_OPTICAL, Pinhole
from edrnet_core.geometry.poses import pose
from edrnet_core.geometry.projection import z_buffer
from edrnet_core.pipeline.clouds import coloured_cloud, confident_points, obstacle_cloud
from edrnet_core.pipeline.process import process
from edrnet_core.recordings.recording import ENCODER, Record
from edrnet_core.settings import Settings


def uniform(depth, confidence=1.0, valid=True):
    shape = CAMERA.height, CAMERA.width
    return Completion(np.full(shape, depth, np.float32), np.full(shape, confidence, np.float32), np.full(shape, valid))


def test_the_coloured_cloud_has_the_valid_pixels_and_their_colours():
    completion = Completion(np.array([[2, 4]], np.float32), np.ones((1, 2), np.float32), np.array([[False, True]]))
    cloud = coloured_cloud(completion, np.array([[[9, 9, 9], [255, 128, 3]]], np.uint8), Pinhole(2, 1, 2, 4, 0, 1))
    assert cloud[:, :3].tolist() == [[2, -1, 4]]
    assert cloud.view(np.uint32)[0, 3] == 0x00FF8003


@given(st.integers(0, 99), st.sampled_from([0.5, 2.0, 2.4, 50.0]), st.booleans(), st.sampled_from([0.05, 0.3]))
def test_each_voxel_keeps_its_nearest_return_whatever_the_network_says(seed, claimed, valid, voxel):
    settings = Settings(obstacle_min_range=1.0, obstacle_max_range=3.0, obstacle_voxel=voxel)
    returns = np.random.default_rng(seed).uniform((-1, -1, 0.1), (1, 1, 3.5), (600, 3)).astype(np.float32)
    nearest = {}
    for point in sorted(returns, key=np.linalg.norm):
        if 1 <= np.linalg.norm(point) <= 3:
            nearest.setdefault(tuple(np.floor(point / voxel)), tuple(point))

    obstacles = obstacle_cloud(returns, confident_points(uniform(claimed, valid=valid), CAMERA, settings), settings)
    assert set(nearest.values()) <= set(map(tuple, obstacles))
    assert len(np.unique(np.floor(obstacles / voxel), axis=0)) == len(obstacles)
    assert np.all(np.abs(np.linalg.norm(obstacles, axis=1) - 2) <= 1)


@pytest.mark.parametrize(
    ("confidence", "valid", "marked"), [(0.99, True, True), (0.95, True, False), (0.99, False, False)]
)
def test_only_confident_completed_points_are_obstacles(confidence, valid, marked):
    assert (len(confident_points(uniform(3, confidence, valid), CAMERA, Settings())) > 0) == marked


def test_a_return_hidden_behind_another_is_still_an_obstacle(completer):
    rgb, depth = box_scene()
    points = np.vstack([lidar_points(rings(depth)), np.array([[6, 0, 0]], np.float32)])
    assert [0, 0, 6] in process(*frame_and_scans(rgb, points), completer).obstacles(Settings()).tolist()


@pytest.mark.parametrize(
    ("x", "cause"),
    [(-5, "No LiDAR point is in the camera's view"), (np.nan, "every point is a miss"), (0.1, "Uncover")],
)
def test_a_scan_with_nothing_in_view_says_why(completer, x, cause):
    def one_point(_, messages):
        messages["/scan"] = ENCODER.cloud(messages["/scan"].header, np.array([[x, 0, 0]], np.float32))

    (outcome,) = outcomes_of(rig_records(1, one_point), completer)
    assert isinstance(outcome, EdrnetError)
    assert cause in str(outcome)


def test_a_large_camera_is_completed_at_the_working_size(completer):
    camera = CAMERA.resized(1920, 1440)
    messages = rig_messages(START, camera=camera)
    messages["/scan"] = ENCODER.cloud(
        messages["/scan"].header, lidar_points(rings(box_scene(camera=camera)[1], 24), camera)
    )
    (outcome,) = outcomes_of([Record(topic, START, message) for topic, message in messages.items()], completer)
    assert outcome.result.depth().shape == outcome.result.frame.rgb.shape[:2] == (612, 816)
    cloud = outcome.result.cloud()
    on_box = cloud[cloud[:, 2] < 3]
    assert np.percentile(on_box[:, 0], (0.5, 99.5)) == pytest.approx((-40 / 150, 40 / 150), abs=0.015)


@pytest.mark.parametrize("focal", [300, 600])
def test_a_floor_under_sixteen_beams_is_flat_and_whole(completer, focal):
    camera = Pinhole(640, 360, focal, focal, 319.5, 100)
    elevation, azimuth = np.radians(np.mgrid[-15:16:2, -60:60:0.2]).reshape(2, -1)
    reach = np.minimum(0.8 / np.tan(np.maximum(-elevation, 1e-6)), 12 / np.cos(azimuth))  # to the floor, or a wall
    points = (reach * np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])).T.astype(np.float32)
    result = process(
        *frame_and_scans(np.full((360, 640, 3), 110, np.uint8), points, CameraModel(camera, camera)), completer
    )
    cloud, depth = result.cloud(), result.depth()
    floor = cloud[cloud[:, 2] < 8]
    assert np.abs(floor[:, 1] - 0.8).max() < 0.04
    assert np.isfinite(depth[100 + focal // 9 : 100 + focal // 4, 200:440]).mean() > 0.99
    assert np.isnan(depth[108 + round(focal * 0.27) :, 300:340]).all(), "under the lowest beam"


@pytest.mark.parametrize(("degrees", "covered"), [(8, False), (25, True)])
def test_a_person_sized_wedge_covers_columns_and_a_mast_does_not(degrees, covered):
    bearings = np.radians(np.linspace(-28, 28, 3000))
    bearings = bearings[np.abs(bearings) > np.radians(degrees / 2)]
    origin = np.array([0.1, 0, 0])
    points = origin + 5 * np.stack([np.sin(bearings), 0 * bearings, np.cos(bearings)], axis=1)
    columns = blind_columns(points, pose(origin) @ BODY_FROM_OPTICAL.T, CAMERA)
    edge = CAMERA.cx + CAMERA.fx * (0.1 + 0.6 * np.tan(np.radians(degrees / 2))) / 0.6  # of a thing at 0.6 m
    assert columns[int(edge)] == columns.any() == covered
    assert not columns[:60].any()


LOWER_WEDGES = {
    "a person": ({}, True),
    "a person, from a LiDAR upside down": ({"roll": np.pi}, True),
    "a person, in a coarse scan": ({"step": 0.4}, True),
    "from the camera's height": ({"height": 0.1}, False),
    "the robot's chassis": ({"rings": (-90, -17)}, False),
    "a car's roof": ({"setback": 0.7}, False),
    "a puddle": ({"rings": (-18, -5)}, False),
    "a head": ({"width": 14}, True),
    "a post": ({"width": 7}, False),
    "a wet road": ({"wet": True}, False),
}


def lower_wedge(height=0.4, setback=0, roll=0, step=0.2, rings=(-90, -5), width=30, wet=False):
    """The blind columns, if these `rings` return nothing over `width` degrees."""
    bearings, elevations = np.meshgrid(np.arange(-180, 180, step), np.arange(-25, 16, 2.0))
    lost = (np.abs(bearings) < width / 2) | (wet & (bearings % 10 < 5))
    kept = ~(lost & (elevations > rings[0]) & (elevations < rings[1]))
    bearings, elevations, origin = np.radians(bearings[kept]), np.radians(elevations[kept]), (0, -height, -setback)
    points = origin + 5 * np.stack([np.sin(bearings), -np.tan(elevations), np.cos(bearings)], axis=1)
    return blind_columns(points, pose(origin) @ BODY_FROM_OPTICAL.T @ pose((0, 0, 0), roll=roll), CAMERA)


@pytest.mark.parametrize("case", LOWER_WEDGES)
def test_a_wedge_in_the_lower_rings_counts_only_if_it_may_be_a_person(case):
    options, covered = LOWER_WEDGES[case]
    columns = lower_wedge(**options)
    assert columns[CAMERA.width // 2] == columns.any() == covered


def scan_of_a_wall(blocked):
    """A wall 8 m ahead of a LiDAR that is 0.1 m from the camera, without the returns between pairs of bearings."""
    bearings, elevations = np.meshgrid(np.arange(-60, 60, 0.2), np.arange(-15, 16, 2.0))
    kept = ~np.any([(bearings > first) & (bearings < last) for first, last in blocked], axis=0)
    bearings, elevations = np.radians(bearings[kept]), np.radians(elevations[kept])
    points = 8 * np.stack([np.ones_like(bearings), np.tan(bearings), np.tan(elevations) / np.cos(bearings)], axis=1)
    rgb = np.full((CAMERA.height, CAMERA.width, 3), 130, np.uint8)
    return frame_and_scans(rgb, points.astype(np.float32), camera_from_lidar=BODY_FROM_OPTICAL.T @ pose((0, 0.1, 0)))


def test_depth_is_published_behind_thin_posts_before_the_lidar(completer):
    depth = process(*scan_of_a_wall([(-20, -13), (-3, 4), (14, 21)]), completer).depth()[70:170]
    assert np.mean(np.abs(depth / 8 - 1) < 0.05) > 0.95


def test_a_lidar_that_covers_half_the_view_gives_depth_in_that_half(completer):
    depth = process(*scan_of_a_wall([(-90, 0)]), completer).depth()[70:170]
    assert np.isfinite(depth[:, :150]).mean() > 0.99
    assert np.isnan(depth[:, 200:]).all()


@pytest.mark.parametrize(("focal", "half_angle"), [(96.5, 95), (150, 61)])
def test_obstacles_hold_every_return_that_a_fisheye_sees(completer, focal, half_angle):
    """The image is 320 pixels wide, so the lens reaches 160 / focal radians to each side."""
    camera = Pinhole(320, 240, focal, focal, 159.5, 119.5)
    azimuths = np.radians(np.arange(-179.5, 180))
    points = 10 * np.stack([np.cos(azimuths), np.sin(azimuths), 0 * azimuths], axis=1).astype(np.float32)
    model = CameraModel(camera, camera, "equidistant", (0.0,) * 4)
    result = process(*frame_and_scans(box_scene()[0], points, model), completer)
    x, _, z = result.obstacles(Settings(obstacle_confidence=1.0)).T
    found = np.degrees(np.arctan2(x, z))
    assert np.abs(found).max() == pytest.approx(half_angle, abs=1)
    assert np.abs(np.arange(0.5 - half_angle, half_angle)[:, None] - found).min(axis=1).max() < 0.01


@given(st.integers(0, 1000))
def test_the_fast_coloured_cloud_equals_the_plain_one(seed):
    rng, shape = np.random.default_rng(seed), (CAMERA.height, CAMERA.width)
    depth, valid = 1 + rng.random(shape, np.float32), rng.random(shape) < rng.choice([0, 0.001, 0.7])
    cloud = coloured_cloud(Completion(depth, depth, valid), np.zeros((*shape, 3), np.uint8), CAMERA)
    assert np.array_equal(cloud[:, :3], CAMERA.back_project(depth)[valid])


@given(st.integers(0, 1000), st.integers(1, 400))
def test_the_z_buffer_keeps_the_nearest_of_any_number_of_points(seed, count):
    rng = np.random.default_rng(seed)
    pixels, depths = rng.integers(12, size=count), np.sort(1 + rng.random(count, np.float32))
    expected = [min(depths[pixels == pixel], default=0) for pixel in range(12)]
    assert z_buffer(pixels, depths, (3, 4)).ravel().tolist() == expected
