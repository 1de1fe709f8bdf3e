"""The speed targets, for an H100 at 1216×352."""

from collections.abc import Sequence
from dataclasses import dataclass

from edrnet_core.offline.gpu_check import Run

DEFAULT, SMALL, FULL, LRRU = "edrnet-rt", "edrnet-small", "edrnet", "lrru-base+dfu3"


@dataclass(frozen=True)
class SpeedTarget:
    work: str
    unit: str
    limit: float  # a maximum for "ms", and otherwise a minimum
    value: float | None
    through: str

    @property
    def met(self) -> bool | None:
        if self.value is None:
            return None
        return self.value <= self.limit if self.unit == "ms" else self.value >= self.limit


def targets(runs: Sequence[Run], busy_fraction: float | None) -> list[SpeedTarget]:
    """Each value is from the fastest GPU run that agrees with the reference."""

    def fastest(network: str, precision: str = "", backends: Sequence[str] = ("tensorrt", "torch")) -> Run | None:
        usable = [run for run in runs if run.network == network and run.backend in backends and run.agrees]
        return min((run for run in usable if precision in ("", run.precision)), key=lambda r: r.median_ms, default=None)

    def speed_up(run: Run | None) -> float | None:
        eager = fastest(run.network, "FP32", ["torch"]) if run else None
        return eager.median_ms / run.median_ms if run and eager else None

    shipped, small, full, lrru = fastest(DEFAULT), fastest(SMALL), fastest(FULL, "FP16"), fastest(LRRU, "FP16")
    busy = None if busy_fraction is None else 100 * busy_fraction
    return [
        SpeedTarget(DEFAULT, "ms", 0.5, shipped.median_ms if shipped else None, _through(shipped)),
        SpeedTarget(SMALL, "ms", 3, small.median_ms if small else None, _through(small)),
        SpeedTarget(f"{FULL}, FP16", "ms", 10, full.median_ms if full else None, _through(full)),
        SpeedTarget(f"{FULL}, FP16, over its eager FP32", "×", 3, speed_up(full), _through(full)),
        SpeedTarget(f"{LRRU}, FP16, over its eager FP32", "×", 3, speed_up(lrru), _through(lrru)),
        SpeedTarget(f"training {DEFAULT}, time busy", "%", 80, busy, "" if busy is None else "torch"),
    ]


def _through(run: Run | None) -> str:
    return f"{run.backend} {run.precision}" if run else ""
