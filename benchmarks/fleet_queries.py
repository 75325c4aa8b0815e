"""How long the Fleet and Accuracy panels and the rules take with a thousand hosts in a real Prometheus.

Every host is a scrape target with all of the exporter's series, copied from one of a few simulated hosts. The series
that are read over time also get six hours of history at 15 s. From the checkout: python -m benchmarks.fleet_queries
"""

import argparse
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from harness.panels import DASHBOARDS, metrics_in, run
from harness.processes import eventually, free_port, parse_metrics
from loadvane.cli.output import print_table
from loadvane.daemons.web.server import WebServer
from loadvane.demo.fleet import SimulatedFleet
from loadvane.demo.prometheus import DemoPrometheus, expand_rules, get_page, series_name
from loadvane.prometheus.client import Prometheus as Client
from loadvane.prometheus.settings import PrometheusSettings

ORIGINALS, SCRAPE, REPEATS = 8, 15, 5
PANELS = [(DASHBOARDS[name], panel) for name in ("fleet", "accuracy") for panel in DASHBOARDS[name]["panels"]]


def read_over_time() -> set[str]:
    plots = [target["expr"] for _, panel in PANELS for target in panel["targets"] if not target["instant"]]
    return {"free_mem"}.union(*(metrics_in(re.sub(r"\S+\{[^}]*\} @ end\(\)", "", plot)) for plot in plots))


def copies(name: str, place: int, hosts: int) -> list[str]:
    return [f"{name}-{number:03}" for number in range(place, hosts, ORIGINALS)]


def history(fleet: SimulatedFleet, small: DemoPrometheus, hosts: int) -> Iterator[str]:
    small.backfill(fleet.build(lambda: None))
    small.launch({})
    client, places = Client(PrometheusSettings(small.url), print), {host.name: n for n, host in enumerate(fleet.hosts)}
    for metric in read_over_time():
        for labels, times, values in client.range(expand_rules(metric), fleet.since, fleet.now, SCRAPE):
            points = [f" {value:.6g} {moment:.0f}\n" for moment, value in zip(times, values, strict=True)]
            labels.pop("__name__", None)
            name = labels.get("instance")
            for own in [{"instance": copy} for copy in copies(name, places[name], hosts)] if name else [{}]:
                series = series_name(metric, labels | own)
                yield series + series.join(points)
    small.stop()


def cpu_seconds(url: str) -> float:
    return parse_metrics(get_page(f"{url}/metrics").text)["process_cpu_seconds_total"]


def time_panel(url: str, dashboard: dict, panel: dict) -> tuple[float, float]:
    """Wall time, and Prometheus's CPU time. The queries go one after another, where Grafana would send them at once."""
    cpu, started = cpu_seconds(url), time.perf_counter()
    assert all(run(url, dashboard, panel, target, time.time()) for target in panel["targets"]), panel["title"]
    return time.perf_counter() - started, cpu_seconds(url) - cpu


def time_panels(url: str) -> Iterator[list[str]]:
    """In rounds, so that one evaluation of the rules does not fall on all of a panel's turns."""
    rounds = np.array([[time_panel(url, *panel) for panel in PANELS] for _ in range(REPEATS)])
    for (_, panel), (wall, cpu), (worst, _) in zip(PANELS, np.median(rounds, 0), rounds.max(0), strict=True):
        yield [panel["title"], f"{wall:.2f}", f"{worst:.2f}", f"{cpu:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--stay", type=float, default=0, help="seconds to keep Prometheus up afterwards, for a look")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        small, large = (DemoPrometheus(folder / name, f"127.0.0.1:{free_port()}") for name in ("small", "large"))
        stack.callback(small.stop)
        stack.callback(large.stop)
        fleet = SimulatedFleet(ORIGINALS, 2, folder, scraped=True)
        large.backfill(history(fleet, small, options.hosts))
        [url] = WebServer(["127.0.0.1:0"]).listen(fleet.routes())
        targets = [
            target | {"instance": copy}
            for place, target in enumerate(fleet.targets()[:ORIGINALS])
            for copy in copies(target["instance"], place, options.hosts)
        ]
        large.start(url.removeprefix("http://"), targets, every=f"{SCRAPE}s")
        client = Client(PrometheusSettings(large.url), print)
        scored = f"count(count by (instance) (instance_signal_horizon:loadvane_last_error:mse)) == {options.hosts}"
        eventually(lambda: time.sleep(5) or client.instant(scored), seconds=600)
        time.sleep(SCRAPE)
        [series] = client.instant("sum(scrape_samples_scraped)")
        print(f"{options.hosts} hosts, {series.value:,.0f} scraped series, at {large.url}")
        print_table(["panel", "median s", "worst s", "median CPU s"], time_panels(large.url))
        groups = get_page(f"{large.url}/api/v1/rules").json()["data"]["groups"]
        print_table(["rule group", "s"], [[group["name"], f"{group['evaluationTime']:.3f}"] for group in groups])
        time.sleep(options.stay)


if __name__ == "__main__":
    main()
