"""Made-up history of node_exporter, the kubelet and kube-state-metrics, with their real names and labels."""

import numpy as np

DAY, GIB = 86_400, 2**30
FULL_IN = 4 * DAY  # when /var is full


def fleet_history(now, days=8):
    """OpenMetrics lines for one host and one cluster. They go on for 20 minutes after `now`, for slow tests."""
    random = np.random.default_rng(0)
    times = np.arange((now - days * DAY) // 150 * 150 - 20, now + 1200, 150)
    ahead, daily = times - now, np.sin(2 * np.pi * times / DAY)
    lines = {}

    def noise(size):
        return random.normal(0, size, len(times))

    def add(name, labels, values, every=2):
        values = np.broadcast_to(values, times.shape)
        lines.setdefault(name, []).extend(
            f'{name}{{cluster="eu",team="a",{labels}}} {value:.12g} {at}'
            for at, value in zip(times[::every], values[::every], strict=True)
        )

    def counter(name, labels, rate):
        add(name, labels, np.cumsum(np.broadcast_to(rate, times.shape)) * 150, every=1)

    host = 'instance="db1:9100",job="node"'
    for mountpoint, fstype, used, readonly, files in [
        ("/var", "ext4", 1 + 0.04 * (ahead - FULL_IN) / DAY + noise(0.001), 0, 1e6),
        ("/var/log", "xfs", 0.5 + 0.4 * ((ahead + DAY / 2) % DAY) / DAY + noise(0.001), 0, 1e6),
        ("/boot/efi", "vfat", 0.1, 0, 0),
        ("/run", "tmpfs", 0.99, 0, 1e6),
        ("/mnt/image", "ext4", 1, 1, 1e6),
    ]:
        mount = f'{host},device="/dev/{fstype}{readonly}",fstype="{fstype}",mountpoint="{mountpoint}"'
        add("node_filesystem_size_bytes", mount, 100 * GIB)
        add("node_filesystem_avail_bytes", mount, 100 * GIB * (1 - used))
        add("node_filesystem_readonly", mount, readonly)
        add("node_filesystem_files", mount, files)
        add("node_filesystem_files_free", mount, 0.75 * files)
    add("node_memory_MemTotal_bytes", host, 64 * GIB)
    add("node_memory_MemAvailable_bytes", host, 64 * GIB * (0.5 + 0.1 * daily + noise(0.01)))
    for cpu in "01":
        counter("node_cpu_seconds_total", f'{host},cpu="{cpu}",mode="idle"', 0.6 + 0.2 * daily + noise(0.02))
        counter("node_cpu_seconds_total", f'{host},cpu="{cpu}",mode="iowait"', 0.05)
    for device, speed in [("eth0", 125e6), ("ens3", -125e3), ("veth1a", 125e7)]:
        add("node_network_speed_bytes", f'{host},device="{device}"', speed)
        counter("node_network_receive_bytes_total", f'{host},device="{device}"', 25e6)
        counter("node_network_transmit_bytes_total", f'{host},device="{device}"', 50e6)
    for resource, share in [("cpu", 0.03), ("memory", 0.01), ("io", 0.02)]:
        counter(f"node_pressure_{resource}_waiting_seconds_total", host, share)

    state = 'instance="10.0.0.9:8080",job="kube-state-metrics"'
    for claim, mode in [("data", "ReadWriteOnce"), ("models", "ReadOnlyMany")]:
        volume = f'namespace="shop",persistentvolumeclaim="{claim}"'
        add("kubelet_volume_stats_capacity_bytes", f'{volume},instance="db1:10250",job="kubelet"', 10 * GIB)
        add("kubelet_volume_stats_available_bytes", f'{volume},instance="db1:10250",job="kubelet"', 4 * GIB)
        add("kubelet_volume_stats_inodes", f'{volume},instance="db1:10250",job="kubelet"', 1000)
        add("kubelet_volume_stats_inodes_free", f'{volume},instance="db1:10250",job="kubelet"', 900)
        add("kube_persistentvolumeclaim_access_mode", f'{state},{volume},access_mode="{mode}"', 1)
    for resource, unit, size in [("cpu", "core", 1), ("memory", "byte", GIB)]:
        kind = f'{state},node="db1",resource="{resource}",unit="{unit}"'
        add("kube_node_status_allocatable", kind, 8 * size)
        for pod in ("web", "done"):
            labels = f'{kind},namespace="shop",pod="{pod}",uid="{pod}",container="main"'
            add("kube_pod_container_resource_requests", labels, 2 * size)
    for pod, phase, value in [("web", "Running", 1), ("done", "Running", 0), ("done", "Succeeded", 1)]:
        add("kube_pod_status_phase", f'{state},namespace="shop",pod="{pod}",uid="{pod}",phase="{phase}"', value)
    return [line for family in lines.values() for line in family]
