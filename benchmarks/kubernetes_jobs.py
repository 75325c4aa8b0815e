"""Reading Kubernetes Jobs from a real Prometheus, which holds two made-up days of hourly CronJobs."""

import tempfile
import time
from pathlib import Path

from benchmarks.cost import cost
from harness.cluster_history import MIB, ClusterHistory, Container
from harness.processes import LOADVANE, loadvane
from harness.prometheus import Prometheus

HOURS = 48


def history(cronjobs):
    now = int(time.time()) // 60 * 60
    for number in range(cronjobs):
        cluster, name = ClusterHistory(now + 600, interval=60), f"task{number}"
        container = Container(requests={"cpu": 1, "memory": 512 * MIB}, limits={"memory": 1024 * MIB})
        for start in range(now - HOURS * 3600 + number, now, 3600):
            cluster.job(f"{name}-{start // 60}", [container], start, start + 600, 300, name, namespace=name)
        yield from cluster.lines()


def counters(server):
    metrics = server.metrics()
    queries = sum(count for name, count in metrics.items() if "requests_total" in name and "/api/v1/query" in name)
    return queries, metrics["process_cpu_seconds_total"]


def measure(server):
    flags = f"--history={HOURS + 1}h", f"--prometheus.url={server.url}"
    before = counters(server)
    ours = cost(*LOADVANE, "jobs", "read", *flags)
    queries, theirs = (after - earlier for after, earlier in zip(counters(server), before, strict=True))
    runs = len(loadvane("jobs", "read", *flags).stdout.splitlines())
    return f"{runs:,} | {queries:.0f} | {ours.cpu:.1f} s | {ours.peak_mib:.0f} MiB | {theirs:.1f} s"


def main():
    print("| Runs | Queries | Our CPU | Our memory | Prometheus's CPU |\n|---|---|---|---|---|")
    for cronjobs in 10, 200:
        with tempfile.TemporaryDirectory() as folder, Prometheus(Path(folder), history=history(cronjobs)) as server:
            print(f"| {measure(server)} |", flush=True)


if __name__ == "__main__":
    main()
