"""What `loadvane jobs report` prints."""

import csv
import sys
import textwrap

import click

from loadvane.cli.output import print_table, warn
from loadvane.common.dates import local_date
from loadvane.common.text import counted, csv_text, printable
from loadvane.common.units import human_cores, human_duration
from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.report.ledger import COLUMNS, KINDS, UNITS
from loadvane.jobs.report.next_run import ONE_PROCESS, advised
from loadvane.jobs.report.note import HOURS, write_hours
from loadvane.jobs.report.one_job import JobEfficiency, RunEfficiency
from loadvane.jobs.report.summary import UsageReport, UsageRow
from loadvane.jobs.resources import RESOURCES

_MAIL_WIDTH, _NAME_WIDTH = 76, 60
_TITLES = {"run_time": "time", "cpu": "CPU", "memory": "memory", "gpu": "GPU", "gpu_memory": "GPU memory"}


def print_report(report: UsageReport, top: int) -> None:
    total, before = report.total, report.total.previous
    units = [unit for unit in UNITS if total.hours(unit)]
    dates = f", from {local_date(report.since)} to {local_date(report.until)}" if report.since and report.until else ""
    jobs = f"{total.jobs:,} {'job' if total.jobs == 1 else 'jobs'}"
    click.echo(f"{jobs}{dates}. Killed at a limit: {total.killed_jobs:,}.")
    if report.previous_since is not None:
        found = "" if before else ", and has no jobs to compare with"
        click.echo(f"The period before is as long, from {local_date(report.previous_since)}{found}.")
    click.echo()
    head = ["", "held", "used", "idle", "unknown", "lost to kills", *(["held before", "idle before"] if before else [])]
    sums = []
    for unit in units:
        held, used, _, unknown, lost = (write_hours(total.hours(unit, kind)) for kind in KINDS)
        earlier = [write_hours(before.hours(unit)), _idle(before, unit)] if before else []
        sums.append([HOURS[unit], held, used, _idle(total, unit), unknown, lost, *earlier])
    if sums:
        print_table(head, sums)
        click.echo()

    def cells(row: UsageRow) -> list[str | None]:
        hours = [cell for unit in units for cell in (write_hours(row.hours(unit)), _idle(row, unit))]
        change = [_change(row)] if before else []
        return [
            _shortened(row.name),
            f"{row.jobs:,}",
            *hours,
            f"{row.killed_jobs:,}",
            write_hours(row.lost_core_hours),
            *change,
        ]

    head = [report.by.replace("_", " "), "jobs", *(title for unit in units for title in (HOURS[unit], "idle"))]
    print_table([*head, "killed", "lost core-h", *(["idle change"] if before else [])], map(cells, report.rows[:top]))
    if len(report.rows) > top:
        click.echo(f"\n{len(report.rows) - top:,} more have less idle. --top, --format csv and --html show them.")


def _shortened(name: str) -> str:
    """One long name would widen every row. Names often differ only at one end, so both ends stay."""
    half = _NAME_WIDTH // 2
    return name if len(name) <= _NAME_WIDTH else f"{name[: half - 3]}...{name[-half:]}"


def _idle(row: UsageRow, unit: str) -> str | None:
    share = row.idle_share(unit)
    return None if share is None else f"{write_hours(row.hours(unit, 'idle_'))} {f'({share:.0%})':>6}"


def _change(row: UsageRow) -> str | None:
    if not row.previous:
        return "new"
    for one, other in (row, row.previous), (row.previous, row):
        if any(one.hours(unit) and one.idle_share(unit) is None and other.hours(unit, "idle_") for unit in UNITS):
            return None  # what was idle in one period is unknown in the other
    before = row.previous.worth("idle_")
    return f"{row.worth('idle_') / before - 1:+z,.0%}" if before else None


def print_note(note: str) -> None:
    for line in note.splitlines():
        indent = " " * (len(line) - len(line.lstrip(" -")))
        click.echo(textwrap.fill(line, _MAIL_WIDTH, subsequent_indent=indent, break_on_hyphens=False))


def print_csv(report: UsageReport) -> None:
    compared = report.previous_since is not None
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["name", *COLUMNS, *(f"previous_{column}" for column in COLUMNS if compared)])
    for row in report.rows:
        periods = (row, row.previous) if compared else (row,)
        figures = (f"{getattr(one, column, 0):.6f}".rstrip("0").rstrip(".") for one in periods for column in COLUMNS)
        writer.writerow([csv_text(printable(row.name)), *figures])


def print_job(efficiency: JobEfficiency) -> None:
    *others, last = efficiency.runs
    owner = "".join(f", {label} {name}" for label, name in (("user", last.user), ("account", last.account)) if name)
    if others:
        click.echo(printable(f"{counted(len(efficiency.runs), 'run')} of `{last.application}`{owner}") + "\n")
        _print_runs(efficiency.runs)
    else:
        click.echo(printable(f"Job {last.job_id}, `{last.application}`{owner}: {last.status.replace('_', ' ')}") + "\n")
        _print_run(last)
    click.echo()
    _print_advice(efficiency.advice, last)


def _print_run(run: RunEfficiency) -> None:
    rows = [
        (_TITLES[name], _write(name, use.held), _write(name, use.used) or "unknown", _share(use.efficiency))
        for name, use in run.resources.items()
    ]
    print_table(("", "held", "used", "efficiency"), rows)
    cpus, seconds = run.resources["cpu"].held, run.resources["run_time"].used
    if run.cpu_time is not None and cpus and seconds:
        click.echo(f"\nCPU time: {human_duration(run.cpu_time)}, of {human_duration(cpus * seconds)} core-walltime.")
    if run.status == "out_of_memory":
        click.echo("It needed more memory than it held, whatever the samples show.")


def _print_runs(runs: list[RunEfficiency]) -> None:
    names = [name for name in ("cpu", "memory", "gpu") if any(name in run.resources for run in runs)]
    rows = [
        (
            run.job_id,
            run.status.replace("_", " "),
            _write("run_time", run.resources["run_time"].used),
            *(_share(run.resources[name].efficiency) if name in run.resources else None for name in names),
        )
        for run in runs
    ]
    print_table(("job", "state", "time", *(f"{_TITLES[name]} efficiency" for name in names)), rows, "<<")


def _print_advice(answer: Answer, run: RunEfficiency) -> None:
    rows = []
    for name in "run_time", "cpu", "memory":
        safe, reason = advised(answer, name)
        if safe and name == "cpu":
            reason += f"; this holds {ONE_PROCESS}"
        rows.append((_TITLES[name], _write(name, run.resources[name].held), _write(name, safe) or "keep", reason))
    print_table(("next run", "now", "advised", "why"), rows, "<>><")
    for warning in answer.warnings:
        warn(warning)


def _write(resource: str, amount: float | None) -> str | None:
    if amount is None:
        return None
    if resource in ("cpu", "gpu"):
        return human_cores(amount) if resource == "cpu" else counted(round(amount, 2), "GPU")
    return RESOURCES[resource].write(amount)


def _share(share: float | None) -> str | None:
    return None if share is None else f"{share:.2%}"
