"""How long `loadvane place` and `/watcher` take for a large fleet, behind a real Prometheus and asked directly.

Each simulated node serves the whole scrape of a real exporter.
Run it from the checkout: python -m benchmarks.placement_fleet
"""

import argparse
import json
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.fleet import Machine, daily
from harness.processes import daemon, eventually, free_port, loadvane
from harness.prometheus import Prometheus
from loadvane.daemons.watcher import Watcher
from loadvane.daemons.web.server import WebServer
from loadvane.prometheus.settings import PrometheusSettings

KINDS = 10
JOB = ("--run-time", "6h", "--cpu", "2", "--memory", "4G", "--json")


def timed(label: str, action: Callable[[], int], expected: int, runs: int) -> None:
    """`action` returns the number of nodes in its answer."""
    walls, before = [], resource.getrusage(resource.RUSAGE_CHILDREN)
    for _ in range(runs):
        start = time.monotonic()
        assert action() == expected
        walls.append(time.monotonic() - start)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / runs
    print(f"{label}: {statistics.median(walls):.3f} s" + (f" ({cpu:.2f} s of its own CPU)" if cpu > 0.005 else ""))


def serve(machine: Machine, numbers: range) -> str:
    """As each of these nodes, under its number."""
    address, routes = f"127.0.0.1:{free_port()}", machine.exporter.routes()
    WebServer([address]).listen({f"/{number}{path}": route for number in numbers for path, route in routes.items()})
    return address


def simulated_nodes(folder: Path, count: int) -> list[str]:
    """The address and path of each. This process serves them until it ends."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    kinds = [Machine(folder / str(n), daily(n / 20, 0.9, n, 3), interval=60, ticks=70) for n in range(KINDS)]
    addresses = [serve(machine, range(first, count, KINDS)) for first, machine in enumerate(kinds)]
    return [f"{addresses[n % KINDS]}/{n}" for n in range(count)]


@contextmanager
def scraping(folder: Path, nodes: list[str]) -> Iterator[Prometheus]:
    """A Prometheus that has scraped every one of them."""
    targets = [
        {"targets": [address], "labels": {"instance": f"node-{number}", "__metrics_path__": f"/{number}/metrics"}}
        for address, number in (node.split("/") for node in nodes)
    ]
    job = {"job_name": "loadvane", "scrape_interval": "15s", "static_configs": targets}
    with Prometheus(folder / "prometheus", config={"scrape_configs": [job]}) as prometheus:
        eventually(lambda: time.sleep(1) or len(prometheus.query("cpu_idle")) == len(nodes), 180)
        yield prometheus


def place(*flags: str) -> Callable[[], int]:
    return lambda: len(json.loads(loadvane("place", *JOB, *flags).stdout)["nodes"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    count, runs = options.nodes, options.runs
    with tempfile.TemporaryDirectory() as folder:
        nodes = simulated_nodes(Path(folder), count)
        timed("place, asking every node", place("--nodes", ",".join(nodes), "--client.timeout", "30s"), count, runs)
        with scraping(Path(folder), nodes) as prometheus:
            source = "--prometheus.url", prometheus.url
            timed("place, from Prometheus", place(*source), count, runs)
            timed(f"place --count {count}", place(*source, "--count", str(count)), count, runs)

            def first_reply() -> int:
                watcher = Watcher(PrometheusSettings(prometheus.url), "", "node", "15m", 30)
                watcher.step()
                return len(json.loads(watcher.routes()["/watcher"]({}).body)["data"]["NodeMetricsMap"])

            timed("the watcher's survey", first_reply, count, runs)
            with daemon("watcher", *source) as server:
                timed("/watcher", lambda: len(server.get("/watcher").json()["data"]["NodeMetricsMap"]), count, runs)


if __name__ == "__main__":
    main()
