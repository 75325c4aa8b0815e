"""`loadvane backtest`"""

import math
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import DURATION, DURATIONS, FILE, TRACE, json_option, parsed, split_list
from loadvane.cli.output import check_outputs, print_json, print_table, progress, warn
from loadvane.cli.prometheus_options import prometheus_options
from loadvane.common.errors import InputError, Warn
from loadvane.common.units import DAY

if TYPE_CHECKING:
    from loadvane.backtest.alert_pages import AlertReplay
    from loadvane.backtest.results import BacktestSummary
    from loadvane.forecast.trace import Trace, TraceLoader
    from loadvane.prometheus.settings import PrometheusSettings

_USUAL_SINCE, _USUAL_STEP = 14 * DAY, 60


def _methods(text: str) -> tuple[str, ...]:
    from loadvane.forecast.live.methods import method_name

    return tuple(dict.fromkeys(map(method_name, split_list(text))))


@click.command(
    "backtest", epilog="Example: loadvane backtest --prometheus.url http://localhost:9090 --html report.html"
)
@click.argument("paths", metavar="[TRACE]...", nargs=-1, type=TRACE)
@click.option("--horizons", type=DURATIONS, help="How far ahead to forecast.  [default: 1m,5m,15m,1h]")
@click.option(
    "--methods",
    type=parsed("names", _methods),
    help="Such as 'auto,mean,arima(1,1,2)'.  [default: the exporter's, and Prometheus's two functions]",
)
@click.option(
    "--interval",
    type=DURATION,
    help="Time between samples.  [default: a file's own; from Prometheus 1m, or more for a query's long horizons]",
)
@click.option("--predictions", type=FILE, help="Write every forecast to this CSV file.")
@click.option("--html", type=FILE, help="Write a report with plots to this file.")
@json_option
@prometheus_options("Replay the hosts in this Prometheus, by node_exporter's series or else by ours.")
@click.option("--query", metavar="PROMQL", help="Replay this query's series, in place of the hosts.")
@click.option("--since", type=DURATION, help="How much of its history.  [default: 14d, or four of the longest horizon]")
@click.option("--match", metavar="LABELS", help="Which of its hosts, such as 'instance=~\"db.*\"'.  [default: all]")
@click.option(
    "--only",
    type=click.Choice(["hosts", "alerts"]),
    help="Score only its hosts' forecasts, or replay only the alert rules.  [default: both]",
)
def command(
    paths: tuple[Path, ...],
    horizons: tuple[float, ...] | None,
    methods: tuple[str, ...] | None,
    interval: float | None,
    predictions: Path | None,
    html: Path | None,
    as_json: bool,
    prometheus: "PrometheusSettings | None",
    query: str | None,
    since: float | None,
    match: str | None,
    only: str | None,
) -> None:
    """Replay recorded samples through the forecasters, and compare each method with the last value.

    On a Prometheus, it also says which pages each alert rule would have sent, and which came true.

    TRACE is a CSV file (plain or gzip) with a `timestamp` column and a column for each signal, a folder of such files,
    or - for standard input. Exports from Grafana and spreadsheets will do.
    """
    from msgspec.structs import asdict

    from loadvane.backtest.backtest import backtest, loaders
    from loadvane.backtest.files import read_traces, trace_files
    from loadvane.backtest.replay import Plan
    from loadvane.backtest.report import backtest_page
    from loadvane.backtest.results import summarise

    if bool(paths) == bool(prometheus):
        raise click.UsageError("give either trace files or --prometheus.url")
    if not prometheus and (since, match, query) != (None, None, None):
        raise click.UsageError("--query, --since and --match need --prometheus.url")
    if only and (not prometheus or query is not None):
        raise click.UsageError("--only needs --prometheus.url, and does not go with --query")
    if only == "alerts" and (horizons or methods or interval or predictions):
        raise click.UsageError("--horizons, --methods, --interval and --predictions do not go with --only alerts")
    if query is not None and match is not None:
        raise click.UsageError("--match selects hosts: with --query, put the labels in the query")
    if len(paths) > 1 and Path("-") in paths:
        raise click.UsageError("standard input must be the only trace")
    if interval is not None and interval < 0.001:
        raise click.UsageError("--interval must be at least 1ms")
    if since is not None and since < 2 * (interval or _USUAL_STEP):
        raise click.UsageError("--since must cover two samples: write it like 14d, since a bare number is seconds")
    files, warn_once = trace_files(paths, warn), cache(warn)
    plan = Plan(methods or Plan.methods, horizons or (), None if prometheus else interval)
    since = since or max(_USUAL_SINCE, 4 * max(plan.horizons, default=0))
    check_outputs((predictions, html), files)
    alerts: list[AlertReplay] = []
    if prometheus and query is not None:
        plan = replace(plan, interval=(step := interval or _query_step(plan.horizons)))
        sources = loaders(_query_traces(prometheus, query, since, step))
    elif prometheus:
        sources, alerts = _fleet(prometheus, match or "", since, interval or _USUAL_STEP, only, warn_once)
    else:
        sources = [partial(read_traces, path) for path in files]
    with predictions.open("wb") if predictions else nullcontext() as forecasts, progress("Replaying") as advance:
        results = backtest(sources, plan, warn_once, advance, forecasts)
    summary = summarise(results, plan.shown) if results or not alerts else None
    if html:
        html.write_text(backtest_page(results, plan.shown, alerts=alerts), encoding="utf-8")
    presets = [replay.result for replay in alerts]
    if as_json:
        print_json((asdict(summary) if summary else {}) | ({"alerts": presets} if presets else {}))
        return
    if summary:
        _print(summary)
    if presets:
        from loadvane.cli.backtest_alerts import print_alerts

        click.echo(nl=bool(summary))
        print_alerts(presets)


