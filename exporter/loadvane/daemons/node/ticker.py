"""When to sample: at each multiple of the interval, by a clock that neither steps nor stops in suspend."""

import time
from collections.abc import Callable
from typing import NamedTuple

Clock = Callable[[], float]
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # elsewhere, the monotonic clock counts sleep
_EARLY = 0.002  # seconds by which a timer may wake too soon


class Tick(NamedTuple):
    slot: int  # Unix time over the interval
    missed: int  # ticks that should have come since the last
    after_clock_step: bool


def steady_clock() -> float:
    return time.clock_gettime(_STEADY)


class Ticker:
    """The first tick is at least half an interval away, so that its CPU shares are measured over enough time."""

    def __init__(self, interval: float, wall: Clock = time.time, steady: Clock = steady_clock) -> None:
        self._interval, self._wall, self._steady = interval, wall, steady
        self._stepped = False
        self._last, self._offset, self._next = steady(), 0.0, 0
        self._follow_wall_clock()

    def due(self) -> Tick | None:
        if abs(self._wall() - self._now()) > max(self._interval / 2, 1):
            self._stepped = True
            self._follow_wall_clock()
        now = self._now()
        slot = round(now / self._interval)
        if slot < self._next:
            return None
        if now < slot * self._interval - _EARLY:  # so late for one slot that the next is nearer
            return None
        tick = Tick(slot, slot - self._next, self._stepped)
        self._next, self._last, self._stepped = slot + 1, self._steady(), False
        return tick

    def pause(self) -> float:
        """Seconds until the next tick."""
        now = self._now()
        return max(max(self._next, round(now / self._interval)) * self._interval - now, 0)

    def _now(self) -> float:
        return self._steady() + self._offset

    def _follow_wall_clock(self) -> None:
        self._offset = self._wall() - self._steady()
        self._next = round((self._last + self._offset) / self._interval) + 1
