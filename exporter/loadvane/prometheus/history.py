"""Hosts' history from a Prometheus, by node_exporter's series or by our own."""

import math
import time
from functools import partial

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError, Warn
from loadvane.common.units import duration_label
from loadvane.forecast.trace import Trace, TraceLoader
from loadvane.host.signals import SIGNALS
from loadvane.prometheus.client import Prometheus, PrometheusError
from loadvane.prometheus.hosts import NODE_EXPORTER_SERIES, Host, find_host, find_hosts
from loadvane.prometheus.promql import matchers, unbraced
from loadvane.prometheus.settings import PrometheusSettings

MAX_STEPS = 5_000_000  # for each host


def fleet_sources(settings: PrometheusSettings, match: str, since: float, step: float, warn: Warn) -> list[TraceLoader]:
    """One for each host that was scraped within the last hour. `match` is PromQL's label matchers, or empty."""
    prometheus, match = Prometheus(settings, warn), unbraced(match)
    if since / step > MAX_STEPS:
        raise InputError(f"that is over {MAX_STEPS:,} samples a host: choose a shorter --since or a longer --interval")
    hosts = find_hosts(prometheus, match)
    return [partial(_load_host, settings, host, since, step, time.time()) for host in hosts]


def node_history(prometheus: Prometheus, node: str, since: float, interval: float, warn: Warn) -> Trace | None:
    """The history of the host of this name, at `interval` or a multiple. If none, `warn` is told why."""
    host = find_host(prometheus, node, warn)
    return history(prometheus, host, since, interval, time.time(), warn) if host else None


def history(prometheus: Prometheus, host: Host, since: float, step: float, end: float, warn: Warn) -> Trace | None:
    """Each scrape is used at most once. Prometheus would repeat it for five minutes, which understates errors."""
    if (scraped := _scrape_interval(prometheus, host, end)) > step * 1.05:
        asked, step = duration_label(step), step * math.ceil(scraped / step - 0.05)
        warn(f"samples are scraped less often than every {asked}, so one is taken every {duration_label(step)}")
    grid = np.arange(math.ceil((end - since) / step), math.floor(end / step) + 1, dtype=float) * step
    scrape_times = _on_grid(prometheus, f"max(timestamp({host.heartbeat}))", grid, step)
    fresh = np.diff(np.fmax.accumulate(np.nan_to_num(scrape_times)), prepend=0) > 0
    if fresh.sum() < 2:
        warn(f"Prometheus has no history of {host.name}")
        return None
    known = slice(fresh.argmax(), None)  # don't query times before the host's first scrape
    grid, scrape_times, fresh = grid[known], scrape_times[known], fresh[known]
    columns = dict.fromkeys(SIGNALS, np.full(fresh.sum(), np.nan))
    for signal, series in host.series.items():
        columns[signal] = _on_grid(prometheus, f"avg({series % matchers(host.labels)})", grid, step)[fresh]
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


def _on_grid(prometheus: Prometheus, query: str, grid: Floats, step: float) -> Floats:
    values = np.full(len(grid), np.nan)
    for series in prometheus.range(query, grid[0], grid[-1], step) if len(grid) else ():
        # A caching frontend may move the steps.
        values[np.rint((series.times - grid[0]) / step).astype(int).clip(0, len(grid) - 1)] = series.values
    return np.where(np.isfinite(values), values, np.nan)


def _idle_share(seconds: Floats, scraped: Floats, step: float) -> Floats:
    """Since the previous sample, as the exporter measures it. `rate` would extrapolate at the edges of a gap."""
    elapsed = np.diff(scraped, prepend=np.nan)
    share = np.diff(seconds, prepend=np.nan) / elapsed
    # Beyond these limits, the host has restarted or its CPUs have changed.
    return np.where((share >= 0) & (share < 1.2) & (elapsed < 2.5 * step), np.minimum(share, 1), np.nan)
