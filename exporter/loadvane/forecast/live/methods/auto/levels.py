"""Levels that a signal may return to: its last samples, their exponential averages and their medians."""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import REFIT_ROWS, Block, Segment, Shape, join_segments
from loadvane.forecast.live.methods.auto.features import RECENT, FeatureSource, FeatureTable, SampleBuffer
from loadvane.forecast.live.smoothing import ExponentialAverage

_AVERAGE_SPANS = (1, 2.5, 6, 16, 45, 128, 400, 2000)  # samples: a range wide enough for any interval
_STEP_SPANS = (4, 30, 500)
_SHORT, _MIDDLE, _LONG, _LONGEST = 5, 15, RECENT, 1024  # samples in each median
_SKEW_KEPT = 0.98  # per refit

AVERAGES = tuple(f"average_{span}" for span in _AVERAGE_SPANS)
MEDIANS = tuple(f"median_{length}" for length in (_SHORT, _MIDDLE, _LONG, _LONGEST))
LEVELS = AVERAGES + MEDIANS
EXTREMES = (f"min_{_MIDDLE}", f"max_{_MIDDLE}", f"p10_{_LONG}", f"p90_{_LONG}")
LAGS = tuple(f"lag_{lag}" for lag in range(1, 6))
MEAN_STEPS = tuple(f"mean_step_{span}" for span in _STEP_SPANS)  # from one sample to the next, without sign


class Levels(FeatureSource):
    """Also gives `skew`: from -1 for a signal that only dips, to 1 for one that only spikes."""

    candidates = ("last", *LEVELS)

    def __init__(self, shape: Shape, samples: SampleBuffer) -> None:
        super().__init__(shape, samples)
        self.averages = ExponentialAverage(_AVERAGE_SPANS, shape.signals, 1)
        self.mean_steps = ExponentialAverage(_STEP_SPANS, shape.signals, 1)
        self.fitted = np.zeros((2, shape.signals, 1, 1))  # the longest median, and the skew
        self.swings = np.zeros((2, shape.signals))  # around the median: with their sign, and without

    def update(self, block: Block, features: FeatureTable) -> None:
        longest, skew = join_segments([self._read(segment) for segment in block.segments])
        present, latest = self._samples.present(), self._samples.latest()[:, None]
        short, middle, long = np.sort(latest[..., :_SHORT]), np.sort(latest[..., :_MIDDLE]), np.sort(latest)
        medians = short[..., _SHORT // 2], middle[..., _MIDDLE // 2], long[..., _LONG // 2], longest
        extremes = middle[..., 0], middle[..., -1], long[..., _LONG // 10], long[..., -1 - _LONG // 10]
        features.add(MEDIANS + EXTREMES, np.array((*medians, *extremes)) - present)
        features.add(AVERAGES, self.averages.run(present) - present)
        features.add(LAGS, latest[..., 1 : len(LAGS) + 1].transpose(3, 0, 1, 2) - present)
        features.add(MEAN_STEPS, self.mean_steps.run(np.abs(features["lag_1"])))
        features.update(last=np.zeros(1), skew=skew, skew_size=np.abs(skew))

    def _read(self, segment: Segment) -> tuple[Floats, Floats]:
        fitted = self.fitted.repeat(segment.size, axis=-1)
        if segment.refit_due:
            self._refit(self._samples.ending(segment, min(segment.end_tick, _LONGEST)))
        return fitted[0], fitted[1]

    def _refit(self, values: Floats) -> None:
        swings = values[:, -REFIT_ROWS:] - _median(values[:, -REFIT_ROWS:])[:, None]
        signed = swings * np.abs(swings)
        sums = np.array((signed, np.abs(signed))).sum(axis=2)
        self.swings[:] = _SKEW_KEPT * self.swings + sums / np.sqrt(sums[1] + 1e-300)
        self.fitted[..., 0, 0] = _median(values), self.swings[0] / (self.swings[1] + 1e-300)


def _median(values: Floats) -> Floats:
    return np.sort(values)[:, values.shape[1] // 2]
