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
        needs = answer.needs.values()
        weak = (need for need in needs if need.given is None and (need.basis != "application" or need.estimate is None))
        for explanation in dict.fromkeys(need.explanation for need in weak):
            warn(f"{answer.application}: {explanation}")
        _warn_of_low_figures(answer)
    click.echo(_sbatch(answers[0]) if form == "sbatch" else advice.nextflow_config(answers))


def _warn_of_low_figures(answer: Answer) -> None:
    for resource, need in answer.needs.items():
        if need.given_is_low:
            warn(f"many runs of {answer.application} needed more {resource} than you give: it fits only a smaller job")


def _sbatch(answer: Answer) -> str:
    flags = " ".join(advice.sbatch_flags(answer))
    if "memory" in answer.needs and advice.tasks_unknown(answer):
        warn("the log has no NTasks column, so each CPU is given a whole task's memory: say --tasks to need less")
    if answer.needs.get("cpu", Need()).given and "--cpus-per-task" not in flags:
        warn("no flag sets your --cpus, since this job may have several tasks: lay them out yourself, or say --tasks 1")
    return flags


def print_one(answer: Answer) -> None:
    click.echo(f"{printable(answer.application)}: {answer.runs:,} run{'s' * (answer.runs != 1)} in the log\n")
    scope = {"job": "", "task": " per task", "cpu": " per CPU", "node": " per node"}[answer.memory_scope]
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
    _warn_of_low_figures(answer)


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
