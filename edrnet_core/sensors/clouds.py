"""PointCloud2 to points, and to the time at which each was measured."""

from __future__ import annotations

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.sensors.messages import SECOND, Message, stamp_of

MAX_POINTS = 8_000_000
MAX_SWEEP = 1.0  # seconds between a cloud's stamp and any of its points
FLOAT32 = 7

_DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", FLOAT32: "f4", 8: "f8"}
_TIME_FIELDS = ("time", "t", "timestamp", "time_stamp", "offset_time")


def decode_cloud(message: Message, most: int | None = None) -> np.ndarray:
    """float32 (N, 3), metres, in the cloud's frame. A miss is NaN, whether the driver sent NaN or zeros.

    With `most`, only that many points are read: the same ones as for any other field.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        x, y, z = planes = np.array([read_field(message, name, most) for name in "xyz"], np.float32).reshape(3, -1)
    planes[:, np.flatnonzero((x == 0) & (y == 0) & (z == 0))] = np.nan
    return planes.T


def decode_times(message: Message, most: int | None = None) -> np.ndarray | None:
    """float32 (N,), seconds after the header's stamp; or None if the cloud has no times that make sense.

    Vendors count seconds or nanoseconds, from the stamp or from the epoch, and only one reading fits a sweep.
    """
    name = time_field(message)
    if name is None:
        return None
    raw = read_field(message, name, most).ravel()
    with np.errstate(all="ignore"):
        values = raw.astype(np.float64)
        known = values[np.isfinite(values) & (values != 0)]  # misses often have no time
        if len(known) < 2 or known.min() == known.max():
            return None
        for unit in (1, SECOND) if raw.dtype.kind == "f" else (SECOND,):
            for origin in (0, stamp_of(message) / SECOND):
                first, last = known.min() / unit - origin, known.max() / unit - origin
                if max(-first, last) <= MAX_SWEEP and last - first > 1e-5:
                    seconds = (values / unit - origin).astype(np.float32).clip(min(first, 0), max(last, 0), dtype="f4")
                    seconds[np.isnan(seconds)] = 0
                    return seconds
    return None


def time_field(message: Message) -> str | None:
    return next(
        (field.name for field in message.fields if field.name in _TIME_FIELDS and field.datatype in _DATATYPES), None
    )


def read_field(message: Message, name: str, most: int | None = None) -> np.ndarray:
    """One field of every point, as a (height, width) view; or of `most` scattered points, flat."""
    height, width, point_step = message.height, message.width, message.point_step
    if height * width == 0:
        raise EdrnetError("The cloud is empty. Check that the LiDAR is spinning and that its driver gets packets.")
    if height * width > MAX_POINTS:
        raise EdrnetError(
            f"The cloud has {height * width:,} points, above the limit of {MAX_POINTS:,}. Send single scans."
        )
    field = next((field for field in message.fields if field.name == name), None)
    if field is None or field.datatype not in _DATATYPES:
        names = ", ".join(field.name for field in message.fields) or "none"
        raise EdrnetError(f"The cloud has no usable field {name!r} (it has: {names}). Publish x, y and z in metres.")
    dtype = np.dtype((">" if message.is_bigendian else "<") + _DATATYPES[field.datatype])
    data = np.frombuffer(message.data, np.uint8)
    row_step = max(message.row_step, width * point_step)  # some drivers leave it 0
    if field.offset + dtype.itemsize > point_step or len(data) < (height - 1) * row_step + width * point_step:
        raise EdrnetError(
            f"The cloud is malformed: {width}×{height} points of {point_step} bytes, with {name} at byte "
            f"{field.offset}, do not fit its {len(data)} bytes. Check the LiDAR driver."
        )
    values = np.ndarray((height, width), dtype, data, field.offset, (row_step, point_step))
    if most is None or most >= values.size:
        return values
    scattered = (np.arange(most) * 0.6180339887498949 % 1 * values.size).astype(np.intp)  # in step with no layout
    return values[np.divmod(scattered, width)]
