"""Networks by name."""

import re
from typing import Any

from edrnet_core.errors import EdrnetError
from edrnet_core.models.dfu import Dfu
from edrnet_core.models.ednet import EdNet
from edrnet_core.models.edrnet import Edrnet
from edrnet_core.models.edrnet_rt import EdrnetRt
from edrnet_core.models.edrnet_small import EdrnetSmall
from edrnet_core.models.lrru import Lrru
from edrnet_core.models.network import Backbone, DepthNetwork
from edrnet_core.models.released.edrnet_rt_v1 import EdrnetRtV1
from edrnet_core.models.sadrt import DynamicRoutingTransformer
from edrnet_core.runtime.released import ABSOLUTE_FADE
from edrnet_core.typed import checked

_BACKBONES: dict[str, tuple[type[Backbone], dict[str, Any]]] = {
    "edrnet-rt": (EdrnetRt, {}),
    "edrnet-small": (EdrnetSmall, {}),
    "edrnet": (Edrnet, {}),
    "ednet-single": (EdNet, {"dual": False}),
    "ednet-dual": (EdNet, {"dual": True}),
    **{f"lrru-{size}": (Lrru, {"width": 4 << rank}) for rank, size in enumerate(("mini", "tiny", "small", "base"))},
    "edrnet-rt-v1": (EdrnetRtV1, {}),
}


def names() -> list[str]:
    """Each also takes +dfu1, +dfu2 or +dfu3 after it."""
    return list(_BACKBONES)


def create(name: str, **config: Any) -> DepthNetwork:
    """An untrained network. `config` goes to its backbone's constructor or, where it starts with `dfu_`, to DFU's."""
    parts = re.fullmatch(r"(.+?)(?:\+dfu([123]))?", name)
    if not parts or parts[1] not in _BACKBONES:
        raise EdrnetError(
            f"There is no network called {name!r}. Choose from {', '.join(names())}, with +dfu1 to +dfu3 if wanted."
        )
    for_dfu = {key.removeprefix("dfu_"): value for key, value in config.items() if key.startswith("dfu_")}
    kind, preset = _BACKBONES[parts[1]]
    for_backbone = {key: value for key, value in config.items() if not key.startswith("dfu_")}
    absolute_fade = for_backbone.pop(ABSOLUTE_FADE, False)
    try:
        for_dfu = checked(Dfu.__init__, for_dfu, besides=("host_widths", "layers", "encoders"))
        if for_backbone.get("width", 2) in (0, 1):
            raise ValueError("width must be at least 2")
        backbone = kind(**preset | checked(kind.__init__, for_backbone, besides=("dual", "add_skips")))
        for module in backbone.modules():
            if isinstance(module, DynamicRoutingTransformer):
                module.relative_fade = not absolute_fade
        return DepthNetwork(
            name, config, backbone, Dfu(backbone.widths, int(parts[2]), **for_dfu) if parts[2] else None
        )
    except (TypeError, ValueError, RuntimeError) as error:
        hint = " Those of release 0.1.0 belong to edrnet-rt-v1." if parts[1] == "edrnet-rt" else ""
        raise EdrnetError(
            f"{name} cannot be built from {config}: {str(error).rstrip('.')}. "
            f"See docs/networks.md for its switches.{hint}"
        ) from error
