"""The model's inputs: how a job compares with each of its neighbours.

Arrays are laid out (job, neighbour), newest neighbour first. An amount is compared as its level,
log(1 + amount / resolution). The constants here only bring each feature near the range -1 to 1. A change to any
feature needs a new prior: see training/job_prior.
"""

from typing import NamedTuple

import numpy as np

from loadvane.common.units import DAY
from loadvane.jobs.estimator.neighbours import SAME_APPLICATION, UNRELATED, own_runs, relations
from loadvane.jobs.estimator.runs import (
    COMPLETED,
    CPU,
    MEMORY,
    RESOURCE_AT,
    RUN,
    RUN_TIME,
    SHORT_RUN,
    Array,
    is_short,
    killed,
    needed,
)

RESOLUTIONS = np.array([resource.resolution for resource in RESOURCE_AT])
SCALINGS = "request", "input", "cpus"
_INPUT = len(RESOURCE_AT)  # a job's sizes are its requests, and then its input
_SIZES = {"time_request": RUN_TIME, "memory_request": MEMORY, "cpus": CPU, "input": _INPUT}
_LONG_RUN = 120
_CUT, _TRIALS, _ALIKE_RUNS, _FEW_RUNS = 1.5, 10, 5, 3
_BINS, _BURST = 256, 600


def level(amounts: Array, resource: int) -> Array:
    levels: Array = np.log1p(amounts / RESOLUTIONS[resource])
    return levels


class ModelInputs(NamedTuple):
    """All that the model reads for one resource, for the jobs at `rows`."""

    rows: Array
    features: Array  # (job, feature, neighbour)
    job_features: Array  # (job, feature)
    levels: Array  # what each neighbour needed
    usable: Array  # whether it shows that
    scalings: Array  # (job, SCALINGS, neighbour): how much larger the job is, as a difference of levels
    request: Array  # the job's own, as a level, or NaN
    overrun: Array  # the most by which any neighbour exceeded its own request, as a difference of levels


