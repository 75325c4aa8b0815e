"""`loadvane forecast`"""

import math
import re
import time
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import DURATION, FILE, TRACE, json_option, parsed, split_list
from loadvane.cli.output import check_outputs, print_json, progress, warn
from loadvane.cli.prometheus_options import prometheus_options

if TYPE_CHECKING:
    from loadvane.forecast.quantities import Threshold
    from loadvane.prometheus.settings import PrometheusSettings

_MOST_QUANTILES = 99


def _quantiles(text: str) -> tuple[float, ...]:
    from loadvane.common.units import parse_share

    levels = tuple(dict.fromkeys(round(parse_share(item), 9) for item in split_list(text)))
    if not 0 < len(levels) <= _MOST_QUANTILES or not all(0.001 <= level <= 0.999 for level in levels):
        raise ValueError(f"give up to {_MOST_QUANTILES} quantiles from 0.001 to 0.999, such as 0.05,0.5,0.95")
    return levels


def _threshold(text: str, above: bool) -> "Threshold":
    """In the units of trace files, since it is compared with their values."""
    from loadvane.backtest.columns import cell_value
    from loadvane.forecast.quantities import Threshold, Unit

    if re.search(r"\d\s*m$", text := text.strip()):
        raise ValueError(f"{text!r} may mean thousandths, millions or minutes: write the number in full")
    try:
        level = cell_value(text)
    except ValueError:
        level = math.nan
    if not math.isfinite(level):
        raise ValueError(f"{text[:40]!r} is not a limit: write it like 1200, 0.9, 90% or 500GiB")
    endings = {"%": Unit.SHARE, "B/s": Unit.BYTES_PER_SECOND, "B": Unit.BYTES, "i": Unit.BYTES}
    return Threshold(level, above, next((unit for end, unit in endings.items() if text.endswith(end)), Unit.NUMBER))


def _time(text: str) -> float:
    from loadvane.backtest.columns import time_value

    return time_value(text)


@click.command("forecast", epilog="Example: loadvane forecast disks.csv --above 90% --ahead 30d --html disks.html")
@click.argument("paths", metavar="[TRACE]...", nargs=-1, type=TRACE)
@click.option("--ahead", type=DURATION, default="7d", show_default=True, help="How far to forecast, up to 90d.")
@click.option(
    "--above",
    type=parsed("limit", lambda text: _threshold(text, above=True)),
    help="Say when each series rises to this, such as 90% or 500GiB.",
)
@click.option(
    "--below", type=parsed("limit", lambda text: _threshold(text, above=False)), help="Say when each falls to this."
)
@click.option(
    "--at",
    "origins",
    type=parsed("time", _time),
    multiple=True,
    help="Forecast from the samples up to this date or Unix time. Repeatable.  [default: a file's end, or now]",
)
@click.option(
    "--quantiles",
    type=parsed("levels", _quantiles),
    default="0.1,0.5,0.9",
    show_default=True,
    help="Those to write with --output and --json.",
)
@click.option("--output", type=FILE, help="Write the quantiles at every step to this CSV file.")
@click.option("--html", type=FILE, help="Write a page with plots to this file.")
@json_option
@prometheus_options("Take the history from this Prometheus.")
@click.option("--query", metavar="PROMQL", help="Which series to forecast.")
def command(
    paths: tuple[Path, ...],
    ahead: float,
    above: "Threshold | None",
    below: "Threshold | None",
    origins: tuple[float, ...],
    quantiles: tuple[float, ...],
    output: Path | None,
    html: Path | None,
    as_json: bool,
    prometheus: "PrometheusSettings | None",
    query: str | None,
) -> None:
    """Forecast any series, minutes to months ahead, and say when each reaches a limit.

    TRACE is a CSV file (plain or gzip) with a `timestamp` column and a column for each series, a folder of such files,
    or - for standard input. Exports from Grafana and spreadsheets will do.
    """
    from loadvane.backtest.files import trace_files
    from loadvane.cli.forecast_input import from_prometheus, from_traces
    from loadvane.cli.forecast_output import ForecastReport, PathWriter
    from loadvane.cli.forecast_page import forecast_page
    from loadvane.forecast.answers import Question, SeriesPath, answers
    from loadvane.forecast.history import MAX_AHEAD

    if bool(paths) == bool(prometheus) or bool(prometheus) != bool(query):
        raise click.UsageError("give either trace files, or --prometheus.url and --query")
    if len(paths) > 1 and Path("-") in paths:
        raise click.UsageError("standard input must be the only trace")
    if above and below:
        raise click.UsageError("give either --above or --below")
    if not 1 <= ahead <= MAX_AHEAD:
        raise click.UsageError("--ahead must be from 1s to 90d")
    if prometheus and max(origins, default=0) > time.time() + 60:
        raise click.UsageError("--at is in the future: it says where the history ends, and --ahead how far to look")
    question, warn_once, times = Question(ahead, quantiles, above or below), cache(warn), sorted(set(origins))
    files = trace_files(paths, warn_once)
    check_outputs((output, html), files)
    report = ForecastReport(for_json=as_json, for_page=bool(html))
    with output.open("wb") if output else nullcontext() as file, progress("Forecasting") as advance:
        writer = PathWriter(file, quantiles) if file else None
        if prometheus and query:
            batches = from_prometheus(prometheus, query, times or [time.time() // 1], question, warn_once, advance)
        else:
            batches = from_traces(files, times, question, warn_once, advance)
        for batch in batches:
            for result in answers(*batch, question):
                report.add(result)
                if writer and isinstance(result, SeriesPath):
                    writer.write(result)
    report.finish(warn_once, track_records=bool(html or as_json or not output))
    if html:
        html.write_text(forecast_page(report), encoding="utf-8")
    if as_json:
        print_json({"forecasts": report.answers, "skipped": report.skipped})
    else:
        report.print()
