"""Writing ROS 2 bags that `ros2 bag play` accepts on Humble and later."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Writer

from edrnet_core.errors import EdrnetError
from edrnet_core.recordings.recording import TYPES, Record

BAG_CONTENTS = ("metadata.yaml", "*.db3", "*.mcap")

_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=100,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=QosTime(0, 0),
    lifespan=QosTime(0, 0),
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=QosTime(0, 0),
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, record: Record) -> None:
        if record.topic not in self._connections:
            qos = [_LATCHED] if record.topic.endswith("/tf_static") else []
            self._connections[record.topic] = self._writer.add_connection(
                record.topic, record.message.__msgtype__, typestore=TYPES, offered_qos_profiles=qos
            )
        self._writer.write(self._connections[record.topic], record.time, record.serialised())


@contextmanager
def write_bag(folder: Path) -> Iterator[BagWriter]:
    try:
        with Writer(folder, version=8) as writer:
            yield BagWriter(writer)
    except sqlite3.Error as error:
        raise EdrnetError(
            f"The bag cannot be written ({error}). Free some disk space, or write fewer topics."
        ) from error
