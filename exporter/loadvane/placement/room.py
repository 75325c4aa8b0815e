"""What a node will have free over a span of time. Its API returns this, and ranking compares it."""

import re
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from loadvane.common.units import DAY, HOUR

CHANCES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.995)
SHORTEST, LONGEST = 60, 2 * DAY  # seconds
WORST = CHANCES.index(0.9)  # as in the engine's windows
WINDOWS = (HOUR, 4 * HOUR, 12 * HOUR, DAY)  # seconds: those of the gauge loadvane_window_free
GAUGED_CHANCES = (0.5, 0.9)  # and its chances

Amount = Annotated[float, msgspec.Meta(ge=0, le=1e18)]
Curve = Annotated[list[Amount], msgspec.Meta(min_length=len(CHANCES), max_length=len(CHANCES))]
HOST_NAME = re.compile(r"[\w:][\w.:-]{0,252}", re.ASCII)  # a shell will split it, and ssh would take `-o...` for a flag


class Supply(msgspec.Struct, kw_only=True):
    """One resource, in cores or bytes."""

    total: Amount
    expected: Amount  # free on average
    worst: Amount | None = None
    stays_free: Curve | None = None  # with each of CHANCES; None while the history is too short

    def chance(self, need: float) -> float | None:
        """That this much is free throughout."""
        if need <= 0 or need > self.total:
            return float(need <= 0)
        if self.stays_free is None:
            return None
        return float(np.interp(need, self.stays_free[::-1], CHANCES[::-1], right=0))


class Room(msgspec.Struct, kw_only=True):
    duration: Amount  # seconds on this node
    covered: Amount  # those of them that the figures cover
    speed: Annotated[float, msgspec.Meta(gt=0, le=1e6)]
    cpu: Supply
    memory: Supply

    def chance(self, cpu: float, memory: float) -> float | None:
        """Of both, taken as independent. So is each further stretch beyond what is covered, which errs low."""
        first, second = self.cpu.chance(cpu), self.memory.chance(memory)
        if first is None or second is None:
            return 0.0 if 0 in (first, second) else None
        return float((first * second) ** (self.duration / self.covered if 0 < self.covered < self.duration else 1))


class Node(NamedTuple):
    name: str
    host: str  # to log in to
    room: Room
