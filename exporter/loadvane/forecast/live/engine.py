"""Samples in, scored forecasts out. The daemon feeds one row at a time and a replay many; the numbers are the same."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats, Ints, clamp
from loadvane.forecast.live.block import MAX_BLOCK, Block, Shape
from loadvane.forecast.live.buffers import Delay, Tail
from loadvane.forecast.live.methods import create_method
from loadvane.forecast.live.outcomes import Outcomes
from loadvane.forecast.live.scores import Scores
from loadvane.forecast.live.spread import Spread
from loadvane.forecast.live.strides import STRIDE

_LONG_REPLAY = 4 * MAX_BLOCK  # samples; the exporter, which must stay small, replays fewer at a time
_FEW_SERIES = 18  # signals times targets; with more, a long block costs much memory and saves little time


class Forecasts(NamedTuple):
    """What was said at each sample. NaN where the sample was missed, or a spread is not known yet."""

    predicted: Floats  # [row, method, signal, target]
    ready: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]  # the same; false where the last value stood in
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
        self.outcomes, self.spread = Outcomes(shape), Spread(shape)
        self.recent, self.scores = Tail(shape.looks_back - 1, shape.signals), Scores(len(self.methods), shape)
        self.pending = Delay(shape.reach, len(self.methods), shape.signals)
        self.pending_bands = Delay(shape.reach, 2, shape.signals)
        self.floor = np.zeros(shape.signals)  # a signal is taken to stay above 0 until it is seen below
        self.ceiling = np.full(shape.signals, np.inf)  # for the caller to lower, where it knows better
        self.position = np.zeros(2, np.int64)  # the next row's tick, and its slot
        self._long_gap = max(int(shape.reach.max()), shape.looks_back, MAX_BLOCK)
        self.show(shown or [methods[0]] * shape.signals)

    @property
    def last_slot(self) -> int:
        return int(self.position[1]) - 1

    def show(self, methods: Sequence[str]) -> None:
        self._shown = np.array([list(self.methods).index(name) for name in methods]), np.arange(self.shape.signals)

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
        size = MAX_BLOCK if long and self.shape.signals * self.shape.targets <= _FEW_SERIES else STRIDE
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
                with np.errstate():  # restores the buffer's size
                    np.setbufsize(MAX_BLOCK)  # a larger one only copies what is broadcast, for a twentieth more CPU
                    forecasts = self._advance(tick + offset, rows)
                if len(places):
                    yield forecasts if len(places) == len(rows) else Forecasts._make(part[places] for part in forecasts)
                tick, first = tick + len(rows), stop

    def _advance(self, slot: int, values: Floats) -> Forecasts:
        shape, tick = self.shape, int(self.position[0])
        self.position[:] = tick + len(values), slot + len(values)
        outcomes, lately = self.outcomes.at(values), self.recent.extend(values)
        block = Block(tick, slot * shape.interval, shape.interval, values, outcomes, lately)
        floor, ceiling = self._limits(values)

        said = np.empty((len(values), len(self.methods), shape.signals, shape.targets))
        for index, method in enumerate(self.methods.values()):
            said[:, index] = method.forecast(block)
        ready = np.isfinite(said)
        predicted = clamp(np.where(ready, said, values[:, None, :, None]), floor, ceiling)
        self._nest_windows(predicted, floor, ceiling)
        due = _due(self.pending, tick, predicted)

        shown, errors = predicted[:, *self._shown], block.outcomes - due[:, *self._shown]
        band, within = self.spread.around(block, shown, errors)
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


def _due(pending: Delay, tick: int, said: Floats) -> Floats:
    """The exchange, with the row as the first axis."""
    return pending.exchange(tick, said.transpose(1, 2, 3, 0)).transpose(3, 0, 1, 2)
