"""What `loadvane rightsize` reads from trace files, and what it prints."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from loadvane.backtest.files import read_traces
from loadvane.cli.output import print_table
from loadvane.common.errors import InputError, Warn
from loadvane.common.text import counted, printable
from loadvane.common.units import human_cores, human_duration, human_size
from loadvane.kubernetes.quantities import cpu_quantity, memory_quantity
from loadvane.rightsize.backtest import RightsizeBacktest
from loadvane.rightsize.containers import ContainerRecord
from loadvane.rightsize.report import RightsizeReport, WorkloadRow
from loadvane.rightsize.usage import trace_usage

_MOST_CORES = 1e6  # in a trace, `m` is a million
_HEADINGS = {
    "cpu_request": "CPU request",
    "cpu_limit": "CPU limit",
    "memory_request": "Memory request",
    "memory_limit": "Memory limit",
}


def read_trace_records(
    files: Sequence[Path], history: float, warn: Warn, advance: Callable[[float], None]
) -> list[ContainerRecord]:
    """A workload's name gets its file's in front only where that tells two apart."""
    found = []
    for path in files:
        for trace in read_traces(path, warn, lambda share: advance(share / len(files))):
            if not (workloads := list(trace_usage(trace, history))):
                raise InputError(f"{trace.name}:1: no column is named like NAME.cpu or NAME.memory")
            for name, usage in workloads:
                if usage.cpu.known.max(initial=0) >= _MOST_CORES:
                    raise InputError(f"{trace.name}: {name}.cpu is in the millions: write cores like 0.25, not 250m")
            found += [(trace.name, name, usage) for name, usage in workloads]
    distinct = len({name for _, name, _ in found}) == len(found)
    return [ContainerRecord(name if distinct else f"{source}/{name}", usage) for source, name, usage in found]


def print_report(report: RightsizeReport, patches: Path | None, written: int) -> None:
    click.echo(report.summary)
    if report.backtest:
        _print_backtest(report.backtest)
    if rows := [row for row in report.workloads if row.changes or row.findings]:
        click.echo()
        fields = [field for field in _HEADINGS if any(getattr(row, field) is not None for row in rows)]
        print_table(
            ["Workload", *(_HEADINGS[field] for field in fields), "Memory peak", "Findings"],
            (
                [row.name, *(_change(row, field) for field in fields), _peak(row), ", ".join(row.findings)]
                for row in rows
            ),
            "<" + ">" * len(fields) + "><",
        )
    if fitting := len(report.workloads) - len(rows):
        click.echo(f"Not listed: {counted(fitting, 'container')} with nothing to change.")
    if report.findings:
        click.echo()
    for finding, meaning in report.findings.items():
        click.echo(f"{finding}: {meaning}")
    if patches and written:
        several = len({row.cluster for row in report.workloads}) > 1
        files = printable(shlex.quote(str(patches))) + ("/cluster-NAME" if several else "")
        click.echo(f"\nWrote {written} {'patch' if written == 1 else 'patches'}. Applying one restarts its pods:")
        click.echo(f'  for f in {files}/*.yaml; do kubectl patch -f "$f" --patch-file "$f"; done')


def _peak(row: WorkloadRow) -> str | None:
    return None if row.memory_peak is None else memory_quantity(row.memory_peak)


def _change(row: WorkloadRow, field: str) -> str:
    quantity = cpu_quantity if field.startswith("cpu") else memory_quantity
    before, after = (
        "none" if (amount := getattr(one, field)) is None else quantity(amount) for one in (row.present, row)
    )
    return after if before == after or not row.kind else f"{before} -> {after}"


def _print_backtest(backtest: RightsizeBacktest) -> None:
    def shown(amount: float | None, text: Callable[[float], str] = "{:.1%}".format) -> str | None:
        return None if amount is None else text(amount)

    times, ahead = counted(backtest.origins, "earlier time"), human_duration(backtest.ahead_seconds)
    click.echo(f"\nAdvice at {times}, against the {ahead} that followed ({counted(backtest.trials, 'trial')}):")
    print_table(
        ["Rule", "Over memory limit", "Memory limits", "Memory requests", "Time over CPU request", "CPU requests"],
        (
            [
                score.rule,
                shown(score.memory_exceeded),
                shown(score.memory_limits, human_size),
                shown(score.memory_requests, human_size),
                shown(score.cpu_exceeded),
                shown(score.cpu_requests, human_cores),
            ]
            for score in backtest.rules
        ),
    )
