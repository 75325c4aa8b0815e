"""The input of a method: the shape of the problem once, then the samples in blocks of consecutive rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats, Ints

MAX_BLOCK = 512  # rows; bounds every method's working memory
REFIT_ROWS = 128  # models are refitted at fixed ticks, so forecasts do not depend on how the input is cut into blocks


@dataclass(frozen=True)
class Shape:
    """The signals and targets. A target is a horizon, or the mean of every sample up to a window's end."""

    interval: float  # seconds between samples
    signals: int
    horizons: tuple[int, ...]  # in samples
    windows: tuple[int, ...] = ()  # in samples, shortest first
    history: int = 10  # the samples that a plain mean looks at
    related: bool = False  # whether the signals are known to be of one host, so that each may inform the others
    free_memory: int | None = None  # the signal that is free memory, if one is known to be

    @property
    def longest_mean(self) -> int:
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
        """Per target: the number of samples that it is the mean of."""
        return np.array((1,) * len(self.horizons) + self.windows)

    @cached_property
    def targets(self) -> int:
        return len(self.reach)


class Segment(NamedTuple):
    """The rows of a block that lie in one refit period, that is, between two refits."""

    in_block: slice
    in_period: slice
    size: int
    refit_due: bool  # whether these rows end the period
    end_tick: int  # the first tick of the next period
    start_time: float  # of the period's first row


@dataclass(eq=False)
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
    outcomes: Floats  # [row, signal, target]: the true value for the forecast that was made `reach` rows earlier

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def segments(self) -> list[Segment]:
        return self.split(REFIT_ROWS)

    def split(self, period: int) -> list[Segment]:
        """The block, cut at each tick that is a multiple of `period`."""
        segments, rows = [], len(self.values)
        for edge in range(-(self.tick % period), rows, period):
            start, stop = max(edge, 0), min(edge + period, rows)
            slices = slice(start, stop), slice(start - edge, stop - edge)
            end_tick, start_time = self.tick + edge + period, self.time + edge * self.interval
            segments.append(Segment(*slices, stop - start, stop - edge == period, end_tick, start_time))
        return segments


def join_segments(results: Sequence[Sequence[Floats]]) -> Sequence[Floats]:
    """From each segment's arrays to the block's. The row is their last axis."""
    if len(results) == 1:
        return results[0]
    return [np.concatenate(parts, axis=-1) for parts in zip(*results, strict=True)]
