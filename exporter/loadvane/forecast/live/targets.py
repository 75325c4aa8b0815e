"""The targets (horizons and windows): their lengths in samples, their labels and their true values."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import duration_label
from loadvane.forecast.live.block import Shape
from loadvane.forecast.live.buffers import RecentRows

USUAL_HORIZONS = (60, 300, 900, 3600)
WINDOWS = (900, 3600)
MAX_HORIZONS, MAX_SAMPLES_AHEAD = 16, 40_000
_LEAST_KNOWN = 0.9  # with a smaller share of its samples, a window's mean is unknown


def shape_for(
    interval: float, signals: int, horizons: Sequence[float] = (), history: int = 10, windows: Sequence[float] = WINDOWS
) -> Shape:
    """ValueError if a horizon that was asked for does not fall on a sample. The usual ones move to the next."""
    if len(horizons) > MAX_HORIZONS:
        raise ValueError(f"there may be at most {MAX_HORIZONS} horizons")
    for horizon in horizons:
        samples, step = horizon / interval, duration_label(interval)
        if samples > MAX_SAMPLES_AHEAD:
            raise ValueError(
                f"the horizon {duration_label(horizon)} is over {MAX_SAMPLES_AHEAD} samples of {step} ahead"
            )
        if samples < 0.5 or not math.isclose(samples, round(samples)):
            raise ValueError(f"the horizon {duration_label(horizon)} is not a multiple of the interval, {step}")

    def in_samples(spans: Sequence[float]) -> tuple[int, ...]:
        return tuple(sorted({min(math.ceil(span / interval * (1 - 1e-9)), MAX_SAMPLES_AHEAD) for span in spans}))

    return Shape(interval, signals, in_samples(horizons or USUAL_HORIZONS), in_samples(windows), history)


def of_one_host(shape: Shape, signals: Sequence[str]) -> Shape:
    """The shape for signals that are the exporter's own, by these names."""
    return replace(shape, related=True, free_memory=signals.index("free_mem") if "free_mem" in signals else None)


def labels(shape: Shape, spans: Sequence[int]) -> list[str]:
    """`5m` for 20 samples of 15 s."""
    return [duration_label(samples * shape.interval) for samples in spans]


class Outcomes:
    def __init__(self, shape: Shape) -> None:
        self._shape, self._windows = shape, np.array(shape.windows, dtype=int)
        self.recent = RecentRows(max(shape.windows, default=0), shape.signals)

    def at(self, values: Floats) -> Floats:
        """[row, signal, target]: the sample for a horizon, and the mean of the samples up to it for a window."""
        outcomes = values[:, :, None].repeat(self._shape.targets, axis=2)
        if self._shape.windows:
            rows = self.recent.extend(values)
            known = rows == rows
            # Counted from the highest value, the running sums lose no digits, and a constant stays exact.
            anchor = np.fmax.reduce(rows)
            running = np.array((np.where(known, rows - anchor, 0), known)).cumsum(axis=1)
            ends = np.arange(len(rows) - len(values), len(rows))[:, None]
            sums, counts = running[:, ends] - running[:, ends - self._windows]
            counts[counts < _LEAST_KNOWN * self._windows[:, None]] = np.nan
            outcomes[:, :, len(self._shape.horizons) :] = (anchor + sums / counts).mT
        return outcomes
