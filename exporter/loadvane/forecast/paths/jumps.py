"""Sudden moves in the latest samples: a spike, or a step to another level.

A leak rises many times, and a jump once. A mean over the step may split it between two samples. So a rise is a jump
if it is well above both the third largest rise and the median change. Falls are treated in the same way.
"""

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.paths.arrays import median, otherwise
from loadvane.forecast.paths.window import Window

LATEST = 64  # samples
_ORDINARY = 1.5  # a change of up to this many times the third largest is no jump
_SHARPNESS = 4  # at twice that size, all but 1 / 2^4 of the change is a jump


def jumps_since(window: Window) -> Floats:
    """[series, back]: the sum of the jumps from each of the latest samples to now."""
    values = window.at(np.arange(LATEST + 1)[None])
    back = np.argsort(np.isnan(values), axis=1, kind="stable")  # the known samples first
    changes: Floats = -np.diff(np.take_along_axis(values, back, axis=1))
    steps: Floats = np.diff(back).astype(np.float32)
    rates = changes / steps  # a leak goes on through a gap
    ranked, sizes = np.sort(otherwise(rates, 0), axis=1), np.abs(rates)
    third = np.where(rates > 0, ranked[:, -3, None], -ranked[:, 2, None])
    ordinary = _ORDINARY * np.fmax(third, median(sizes)[:, None])
    shares = 1 - np.minimum(ordinary / (sizes + 1e-9), 1) ** _SHARPNESS
    jumps = np.zeros_like(values)
    np.put_along_axis(jumps, back[:, 1:], otherwise(shares * changes, 0), axis=1)
    return jumps.cumsum(axis=1)
