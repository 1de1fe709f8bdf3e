"""What models and checkpoints of formats 1 and 2 need: the names and switches that give their networks as they were."""

from typing import Any

ABSOLUTE_FADE = "absolute_fade"  # a switch of any network: SADRT's routing fades in as in those formats


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    (backbone, plus, dfu), config = manifest["architecture"].partition("+"), dict(manifest["config"])
    if config.get("sadrt", backbone == "edrnet"):
        config[ABSOLUTE_FADE] = True
    backbone = "edrnet-rt-v1" if backbone == "edrnet-rt" else backbone
    return manifest | {"architecture": backbone + plus + dfu, "config": config}
