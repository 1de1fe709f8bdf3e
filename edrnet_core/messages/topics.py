"""The output topics, and what the names of other topics say."""

import re
from collections.abc import Callable

from edrnet_core.messages.types import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, POINT_CLOUD, Role

# In the order of publishing: what a robot steers by goes first.
OUTPUTS = {
    "obstacles": POINT_CLOUD,
    "depth/image": IMAGE,
    "depth/camera_info": CAMERA_INFO,
    "depth/image_raw": IMAGE,
    "depth/confidence": IMAGE,
    "color/image": IMAGE,
    "color/camera_info": CAMERA_INFO,
    "depth/image_raw/compressedDepth": COMPRESSED_IMAGE,
    "depth/points": POINT_CLOUD,
    "preview": IMAGE,
}
RECORDED_OUTPUTS = [topic for topic in OUTPUTS if "image_raw" not in topic]  # by default; the others repeat the depth

# image_transport's suffixes, with the preferred first.
PICTURE_TRANSPORTS = ("compressed", "zstd", "ffmpeg", "foxglove")
TRANSPORTS = ("compressedDepth", *PICTURE_TRANSPORTS)

_DESKEWED = ("deskew", "undist", "rectified", "registered", "compensated", "corrected")


def base_topic(topic: str) -> str:
    """Without the suffix of its transport."""
    base, _, suffix = topic.rpartition("/")
    is_codec = suffix in ("h264", "h265", "hevc") and "image" in base.rpartition("/")[2]
    return base if suffix in TRANSPORTS or is_codec else topic


def with_transports(topic: str) -> list[str]:
    """Where a camera's pictures may be, with the preferred first."""
    return [topic, *(f"{topic}/{transport}" for transport in PICTURE_TRANSPORTS)]


def camera_info_topic(image_topic: str) -> str:
    """The sibling topic, as image_transport names it."""
    return base_topic(image_topic).rpartition("/")[0] + "/camera_info"


def is_named_depth(topic: str) -> bool:
    """By a whole part of its name, since /depth_camera/color/image_raw is a picture. Its transport says nothing."""
    parts = base_topic(topic).lower().split("/")
    return "depth" in parts[-1] or any(
        part == "depth" or part.startswith(("aligned_depth", "depth_to", "depth_reg")) for part in parts
    )


def is_named_rectified(name: str) -> bool:
    return any(word.startswith(("rect", "undist")) for word in _words(name))


def is_named_deskewed(topic: str) -> bool:
    """Software that deskews a cloud often leaves its point times as they were, so only the name can tell."""
    words = _words(topic)
    if {"raw", "non", "not"} & set(words):
        return False
    if "/sensing/lidar/" in topic and words[-1] in ("pointcloud", "ex", "sync"):
        return "cropped" not in words  # Autoware: only the raw and the cropped clouds come before its corrector
    return any(word.startswith(_DESKEWED) for word in words)


def tf_topics(image: str, points: str, exists: Callable[[str], bool]) -> list[str]:
    """The `tf` and `tf_static` topics, in any namespace, that describe these sensors.

    Robots that share a graph often share frame names too. So the innermost such topic around both sensors hides
    those further out. A sensor's driver may add TF topics in its own namespace.
    """
    topics = []
    for name in ("tf", "tf_static"):
        of_image, of_points = (list(filter(exists, _around(topic, name))) for topic in (image, points))
        shared = [topic for topic in of_image if topic in of_points]
        topics += shared[-1:] + [topic for topic in (*of_image, *of_points) if topic not in shared]
    return topics


def tf_role(topic: str) -> Role:
    return "tf_static" if topic.endswith("/tf_static") else "tf"


def _around(topic: str, name: str) -> list[str]:
    """This name in each of the topic's namespaces, from the outermost inwards."""
    parts = topic.split("/")
    return ["/".join([*parts[:end], name]) for end in range(1, len(parts))]


def _words(name: str) -> list[str]:
    return re.split("[/_]", name.lower())
