"""Verified engines on disk."""

import hashlib
import os
import platform
from pathlib import Path

from edrnet_core.files import staged
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.tensorrt import library

PRECISIONS = ("fp16", "fp32")  # in order of preference

_RECIPE_VERSION = 3  # increase this when the build changes, so that older engines are not used
_CHECKSUM_BYTES = 32


def engine_path(model: ModelFile, size: tuple[int, int], precision: str) -> Path:
    trt = library.tensorrt()
    identity = (model.digest, library.gpu_name(), trt.__name__, trt.__version__, platform.machine(), _RECIPE_VERSION)
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:20]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edrnet", "engines")
    return folder / f"{digest}-{size[1]}x{size[0]}-{precision}.engine"


def store(path: Path, engine: bytes) -> None:
    with staged(path) as draft:
        draft.write_bytes(hashlib.sha256(engine).digest() + engine)


def load(path: Path) -> bytes | None:
    """The engine, or None if it is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, engine = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return engine if hashlib.sha256(engine).digest() == checksum else None
