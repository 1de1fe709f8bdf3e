"""Reading ROS 2 and ROS 1 bags."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rosbags import rosbag1, rosbag2

from edrnet_core.errors import EdrnetError
from edrnet_core.recordings.recording import TYPES, Record, Topic
from edrnet_core.sensors.messages import TF_MESSAGE

BAG_SUFFIXES = (".db3", ".mcap", ".bag")


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with _explaining_damage(path):
        reader = rosbag1.Reader(path) if path.is_file() and path.suffix == ".bag" else rosbag2.Reader(path)
        reader.open()
    with closing(reader):
        yield Bag(path, reader)


class Bag:
    default_image: str | None = None

    def __init__(self, path: Path, reader: rosbag1.Reader | rosbag2.Reader) -> None:
        self._path, self._reader = path, reader
        self.topics: dict[str, Topic] = {}
        for connection in reader.connections:
            if connection.msgcount:
                name = _absolute(connection.topic)
                kind = TF_MESSAGE if connection.msgtype == "tf/msg/tfMessage" else connection.msgtype
                self.topics[name] = Topic(kind, connection.msgcount + self.topics.get(name, Topic(kind, 0)).messages)

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        connections = [connection for connection in self._reader.connections if _absolute(connection.topic) in topics]
        if not connections:  # which the reader would take to mean all of them
            return
        with _explaining_damage(self._path):
            for connection, time, data in self._reader.messages(connections):
                topic = _absolute(connection.topic)
                kind = self.topics[topic].kind
                cdr = TYPES.ros1_to_cdr(data, kind) if isinstance(self._reader, rosbag1.Reader) else data
                yield Record(topic, time, TYPES.deserialize_cdr(cdr, kind))


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each storage format and each codec has errors of its own
        raise EdrnetError(
            f"{path} is damaged or cannot be read ({' '.join(str(error).split()) or type(error).__name__}). "
            "Copy it again, or repair it with `ros2 bag reindex`, `mcap recover` or `rosbag reindex`."
        ) from error
