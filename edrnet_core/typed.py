"""Dataclasses from what users type in YAML and on command lines."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import Any, TypeVar

from edrnet_core.errors import EdrnetError

T = TypeVar("T")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", dict: "a mapping"}


def from_mapping(cls: type[T], values: Mapping[str, Any]) -> T:
    """Build `cls`, whose fields all have defaults, refusing unknown names and values of the wrong kind."""
    defaults = vars(cls())
    for name in values.keys() - defaults.keys():
        close = difflib.get_close_matches(str(name), defaults, n=1)
        fix = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(defaults)}."
        raise EdrnetError(f"There is no setting called {name!r}. {fix}")
    return cls(**{name: _convert(name, value, type(defaults[name])) for name, value in values.items()})


def _convert(name: str, value: Any, kind: type) -> Any:
    if type(value) is kind:
        return value
    if kind in (int, float) and type(value) in (int, float, str):  # YAML reads 1e-3 as text
        try:
            if kind is float or float(value).is_integer():
                return kind(float(value))
        except ValueError:
            pass
    raise EdrnetError(f"{name} is {value!r}. Make it {_KINDS[kind]}.")
