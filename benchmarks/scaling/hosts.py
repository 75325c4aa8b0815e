"""What reads hosts' history: backtests, the fit, and the exporter."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.backtest_speed import samples, write_trace
from benchmarks.cost import at_rest, so_far
from benchmarks.scaling.rows import Rows, command, endpoints
from harness.processes import Server, daemon, eventually
from harness.prometheus import Prometheus
from loadvane.host.signals import SIGNALS

DAY, INTERVAL = 86_400, 60
DAYS, HOSTS, NODE_DAYS = 7, 10, 3


@contextmanager
def trace(scale: float) -> Iterator[list[str]]:
    write_trace(Path("trace.csv"), DAYS * DAY * scale, INTERVAL)
    yield ["trace.csv"]


@contextmanager
def traces(scale: float) -> Iterator[list[str]]:
    Path("traces").mkdir()
    for host in range(round(HOSTS * scale)):
        write_trace(Path(f"traces/{host}.csv"), DAY, INTERVAL)
    yield ["traces"]


def prometheus_of(hosts: int, days: float) -> Prometheus:
    rows = samples(days * DAY, INTERVAL, time.time() - days * DAY).tolist()
    history = (
        f'{signal}{{instance="host{host}"}} {row[column]} {row[0]:.0f}'
        for column, signal in enumerate(SIGNALS, 1)
        for host in range(hosts)
        for row in rows
    )
    return Prometheus(Path("prometheus"), history=history)


@contextmanager
def scraped_hosts(scale: float) -> Iterator[list[str]]:
    with prometheus_of(round(HOSTS * scale), days=1) as prometheus:
        yield ["--prometheus.url", prometheus.url]


def node(*flags: str) -> Server:
    return daemon("node", "--state.dir=state", f"--interval={INTERVAL}s", *flags)


@contextmanager
def restarted_node(scale: float) -> Iterator[Server]:
    """Its first life, in which it learned its history from Prometheus, leaves its cost in `first_life`."""
    with (
        prometheus_of(1, NODE_DAYS * scale) as prometheus,
        node(f"--prometheus.url={prometheus.url}", "--node.name=host0") as first,
    ):
        eventually(lambda: "learned from the history" in first.log, seconds=600)
        warm_up = at_rest(first)
        first.stop()
    with node() as server:
        server.first_life = warm_up
        yield server


ROWS = [
    Rows(
        f"{DAYS} days",
        trace,
        {
            "backtest --html": command("backtest --html out.html"),
            "backtest --predictions": command("backtest --predictions out.csv"),
            "fit": command("fit"),
        },
    ),
    Rows(f"{HOSTS} hosts, a day each", traces, {"backtest FOLDER": command("backtest")}),
    Rows(f"{HOSTS} hosts, a day each", scraped_hosts, {"backtest --prometheus.url": command("backtest")}),
    Rows(
        f"{NODE_DAYS} days",
        restarted_node,
        {
            "node (warm-up)": lambda server: server.first_life,
            "node (restart)": so_far,
            **endpoints("node", "/metrics", "/", "/api/v1/forecast", "/api/v1/days"),
            **endpoints("node", "/api/v1/availability?duration=2h&cpu=1&memory=1G"),
        },
    ),
]
