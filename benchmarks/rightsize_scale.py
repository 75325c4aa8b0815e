"""`loadvane rightsize` as a whole command, on a real Prometheus that holds a made-up cluster.

Each Deployment has one pod of two containers, so that every container needs a forecast of its own, and is rolled out
every three days. The samples go in by remote write, since a text file of them would have tens of gigabytes.
"""

import argparse
import struct
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cramjam
import numpy as np
import requests

from benchmarks.cost import at_rest, cost, so_far
from harness.processes import LOADVANE
from harness.prometheus import Prometheus

DAY, MIB = 86_400, 2**20
SLICE = DAY // 4  # of time, that is written at once
# A sample of a TimeSeries in protobuf. A time in milliseconds is a varint of six bytes.
SAMPLE = np.dtype([("head", "S3"), ("value", "<f8"), ("tag", "S1"), ("time", "u1", 6)])


def field(number: int, body: bytes) -> bytes:
    size, length = len(body), b""
    while size > 127:
        size, length = size >> 7, length + struct.pack("B", size & 127 | 128)
    return struct.pack("B", number << 3 | 2) + length + struct.pack("B", size) + body


def series_of(number: int, times: np.ndarray, start: int) -> Iterator[tuple[str, dict, object]]:
    """The metrics of one Deployment, with their labels and their values at these times."""
    rollout, age = divmod(times[0] - start + number % 12 * SLICE, 3 * DAY)
    name, random = f"app{number}", np.random.default_rng([number, times[0]])
    replicaset, controller = f"{name}-{rollout}", {"owner_is_controller": "true"}
    pod = {"namespace": f"team{number % 40}", "pod": f"{replicaset}-x7k2p"}
    owned = {"namespace": pod["namespace"], "replicaset": replicaset, "owner_kind": "Deployment", "owner_name": name}
    yield "kube_replicaset_owner", owned | controller, 1
    yield "kube_pod_owner", pod | controller | {"owner_kind": "ReplicaSet", "owner_name": replicaset}, 1
    yield "kube_pod_created", pod, times[0] - age
    ages = times - times[0] + age
    for container, size in ("main", 1 + number % 7), ("proxy", 0.3):
        labels, cycle = pod | {"container": container}, 2 * np.pi * times / DAY + number
        yield "kube_pod_container_info", labels, 1
        yield "kube_pod_container_resource_requests", labels | {"resource": "cpu"}, 0.5
        yield "kube_pod_container_resource_requests", labels | {"resource": "memory"}, 512 * MIB
        yield "kube_pod_container_resource_limits", labels | {"resource": "memory"}, 1024 * MIB
        memory = size * 100 * MIB * (1 + 0.1 * np.sin(cycle) + random.normal(0, 0.01, len(times)))
        yield "container_memory_working_set_bytes", labels, memory // 4096 * 4096
        yield "container_memory_max_usage_bytes", labels, size * 130 * MIB
        yield "container_memory_cache", labels, 10 * MIB
        seconds = ages - 0.5 * np.cos(cycle) * DAY / 2 / np.pi + DAY + random.uniform(0, 20, len(times))
        yield "container_cpu_usage_seconds_total", labels, size * 0.05 * seconds
        if number % 4 == 0:
            yield "kube_pod_container_resource_limits", labels | {"resource": "cpu"}, 1
            yield "container_cpu_cfs_periods_total", labels, 10 * ages
            yield "container_cpu_cfs_throttled_periods_total", labels, ages // 10


def fill(server: Prometheus, containers: int, days: int, interval: int) -> int:
    """Returns the number of samples. They go on for a slice after now, so that the pods exist while it is measured."""
    start, written = int(time.time()) - days * DAY, 0
    for first in range(start, start + days * DAY + SLICE, SLICE):
        times = np.arange(first, first + SLICE, interval)
        samples = np.zeros(len(times), SAMPLE)
        samples["head"], samples["tag"] = b"\x12\x10\x09", b"\x10"
        samples["time"] = (times[:, None] * 1000 >> 7 * np.arange(6)) & 127 | [128, 128, 128, 128, 128, 0]
        for batch in np.array_split(np.arange(containers // 2), max(containers // 200, 1)):
            parts = []
            for metric, labels, values in (one for number in batch.tolist() for one in series_of(number, times, start)):
                samples["value"], pairs = values, sorted({"__name__": metric, **labels}.items())
                head = b"".join(field(1, field(1, name.encode()) + field(2, text.encode())) for name, text in pairs)
                parts.append(field(1, head + samples.tobytes()))
            body = bytes(cramjam.snappy.compress_raw(b"".join(parts)))
            requests.post(f"{server.url}/api/v1/write", data=body, timeout=600).raise_for_status()
            written += len(parts) * len(times)
    return written


def queries(server: Prometheus) -> float:
    counter = 'prometheus_http_requests_total{code="200",handler="/api/v1/query'
    return sum(count for name, count in server.metrics().items() if name.startswith(counter))


def measure(server: Prometheus, containers: int) -> str:
    before, asked = at_rest(server), queries(server)
    with tempfile.TemporaryDirectory() as folder:
        outputs = "--patches", Path(folder, "patches"), "--html", Path(folder, "page.html")
        wall, cpu, memory = cost(*LOADVANE, "rightsize", "--prometheus.url", server.url, *outputs)
        assert len(list(Path(folder, "patches").iterdir())) == containers
    servers = so_far(server).cpu - before.cpu
    return f"{queries(server) - asked:.0f} | {wall:.0f} s | {cpu:.0f} s | {memory:.0f} MiB | {servers:.0f} s"


def serve(folder: Path) -> Prometheus:
    flags = "--web.enable-remote-write-receiver", "--storage.tsdb.min-block-duration=1d"
    return Prometheus(folder, config={"scrape_configs": []}, flags=flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", metavar="CONTAINERS,DAYS,SECONDS", nargs="*", default=["200,14,60", "2000,14,60"])
    sizes = [map(int, size.split(",")) for size in parser.parse_args().sizes]
    print("| Containers | Days | Scraped every | Samples | Queries | By the clock | CPU | Memory | Prometheus's CPU |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
    for containers, days, interval in sizes:
        with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
            samples = fill(server, containers, days, interval)
            size = f"{containers:,} | {days} | {interval} s | {samples / 1e6:.0f} million"
            print(f"| {size} | {measure(server, containers)} |", flush=True)


if __name__ == "__main__":
    main()
