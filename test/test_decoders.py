from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edrnet_core import EdrnetError
from edrnet_core.recordings.recording import ENCODER, TYPES
from edrnet_core.sensors.clouds import decode_cloud
from edrnet_core.sensors.images import ENCODINGS, decode_image

HEADER = ENCODER.header(0, "sensor")
ORANGE = np.full((6, 8, 3), (250, 120, 10), np.uint8)


def image_message(pixels, encoding, padding=0, big_endian=False):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    blank = ENCODER.image(HEADER, np.zeros((*pixels.shape[:2], 3), np.uint8))
    return replace(blank, encoding=encoding, step=rows.shape[1], data=rows.ravel(), is_bigendian=int(big_endian))


def compressed_message(data, description):
    return TYPES.types["sensor_msgs/msg/CompressedImage"](HEADER, description, np.frombuffer(data, np.uint8))


def mosaic(rgb, pattern):
    plane = np.empty(rgb.shape[:2], np.uint8)
    for place, colour in enumerate(pattern):
        cells = np.s_[place // 2 :: 2, place % 2 :: 2]
        plane[cells] = rgb[..., "rgb".index(colour)][cells]
    return plane


@given(
    st.sampled_from(["rgb", "bgr", "rgba", "bgra"]),
    st.sampled_from([8, 16]),
    st.integers(0, 7),
    st.booleans(),
    st.integers(0, 99),
)
def test_colour_layouts_decode_to_the_same_picture(order, bits, padding, big_endian, seed):
    rng = np.random.default_rng(seed)
    rgba = rng.integers(0, 256, (*rng.integers(2, 9, 2), 4), np.uint8)
    pixels = np.ascontiguousarray(rgba[..., ["rgba".index(channel) for channel in order]])
    pixels = pixels if bits == 8 else pixels.astype(np.uint16) * 256 + 3
    assert np.array_equal(decode_image(image_message(pixels, f"{order}{bits}", padding, big_endian)), rgba[..., :3])


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns_keep_their_colours(pattern):
    assert np.array_equal(decode_image(image_message(mosaic(ORANGE, pattern), f"bayer_{pattern}8")), ORANGE)
    png = cv2.imencode(".png", mosaic(ORANGE, pattern))[1]
    assert np.array_equal(decode_image(compressed_message(png, f"bayer_{pattern}8; png compressed ")), ORANGE)


@pytest.mark.parametrize(("encoding", "red"), [("yuv422", [90, 81, 240, 81]), ("yuv422_yuy2", [81, 90, 81, 240])])
def test_yuv_byte_orders(encoding, red):
    pixels = np.tile(np.array(red, np.uint8), (2, 2)).reshape(2, 4, 2)
    assert np.allclose(decode_image(image_message(pixels, encoding)), (255, 0, 0), atol=2)


@pytest.mark.parametrize("description", ["jpeg", "png", "rgb8; jpeg compressed bgr8"])
def test_compressed_images(description):
    data = cv2.imencode(".png" if description == "png" else ".jpg", ORANGE[..., ::-1])[1]
    assert np.allclose(decode_image(compressed_message(data, description)), ORANGE, atol=3)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image_message(ORANGE, "nv99"), "encoding 'nv99' is unknown"),
        (image_message(ORANGE, "32FC1"), "carries depth"),
        (replace(image_message(ORANGE, "rgb8"), height=60), "malformed"),
        (compressed_message(b"not a picture", "jpeg"), "damaged"),
        (compressed_message(b"", "jpeg"), "damaged"),
    ],
)
def test_bad_images_name_their_cause(message, cause):
    with pytest.raises(EdrnetError, match=cause):
        decode_image(message)


@given(
    st.sampled_from(sorted(ENCODINGS)), st.integers(0, 9), st.integers(0, 9), st.integers(0, 80), st.integers(0, 700)
)
def test_any_image_header_decodes_or_is_refused(encoding, width, height, step, size):
    message = replace(
        image_message(ORANGE, encoding), width=width, height=height, step=step, data=np.zeros(size, np.uint8)
    )
    try:
        shape = decode_image(message).shape
    except EdrnetError:
        return
    assert shape == (height, width, 3)


@given(
    st.permutations("xyzi"),
    st.sampled_from([4, 8]),
    st.integers(0, 5),
    st.integers(0, 9),
    st.booleans(),
    st.integers(1, 4),
)
def test_clouds_decode_whatever_their_layout(order, size, gap, row_padding, big_endian, height):
    points = np.random.default_rng(height).normal(size=(height, 5, 3)).astype(np.float32)
    offsets, step = [i * (size + gap) for i in range(4)], 4 * (size + gap)
    layout = {
        "names": order,
        "formats": [f"{'>' if big_endian else '<'}f{size}"] * 4,
        "offsets": offsets,
        "itemsize": step,
    }
    table = np.zeros((height, 5), np.dtype(layout))
    for axis, name in enumerate("xyz"):
        table[name] = points[..., axis]
    rows = np.pad(table.view(np.uint8).reshape(height, -1), ((0, 0), (0, row_padding)))
    field = TYPES.types["sensor_msgs/msg/PointField"]
    fields = [field(name, offset, 7 if size == 4 else 8, 1) for name, offset in zip(order, offsets, strict=True)]
    cloud = TYPES.types["sensor_msgs/msg/PointCloud2"](
        HEADER, height, 5, fields, big_endian, step, rows.shape[1], rows.ravel(), True
    )
    assert np.array_equal(decode_cloud(cloud), points.reshape(-1, 3))


def test_zero_misses_become_nan():
    points = decode_cloud(ENCODER.cloud(HEADER, np.array([[0, 0, 0], [0, 0, 1]], np.float32)))
    assert np.isnan(points[0]).all()
    assert points[1].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"width": 0}, "empty"),
        ({"width": 9}, "malformed"),
        ({"point_step": 8}, "malformed"),
        ({"fields": []}, "field 'x'"),
    ],
)
def test_bad_clouds_name_their_cause(change, cause):
    with pytest.raises(EdrnetError, match=cause):
        decode_cloud(replace(ENCODER.cloud(HEADER, np.ones((4, 3), np.float32)), **change))
