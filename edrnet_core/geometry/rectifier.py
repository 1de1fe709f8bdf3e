"""Raw images to undistorted images of the working size."""

from dataclasses import astuple

import cv2
import numpy as np

from edrnet_core.geometry.camera_model import CameraModel


class Rectifier:
    """Undistorts and resizes in one pass.

    It does not apply a stereo pair's rotation R, so the result keeps the axes of the image as it arrives.
    """

    def __init__(self, model: CameraModel, max_pixels: int) -> None:
        self.camera, source = model.rectified.reduced_to(max_pixels), model.raw
        self._size = self.camera.width, self.camera.height

        # Bilinear sampling aliases when it shrinks by more than two, so the caller halves the image this often first.
        self.halvings = max(source.width // self.camera.width, 1).bit_length() - 1
        width, height = (max(side >> self.halvings, 1) for side in (source.width, source.height))
        source = source.cropped(0, 0, width << self.halvings, height << self.halvings).resized(width, height)

        self._maps = None
        if model.distortion or not np.allclose(astuple(source.resized(*self._size)), astuple(self.camera)):
            module = cv2.fisheye if model.distortion and model.distortion_model == "equidistant" else cv2
            coefficients = np.array(model.distortion or (0.0,) * 4)
            self._maps = module.initUndistortRectifyMap(
                source.matrix, coefficients, np.eye(3), self.camera.matrix, self._size, cv2.CV_16SC2
            )

    def __call__(self, halved: np.ndarray) -> np.ndarray:
        if self._maps is not None:
            return cv2.remap(halved, self._maps[0], self._maps[1], cv2.INTER_LINEAR)
        return halved if halved.shape[1::-1] == self._size else cv2.resize(halved, self._size)
