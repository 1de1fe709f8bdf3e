"""Returns that the LiDAR sees and the camera cannot, because the two look from different places."""

import cv2
import numpy as np

from edrnet_core.geometry.nearest import nearest_known, typical_gap
from edrnet_core.geometry.pinhole import rows_and_columns
from edrnet_core.geometry.projection import FAR_PLANE, Projection, project

_CELL = 4  # pixels
_MIN_PARALLAX = 1.5  # cells between a return and what hides it; less is within the grid's own error
_MIN_RATIO = 1.15  # of their depths
_REACH = 8  # cells beyond the outermost returns to which the surface may extend
_CRACK = np.ones((3, 3), np.uint8)  # a surface that is warped and magnified cracks this much
MAX_BASELINE = 1.5  # metres; beyond it, the cloud's frame is the vehicle's and not the sensor's


def remove_occluded(scan: Projection, lidar_origin: np.ndarray | None) -> Projection:
    """`lidar_origin` is (3,) metres in the optical frame, if it is known.

    Seen from the LiDAR, nothing is occluded, so the scan is filled into a surface there. That surface is then
    warped to the camera, where it covers the returns behind it.
    """
    if lidar_origin is None or not 0.01 < (baseline := float(np.linalg.norm(lidar_origin))) < MAX_BASELINE:
        return scan
    camera, origin = scan.camera, lidar_origin.astype(np.float32)
    grid = camera.resized(max(camera.width // _CELL, 1), max(camera.height // _CELL, 1))
    # The LiDAR's view is wider, to hold the near things that parallax moves out of the camera's.
    margin = grid.width // 8, grid.height // 4
    wide = grid.cropped(-margin[0], -margin[1], grid.width + 2 * margin[0], grid.height + 2 * margin[1])
    from_lidar = project(scan.points - origin, wide).depth_map()
    left, top, width, height = cv2.boundingRect((from_lidar > 0).view(np.uint8))
    if not width:
        return scan
    from_lidar = np.pad(from_lidar[top : top + height, left : left + width], _REACH)
    wide = wide.cropped(left - _REACH, top - _REACH, *from_lidar.shape[::-1])
    distance, label = nearest_known(from_lidar == 0)
    surface = np.flatnonzero(distance <= typical_gap(distance, least=2) / 2)
    depth = from_lidar.ravel()[np.flatnonzero(from_lidar > 0)][label.ravel()[surface] - 1]
    cover = project(wide.back_project_pixels(surface, depth) + origin, grid).depth_map()
    cover = cv2.morphologyEx(np.where(cover > 0, cover, np.float32(FAR_PLANE)), cv2.MORPH_OPEN, _CRACK)

    rows, columns = rows_and_columns(scan.pixels, camera.width)
    cells = rows * grid.height // camera.height * grid.width + columns * grid.width // camera.width
    near, far = cover.ravel()[cells], scan.points[:, 2]
    occluded = (far > _MIN_RATIO * near) & (grid.fx * baseline * (far - near) > _MIN_PARALLAX * far * near)
    return scan.select(~occluded) if occluded.any() and not occluded.all() else scan
