"""Folders laid out like KITTI's `val_selection_cropped`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edrnet_core.errors import EdrnetError
from edrnet_core.recordings.pictures import read_depth, read_rgb, write_depth, write_rgb

IMAGES, INPUTS, TRUTHS = "image", "velodyne_raw", "groundtruth_depth"
_LAYOUT = (
    f"Lay it out as {IMAGES}/NAME.png, {INPUTS}/NAME.png and {TRUTHS}/NAME.png, or as KITTI's val_selection_cropped."
)


@dataclass(frozen=True)
class Sample:
    rgb: np.ndarray  # uint8 (H, W, 3)
    sparse: np.ndarray  # float32 (H, W), metres, 0 for none
    truth: np.ndarray  # float32 (H, W), metres, 0 where unknown; the simulator marks "out of range" with inf


class SampleFolder:
    def __init__(self, root: Path) -> None:
        self.images = sorted(
            path for path in (root / IMAGES).glob("[!.]*") if path.suffix.lower() in (".png", ".jpg", ".jpeg")
        )
        if not self.images:
            raise EdrnetError(f"There are no images in {root / IMAGES}. {_LAYOUT}")
        self._depths = [[_companion(image, root / kind) for kind in (INPUTS, TRUTHS)] for image in self.images]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Sample:
        rgb, depths = read_rgb(self.images[index]), [read_depth(path) for path in self._depths[index]]
        for path, depth in zip(self._depths[index], depths, strict=True):
            if depth.shape != rgb.shape[:2] or not depth.any():
                raise EdrnetError(f"{path} is empty, or is not the size of its image. Correct it, or remove the frame.")
        return Sample(rgb, *depths)


def write_sample(root: Path, name: str, sample: Sample) -> None:
    write_rgb(root / IMAGES / f"{name}.png", sample.rgb)
    write_depth(root / INPUTS / f"{name}.png", sample.sparse)
    write_depth(root / TRUTHS / f"{name}.png", sample.truth)


def _companion(image: Path, folder: Path) -> Path:
    """KITTI puts the folder's name into the file's, in place of the first "image"."""
    names = (f"{image.stem}.png", f"{image.stem.replace(IMAGES, folder.name, 1)}.png")
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise EdrnetError(f"{folder / names[1]} is missing. {_LAYOUT}")
