"""`auto`: starts from weights fitted to other sites, and goes on learning from this one."""

from zlib import crc32

import numpy as np

from loadvane.jobs.estimator.alike_runs import median_and_limits, near_repeats, without_idle_cuts
from loadvane.jobs.estimator.features import RESOLUTIONS, NeighbourFeatures
from loadvane.jobs.estimator.learning import FIRST_STRETCH, STRETCHES, OnlineLearner, calibration_weights, targets
from loadvane.jobs.estimator.model import WEIGHTS, QuantilePrediction, bound_for
from loadvane.jobs.estimator.neighbours import fetch_neighbours, kill_floors
from loadvane.jobs.estimator.runs import Array, is_short
from loadvane.jobs.estimator.store import VERSION_KEY, WEIGHTS_KEY, Moment, RunStore
from loadvane.jobs.resources import RESOURCES

# Learning follows the count of runs, never the caller's batches, so that a replay and a live log agree.
_RUNS_PER_STEP, _RUNS_PER_SNAPSHOT = 256, 512
_MANY_RUNS = 15
_CACHED_VERSIONS = 32

WeightSnapshot = tuple[Array, Array]  # the weights and the stretches, by resource


class AutoEstimator:
    def __init__(self, store: RunStore, prior: Array) -> None:
        self._store, self._learner = store, OnlineLearner(store, prior)
        self._first = prior[:, 0], FIRST_STRETCH
        self._versions: dict[bytes, WeightSnapshot] = {}

    def estimate(self, jobs: Array, past: Array, miss_rate: float) -> Array:
        """The estimates and then the upper bounds, each by job and resource."""
        return self._predict(NeighbourFeatures(jobs, past), miss_rate, finished=False)

    def learn(self, runs: Array, miss_rate: float, clock: float, every: bool) -> Array:
        """What `estimate` gave at each run's submission: if not for `every` run, then only for those that calibrate.

        The runs are in the store, and `clock` is from before them.
        """
        figures, start = np.full((2, len(runs), len(RESOURCES)), np.nan), 0
        wanted = every | (calibration_weights(runs) > 0)
        while start < len(runs):
            learned = int(runs["number"][start]) - 1
            block = slice(start, start + _RUNS_PER_STEP - learned % _RUNS_PER_STEP)
            start = block.stop
            if len(rows := block.start + np.flatnonzero(wanted[block])):
                features = NeighbourFeatures(runs[rows], fetch_neighbours(self._store, runs[rows]))
                figures[:, rows] = self._predict(features, miss_rate, finished=True)
            learned, clock = int(runs["number"][block][-1]), max(clock, float(runs["end"][block].max()))
            if learned % _RUNS_PER_STEP == 0:
                self._learner.step(learned)
            # Every snapshot is kept, because a job is scored with the weights that stood at its submission.
            if learned % _RUNS_PER_SNAPSHOT == 0:
                self._store.record(WEIGHTS_KEY, (clock, learned), snapshot := self._learner.snapshot())
                # Named by its content too, since a store that is rewound gets other weights under the same count.
                version = self._learner.checksum + learned.to_bytes(8) + crc32(snapshot).to_bytes(4)
                self._store.record(VERSION_KEY, (clock, learned), version)
        self._learner.save()
        return figures

    def _predict(self, features: NeighbourFeatures, miss_rate: float, finished: bool) -> Array:
        jobs = features.jobs
        figures = np.full((2, len(jobs), len(RESOURCES)), np.nan)
        snapshots = list(map(self._snapshot_at, zip(jobs["submit"].tolist(), jobs["number"].tolist(), strict=True)))
        distinct = {id(snapshot): snapshot for snapshot in snapshots}
        places = {key: place for place, key in enumerate(distinct)}
        version = np.array([places[id(snapshot)] for snapshot in snapshots])
        all_weights, all_stretches = map(np.array, zip(*distinct.values(), strict=True))
        # Very short runs may all have been trials, so they do not count towards many runs.
        counted = features.same_application & ~is_short(features.past)
        for resource in range(len(RESOURCES)):
            if (inputs := features.inputs(resource)) is None:
                continue
            rows = inputs.rows
            many = ((counted[rows] & inputs.usable).sum(axis=1) >= _MANY_RUNS).astype(np.intp)
            weights = all_weights[version[rows], resource] if len(distinct) > 1 else all_weights[:, resource]
            median, floor, ceiling = median_and_limits(features, inputs, resource)
            prediction = QuantilePrediction(weights, without_idle_cuts(features, inputs))
            quantiles = prediction.calibrated(all_stretches[version[rows], resource, many], many == 0, ceiling)
            estimates = np.fmax(near_repeats(features, inputs, quantiles[:, 0]), floor)
            quantiles[:, 0] = np.where(np.isnan(median), estimates, median)
            quantiles = np.maximum.accumulate(quantiles, axis=1)
            if finished:
                actual, importance = targets(features, inputs, resource)
                importance = importance * calibration_weights(jobs)[rows]
                self._learner.count_misses(resource, actual[:, None] > quantiles, importance, many)
            levels = np.array([quantiles[:, 0], bound_for(quantiles, miss_rate)])
            floors = np.array(kill_floors(features.past, features.own, resource))[:, rows]
            figures[:, rows, resource] = np.maximum(np.expm1(levels.clip(max=50)) * RESOLUTIONS[resource], floors)
        return figures

    def _snapshot_at(self, before: Moment) -> WeightSnapshot:
        if not (version := self._store.recall(VERSION_KEY, before) or b"").startswith(self._learner.checksum):
            return self._first
        if version not in self._versions:
            if len(self._versions) >= _CACHED_VERSIONS:
                del self._versions[next(iter(self._versions))]
            packed = np.frombuffer(self._store.recall(WEIGHTS_KEY, before) or b"", "<f2").astype(np.float32)
            weights, stretch = np.split(packed, [len(RESOURCES) * WEIGHTS])
            self._versions[version] = weights.reshape(len(RESOURCES), WEIGHTS), stretch.reshape(STRETCHES)
        return self._versions[version]
