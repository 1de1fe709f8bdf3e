"""The recent poses of one frame in another."""

import math
from bisect import bisect_left, bisect_right

import numpy as np

from edrnet_core.constants import SECOND
from edrnet_core.geometry.poses import Pose

HISTORY, MAX_SAMPLES = 10 * SECOND, 10_000
MAX_GAP = 2 * SECOND  # poses that are further apart are not interpolated
MAX_REPEAT = SECOND // 4  # a pose that repeats for less than this is one estimate, sent again with new stamps
VELOCITY_WINDOW = SECOND // 20  # the velocity for extrapolating is taken over this time

# How far a step between two poses may differ from the steps around it. Pairs are for position (m) and rotation (rad).
_NOISE, _MAX_ACCELERATION, _MAX_SPEED = np.array([0.1, 0.05]), np.array([20.0, 15.0]), np.array([100.0, 50.0])
_RELATIVE_CHANGE = 0.3
_SMOOTH = np.array([0.05] * 3 + [0.01] * 4)  # steps that differ by less than this, as most do, need no closer look
_STEPS_BEFORE = 4


class Trajectory:
    def __init__(self) -> None:
        self.stamps: list[int] = []
        self.poses: list[Pose] = []
        self._changed_at = 0

    @property
    def is_constant(self) -> bool:
        """Whether the pose has never changed, or not lately."""
        return self._changed_at <= max(self.stamps[0], self.stamps[-1] - MAX_GAP)

    def add(self, stamp: int, pose: Pose) -> None:
        stamps, poses = self.stamps, self.poses
        if not stamps or not -SECOND <= stamp - stamps[-1] <= MAX_GAP:  # time goes back when a bag loops
            self.stamps, self.poses, self._changed_at = [stamp], [pose], stamp
            return
        if pose != poses[-1]:
            if stamps[-1] < stamp < self._changed_at + MAX_REPEAT:
                repeats = slice(bisect_right(stamps, self._changed_at), None)
                del stamps[repeats], poses[repeats]
            self._changed_at = max(stamp, stamps[-1])
        first, last = bisect_left(stamps, stamp), bisect_right(stamps, stamp)
        stamps[first:last], poses[first:last] = [stamp], [pose]
        expired = max(bisect_left(stamps, stamps[-1] - HISTORY), len(stamps) - MAX_SAMPLES)
        del stamps[:expired], poses[:expired]

    def at(self, stamp: int, extrapolation: int) -> Pose | None:
        """The pose, or None if the time is more than `extrapolation` outside the history."""
        stamps = self.stamps
        if not stamps[0] - extrapolation <= stamp <= stamps[-1] + extrapolation:
            return None
        before, after = self._samples_around(stamp)
        if before == after:
            return self.poses[before]
        fraction = (stamp - stamps[before]) / (stamps[after] - stamps[before])
        return _interpolate(self.poses[before], self.poses[after], fraction)

    def has_jump(self, start: int, end: int) -> bool:
        """Whether the poses for this interval hold a step that differs sharply from the steps before it."""
        first = min(self._samples_around(start)[0], self._samples_around(end)[0])
        last = min(self._samples_around(end)[1], bisect_left(self.stamps, self._changed_at))
        if start == end or first >= last:
            return False
        window = slice(max(first - _STEPS_BEFORE, 0), last + 1)
        poses = np.array(self.poses[window])
        if len(poses) > 2 and (np.ptp(np.diff(poses, axis=0), axis=0) < _SMOOTH).all():
            return False
        steps, seconds = _steps(poses), np.diff(self.stamps[window])[:, None] / SECOND
        # Uneven stamps can mean lost poses or late stamping. So a step may match the usual step or the usual velocity.
        usual_step, usual_velocity = np.median([steps, steps / seconds[..., None]], axis=1)
        expected = np.array([np.broadcast_to(usual_step, steps.shape), usual_velocity * seconds[..., None]])
        error = np.linalg.norm(steps - expected, axis=3) - _RELATIVE_CHANGE * np.linalg.norm(expected, axis=3)
        is_sudden = error.min(axis=0) > _NOISE + _MAX_ACCELERATION * seconds**2
        is_too_fast = np.linalg.norm(steps, axis=2) > _NOISE + _MAX_SPEED * np.maximum(seconds, np.median(seconds))
        return bool((is_sudden | is_too_fast)[first - window.start :].any())

    def _samples_around(self, stamp: int) -> tuple[int, int]:
        """The indices of the two samples that the pose at this time is computed from."""
        stamps, last = self.stamps, len(self.stamps) - 1
        if stamp < stamps[0]:
            return 0, min(bisect_left(stamps, stamps[0] + VELOCITY_WINDOW), last)
        if stamp > stamps[-1]:
            return max(bisect_right(stamps, stamps[-1] - VELOCITY_WINDOW) - 1, 0), last
        return bisect_right(stamps, stamp) - 1, bisect_left(stamps, stamp)


def _interpolate(start: Pose, end: Pose, fraction: float) -> Pose:
    """Linear in position, and spherical (slerp) in rotation."""
    cosine = sum(a * b for a, b in zip(start[3:], end[3:], strict=True))
    before, after = 1 - fraction, fraction
    if abs(cosine) < 1 - 1e-12:
        angle = math.acos(abs(cosine))
        before, after = math.sin(before * angle) / math.sin(angle), math.sin(after * angle) / math.sin(angle)
    if cosine < 0:  # q and -q are the same rotation
        after = -after
    position = (a + fraction * (b - a) for a, b in zip(start[:3], end[:3], strict=True))
    return (*position, *(before * a + after * b for a, b in zip(start[3:], end[3:], strict=True)))


def _steps(poses: np.ndarray) -> np.ndarray:
    """From (N, 7) poses, (N - 1, 2, 3): each step's translation, and its rotation as an axis times about the angle."""
    before, after = poses[:-1, 3:], poses[1:, 3:]
    after = np.where((before * after).sum(axis=1, keepdims=True) < 0, -after, after)
    turn = before[:, 3:] * after[:, :3] - after[:, 3:] * before[:, :3] - np.cross(before[:, :3], after[:, :3])
    return np.stack([np.diff(poses[:, :3], axis=0), 2 * turn], axis=1)
