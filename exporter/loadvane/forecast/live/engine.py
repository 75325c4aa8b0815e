"""Runs and scores the methods. The daemon feeds one row at a time and a replay many, with the same results."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats, Ints, clamp
from loadvane.forecast.live.block import MAX_BLOCK, REFIT_ROWS, Block, Shape
from loadvane.forecast.live.buffers import DelayLine
from loadvane.forecast.live.intervals import Intervals
from loadvane.forecast.live.methods import create_method
from loadvane.forecast.live.scores import ForecastScores
from loadvane.forecast.live.state import restore, state_of
from loadvane.forecast.live.targets import Outcomes

_LONG_REPLAY = 4 * MAX_BLOCK  # samples; the exporter, which must stay small, replays fewer at a time
_FEW_SERIES = 18  # signals times targets; with more, a long block costs much memory and saves little time


class Forecasts(NamedTuple):
    """The forecasts made at each sample. NaN where the sample was missed, or an interval is not known yet."""

    predicted: Floats  # [row, method, signal, target]
    ready: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]  # the same; false where the last value was used instead
    shown: Floats  # [row, signal, target]: by each signal's chosen method, which the rest describe too
    lower: Floats
    upper: Floats
    deviation: Floats  # [row, signal, window]
    lowest: Floats
    highest: Floats


class Engine:
    def __init__(self, shape: Shape, methods: Sequence[str], shown: Sequence[str] = ()) -> None:
        """`shown` names one of the methods for each signal; by default it is the first."""
        self.shape = shape
        self.methods = {name: create_method(name, shape) for name in methods}
        self.outcomes, self.intervals = Outcomes(shape), Intervals(shape)
        self.scores = ForecastScores(len(self.methods), shape)
        self.pending = DelayLine(shape.reach, len(self.methods), shape.signals)
        self.pending_bands = DelayLine(shape.reach, 2, shape.signals)
        self.floor = np.zeros(shape.signals)  # 0 until the signal is seen below 0, then no floor
        self.ceiling = np.full(shape.signals, np.inf)  # the caller sets it where it is known, such as all memory
        self.position = np.zeros(2, np.int64)  # of the next row: its tick (row number) and slot (time / interval)
        self._long_gap = max(int(shape.reach.max()), shape.longest_mean, MAX_BLOCK)
        self.show(shown or [methods[0]] * shape.signals)

    @property
    def last_slot(self) -> int:
        return int(self.position[1]) - 1

    def show(self, methods: Sequence[str]) -> None:
        self._shown = np.array([list(self.methods).index(name) for name in methods]), np.arange(self.shape.signals)

    def copy(self) -> "Engine":
        """Use this, not `copy.deepcopy`, which would part the buffers from their views."""
        names = list(self.methods)
        engine = Engine(self.shape, names, [names[index] for index in self._shown[0]])
        restore(engine, state_of(self))
        return engine

    def feed(self, slot: int, values: Floats) -> Forecasts:
        """One sample, taken at Unix time `slot * interval`."""
        tick, expected = self.position.tolist()
        if tick and slot == expected:
            return self._advance(slot, values[None])
        return next(self.replay(np.array([slot]), values[None]))

    def replay(self, slots: Ints, values: Floats) -> Iterator[Forecasts]:
        """The forecasts at each of these samples, in parts. A slot that is not after the one before is a clock step."""
        if not len(slots):
            return
        long = len(slots) > _LONG_REPLAY
        size = MAX_BLOCK if long and self.shape.signals * self.shape.targets <= _FEW_SERIES else REFIT_ROWS
        tick, expected = self.position.tolist()
        missed = np.diff(slots, prepend=expected - 1 if tick else slots[0] - 1) - 1
        jumps = (missed < 0) | (missed > self._long_gap)
        ticks = tick - 1 + (np.where(jumps, self._long_gap, missed) + 1).cumsum()
        first = 0
        for end in (*(np.flatnonzero(jumps[1:]) + 1), len(slots)):
            offset, last_tick = int(slots[first] - ticks[first]), int(ticks[end - 1])
            while tick <= last_tick:
                rows = np.full((min(last_tick + 1 - tick, size - tick % size), self.shape.signals), np.nan)
                stop = int(ticks.searchsorted(tick + len(rows)))
                places = ticks[first:stop] - tick
                rows[places] = values[first:stop]
                forecasts = self._advance(tick + offset, rows)
                if len(places):
                    yield forecasts if len(places) == len(rows) else Forecasts._make(part[places] for part in forecasts)
                tick, first = tick + len(rows), stop

    def _advance(self, slot: int, values: Floats) -> Forecasts:
        shape, tick = self.shape, int(self.position[0])
        self.position[:] = tick + len(values), slot + len(values)
        block = Block(tick, slot * shape.interval, shape.interval, values, self.outcomes.at(values))
        floor, ceiling = self._limits(values)

        raw = np.empty((len(values), len(self.methods), shape.signals, shape.targets))
        for index, method in enumerate(self.methods.values()):
            raw[:, index] = method.forecast(block)
        ready = np.isfinite(raw)
        predicted = clamp(np.where(ready, raw, values[:, None, :, None]), floor, ceiling)
        self._nest_windows(predicted, floor, ceiling)
        due = _due(self.pending, tick, predicted)

        shown, errors = predicted[:, *self._shown], block.outcomes - due[:, *self._shown]
        band, within = self.intervals.around(block, shown, errors)
        band = clamp(band, floor, ceiling)
        due_band = _due(self.pending_bands, tick, band)
        self.scores.add(block.outcomes, due, due_band[:, 0], due_band[:, 1])

        lowest, highest = np.maximum(within[:, 1], floor[:, 0]), np.minimum(within[:, 2], ceiling[:, 0])
        return Forecasts(predicted, ready, shown, band[:, 0], band[:, 1], within[:, 0], lowest, highest)

    def _nest_windows(self, predicted: Floats, floor: Floats, ceiling: Floats) -> None:
        """A window begins with the shorter one, and only the rest of it can lie at the floor or the ceiling."""
        for target, (short, long) in enumerate(pairwise(self.shape.windows), len(self.shape.horizons)):
            start, mean, rest = predicted[..., target, None], predicted[..., target + 1, None], 1 - short / long
            mean[:] = clamp(mean, start + rest * (floor - start), start + rest * (ceiling - start))

    def _limits(self, values: Floats) -> tuple[Floats, Floats]:
        """[row, 1, signal, 1]. The ceiling is NaN at a missed sample, so that nothing is forecast from one."""
        floor = np.minimum(np.minimum.accumulate(np.where(values < 0, -np.inf, 0.0)), self.floor)
        self.floor[:] = floor[-1]
        return floor[:, None, :, None], np.maximum(self.ceiling, values)[:, None, :, None]


def _due(pending: DelayLine, tick: int, new: Floats) -> Floats:
    """`DelayLine.exchange`, with the row as the first axis."""
    return pending.exchange(tick, new.transpose(1, 2, 3, 0)).transpose(3, 0, 1, 2)
