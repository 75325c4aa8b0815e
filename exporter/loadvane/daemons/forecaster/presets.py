"""Ready-made queries on node_exporter, the kubelet and kube-state-metrics. Each gives the share that is used.

They aggregate with `without` and never with `by`, so that `cluster` and any other labels of a fleet are kept.
"""

from typing import NamedTuple


class Preset(NamedTuple):
    group: str  # its name under `presets`
    query: str
    above: float
    ceiling: float = 1  # no forecast is higher


_REAL_MOUNT = (
    '{fstype!~"|tmpfs|devtmpfs|ramfs|rootfs|overlay|squashfs|erofs|iso9660|nsfs|autofs|fuse.(lxcfs|snapfuse|portal)",'
    'mountpoint!~"/run/(credentials|containerd|k3s)/.+|/var/lib/(kubelet/(pods|plugins)|docker/containers)/.+"}'
)
_REAL_LINK = '{device!~"lo|(veth|cali|cilium|lxc|cni|flannel|docker|br-|virbr|vnet|tap|tun|vxlan|genev).*"}'
# What tells objects apart in kube-state-metrics. A scrape without `honor_labels` adds the prefix `exported_`.
_OBJECT = "namespace, pod, uid, container, node, exported_namespace, exported_pod, exported_container, exported_node"


def _of_host(query: str) -> str:
    """`pod` is node_exporter's own, and changes with each upgrade. The host's history must go on."""
    return f"max without (pod) ({query})"


def _mounts(free: str, total: str) -> str:
    share = f"1 - node_filesystem_{free}{_REAL_MOUNT} / (node_filesystem_{total}{_REAL_MOUNT} > 0)"
    return _of_host(f"({share}) unless node_filesystem_readonly == 1")


def _each(label: str, values: tuple[str, ...], template: str) -> str:
    """The query for each value in place of `@`, told apart by the label."""
    parts = (f'label_replace({template.replace("@", value)}, "{label}", "{value}", "", "")' for value in values)
    return _of_host(" or ".join(parts))


def _requested(resource: str) -> str:
    """Pods that have ended keep their requests, but use no room. `max` counts two kube-state-metrics once."""
    active = 'kube_pod_status_phase{phase=~"Pending|Running"} == 1'
    same_pod = "ignoring (container, exported_container, node, exported_node, resource, unit, phase)"
    requests = f'kube_pod_container_resource_requests{{resource="{resource}"}} and {same_pod} {active}'
    allocatable = f'kube_node_status_allocatable{{resource="{resource}"}}'
    total = f"sum without ({_OBJECT}, resource, unit) (max without (instance) ({{}}))"
    return f"{total.format(requests)} / ({total.format(allocatable)} > 0)"


def _volume(resource: str, free: str, total: str) -> str:
    share = f"1 - kubelet_volume_stats_{free} / (kubelet_volume_stats_{total} > 0)"
    return f'label_replace({share}, "resource", "{resource}", "", "")'


# A volume moves between nodes with its pod.
_VOLUMES = (
    f"max without (instance, node) ({_volume('space', 'available_bytes', 'capacity_bytes')}"
    f" or {_volume('inodes', 'inodes_free', 'inodes')})"
    " unless on (cluster, namespace, persistentvolumeclaim)"
    ' kube_persistentvolumeclaim_access_mode{access_mode="ReadOnlyMany"} == 1'
)
_IDLE = 'avg without (cpu) (sum without (mode) (rate(node_cpu_seconds_total{mode=~"idle|iowait"}[5m])))'
# A link whose speed is unknown reports a negative one.
_LINKS = f"rate(node_network_@_bytes_total{_REAL_LINK}[5m]) / (node_network_speed_bytes > 0)"
_STALLS = "rate(node_pressure_@_waiting_seconds_total[5m])"

PRESETS = {
    "filesystems": Preset("filesystems", _mounts("avail_bytes", "size_bytes"), 1),
    "inodes": Preset("inodes", _mounts("files_free", "files"), 1),
    "volumes": Preset("volumes", _VOLUMES, 1),
    "memory": Preset("memory", _of_host("1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes"), 0.95),
    "cpu": Preset("cpu", _of_host(f"clamp_min(1 - {_IDLE}, 0)"), 0.9),
    "network": Preset("network", _each("direction", ("receive", "transmit"), _LINKS), 0.9, float("inf")),
    "pressure": Preset("pressure", _each("resource", ("cpu", "memory", "io"), _STALLS), 0.5),
    "cluster_cpu": Preset("cluster", _requested("cpu"), 1, float("inf")),
    "cluster_memory": Preset("cluster", _requested("memory"), 1, float("inf")),
}
GROUPS = tuple(dict.fromkeys(preset.group for preset in PRESETS.values()))
