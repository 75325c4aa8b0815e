"""The flags with which the `jobs` commands read Kubernetes Jobs from a Prometheus."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loadvane.cli.options import DURATION, Command
from loadvane.cli.prometheus_options import prometheus_options
from loadvane.common.units import DAY

if TYPE_CHECKING:
    from loadvane.prometheus.settings import PrometheusSettings

_HISTORY, _LONGEST_HISTORY = 30 * DAY, 3650 * DAY


def cluster_options(command: Command) -> Command:
    """Hands the command `cluster: ClusterSettings`, or None without --prometheus.url."""

    @prometheus_options("Read Kubernetes Jobs from this Prometheus.")
    @click.option("--match", metavar="LABELS", help="Which of its Jobs, such as 'namespace=\"etl\"'.  [default: all]")
    @click.option("--cluster-label", metavar="NAME", help="The label that tells clusters apart.  [default: cluster]")
    @click.option("--history", type=DURATION, help="How far back to read them.  [default: 30d]")
    @functools.wraps(command)
    def start(
        prometheus: "PrometheusSettings | None",
        match: str | None,
        cluster_label: str | None,
        history: float | None,
        **options: Any,
    ) -> None:
        if prometheus is None:
            if (match, cluster_label, history) != (None, None, None):
                raise click.UsageError("--match, --cluster-label and --history need --prometheus.url")
            return command(cluster=None, **options)
        from loadvane.jobs.sources.kubernetes import ClusterSettings
        from loadvane.kubernetes.queries import ClusterQueries

        if history is not None and not 60 <= history <= _LONGEST_HISTORY:
            raise click.BadParameter("must be from 1m to 3650d, such as 14d", param_hint="--history")
        queries = ClusterQueries(match or "", cluster_label or "cluster")
        return command(cluster=ClusterSettings(prometheus, queries, history or _HISTORY), **options)

    return start


def logs_or_cluster(command: Command) -> Command:
    """Hands the command `logs` and `cluster`, of which the user must give one or both."""

    @click.argument("logs", metavar="[LOG]...", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
    @cluster_options
    @functools.wraps(command)
    def start(**options: Any) -> None:
        if not options["logs"] and not options["cluster"]:
            raise click.UsageError("give a LOG, or --prometheus.url for Kubernetes Jobs")
        command(**options)

    return start
