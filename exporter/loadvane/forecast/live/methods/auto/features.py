"""Features, which are the named numbers that `auto` works out at each sample, and the samples that they come from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.common.arrays import Floats, Ints
from loadvane.forecast.live.block import MAX_BLOCK, Block, Segment, Shape
from loadvane.forecast.live.buffers import carried_forward

RECENT = 61  # samples
_SECONDS = 5.2 * 3600
_FEWEST, _MOST = 1024, 8192  # samples


class FeatureTable(dict[str, Floats]):
    """Arrays by name. Each broadcasts to `axes`: [signal, target, row].

    A level is given as its distance above the present value, and a candidate as the change that it forecasts.
    """

    def __init__(self, axes: tuple[int, int, int]) -> None:
        self.axes = axes

    def add(self, names: Iterable[str], arrays: Iterable[Floats]) -> None:
        self.update(zip(names, arrays, strict=True))

    def stack(self, names: Sequence[str], out: Floats | None = None) -> Floats:
        """[name, signal, target, row]"""
        stacked = np.empty((len(names), *self.axes)) if out is None else out
        for index, name in enumerate(names):
            stacked[index] = self[name]
        return stacked


class FeatureSource(ABC):
    """Works out some features. Its public array attributes are saved with the engine, and must keep their shapes."""

    candidates: tuple[str, ...] = ()  # those of its features that are forecasts

    def __init__(self, shape: Shape, samples: "SampleBuffer") -> None:
        self._shape, self._samples = shape, samples

    @abstractmethod
    def update(self, block: Block, features: FeatureTable) -> None:
        """Add this source's features for each row of the block. They are never NaN, and use no later row."""


class SampleBuffer:
    """The last few hours of each signal: `length` old rows, then room for a block.

    A missed sample repeats the one before. Values count from the signal's first sample, so that the time
    before it reads as flat.
    """

    def __init__(self, shape: Shape) -> None:
        self.length = int(np.clip(max(_SECONDS / shape.interval, 2 * shape.reach.max()), _FEWEST, _MOST))
        self.origin = np.full((shape.signals, 1), np.nan)
        self.values = np.zeros((shape.signals, self.length + MAX_BLOCK))
        self.totals = np.zeros_like(self.values)
        self._runs = sliding_window_view(self.totals.ravel(), MAX_BLOCK)
        self._latest = sliding_window_view(self.values, RECENT, axis=1)[:, -MAX_BLOCK:, ::-1]
        self._rows = slice(0, 0)  # of that room: the block that was added last

    def add(self, block: Block) -> None:
        first = block.tick % MAX_BLOCK
        if not first:
            self.values[:, :-MAX_BLOCK] = self.values[:, MAX_BLOCK:]
            self.values.cumsum(axis=1, out=self.totals)
        self._rows = slice(first, first + len(block))
        start, stop = self.length + first, self.length + self._rows.stop
        values: Floats = block.values.T - self.origin
        if np.isnan(values).any():
            values = self._filled(block.values.T, self.values[:, start - 1 : start])
        self.values[:, start:stop] = self.totals[:, start:stop] = values
        running = self.totals[:, start - 1 : stop]
        running.cumsum(axis=1, out=running)

    def present(self) -> Floats:
        """[signal, 1, row]: the block's samples."""
        return self.values[:, None, self.length + self._rows.start : self.length + self._rows.stop]

    def latest(self) -> Floats:
        """[signal, row, RECENT]: at each row of the block the last samples, newest first."""
        return self._latest[:, self._rows]

    def ending(self, segment: Segment, count: int) -> Floats:
        """[signal, count]: the samples up to the end of one of the block's segments."""
        stop = self.length + self._rows.start + segment.in_block.stop
        return self.values[:, stop - count : stop]

    def places(self, back: Ints) -> Ints:
        """For `sums`: the places that lie [..., signal, target] rows back."""
        signals, size = self.totals.shape
        return self.length - back + size * np.arange(signals)[:, None]

    def sums(self, places: Ints, rows: slice = slice(None)) -> Floats:
        """[..., signal, target, row]: running totals, whose differences give the mean of any run of samples."""
        return self._runs[:, self._rows][places, rows]

    def _filled(self, samples: Floats, before: Floats) -> Floats:
        first = np.take_along_axis(samples, np.isnan(samples).argmin(axis=1, keepdims=True), axis=1)
        np.copyto(self.origin, first, where=np.isnan(self.origin))
        return carried_forward(np.hstack((before, samples - self.origin)))[:, 1:]
