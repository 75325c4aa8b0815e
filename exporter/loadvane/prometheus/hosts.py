"""A host's identity in Prometheus."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from loadvane.common.errors import InputError
from loadvane.host.signals import SIGNALS
from loadvane.prometheus.promql import Labels, label_name, matchers, quoted

if TYPE_CHECKING:  # `place --nodes` uses this module, and would wait for requests to load
    from loadvane.prometheus.client import Prometheus

Selectors = dict[str, str]  # by signal, each with room for the labels
NODE_EXPORTER_SERIES = {
    "load_avg": "node_load1{%s}",
    "free_mem": "node_memory_MemAvailable_bytes{%s}",
    "cpu_idle": 'node_cpu_seconds_total{mode="idle",%s}',
}
_OWN_SERIES = {signal: f"{signal}{{%s}}" for signal in SIGNALS}
# Labels that change while the host stays the same, and those that node_uname_info adds.
UNSTABLE_LABELS = (
    *("pod", "kubernetes_pod_name", "controller_revision_hash", "pod_template_generation", "helm_sh_chart"),
    *("app_kubernetes_io_version", "domainname", "machine", "nodename", "release", "sysname", "version"),
    *("exported_machine", "exported_nodename", "exported_release", "exported_version"),
)


class NoHostsError(InputError):
    """The server answers, but has no host's series."""


class Host(NamedTuple):
    name: str
    labels: Labels
    series: Selectors
    heartbeat: str  # a selector that has a sample at each scrape of this host


class MissingHost(NamedTuple):
    name: str
    cause: str


def host_of(address: str) -> str:
    """Without the port, and without the brackets of an IPv6 address."""
    match = re.fullmatch(r"\[(.*)\](?::\d+)?|([^:]*):\d+", address)
    return (match[1] or match[2] or "") if match else address


def host_labels(labels: Labels, replica_labels: Sequence[str], node_label: str | None) -> Labels:
    """Those of a target's labels that tell its host from others. `node_label` names the host in our own series."""
    ignored = {*UNSTABLE_LABELS, *replica_labels}
    if node_label in labels:  # then the instance may be a pod's address, which each rollout changes
        ignored = (ignored | {"instance", "job"}) - {node_label}
    elif "instance" in labels:
        ignored.add("job")
    return {name: labels[name] for name in sorted(labels) if name not in ignored and labels[name]}


def distinct_names(names: Sequence[str], hosts: Sequence[Labels]) -> list[str]:
    """Hosts that share a name get the labels in which they differ, as in `worker-1{cluster="eu"}`."""
    namesakes = defaultdict(list)
    for name, labels in zip(names, hosts, strict=True):
        namesakes[name].append(labels)
    differing = {name: differing_labels(group) for name, group in namesakes.items()}
    return [
        f"{name}{{{matchers({key: labels.get(key, '') for key in differing[name]})}}}" if differing[name] else name
        for name, labels in zip(names, hosts, strict=True)
    ]


def differing_labels(hosts: Sequence[Labels]) -> list[str]:
    names = {name for labels in hosts for name in labels}
    return sorted(name for name in names if len({labels.get(name) for labels in hosts}) > 1)


def count_hosts(prometheus: "Prometheus") -> float:
    copies = ",".join(map(label_name, ("job", *filter(None, prometheus.replica_labels))))
    hosts = [
        f"count(count without ({copies}) (last_over_time({name}[1h])))" for name in ("node_uname_info", "load_avg")
    ]
    return sum(point.value for point in prometheus.instant(" or ".join(hosts)))


def find_hosts(prometheus: "Prometheus", match: str) -> list[Host]:
    """Those that were scraped within the last hour: by node_exporter's series if there are any, else by ours."""
    for series in (NODE_EXPORTER_SERIES, _OWN_SERIES):
        if found := _label_sets(prometheus, series["load_avg"] % match, ours=series == _OWN_SERIES):
            break
    else:
        wanted = " nor ".join(series["load_avg"] % match for series in (NODE_EXPORTER_SERIES, _OWN_SERIES)).replace(
            "{}", ""
        )
        raise NoHostsError(f"Prometheus at {prometheus.url} has scraped neither {wanted} in the last hour")
    names = distinct_names([labels.get("instance") or labels.get("node", "host") for labels in found], found)
    # A label that only others have must be absent, or the selector would take them in too.
    absent = {name: "" for labels in found for name in labels if name != "instance"}
    found = [absent | labels for labels in found]
    return [
        Host(name, each, series, series["load_avg"] % matchers(each)) for name, each in zip(names, found, strict=True)
    ]


def find_host(prometheus: "Prometheus", node: str, warn: Callable[[str], None], match: str = "") -> Host | None:
    """The one host of this name among those that `match` selects. If there is not just one, `warn` is told why."""
    uname = f"nodename={quoted(node)}"
    own_names = f"node={quoted(node)},{match}", f"instance=~{quoted(re.escape(node) + '(:[0-9]+)?')},{match}"
    if found := _label_sets(prometheus, f"node_uname_info{{{uname},{match}}}"):
        # An address may have been another node's before, so only the scrapes that gave this name count.
        host = Host(node, found[0], NODE_EXPORTER_SERIES, f"node_uname_info{{{uname},{matchers(found[0])}}}")
    elif found := _label_sets(prometheus, *(_OWN_SERIES["load_avg"] % name for name in own_names), ours=True):
        host = Host(node, found[0], _OWN_SERIES, _OWN_SERIES["load_avg"] % matchers(found[0]))
    else:
        places = "in node_uname_info or as load_avg's node or instance"
        warn(f"Prometheus knows no host named {node!r}, {places}: if it has another name there, set --node.name")
        return None
    if len(found) > 1:
        named = " and ".join(f"{{{matchers(labels)}}}" for labels in found[:3])
        warn(f"{node!r} is ambiguous in Prometheus: it names {named}: choose one with --match")
        return None
    return host


def identity(prometheus: "Prometheus", host: Host, labels: Labels) -> Labels:
    """`host_labels`, for a series of the kind that `host` is known by."""
    return host_labels(labels, prometheus.replica_labels, "node" if host.series == _OWN_SERIES else None)


def former_labels(prometheus: "Prometheus", host: Host, start: float, end: float) -> Labels | None:
    """Those of a host with the same instance or node, whose series ended when this host's began, at `start`."""
    names = [matchers({name: host.labels[name]}) for name in ("instance", "node") if host.labels.get(name)]
    if not names:
        return None
    selectors, ours = [host.series["load_avg"] % name for name in names], host.series == _OWN_SERIES
    before = _label_sets(prometheus, *selectors, ours=ours, at=start - 1)
    after = before and _label_sets(prometheus, *selectors, ours=ours, at=min(start + 900, end), window="5m")
    own = identity(prometheus, host, host.labels)
    return next((labels for labels in before if labels != own and labels not in after), None)


def _label_sets(
    prometheus: "Prometheus", *selectors: str, ours: bool = False, at: float | None = None, window: str = "1h"
) -> list[Labels]:
    """One for each host that was scraped within the window."""
    recent = " or ".join(f"last_over_time({selector}[{window}])" for selector in selectors)
    points = prometheus.instant(f"count without ({','.join(UNSTABLE_LABELS)}) ({recent})", at)
    hosts = [host_labels(labels, prometheus.replica_labels, "node" if ours else None) for labels, _ in points]
    found = {matchers(labels): labels for labels in hosts}
    return [found[key] for key in sorted(found)]
