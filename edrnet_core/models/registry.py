"""Networks by name."""

from __future__ import annotations

from typing import Any

from edrnet_core.errors import EdrnetError
from edrnet_core.models.edrnet_rt import EdrnetRt

_NETWORKS = {"edrnet-rt": EdrnetRt}


def names() -> list[str]:
    return list(_NETWORKS)


def create(name: str, **config: Any) -> EdrnetRt:
    """An untrained network. `config` overrides the arguments of its constructor."""
    if name not in _NETWORKS:
        raise EdrnetError(f"There is no network called {name!r}. Choose from: {', '.join(names())}.")
    try:
        return _NETWORKS[name](**config)
    except (TypeError, ValueError) as error:
        raise EdrnetError(f"{name} cannot be built from {config}: {error}. Correct its configuration.") from error
