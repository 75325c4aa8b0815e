"""What each neighbour says of one resource, and how closely it is related to the job."""

import numpy as np

from loadvane.jobs.estimator.answer import Basis
from loadvane.jobs.estimator.runs import COMPLETED, RESOURCE_AT, STATUSES, TIMEOUT, Array, is_short

BASES: tuple[Basis, ...] = "application", "similar_name", "user", "site", "none"
SAME_APPLICATION, SIMILAR_NAME, SAME_USER, SAME_SITE, UNRELATED = range(len(BASES))
# A run that was killed needed more than it got. This is the guess at how much more.
KILLED_NEEDED = 1.25
# The safe request stays this far above a kill until so many more runs of the application have ended.
KILL_HEADROOM, KILL_MEMORY_RUNS = 1.5, 10
_CUT, _TRIALS, _ALIKE_RUNS = 1.5, 10, 5


def killed(runs: Array, resource: int) -> Array:
    status = RESOURCE_AT[resource].kill_status
    was_killed: Array = runs["status"] == (STATUSES.index(status) if status else -1)
    return was_killed


def needed(runs: Array, resource: int) -> Array:
    """What each run shows that it needed, or NaN. A run that stopped early for another reason shows nothing."""
    used = runs["used"][..., resource]
    # A job that checkpoints always runs out of time, and its memory and CPU use are as real as any.
    ran = (runs["status"] == COMPLETED) | (runs["status"] == TIMEOUT)
    shown = np.where(ran & (runs["number"] > 0), used, np.nan)
    if (cut_short := killed(runs, resource)).any():
        shown[cut_short] = np.fmax(used[cut_short], runs["requested"][..., resource][cut_short]) * KILLED_NEEDED
    return shown


def kinship(jobs: Array, past: Array) -> Array:
    """Each neighbour's index into BASES."""
    job = jobs[:, None]
    same_user = (past["user"] == job["user"]) & (job["user"] != 0)
    # One user's `bash` says nothing of another's.
    same_application = (past["application"] == job["application"]) & (
        (job["generic"] == 0) | same_user | (job["user"] == 0)
    )
    similar_name = (past["stem"] == job["stem"]) & (job["stem"] != 0)
    # Strangers are worth comparing only with a job that states more than its name.
    described = ~np.isnan(job["requested"]).all(axis=-1)
    kin = np.where(same_user, SAME_USER, np.where(described, SAME_SITE, UNRELATED))
    kin[similar_name], kin[same_application], kin[past["number"] == 0] = SIMILAR_NAME, SAME_APPLICATION, UNRELATED
    return kin


def own_runs(jobs: Array, past: Array, kin: Array) -> Array:
    """Neighbours of the job's application, and of its user if it names one."""
    user = jobs["user"][:, None]
    own: Array = (kin == SAME_APPLICATION) & ((past["user"] == user) | (user == 0))
    return own


def without_untried_cuts(jobs: Array, past: Array, own: Array) -> Array:
    """The jobs, less the requests that are far below their application's usual ones for no sign of a smaller job.

    A lower request usually means a smaller job. Not if it still holds four runs in five, as when someone takes our
    advice, nor if it is near runs that have all been alike. Then it says nothing until enough runs have tried it.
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
        if count := np.count_nonzero(needs == needs):
            low, high = needs[count // 5], needs[count * 4 // 5]
            alike = RESOURCE_AT[resource].kill_status and count >= _ALIKE_RUNS and high < 1.5 * low
            if jobs["requested"][row, resource] >= (0.8 * low if alike else high):
                jobs["requested"][row, resource] = np.nan
    return jobs


def kill_floors(past: Array, own: Array, resource: int) -> tuple[Array, Array]:
    """The least estimate and safe request that recent kills allow, or 0."""
    kills = own & killed(past, resource)
    if not kills.any():
        return np.zeros(len(past)), np.zeros(len(past))
    shown = needed(past, resource)
    place = np.cumsum(own & ~np.isnan(shown), axis=1)
    shown = np.nan_to_num(shown)
    latest = np.where(kills & (place == 1), shown, 0).max(axis=1)
    recent = np.where(kills & (place <= KILL_MEMORY_RUNS), shown, 0).max(axis=1)
    return latest, recent * KILL_HEADROOM / KILLED_NEEDED
