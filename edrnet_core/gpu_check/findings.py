"""What the check found, and how that compares with the targets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from edrnet_core.errors import EdrnetError, one_line
from edrnet_core.gpu_check import training_load
from edrnet_core.gpu_check.plan import FULL, LRRU, SHIPPED
from edrnet_core.runtime.probes import TOLERANCES


@dataclass(frozen=True)
class Run:
    network: str
    backend: str  # "tensorrt", "torch" or "openvino"
    precision: str
    description: str
    median_ms: float
    p99_ms: float
    difference: float | None  # from the reference; None if the output is not finite

    @property
    def agrees(self) -> bool:
        return self.difference is not None and self.difference <= TOLERANCES[self.precision]


@dataclass(frozen=True)
class Target:
    work: str
    unit: str
    limit: float  # the most for "ms", and otherwise the least
    value: float | None
    through: str

    @property
    def met(self) -> bool | None:
        if self.value is None:
            return None
        return self.value <= self.limit if self.unit == "ms" else self.value >= self.limit


@dataclass
class Findings:
    machine: str
    runs: list[Run] = field(default_factory=list)
    preprocessing_ms: dict[str, float] = field(default_factory=dict)
    training: training_load.Load | None = None
    tests: str = "not run"
    missing: list[str] = field(default_factory=list)  # what this machine lacks
    failures: list[str] = field(default_factory=list)  # what it has, but does not work

    def targets(self) -> list[Target]:
        """Each from the fastest run that agrees with the reference."""
        shipped, full, lrru = self._fastest(SHIPPED), self._fastest(FULL, "FP16"), self._fastest(LRRU, "FP16")
        busy = 100 * self.training.share if self.training else None
        return [
            Target(SHIPPED, "ms", 1, shipped.median_ms if shipped else None, _through(shipped)),
            Target(f"{FULL}, FP16", "ms", 10, full.median_ms if full else None, _through(full)),
            Target(f"{FULL}, FP16, over its eager FP32", "×", 3, self._speed_up(full), _through(full)),
            Target(f"{LRRU}, FP16, over its eager FP32", "×", 3, self._speed_up(lrru), _through(lrru)),
            Target(f"training {SHIPPED}, time busy", "%", 80, busy, "torch" if self.training else ""),
        ]

    def _fastest(
        self, network: str, precision: str = "", backends: Sequence[str] = ("tensorrt", "torch")
    ) -> Run | None:
        runs = [run for run in self.runs if run.network == network and run.backend in backends and run.agrees]
        return min((run for run in runs if precision in ("", run.precision)), key=lambda r: r.median_ms, default=None)

    def _speed_up(self, run: Run | None) -> float | None:
        eager = self._fastest(run.network, "FP32", ["torch"]) if run else None
        return eager.median_ms / run.median_ms if run and eager else None

    @contextmanager
    def noting_failure(self, what: str) -> Iterator[None]:
        """One part that fails must not cost the other figures."""
        try:
            yield
        except (EdrnetError, RuntimeError, ImportError) as error:
            self.failures.append(f"{what}: {one_line(error)}.")


def _through(run: Run | None) -> str:
    return f"{run.backend} {run.precision}" if run else ""
