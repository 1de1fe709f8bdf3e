"""PointCloud2 to points."""

from __future__ import annotations

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.sensors.messages import Message

FLOAT32 = 7
_DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", FLOAT32: "f4", 8: "f8"}


def decode_cloud(message: Message) -> np.ndarray:
    """float32 (N, 3), metres, in the cloud's frame. A miss is NaN, whether the driver sent NaN or zeros."""
    if message.width * message.height == 0:
        raise EdrnetError("The cloud is empty. Check that the LiDAR is spinning and that its driver gets packets.")
    x, y, z = planes = np.stack([_read_field(message, name) for name in "xyz"]).reshape(3, -1)
    planes[:, np.flatnonzero((x == 0) & (y == 0) & (z == 0))] = np.nan
    return planes.T


def _read_field(message: Message, name: str) -> np.ndarray:
    field = next((field for field in message.fields if field.name == name), None)
    if field is None or field.datatype not in _DATATYPES:
        names = ", ".join(field.name for field in message.fields) or "none"
        raise EdrnetError(f"The cloud has no usable field {name!r} (it has: {names}). Publish x, y and z in metres.")
    dtype = np.dtype((">" if message.is_bigendian else "<") + _DATATYPES[field.datatype])
    data = np.frombuffer(message.data, np.uint8)
    height, width, point_step = message.height, message.width, message.point_step
    row_step = max(message.row_step, width * point_step)  # some drivers leave it 0
    if field.offset + dtype.itemsize > point_step or len(data) < (height - 1) * row_step + width * point_step:
        raise EdrnetError(
            f"The cloud is malformed: {width}×{height} points of {point_step} bytes, with {name} at byte "
            f"{field.offset}, do not fit its {len(data)} bytes. Check the LiDAR driver."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        return np.ndarray((height, width), dtype, data, field.offset, (row_step, point_step)).astype(np.float32)
