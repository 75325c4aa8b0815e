"""How a job compares with each of its neighbours, as the numbers that the networks read.

Arrays are laid out (job, neighbour). Amounts are compared as levels: logarithms that are 0 at 0. The constants here
only bring each feature near the range -1 to 1. A change to any feature needs a new prior.
"""

from dataclasses import dataclass

import numpy as np

from loadvane.jobs.estimator import evidence
from loadvane.jobs.estimator.rowwise import (
    agreement,
    crowding,
    first_of,
    fit_line,
    known,
    predecessors,
    recency,
    stacked,
    weighted_mean,
    weighted_spread,
)
from loadvane.jobs.estimator.runs import COMPLETED, CPU, MEMORY, RESOURCE_AT, RUN_TIME, SHORT_RUN, Array, is_short

UNITS = np.array([resource.resolution for resource in RESOURCE_AT])
PAIR_FEATURES, SCALINGS = 58, 3
_INPUT = len(RESOURCE_AT)  # follows the requests among a job's sizes
_LONG_RUN, _DAY = 120, 86_400


def level(amounts: Array, resource: int) -> Array:
    levels: Array = np.log1p(amounts / UNITS[resource])
    return levels


@dataclass
class Case:
    """All that the model reads for one resource, for the jobs at `rows`."""

    rows: Array
    pairs: Array  # (job, feature, neighbour)
    levels: Array  # what each neighbour needed
    usable: Array
    scalings: Array  # (job, kind, neighbour): how much larger the job is, by request, input and CPUs
    request: Array  # a level, or NaN
    overrun: Array  # the most by which any neighbour exceeded its own request, as a difference of levels


