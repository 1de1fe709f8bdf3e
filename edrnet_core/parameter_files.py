"""ROS parameter files: which of their sections apply to a node."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edrnet_core.constants import DEFAULT_NAMESPACE
from edrnet_core.errors import EdrnetError
from edrnet_core.files import read_yaml

NODE_NAME = "depth_completion"

Section = tuple[str, dict[str, Any]]  # a node's name or a pattern, and its parameters


def node_parameters(path: Path, namespace: str) -> dict[str, Any]:
    """What the file gives the node in this namespace. As in ROS, a later section overrides an earlier one.

    `*` stands for one part of a name, and `**` for any number. Unlike in ROS, a section that is called just
    `depth_completion` applies in every namespace.
    """
    sections, name = _read_sections(path), f"{namespace.rstrip('/')}/{NODE_NAME}"
    matching = [values for pattern, values in sections if _matches(pattern, name)]
    if not matching:
        logging.getLogger(__name__).warning(f"{path} has no section for {name}, which therefore has the defaults.")
    return {key: value for values in matching for key, value in values.items()}


def is_for_other_nodes(path: Path) -> bool:
    """Whether the file has sections, and none that could apply to this node."""
    patterns = [pattern for pattern, _ in _sections(read_yaml(path), "")]
    return bool(patterns) and not any(map(_could_apply, patterns))


def offline_parameters(path: Path, image: str | None) -> dict[str, Any]:
    """What the file gives the node that would run the camera with this image topic."""
    patterns = [pattern for pattern, _ in _read_sections(path)]
    others = [pattern for pattern in patterns if not _matches(pattern, f"{DEFAULT_NAMESPACE}/{NODE_NAME}")]
    namespaces = sorted(set(map(_namespace, others)))
    if own := [namespace for namespace in namespaces if image and _is_named_after(namespace, image)]:
        return node_parameters(path, max(own, key=len))
    cameras = [pattern for pattern in others if pattern.startswith(f"{DEFAULT_NAMESPACE}/")]
    if len(others) < len(patterns):  # then a pattern for a whole other namespace is for other nodes
        others = [pattern for pattern in others if pattern.endswith(NODE_NAME) or pattern in cameras]
    if image and cameras:
        logging.getLogger(__name__).warning(f"In {path}, {', '.join(cameras)} is not for {image}, and is left out.")
        others = [pattern for pattern in others if pattern not in cameras]
    if len(set(map(_namespace, others))) > 1:
        raise EdrnetError(f"{path} configures several nodes: {', '.join(others)}. Give a file with only one of them.")
    return node_parameters(path, _namespace(others[0]) if others else DEFAULT_NAMESPACE)


def camera_namespaces(root: str, images: list[str]) -> dict[str, str]:
    """The image topics by their nodes' namespaces.

    One camera runs in `root`. Several are told apart by the parts of their topics that differ.
    """
    root, parts = "/" + root.strip("/"), [image.strip("/").split("/") for image in images]
    if len(images) == 1:
        return {root: images[0]}
    shared = set(parts[0]).intersection(*parts)
    names = [
        "_".join(part for part in each if part not in shared and not part.startswith(("image_r", "compressed")))
        for each in parts
    ]
    if not all(names) or len(set(names)) < len(names):
        names = ["_".join(each) for each in parts]
    names = [re.sub(r"^(?=\d)", "camera_", name) for name in names]  # ROS allows no digit there
    return {f"{root.rstrip('/')}/{name}": image for name, image in zip(names, images, strict=True)}


def _is_named_after(namespace: str, image: str) -> bool:
    """Whether it is made of whole parts of the topic, as the launch file names each of several cameras."""
    name = namespace.replace(DEFAULT_NAMESPACE, "", 1).replace("/", "_")
    return bool(name and re.fullmatch("".join(f"(_{re.escape(part)})?" for part in image.split("/")), name))


def _read_sections(path: Path) -> list[Section]:
    """Those that could apply to this node in some namespace."""
    sections = [each for each in _sections(read_yaml(path), "") if _could_apply(each[0])]
    if not sections:
        raise EdrnetError(f"{path} has no parameters for {NODE_NAME}. Put them under `/**:` and `ros__parameters:`.")
    return sections


def _could_apply(pattern: str) -> bool:
    return pattern.endswith(("*", f"/{NODE_NAME}"))


def _sections(tree: dict[str, Any], name: str) -> Iterator[Section]:
    for key, value in tree.items():
        if key == "ros__parameters" and isinstance(value, dict | None):
            yield name, dict(_flatten(value or {}, ""))
        elif isinstance(value, dict):
            yield from _sections(value, f"{name}/{str(key).strip('/')}")


def _flatten(tree: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _matches(pattern: str, name: str) -> bool:
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    expression = "".join(wildcards.get(part) or f"/{re.escape(part)}" for part in pattern.split("/")[1:])
    return pattern == f"/{NODE_NAME}" or re.fullmatch(expression, name) is not None


def _namespace(pattern: str) -> str:
    """A namespace in which the pattern matches the node."""
    parts = pattern.removesuffix("/**").removesuffix("/*").removesuffix(f"/{NODE_NAME}").split("/")
    return "/".join("any" if part == "*" else part for part in parts if part != "**")
