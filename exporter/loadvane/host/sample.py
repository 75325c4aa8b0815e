"""One reading of the machine."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan
from typing import NamedTuple


@dataclass(slots=True)
class Sample:
    """Sizes are bytes, CPU shares run from 0 to 1, and NaN is unknown."""

    users: float = nan
    load_avg: float = nan
    load5: float = nan
    load15: float = nan
    free_mem: float = nan
    total_mem: float = nan
    free_swap: float = nan
    cpus: float = nan
    cpu_user: float = nan
    cpu_system: float = nan
    cpu_iowait: float = nan
    cpu_idle: float = nan

    @property
    def signals(self) -> list[float]:
        return [getattr(self, name) for name in SIGNALS]

    @property
    def ceilings(self) -> list[float]:
        return [signal.ceiling(self) for signal in SIGNALS.values()]


class Signal(NamedTuple):
    meaning: str
    ceiling: Callable[[Sample], float]
    high_is_bad: bool


# The fields of a Sample that are forecast. Stored history has a column for each, in this order.
SIGNALS = {
    "load_avg": Signal("The 1-minute load average", lambda _: inf, high_is_bad=True),
    "free_mem": Signal("Bytes available to new programs", lambda sample: sample.total_mem, high_is_bad=False),
    "cpu_idle": Signal("The idle share of CPU time, from 0 to 1", lambda _: 1, high_is_bad=False),
}
