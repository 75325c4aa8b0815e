"""PromQL on cAdvisor's and kube-state-metrics' series.

Each query looks back over a `window` of seconds, so it also finds the pods that are gone. A window of 0 is the
present. It gives one series for each object.

Copies are joined with `max` and never added up: they come from HA replicas, a kubelet that two jobs scrape,
nested cgroups, and a restarted container, whose old series stays for some minutes beside the new one.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from loadvane.prometheus.promql import Labels, label_name, unbraced

POD = ("namespace", "pod")
CONTAINER = (*POD, "container")
# cAdvisor also reports the whole pod, without a container's name, and the pause container, as "" or "POD".
_REAL_CONTAINER = 'container!="",container!="POD",pod!=""'
_CPU_OR_MEMORY = 'resource=~"cpu|memory"'


class Pod(NamedTuple):
    cluster: str  # empty where the series have no such label
    namespace: str
    name: str


@dataclass(frozen=True)
class ClusterQueries:
    match: str = ""  # the user's own matchers, for every metric
    cluster_label: str = "cluster"

    def pod(self, labels: Labels) -> Pod:
        """The pod that a series of a reply is about."""
        return Pod(labels.get(self.cluster_label, ""), labels.get("namespace", ""), labels.get("pod", ""))

    def cpu(self, window: float) -> str:
        """The mean number of cores in use. The window must hold two scrapes."""
        rate = f"rate({self.cadvisor('container_cpu_usage_seconds_total', window)})"
        return self.one_each(f"sum without (cpu) ({rate})", CONTAINER)

    def cpu_while_running(self, window: float) -> str:
        """The same, of the part of the window in which the container ran. `rate` would count the rest as idle."""
        slope = f"deriv({self.cadvisor('container_cpu_usage_seconds_total', window)})"
        return self.one_each(f"sum without (cpu) ({slope})", CONTAINER)

    def running(self) -> str:
        """A series for each container that runs now."""
        return self.one_each(self.cadvisor("container_memory_working_set_bytes", 0), CONTAINER)

    def scrapes(self, window: float) -> str:
        """How many samples the longest run of the container has."""
        return self.one_each(
            f"count_over_time({self.cadvisor('container_memory_working_set_bytes', window)})", CONTAINER
        )

    def high_water_mark(self, window: float) -> str:
        """The kernel's peak since the container started, less the most page cache. No series where it is not kept."""
        peak, cache = (self.cadvisor(f"container_memory_{name}", window) for name in ("max_usage_bytes", "cache"))
        return self.one_each(f"max_over_time({peak}) - max_over_time({cache}) > 0", CONTAINER)

    def working_set(self, window: float) -> str:
        """The highest sample, in bytes."""
        peak = f"max_over_time({self.cadvisor('container_memory_working_set_bytes', window)})"
        return self.one_each(peak, CONTAINER)

    def throttling(self, window: float, running: bool = False) -> str:
        """The share of the periods in which the container reached its CPU limit. No series without a limit.

        With `running`, earlier containers of the same name, such as a StatefulSet's, are left out.
        """
        throttled = self.cadvisor("container_cpu_cfs_throttled_periods_total", window)
        periods = self.cadvisor("container_cpu_cfs_periods_total", window)
        only = f" and {self.cadvisor('container_cpu_cfs_periods_total', 0)}" if running else ""
        return self.one_each(f"rate({throttled}) / (rate({periods}) > 0){only}", CONTAINER)

    def requests(self, window: float) -> str:
        """Cores or bytes, as the label `resource` says."""
        return self._container_state("resource_requests", window, _CPU_OR_MEMORY, "resource")

    def limits(self, window: float) -> str:
        return self._container_state("resource_limits", window, _CPU_OR_MEMORY, "resource")

    def oom_killed(self, window: float, *labels: str) -> str:
        """1 from a kill until the container ends in another way, or its pod is gone.

        cAdvisor's container_oom_events_total is of no use: the series goes away with the killed container.
        """
        states = ("status_terminated_reason", "status_last_terminated_reason")
        reason = 'reason="OOMKilled"'
        return " or ".join(f"{self._container_state(state, window, reason, *labels)} > 0" for state in states)

    def oom_killed_limits(self, window: float) -> str:
        """The memory limit of each killed container, or 0. `uid` tells apart a StatefulSet's pods of one name."""
        killed = f"({self.oom_killed(window, 'uid')})"
        limits = self._container_state("resource_limits", window, 'resource="memory"', "uid", over_time="min")
        return f"{limits} and {killed} or 0 * {killed}"

    def restarts(self, window: float) -> str:
        """Since the pod was made."""
        return self._container_state("status_restarts_total", window)

    def init_containers(self, window: float) -> str:
        """1 for each of a pod's `initContainers`. A sidecar among them has `restart_policy="Always"`."""
        return self.state("kube_pod_init_container_info", window, (*CONTAINER, "restart_policy"))

    def cadvisor(self, metric: str, window: float) -> str:
        """The range selector for the samples of real containers."""
        return self.selector(metric, window, _REAL_CONTAINER)

    def state(self, metric: str, window: float, by: tuple[str, ...], where: str = "", over_time: str = "last") -> str:
        """A metric of kube-state-metrics, with the labels `by`."""
        query = self.selector(metric, window, where)
        query = f"{over_time}_over_time({query})" if window else query
        # A scrape without `honor_labels` gives these names to kube-state-metrics' own pod, and renames the object's.
        for label in (name for name in (*CONTAINER, "node") if name in by):
            query = f'label_replace({query}, "{label}", "$1", "exported_{label}", "(.+)")'
        return self.one_each(query, by)

    def selector(self, metric: str, window: float, where: str = "") -> str:
        conditions = ",".join(filter(None, (where, unbraced(self.match).strip(", "))))
        return f"{metric}{{{conditions}}}" + (f"[{math.ceil(window)}s]" if window else "")

    def one_each(self, query: str, by: tuple[str, ...]) -> str:
        return f"max by ({', '.join((label_name(self.cluster_label), *by))}) ({query})"

    def _container_state(
        self, ending: str, window: float, where: str = "", *labels: str, over_time: str = "last"
    ) -> str:
        """Of ordinary and of init containers, which cannot share a name in a pod."""
        metrics = f"kube_pod_container_{ending}", f"kube_pod_init_container_{ending}"
        by = *CONTAINER, *labels
        return f"({' or '.join(self.state(metric, window, by, where, over_time) for metric in metrics)})"
