"""The alert rules that a backtest replays, and when each would have been firing.

Arrays are [series, step], at even steps and oldest first. Values are the share that is used, and NaN is a gap.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadvane.common.arrays import Floats
from loadvane.common.units import HOUR, MINUTE
from loadvane.forecast.baselines import least_squares

Mask = NDArray[np.bool_]
# From histories to [series, chance]: the seconds until the limit with chances of 0.1 and 0.5. NaN is out of reach.
TimeToLimit = Callable[[Floats], Floats]

_LINEAR_RANGE = 6 * HOUR  # of the mixins' predict_linear
_NEAR_PAUSE, _FAR_PAUSE = 30 * MINUTE, 6 * HOUR  # between the forecasts of a series that no rule is changing on
_ROOM_KEPT = 0.9  # a forecast is made again when less than this share of its free room is left


class AlertRule(NamedTuple):
    name: str
    severity: str
    within: float  # it is true if the limit is forecast in less than these seconds
    used: float  # and more than this share is used
    pending: float  # `for`
    keep_firing: float = 0


def _pair(subject: str, within: float, warning: float, critical: float) -> tuple[AlertRule, ...]:
    return (
        AlertRule(f"Loadvane{subject}FillingUp", "warning", within, warning, 30 * MINUTE, 30 * MINUTE),
        AlertRule(f"Loadvane{subject}RunningOut", "critical", 4 * HOUR, critical, 10 * MINUTE, 30 * MINUTE),
    )


def _node_mixin(name: str) -> tuple[AlertRule, ...]:
    return AlertRule(name, "warning", 24 * HOUR, 0.6, HOUR), AlertRule(name, "critical", 4 * HOUR, 0.8, HOUR)


_APPROACHING = (AlertRule("LoadvaneLimitApproaching", "warning", 24 * HOUR, -math.inf, 30 * MINUTE, 30 * MINUTE),)
# By preset. A test holds these equal to rules/capacity.yml, which is not installed with the package.
OUR_RULES = {
    "filesystems": _pair("Filesystem", 24 * HOUR, 0.6, 0.8),
    "inodes": _pair("Inodes", 24 * HOUR, 0.6, 0.8),
    "volumes": _pair("Volume", 96 * HOUR, 0.85, 0.85),
    **dict.fromkeys(("memory", "cluster_cpu", "cluster_memory"), _APPROACHING),
}
# The defaults of node_exporter's docs/node-mixin, and of kubernetes-mixin's alerts/storage_alerts.libsonnet.
MIXIN_RULES = {
    "filesystems": _node_mixin("NodeFilesystemSpaceFillingUp"),
    "inodes": _node_mixin("NodeFilesystemFilesFillingUp"),
    "volumes": (AlertRule("KubePersistentVolumeFillingUp", "warning", 96 * HOUR, 0.85, HOUR),),
}


class AlertStates:
    """Prometheus's `for` and `keep_firing_for`, for each series."""

    def __init__(self, rule: AlertRule, count: int, step: float) -> None:
        self._rule, self._step = rule, step
        self.firing: Mask = np.zeros(count, bool)
        self._contrary = np.zeros(count, int)  # the evaluations in a row that disagreed with `firing`

    def evaluate(self, true: Mask) -> Mask:
        self._contrary = np.where(true != self.firing, self._contrary + 1, 0)
        changes = (self._contrary - 1) * self._step >= np.where(self.firing, self._rule.keep_firing, self._rule.pending)
        self._contrary[changes] = 0
        firing: Mask = self.firing ^ changes
        self.firing = firing
        return firing


def linear_firing(rule: AlertRule, values: Floats, first: int, step: float, limit: float) -> Mask:
    """A mixin's rule at the steps from `first` on."""
    count = round(_LINEAR_RANGE / step)
    true = np.array(
        [(row > rule.used) & (_line_at_each_step(row, count, rule.within / step) > limit) for row in values]
    )
    states = AlertStates(rule, len(values), step)
    return np.column_stack([states.evaluate(now) for now in true.T[first:]])


def _line_at_each_step(values: Floats, count: int, ahead: float) -> Floats:
    """At each step, the least-squares line through the last `count` steps, `ahead` steps later."""
    times = -np.arange(count, dtype=float)
    level, slope = least_squares(values, lambda terms, power: np.convolve(terms, times**power)[: len(values)])
    line: Floats = level + slope * ahead
    return line.round(9)  # or a rounding error would put a full, flat disk above its limit


def forecast_firing(
    rules: Sequence[AlertRule],
    values: Floats,
    first: int,
    step: float,
    limit: float,
    time_to_limit: TimeToLimit,
    advance: Callable[[float], None],
    every_step: bool = False,
) -> list[Mask]:
    """Each of our rules at the steps from `first` on. A forecast sees only the samples up to its own step.

    The forecaster forecasts at every step, which would take hours here. So the last forecast counts down while it
    agrees with the state of each rule, until a pause is over or the series has risen. Any step that counts towards
    `for` or `keep_firing_for` has a new forecast.
    """
    count, steps = len(values), values.shape[1] - first
    states = [AlertStates(rule, count, step) for rule in rules]
    firing = np.zeros((len(rules), count, steps), bool)
    within, used = np.array([[rule.within, rule.used] for rule in rules]).T[..., None]
    left, room, pause = np.full(count, np.nan), np.full(count, np.inf), np.full(count, _FAR_PAUSE)
    for index in range(steps):
        now = values[:, first + index]
        watched = (now > used.min()) & (now < limit)
        left -= step
        contrary = ((left < within) & (now > used)) != [state.firing for state in states]
        stale = (index * step % pause == 0) | (limit - now < _ROOM_KEPT * room) | contrary.any(axis=0) | every_step
        if (due := watched & stale).any():
            unlikely, left[due] = time_to_limit(values[due, : first + index + 1]).T
            near = (unlikely < within.max() + _FAR_PAUSE) | (left[due] < 2 * within.max())
            room[due], pause[due] = limit - now[due], np.where(near, _NEAR_PAUSE, _FAR_PAUSE)
        left[now >= limit], room[~watched] = 0, np.inf
        for state, true, result in zip(states, (left < within) & (now > used), firing, strict=True):
            result[:, index] = state.evaluate(true)
        advance(1 / steps)
    return list(firing)
