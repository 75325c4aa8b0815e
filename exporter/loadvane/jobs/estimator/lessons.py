"""Turns finished runs into gradients. The prior and a site's own weights learn in the same way."""

import numpy as np

from loadvane.jobs.estimator.evidence import needed
from loadvane.jobs.estimator.features import Case, Comparison, level
from loadvane.jobs.estimator.model import Prediction
from loadvane.jobs.estimator.runs import MEMORY, RUN_TIME, SHORT_RUN, Array, is_short

_DETAILS = ("group", "queue", "arguments", "words", "cpus")


def draw(runs: Array, count: int) -> tuple[Array, Array]:
    """Evenly spaced picks that favour long runs, where most error lies, and the weights that undo the favour."""
    shows = np.any([~np.isnan(needed(runs, resource)) for resource in range(runs["used"].shape[1])], axis=0)
    if not shows.any():
        return runs[:0], np.zeros(0)
    times = np.nan_to_num(runs["used"][:, RUN_TIME])
    favour = (times / (times[shows].mean() + SHORT_RUN) + 0.2).clip(max=20) ** 0.6
    # The jobs of one burst are nearly one example.
    senders = np.where(runs["user"], runs["user"], runs["application"])
    _, burst, sizes = np.unique(senders ^ (runs["submit"] // 1800).astype(int), return_inverse=True, return_counts=True)
    ladder = np.cumsum(favour * shows * np.minimum(4 / sizes[burst], 1) ** 0.7)
    picks = np.searchsorted(ladder, (np.arange(count) + 0.5) / count * ladder[-1])
    return runs[picks], 1 / favour[picks] / np.mean(1 / favour[picks])


def vaguer(jobs: Array) -> Array:
    """The jobs as people ask about them: in turn without times, requests, all details but the user, and that too."""
    asked, vagueness = jobs.copy(), np.arange(len(jobs)) % 4
    asked["timed"] = 0
    for resource in RUN_TIME, MEMORY:
        asked["requested"][vagueness >= 1, resource] = np.nan
    for name in _DETAILS:
        asked[name][vagueness >= 2] = 0
    asked["requested"][vagueness >= 2] = asked["input_size"][vagueness >= 2] = np.nan
    asked["user"][vagueness == 3] = 0
    return asked


def outcomes(comparison: Comparison, case: Case, resource: int) -> tuple[Array, Array]:
    """The level that each job turned out to need, and how much it counts."""
    jobs = comparison.jobs[case.rows]
    actual = level(needed(jobs, resource), resource)
    # The longer an application's usual run, the more likely that a very short one was a false start.
    usual = comparison.usual_time[case.rows]
    importance = np.where(is_short(jobs), (SHORT_RUN / np.maximum(usual, SHORT_RUN)).clip(min=0.02), 1)
    return np.nan_to_num(actual), importance * ~np.isnan(actual)


def gradient(weights: Array, comparison: Comparison, resource: int, importance: Array, usual: float) -> Array | None:
    """`usual` is the site's mean need, which sets the scale of the loss."""
    if (case := comparison.case(resource)) is None:
        return None
    actual, counts = outcomes(comparison, case, resource)
    counts = counts * importance[case.rows] / len(importance)
    return Prediction(weights, case).gradient(actual, counts, float(level(np.array(usual), resource)))
