"""The networks and their blocks. Needs PyTorch."""

from edrnet_core.models.registry import create, names

__all__ = ["create", "names"]
