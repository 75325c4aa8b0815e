"""`loadvane fit`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import FILE, NAMES, TRACE, json_option
from loadvane.cli.output import check_outputs, print_json, print_table, progress, warn
from loadvane.common.errors import InputError
from loadvane.common.text import printable

if TYPE_CHECKING:
    from loadvane.backtest.box_jenkins import BoxJenkinsStudy

_LISTED = 5  # candidates, and lags of a correlation


@click.command("fit", epilog="Example: loadvane fit host.csv --signals load_avg --html study.html")
@click.argument("path", metavar="TRACE", type=TRACE)
@click.option("--signals", type=NAMES, help="Which columns to study.  [default: all]")
@click.option(
    "--samples",
    type=click.IntRange(200, 100_000),
    default=3000,
    show_default=True,
    help="How many of the latest to study.",
)
@click.option("--html", type=FILE, help="Write a report with plots to this file.")
@json_option
def command(path: Path, signals: tuple[str, ...] | None, samples: int, html: Path | None, as_json: bool) -> None:
    """Choose an ARIMA model for each signal by the Box-Jenkins procedure, and print the exporter's settings for it.

    TRACE is one host's CSV file, as for `loadvane backtest`. Needs loadvane[analysis].
    """
    from loadvane.backtest.files import read_traces
    from loadvane.backtest.fit import fit, fit_page

    check_outputs([html], [path])
    trace, *others = read_traces(path, warn)
    if others:
        raise InputError(f"{path}: this holds {len(others) + 1} hosts, and a study is of one: keep one host's rows")
    with progress("Fitting") as advance:
        result = fit(trace, signals or (), samples, warn, advance)
    methods = ",".join(dict.fromkeys(["auto", *(study.candidates[0].method for study in result.studies.values())]))
    comparison = f"loadvane backtest {printable(shlex.quote(str(path)))} --methods '{methods}'"
    if html:
        html.write_text(fit_page(trace, result, samples, comparison), encoding="utf-8")
    if as_json:
        print_json(result)
        return
    for signal, study in result.studies.items():
        _print(signal, study)
    click.echo(f"To use these models, put this in the exporter's config file:\n\n{result.config}")
    click.echo(f"To compare them with auto first: {comparison}")


def _print(signal: str, study: "BoxJenkinsStudy") -> None:
    best, checks = study.candidates[0], study.whiteness

    def correlations(name: str, values: list[float]) -> list[str]:
        beyond = [lag for lag, value in enumerate(values, 1) if abs(value) > study.significance]
        lags = " ".join(map(str, beyond)) if len(beyond) < len(values) else "all"
        return [name, *(f"{value:.2f}" for value in values[:_LISTED]), lags or "none"]

    click.secho(f"{printable(signal)}: {best.method}, from {study.samples:,} samples\n", bold=True)
    rows = [correlations(f"ACF, d={order}", acf) for order, acf in enumerate(study.acf_by_differences)]
    rows += [correlations(f"PACF, d={study.differences}", study.pacf), correlations("ACF of residuals", checks.acf)]
    head = ["lag", *map(str, range(1, _LISTED + 1)), f"lags beyond {study.significance:.2f}"]
    print_table(head, rows, "<" + ">" * _LISTED + "<")
    click.echo()
    print_table(
        [f"best of {len(study.candidates)}", "AIC", "AR terms", "MA terms"],
        [
            [
                one.method,
                f"{one.aic:.1f}",
                *(" ".join(f"{term:.2f}" for term in terms) or None for terms in (one.ar, one.ma)),
            ]
            for one in study.candidates[:_LISTED]
        ],
        "<><<",
    )
    freedom, strays = f"{checks.degrees_of_freedom} degrees of freedom", checks.periodogram_distance
    verdict = "pass as white noise" if checks.white else "are not white: the model misses some structure"
    click.echo(f"\nBox-Pierce: Q = {checks.box_pierce:.1f} on {freedom}, p = {checks.p_value:.2g}")
    click.echo(f"Cumulative periodogram: strays by {strays:.3f}, of {checks.periodogram_limit:.3f} allowed")
    click.echo(f"The residuals {verdict}.\n")
