"""Which of a recording's topics feed the pipeline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from edrnet_core.errors import EdrnetError
from edrnet_core.pipeline.assembler import Role
from edrnet_core.pipeline.outputs import OUTPUTS
from edrnet_core.recordings.recording import Record, Recording
from edrnet_core.sensors.images import is_depth_image
from edrnet_core.sensors.messages import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    POINT_CLOUD,
    TF_MESSAGE,
    camera_info_topic,
)

OUTPUT_NAMESPACE = "/edrnet/"


@dataclass(frozen=True)
class Inputs:
    recording: Recording
    image: str
    points: str

    @classmethod
    def find(cls, recording: Recording, image: str | None = None, points: str | None = None) -> Inputs:
        """Topics that are not given are found, when there is one choice."""
        image = image or recording.default_image or _only("image", "camera", _cameras(recording), recording)
        points = points or _only("points", "PointCloud2", _of_kind(recording, POINT_CLOUD), recording)
        return cls(
            recording, _checked(recording, image, IMAGE, COMPRESSED_IMAGE), _checked(recording, points, POINT_CLOUD)
        )

    @property
    def roles(self) -> dict[str, Role]:
        """The topics in use that the recording has."""
        roles: dict[str, Role] = {self.image: "image", self.points: "points"}
        if (info := camera_info_topic(self.image)) in _of_kind(self.recording, CAMERA_INFO):
            roles[info] = "camera_info"
        for topic in _of_kind(self.recording, TF_MESSAGE):
            if topic.endswith(("/tf", "/tf_static")):
                roles[topic] = "tf" if topic.endswith("/tf") else "tf_static"
        return roles

    def preamble(self) -> list[Record]:
        """What holds from the start wherever it was recorded: static transforms and the first CameraInfo."""
        static, info = (
            [topic for topic, role in self.roles.items() if role == wanted] for wanted in ("tf_static", "camera_info")
        )
        return [*self.recording.read(static), *islice(self.recording.read(info), 1)]

    def stream(self) -> Iterator[Record]:
        return self.recording.read(self.roles)

    def first(self, topic: str) -> Record:
        return _first(self.recording, topic)


def _first(recording: Recording, topic: str) -> Record:
    if record := next(recording.read([topic]), None):
        return record
    raise EdrnetError(f"The recording lists messages on {topic}, but holds none. Run `ros2 bag reindex` on it.")


def _of_kind(recording: Recording, *kinds: str) -> list[str]:
    return sorted(name for name, topic in recording.topics.items() if topic.kind in kinds)


def _cameras(recording: Recording) -> list[str]:
    """One topic for each stream of pictures; only the calibrated ones, if there are any."""
    images = _of_kind(recording, IMAGE, COMPRESSED_IMAGE)
    images = [
        name for name in images if not (name.endswith("/compressed") and name.removesuffix("/compressed") in images)
    ]
    images = [name for name in images if not _is_output(name) and not is_depth_image(_first(recording, name).message)]
    return [name for name in images if camera_info_topic(name) in recording.topics] or images


def _is_output(topic: str) -> bool:
    return topic.removeprefix(OUTPUT_NAMESPACE) in OUTPUTS


def _only(option: str, what: str, topics: list[str], recording: Recording) -> str:
    topics = [name for name in topics if not _is_output(name)]
    if len(topics) > 1:
        raise EdrnetError(
            f"The recording has several {what} topics: {', '.join(topics)}. "
            f"Choose one, as in `--{option} {topics[0]}` or, when launching, `{option}:={topics[0]}`."
        )
    if not topics:
        present = ", ".join(f"{name} ({topic.kind})" for name, topic in sorted(recording.topics.items())[:20])
        raise EdrnetError(
            f"The recording has no {what} topic (it has: {present or 'no messages'}). "
            "Record an image, its camera_info, a PointCloud2 and /tf_static."
        )
    return topics[0]


def _checked(recording: Recording, topic: str, *kinds: str) -> str:
    choices, topic = _of_kind(recording, *kinds), "/" + topic.strip("/")
    for name in (topic, f"{topic}/compressed"):
        if name in choices:
            return name
    raise EdrnetError(f"The recording has no {kinds[0]} on {topic}. Choose from: {', '.join(choices) or 'none'}.")
