"""What a method is told: the problem's shape once, then consecutive samples, block by block."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loadvane.common.arrays import Floats, Ints

MAX_BLOCK = 512  # rows; bounds every method's working memory


@dataclass(frozen=True)
class Shape:
    """The signals and targets. A target is a horizon, or the mean of every sample up to a window's end."""

    interval: float  # seconds between samples
    signals: int
    horizons: tuple[int, ...]  # in samples
    windows: tuple[int, ...] = ()  # in samples, shortest first
    history: int = 10  # the samples that a plain mean looks at

    @property
    def looks_back(self) -> int:
        """The most samples that an adaptive mean may look at."""
        return 3 * self.history

    @cached_property
    def reach(self) -> Ints:
        """Per target, horizons first: the samples until its outcome is known."""
        return np.array(self.horizons + self.windows)

    @cached_property
    def lead(self) -> Floats:
        """Per target: how many samples ahead its middle lies."""
        return np.array([*self.horizons, *((window + 1) / 2 for window in self.windows)], dtype=float)

    @cached_property
    def width(self) -> Ints:
        """Per target: the samples that it is the mean of."""
        return np.array((1,) * len(self.horizons) + self.windows)

    @cached_property
    def targets(self) -> int:
        return len(self.reach)


@dataclass(slots=True, eq=False)
class Block:
    """Consecutive rows of the time grid. NaN marks a sample that was missed.

    Blocks follow each other without a hole in `tick`, and none runs past a multiple of MAX_BLOCK. Of a long gap only
    enough empty rows are passed for every pending forecast to fall due, and then `time` jumps; after a clock step it
    may even jump back.
    """

    tick: int  # the first row's number
    time: float  # the first row's Unix time
    interval: float
    values: Floats  # [row, signal]
    outcomes: Floats  # [row, signal, target]: what came true of the forecast made `reach` rows earlier
    lately: Floats  # [row, signal]: `values`, after enough earlier rows that each can look back in full

    def __len__(self) -> int:
        return len(self.values)
