"""Models and checkpoints on disk: one zip, which holds data and never code.

A model has `manifest.json`, `model.onnx` and `weights.safetensors`. A checkpoint has no graph, so
only the PyTorch back end runs it; one that training can resume from adds `optimizer.safetensors`.
"""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edrnet_core.errors import EdrnetError, one_line
from edrnet_core.files import expand_home, staged
from edrnet_core.runtime import preprocess
from edrnet_core.runtime.released import upgraded
from edrnet_core.typed import checked

FORMAT_VERSION = 3  # 1 had no `int8_ranges`; 2 had no `learned_validity`, and see `released`
CLASSICAL = "classical"  # the one model that has no file
MAX_INFLATION = 256 << 20  # bytes that a zip may grow by; weights hardly compress
SHIPPED = {path.stem: path for path in sorted((Path(__file__).parents[1] / "weights").glob("*.edrnet"))}

_MEMBERS = {"graph": "model.onnx", "weights": "weights.safetensors", "optimizer": "optimizer.safetensors"}
_READ_ERRORS = (OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)

Ranges = dict[str, list[float]]  # each convolution's minimum and maximum input, by the name of its weights


@dataclass(frozen=True)
class Manifest:
    architecture: str
    config: dict[str, Any]
    inputs: list[str]  # names from `preprocess`
    outputs: list[str]  # "depth", and "confidence" if it is calibrated
    fp16_scopes: list[str]  # prefixes of the graph's nodes that may run in FP16
    int8_ranges: Ranges = field(default_factory=dict)  # empty if the graph is not accurate in INT8
    trained_for: dict[str, Any] = field(default_factory=dict)  # see `domain`
    training: dict[str, Any] = field(default_factory=dict)  # the recipe, and the step reached
    learned_validity: bool = False  # whether confidence alone decides what is published
    licence: str = "unspecified"
    preprocessing_version: int = preprocess.VERSION
    format_version: int = FORMAT_VERSION

    @property
    def scale_free(self) -> bool:
        """Whether the model is independent of the image's size and the scene's scale."""
        return bool(self.trained_for.get("scale_free"))


@dataclass(frozen=True)
class ModelFile:
    manifest: Manifest
    weights: bytes = field(repr=False)
    graph: bytes = field(default=b"", repr=False)
    optimizer: bytes = field(default=b"", repr=False)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.graph + repr(self.manifest.fp16_scopes).encode()).hexdigest()

    def save(self, path: Path) -> None:
        contents = {"manifest.json": json.dumps(asdict(self.manifest), indent=2).encode()}
        contents |= {name: getattr(self, part) for part, name in _MEMBERS.items() if getattr(self, part)}
        with staged(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in contents.items():
                archive.writestr(zipfile.ZipInfo(name), content)

    @classmethod
    def load(cls, name_or_path: str | Path) -> ModelFile:
        if name_or_path == CLASSICAL:
            raise EdrnetError(f"{CLASSICAL} has no weights. Give a model file's path, or one of: {', '.join(SHIPPED)}.")
        path = SHIPPED.get(str(name_or_path), expand_home(name_or_path))
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long
            choices = ", ".join([*SHIPPED, CLASSICAL])
            raise EdrnetError(
                f"There is no model {str(name_or_path)!r}. Give a model file's path, or one of: {choices}. "
                "Other networks come without weights: see `edrnet train`."
            )
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > 2 * path.stat().st_size + MAX_INFLATION:
                    raise ValueError("it unpacks to far more than a model would")
                manifest = _parse_manifest(archive.read("manifest.json"), path)
                present = {part: name for part, name in _MEMBERS.items() if name in archive.namelist()}
                return cls(manifest, **{part: archive.read(name) for part, name in present.items()})
        except EdrnetError:
            raise
        except PermissionError as error:
            raise EdrnetError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
        except _READ_ERRORS as error:
            raise EdrnetError(
                f"{path} is damaged or is not an EDRNet model ({error}). Copy or export it again."
            ) from error


def _parse_manifest(text: bytes, path: Path) -> Manifest:
    try:
        fields = dict(json.loads(text))
        for key, newest in (("format_version", FORMAT_VERSION), ("preprocessing_version", preprocess.VERSION)):
            if isinstance(fields[key], int) and fields[key] > newest:
                raise _TooNew(f"{path} has {key} {fields[key]}, and this EDRNet reads up to {newest}. Upgrade EDRNet.")
        if isinstance(fields["format_version"], int) and fields["format_version"] < 3:
            fields = upgraded(fields)
        manifest = Manifest(**checked(Manifest, fields))
        _check_manifest(manifest)
    except _TooNew:
        raise
    except (KeyError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise EdrnetError(f"The manifest.json in {path} is not valid ({problem}). Correct it.") from error
    if unknown := set(manifest.inputs) - preprocess.CHANNELS.keys():
        raise EdrnetError(f"{path} asks for the inputs {sorted(unknown)}, which this EDRNet lacks. Upgrade EDRNet.")
    return manifest


class _TooNew(EdrnetError):
    """The model is from a later release."""


def _check_manifest(manifest: Manifest) -> None:
    """What its types do not say."""
    if not all(isinstance(name, str) for name in (*manifest.inputs, *manifest.outputs, *manifest.fp16_scopes)):
        raise ValueError("inputs, outputs and fp16_scopes must be lists of names")
    if "depth" not in manifest.outputs or not manifest.inputs:
        raise ValueError("it needs inputs, and depth among its outputs")
    pairs = dict(manifest.int8_ranges)
    if manifest.trained_for:
        pairs |= {key: manifest.trained_for[key] for key in ("size", "density", "range")}
        if not isinstance(manifest.trained_for["scale_free"], bool):
            raise ValueError("scale_free must be true or false")
    for name, pair in pairs.items():
        if not isinstance(pair, list) or len(pair) != 2 or not all(isinstance(each, int | float) for each in pair):
            raise ValueError(f"{name} must be two numbers")
    if not all(pairs.get("size", ())):
        raise ValueError("size must not be zero")
