"""Each scan with the image nearest in time."""

from __future__ import annotations

from collections import deque
from itertools import pairwise
from statistics import median

from edrnet_core.sensors.messages import SECOND, Message, stamp_of

KEPT_IMAGES, KEPT_SCANS = 16, 8


class Pairer:
    """Pairs by stamps alone, so the order in which the two topics arrive does not matter.

    A scan is released as soon as no later image could be nearer to it: a matching image never
    waits for the next one.
    """

    def __init__(self, max_gap: float) -> None:
        self._max_gap = round(max_gap * SECOND)
        self._images: deque[Message] = deque(maxlen=KEPT_IMAGES)
        self._scans: deque[Message] = deque(maxlen=KEPT_SCANS)

    def add_image(self, image: Message) -> list[tuple[Message, Message]]:
        """Returns the (image, scan) pairs that this message completes."""
        return self._add(self._images, image)

    def add_scan(self, scan: Message) -> list[tuple[Message, Message]]:
        return self._add(self._scans, scan)

    def _add(self, queue: deque[Message], message: Message) -> list[tuple[Message, Message]]:
        if queue and stamp_of(message) < stamp_of(queue[-1]):  # time went back, as when a bag loops
            queue.clear()
        queue.append(message)
        pairs = [(image, scan) for scan in self._scans if (image := self._partner(stamp_of(scan))) is not None]
        while pairs and self._scans.popleft() is not pairs[-1][1]:
            pass
        return pairs

    def _partner(self, stamp: int) -> Message | None:
        stamps = [stamp_of(image) for image in self._images]
        if not stamps:
            return None
        nearest = min(reversed(range(len(stamps))), key=lambda i: abs(stamps[i] - stamp))
        periods = [later - earlier for earlier, later in pairwise(stamps)]
        next_is_nearer = bool(periods) and stamp - stamps[-1] > median(periods) / 2
        return None if next_is_nearer or abs(stamps[nearest] - stamp) > self._max_gap else self._images[nearest]
