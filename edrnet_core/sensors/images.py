"""Image and CompressedImage to RGB."""

from __future__ import annotations

import cv2
import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.sensors.messages import Message

# ROS names a Bayer pattern by its first row, OpenCV by its second.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()},
}
# encoding: channels, bytes in a channel, conversion to RGB
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * size}": (channels, size, code) for name, (channels, code) in _LAYOUTS.items() for size in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), (2, 1, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, 1, cv2.COLOR_YUV2RGB_YUY2)),
    "8UC1": (1, 1, cv2.COLOR_GRAY2RGB),
    "8UC3": (3, 1, cv2.COLOR_BGR2RGB),
}


def is_depth_image(message: Message) -> bool:
    return "compressedDepth" in getattr(message, "format", "") or getattr(message, "encoding", "") in ("16UC1", "32FC1")


def decode_image(message: Message) -> np.ndarray:
    """uint8 (H, W, 3), RGB. It may share memory with the message."""
    data = np.frombuffer(message.data, np.uint8)
    if is_depth_image(message):
        raise EdrnetError("The image topic carries depth, not a picture. Point `image` at the colour or grey camera.")
    return _decode_compressed(data, message.format) if hasattr(message, "format") else _decode_raw(data, message)


def _decode_raw(data: np.ndarray, message: Message) -> np.ndarray:
    if message.encoding not in ENCODINGS:
        raise EdrnetError(
            f"The image's encoding {message.encoding!r} is unknown. "
            "Set the camera driver to rgb8, bgr8, mono8, or an alpha, 16-bit, Bayer or YUV 4:2:2 encoding."
        )
    channels, size, conversion = ENCODINGS[message.encoding]
    height, width, step = message.height, message.width, message.step
    if (
        min(height, width) < 2
        or step < width * channels * size
        or len(data) < height * step
        or (channels == 2 and width % 2)
    ):
        raise EdrnetError(
            f"The image is malformed: {width}×{height} {message.encoding} does not fit {len(data)} bytes "
            f"in rows of {step}. Check the camera driver."
        )
    high_byte = 0 if message.is_bigendian else size - 1
    pixels = np.ndarray((height, width, channels), np.uint8, data, high_byte, (step, channels * size, size))
    pixels = np.ascontiguousarray(pixels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _decode_compressed(data: np.ndarray, description: str) -> np.ndarray:
    """`description` is like "jpeg", or image_transport's "rgb8; jpeg compressed bgr8"."""
    source, _, stored = description.partition(";")
    mosaic = ENCODINGS.get(source) if source.startswith("bayer") and "bgr" not in stored else None
    flags = cv2.IMREAD_IGNORE_ORIENTATION | (cv2.IMREAD_GRAYSCALE if mosaic else cv2.IMREAD_COLOR)
    try:
        pixels = cv2.imdecode(data, flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise EdrnetError(
            f"The compressed image ({description!r}, {len(data)} bytes) is damaged, or is neither JPEG nor PNG. "
            "Use one of those, or the raw topic."
        )
    if mosaic and mosaic[2] is not None:
        return cv2.cvtColor(pixels, mosaic[2])
    return pixels if stored.endswith(" rgb8") else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
