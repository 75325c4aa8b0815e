"""`loadvane rightsize`"""

import time
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loadvane.cli.options import DURATION, FILE, FOLDER, TRACE, json_option
from loadvane.cli.output import check_outputs, print_json, progress, warn
from loadvane.cli.prometheus_options import prometheus_options

if TYPE_CHECKING:
    from loadvane.prometheus.settings import PrometheusSettings

_READING = 0.7  # a rough share of the work, for the progress bar


@click.command("rightsize", epilog="Example: loadvane rightsize --prometheus.url http://prometheus:9090 --patches out")
@click.argument("paths", metavar="[TRACE]...", nargs=-1, type=TRACE)
@click.option("--history", type=DURATION, help="How far to look back.  [default: 28d]")
@click.option("--min-history", type=DURATION, help="With less than this, change nothing but for a kill.  [default: 3d]")
@click.option(
    "--backtest", "replay", is_flag=True, help="Replay the past, beside the present requests, KRR and the VPA."
)
@click.option("--patches", type=FOLDER, help="Write patches for kubectl to this new folder.")
@click.option("--html", type=FILE, help="Write a report to this file.")
@json_option
@prometheus_options("Take a cluster's history from this Prometheus.")
@click.option(
    "--match", metavar="LABELS", help="Which clusters or namespaces, such as 'namespace=\"shop\"'.  [default: all]"
)
@click.option("--cluster-label", metavar="NAME", help="The label that tells clusters apart.  [default: cluster]")
def command(
    paths: tuple[Path, ...],
    replay: bool,
    patches: Path | None,
    html: Path | None,
    as_json: bool,
    prometheus: "PrometheusSettings | None",
    **given: Any,
) -> None:
    """Say what CPU and memory each container should request, and what its memory limit should be.

    It reads the series of cAdvisor and kube-state-metrics from a Prometheus, and never changes a cluster. Or TRACE is a
    CSV file, a folder of them, or - for standard input, with the columns `timestamp`, `NAME.cpu` (cores) and
    `NAME.memory` (bytes).
    """
    from loadvane.backtest.files import trace_files
    from loadvane.cli.rightsize_io import print_report, read_trace_records
    from loadvane.cli.rightsize_page import rightsize_page
    from loadvane.kubernetes.queries import ClusterQueries
    from loadvane.prometheus.client import Prometheus
    from loadvane.rightsize.advice import advise
    from loadvane.rightsize.backtest import backtest
    from loadvane.rightsize.cluster import read_cluster
    from loadvane.rightsize.patches import check_patch_folder, write_patches
    from loadvane.rightsize.report import rightsize_report
    from loadvane.rightsize.settings import RightsizeSettings

    if bool(paths) == bool(prometheus):
        raise click.UsageError("give either trace files or --prometheus.url")
    if paths and (patches or given["match"] or given["cluster_label"]):
        raise click.UsageError("--patches, --match and --cluster-label need --prometheus.url")
    try:
        settings = RightsizeSettings(**{name: value for name, value in given.items() if value is not None})
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    warn_once = cache(warn)
    files = trace_files(paths, warn_once)
    check_outputs((html, patches), files)
    if patches:
        check_patch_folder(patches)
    with progress("Right-sizing") as advance:
        if prometheus:
            records = read_cluster(
                Prometheus(prometheus, warn_once),
                ClusterQueries(settings.match, settings.cluster_label),
                time.time() // 1,
                settings.history,
                settings.min_history,
                warn_once,
                lambda share: advance(share * _READING),
            )
        else:
            records = read_trace_records(files, settings.history, warn_once, lambda share: advance(share * _READING))
        replayed, advice = backtest(records, settings.min_history) if replay else None, []
        for one in advise(records, settings.min_history):
            advice.append(one)
            advance((1 - _READING) / len(records))
    report = rightsize_report(advice, replayed)
    if html:
        html.write_text(rightsize_page(report, advice), encoding="utf-8")
    written = write_patches(patches, advice) if patches else 0
    if as_json:
        print_json(report)
    else:
        print_report(report, patches, written)