class NeighbourFeatures:
    """Jobs beside their neighbours, `past`. The features that all resources share are computed once."""

    def __init__(self, jobs: Array, past: Array) -> None:
        self.own = own_runs(jobs, past, relation := relations(jobs, past))
        self.jobs, self.past = _without_untried_cuts(jobs, past, self.own), past
        self._relation = relation if self.jobs is jobs else relations(self.jobs, past)
        self.same_application = self._relation == SAME_APPLICATION
        job = self.jobs[:, None]
        same = {
            f"same_{name}": _agreement(past[name] == job[name], job[name] != 0)
            for name in ("stem", "user", "group", "queue", "arguments")
        }
        self._sizes, self._past_sizes = _sizes(job), _sizes(past)
        larger = self._sizes - self._past_sizes
        self._same_size = _agreement(np.abs(larger) < 1e-3, ~np.isnan(self._sizes))
        self._larger = _or_zero(larger).clip(-8, 8)
        self._same_user = same["same_user"] > 0
        self._mine = self._same_user | self.own
        same_requests = self._same_size[:_INPUT].min(axis=0) >= 0
        self.twin = self.own & same_requests & (same["same_arguments"] >= 0) & (same["same_queue"] >= 0)

        own_times = _or_zero(needed(past, RUN_TIME)) * self.own
        self.usual_time = own_times.sum(axis=1) / np.maximum(np.count_nonzero(own_times, axis=1), 1)
        # Nobody sizes a request for a false start, unless the arguments or the input can tell it from a real run.
        unexplained = (job["arguments"] == 0) & np.isnan(job["input_size"])
        self._false_start = is_short(past) & unexplained & (self.usual_time[:, None] > _LONG_RUN)

        # A very short run spends its time starting up, so only a repeat of it uses as few cores.
        long_runs = np.count_nonzero(own_times >= SHORT_RUN, axis=1)
        mostly_long = (long_runs >= _FEW_RUNS) & (self.usual_time >= SHORT_RUN)
        self._start_up = is_short(past) & (same["same_arguments"] <= 0) & mostly_long[:, None]

        self._shared = {"same_application": self.same_application, "twin": self.twin} | same
        self._shared |= self._of_any_resource() | self._of_times()
        self.names: tuple[str, ...] = ()  # of the features that `inputs` gave

    def inputs(self, resource: int) -> ModelInputs | None:
        """None if no job has a neighbour that shows its need of this resource."""
        if np.isnan(needs := needed(self.past, resource)).all():
            return None
        usable = ~np.isnan(needs) & (self._relation != UNRELATED) & ~self._false_start
        if RESOURCE_AT[resource].follows_memory_scope:
            usable &= self.past["scope"] == self.jobs["scope"][:, None]
        if RESOURCE_AT[resource].prior == "cpu":
            usable &= ~(self._start_up & (usable & self.own & ~self._start_up).any(axis=1, keepdims=True))
        rows = np.flatnonzero(usable.any(axis=1))
        if not len(rows):
            return None
        levels = level(np.where(usable, needs, 0), resource)
        overrun = (_or_zero(levels - self._past_sizes[resource]) * usable).max(axis=1).clip(min=0)
        scalings = self._larger[[resource, _INPUT, CPU]].swapaxes(0, 1)
        larger_input = scalings[:, SCALINGS.index("input")]
        if larger_input.any():
            # Where input size plainly explains an application's need, its runs are first brought to the job's size.
            runs = self.same_application & usable & ~np.isnan(self._past_sizes[_INPUT])
            power, fits = _fit_line(-larger_input, levels, runs)
            levels = (levels + power * larger_input * (runs & fits)).clip(0, 50)
            larger_input *= ~(runs & fits)
        named = self._of_resource(levels.astype(np.float32), usable, resource, larger_input) | self._shared
        self.names = tuple(named)
        of_neighbours, of_job = ([named[name] for name in names] for names in _by_subject(self.names))
        features = _stack(usable.shape, of_neighbours), _stack((len(usable), 1), of_job)[..., 0]
        parts = *features, levels, usable, scalings, level(self.jobs["requested"][:, resource], resource), overrun
        return ModelInputs(rows, *(parts if len(rows) == len(usable) else (part[rows] for part in parts)))

    def _of_any_resource(self) -> dict[str, Array]:
        job, past, mine = self.jobs[:, None], self.past, self._mine
        both, either = np.bitwise_count([past["words"] & job["words"], past["words"] | job["words"]])
        overlap = both / np.maximum(either, 1, dtype=np.float32)
        failed, own = past["status"] != COMPLETED, _recency(self.own)
        # A run that was idle, or far shorter than the others, probably went wrong.
        duration = np.log1p(_or_zero(past["used"][..., RUN_TIME]), dtype=np.float32)
        busy = (past["used"][..., CPU] / np.maximum(past["cpus"], 1)).clip(max=1.5).astype(np.float32)
        measured, busy = ~np.isnan(busy), _or_zero(busy)
        return {
            "argument_overlap": overlap,
            "argument_overlap_below_best": np.tanh((overlap - (overlap * self.own).max(axis=1, keepdims=True)) * 5),
            **{f"same_{name}": self._same_size[size] for name, size in _SIZES.items()},
            **{f"distance_in_{name}": np.sqrt(np.abs(self._larger[size])) for name, size in _SIZES.items()},
            "more_cpus": self._larger[CPU] / 2,
            "user_recency": _recency(mine),
            "busier": (busy - weighted_mean(busy, own * measured)) * measured * 3,
            "longer": (duration - weighted_mean(duration, own)) / 2,
            "follows_failure": failed.take(predecessors(mine)) & mine,
            "job_follows_failure": (_first_of(self.own) & failed).any(axis=1, keepdims=True),
            "job_follows_twin": (_first_of(mine) & self.twin).any(axis=1, keepdims=True),
            "job_has_generic_name": job["generic"],
            "job_cpus": _or_zero(self._sizes[CPU] - 5) / 3,
        }

    def _of_times(self) -> dict[str, Array]:
        job, past, mine = self.jobs[:, None], self.past, self._mine
        known, timed = past["timed"].astype(np.float32), (job["timed"] & past["timed"]).astype(np.float32)
        since = {name: (job["submit"] - past[name]).astype(np.float32).clip(0, 1e9) for name in ("submit", "end")}
        age, idle = ((np.log1p(seconds) - 9) / 3 for seconds in since.values())
        turn = since["submit"] * np.float32(2 * np.pi / DAY)
        same_hour, later_hour = np.cos(turn) * timed, np.sin(turn) * timed
        hour = (job["submit"] % DAY * (2 * np.pi / DAY)).astype(np.float32)
        # These compare the neighbours with each other, so they need no time of the job's.
        latest_submit = np.where(self.own, since["submit"], 1e9).min(axis=1, keepdims=True)
        after_latest = since["submit"] - latest_submit
        burst = _totals((np.abs(after_latest) / _BURST + 0.5).astype(np.intp) % _BINS, mine)
        pause = since["end"].take(predecessors(mine)) - since["submit"]
        return {
            "age_of_submit": age * timed,
            "age_of_end": idle * timed,
            "age_over_latest": (age - (np.log1p(latest_submit) - 9) / 3).clip(-1, 3) * timed,
            "same_time_of_day": same_hour,
            "near_time_of_day": np.exp(8 * (same_hour - 1)) * timed,
            "later_time_of_day": later_hour,
            "burst": np.log1p(burst) * mine * known,
            "pause_before": np.arcsinh(pause / 60) / 4 * mine * known,
            "job_user_idle_time": np.where(mine, idle, 2).min(axis=1, keepdims=True) * job["timed"],
            "job_twin_idle_time": np.where(self.twin, idle, 2).min(axis=1, keepdims=True) * job["timed"],
            "job_has_times": job["timed"],
            "job_hour_sine": np.sin(hour) * job["timed"],
            "job_hour_cosine": np.cos(hour) * job["timed"],
            # Against the user's usual hour, which means the same in every time zone.
            "job_usual_hour": weighted_mean(same_hour, mine) * 2,
            "job_later_hour": weighted_mean(later_hour, mine) * 2,
        }

    def _of_resource(self, value: Array, usable: Array, resource: int, larger_input: Array) -> dict[str, Array]:
        same_request = self._same_user & (self._same_size[resource] > 0)
        groups = np.array([self.twin, self.own, self.same_application, self._same_user, same_request])
        twin, own, application, user, same_request = _recency(groups & usable)
        # Fixed weights, only to compare each neighbour with the likeliest ones.
        rough = 8 * twin + 2 * own + application + 0.3 * user + np.float32(0.02) * usable
        deviation = value - weighted_mean(value, rough**2)
        closest = np.take_along_axis(value, rough.argmax(axis=1)[:, None], axis=1)
        request, prior = self._sizes[resource], RESOURCE_AT[resource].prior
        over_request, over_its_request = _or_zero(value - request), _or_zero(value - self._past_sizes[resource])
        series = np.where(twin.sum(axis=1, keepdims=True) > 2.5, twin, own)
        before = value.take(predecessors(series > 0))
        latest = np.take_along_axis(value, series.argmax(axis=1)[:, None], axis=1)
        # These show whether the application drifts or jumps, and whether its request or its input explains that.
        spreads = {
            "job_step_between_runs": weighted_mean(np.abs(value - before), series),
            "job_spread": weighted_mean(np.abs(deviation), rough**2),
            "job_own_spread": _weighted_spread(value, own),
            "job_own_spread_given_request": _weighted_spread(over_its_request, own),
            "job_own_spread_given_input": _weighted_spread(value + larger_input, own),
        }
        return {
            "twin_recency": twin,
            "own_recency": own,
            "application_recency": application,
            "same_request_recency": same_request,
            "level": (value - 6) / 3,
            "very_short": (value < np.log1p(SHORT_RUN - 0.01)) & (prior == "run_time"),
            "killed": killed(self.past, resource),
            "deviation": deviation / 2,
            "distance_from_closest": np.sqrt(np.abs(value - closest)),
            "predecessor_distance_from_latest": np.sqrt(np.abs(before - latest)) * (series > 0),
            **_densities(value, rough, 4 * twin**3 + own**3),
            "over_request": over_request / 3,
            "over_request_sign": np.tanh(over_request * 8),
            "over_its_own_request": np.tanh(over_its_request * 2),
            "larger_request": self._larger[resource] / 2,
            "same_request": self._same_size[resource],
            **{name: np.log(spread + 0.02) / 2 for name, spread in spreads.items()},
            "job_twins": np.log1p(twin.sum(axis=1, keepdims=True)) - 1,
            "job_application_runs": np.log1p(application.sum(axis=1, keepdims=True)) - 1,
            "job_has_no_request": np.isnan(request),
            "job_request": _or_zero(request - 8) / 2,
            "job_larger_request": weighted_mean(self._larger[resource], rough**2),
            "job_request_rank": weighted_mean(np.sign(self._larger[resource]), usable),
            "job_runs_on_same_cpus": np.log1p((own * (self._same_size[CPU] > 0)).sum(axis=1, keepdims=True)) - 1,
            "job_resource_is_memory": np.array(prior == "memory"),
            "job_resource_is_cpu": np.array(prior == "cpu"),
        }


