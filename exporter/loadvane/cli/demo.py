"""`loadvane demo`"""

import re
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from loadvane.cli.options import json_option, parsed
from loadvane.cli.output import print_json, print_table, progress


def _host_and_port(text: str) -> str:
    if not (match := re.fullmatch(r"(?:http://)?([^/\s]+:\d{1,5})/?", text)):
        raise ValueError("write it like 127.0.0.1:9093")
    return match[1]


@click.command("demo", epilog="Example: loadvane demo --hosts 16")
@click.option("--hosts", type=click.IntRange(1, 100), default=8, show_default=True, help="How many hosts.")
@click.option("--days", type=click.IntRange(1, 14), default=3, show_default=True, help="Days of history.")
@click.option(
    "--web.listen-address",
    "address",
    metavar="HOST:PORT",
    default="127.0.0.1:19880",
    show_default=True,
    help="Where to serve the pages.",
)
@click.option(
    "--prometheus.listen-address",
    "prometheus_address",
    metavar="HOST:PORT",
    default="127.0.0.1:19881",
    show_default=True,
    help="Where the demo's Prometheus listens.",
)
@click.option("--no-prometheus", is_flag=True, help="Start no Prometheus, even if one is installed.")
@click.option("--alertmanager", type=parsed("host:port", _host_and_port), help="Have Prometheus send its alerts there.")
@json_option
def command(
    hosts: int,
    days: int,
    address: str,
    prometheus_address: str,
    no_prometheus: bool,
    alertmanager: str | None,
    as_json: bool,
) -> None:
    """Run the real exporter and sidecar on simulated hosts and jobs, and print links to their pages.

    With `prometheus` and `promtool` on the PATH, it also starts a Prometheus that has their history and our rules,
    and the real forecaster on simulated disks and a service. It runs until it is stopped, and leaves nothing behind.
    """
    from tempfile import TemporaryDirectory

    from loadvane.daemons import loop
    from loadvane.daemons.web.server import WebServer
    from loadvane.demo.fleet import SimulatedFleet
    from loadvane.demo.prometheus import DemoPrometheus, client_address
    from loadvane.demo.service import Demo

    def announce(links: dict[str, str]) -> None:
        if as_json:
            print_json({"simulated": True, "links": links})
            return
        print_table(["Simulated", "Link"], links.items(), align="<<")
        if prometheus:
            click.echo(f"\nTo place a job: loadvane place --prometheus.url {prometheus.url} --application align")
        elif not no_prometheus:
            click.echo("\nWith `prometheus` and `promtool` on the PATH, you also get a Prometheus with our rules.")
        click.echo("\nCtrl-C stops the demo.")

    wanted = not no_prometheus and all(map(shutil.which, ("prometheus", "promtool")))
    if alertmanager and not wanted:
        raise click.UsageError("--alertmanager needs `prometheus` and `promtool` on the PATH, and no --no-prometheus")
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: sys.exit())  # so that a start that is cut short cleans up too
    pages, prometheus = client_address(address, "--web.listen-address"), None
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="loadvane-demo-")))
        if wanted:
            prometheus = DemoPrometheus(folder / "prometheus", prometheus_address, alertmanager)
            cleanup.callback(prometheus.stop)
        demo = Demo(SimulatedFleet(hosts, days, folder, scraped=wanted), folder, pages, prometheus, announce)
        web = WebServer([address])
        with ExitStack() as unfinished, progress("Simulating the last days", hosts + 1) as done:
            unfinished.callback(demo.close)
            web.listen(demo.routes())
            click.echo(f"Open http://{pages}/ now: it fills as the simulation runs.", err=True)
            demo.start(done)
            unfinished.pop_all()
        loop.run(demo, web)
