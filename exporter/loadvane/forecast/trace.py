"""Recorded samples of one host, and their places on the engine's time grid."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from loadvane.common.arrays import Floats, Ints
from loadvane.common.errors import Warn

_MAX_JITTER = 0.75  # intervals by which a sample may miss the next slot and still take it
_MAX_DRIFT = 0.05  # the share by which a recorder's real step may differ from the interval that it was set to


@dataclass(frozen=True)
class Trace:
    name: str
    signals: tuple[str, ...]
    times: Floats  # Unix seconds, rising
    values: Floats  # [sample, signal]; NaN where one is missing
    ceilings: dict[str, float] = field(default_factory=dict)  # by signal, where one is known

    @cached_property
    def step(self) -> float:
        """The median seconds between samples."""
        return float(np.median(np.diff(self.times)))

    def ceiling(self, signal: str) -> float:
        """`cpu_idle` is a share, as in the exporter, unless it was recorded in percent."""
        is_share = signal == "cpu_idle" and not (self.values[:, self.signals.index(signal)] > 1).any()
        return self.ceilings.get(signal, 1 if is_share else math.inf)

    def in_groups(self, size: int, related: Container[str] = ()) -> Iterator["Trace"]:
        """The related signals in one group, then the others in groups of `size`."""
        together = [index for index, signal in enumerate(self.signals) if signal in related]
        others = [index for index, signal in enumerate(self.signals) if signal not in related]
        for group in filter(None, [together, *(others[first : first + size] for first in range(0, len(others), size))]):
            yield replace(self, signals=tuple(self.signals[index] for index in group), values=self.values[:, group])

    def interval(self, horizons: Sequence[float] = ()) -> float:
        """The interval that the recorder was probably set to: a loop that sleeps a minute may take 61 s."""
        span = min(horizons, default=0) or 60
        fitting = span / round(span / self.step) if span > self.step else span * round(self.step / span)
        for candidate in (fitting, round(self.step)):
            if abs(candidate - self.step) <= _MAX_DRIFT * min(self.step, 60) and candidate == round(candidate):
                return float(candidate)
        return max(float(f"{self.step:.2g}"), 0.001)

    def slots(self, interval: float) -> Ints:
        """Each sample's slot, from it and earlier samples alone. Samples under half an interval apart share one.

        Plain rounding would skip and repeat slots whenever jittering samples fall midway between two.
        """
        places = self.times / interval
        nearest: Ints = np.floor(places + 0.5).astype(np.int64)
        if np.abs(places - nearest).max() <= 1 - _MAX_JITTER:
            return nearest
        slots, slot, taken = [], int(nearest[0]), float(places[0])
        for place, rounded in zip(places.tolist(), nearest.tolist(), strict=True):
            if place - taken >= 0.5 and place >= slot + 1 - _MAX_JITTER:
                slot, taken = slot + 1 if place <= slot + 1 + _MAX_JITTER else rounded, place
            slots.append(slot)
        return np.array(slots)


TraceLoader = Callable[[Warn], list[Trace]]  # reads or fetches traces, in whichever process is to replay them
