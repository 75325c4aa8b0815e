"""What `loadvane jobs estimate` prints for people."""

from collections import defaultdict
from collections.abc import Iterator

import click

from loadvane.cli.jobs_replay import human_amount
from loadvane.cli.output import print_table, warn
from loadvane.common.text import printable
from loadvane.jobs.advice.sbatch import SHARED_BY_STEPS
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.resources import RESOURCES


def print_warnings(answers: list[Answer]) -> None:
    """Each once, with the applications that it concerns."""
    concerned = defaultdict(list)
    for answer in answers:
        for warning in answer.warnings:
            concerned[warning].append(answer.application)
    for warning, (first, *others) in concerned.items():
        warn(f"{first} and {len(others)} more: {warning}" if others else f"{first}: {warning}")


def print_flags(answer: Answer, flags: list[str], own_cpus: bool) -> None:
    """Standard output has only the flags, so standard error says why one is missing."""
    for resource, flag in ("run_time", "--time"), ("memory", "--mem"):
        if (need := answer.needs.get(resource)) and not any(one.startswith(flag) for one in flags):
            warn(f"{answer.application}: no {flag}, so your own stays: {SHARED_BY_STEPS if need.safe else need.reason}")
    if own_cpus and not any(one.startswith("--cpus") for one in flags):
        warn("no flag sets your --cpus, since this job may have several tasks: lay them out yourself, or say --tasks")
    click.echo(" ".join(flags))


def print_one(answer: Answer) -> None:
    click.echo(f"{printable(answer.application)}: {answer.runs:,} {'run' if answer.runs == 1 else 'runs'} in the log\n")
    rows = [
        (
            resource + _scope(answer, resource).replace("/", " per "),
            *(human_amount(resource, amount) for amount in (need.estimate, need.safe, need.given)),
            need.method if need.basis != "executable" else None,
            need.reason if need.safe and need.basis == "application" else "; ".join(_reasons(need)),
        )
        for resource, need in answer.needs.items()
    ]
    print_table(("resource", "estimate", "safe request", "your own", "method", "rests on"), rows, "<>>><<")
    if any(need.safe for need in answer.needs.values()):
        click.echo(f"\nAt most about {answer.miss_rate * 100:g}% of jobs exceed a safe request.")
    if any(need.safe is None for need in answer.needs.values()):
        click.echo("Where there is no safe request, keep your own.")


def _reasons(need: Need) -> Iterator[str]:
    if need.basis != "application" or need.estimate is None:
        yield need.explanation
    if need.reason:
        yield need.reason


def _scope(answer: Answer, resource: str) -> str:
    return answer.memory_unit if RESOURCES[resource].follows_memory_scope else ""


def print_all(answers: list[Answer]) -> None:
    def cell(answer: Answer, resource: str, figure: str) -> str | None:
        written = human_amount(resource, getattr(answer.needs.get(resource, Need()), figure))
        return written and written + _scope(answer, resource)

    columns = []  # the heading, the resource and the field of its Need
    for name, resource in RESOURCES.items():
        columns.append((name.replace("_", " "), name, "estimate"))
        if resource.kill_status:
            columns.append(("safe", name, "safe"))
    rows = [
        (answer.application, answer.runs, *(cell(answer, name, figure) for _, name, figure in columns))
        for answer in sorted(answers, key=lambda answer: -answer.runs)
    ]
    print_table(("application", "runs", *(heading for heading, _, _ in columns)), rows)
    if any(None in row for row in rows):
        click.echo("\nA dash means that the log cannot tell. To see why, name the job with --application.")
