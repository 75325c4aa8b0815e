"""The one estimator behind the sidecar, the advice and the backtest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b

import msgspec
import numpy as np

from loadvane.common.errors import DamagedStateError, InputError
from loadvane.jobs.estimator import neighbours
from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.estimator.auto import AutoEstimator
from loadvane.jobs.estimator.explain import blank_answers, explain
from loadvane.jobs.estimator.model import load_prior
from loadvane.jobs.estimator.runs import COMPLETED, RUN, SCALED_BY_SPEED, STATUSES, Array, as_runs, in_order_of_ending
from loadvane.jobs.estimator.scores import ScoreTotals
from loadvane.jobs.estimator.simple_methods import counts_for_simple_methods, learn_simple_methods, simple_estimates
from loadvane.jobs.estimator.store import PROGRESS_KEY, MemoryRunStore, RunStore
from loadvane.jobs.record import Job
from loadvane.jobs.resources import RESOURCES, resource_facts
from loadvane.jobs.settings import HIGHEST_MISS_RATE, LOWEST_MISS_RATE, METHODS, EstimateSettings

Advance = Callable[[int], None]
_REVISION = 2  # raise it for a change in what is stored that `layout` cannot see
_CHUNK, _ANSWERS_AT_ONCE = 2048, 128
_AUTO, _MEDIAN, _MAX = map(METHODS.index, ("auto", "median", "max"))


class _EstimatorProgress(msgspec.Struct, array_like=True):
    learned: int = 0
    clock: float = 0  # the latest end
    totals: bytes = ScoreTotals().totals.tobytes()


@dataclass
class Replay:
    """What would have been said of each job at its submission. Axes are job, resource and method; NaN is none."""

    jobs: list[Job]
    used: Array
    requested: Array
    estimates: Array
    chosen: Array  # the estimate of the method that the settings choose
    upper: Array


@cache
def layout() -> str:
    """Changes whenever what a store holds would be read differently. A history then learns its jobs afresh."""
    probes = [
        Job(application="probe_001", user="u", group="g", queue="q", arguments=("a",), status=status, run_time=run_time,
            memory=2**30, cpu_time=9, cpus=8, tasks=4, nodes=2, requested_time=900, requested_memory=2**32,
            end_time=1e9)
        for status in STATUSES
        for run_time in (1, 600)
    ]  # fmt: skip
    runs = as_runs(probes, EstimateSettings(), 512, 0)
    parts = (
        _REVISION,
        runs.dtype.descr,
        [runs[name].tolist() for name in RUN.names or ()],
        neighbours.index_keys(runs).tolist(),
        ScoreTotals.SHAPE,
        METHODS,
        [(name, facts | {"title": ""}) for name, facts in resource_facts().items()],
    )
    return blake2b(repr(parts).encode() + load_prior().tobytes(), digest_size=8).hexdigest()


class Estimator:
    def __init__(
        self, settings: EstimateSettings | None = None, store: RunStore | None = None, prior: Array | None = None
    ) -> None:
        self.settings = settings or EstimateSettings()
        self.store = store or MemoryRunStore()
        prior = load_prior() if prior is None else prior
        try:
            self._progress = self._saved_progress()
            self.scores = ScoreTotals(np.frombuffer(self._progress.totals, "<f8").reshape(ScoreTotals.SHAPE))
            self._auto = AutoEstimator(self.store, prior)
        except (msgspec.DecodeError, ValueError) as error:
            raise DamagedStateError(f"the estimator's saved state is damaged: {error}") from error

    @property
    def learned(self) -> int:
        return self._progress.learned

    def _saved_progress(self) -> _EstimatorProgress:
        saved = self.store.get(PROGRESS_KEY)
        return _EstimatorProgress() if saved is None else msgspec.msgpack.decode(saved, type=_EstimatorProgress)

    def learn(self, jobs: Iterable[Job], advance: Advance | None = None) -> Replay:
        """Score finished jobs against what was known at their submission, and learn them. `advance` shows progress."""
        ordered = in_order_of_ending(jobs)
        used, requested, chosen, upper = np.empty((4, len(ordered), len(RESOURCES)))
        estimates = np.empty((len(ordered), len(RESOURCES), len(METHODS)))
        for part, runs, auto in self._learn_chunks(ordered, advance, every=True):
            estimates[part], upper[part] = self._all_methods(runs, *auto)
            used[part], requested[part] = _on_own_node(runs, runs["used"]), _on_own_node(runs, runs["requested"])
            chosen[part] = self._choose(ordered[part], estimates[part])
            scored = np.where((runs["status"] == COMPLETED)[:, None], used[part], np.nan)
            comparable = counts_for_simple_methods(runs, self.settings)
            self.scores.add(scored, comparable, estimates[part], upper[part], requested[part])
        return Replay(ordered, used, requested, estimates, chosen, upper)

    def learn_unscored(self, jobs: Iterable[Job], advance: Advance | None = None) -> None:
        """Quicker than `learn`, and leads to the same answers."""
        for _ in self._learn_chunks(in_order_of_ending(jobs), advance, every=False):
            pass

    def _learn_chunks(
        self, jobs: list[Job], advance: Advance | None, every: bool
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Each part once it is learned, with its runs and what `auto` said of them. It is saved after the yield."""
        progress = self._progress
        for start in range(0, len(jobs), _CHUNK):
            part = slice(start, start + _CHUNK)
            runs = as_runs(jobs[part], self.settings, progress.learned + 1, progress.clock)
            self.store.add(runs, neighbours.index_keys(runs))
            learn_simple_methods(self.store, runs, self.settings)
            yield part, runs, self._auto.learn(runs, self.settings.miss_rate, progress.clock, every)
            progress.learned += len(runs)
            progress.clock = max(progress.clock, float(runs["end"].max()))
            progress.totals = self.scores.totals.astype("<f8").tobytes()
            self.store.put(PROGRESS_KEY, msgspec.msgpack.encode(progress))
            if advance:
                advance(len(runs))

    def estimate(self, job: Job, miss_rate: float | None = None) -> Answer:
        """What a job that is yet to run will need. Only its application must be known."""
        return self._estimate([job], miss_rate)[0]

    def estimate_each(self, jobs: Sequence[Job], miss_rate: float | None = None) -> list[Answer]:
        """The same for many jobs, several times faster than one by one."""
        batches = (jobs[first : first + _ANSWERS_AT_ONCE] for first in range(0, len(jobs), _ANSWERS_AT_ONCE))
        return [answer for batch in batches for answer in self._estimate(batch, miss_rate)]

    def _estimate(self, jobs: Sequence[Job], miss_rate: float | None) -> list[Answer]:
        miss_rate = self.settings.miss_rate if miss_rate is None else miss_rate
        if not LOWEST_MISS_RATE <= miss_rate <= HIGHEST_MISS_RATE:
            raise InputError(f"the miss rate must be from {LOWEST_MISS_RATE} to {HIGHEST_MISS_RATE}, not {miss_rate:g}")
        progress = self._saved_progress()  # read afresh, since another connection may be the one that learns
        runs = as_runs(jobs, self.settings, 0, progress.clock)
        # Without a time a job comes right after all that were learned, so that its answer does not depend on the clock.
        untimed, runs["number"] = runs["timed"] == 0, progress.learned + 1
        runs["submit"][untimed] = runs["end"][untimed] = progress.clock
        answers = blank_answers(self.store, jobs, runs, miss_rate)
        past = neighbours.fetch_neighbours(self.store, runs)
        estimates, upper = self._all_methods(runs, *self._auto.estimate(runs, past, miss_rate))
        chosen, given = self._choose(jobs, estimates), _on_own_node(runs, runs["requested"])
        for row, answer in enumerate(answers):
            run, its_past = runs[row : row + 1], past[row : row + 1]
            relation = neighbours.relations(run, its_past)
            for index, resource in enumerate(RESOURCES):
                method = self.settings.method_for(answer.application, resource)
                figures = float(chosen[row, index]), float(upper[row, index])
                need = explain(run, its_past, relation, index, method, *figures, self.settings.min_runs)
                need.given = None if np.isnan(given[row, index]) else float(given[row, index])
                if need.basis != "none" or need.given:
                    answer.needs[resource] = need
        return answers

    def _all_methods(self, runs: Array, auto: Array, upper: Array) -> tuple[Array, Array]:
        estimates = np.dstack([auto, simple_estimates(self.store, runs)])
        # Where no recent run recorded a resource, older ones may have.
        unseen = np.isnan(auto) & (runs["generic"] == 0)[:, None]
        estimates[unseen, _AUTO], upper[unseen] = estimates[unseen, _MEDIAN], estimates[unseen, _MAX]
        return _on_own_node(runs, estimates), _on_own_node(runs, upper)

    def _choose(self, jobs: Sequence[Job], estimates: Array) -> Array:
        methods = {
            name: [METHODS.index(self.settings.method_for(name, resource)) for resource in RESOURCES]
            for name in {job.application for job in jobs}
        }
        columns = np.array([methods[job.application] for job in jobs])
        return np.take_along_axis(estimates, columns[..., None], axis=2)[..., 0]


def _on_own_node(runs: Array, amounts: Array) -> Array:
    """Scale run times from a node of speed 1 to each run's own."""
    scaled = amounts.astype(float)
    scaled[:, SCALED_BY_SPEED] = (scaled[:, SCALED_BY_SPEED].T / runs["speed"]).T
    return scaled
