"""Plain statistics that overrule the networks where a job's own runs are nearly alike, or it repeats one.

The networks also weigh other applications, the request and the order of the runs. On such runs that only adds noise.
"""

import numpy as np

from loadvane.jobs.estimator.features import SCALINGS, ModelInputs, NeighbourFeatures, predecessors, weighted_mean
from loadvane.jobs.estimator.runs import RESOURCE_AT, Array, is_short

# As differences of levels: the runs are within 25% of each other, the job is at most 10% larger, and the margin is 14%.
_ALIKE, _LARGER, _MARGIN = np.log([1.25, 1.1, 1.14])
# After fewer such runs, over 5% of the archive logs' jobs exceed the margin. Memory repeats better than time does.
_RUNS_FOR_MEMORY, _RUNS = 3, 10
_CUT, _TRIALS, _NEAR = np.log(1.5), 5, np.log(1.25)


def without_idle_cuts(features: NeighbourFeatures, inputs: ModelInputs) -> ModelInputs:
    """Where runs went on needing as much under a far lower request, the earlier runs are not scaled down to it."""
    own, request = features.own[inputs.rows] & inputs.usable, SCALINGS.index("request")
    higher = own & (inputs.scalings[:, request] < -_CUT)
    tried = own & ~higher
    fall = weighted_mean(inputs.levels, higher) - weighted_mean(inputs.levels, tried)
    scalings = inputs.scalings.copy()
    scalings[:, request] *= ~(higher & (fall < _CUT) & (tried.sum(axis=1, keepdims=True) >= _TRIALS))
    return inputs._replace(scalings=scalings)


def near_repeats(features: NeighbourFeatures, inputs: ModelInputs, estimates: Array) -> Array:
    """A job that repeats earlier runs' arguments stays near those runs, however many others its application has had."""
    jobs, own = features.jobs[inputs.rows], features.own[inputs.rows] & inputs.usable
    same_input = np.abs(inputs.scalings[:, SCALINGS.index("input")]) <= _LARGER
    repeats = own & features.twin[inputs.rows] & same_input & (jobs["arguments"] != 0)[:, None]
    others = own & (features.past["arguments"][inputs.rows] != jobs["arguments"][:, None])
    least, most = np.where(repeats, inputs.levels, np.inf).min(axis=1), np.where(repeats, inputs.levels, 0).max(axis=1)
    return np.where(repeats.any(axis=1) & others.any(axis=1), estimates.clip(least - _NEAR, most + _NEAR), estimates)


def median_and_limits(features: NeighbourFeatures, inputs: ModelInputs, resource: int) -> Array:
    """Three levels for each job: its estimate, the least that may be, and the most that its usual bounds may be.

    NaN leaves the model's.
    """
    own = features.own[inputs.rows] & inputs.usable
    peak, least = np.where(own, inputs.levels, 0).max(axis=1), np.where(own, inputs.levels, np.inf).min(axis=1)
    enough = enough_for_floor = own.sum(axis=1) >= _RUNS
    if RESOURCE_AT[resource].prior == "memory":  # a very short run may have ended before its peak was sampled
        enough = enough | ((own & ~is_short(features.past)[inputs.rows]).sum(axis=1) >= _RUNS_FOR_MEMORY)
        enough_for_floor = own.sum(axis=1) >= _RUNS_FOR_MEMORY  # but it needed at least what was sampled
    figures = np.full((3, len(own)), np.nan)
    if not len(rows := np.flatnonzero(enough_for_floor & (peak - least < _ALIKE))):
        return figures
    jobs, own, levels, scalings = inputs.rows[rows], own[rows], inputs.levels[rows], inputs.scalings[rows]
    # Runs that all had the same arguments say nothing of other arguments.
    asked, theirs = features.jobs["arguments"][jobs, None], features.past["arguments"][jobs]
    first = np.take_along_axis(theirs, own.argmax(axis=1)[:, None], axis=1)
    covered = (own & ((asked == 0) | (theirs == asked) | (theirs != first))).any(axis=1)
    as_large, same_size = ((own & (by <= _LARGER).all(axis=1)).any(axis=1) for by in (scalings, np.abs(scalings)))
    if RESOURCE_AT[resource].prior == "memory":
        figures[1, rows] = np.where(covered & same_size, least[rows], np.nan)
    covered &= enough[rows]
    figures[2, rows] = np.where(covered & as_large, peak[rows] + _MARGIN, np.nan)

    ordered, count, each = np.sort(np.where(own, levels, np.inf)), own.sum(axis=1), np.arange(len(rows))
    median = (ordered[each, (count - 1) // 2] + ordered[each, count // 2]) / 2
    # Runs that drift are closer to the one before than to their median. Exact repeats may have a level of their own.
    step, spread = (weighted_mean(np.abs(levels - at), own) for at in (levels.take(predecessors(own)), median[:, None]))
    twins = (features.twin[jobs] & own).sum(axis=1)
    no_pattern = (step >= spread)[:, 0] & ((twins == 0) | (twins == count))
    figures[0, rows] = np.where(covered & same_size & no_pattern, median, np.nan)
    return figures