class Comparison:
    """Does once the part that is the same for every resource."""

    def __init__(self, jobs: Array, past: Array) -> None:
        self.own = evidence.own_runs(jobs, past, kin := evidence.kinship(jobs, past))
        self.jobs, self.past = evidence.without_untried_cuts(jobs, past, self.own), past
        self.kin = kin if self.jobs is jobs else evidence.kinship(self.jobs, past)
        job = self.jobs[:, None]
        self.same_application = self.kin == evidence.SAME_APPLICATION
        stem, user, group, queue, arguments = (
            agreement(past[name] == job[name], job[name] != 0)
            for name in ("stem", "user", "group", "queue", "arguments")
        )
        shared, either = np.bitwise_count([past["words"] & job["words"], past["words"] | job["words"]])
        overlap = shared / np.maximum(either, 1, dtype=np.float32)
        self._sizes, self._past_sizes = _sizes(job), _sizes(past)
        larger = self._sizes - self._past_sizes
        self._same_size = agreement(np.abs(larger) < 1e-3, ~np.isnan(self._sizes))
        self._larger = known(larger).clip(-8, 8)
        self._same_user = user > 0
        self._twin = self.own & (self._same_size[:_INPUT].min(axis=0) >= 0) & (arguments >= 0) & (queue >= 0)

        own_times = known(evidence.needed(past, RUN_TIME)) * self.own
        self.usual_time = own_times.sum(axis=1) / np.maximum(np.count_nonzero(own_times, axis=1), 1)
        # Nobody sizes a request for a false start, unless the arguments or the input can tell it from a real run.
        unexplained = (job["arguments"] == 0) & np.isnan(job["input_size"])
        self._false_start = is_short(past) & unexplained & (self.usual_time[:, None] > _LONG_RUN)

        timed = (job["timed"] & past["timed"]).astype(np.float32)
        since_submit, since_end = ((job["submit"] - past[name]).astype(np.float32) for name in ("submit", "end"))
        ages = [(np.log1p(since.clip(0, 1e9)) - 9) / 3 * timed for since in (since_submit, since_end)]
        hour = (job["submit"] % _DAY * (2 * np.pi / _DAY)).astype(np.float32)
        mine = self._same_user | self.own
        self._shared = stacked(
            past.shape,
            self.same_application, self._twin, stem, user, group, queue, arguments,
            overlap, np.tanh((overlap - (overlap * self.own).max(axis=1, keepdims=True)) * 5),
            *self._same_size[[RUN_TIME, MEMORY, CPU, _INPUT]],
            *np.sqrt(np.abs(self._larger[[RUN_TIME, MEMORY, CPU, _INPUT]])),
            self._larger[CPU] / 2,
            *ages,
            np.cos(since_submit.clip(0, 1e9) * np.float32(2 * np.pi / _DAY)) * timed,
            recency(mine),
            # Of the job alone.
            np.where(mine, ages[1], 2).min(axis=1, keepdims=True) * job["timed"],
            (first_of(self.own) & (past["status"] != COMPLETED)).any(axis=1, keepdims=True),
            (first_of(mine) & self._twin).any(axis=1, keepdims=True),
            job["generic"], job["timed"], np.sin(hour) * job["timed"], np.cos(hour) * job["timed"],
            known(self._sizes[CPU] - 5) / 3,
        )  # fmt: skip

    def case(self, resource: int) -> Case | None:
        """None if no job has a neighbour that shows its need of this resource."""
        needed = evidence.needed(self.past, resource)
        usable = ~np.isnan(needed) & (self.kin != evidence.UNRELATED) & ~self._false_start
        if RESOURCE_AT[resource].follows_memory_scope:
            usable &= self.past["scope"] == self.jobs["scope"][:, None]
        rows = np.flatnonzero(usable.any(axis=1))
        if not len(rows):
            return None
        levels = level(np.where(usable, needed, 0), resource)
        overrun = (known(levels - self._past_sizes[resource]) * usable).max(axis=1).clip(min=0)
        scalings = self._larger[[resource, _INPUT, CPU]].swapaxes(0, 1)
        if scalings[:, 1].any():
            # Where input size plainly explains an application's need, its runs are first brought to the job's size.
            runs = self.same_application & usable & ~np.isnan(self._past_sizes[_INPUT])
            power, plain = fit_line(-scalings[:, 1], levels, runs)
            levels = (levels + power * scalings[:, 1] * (runs & plain)).clip(0, 50)
            scalings[:, 1] *= ~(runs & plain)
        features = self._of_resource(levels.astype(np.float32), usable, resource, scalings[:, 1])
        pairs = stacked(usable.shape, *features, self._shared)
        parts = pairs, levels, usable, scalings, level(self.jobs["requested"][:, resource], resource), overrun
        return Case(rows, *(parts if len(rows) == len(usable) else (part[rows] for part in parts)))

    def _of_resource(self, value: Array, usable: Array, resource: int, larger_input: Array) -> list[Array]:
        same_request = self._same_user & (self._same_size[resource] > 0)
        groups = np.array([self._twin, self.own, self.same_application, self._same_user, same_request])
        twin, own, application, user, same_request = recency(groups & usable)
        # Rough first weights, so that each neighbour can be seen beside the others.
        rough = 8 * twin + 2 * own + application + 0.3 * user + np.float32(0.02) * usable
        deviation = value - weighted_mean(value, rough**2)
        from_latest = value - np.take_along_axis(value, rough.argmax(axis=1)[:, None], axis=1)
        request = self._sizes[resource]
        over_request, over_its_request = known(value - request), known(value - self._past_sizes[resource])
        series = np.where(twin.sum(axis=1, keepdims=True) > 2.5, twin, own)
        before, latest = predecessors(value, series > 0)
        # Does the application drift or jump about, and does its request or its input explain that?
        spreads = [
            weighted_mean(np.abs(value - before), series),
            weighted_mean(np.abs(deviation), rough**2),
            *weighted_spread(np.array([value, over_its_request, value + larger_input]), own),
        ]
        return [
            twin, own, application, same_request,
            (value - 6) / 3,
            (value < np.log1p(SHORT_RUN - 0.01)) & (RESOURCE_AT[resource].prior == "run_time"),
            evidence.killed(self.past, resource),
            deviation / 2,
            np.sqrt(np.abs(from_latest)),
            np.sqrt(np.abs(before - latest)) * (series > 0),
            np.log(crowding(value, rough) + 0.01) / 2,
            over_request / 3, np.tanh(over_request * 8), np.tanh(over_its_request * 2),
            self._larger[resource] / 2, self._same_size[resource],
            # Of the job alone.
            *np.log(np.array(spreads) + 0.02) / 2,
            *(np.log1p(among.sum(axis=1, keepdims=True)) - 1 for among in (twin, application)),
            np.isnan(request), known(request - 8) / 2,
            weighted_mean(self._larger[resource], rough**2),
            *(np.array(RESOURCE_AT[resource].prior == name) for name in ("memory", "cpu")),
        ]  # fmt: skip


def _sizes(runs: Array) -> Array:
    """The levels of the requests and of the input, on the first axis."""
    sizes = np.empty((_INPUT + 1, *runs.shape), np.float32)
    for resource, unit in enumerate(UNITS):
        sizes[resource] = runs["requested"][..., resource] / unit
    sizes[_INPUT] = runs["input_size"]
    return np.log1p(sizes, out=sizes)
