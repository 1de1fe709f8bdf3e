"""Which topics to use, on a live graph or in a recording."""

import re
from collections.abc import Callable, Mapping

from edrnet_core.constants import DEFAULT_NAMESPACE
from edrnet_core.errors import EdrnetError
from edrnet_core.messages.topics import (
    OUTPUTS,
    TRANSPORTS,
    base_topic,
    camera_info_topic,
    is_named_depth,
    tf_topics,
)
from edrnet_core.messages.types import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    LASER_SCAN,
    ODOMETRY,
    POINT_CLOUD,
    TF_MESSAGE,
)
from edrnet_core.messages.vendor_types import standard_kind

_PREFERRED = ("image_rect_color", "image_color", "image_raw", "image")  # among the streams of one camera
_RAW_LIDAR = ("VelodyneScan", "PacketMsg", "UdpFrame", "PandarScan", "RslidarPacket", "NebulaPackets")
_LIDAR_IMAGES = (
    "/range_image",
    "/signal_image",
    "/reflec_image",
    "/nearir_image",
)  # Ouster's, with a 2 for dual returns
# RealSense's and ZED's, beside their color or rgb.
_OTHER_STREAMS = r"(infra\d?|ir|confidence|(left|right|stereo)(_raw)?(_gray)?|rgb_(raw|gray|raw_gray))"


