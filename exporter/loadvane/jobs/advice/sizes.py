"""What a job may need at its input's size, from runs at other sizes."""

import numpy as np

from loadvane.jobs.advice.precedents import ENOUGH
from loadvane.jobs.estimator.answer import SizeLine
from loadvane.jobs.estimator.runs import Array

FURTHEST = 2  # times the largest input seen. Beyond it, the need could be anything.


def line_above(sizes: Array, amounts: Array) -> SizeLine | None:
    """The least-squares line, never falling, and raised until no run is above it. A run without a size counts as 0."""
    known = ~np.isnan(sizes)
    if np.count_nonzero(known) < ENOUGH:
        return None
    slope = max(_slope(sizes[known], amounts[known]), 0)
    base = max(float((amounts - slope * np.nan_to_num(sizes)).max()), 0)
    return SizeLine(base, slope, float(sizes[known].max()))


def need_at(size: float, line: SizeLine, sizes: Array, amounts: Array) -> float:
    """It never falls as the size grows. Past the largest input it grows in proportion, or faster if the runs did."""
    within = line.base + line.slope * min(max(size, float(np.nanmin(sizes))), line.largest)
    if size <= line.largest:
        return within
    known = (sizes > 0) & (amounts > 0)
    power = min(max(_slope(np.log(sizes[known]), np.log(amounts[known])), 1), 3)
    return float(within * (size / line.largest) ** power)


def _slope(x: Array, y: Array) -> float:
    if len(x) < 2 or not np.ptp(x):
        return 0
    return float(np.cov(x, y)[0, 1] / np.var(x, ddof=1))
