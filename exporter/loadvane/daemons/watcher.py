"""The watcher: serves the API of Trimaran's load-watcher, with each node's forecast load in place of its past load."""

import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from math import nan
from typing import Literal, NamedTuple

import msgspec

from loadvane.common.logs import FailureLog
from loadvane.common.text import listed
from loadvane.common.units import parse_duration
from loadvane.daemons.process import process_families
from loadvane.daemons.web.replies import Query, Reply, Route, error_reply, json_reply, metrics_reply
from loadvane.placement.room import WINDOWS
from loadvane.prometheus.client import Prometheus, PrometheusError
from loadvane.prometheus.exporters import ScrapedExporter, ScrapedExporters
from loadvane.prometheus.exposition import Exposition, Family, grid
from loadvane.prometheus.settings import PrometheusSettings

WARM_SECONDS = 3600  # of scored forecasts, before which a node's observed load is given
_SIGNALS = {"cpu": "cpu_idle", "memory": "free_mem"}
KEPT_SECONDS = 300  # for which the last good reply is served while Prometheus fails
_FIRST_WAIT = 20  # seconds that a request waits for the first survey; the scheduler waits 55


class TrimaranMetric(msgspec.Struct):
    name: str
    type: Literal["CPU", "Memory"]
    operator: Literal["AVG", "STD"]
    rollup: str
    value: float  # percent used


class TrimaranNode(msgspec.Struct):
    metrics: list[TrimaranMetric]
    tags: dict[str, str] = {}
    metadata: dict[str, str] = msgspec.field(default_factory=lambda: {"dataCenter": ""})


class NodeLoads(NamedTuple):
    nodes: dict[str, TrimaranNode]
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


def read_loads(fleet: ScrapedExporters, window: str) -> NodeLoads:
    names = [
        "loadvane_window_mean",
        "loadvane_window_stddev",
        "loadvane_learned_seconds",
        "loadvane_memory_total_bytes",
    ]
    fleet.read_cpu_and_memory(names, without_windows=WINDOWS[1:])
    members, _ = fleet.members()
    observed = sum(
        not all(_forecast(member, name, window) for name in _SIGNALS.values()) for member in members.values()
    )
    for signal in _SIGNALS.values() if observed else ():
        fleet.read_observed(signal, window)
    nodes = {name: TrimaranNode(found) for name, member in members.items() if (found := list(_metrics(member, window)))}
    for kind in _SIGNALS:
        if lacking := [
            name for name in members if name not in nodes or all(m.name != kind for m in nodes[name].metrics)
        ]:
            fleet.warn_once(f"Prometheus has no series for the {kind} of {listed(lacking)}, so that load is left out")
    now = time.time()
    last_sample = min(max((member.tick for member in members.values()), default=now), now)
    return NodeLoads(nodes, observed, window, int(now), int(last_sample))


def _forecast(member: ScrapedExporter, signal: str, window: str) -> tuple[float, float] | None:
    mean, deviation = (member.window(name, signal, parse_duration(window)) for name in ("mean", "stddev"))
    warm = member.get("loadvane_learned_seconds", signal) >= WARM_SECONDS
    return (mean, deviation) if warm and not math.isnan(mean + deviation) else None


def _metrics(member: ScrapedExporter, window: str) -> Iterator[TrimaranMetric]:
    for name, signal in _SIGNALS.items():
        observed = member.get(f"avg {signal}"), member.get(f"stddev {signal}")
        free, deviation = _forecast(member, signal, window) or observed
        kind: Literal["CPU", "Memory"] = "CPU" if name == "cpu" else "Memory"
        total = 1 if name == "cpu" else member.get("loadvane_memory_total_bytes")
        # Both or neither: the plugins read an absent average as 0.
        if total > 0 and not math.isnan(free + deviation):
            yield TrimaranMetric(name, kind, "AVG", window, _percent(1 - free / total))
            yield TrimaranMetric(name, kind, "STD", window, _percent(deviation / total))


def _percent(share: float) -> float:
    return round(100 * min(max(share, 0.0), 1.0), 3)


class Watcher:
    def __init__(
        self, prometheus: PrometheusSettings, match: str, node_label: str, window: str, interval: float
    ) -> None:
        self._prometheus = Prometheus(prometheus, logging.getLogger(__name__).warning)
        self._match, self._node_label, self._window, self._interval = match, node_label, window, interval
        self._trouble, self._cause = FailureLog("reading the forecasts"), "Prometheus has not answered yet"
        self._latest: tuple[NodeLoads, Reply] | None = None
        self._usable_until = 0.0
        self._tried, self._survey = threading.Event(), threading.Thread()
        self._families, self._exposition = [*_FAMILIES, *process_families()], Exposition()
        self._rendering = threading.Lock()

    def routes(self) -> Mapping[str, Route]:
        return {"/watcher": self._loads, "/watcher/health": self._health, "/metrics": self._metrics}

    def step(self) -> float:
        # In a thread, so that a slow Prometheus holds up neither the probes nor a stop.
        if not self._survey.is_alive():
            self._survey = threading.Thread(target=self._refresh, daemon=True)
            self._survey.start()
        return self._interval

    def reload(self) -> None:
        """There is no settings file, and secrets are read for each request."""

    def close(self) -> None:
        """Nothing is stored."""

    def _refresh(self) -> None:
        try:
            loads = read_loads(ScrapedExporters(self._prometheus, self._match, self._node_label), self._window)
            if not loads.nodes:  # an empty reply would replace what the scheduler knows
                raise PrometheusError(f"Prometheus at {self._prometheus.url} has no fresh series of `loadvane node`")
        except PrometheusError as error:
            self._cause = str(error)
            self._trouble.report(error)
        else:
            self._latest, self._cause = (loads, json_reply(loads.reply())), ""
            self._usable_until = time.monotonic() + self._interval + KEPT_SECONDS
            self._trouble.clear()
        self._tried.set()

    @property
    def _expired(self) -> bool:
        return time.monotonic() > self._usable_until

    @property
    def _fault(self) -> str:
        """A survey that has not ended yet has no cause, but the reply expires all the same."""
        return self._cause or ("Prometheus is slow to answer" if self._expired else "")

    def _loads(self, query: Query) -> Reply:
        self._tried.wait(_FIRST_WAIT)
        if not self._latest or self._expired:
            return error_reply(503, self._fault)
        loads, whole = self._latest
        if not (host := query.get("host")):
            return whole
        return json_reply(loads.reply(host)) if host in loads.nodes else error_reply(404, "there is no such node")

    def _health(self, _: Query) -> Reply:
        self._tried.wait(_FIRST_WAIT)
        return error_reply(503, fault) if (fault := self._fault) else Reply(b"OK\n")

    def _metrics(self, _: Query) -> Reply:
        with self._rendering:
            state = not self._fault, self._latest[0] if self._latest else None
            return metrics_reply(self._exposition.render(self._families, state))


_FAMILIES: list[Family[tuple[bool, NodeLoads | None]]] = [
    Family("loadvane_watcher_prometheus_up", "Whether the last survey found nodes.", lambda state: state[0]),
    Family(
        "loadvane_watcher_last_success_timestamp_seconds",
        "When a survey last found nodes.",
        lambda state: state[1].time if state[1] else nan,
    ),
    Family(
        "loadvane_watcher_nodes",
        "Nodes in the reply, by where their load comes from.",
        lambda state: [len(state[1].nodes) - state[1].observed, state[1].observed] if state[1] else [nan, nan],
        grid(source=["forecast", "observed"]),
    ),
]
