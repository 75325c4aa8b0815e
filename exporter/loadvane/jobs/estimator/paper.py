"""Firmo and Finger's estimates, from the successful runs of one application."""

from bisect import insort
from itertools import chain
from math import exp, nan, sqrt
from struct import Struct

import msgspec
import numpy as np

from loadvane.jobs.estimator.runs import COMPLETED, RUN_TIME, Array
from loadvane.jobs.estimator.store import Store
from loadvane.jobs.resources import RESOURCES
from loadvane.jobs.settings import METHODS, EstimateSettings

PAPER_METHODS = METHODS[1:]
SAMPLE_LIMIT = 1024
NEARLY_SHORT = 0.9
_NORMAL_975 = 1.959964
_PACKED = Struct(f"<{len(RESOURCES) * len(PAPER_METHODS)}d")
_NONE = np.full((len(RESOURCES), len(PAPER_METHODS)), nan, "<f8").tobytes()


class Summary(msgspec.Struct, array_like=True):
    """All runs of one application, for one resource, in bounded space."""

    count: int = 0
    mean: float = 0
    squares: float = 0
    largest: float = 0
    since_short: int = 0
    # Every `stride`-th value, sorted. The median is exact until the sample is first halved.
    sample: list[float] = []
    stride: int = 1

    def add(self, value: float, decay_rate: float) -> None:
        self.since_short = 0 if value >= NEARLY_SHORT * self._decayed(decay_rate) else self.since_short + 1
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
        return self.largest * exp(-decay_rate * self.since_short)

    def estimates(self, settings: EstimateSettings) -> tuple[float, ...]:
        """In the order of PAPER_METHODS."""
        if self.count < settings.min_runs:
            return (nan,) * len(PAPER_METHODS)
        deviation = sqrt(max(self.squares, 0) / max(self.count - 1, 1))
        middle = len(self.sample) // 2
        return (
            self.mean,
            (self.sample[middle] + self.sample[~middle]) / 2,
            self.largest + deviation * settings.max_plus_deviation,
            self._decayed(settings.decay_rate),
            self.mean + _NORMAL_975 * deviation / sqrt(self.count),
        )


def counts_for_paper(runs: Array, settings: EstimateSettings) -> Array:
    """Successful, and not very short."""
    counted: Array = (runs["status"] == COMPLETED) & ~(
        runs["used"][:, RUN_TIME] / runs["speed"] < settings.min_run_time
    )
    return counted


def learn_paper(store: Store, runs: Array, settings: EstimateSettings) -> None:
    """Record the estimates as they stand after each run, so that any later job finds those of its submission."""
    summaries: dict[int, list[Summary]] = {}
    counted = runs[counts_for_paper(runs, settings)]
    columns = (counted[name].tolist() for name in ("application", "end", "number", "used"))
    for application, end, number, used in zip(*columns, strict=True):
        if application not in summaries:
            saved = store.get(application)
            summaries[application] = (
                msgspec.msgpack.decode(saved, type=list[Summary]) if saved else [Summary() for _ in RESOURCES]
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


def paper_estimates(store: Store, jobs: Array) -> Array:
    """By job, resource and method, as of each job's submission."""
    columns = (jobs[name].tolist() for name in ("application", "submit", "number"))
    found = (store.recall(application, (submit, number)) for application, submit, number in zip(*columns, strict=True))
    packed = b"".join(estimates or _NONE for estimates in found)
    return np.frombuffer(packed, "<f8").reshape(len(jobs), len(RESOURCES), len(PAPER_METHODS))
