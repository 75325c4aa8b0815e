"""`loadvane jobs backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.cluster_options import logs_or_cluster
from loadvane.cli.options import FILE, NAMES, config_option, json_option, miss_rate_option
from loadvane.cli.output import check_outputs, print_json, print_table, progress
from loadvane.common.errors import InputError
from loadvane.common.text import counted

if TYPE_CHECKING:
    from loadvane.jobs.backtest import JobBacktestReport
    from loadvane.jobs.sources.kubernetes import ClusterSettings


@click.command("backtest", epilog="Example: loadvane jobs backtest sacct.txt --html savings.html")
@click.option("--methods", type=NAMES, help="Some of auto,mean,median,max,decayed_max,confidence.  [default: all]")
@miss_rate_option
@click.option("--predictions", type=FILE, help="Write each job's estimates to this CSV file.")
@click.option("--html", type=FILE, help="Write a report, with each application's savings, to this file.")
@config_option
@json_option
@logs_or_cluster
def command(
    logs: tuple[Path, ...],
    cluster: "ClusterSettings | None",
    methods: tuple[str, ...] | None,
    miss_rate: float | None,
    predictions: Path | None,
    html: Path | None,
    config_file: Path | None,
    as_json: bool,
) -> None:
    """Replay job logs, compare the methods, and show what right-sized requests would have saved.

    Each job is estimated from the jobs that had ended at its submission. LOG is anything that `jobs read` takes.
    """
    from loadvane.cli.jobs_replay import new_estimator, read_jobs
    from loadvane.jobs import backtest
    from loadvane.jobs.settings import METHODS

    if unknown := [name for name in methods or () if name not in METHODS]:
        raise InputError(f"unknown method `{unknown[0]}`: choose from {', '.join(METHODS)}")
    check_outputs((predictions, html), (*logs, config_file))
    chosen = [method for method in METHODS if not methods or method in methods]
    jobs = [job.unpack() for job in read_jobs(logs, cluster)]
    for place, job in enumerate(jobs, 1):
        job.job_id = job.job_id or str(place)
    estimator = new_estimator(config_file, miss_rate)
    with progress("Learning", len(jobs)) as advance:
        replay = estimator.learn(jobs, advance)
    report = backtest.report(estimator, replay, chosen)
    if predictions:
        with predictions.open("w", encoding="utf-8", newline="") as file:
            backtest.write_predictions(file, replay, chosen)
    if html:
        first, *others = [*(["Kubernetes Jobs"] if cluster else []), *(log.name for log in logs)]
        title = f"Job backtest of {first}" + (f" and {len(others)} more" if others else "")
        html.write_text(backtest.backtest_page(title, report, replay), encoding="utf-8")
    if as_json:
        print_json(report)
    else:
        _print(report, estimator.settings.min_runs)


def _print(report: "JobBacktestReport", min_runs: int) -> None:
    from loadvane.jobs.resources import RESOURCES

    click.echo(f"{report.jobs:,} jobs, each estimated from those that had ended at its submission.")
    titles = f"Jobs after {min_runs} successful runs, without very short ones", "Every job that got an estimate"
    for title, scores in zip(titles, (report.errors, report.every_job), strict=True):
        click.echo(f"\n{title}:" + ("" if scores else " none"))
        rows = [
            (
                *(score["resource"], score["method"], f"{score['jobs']:,}"),
                RESOURCES[score["resource"]].write(score["absolute_error"]),
                _figure(score["relative_error"], ".3f"),
                *(_figure(score[name], ".1%") for name in ("share_too_high", "share_too_low")),
            )
            for score in scores
        ]
        if rows:
            print_table(("resource", "method", "jobs", "error", "relative", "too high", "too low"), rows, "<<")
    if report.bounds:
        click.echo(f"\nRequests (ours aim to be exceeded by {report.miss_rate * 100:g}% of jobs):")
        rows = [
            (
                *(score["resource"], "ours" if score["source"] == "auto" else "users'", f"{score['jobs']:,}"),
                *(_figure(score["miss_rate"], ".1%"), _figure(score["waste"], ".2f")),
            )
            for score in report.bounds
        ]
        print_table(("resource", "request", "jobs", "exceeded", "waste"), rows, "<<")
    if report.savings:
        _print_savings(report)


def _print_savings(report: "JobBacktestReport") -> None:
    def total(field: str) -> float:
        return float(sum(getattr(saving, field) for saving in report.savings))

    kinds = {
        "core-hours": "core_hours",
        "GiB-hours": "memory_gib_hours",
        "hours of time limits": "hours",
        "core-hours of time limits": "limit_core_hours",
    }
    click.echo(f"\nCutting requests to ours, and running again the {counted(total('killed'), 'job')} that this kills:")
    rows = [
        (title, f"{asked:,.0f}", f"{total(f'saved_{field}'):,.0f}", f"{total(f'saved_{field}') / asked:.1%}")
        for title, field in kinds.items()
        if (asked := total(f"requested_{field}"))
    ]
    print_table(("", "asked for", "saved", "share"), rows)


def _figure(value: object, style: str) -> str | None:
    return None if value is None else format(value, style)