def feature_names() -> tuple[list[str], list[str]]:
    """Those of a neighbour and those of the job, in the order that the model reads them."""
    run = np.zeros(1, RUN)
    run["number"] = 1
    (features := NeighbourFeatures(run, run[None])).inputs(RUN_TIME)
    return _by_subject(features.names)


def _by_subject(names: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """A name that starts with `job_` has one value for all of a job's neighbours."""
    return [name for name in names if not name.startswith("job_")], [name for name in names if name.startswith("job_")]


def _without_untried_cuts(jobs: Array, past: Array, own: Array) -> Array:
    """The jobs, less the requests that are far below their application's usual ones for no sign of a smaller job.

    A lower request usually means a smaller job. But one that is still enough for 80% of the past runs may only be
    our own advice, applied. So may one that is near runs that were all alike. These are ignored until runs have
    tried them.
    """
    own = own & ~is_short(past)
    higher = (past["requested"] > _CUT * jobs["requested"][:, None]) & own[..., None]
    counts = higher.sum(axis=1)
    tried = own.sum(axis=1)[:, None] - counts
    if not (untried := (tried < _TRIALS) & (tried < counts)).any():
        return jobs
    jobs = jobs.copy()
    for row, resource in np.argwhere(untried).tolist():
        needs = np.sort(needed(past[row, own[row]], resource))
        if count := np.count_nonzero(~np.isnan(needs)):
            low, high = needs[count // 5], needs[count * 4 // 5]
            alike = RESOURCE_AT[resource].kill_status and count >= _ALIKE_RUNS and high < 1.5 * low
            if jobs["requested"][row, resource] >= (0.8 * low if alike else high):
                jobs["requested"][row, resource] = np.nan
    return jobs


def _sizes(runs: Array) -> Array:
    """The levels of the requests and of the input, on the first axis."""
    sizes = np.empty((_INPUT + 1, *runs.shape), np.float32)
    for resource, resolution in enumerate(RESOLUTIONS):
        sizes[resource] = runs["requested"][..., resource] / resolution
    sizes[_INPUT] = runs["input_size"]
    return np.log1p(sizes, out=sizes)


def _stack(shape: tuple[int, ...], features: list[Array]) -> Array:
    stack = np.empty((shape[0], len(features), shape[1]), np.float32)
    for index, feature in enumerate(features):
        stack[:, index] = feature
    return stack


def _agreement(same: Array, known: Array) -> Array:
    """1 for the same, -1 for different, and 0 where the job does not say."""
    signs: Array = (same * np.float32(2) - 1) * known
    return signs


def _or_zero(values: Array) -> Array:
    return np.where(np.isnan(values), 0, values)


def _first_of(among: Array) -> Array:
    first: Array = among & (np.arange(among.shape[1]) == among.argmax(axis=1)[:, None])
    return first


def _recency(among: Array) -> Array:
    """1 for the newest of some neighbours, falling slowly for older ones, and 0 for the rest."""
    weights: Array = among / np.sqrt(np.maximum(among.cumsum(axis=-1, dtype=np.uint8), 1, dtype=np.float32))
    return weights


def weighted_mean(values: Array, weights: Array) -> Array:
    mean: Array = (np.vecdot(values, weights) / (np.add.reduce(weights, axis=-1) + 1e-9))[..., None]
    return mean


def _weighted_spread(values: Array, weights: Array) -> Array:
    return weighted_mean(np.abs(values - weighted_mean(values, weights)), weights)


def _fit_line(x: Array, y: Array, among: Array) -> tuple[Array, Array]:
    """The least-squares slope through some neighbours, and whether five or more of them keep close to that line."""
    x, y = x - weighted_mean(x, among), y - weighted_mean(y, among)
    xx, xy, yy = (weighted_mean(product, among) for product in (x * x, x * y, y * y))
    fits = (among.sum(axis=1, keepdims=True) >= 5) & (xx > 0.01) & (xy > 0.9 * np.sqrt(xx * yy))
    return (xy / (xx + 1e-9)).clip(0, 3), fits


def predecessors(series: Array) -> Array:
    """The flat index of the neighbour that came before each one in a series. The oldest has its own."""
    places = np.arange(series.shape[1], dtype=np.int8)
    marked = np.where(series, places, len(places))
    onward = np.minimum.accumulate(marked[:, ::-1], axis=1)[:, ::-1]
    older = np.column_stack([onward[:, 1:], np.full(len(series), len(places))])
    return np.where(older < len(places), older, places) + np.arange(len(series))[:, None] * len(places)


def _histogram(bins: Array, weights: Array) -> tuple[Array, Array]:
    """Each job's total weight in each bin, and the flat index of each neighbour's bin in that."""
    places = bins + np.arange(len(bins))[:, None] * _BINS
    totals = np.bincount(places.ravel(), weights.ravel(), len(bins) * _BINS)
    return totals.astype(np.float32).reshape(-1, _BINS), places


def _totals(bins: Array, weights: Array) -> Array:
    """The weight in each neighbour's bin."""
    totals, places = _histogram(bins, weights)
    return totals.take(places)


def _densities(values: Array, weights: Array, recent: Array) -> dict[str, Array]:
    """How much weight lies within about 2%, 10% and 30% of each value, and below it."""
    total = weights.sum(axis=1, keepdims=True) + 1e-9
    totals, places = _histogram((values * 12).astype(np.intp).clip(1, _BINS - 2), weights)
    here, below = totals.take(places), totals.cumsum(axis=1).take(places)
    others_alike = _totals((values * 30).astype(np.intp) % _BINS, weights) - weights
    latest, wide = _histogram((values * 4).astype(np.intp).clip(1, _BINS - 2), recent)
    return {
        "repeats": np.log(np.abs(others_alike) / total + 0.01) / 2 + 1,
        "density": np.log(_smoothed(totals, places) + 0.01) / 2,
        "recent_density": _smoothed(latest, wide) / (recent.sum(axis=1, keepdims=True) + 1e-9) * 3,
        "rank": (below - here / 2) / total * 4 - 2,
    }


def _smoothed(totals: Array, places: Array) -> Array:
    nearby: Array = totals.take(places) + 0.5 * (totals.take(places - 1) + totals.take(places + 1))
    return nearby
