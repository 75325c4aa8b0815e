"""The signals that are forecast, and a sample of them. To add one, write its Collector and list it in SIGNALS."""

from math import inf, nan
from typing import NamedTuple

from loadvane.host.collectors import Collector, CpuCollector, LoadCollector, MemoryCollector


class Signal(NamedTuple):
    meaning: str
    collector: type[Collector]  # it gives a figure of the signal's name
    ceiling: float | str = inf  # a number, or the name of another figure
    high_is_bad: bool = False


SIGNALS = {
    "load_avg": Signal("The 1-minute load average", LoadCollector, high_is_bad=True),
    "free_mem": Signal("Bytes available to new programs", MemoryCollector, ceiling="total_mem"),
    "cpu_idle": Signal("The idle share of CPU time, from 0 to 1", CpuCollector, ceiling=1),
}


class Sample(dict[str, float]):
    """The collectors' figures by name. One that is unknown reads as NaN."""

    def __missing__(self, name: str) -> float:
        return nan

    @property
    def signals(self) -> list[float]:
        return [self[name] for name in SIGNALS]

    @property
    def ceilings(self) -> list[float]:
        ceilings = (signal.ceiling for signal in SIGNALS.values())
        return [self.get(ceiling, inf) if isinstance(ceiling, str) else ceiling for ceiling in ceilings]
