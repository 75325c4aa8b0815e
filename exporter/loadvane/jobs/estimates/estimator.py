"""The one estimator behind the sidecar, the advice and the backtest."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np

from loadvane.common.errors import InputError
from loadvane.jobs.estimates.answer import Answer
from loadvane.jobs.estimates.auto import Auto
from loadvane.jobs.estimates.explain import explain
from loadvane.jobs.estimates.neighbours import APPLICATION, OWN, STEM, USER, find_neighbours, keys_of
from loadvane.jobs.estimates.paper import counts_for_paper, learn_paper, paper_estimates
from loadvane.jobs.estimates.runs import COMPLETED, RUN_TIME, SCOPES, Array, as_runs, in_order_of_ending
from loadvane.jobs.estimates.scores import Scores
from loadvane.jobs.estimates.store import MemoryStore, Store
from loadvane.jobs.record import RESOURCES, Job
from loadvane.jobs.settings import HIGHEST_MISS_RATE, LOWEST_MISS_RATE, METHODS, EstimateSettings

_PROGRESS_KEY = 2  # keys that come from labels are odd
_CHUNK = 4096
# The next run is taken to come this long after the last one ended, so that an answer does not depend on the clock.
_NEXT_RUN_AFTER = 600


class _Progress(msgspec.Struct, array_like=True):
    learned: int = 0
    clock: float = 0
    totals: bytes = Scores().totals.tobytes()


@dataclass
class Replay:
    """What would have been said of each job at its submission. Axes are job, resource and method; NaN is none."""

    jobs: list[Job]
    used: Array
    requested: Array
    estimates: Array
    chosen: Array  # the estimate of the method that the settings choose
    upper: Array


class Estimator:
    def __init__(self, settings: EstimateSettings | None = None, store: Store | None = None) -> None:
        self.settings = settings or EstimateSettings()
        self.store = store or MemoryStore()
        try:
            self._progress = self._saved_progress()
            self.scores = Scores(np.frombuffer(self._progress.totals, "<f8").reshape(Scores.SHAPE))
            self._auto = Auto(self.store)
        except (msgspec.DecodeError, ValueError) as error:
            raise InputError(f"the estimator's saved state is damaged ({error}); move it away to start anew") from error

    def _saved_progress(self) -> _Progress:
        saved = self.store.get(_PROGRESS_KEY)
        return _Progress() if saved is None else msgspec.msgpack.decode(saved, type=_Progress)

    def learn(self, jobs: Iterable[Job]) -> Replay:
        """Score finished jobs against what was known at their submission, and learn from them."""
        ordered = in_order_of_ending(jobs)
        used, requested, chosen, upper = np.empty((4, len(ordered), len(RESOURCES)))
        estimates = np.empty((len(ordered), len(RESOURCES), len(METHODS)))
        progress = self._progress
        for start in range(0, len(ordered), _CHUNK):
            part = slice(start, start + _CHUNK)
            runs = as_runs(ordered[part], self.settings, progress.learned + 1, progress.clock)
            self.store.add(runs, keys_of(runs))
            learn_paper(self.store, runs, self.settings)
            middle, high = self._auto.estimate(runs, find_neighbours(self.store, runs), self.settings.miss_rate)
            estimates[part], upper[part] = self._all_methods(runs, middle), _on_own_node(runs, high)
            used[part], requested[part] = _on_own_node(runs, runs["used"]), _on_own_node(runs, runs["requested"])
            chosen[part] = self._choose(ordered[part], estimates[part])
            scored = np.where((runs["status"] == COMPLETED)[:, None], used[part], np.nan)
            self.scores.add(
                scored, counts_for_paper(runs, self.settings), estimates[part], upper[part], requested[part]
            )
            progress.learned += len(runs)
            progress.clock = max(progress.clock, float(runs["end"].max()))
            progress.totals = self.scores.totals.astype("<f8").tobytes()
            self.store.put(_PROGRESS_KEY, msgspec.msgpack.encode(progress))
        return Replay(ordered, used, requested, estimates, chosen, upper)

    def estimate(self, job: Job, miss_rate: float | None = None) -> Answer:
        """What a job that is yet to run will need. Only its application must be known."""
        miss_rate = self.settings.miss_rate if miss_rate is None else miss_rate
        if not LOWEST_MISS_RATE <= miss_rate <= HIGHEST_MISS_RATE:
            raise InputError(f"the miss rate must be from {LOWEST_MISS_RATE} to {HIGHEST_MISS_RATE}, not {miss_rate:g}")
        answer = self._shape(job, miss_rate)
        run = self._next_run(msgspec.structs.replace(job, memory_scope=answer.memory_scope, tasks=answer.tasks))
        past = find_neighbours(self.store, run)
        middle, high = self._auto.estimate(run, past, miss_rate)
        chosen, upper = self._choose([job], self._all_methods(run, middle))[0], _on_own_node(run, high)[0]
        given = _on_own_node(run, run["requested"])[0]
        for index, resource in enumerate(RESOURCES):
            method = self.settings.method_for(job.application, resource)
            need = explain(run, past, index, method, float(chosen[index]), float(upper[index]), self.settings.min_runs)
            need.given = None if np.isnan(given[index]) else float(given[index])
            need.request = need.given or need.upper
            if need.basis != "none" or need.given:
                answer.needs[resource] = need
        return answer

    def runs(self, application: str, user: str | None = None) -> int:
        """How many runs of an application the history holds, by anyone or by one user."""
        keys = keys_of(as_runs([Job(application=application, user=user)], self.settings, 0, 0))[0]
        return self.store.count(int(keys[APPLICATION if user is None else OWN]))

    def _next_run(self, job: Job) -> Array:
        # Read afresh, since another connection may be the one that learns.
        progress = self._saved_progress()
        run = as_runs([job], self.settings, progress.learned + 1, progress.clock)
        run["submit"] = run["end"] = progress.clock + _NEXT_RUN_AFTER
        run["timed"] = progress.clock > 0
        return run

    def _shape(self, job: Job, miss_rate: float) -> Answer:
        """An answer with no needs yet. What the job leaves unsaid of its shape comes from its closest kin."""
        keys = keys_of(as_runs([job], self.settings, 0, 0))[0].tolist()
        kin = (self.store.recent(keys[kind], (np.inf, 0), 1) for kind in (OWN, APPLICATION, STEM, USER, -1))
        latest = self.store.runs(np.array(next(filter(None, kin), [0])))[0]
        return Answer(
            application=job.application,
            miss_rate=miss_rate,
            runs=self.store.count(keys[APPLICATION]),
            user_runs=self.store.count(keys[OWN]),
            cpus=job.cpus or int(latest["cpus"]) or None,
            tasks=job.tasks or int(latest["tasks"]) or None,
            nodes=job.nodes or int(latest["nodes"]) or None,
            memory_scope=SCOPES[latest["scope"]],
        )

    def _all_methods(self, runs: Array, auto: Array) -> Array:
        return _on_own_node(runs, np.dstack([auto, paper_estimates(self.store, runs)]))

    def _choose(self, jobs: list[Job], estimates: Array) -> Array:
        methods = {
            name: [METHODS.index(self.settings.method_for(name, resource)) for resource in RESOURCES]
            for name in {job.application for job in jobs}
        }
        columns = np.array([methods[job.application] for job in jobs])
        return np.take_along_axis(estimates, columns[..., None], axis=2)[..., 0]


def _on_own_node(runs: Array, amounts: Array) -> Array:
    """Scale run times from a node of speed 1 to each run's own."""
    scaled = amounts.astype(float)
    scaled[:, RUN_TIME] = (scaled[:, RUN_TIME].T / runs["speed"]).T
    return scaled
