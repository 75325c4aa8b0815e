"""`loadvane jobs report`."""

import dataclasses
import math
import tempfile
import time
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.cluster_options import cluster_options
from loadvane.cli.options import FILE, config_option, json_option, parsed
from loadvane.cli.output import check_outputs, print_json, warn
from loadvane.common.errors import InputError
from loadvane.common.units import DAY, parse_duration

if TYPE_CHECKING:
    from loadvane.jobs.formats import Skipped
    from loadvane.jobs.record import Job
    from loadvane.jobs.report.ledger import Period
    from loadvane.jobs.report.one_job import JobEfficiency
    from loadvane.jobs.settings import EstimateSettings
    from loadvane.jobs.sources.kubernetes import ClusterSettings

_SACCT_DAYS, _MOST_DAYS = 30, 3660
_EARLIEST, _LATEST = 10**8, 10**11  # Unix seconds, in 1973 and 5138
_LOOKED_AT = 1000  # jobs, to see whether the log has users
_BY = "user", "account", "application", "family", "queue", "gpu_type"


def _parse_moment(text: str) -> float:
    """Unix seconds, or minus the seconds of a duration."""
    from loadvane.jobs.formats.values import moment_or_now

    if text != "now" and text.rstrip()[-1:].isalpha() and not {"-", ":", "/"} & set(text):
        return -parse_duration(text)
    moment = moment_or_now(text) or 0
    if not _EARLIEST < moment < _LATEST:
        raise ValueError(f"{text[:40]!r} is neither a date like 2024-01-31 nor a duration like 30d")
    return moment


_MOMENT = parsed("time", _parse_moment)


