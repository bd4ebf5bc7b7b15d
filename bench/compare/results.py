"""Measurements, and the table that compares them."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

TABLE_HEADER = (
    "| Work | Threads | Peer | Our time | Peer's time | Speed-up | Target | Our quality | Peer's quality "
    "| Peak MB, ours / peer's | Verdict |\n"
    "|---|--:|---|--:|--:|--:|--:|---|---|--:|---|"
)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float  # of the largest process
    output: str
    quality: float = math.nan  # until it is scored

    def use_reported_time(self) -> Run:
        """Replace the process's time by the time that it reports for the work alone."""
        return replace(self, seconds=json.loads(self.output)["seconds"])

    def with_quality(self, quality: float) -> Run:
        return replace(self, quality=quality)

    def divide_time(self, count: int) -> Run:
        return replace(self, seconds=self.seconds / count)


def select_fastest(runs: list[Run]) -> Run:
    return min(runs, key=lambda run: run.seconds)


@dataclass(frozen=True)
class Metric:
    """A measure of quality. is_acceptable takes our value and the peer's."""

    template: str
    is_acceptable: Callable[[float, float], bool]


@dataclass(frozen=True)
class Comparison:
    work: str
    thread_count: int
    peer: str
    our_run: Run
    peer_run: Run
    metric: Metric
    target: float | None  # the minimum speed-up

    def is_worse(self) -> bool:
        peer_quality = self.peer_run.quality
        return not math.isnan(peer_quality) and not self.metric.is_acceptable(self.our_run.quality, peer_quality)

    def format_row(self) -> str:
        runs, speedup = (self.our_run, self.peer_run), self.peer_run.seconds / self.our_run.seconds
        failures = ["**slow**"] * (speedup < (self.target or 0)) + ["**worse**"] * self.is_worse()
        cells = [
            self.work,
            str(self.thread_count),
            self.peer,
            *(format_duration(run.seconds) for run in runs),
            f"{speedup:.2f}x" if speedup < 10 else f"{speedup:.1f}x",
            f"{self.target:.2g}x" if self.target else "",
            *("" if math.isnan(run.quality) else self.metric.template.format(run.quality) for run in runs),
            " / ".join(f"{run.peak_megabytes:.0f}" for run in runs),
            ", ".join(failures) or ("met" if self.target else ""),
        ]
        return f"| {' | '.join(cells)} |"


def format_duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"
