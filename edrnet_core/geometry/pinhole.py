"""The ideal camera that rectified images and depth images share."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

# Body axes are x ahead, y left, z up. Optical axes are x right, y down, z ahead.
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def working_size(width: int, height: int, max_pixels: int) -> tuple[int, int]:
    """The width and height at which an image is completed."""
    scale = (max_pixels / (width * height)) ** 0.5
    if scale >= 1:
        return width, height
    return max(int(width * scale) // 2, 1) * 2, max(int(height * scale) // 2, 1) * 2  # Isaac ROS needs even sizes


def rows_and_columns(pixels: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """From (N,) flat pixels. They are int32, which NumPy divides several times faster than int64."""
    pixels = pixels.astype(np.int32)
    rows = pixels // width
    return rows, pixels - rows * width


@dataclass(frozen=True)
class Pinhole:
    """Intrinsics in pixels. Pixel centres lie at whole coordinates, as in ROS and OpenCV."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_matrix(cls, width: int, height: int, matrix: np.ndarray) -> Pinhole:
        """From K, (3, 3), or P, (3, 4). Either may be flattened by rows."""
        rows = np.reshape(matrix, (3, -1))
        return cls(
            width, height, fx=float(rows[0, 0]), fy=float(rows[1, 1]), cx=float(rows[0, 2]), cy=float(rows[1, 2])
        )

    @property
    def matrix(self) -> np.ndarray:
        """K, (3, 3)."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)

    def resized(self, width: int, height: int) -> Pinhole:
        """The same view at another resolution."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return Pinhole(width, height, self.fx * sx, self.fy * sy, cx, cy)

    def reduced_to(self, max_pixels: int) -> Pinhole:
        """At the working size."""
        return self.resized(*working_size(self.width, self.height, max_pixels))

    def cropped(self, left: int, top: int, width: int, height: int) -> Pinhole:
        return replace(self, width=width, height=height, cx=self.cx - left, cy=self.cy - top)

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """x/z of each column, (W,), and y/z of each row, (H,)."""
        x = (np.arange(self.width) - self.cx) / self.fx
        y = (np.arange(self.height) - self.cy) / self.fy
        return x.astype(np.float32), y.astype(np.float32)

    def back_project(self, depth: np.ndarray) -> np.ndarray:
        """Depth along z, (H, W) metres, to points in the optical frame, (H, W, 3)."""
        x, y = self.slopes()
        return np.stack([x * depth, y[:, None] * depth, depth], axis=-1)

    def back_project_pixels(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """(N,) flat pixels and their depths along z, in metres, to points in the optical frame, (N, 3)."""
        (rows, columns), (x, y) = rows_and_columns(pixels, self.width), self.slopes()
        return np.array([x.take(columns) * depths, y.take(rows) * depths, depths]).T
