"""What reads many series: `forecast`, `rightsize` and the forecaster."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.cost import at_rest
from benchmarks.forecast_speed import write_series
from benchmarks.scaling.rows import Rows, command, endpoints
from harness.processes import Server, daemon, eventually
from harness.series_source import SeriesServer, SeriesSource

SERIES, WORKLOADS = 100, 100
USUAL = f"{SERIES} series, 28 days"


@contextmanager
def table(scale: float) -> Iterator[list[str]]:
    write_series(Path("series.csv"), round(SERIES * scale))
    yield ["series.csv"]


@contextmanager
def workloads(scale: float) -> Iterator[list[str]]:
    count = round(WORKLOADS * scale)
    write_series(Path("usage.csv"), 2 * count, [f"app{n}.{kind}" for n in range(count) for kind in ("cpu", "memory")])
    yield ["usage.csv"]


@contextmanager
def forecaster(scale: float) -> Iterator[Server]:
    """It leaves the cost of its first forecasts in `first_forecasts`."""
    Path("config.yml").write_text("{presets: [], series: [{name: disks, query: disk, above: 0.9}]}")
    with (
        SeriesServer(SeriesSource(round(SERIES * scale))) as source,
        daemon("forecaster", "--prometheus.url", source.url, "--state.dir=.", "--config.file=config.yml") as server,
    ):
        eventually(Path("forecaster/disks.recent").exists, seconds=600)
        server.first_forecasts = at_rest(server)
        yield server


ROWS = [
    Rows(USUAL, table, {"forecast --html": command("forecast --above 90 --html out.html")}),
    Rows(f"{WORKLOADS} workloads, 28 days", workloads, {"rightsize --html": command("rightsize --html out.html")}),
    Rows(
        USUAL,
        forecaster,
        {
            "forecaster (start)": lambda server: server.first_forecasts,
            **endpoints("forecaster", "/metrics", "/", "/api/v1/forecasts"),
        },
    ),
]
