"""`loadvane backtest`"""

import math
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import DURATION, DURATIONS, FILE, NAMES, json_option
from loadvane.cli.output import print_json, print_table, progress, warn

if TYPE_CHECKING:
    from loadvane.traces.results import Summary

_STEPS = 1_000_000  # of the progress bar, for each source


@click.command("backtest", epilog="Example: loadvane backtest host.csv")
@click.argument("paths", metavar="[TRACE]...", nargs=-1, type=click.Path(exists=True, path_type=Path, allow_dash=True))
@click.option("--horizons", type=DURATIONS, default=(), help="How far ahead to forecast.  [default: 1m,5m,15m,1h]")
@click.option("--methods", type=NAMES, default=(), help="Such as auto,mean,arima(1,1,2).")
@click.option("--interval", type=DURATION, help="Time between samples.  [default: a file's own]")
@click.option("--predictions", type=FILE, help="Write every forecast to this CSV file.")
@json_option
def command(paths, horizons, methods, interval, predictions, as_json) -> None:
    """Replay."""
    from loadvane.forecast.methods import DEFAULT_METHODS, method_name
    from loadvane.traces.backtest import backtest
    from loadvane.traces.files import read_traces, trace_files
    from loadvane.traces.replay import Plan
    from loadvane.traces.results import summarise

    plan = Plan(tuple(dict.fromkeys(map(method_name, methods or DEFAULT_METHODS))), horizons, interval)
    sources = [partial(read_traces, path) for path in trace_files(paths)]
    with (
        predictions.open("wb") if predictions else nullcontext() as file,
        progress("Replaying", len(sources) * _STEPS) as advance,
    ):
        results = backtest(sources, plan, warn, lambda done: advance(round(done * _STEPS)), file)
    summary = summarise(results, plan.running, plan.shown)
    if as_json:
        print_json(summary)
    else:
        _print(summary)


def _print(summary: "Summary") -> None:
    def cells(values: dict[str, float], spec: str) -> list[str | None]:
        return [None if math.isnan(value) else format(value, spec) for value in values.values()]

    for name, signal in summary.signals.items():
        rows = [[method, *cells(ratios, ".3f")] for method, ratios in signal.ratios.items()]
        print_table([name, *signal.coverage], [*rows, ["90% interval held", *cells(signal.coverage, ".1%")]])
        click.echo()
    print_table(["overall", "ratio"], zip(summary.ranking, cells(summary.ranking, ".3f"), strict=True))