class Topics:
    """`kinds` maps each topic to its message type. The outputs of any EDRNet node are never candidates."""

    def __init__(self, kinds: Mapping[str, str], place: str, is_depth: Callable[[str], bool] = is_named_depth) -> None:
        marker = "depth/confidence"
        namespaces = {f"{DEFAULT_NAMESPACE}/", *(name.removesuffix(marker) for name in kinds if name.endswith(marker))}
        outputs = {namespace + topic for namespace in namespaces for topic in OUTPUTS}
        self._kinds = {name: standard_kind(kind) for name, kind in sorted(kinds.items()) if name not in outputs}
        self._place, self._is_depth = place, is_depth

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, kind in self._kinds.items() if kind in kinds]

    def cameras(self) -> list[str]:
        """One topic for each camera; only those with CameraInfo, if there are any. A device's colour stream wins."""
        found = self._one_for_each(
            [
                name
                for name in self.of_kind(IMAGE, COMPRESSED_IMAGE)
                if not name.endswith("/compressedDepth")
                and not base_topic(name).removesuffix("2").endswith(_LIDAR_IMAGES)
                and not self._is_depth(name)
            ]
        )
        streams = {name: _namespace(base_topic(name)) for name in found}
        devices = [match[1] for each in streams.values() if (match := re.fullmatch("(/.+/)(color|rgb)/", each))]
        hidden = [re.compile(f"{re.escape(device)}{_OTHER_STREAMS}/") for device in devices]
        return [name for name in found if not any(each.fullmatch(streams[name]) for each in hidden)]

    def lidars(self) -> list[str]:
        """The LiDARs' clouds; or else depth cameras' clouds; or else the depth images."""
        clouds = [name for name in self.of_kind(POINT_CLOUD) if not self._is_second_return(name)]
        of_lidars = [name for name in clouds if not self._is_of_depth_camera(name)]
        if clouds:
            return of_lidars or clouds
        images = self.of_kind(IMAGE, COMPRESSED_IMAGE)
        # image_transport offers compressedDepth for every camera, so it shows depth only where it is the one stream.
        with_others = {base_topic(name) for name in images if not name.endswith("/compressedDepth")}
        return self._one_for_each(
            [name for name in images if base_topic(name) not in with_others or self._is_depth(name)]
        )

    def why_unusable(self, topic: str) -> str:
        """For a LiDAR's topic of a type that is not read; otherwise empty."""
        kind = self._kinds.get(topic, "")
        if kind.endswith(_RAW_LIDAR):
            return f"{topic} holds raw packets: run the LiDAR's driver on them to get a PointCloud2."
        if kind == LASER_SCAN:
            return f"{topic} is a LaserScan, whose one plane is too little for depth: use a 3D LiDAR or a depth camera."
        return ""

    def tf_topics(self, image: str, points: str) -> list[str]:
        """Those of the robot with these sensors. Otherwise the only robot's, unless it has other sensors."""
        found = [name for name in self.of_kind(TF_MESSAGE) if name.endswith(("/tf", "/tf_static"))]
        own, robots = tf_topics(image, points, found.__contains__), {_namespace(name) for name in found}
        sensors = self.of_kind(POINT_CLOUD, IMAGE, COMPRESSED_IMAGE)
        return own or (
            found if len(robots) == 1 and not any(name.startswith(tuple(robots)) for name in sensors) else []
        )

    def odometry(self, image: str, points: str) -> str | None:
        """That of the robot with these sensors, if it is clear which."""
        own = [_namespace(name) for name in self.tf_topics(image, points)] or ["/"]
        others = tuple(each for each in map(_namespace, self.of_kind(TF_MESSAGE)) if not own[0].startswith(each))
        topics = [name for name in self.of_kind(ODOMETRY) if not name.startswith(others) or _namespace(name) in own]
        topics = [name for name in topics if not (_is_sibling(name, image) and _is_sibling(name, points))]
        if len(topics) == 1:
            return topics[0]
        return next((name for name in (f"{own[0]}odometry/filtered", f"{own[0]}odom") if name in topics), None)

    def camera(self) -> str:
        cameras = self.cameras()
        if len(cameras) > 1 and not self.of_kind(CAMERA_INFO):
            raise EdrnetError(
                f"{self._place} has no calibrated camera: none of {', '.join(cameras)} has a CameraInfo. "
                "Add a camera with its camera_info, or choose an image and set calibration_file."
            )
        return self._only("image", "camera", cameras, "Add an Image or CompressedImage, with its camera_info.")

    def lidar(self) -> str:
        reasons = " ".join([*filter(None, map(self.why_unusable, self._kinds))][:2])
        return self._only("points", "PointCloud2", self.lidars(), reasons or "Add the LiDAR's PointCloud2.")

    def _is_second_return(self, cloud: str) -> bool:
        """Ouster's, whose driver also publishes `metadata`."""
        return cloud.endswith("/points2") and {cloud[:-1], f"{_namespace(cloud)}metadata"} <= self._kinds.keys()

    def _is_of_depth_camera(self, cloud: str) -> bool:
        return is_named_depth(cloud) or cloud.endswith("/point_cloud/cloud_registered")  # the latter is ZED's

    def _one_for_each(self, images: list[str]) -> list[str]:
        def transport_rank(name: str) -> int:
            suffix = name.removeprefix(base_topic(name)).lstrip("/")
            return ("", *TRANSPORTS, suffix).index(suffix)

        def rank(name: str) -> tuple[int, bool]:
            stream = base_topic(name).rpartition("/")[2]
            return (*_PREFERRED, stream).index(stream), self._kinds[name] != IMAGE

        by_stream: dict[str, str] = {}
        for name in sorted(images, key=transport_rank):
            by_stream.setdefault(base_topic(name), name)
        by_camera: dict[str, str] = {}
        for name in sorted(sorted(by_stream.values()), key=rank):
            by_camera.setdefault(camera_info_topic(name), name)
        return sorted([name for info, name in by_camera.items() if info in self._kinds] or by_stream.values())

    def _only(self, option: str, what: str, topics: list[str], fix: str) -> str:
        if len(topics) > 1:
            raise EdrnetError(
                f"{self._place} has several {what} topics: {', '.join(topics)}. Choose one, as in "
                f"`ros2 launch edrnet_ros depth_completion.launch.py {option}:={topics[0]}`, "
                f"or `--{option} {topics[0]}`."
            )
        if not topics:
            sensors = [
                f"{name} ({kind})"
                for name, kind in self._kinds.items()
                if not kind.startswith(("rcl_", "diagnostic_", "rosgraph_"))
            ]
            raise EdrnetError(f"{self._place} has no {what} topic (it has: {', '.join(sensors[:20]) or 'none'}). {fix}")
        return topics[0]


def _namespace(topic: str) -> str:
    return topic.rpartition("/")[0] + "/"


def _is_sibling(topic: str, other: str) -> bool:
    """Whether their top namespaces differ only in a number, as those of robot1 and robot2 do."""
    one, two = (name.strip("/").partition("/")[0] for name in (topic, other))
    return one != two and re.sub(r"\d+", "#", one) == re.sub(r"\d+", "#", two)
