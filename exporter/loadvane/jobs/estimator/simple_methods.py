"""The methods other than `auto`: statistics of one application's successful runs, from Firmo and Finger's paper.

Besides the mean, median and maximum, `confidence` is mean + 1.96 · deviation / √runs. `decayed_max` is
maximum · exp(-decay_rate · x), where x counts the runs since one came within 10% of that estimate.
"""

from bisect import insort
from itertools import chain
from math import exp, nan, sqrt
from struct import Struct

import msgspec
import numpy as np

from loadvane.jobs.estimator.runs import COMPLETED, RUN_TIME, Array
from loadvane.jobs.estimator.store import RunStore
from loadvane.jobs.resources import RESOURCES
from loadvane.jobs.settings import METHODS, EstimateSettings

SIMPLE_METHODS = METHODS[1:]
SAMPLE_LIMIT = 1024
_NEAR_ESTIMATE = 0.9
_NORMAL_975 = 1.959964
_PACKED = Struct(f"<{len(RESOURCES) * len(SIMPLE_METHODS)}d")
_NONE = np.full((len(RESOURCES), len(SIMPLE_METHODS)), nan, "<f8").tobytes()


class RunningStatistics(msgspec.Struct, array_like=True):
    """All runs of one application, for one resource, in bounded space."""

    count: int = 0
    mean: float = 0
    squares: float = 0  # of the deviations from the mean, by Welford's method
    largest: float = 0
    since_near: int = 0
    # Every `stride`-th value, sorted. The median is exact until the sample is first halved.
    sample: list[float] = []
    stride: int = 1

    def add(self, value: float, decay_rate: float) -> None:
        self.since_near = 0 if value >= _NEAR_ESTIMATE * self._decayed(decay_rate) else self.since_near + 1
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self.squares += step * (value - self.mean)
        self.largest = max(self.largest, value)
        if self.count % self.stride == 0:
            insort(self.sample, value)
        if len(self.sample) > SAMPLE_LIMIT:
            self.sample, self.stride = self.sample[::2], self.stride * 2

    def _decayed(self, decay_rate: float) -> float:
        return self.largest * exp(-decay_rate * self.since_near)

    def estimates(self, settings: EstimateSettings) -> tuple[float, ...]:
        """In the order of SIMPLE_METHODS."""
        if self.count < settings.min_runs:
            return (nan,) * len(SIMPLE_METHODS)
        deviation = sqrt(max(self.squares, 0) / max(self.count - 1, 1))
        middle = len(self.sample) // 2
        return (
            self.mean,
            (self.sample[middle] + self.sample[~middle]) / 2,
            self.largest + deviation * settings.max_plus_deviation,
            self._decayed(settings.decay_rate),
            self.mean + _NORMAL_975 * deviation / sqrt(self.count),
        )


def counts_for_simple_methods(runs: Array, settings: EstimateSettings) -> Array:
    """Successful, and not very short."""
    counted: Array = (runs["status"] == COMPLETED) & ~(
        runs["used"][:, RUN_TIME] / runs["speed"] < settings.min_run_time
    )
    return counted


def learn_simple_methods(store: RunStore, runs: Array, settings: EstimateSettings) -> None:
    """Record the estimates as they stand after each run, so that any later job finds those of its submission."""
    summaries: dict[int, list[RunningStatistics]] = {}
    counted = runs[counts_for_simple_methods(runs, settings)]
    columns = (counted[name].tolist() for name in ("application", "end", "number", "used"))
    for application, end, number, used in zip(*columns, strict=True):
        if application not in summaries:
            saved = store.get(application)
            summaries[application] = (
                msgspec.msgpack.decode(saved, type=list[RunningStatistics])
                if saved
                else [RunningStatistics() for _ in RESOURCES]
            )
        own = summaries[application]
        for summary, value in zip(own, used, strict=True):
            if value >= 0:
                summary.add(value, settings.decay_rate)
        if any(summary.count >= settings.min_runs for summary in own):
            estimates = chain.from_iterable(summary.estimates(settings) for summary in own)
            store.record(application, (end, number), _PACKED.pack(*estimates))
    for application, own in summaries.items():
        store.put(application, msgspec.msgpack.encode(own))


def simple_estimates(store: RunStore, jobs: Array) -> Array:
    """By job, resource and method, as of each job's submission."""
    columns = (jobs[name].tolist() for name in ("application", "submit", "number"))
    found = (store.recall(application, (submit, number)) for application, submit, number in zip(*columns, strict=True))
    packed = b"".join(estimates or _NONE for estimates in found)
    return np.frombuffer(packed, "<f8").reshape(len(jobs), len(RESOURCES), len(SIMPLE_METHODS))
