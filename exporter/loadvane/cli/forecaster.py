"""`loadvane forecaster`"""

import gc
import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import check_option, config_option, daemon_options, parsed, state_option
from loadvane.cli.prometheus_options import prometheus_options

if TYPE_CHECKING:
    from loadvane.daemons.web.server import WebServer
    from loadvane.prometheus.settings import PrometheusSettings


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)) or int(match[1]) >= int(match[2]):
        raise ValueError(f"{text[:40]!r} is not a shard: two shards are 0/2 and 1/2")
    return int(match[1]), int(match[2])


def shard_of_host(host: str, count: int) -> tuple[int, int]:
    if count == 1:
        return 0, 1
    if not (match := re.search(r"\d+$", host.partition(".")[0])) or int(match[0]) >= count:
        raise click.UsageError(f"the host name {host} must end in a number from 0 to {count - 1}: or use --shard N/M")
    return int(match[0]), count


@click.command("forecaster", epilog="Example: loadvane forecaster --prometheus.url http://prometheus:9090")
@prometheus_options("The Prometheus that has the series. Only --config.check works without it.")
@config_option
@check_option
@state_option
@click.option("--shard", type=parsed("N/M", _shard), help="Take only part N of M of the series. N counts from 0.")
@click.option(
    "--shard.count",
    "shard_count",
    metavar="M",
    type=click.IntRange(1, 9999),
    help="The same, with N from the end of the host name, as in a StatefulSet.",
)
@daemon_options("127.0.0.1:19879")
def command(
    prometheus: "PrometheusSettings | None",
    config_file: Path | None,
    check: bool,
    state_dir: Path | None,
    shard: tuple[int, int] | None,
    shard_count: int | None,
    web: "WebServer",
) -> None:
    """Forecast the series in a Prometheus, and publish when each reaches its limit.

    Without a config file it takes disks, inodes, volumes, memory, CPU, network, pressure and clusters. The file is read
    again on SIGHUP. With a URL, --config.check also runs each query once.
    """
    from loadvane.common.state import default_state_dir
    from loadvane.daemons import loop
    from loadvane.daemons.forecaster.service import ForecasterService, count_series
    from loadvane.daemons.forecaster.settings import Shard, read_entries, read_rightsize

    if shard and shard_count:
        raise click.UsageError("give either --shard or --shard.count")
    if check:
        specs = read_entries(config_file)
        for name, count in count_series(specs, prometheus).items() if prometheus else ():
            click.echo(f"{name}: {count:,} series")
        click.echo("The settings are sound.")
        return
    if not prometheus:
        raise click.UsageError("give --prometheus.url, such as http://prometheus:9090")
    own = Shard(*(shard or shard_of_host(os.uname().nodename, shard_count or 1)))
    loop.keep_freed_memory()
    gc.set_threshold(200_000)  # or it runs often while a large reply is parsed, and scrapes wait for that
    entries, rightsize = partial(read_entries, config_file), partial(read_rightsize, config_file)
    loop.run(ForecasterService(entries, prometheus, state_dir or default_state_dir(), own, rightsize), web)
