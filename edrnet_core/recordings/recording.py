"""What every kind of recording offers."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol

from rosbags.typesys import Stores, get_typestore

from edrnet_core.sensors.encoder import Encoder
from edrnet_core.sensors.messages import Message

# The standard messages, which have not changed since Humble. Definitions stored in a bag are never compiled.
TYPES = get_typestore(Stores.ROS2_HUMBLE)
ENCODER = Encoder(TYPES.types.__getitem__, sequence=lambda values: values)


class Topic(NamedTuple):
    kind: str  # like "sensor_msgs/msg/Image"
    messages: int


class Record(NamedTuple):
    topic: str
    time: int  # when it was recorded, nanoseconds
    message: Message

    def serialised(self) -> memoryview:
        return TYPES.serialize_cdr(self.message, self.message.__msgtype__)


class Recording(Protocol):
    topics: dict[str, Topic]  # those that have messages
    default_image: str | None  # the usual camera, where the format has one

    def read(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of these topics in recorded order, one in memory at a time."""
