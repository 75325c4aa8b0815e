"""`loadvane node`"""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import DURATION, DURATIONS, FILE, check_option, config_option, daemon_options, state_option
from loadvane.cli.prometheus_options import prometheus_options

if TYPE_CHECKING:
    from loadvane.daemons.web.server import WebServer
    from loadvane.prometheus.settings import PrometheusSettings


@click.command("node", epilog="Example: loadvane node --web.listen-address :19876 --config.file loadvane.yml")
@click.option("--interval", type=DURATION, help="Time between samples.  [default: 15s]")
@click.option("--horizons", type=DURATIONS, help="How far ahead to forecast.  [default: 1m,5m,15m,1h]")
@click.option("--speed", type=float, help="For `place`: at 2, a job takes half as long here.  [default: 1]")
@config_option
@check_option
@state_option
@click.option(
    "--path.procfs",
    "procfs",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where the host's /proc is mounted.  [default: /proc]",
)
@click.option("--record", type=FILE, help="Append each sample to this trace file.")
@prometheus_options("Start by learning from this host's history in this Prometheus.")
@click.option(
    "--node.name",
    "node_name",
    metavar="NAME",
    envvar="NODE_NAME",
    help="This host's name, in Prometheus and on its page.  [default: $NODE_NAME, or the host name]",
)
@click.option("--match", metavar="LABELS", default="", help="Which host, if several have this name: 'cluster=\"eu\"'.")
@daemon_options("127.0.0.1:19876")
def command(
    interval: float | None,
    horizons: tuple[float, ...] | None,
    speed: float | None,
    config_file: Path | None,
    check: bool,
    state_dir: Path | None,
    procfs: Path | None,
    record: Path | None,
    prometheus: "PrometheusSettings | None",
    node_name: str | None,
    match: str,
    web: "WebServer",
) -> None:
    """Publish this machine's load, free memory and idle CPU, their forecasts, and each method's error.

    Flags win over the config file, which is read again on SIGHUP.
    """
    from loadvane.common.state import default_state_dir
    from loadvane.daemons import loop
    from loadvane.daemons.node.exporter import Exporter
    from loadvane.daemons.node.recorder import Recorder
    from loadvane.daemons.node.settings import read_settings
    from loadvane.daemons.node.warmup import WarmUp
    from loadvane.host.collectors import OWN_PROCFS
    from loadvane.host.sampler import Sampler

    settings = partial(read_settings, config_file, interval=interval, horizons=horizons, speed=speed)
    if check:
        settings()
        click.echo("The settings are sound.")
        return
    recorder = Recorder(record) if record else None
    name = node_name or os.uname().nodename
    warm_up = WarmUp(prometheus, name, match) if prometheus else None
    sampler = Sampler(procfs or OWN_PROCFS)
    loop.run(Exporter(settings, sampler, state_dir or default_state_dir(), recorder, warm_up, name=name), web)