@click.command("report", epilog="Example: loadvane jobs report --since 30d --html waste.html")
@click.argument("logs", metavar="[LOG]...", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--by", type=click.Choice(_BY), help="What a row is.  [default: user, if the log has users]")
@click.option(
    "--since",
    type=_MOMENT,
    help="The period's start: a date, or its length, like 30d. It is compared with the period before.  "
    "[default: the whole log, or 30d of sacct]",
)
@click.option("--until", type=_MOMENT, help="Its end: a date, or how long ago.  [default: now]")
@click.option("--user", metavar="NAME", help="Only this user's jobs. Prints a note to send them, unless you give --by.")
@click.option("--job", "job_id", metavar="ID", help="One job's efficiency, and advice for its next run.")
@click.option("--top", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="The rows of the text.")
@click.option("--format", "form", type=click.Choice(["text", "csv"]), default="text", help="What to print.")
@click.option("--html", type=FILE, help="Also write the report to this file, as one page.")
@cluster_options
@config_option
@json_option
def command(
    logs: tuple[Path, ...],
    by: str | None,
    since: float | None,
    until: float | None,
    user: str | None,
    job_id: str | None,
    top: int,
    form: str,
    html: Path | None,
    cluster: "ClusterSettings | None",
    config_file: Path | None,
    as_json: bool,
) -> None:
    """Show who holds cores, memory and GPUs without using them, and what kills have cost.

    LOG is anything that `jobs read` takes. Without one, or --prometheus.url, it asks Slurm's sacct. Use that the
    log does not have is never counted as idle.
    """
    from loadvane.cli import jobs_report_output as output
    from loadvane.jobs.formats import Skipped
    from loadvane.jobs.measure.invocation import as_logged
    from loadvane.jobs.report.ledger import Ledger, usual_grouping
    from loadvane.jobs.report.next_run import LatestJobs
    from loadvane.jobs.report.note import write_note
    from loadvane.jobs.report.page import PAGE_GROUPINGS, report_page
    from loadvane.jobs.report.summary import summarise
    from loadvane.jobs.settings import load_jobs_config

    if as_json and form != "text":
        raise click.UsageError("give either --json or --format")
    if "" in (user, job_id):
        raise click.UsageError("--user and --job cannot be empty")
    check_outputs([html], (*logs, config_file))
    settings, skipped = load_jobs_config(config_file).estimates, Skipped()
    from_sacct = not logs and not cluster
    if job_id:
        if (by, since, until, user, html, form) != (None, None, None, None, None, "text"):
            raise click.UsageError("--job is for one job: it takes no --by, --since, --until, --user, --html or CSV")
        efficiency = _one_job(
            None if from_sacct else _from_logs(logs, cluster, None, skipped), job_id, settings, skipped
        )
        (print_json if as_json else output.print_job)(efficiency)
        return

    user = user and as_logged(user)
    period = _period(-_SACCT_DAYS * DAY if since is None and from_sacct else since, until)
    jobs = _from_sacct(user, period, skipped) if from_sacct else _from_logs(logs, cluster, period, skipped)
    first = list(islice(jobs, _LOOKED_AT))
    grouping = by or ("family" if user else usual_grouping(first))
    groupings = {grouping, *(PAGE_GROUPINGS if html else ()), *(["family"] if user else ())}
    with tempfile.TemporaryFile() as file:
        ledger, history, found, others = Ledger(file, list(groupings)), LatestJobs(), False, False
        for job in ledger.measured_gpus.watch(chain(first, jobs)):
            if user and job.user != user:
                others = True
                continue
            found = True
            ledger.add(job)
            if user:
                history.add(job)
        _warn_of(skipped)
        if not found:
            raise InputError(_nothing_found(from_sacct, user if others or from_sacct else None))
        report = summarise(ledger, grouping, period, whole_log=not user)
        if user:
            report.note = write_note(user, report, ledger, period, history.in_order(), settings)
        if html:
            title = f"Use and waste of {user}'s jobs" if user else "Use and waste of jobs"
            html.write_text(report_page(title, report, ledger, period), encoding="utf-8")
    for warning in report.warnings:
        warn(warning)
    if as_json:
        print_json(report)
    elif form == "csv":
        output.print_csv(report)
    elif report.note and not by:
        output.print_note(report.note)
    else:
        output.print_report(report, top)


def _period(since: float | None, until: float | None) -> "Period":
    from loadvane.jobs.report.ledger import Period

    if since is None and until is None:
        return Period()
    now = math.ceil(time.time())
    end = now if until is None else until if until > 0 else now + until
    start = -math.inf if since is None else since if since > 0 else end + since
    end = min(end, now)  # a month that has just begun must not be compared with a whole one
    if start >= end:
        raise click.UsageError("--since must be before --until, and before now")
    if end < _EARLIEST or -math.inf < start < _EARLIEST:
        raise click.UsageError("the period reaches back before 1973: give a shorter one")
    return Period(start, end)


def _from_logs(
    logs: tuple[Path, ...], cluster: "ClusterSettings | None", period: "Period | None", skipped: "Skipped"
) -> Iterator["Job"]:
    from loadvane.jobs.formats import read_records
    from loadvane.jobs.report.summary import period_before

    yield from read_records({path.resolve(): path for path in logs}.values(), skipped)
    if cluster:
        from loadvane.jobs.sources.kubernetes import read_cluster

        now, before = time.time(), period and period_before(period)
        history = min(now - before.since, _MOST_DAYS * DAY) if before else cluster.history
        yield from read_cluster(dataclasses.replace(cluster, history=history), now, warn)


def _from_sacct(user: str | None, period: "Period", skipped: "Skipped") -> Iterator["Job"]:
    from loadvane.jobs import slurm_site
    from loadvane.jobs.report.summary import period_before
    from loadvane.jobs.sources.sacct import jobs_during

    if period.until - period.since > _MOST_DAYS * DAY:
        raise click.UsageError("sacct is asked a day at a time, so give a period of ten years at most")
    if slurm_site.hides_other_users_jobs():
        warn("Slurm shows you only your own jobs (PrivateData=jobs): for everyone's, you need AdminLevel=Operator")
    return jobs_during(user, (period_before(period) or period).since, period.until, skipped.add)


def _one_job(
    jobs: Iterator["Job"] | None, job_id: str, settings: "EstimateSettings", skipped: "Skipped"
) -> "JobEfficiency":
    """Without `jobs`, it asks sacct."""
    from loadvane.jobs.estimator.runs import in_order_of_ending
    from loadvane.jobs.report.one_job import find_job, job_efficiency, no_such_job, runs_like
    from loadvane.jobs.report.usage import MeasuredGpus
    from loadvane.jobs.sources.sacct import jobs_with_id, recent_jobs

    gpus = MeasuredGpus()
    try:
        if jobs is not None:
            runs, history = find_job(gpus.watch(jobs), job_id)
        elif runs := in_order_of_ending(jobs_with_id(job_id, skipped.add)):
            history = runs_like(runs[-1], gpus.watch(chain(runs, recent_jobs(runs[-1].user, _SACCT_DAYS))))
        else:
            raise no_such_job(job_id)
    finally:
        _warn_of(skipped)
    return job_efficiency(runs, history, gpus, settings)


def _warn_of(skipped: "Skipped") -> None:
    for warning in skipped.warnings():
        warn(warning)


def _nothing_found(from_sacct: bool, user: str | None) -> str:
    if from_sacct:
        return f"sacct has no job{f' of `{user}`' if user else ''} in this period"
    if user:
        return f"the log has no job of `{user}`: leave out --user to list the users"
    return "no finished jobs: the log is empty, or its jobs are still waiting or running"
