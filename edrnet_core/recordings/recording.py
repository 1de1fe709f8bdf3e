"""What every kind of recording offers."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, Protocol

from rosbags.typesys import Stores, get_typestore

from edrnet_core.errors import EdrnetError
from edrnet_core.findings import RepeatFilter
from edrnet_core.messages.encoder import Encoder
from edrnet_core.messages.types import Message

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


def skipping_damage(entries: Iterable[tuple[str, int, Callable[[], Message]]]) -> Iterator[Record]:
    """Records from topics, times and loaders. A damaged one is left out with a warning, unless its whole topic is."""
    repeats, readable, held = RepeatFilter(), set(), dict[str, EdrnetError]()
    for topic, time, load in entries:
        try:
            record = Record(topic, time, load())
        except EdrnetError as error:
            held.setdefault(topic, error)
        else:
            readable.add(topic)
            yield record
        if topic in readable and topic in held and repeats.is_new(problem := str(held.pop(topic))):
            logging.getLogger(__name__).warning(f"Skipping a message: {problem}")
    for topic in held:
        raise held[topic]
