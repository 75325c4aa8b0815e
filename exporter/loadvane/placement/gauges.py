"""The window gauges: what the exporter publishes of its outlook, and a Room made from them again."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from loadvane.placement.room import WORST, Supply

WINDOWS = (3600, 4 * 3600, 12 * 3600, 86_400)  # seconds
GAUGED_CHANCES = (0.5, 0.9)

# What stays free with each of CHANCES lies this far below the median, where the gap between the two gauges is 1.
_USUAL_CURVE = np.array([-0.9, -0.7, -0.5, -0.38, -0.24, -0.15, -0.07, 0, 0.09, 0.21, 0.43, 0.62, 1, 1.9, 3.8, 12])


class Window(NamedTuple):
    mean: float
    median: float  # stays free with a chance of 0.5
    safe: float  # and with one of 0.9


def supply_from(windows: Mapping[float, Window], soon: float, total: float, span: float) -> Supply:
    """In the gauges' unit. `windows` are by their seconds, and `soon` is the mean of the next 15 minutes."""
    if not windows:
        return Supply(total=total, expected=soon)
    # A gauge stops at 0, which hides how far below it the truth may be.
    windows = {seconds: own if own.safe else own._replace(safe=-2 * own.median) for seconds, own in windows.items()}
    longer = min((seconds for seconds in windows if seconds >= span), default=max(windows))
    if shorter := max((seconds for seconds in windows if seconds < longer), default=0):
        before = windows[shorter]
    else:  # the next minutes are about half as uncertain as the next hour
        first = windows[longer]
        before = Window(soon, max(soon, first.median), max(soon, first.median) - (first.median - first.safe) / 2)
    share = min((span - shorter) / (longer - shorter), 1)
    mean = before.mean + share * (windows[longer].mean - before.mean)
    share **= 0.5  # a lowest value falls fastest at first
    median, safe = (low + share * (high - low) for low, high in zip(before[1:], windows[longer][1:], strict=True))
    curve = np.minimum(np.maximum(median - max(median - safe, 0) * _USUAL_CURVE, 0), total).tolist()
    return Supply(total=total, expected=mean, worst=min(curve[WORST], mean), stays_free=curve)
