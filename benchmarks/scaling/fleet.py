"""What grows with the number of nodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.cost import Cost, so_far
from benchmarks.placement_fleet import JOB, scraping, simulated_nodes
from benchmarks.scaling.rows import Rows, command, endpoints
from harness.demo import starting_demo
from harness.processes import Server, daemon, eventually

NODES, DEMO_HOSTS = 100, 8


@contextmanager
def nodes(scale: float) -> Iterator[list[str]]:
    yield [*JOB, "--nodes", ",".join(simulated_nodes(Path(), round(NODES * scale))), "--client.timeout", "30s"]


@contextmanager
def watcher(scale: float) -> Iterator[Server]:
    """After its first survey. `source` is the flag that names its Prometheus."""
    with scraping(Path(), simulated_nodes(Path(), round(NODES * scale))) as prometheus:
        source = f"--prometheus.url={prometheus.url}"
        with daemon("watcher", source, "--interval=1h", ready="/watcher") as server:
            server.source = source
            yield server


@contextmanager
def demo_hosts(scale: float) -> Iterator[int]:
    yield round(DEMO_HOSTS * scale)


def demo_start(hosts: int) -> Cost:
    with starting_demo(f"--hosts={hosts}") as server:
        eventually(lambda: server.process.poll() is not None or "Ctrl-C" in server.log, seconds=3600)
        assert server.process.poll() is None, server.log
        return so_far(server)


ROWS = [
    Rows(f"{NODES} nodes", nodes, {"place --nodes": command("place")}),
    Rows(
        f"{NODES} nodes",
        watcher,
        {
            "place --prometheus.url": lambda server: command("place")([*JOB, server.source]),
            "watcher (start)": so_far,
            **endpoints("watcher", "/watcher", "/watcher/health", "/metrics"),
        },
    ),
    Rows(f"{DEMO_HOSTS} hosts", demo_hosts, {"demo (start)": demo_start}),
]
