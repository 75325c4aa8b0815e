"""What a container used, at even steps."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import HOUR
from loadvane.forecast.trace import Trace

CPU_STEP, MEMORY_STEP = 300, HOUR
_LEAST_KNOWN = 3  # steps with a value; for a CronJob, that is runs
_LEAST_STEPS = 24  # a history of less than a day gets shorter steps


class Samples(NamedTuple):
    values: Floats  # oldest first, and the last is now. NaN where nothing ran
    step: float

    @property
    def span(self) -> float:
        """Seconds from the first known value to the last."""
        known = np.flatnonzero(~np.isnan(self.values))
        return float(known[-1] - known[0] + 1) * self.step if len(known) else 0

    @property
    def known(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    def covers(self, seconds: float) -> bool:
        return self.span >= seconds and len(self.known) >= _LEAST_KNOWN

    def since_start(self) -> "Samples":
        """From the first known value on."""
        return Samples(self.values[np.isnan(self.values).argmin() :], self.step)

    def between(self, oldest: float, newest: float) -> "Samples":
        """The part from `oldest` seconds ago to `newest` seconds ago."""
        start, stop = (max(len(self.values) - round(ago / self.step), 0) for ago in (oldest, newest))
        return Samples(self.values[start:stop], self.step)

    def peaks(self, seconds: float) -> "Samples":
        """The highest value of each such period, counted back from now."""
        size = max(round(seconds / self.step), 1)
        padded = np.concatenate([np.full(-len(self.values) % size, np.nan), self.values])
        return Samples(np.fmax.reduce(padded.reshape(-1, size), axis=1), size * self.step)


class Usage(NamedTuple):
    cpu: Samples  # the mean cores in each step
    memory: Samples  # the most bytes in each step

    def between(self, oldest: float, newest: float) -> "Usage":
        return Usage(self.cpu.between(oldest, newest), self.memory.between(oldest, newest))


def steps_for(history: float) -> tuple[float, float]:
    """The seconds in a step of CPU, and in one of memory."""
    longest = math.ceil(history / _LEAST_STEPS)
    return min(CPU_STEP, longest), min(MEMORY_STEP, longest)


def trace_usage(trace: Trace, history: float) -> Iterator[tuple[str, Usage]]:
    """A workload is the columns `NAME.cpu` and `NAME.memory`, or one of them. Now is the last row."""
    parts = [signal.rpartition(".") for signal in trace.signals]
    columns = {(name, resource.lower()): index for index, (name, _, resource) in enumerate(parts)}
    recent = trace.times > trace.times[-1] - history
    ago, interval = trace.times[-1] - trace.times[recent], trace.interval()
    cpu_step, memory_step = (max(round(step / interval), 1) * interval for step in steps_for(history))

    def binned(column: tuple[str, str], step: float, highest: bool) -> Samples:
        values = trace.values[recent, columns[column]] if column in columns else np.full(len(ago), np.nan)
        backs = ((ago + interval / 2) // step).astype(int)
        known, found = np.isfinite(values) & (values >= 0), np.full(backs[0] + 1, np.nan)
        if highest:
            np.fmax.at(found, backs[known], values[known])
        else:
            sums, counts = (np.bincount(backs[known], weights, len(found)) for weights in (values[known], None))
            np.divide(sums, counts, out=found, where=counts > 0)
        return Samples(found[::-1], step)

    for name in dict.fromkeys(name for name, resource in columns if name and resource in ("cpu", "memory")):
        yield name, Usage(binned((name, "cpu"), cpu_step, False), binned((name, "memory"), memory_step, True))
