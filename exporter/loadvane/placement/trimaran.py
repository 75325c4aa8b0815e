"""The reply of Trimaran's load-watcher, with the coming load in place of the past."""

import math
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from loadvane.common.units import duration_label, parse_duration
from loadvane.placement.gauges import WINDOWS
from loadvane.prometheus.exporters import Fleet, Member

WARM_SECONDS = 3600  # of scored forecasts, before which a node's observed load is given
_LONG_WINDOWS = "|".join(map(duration_label, WINDOWS[1:]))
_SIGNALS = {"cpu": "cpu_idle", "memory": "free_mem"}


class Metric(msgspec.Struct):
    name: str
    type: Literal["CPU", "Memory"]
    operator: Literal["AVG", "STD"]
    rollup: str
    value: float  # percent used


class NodeMetrics(msgspec.Struct):
    metrics: list[Metric]
    tags: dict[str, str] = {}
    metadata: dict[str, str] = msgspec.field(default_factory=lambda: {"dataCenter": ""})


class Loads(NamedTuple):
    nodes: dict[str, NodeMetrics]
    observed: int  # how many of them have no forecast yet
    window: str
    time: int
    last_sample: int

    def reply(self, host: str = "") -> object:
        # The window ends with the last sample: TargetLoadPacking adds the load of pods that were placed after it.
        start = self.last_sample - round(parse_duration(self.window))
        return {
            "timestamp": self.time,
            "window": {"duration": self.window, "start": start, "end": self.last_sample},
            "source": "loadvane",
            "data": {"NodeMetricsMap": {host: self.nodes[host]} if host else self.nodes},
        }


def read_loads(fleet: Fleet, window: str) -> Loads:
    names = [
        "loadvane_window_mean",
        "loadvane_window_stddev",
        "loadvane_learned_seconds",
        "loadvane_memory_total_bytes",
    ]
    fleet.read(names, 'signal=~"|cpu_idle|free_mem"', f'window!~"{_LONG_WINDOWS}"')
    members, _ = fleet.members()
    observed = sum(
        not all(_forecast(member, name, window) for name in _SIGNALS.values()) for member in members.values()
    )
    for signal in _SIGNALS.values() if observed else ():
        for function in ("avg", "stddev"):
            fleet.derive(f"{function} {signal}", f"{function}_over_time({signal}{fleet.selector()}[{window}])")
    nodes = {name: NodeMetrics(found) for name, member in members.items() if (found := list(_metrics(member, window)))}
    now = time.time()
    last_sample = min(max((member.tick for member in members.values()), default=now), now)
    return Loads(nodes, observed, window, int(now), int(last_sample))


def _forecast(member: Member, signal: str, window: str) -> tuple[float, float] | None:
    mean, deviation = (member.window(name, signal, parse_duration(window)) for name in ("mean", "stddev"))
    warm = member.get("loadvane_learned_seconds", signal) >= WARM_SECONDS
    return (mean, deviation) if warm and not math.isnan(mean + deviation) else None


def _metrics(member: Member, window: str) -> Iterator[Metric]:
    for name, signal in _SIGNALS.items():
        observed = member.get(f"avg {signal}"), member.get(f"stddev {signal}")
        free, deviation = _forecast(member, signal, window) or observed
        kind: Literal["CPU", "Memory"] = "CPU" if name == "cpu" else "Memory"
        total = 1 if name == "cpu" else member.get("loadvane_memory_total_bytes")
        # Both or neither: the plugins read an absent average as 0.
        if total > 0 and not math.isnan(free + deviation):
            yield Metric(name, kind, "AVG", window, _percent(1 - free / total))
            yield Metric(name, kind, "STD", window, _percent(deviation / total))


def _percent(share: float) -> float:
    return round(100 * min(max(share, 0.0), 1.0), 3)
