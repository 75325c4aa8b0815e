"""Each node's room for a job, rebuilt from the window gauges that Prometheus has scraped."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loadvane.common.units import duration_label
from loadvane.jobs.resources import RESOURCES
from loadvane.placement.needs import Figure, Figures
from loadvane.placement.room import GAUGED_CHANCES, HOST_NAME, WINDOWS, WORST, Node, Room, Supply
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.exporters import ScrapedExporter, ScrapedExporters, job_estimates
from loadvane.prometheus.hosts import MissingHost, host_of

# What stays free with each of CHANCES lies this far below the median, where the gap between the two gauges is 1.
_USUAL_CURVE = np.array([-0.9, -0.7, -0.5, -0.38, -0.24, -0.15, -0.07, 0, 0.09, 0.21, 0.43, 0.62, 1, 1.9, 3.8, 12])
_SPEED, _CPUS, _MEMORY = "loadvane_node_speed_ratio", "loadvane_cpus", "loadvane_memory_total_bytes"
_LABELS = {seconds: duration_label(seconds) for seconds in WINDOWS}


class WindowGauges(NamedTuple):
    mean: float
    median: float  # stays free with a chance of 0.5
    safe: float  # and with one of 0.9


def supply_from(windows: Mapping[float, WindowGauges], soon: float, total: float, span: float) -> Supply:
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
        before = WindowGauges(soon, max(soon, first.median), max(soon, first.median) - (first.median - first.safe) / 2)
    share = min((span - shorter) / (longer - shorter), 1)
    mean = before.mean + share * (windows[longer].mean - before.mean)
    share **= 0.5  # a lowest value falls fastest at first
    median, safe = (low + share * (high - low) for low, high in zip(before[1:], windows[longer][1:], strict=True))
    curve = np.minimum(np.maximum(median - max(median - safe, 0) * _USUAL_CURVE, 0), total).tolist()
    return Supply(total=total, expected=mean, worst=min(curve[WORST], mean), stays_free=curve)


def survey(fleet: ScrapedExporters, run_time: float) -> tuple[list[Node], list[MissingHost]]:
    """The nodes with their room for a job of this run time, and those that had to be left out."""
    fleet.read(["cpu_idle", "free_mem", _SPEED, _CPUS, _MEMORY])
    members, missing = fleet.members()
    longest = run_time / min(map(_speed, members.values()), default=1)
    if members:
        too_long = [window for shorter, window in pairwise(WINDOWS) if shorter >= longest]
        fleet.read_cpu_and_memory(["loadvane_window_mean", "loadvane_window_free"], without_windows=too_long)
    nodes = []
    for name, member in members.items():
        if not HOST_NAME.fullmatch(host := host_of(member.identity)):
            missing.append(MissingHost(name, "that is no host name: choose another --node-label"))
        elif room := _room(member, run_time):
            nodes.append(Node(name, host, room))
        else:
            missing.append(MissingHost(name, "it publishes no figure for its CPU or its memory"))
    return nodes, [*missing, *fleet.down()]


def _speed(member: ScrapedExporter) -> float:
    return speed if (speed := member.get(_SPEED)) > 0 else 1


def _room(member: ScrapedExporter, run_time: float) -> Room | None:
    duration, covered = max(run_time / _speed(member), 1), []

    def supply(signal: str, unit: float, total: float) -> Supply:
        windows: dict[float, WindowGauges] = {}
        for seconds, label in _LABELS.items():
            free = [member.get("loadvane_window_free", signal, label, str(chance)) for chance in GAUGED_CHANCES]
            figures = [member.window("mean", signal, seconds), *free]
            if not math.isnan(sum(figures)):
                windows[seconds] = WindowGauges(*(figure * unit for figure in figures))
        covered.append(min(max(windows, default=0), duration))
        if math.isnan(soon := member.window("mean", signal, 900)):
            soon = member.get(signal)
        return supply_from(windows, soon * unit, total, duration)

    cpu, memory = supply("cpu_idle", member.get(_CPUS), member.get(_CPUS)), supply("free_mem", 1, member.get(_MEMORY))
    if math.isnan(cpu.expected + memory.expected + memory.total):
        return None
    return Room(duration=duration, covered=min(covered), speed=_speed(member), cpu=cpu, memory=memory)


def published_needs(prometheus: Prometheus, application: str) -> Figures:
    """What sidecars publish of the application; the most, where several know it."""
    found = job_estimates(prometheus, application)
    return {name: Figure(found[name], "from the sidecar", True) for name in RESOURCES if found.get(name, -1) >= 0}
