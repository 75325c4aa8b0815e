"""The history of any PromQL query, as series with labels on one grid of times."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError, Warn
from loadvane.common.text import listed
from loadvane.forecast.quantities import COUNTER_NOTE, is_counter
from loadvane.forecast.trace import Trace
from loadvane.prometheus.client import Prometheus, Series
from loadvane.prometheus.history import MAX_STEPS
from loadvane.prometheus.promql import Labels, matchers

MAX_SERIES, MAX_SAMPLES = 10_000, 120_000_000  # of one query
_REPLY_SAMPLES = 250_000  # aimed at in each reply; Prometheus allows a query 50 million
_FIRST_STEPS, _MOST_STEPS = 12, 2016  # in one request
# Labels that people know a series by, the most telling first.
_TELLING = ("mountpoint", "persistentvolumeclaim", "container", "pod", "service", "node", "instance", "device")
_PLACES = {"node", "instance", "namespace", "cluster"}


def grid(end: float, step: float, count: int) -> Floats:
    """`count` multiples of `step`, up to `end`. A caching frontend would move any other times."""
    return (math.floor(end / step) + np.arange(1 - count, 1.0)) * step


def fetch_series(
    prometheus: Prometheus,
    query: str,
    times: Floats,
    step: float,
    advance: Callable[[float], None] | None = None,
    max_series: int = MAX_SERIES,
) -> list[Series]:
    """Each series at all of `times`, which are a `grid`, in order of name. NaN where it has no value.

    Requests go one at a time, from the newest times to the oldest. The first is small, and shows how many series there
    are. `advance` is called with each share that is done.
    """
    found: dict[str, Series] = {}
    stop, size, widest = len(times), _FIRST_STEPS, 1
    max_series = min(max_series, MAX_SAMPLES // len(times))
    while stop:
        start = max(stop - size, 0)
        reply = prometheus.range(query, times[start], times[stop - 1], step)
        for part in reply:
            if (name := series_name(part.labels)) not in found:
                if len(found) == max_series:
                    raise InputError(f"the query gives over {max_series:,} series: select fewer, or add them up")
                found[name] = Series(part.labels, times.astype(float, copy=False), np.full(len(times), np.nan))
            places = np.rint((part.times - times[0]) / step).astype(int)
            wanted = (start <= places) & (places < stop)
            found[name].values[places[wanted]] = part.values[wanted]
        if advance:
            advance((stop - start) / len(times))
        widest = max(widest, len(reply))
        stop, size = start, min(max(_REPLY_SAMPLES // widest, 1), 4 * size, _MOST_STEPS)
    return [found[name] for name in sorted(found)]


def up_to_date(
    prometheus: Prometheus, query: str, series: Sequence[tuple[Labels, Floats]], end: float, length: int, now: float
) -> tuple[list[tuple[Labels, Floats]], float]:
    """The series with their last step read again at the last whole minute, and that time.

    Their `length` steps go up to `end`, which may be a step before `now`, and a disk can fill within a step.
    """
    if (minute := now // 60 * 60) <= end:
        return list(series), end
    found = {series_name(labels): (labels, values) for labels, values in series}
    for labels, present in prometheus.instant(query, minute):
        if math.isfinite(present):
            _, old = found.get(name := series_name(labels)) or (labels, np.full(length, np.nan))
            found[name] = labels, np.append(old[:-1], present)
    return [found[name] for name in sorted(found)], minute


def query_traces(
    prometheus: Prometheus,
    query: str,
    end: float,
    since: float,
    step: float,
    warn: Warn,
    advance: Callable[[float], None],
) -> list[Trace]:
    """A trace for each series. Its one signal is named after the metric, or else `query`."""
    if since / step > MAX_STEPS:
        raise InputError(f"that is over {MAX_STEPS:,} samples a series: fetch less history, or at a longer interval")
    found = fetch_series(prometheus, query, grid(end, step, int(since / step)), step, advance)
    without_infinities(found, warn)
    traces, short = [], []
    for labels, times, values in found:
        if (known := ~np.isnan(values)).sum() < 2:
            short.append(series_name(labels))
        else:
            traces.append(
                Trace(series_name(labels), (labels.get("__name__", "query"),), times[known], values[known, None])
            )
    if short:
        warn(f"{listed(short)}: left out, with fewer than two samples")
    if counters := [trace.name for trace in traces if is_counter(query, trace.values[:, 0])]:
        warn(f"{listed(counters)}: {COUNTER_NOTE}")
    if not traces:
        raise InputError("the query gives no series with two samples or more")
    return traces


def without_infinities(series: Sequence[Series], warn: Warn) -> None:
    """Makes them gaps, in place. A division by zero gives them."""
    if infinite := [one for one in series if np.isinf(one.values).any()]:
        warn(f"left out the infinite values of {len(infinite):,} series, such as {series_name(infinite[0].labels)}")
    for one in infinite:
        one.values[np.isinf(one.values)] = np.nan


def series_name(labels: Labels) -> str:
    """As Prometheus prints it, such as `up{job="node"}`."""
    others = {name: labels[name] for name in sorted(labels) if name != "__name__"}
    return labels.get("__name__", "") + (f"{{{matchers(others)}}}" if others or not labels else "")


def short_names(series: Sequence[Labels], fallback: str) -> list[str]:
    """Such as `/var on db1:9100`: the most telling label, and those others that tell the series apart."""
    present = {name for labels in series for name in labels}
    telling = [name for name in _TELLING if name in present]
    chosen: list[str] = []

    def distinct(names: list[str]) -> int:
        return len({tuple(map(labels.get, names)) for labels in series})

    for name in [*telling, *sorted(present.difference(telling), key=lambda name: (name == "job", name))]:
        # A mount point may be unique, and still not say which of several hosts has it.
        is_its_host = chosen == ["mountpoint"] and name in ("node", "instance") and distinct([name]) > 1
        if name in telling[:1] or is_its_host or distinct([*chosen, name]) > distinct(chosen):
            chosen.append(name)

    def short(labels: Labels) -> str:
        what = " ".join(labels[name] for name in chosen if name in labels and name not in _PLACES)
        where = " ".join(labels[name] for name in chosen if name in labels and name in _PLACES)
        return " on ".join(filter(None, (what, where))) or labels.get("__name__", fallback)

    names = list(map(short, series))
    return names if len(set(names)) == len(names) else list(map(series_name, series))
