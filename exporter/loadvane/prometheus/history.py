"""Hosts' history from a Prometheus, by node_exporter's series or by our own."""

import math
import time
from functools import partial

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError, Warn
from loadvane.common.units import duration_label, human_duration
from loadvane.forecast.trace import Trace, TraceLoader
from loadvane.host.signals import SIGNALS
from loadvane.prometheus.client import Prometheus, PrometheusError
from loadvane.prometheus.hosts import (
    NODE_EXPORTER_SERIES,
    UNSTABLE_LABELS,
    Host,
    differing_labels,
    find_host,
    find_hosts,
    former_labels,
    identity,
)
from loadvane.prometheus.promql import Labels, matchers, unbraced
from loadvane.prometheus.settings import PrometheusSettings

MAX_STEPS = 5_000_000  # for each host
_PER_COPY = f"without (cpu,mode,{','.join(UNSTABLE_LABELS)})"
_OVERLAP = 600  # seconds for which Prometheus may still give a series that has ended

Copies = dict[frozenset[tuple[str, str]], Floats]  # by the labels of each replica and job that scrapes a host


def fleet_sources(settings: PrometheusSettings, match: str, since: float, step: float, warn: Warn) -> list[TraceLoader]:
    """One for each host that was scraped within the last hour. `match` is PromQL's label matchers, or empty."""
    prometheus, match = Prometheus(settings, warn), unbraced(match)
    if since / step > MAX_STEPS:
        raise InputError(f"that is over {MAX_STEPS:,} samples a host: choose a shorter --since or a longer --interval")
    hosts = find_hosts(prometheus, match)
    return [partial(_load_host, settings, host, since, step, time.time()) for host in hosts]


def node_history(
    prometheus: Prometheus, node: str, since: float, interval: float, warn: Warn, match: str = ""
) -> Trace | None:
    """The history of the host of this name, at `interval` or a multiple. If none, `warn` is told why."""
    host = find_host(prometheus, node, warn, unbraced(match))
    return history(prometheus, host, since, interval, time.time(), warn) if host else None


def history(prometheus: Prometheus, host: Host, since: float, step: float, end: float, warn: Warn) -> Trace | None:
    """Each scrape is used at most once. Prometheus would repeat it for five minutes, which understates errors."""
    if (scraped := _scrape_interval(prometheus, host, end)) > step * 1.05:
        asked, step = duration_label(step), step * math.ceil(scraped / step - 0.05)
        warn(f"samples are scraped less often than every {asked}, so one is taken every {duration_label(step)}")
    grid = np.arange(math.ceil((end - since) / step), math.floor(end / step) + 1, dtype=float) * step
    scrapes = _own_copies(
        prometheus, host, _on_grid(prometheus, f"max {_PER_COPY} (timestamp({host.heartbeat}))", grid, step)
    )
    # Each step takes all its signals from the copy that was scraped last. An average of copies would smooth them.
    stacked = np.nan_to_num([*scrapes.values(), np.zeros(len(grid))])
    newest, scrape_times = stacked.argmax(axis=0), stacked.max(axis=0)
    fresh = np.diff(np.maximum.accumulate(scrape_times), prepend=0) > 0
    if fresh.sum() < 2:
        warn(f"Prometheus has no history of {host.name}")
        return None
    if fresh.argmax() and (former := former_labels(prometheus, host, scrape_times[fresh][0], end)):
        warn(_label_change(host.name, former, identity(prometheus, host, host.labels), end - grid[fresh][0]))
    known = slice(fresh.argmax(), None)  # don't query times before the host's first scrape
    grid, scrape_times, newest, fresh = grid[known], scrape_times[known], newest[known], fresh[known]
    columns = dict.fromkeys(SIGNALS, np.full(fresh.sum(), np.nan))
    for signal, series in host.series.items():
        copies = _on_grid(prometheus, f"avg {_PER_COPY} ({series % matchers(host.labels)})", grid, step)
        values = np.array([copies.get(copy, np.full(len(grid), np.nan)) for copy in scrapes])
        columns[signal] = values[newest[fresh], np.flatnonzero(fresh)]
        if np.isnan(columns[signal]).all():
            warn(f"{host.name} has no {series.partition('{')[0]} in Prometheus, so its {signal} is left out")
    if host.series == NODE_EXPORTER_SERIES:
        columns["cpu_idle"] = _idle_share(columns["cpu_idle"], scrape_times[fresh], step)
    return Trace(host.name, tuple(SIGNALS), grid[fresh], np.column_stack([columns[name] for name in SIGNALS]))


def _load_host(
    settings: PrometheusSettings, host: Host, since: float, step: float, end: float, warn: Warn
) -> list[Trace]:
    prometheus = Prometheus(settings, warn)
    try:
        trace = history(prometheus, host, since, step, end, warn)
    except PrometheusError as error:
        prometheus.instant("vector(1)")  # if the fault is not this host's alone, this raises and ends the backtest
        warn(f"{host.name} is left out: {error}")
        return []
    return [trace] if trace else []


def _scrape_interval(prometheus: Prometheus, host: Host, end: float) -> float:
    pauses = [pause for series in prometheus.samples(f"{host.heartbeat}[1h]", end) for pause in np.diff(series.times)]
    return float(np.median(pauses)) if pauses else 0


def _on_grid(prometheus: Prometheus, query: str, grid: Floats, step: float) -> Copies:
    copies: Copies = {}
    for labels, times, found in prometheus.range_copies(query, grid[0], grid[-1], step) if len(grid) else ():
        values = copies[frozenset(labels.items())] = np.full(len(grid), np.nan)
        # A caching frontend may move the steps.
        places = np.rint((times - grid[0]) / step).astype(int).clip(0, len(grid) - 1)
        values[places] = np.where(np.isfinite(found), found, np.nan)
    return copies


def _own_copies(prometheus: Prometheus, host: Host, scrapes: Copies) -> Copies:
    """A selector also finds series with more labels. They are this host's past only if they ended when it began."""
    own = [
        copy for copy in scrapes if identity(prometheus, host, dict(copy)) == identity(prometheus, host, host.labels)
    ]
    start = min((np.fmin.reduce(scrapes[copy]) for copy in own), default=math.inf)
    return {copy: times for copy, times in scrapes.items() if copy in own or np.fmax.reduce(times) < start + _OVERLAP}


def _label_change(name: str, former: Labels, present: Labels, seconds: float) -> str:
    changed = differing_labels([former, present])
    before, after = (matchers({key: labels.get(key, "") for key in changed}) for labels in (former, present))
    flags = " ".join(f"--prometheus.replica-label={key}" for key in changed)
    return (
        f"{name} has only {human_duration(seconds)} of history, since its labels changed from {before} to {after}: "
        f"if it is the same host, {flags} joins the two"
    )


def _idle_share(seconds: Floats, scraped: Floats, step: float) -> Floats:
    """Since the previous sample, as the exporter measures it. `rate` would extrapolate at the edges of a gap."""
    elapsed = np.diff(scraped, prepend=np.nan)
    share = np.diff(seconds, prepend=np.nan) / elapsed
    # Beyond these limits, the host has restarted or its CPUs have changed.
    return np.where((share >= 0) & (share < 1.2) & (elapsed < 2.5 * step), np.minimum(share, 1), np.nan)
