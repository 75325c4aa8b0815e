"""What the runs' limits prove: which were too little, and which were enough. Runs are newest first."""

import math
from typing import NamedTuple

import numpy as np

from loadvane.jobs.advice.precedents import ENOUGH
from loadvane.jobs.estimator.neighbours import KILL_HEADROOM
from loadvane.jobs.estimator.runs import COMPLETED, MEMORY, RUN_TIME, TIMEOUT, Array, killed

_AFTER_ONE_KILL, _AFTER_MORE_KILLS = 2, 4
_SHARED_PAGES = 1.1  # they count for each process, so memory can seem this far above a limit that held


class Kills(NamedTuple):
    limit: float  # the largest at which a run was killed: 0 if none was, and NaN if the log does not have it
    unanswered: bool  # no run has completed with more since
    least_request: float  # that these kills allow


def kills_in(runs: Array, older: Array, resource: int, amounts: Array) -> Kills:
    """`amounts` are from `amounts_of`, perhaps scaled to another layout."""
    kills, completed, limits = killed(runs, resource), ran_through(runs, resource), _limits(runs, resource)
    limit = float(amounts[kills].max(initial=0))
    # Tasks of the same array may complete later at the same limit, which does not show that the limit is enough.
    completed_with = np.maximum.accumulate(np.where(completed, limits, 0))
    unanswered = kills & (completed_with <= limits) & (completed_with < math.inf)
    if not unanswered.any():
        return Kills(limit, False, limit * KILL_HEADROOM)
    least = limit * (_AFTER_ONE_KILL if len(np.unique(limits[unanswered])) == 1 else _AFTER_MORE_KILLS)
    before = np.concatenate([runs[completed], older[older["status"] == COMPLETED]])
    if resource == MEMORY and not (before["used"][:, MEMORY] >= limit).any():
        # The log showed no such need, so only a limit that was enough is a guide.
        least = max(least, largest(before["requested"][:, MEMORY]))
    return Kills(limit, True, least)


def amounts_of(runs: Array, resource: int) -> Array:
    """What each run used or, if it was killed, what was too little. NaN is unknown."""
    used, limits = runs["used"][:, resource], runs["requested"][:, resource]
    if resource == RUN_TIME:
        return np.where(killed(runs, resource) & ~np.isnan(limits), limits, used)
    # Without its limit, a killed run's memory tells what was too little only if no completed run used more.
    telling = ~np.isnan(limits) | (used > largest(used[runs["status"] == COMPLETED]))
    return np.where(killed(runs, resource), np.where(telling, np.fmax(used, limits), np.nan), used)


def sufficient_limit(runs: Array, resource: int) -> float:
    """The latest limit if all completed runs would have fitted in it, else the largest. Infinite if one had none."""
    if not len(runs := runs[ran_through(runs, resource)]):
        return math.inf
    used, limits = runs["used"][:, resource], _limits(runs, resource)
    # Any excess but that of shared pages shows that the limit is not enforced.
    held = (resource == MEMORY) & ~(used > _SHARED_PAGES * limits)
    need = largest(np.where(held, np.fmin(used, limits), used))
    return next((float(limit) for limit in (limits[0], limits.max()) if limit >= need), math.inf)


def checkpoints(runs: Array) -> bool:
    """Whether most runs end at one and the same time limit, which the latest still had."""
    if np.count_nonzero(timed_out := runs["status"] == TIMEOUT) < ENOUGH:
        return False
    limits = runs["requested"][:, RUN_TIME] / runs["speed"]
    same_limit = abs(limits - limits[:1]) <= 1e-5 * limits[:1]  # as np.isclose, which is slow
    at_limit = np.count_nonzero(timed_out & same_limit)
    return bool(at_limit >= ENOUGH and at_limit > len(runs) / 2)


def ran_through(runs: Array, resource: int) -> Array:
    """The runs that show a job's whole need of a resource."""
    whole: Array = runs["status"] == COMPLETED
    return whole | (runs["status"] == TIMEOUT) if resource != RUN_TIME and checkpoints(runs) else whole


def largest(amounts: Array) -> float:
    """Of those that are known, or else 0."""
    return float(np.fmax.reduce(amounts, initial=0))


def _limits(runs: Array, resource: int) -> Array:
    return np.where(np.isnan(limits := runs["requested"][:, resource]), math.inf, limits)
