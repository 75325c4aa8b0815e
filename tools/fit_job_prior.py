"""Fit the weights that `auto` starts from, on real job logs and simulated ones.

    python tools/fit_job_prior.py LOG... [--output FILE]

The bundled prior comes from the five logs of the Parallel Workloads Archive that docs/job-estimates.md names.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from simulated_sites import simulated_site

from loadvane.jobs.estimator import lessons
from loadvane.jobs.estimator.evidence import needed
from loadvane.jobs.estimator.features import Comparison
from loadvane.jobs.estimator.learner import PRIOR
from loadvane.jobs.estimator.model import PLACER, WEIGHER, WEIGHTS
from loadvane.jobs.estimator.neighbours import filing_keys, find_neighbours
from loadvane.jobs.estimator.network import adam_step
from loadvane.jobs.estimator.runs import CPU, MEMORY, RUN_TIME, Array, as_runs, in_order_of_ending
from loadvane.jobs.estimator.store import MemoryStore
from loadvane.jobs.formats import read_logs
from loadvane.jobs.record import Job
from loadvane.jobs.settings import EstimateSettings

STEPS, BATCH, RATE, DECAY = 15_000, 64, 6e-3, 0.03
OWN_STEPS = {MEMORY: 2500, CPU: 1000}
EXAMPLES_PER_LOG = 30_000
SIMULATED_SITES, SIMULATED_JOBS, SIMULATED_SHARE = 240, 400, 0.25
RESOURCE_SHARES = {RUN_TIME: 1.0, MEMORY: 0.5, CPU: 0.1}


@dataclass
class Examples:
    store: MemoryStore
    jobs: Array
    neighbours: Array
    importance: Array
    usual: dict[int, float]  # for each resource that the log really measures

    @classmethod
    def of(cls, runs: Array, count: int) -> "Examples":
        store = MemoryStore()
        store.add(runs, filing_keys(runs))
        jobs, importance = lessons.draw(runs, count)
        jobs[::5] = lessons.vaguer(jobs[::5])
        usual = {}
        for resource in RESOURCE_SHARES:
            needs = needed(runs, resource)
            shown = ~np.isnan(needs)
            # Some logs copy the request where they have no measurement.
            if shown.any() and np.mean(needs[shown] == runs["requested"][shown, resource]) < 0.5:
                usual[resource] = float(needs[shown].mean())
        return cls(store, jobs, find_neighbours(store, jobs), importance, usual)

    def gradient(self, weights: Array, resource: int, rng: np.random.Generator, count: int) -> Array:
        picks = rng.integers(len(self.jobs), size=count)
        comparison = Comparison(self.jobs[picks], self.store.runs(self.neighbours[picks]))
        slope = lessons.gradient(weights, comparison, resource, self.importance[picks], self.usual[resource])
        return np.zeros_like(weights) if slope is None else slope


def rows(jobs: list[Job]) -> Array:
    return as_runs(in_order_of_ending(jobs), EstimateSettings(), 1, 0)


def real_examples(log: Path) -> list[Examples]:
    """The log as it is, and as if nobody had made a request."""
    runs = rows(list(read_logs([log])))
    whole = Examples.of(runs, EXAMPLES_PER_LOG)
    runs["requested"][:, [RUN_TIME, MEMORY]] = np.nan
    bare = Examples.of(runs, EXAMPLES_PER_LOG // 2)
    bare.usual = whole.usual
    return [whole, whole, bare]


def simulated_examples() -> list[Examples]:
    return [Examples.of(rows(simulated_site(seed, SIMULATED_JOBS)), SIMULATED_JOBS) for seed in range(SIMULATED_SITES)]


def random_weights(rng: np.random.Generator) -> Array:
    weights = np.zeros(WEIGHTS, np.float32)
    for network, part in (WEIGHER, weights[: WEIGHER.size]), (PLACER, weights[WEIGHER.size :]):
        *hidden, last = (matrix for matrix, _ in network.layers(part))
        for matrix, gain in *((matrix, 1.4) for matrix in hidden), (last, 0.1):
            matrix[:] = rng.normal(size=matrix.shape) * gain / np.sqrt(matrix.shape[1])
    return weights


def descend(
    start: Array, real: list[Examples], simulated: list[Examples], shares: dict[int, float], steps: int
) -> Array:
    """`start` and the result hold the weights and the optimiser's second moments. `shares` is by resource."""
    rng = np.random.default_rng(0)
    weights, moments = start[0].copy(), np.array([np.zeros_like(start[1]), start[1]])
    tasks, odds = [], []
    for sources, share in (real, 1 - SIMULATED_SHARE), (simulated, SIMULATED_SHARE):
        tasks += (some := [(source, resource) for source in sources for resource in source.usual if resource in shares])
        odds += [shares[resource] * share / sum(shares[other] for _, other in some) for _, resource in some]
    for step, chosen in enumerate(rng.choice(len(tasks), (steps, 2), p=np.divide(odds, sum(odds)))):
        slopes = [tasks[task][0].gradient(weights, tasks[task][1], rng, BATCH) for task in chosen]
        rate = RATE * min((step + 1) / 100, 1 - step / steps) * (1 if len(shares) > 1 else 0.5)
        adam_step(weights, moments, np.mean(slopes, axis=0), rate)
        weights *= 1 - rate * DECAY
    return np.array([weights, moments[1]])


def fit(real: list[Examples], simulated: list[Examples]) -> Array:
    """All resources together, where run time has most of the data. Then memory and CPU each go on alone."""
    start = np.array([random_weights(np.random.default_rng(0)), np.full(WEIGHTS, 1e-4)], np.float32)
    shared = descend(start, real, simulated, RESOURCE_SHARES, STEPS)
    return np.array(
        [shared, *(descend(shared, real, simulated, {kind: 1}, steps) for kind, steps in OWN_STEPS.items())]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, default=PRIOR)
    args = parser.parse_args()
    np.save(args.output, fit([part for log in args.logs for part in real_examples(log)], simulated_examples()))


if __name__ == "__main__":
    main()
