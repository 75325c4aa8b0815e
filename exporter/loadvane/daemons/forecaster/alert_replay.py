"""Replays the presets' history through the forecaster and the alert rules, for `loadvane backtest`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from loadvane.backtest.alert_pages import AlertReplay, ReplayedSeries, judge
from loadvane.backtest.alert_rules import MIXIN_RULES, OUR_RULES, forecast_firing, linear_firing
from loadvane.common.arrays import Floats
from loadvane.daemons.forecaster.forecasts import STEP, joined_paths, time_to_limit
from loadvane.daemons.forecaster.history import LENGTH, is_long_enough
from loadvane.daemons.forecaster.presets import PRESETS
from loadvane.prometheus.client import Prometheus, Series
from loadvane.prometheus.promql import narrowed
from loadvane.prometheus.series import fetch_series, grid, short_names

# Our rules and the mixin's both leave these volumes out.
EXCLUDED_VOLUMES = (
    "unless on (cluster, namespace, persistentvolumeclaim)"
    ' kube_persistentvolumeclaim_labels{label_excluded_from_alerts="true"}'
)
_MEASURED = r"(node|kubelet|kube_node|kube_pod)_\w+"  # the metrics that --match applies to
_BATCH = 32

Advance = Callable[[float], None]


def fetch_preset(
    prometheus: Prometheus, name: str, match: str, end: float, since: float, advance: Advance
) -> list[Series]:
    """With the history that the first forecast reads. Series that have no sample within `since` are left out."""
    query = narrowed(PRESETS[name].query, _MEASURED, match)
    if name == "volumes":
        query = f"({query}) {EXCLUDED_VOLUMES}"
    found = fetch_series(prometheus, query, grid(end, STEP, LENGTH + int(since // STEP)), STEP, advance)
    for series in found:
        series.values[np.isinf(series.values)] = np.nan
    return [series for series in found if not np.isnan(series.values[LENGTH - 1 :]).all()]


def replay_preset(name: str, found: list[Series], advance: Advance, every_step: bool = False) -> AlertReplay:
    """`found` is from `fetch_preset`."""
    values, first, limit = np.array([series.values for series in found]), LENGTH - 1, PRESETS[name].above
    forecast = partial(_seconds_left, limit=limit, ceiling=PRESETS[name].ceiling)
    ours = forecast_firing(OUR_RULES[name], values, first, STEP, limit, forecast, advance, every_step)
    mixins = [(rule, linear_firing(rule, values, first, STEP, limit)) for rule in MIXIN_RULES.get(name, ())]
    labels = [series.labels for series in found]
    series = ReplayedSeries(name, limit, short_names(labels, name), labels, found[0].times[first:], values[:, first:])
    return AlertReplay(judge(series, list(zip(OUR_RULES[name], ours, strict=True)), mixins), series)


def _seconds_left(histories: Floats, limit: float, ceiling: float) -> Floats:
    seconds = np.full((len(histories), 2), np.nan)
    ready = np.flatnonzero([is_long_enough(row[-LENGTH:]) for row in histories])
    for start in range(0, len(ready), _BATCH):
        rows = ready[start : start + _BATCH]
        history = histories[rows, -LENGTH:].astype(np.float32)  # as the forecaster stores it
        peaks = joined_paths(history, True, ceiling).peaks
        seconds[rows] = time_to_limit(peaks, np.full(len(rows), limit), True)[:, :2]
    return seconds
