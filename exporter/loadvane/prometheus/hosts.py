"""A host's identity in Prometheus."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from loadvane.common.errors import InputError
from loadvane.host.signals import SIGNALS
from loadvane.prometheus.promql import Labels, matchers, quoted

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
_UNSTABLE_LABELS = (
    "pod,kubernetes_pod_name,controller_revision_hash,pod_template_generation,helm_sh_chart,app_kubernetes_io_version,"
    "domainname,machine,nodename,exported_nodename,release,sysname,version"
)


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


def count_hosts(prometheus: "Prometheus") -> float:
    query = "count(last_over_time(node_uname_info[1h])) or count(count by (instance) (last_over_time(load_avg[1h])))"
    return sum(point.value for point in prometheus.instant(query))


def find_hosts(prometheus: "Prometheus", match: str) -> list[Host]:
    """Those that were scraped within the last hour: by node_exporter's series if there are any, else by ours."""
    for series in (NODE_EXPORTER_SERIES, _OWN_SERIES):
        if found := _label_sets(prometheus, series["load_avg"] % match, ours=series == _OWN_SERIES):
            break
    else:
        wanted = " nor ".join(series["load_avg"] % match for series in (NODE_EXPORTER_SERIES, _OWN_SERIES)).replace(
            "{}", ""
        )
        raise InputError(f"Prometheus at {prometheus.url} has scraped neither {wanted} in the last hour")
    names = [labels.get("instance") or labels.get("node", "host") for labels in found]
    if len(set(names)) < len(names):
        names = list(map(matchers, found))
    # A label that only others have must be absent, or the selector would take them in too.
    absent = {name: "" for labels in found for name in labels if name != "instance"}
    found = [absent | labels for labels in found]
    return [
        Host(name, each, series, series["load_avg"] % matchers(each)) for name, each in zip(names, found, strict=True)
    ]


def find_host(prometheus: "Prometheus", node: str, warn: Callable[[str], None]) -> Host | None:
    """The one host of this name. If there is none, or more than one, `warn` is given the reason."""
    uname = f"nodename={quoted(node)}"
    own_names = f"node={quoted(node)}", f"instance=~{quoted(re.escape(node) + '(:[0-9]+)?')}"
    if found := _label_sets(prometheus, f"node_uname_info{{{uname}}}"):
        # An address may have been another node's before, so only the scrapes that gave this name count.
        host = Host(node, found[0], NODE_EXPORTER_SERIES, f"node_uname_info{{{uname},{matchers(found[0])}}}")
    elif found := _label_sets(prometheus, *(_OWN_SERIES["load_avg"] % name for name in own_names), ours=True):
        host = Host(node, found[0], _OWN_SERIES, _OWN_SERIES["load_avg"] % matchers(found[0]))
    else:
        places = "in node_uname_info or as load_avg's node or instance"
        warn(f"Prometheus knows no host named {node!r}, {places}: if it has another name there, set --node.name")
        return None
    if any(labels | {"job": ""} != found[0] | {"job": ""} for labels in found):
        warn(f"{node!r} is ambiguous in Prometheus: it names {' and '.join(map(matchers, found[:3]))}")
        return None
    return host


def _label_sets(prometheus: "Prometheus", *selectors: str, ours: bool = False) -> list[Labels]:
    """One for each host that was scraped in the last hour."""
    recent = " or ".join(f"last_over_time({selector}[1h])" for selector in selectors)
    found: dict[str, Labels] = {}
    for labels, _ in prometheus.instant(f"count without ({_UNSTABLE_LABELS}) ({recent})"):
        if ours and "node" in labels:  # then the instance may be a pod's address, which each rollout changes
            labels.pop("instance", None)
        found[matchers(labels)] = labels
    return [found[key] for key in sorted(found)]