def _fleet(
    settings: "PrometheusSettings", match: str, since: float, step: float, only: str | None, warn: Warn
) -> tuple[list["TraceLoader"], list["AlertReplay"]]:
    """The hosts to replay, and the replayed alerts. One of the two is enough."""
    from loadvane.cli.backtest_alerts import replay_alerts
    from loadvane.prometheus.history import fleet_sources
    from loadvane.prometheus.hosts import NoHostsError

    sources, no_hosts = [], None
    try:
        if only != "alerts":
            sources = fleet_sources(settings, match, since, step, warn)
    except NoHostsError as error:
        no_hosts = error
    alerts = replay_alerts(settings, match, since) if only != "hosts" else []
    if not sources and not alerts:
        raise no_hosts or InputError(f"Prometheus at {settings.url} gave no series that an alert rule watches")
    if no_hosts:
        warn(f"{no_hosts}, so only the alerts are replayed")
    return sources, alerts


def _query_step(horizons: tuple[float, ...]) -> float:
    """The step that suits the longest horizon, or a shorter one that every horizon is a multiple of."""
    from loadvane.forecast.history import step_for

    return math.gcd(round(step_for(max(horizons, default=0))), *map(round, horizons))


def _query_traces(settings: "PrometheusSettings", query: str, since: float, step: float) -> list["Trace"]:
    from loadvane.prometheus.client import Prometheus
    from loadvane.prometheus.series import query_traces

    with progress("Fetching") as advance:
        return query_traces(Prometheus(settings, warn), query, time.time(), since, step, warn, advance)


def _print(summary: "BacktestSummary") -> None:
    def cells(values: dict[str, float], spec: str = ".3f") -> list[str | None]:
        return [None if math.isnan(value) else format(value, spec) for value in values.values()]

    samples, count = sum(trace.samples for trace in summary.traces), len(summary.traces)
    click.echo(f"{samples:,} samples in {count} trace{'s' * (count > 1)}.")
    click.echo("Mean squared error over that of the last value, by how far ahead. Below 1 is better.")
    for name, signal in summary.signals.items():
        rows = [[method, *cells(ratios)] for method, ratios in signal.ratios.items()]
        click.echo()
        print_table(
            [name, *signal.coverage], [*rows, [f"{summary.shown}'s 90% interval held", *cells(signal.coverage, ".1%")]]
        )
    click.echo()
    print_table(["All signals and horizons", "ratio"], zip(summary.ranking, cells(summary.ranking), strict=True))
