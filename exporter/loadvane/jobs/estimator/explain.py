"""Turns the numbers for one job into a Need that says what it rests on."""

from math import isnan

import numpy as np

from loadvane.jobs.estimator import evidence
from loadvane.jobs.estimator.answer import Need
from loadvane.jobs.estimator.runs import Array
from loadvane.jobs.settings import Method

_KIN = "of this application", "with a similar name", "of this user's other applications", "of unrelated jobs"
_FEW = 5


def explain(
    job: Array, past: Array, kin: Array, resource: int, method: Method, estimate: float, upper: float, min_runs: int
) -> Need:
    """`job` is one row, `past` its neighbours, and `kin` how they are related to it."""
    if isnan(upper):
        return Need(method=method, explanation="no similar run has recorded it")
    usable = ~np.isnan(evidence.needed(past, resource))
    usable &= kin != evidence.UNRELATED
    closest = int(kin[usable].min()) if usable.any() else evidence.SAME_APPLICATION
    runs = int((usable & (kin == closest)).sum())
    own = evidence.own_runs(job, past, kin)
    reasons = [f"{runs} recent run{'s' * (runs != 1)} {_KIN[closest]}" if runs else "older runs of this application"]
    if job["generic"][0] and not job["user"][0] and past["user"].any():
        reasons.append("the name says little, so name the user")
    if runs < _FEW or closest >= evidence.SAME_USER:
        reasons.append("little to go on, so the bound is wide")
    if evidence.kill_floors(past, own, resource)[1][0]:
        reasons.append("raised because a recent run was killed at its limit")
    need = Need(method=method, basis=evidence.BASES[closest], runs=runs)
    if isnan(estimate):
        need.explanation = f"`{method}` needs {min_runs} successful runs that are not very short"
    else:
        need.estimate, need.upper = estimate, max(estimate, upper)
        need.explanation = "; ".join(reasons)
    return need
