"""`loadvane watcher`"""

from typing import TYPE_CHECKING

import click

from loadvane.cli.options import DURATION, daemon_options
from loadvane.cli.prometheus_options import match_option, node_label_option, prometheus_options

if TYPE_CHECKING:
    from loadvane.daemons.web.server import WebServer
    from loadvane.prometheus.settings import PrometheusSettings


@click.command("watcher", epilog="Example: loadvane watcher --prometheus.url http://prometheus:9090")
@prometheus_options("The Prometheus that scrapes the exporters.", required=True)
@match_option
@node_label_option
@click.option(
    "--window", type=click.Choice(["15m", "1h"]), default="15m", show_default=True, help="How far ahead to look."
)
@click.option("--interval", type=DURATION, default="30s", show_default=True, help="Time between surveys, 1s to 1h.")
@daemon_options("127.0.0.1:19878")
def command(
    prometheus: "PrometheusSettings", match: str, node_label: str, window: str, interval: float, web: "WebServer"
) -> None:
    """Serve each node's coming load at /watcher, in the format of Trimaran's load-watcher.

    Set the plugin's watcherAddress to this server. A node in its first hour gets its observed load.
    """
    from loadvane.daemons import loop
    from loadvane.daemons.watcher import Watcher

    if not 1 <= interval <= 3600:
        raise click.UsageError("--interval must be from 1s to 1h")
    loop.run(Watcher(prometheus, match, node_label, window, interval), web)
