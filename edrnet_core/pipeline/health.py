"""How a live pipeline is doing and, when nothing comes out, why."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

WINDOW = 3.0  # seconds that rates and latency are taken over
FORGET_AFTER = 60.0  # seconds


class Level(IntEnum):
    """As in diagnostic_msgs."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Status:
    level: Level
    message: str


class SayOnce:
    """A message is new unless one that differs only in its figures came within the last minute."""

    def __init__(self) -> None:
        self._heard: dict[str, float] = {}
        self._lock = threading.Lock()

    def is_new(self, message: str) -> bool:
        kind, now = re.sub(r"(?<!\w)[-+]?[\d.,]+", "#", message), time.monotonic()
        with self._lock:
            self._heard = {known: when for known, when in self._heard.items() if now - when < FORGET_AFTER}
            is_new = kind not in self._heard
            self._heard[kind] = now
        return is_new


class Health:
    """Recent events: "image", "points", "pair", "output" (with its latency), "dropped" and "failed"."""

    def __init__(self) -> None:
        self._events: deque[tuple[float, str, float]] = deque()
        self._totals = {"output": 0, "dropped": 0, "failed": 0}
        self._lock = threading.Lock()
        self._problem = ""
        self._still_failing = False

    def record(self, event: str, latency: float = 0.0) -> None:
        with self._lock:
            self._events.append((time.monotonic(), event, latency))
            if event in self._totals:
                self._totals[event] += 1
            if event in ("output", "failed"):
                self._still_failing = event == "failed"

    def fail(self, problem: str) -> None:
        self._problem = problem
        self.record("failed")

    def recent(self, event: str) -> list[tuple[float, float]]:
        """The time and latency of each such event in the window."""
        with self._lock:
            while self._events and self._events[0][0] < time.monotonic() - WINDOW:
                self._events.popleft()
            return [(when, latency) for when, name, latency in self._events if name == event]

    def problem(self) -> Status | None:
        """Why frames have lately failed: an error until one succeeds again, then briefly a warning."""
        if not self.recent("failed"):
            return None
        return Status(Level.ERROR if self._still_failing else Level.WARN, self._problem)

    def figures(self) -> dict[str, str]:
        figures = {f"{event}_rate_hz": f"{self._rate(event):.1f}" for event in ("image", "points", "output")}
        if latencies := [1000 * latency for _, latency in self.recent("output")]:
            figures |= {f"latency_p{rank}_ms": f"{np.percentile(latencies, rank):.1f}" for rank in (50, 99)}
        return figures | {f"frames_{event}": str(total) for event, total in self._totals.items()}

    def _rate(self, event: str) -> float:
        times = [when for when, _ in self.recent(event)]
        return (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0.0
