"""A camera's intrinsic calibration, as CameraInfo gives it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edrnet_core.constants import MAX_PIXELS
from edrnet_core.errors import EdrnetError
from edrnet_core.geometry.pinhole import Pinhole

MAX_SIDE = 32_000  # pixels; OpenCV remaps with 16-bit coordinates
MAX_STEREO_BASELINE = 10.0  # metres
IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_COEFFICIENT_COUNTS = {"plumb_bob": (4, 5, 8, 12, 14), "rational_polynomial": (4, 5, 8, 12, 14), "equidistant": (4,)}


@dataclass(frozen=True)
class CameraModel:
    raw: Pinhole  # K
    rectified: Pinhole  # the left 3×3 of P
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()  # D; empty for none
    rotation: tuple[float, ...] = IDENTITY  # R, by rows
    translation: tuple[float, ...] = (0.0, 0.0, 0.0)  # P's last column in metres; x is minus the stereo baseline
    is_rectified: bool = False  # whether the images arrive rectified

    def __post_init__(self) -> None:
        cameras = self.raw, self.rectified
        numbers = [*vars(self.raw).values(), *vars(self.rectified).values(), *self.distortion]
        if not np.isfinite(numbers).all() or any(min(one.width, one.height, one.fx, one.fy) <= 0 for one in cameras):
            raise EdrnetError(
                "The camera is not calibrated: its size or focal length is zero. Calibrate it with "
                "camera_calibration, and give the file to its driver or to the calibration_file parameter."
            )
        if self.raw.width * self.raw.height > MAX_PIXELS or max(self.raw.width, self.raw.height) > MAX_SIDE:
            raise EdrnetError(
                f"The camera is {self.raw.width}×{self.raw.height}, above the limit of {MAX_PIXELS:,} pixels "
                f"or {MAX_SIDE:,} on a side. Bin it."
            )
        if self.distortion and len(self.distortion) not in _COEFFICIENT_COUNTS.get(self.distortion_model, ()):
            raise EdrnetError(
                f"The distortion model {self.distortion_model!r} with {len(self.distortion)} coefficients is unknown. "
                "Calibrate with plumb_bob (5), rational_polynomial (8) or equidistant (4)."
            )

    @classmethod
    def from_matrices(
        cls, width: int, height: int, k: np.ndarray, d: np.ndarray, r: np.ndarray, p: np.ndarray, distortion_model: str
    ) -> CameraModel:
        """Each matrix is flattened by rows. K or P may be zero, and an R that is no rotation is ignored."""
        if not k[0] and p[0]:  # only the rectified image is described, so that is what is sent
            k, d, distortion_model = np.reshape(p, (3, 4))[:, :3].ravel(), np.zeros(0), "plumb_bob"
        if k[0] and (abs(k[6]) > 0 or abs(k[7]) > 0):
            raise EdrnetError(
                f"The camera's intrinsics are transposed: K's last row is {k[6]:g} {k[7]:g} {k[8]:g}, and must be "
                "0 0 1. MATLAB stores them so. Transpose K and P."
            )
        raw = Pinhole.from_matrix(width, height, k)
        rectified = Pinhole.from_matrix(width, height, p) if p[0] else raw
        distortion = tuple(map(float, d))
        if distortion_model in ("equidistant", "fisheye"):  # with all coefficients zero it is still no pinhole
            distortion_model, distortion = "equidistant", distortion if any(distortion[4:]) else distortion[:4]
        elif not any(distortion):
            distortion = ()
        is_rotation = np.allclose(np.reshape(r, (3, 3)) @ np.reshape(r, (3, 3)).T, np.eye(3), atol=0.02)
        model = cls(raw, rectified, distortion_model, distortion, tuple(map(float, r)) if is_rotation else IDENTITY)
        return replace(model, translation=tuple(np.linalg.solve(rectified.matrix, p[3::4]).tolist()))

    def for_rectified_images(self) -> CameraModel:
        return replace(self, raw=self.rectified, distortion=(), is_rectified=True)

    def for_size(self, width: int, height: int) -> CameraModel:
        """Halved for an image of exactly half its size, from a driver that scales images but not CameraInfo."""
        if (2 * width, 2 * height) != (self.raw.width, self.raw.height):
            return self
        return replace(self, raw=self.raw.resized(width, height), rectified=self.rectified.resized(width, height))

    def check_size(self, width: int, height: int) -> None:
        if (width, height) != (self.raw.width, self.raw.height):
            raise EdrnetError(
                f"The image is {width}×{height}, but its calibration is for {self.raw.width}×{self.raw.height}. "
                "Calibrate at this resolution, or set the camera to the calibrated one."
            )

    def check_plausible(self) -> None:
        """Raise if the intrinsics cannot belong to a whole image of this size."""
        for name, camera in (("K", self.raw), ("P", self.rectified)):
            x, y = 2 * camera.cx / camera.width, 2 * camera.cy / camera.height  # 1 at the image's centre
            # Rectifying a stereo pair can move P's principal point far, but only one way.
            is_outside = name == "K" and not (0 < x < 2 and -1 < y < 3)
            if camera.width > 20 * camera.fx or not 1 / 3 < camera.fx / camera.fy < 3:
                cause = f"the focal lengths are {camera.fx:g} and {camera.fy:g}. Give them in pixels"
            elif is_outside or max(x, y) < 0.7 or min(x, y) > 1.4:
                cause = f"the principal point is at ({camera.cx:g}, {camera.cy:g}). Calibrate at this resolution"
            elif name == "P" and abs(self.translation[0]) > MAX_STEREO_BASELINE:
                cause = f"the stereo baseline is {abs(self.translation[0]):g} m. Give it in metres"
            else:
                continue
            raise EdrnetError(
                f"The camera's intrinsics do not fit its {camera.width}×{camera.height} image: in {name}, {cause}. "
                "If they are right, as for a crop of one corner, set `check_geometry: false`."
            )
