"""What `loadvane jobs estimate` prints."""

from collections.abc import Iterator

import click

from loadvane.cli.jobs_replay import human_amount
from loadvane.cli.output import print_table, warn
from loadvane.common.text import printable
from loadvane.jobs import advice
from loadvane.jobs.estimates.answer import Answer, Need
from loadvane.jobs.record import RESOURCES


def print_advice(answers: list[Answer], form: str) -> None:
    """Flags for sbatch or a Nextflow config, after a warning for each figure that rests on little."""
    for answer in answers:
        weak = (need for need in answer.needs.values() if need.basis != "application" or need.estimate is None)
        for explanation in dict.fromkeys(need.explanation for need in weak if need.given is None):
            warn(f"{answer.application}: {explanation}")
    if form == "sbatch" and "memory" in answers[0].needs and advice.tasks_unknown(answers[0]):
        warn("the log has no NTasks column, so each CPU is given a whole task's memory: say --tasks to need less")
    click.echo(" ".join(advice.sbatch_flags(answers[0])) if form == "sbatch" else advice.nextflow_config(answers))


def print_one(answer: Answer) -> None:
    click.echo(f"{printable(answer.application)}: {answer.runs:,} run{'s' * (answer.runs != 1)} in the log\n")
    scope = {"job": "", "task": " per task", "cpu": " per CPU"}[answer.memory_scope]
    rows = [
        (
            resource + scope * (resource == "memory"),
            *(human_amount(resource, amount) for amount in (need.estimate, need.upper, need.given)),
            need.method if need.basis != "executable" else None,
            need.explanation,
        )
        for resource, need in answer.needs.items()
    ]
    print_table(("resource", "estimate", "safe request", "your own", "method", "rests on"), rows, "<>>><<")
    if any(need.upper is not None for need in answer.needs.values()):
        click.echo(f"\nAbout {answer.miss_rate * 100:g}% of jobs exceed a safe request.")


def print_all(answers: list[Answer]) -> None:
    def cells(answer: Answer) -> Iterator[str | None]:
        for resource in RESOURCES:
            need, unit = answer.needs.get(resource, Need()), advice.memory_unit(answer) * (resource == "memory")
            for amount in (need.estimate, need.upper):
                yield (written := human_amount(resource, amount)) and written + unit

    by_runs = sorted(answers, key=lambda answer: -answer.runs)
    rows = [(answer.application, answer.runs, *cells(answer)) for answer in by_runs]
    print_table(("application", "runs", "run time", "safe", "memory", "safe", "cpu", "safe"), rows)
    if any(None in row for row in rows):
        click.echo("\nA dash means that no successful run measured it.")
