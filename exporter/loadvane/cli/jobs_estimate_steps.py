"""What `loadvane jobs estimate` works out from its flags and the log, and what it prints for people."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

import click

from loadvane.cli.output import print_table, warn
from loadvane.common.errors import InputError
from loadvane.common.state import default_state_dir
from loadvane.common.text import printable
from loadvane.jobs import slurm_site
from loadvane.jobs.advice.sbatch import left_out
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.families import family_of
from loadvane.jobs.measure.invocation import KEY_FILE, as_logged, hashed
from loadvane.jobs.packed import PackedJob
from loadvane.jobs.record import Job, MemoryFlag
from loadvane.jobs.resources import RESOURCES


def families(names: list[str]) -> list[str]:
    """A family of one goes by that one's name."""
    members = defaultdict(list)
    for name in names:
        members[family_of(name)].append(name)
    return [family if others else first for family, (first, *others) in members.items()]


def runs_of(names: Iterable[str], jobs: Iterable[PackedJob]) -> Iterator[Job]:
    wanted = set(names)
    return (job.unpack() for job in jobs if job.application in wanted)


def memory_flag(answer: Answer, asked: Job, jobs: list[PackedJob], known: list[str]) -> MemoryFlag | None:
    """That of the latest run, the user's own if there is one, since sbatch refuses a job whose script has the other."""
    family = family_of(asked.application)
    names = [asked.application] if asked.application in known else [one for one in known if family_of(one) == family]
    own = (job for job in runs_of(names, reversed(jobs)) if job.user == asked.user) if asked.user else ()
    latest = next(chain(own, runs_of(names, reversed(jobs))), None)
    if latest is None or latest.memory_scope != "node" or "memory" not in answer.needs:
        return None
    return latest.requested_memory_scope or slurm_site.memory_request_scope(latest)


def as_in_log(
    arguments: tuple[str, ...], jobs: list[PackedJob], names: list[str], state_dir: Path | None
) -> tuple[str, ...]:
    """`loadvane run` logs hashes, so only hashes can match them."""
    if arguments and not any(job.unpack().arguments for job in reversed(jobs)):
        warn("no job in the log has arguments, so --argument only makes this job seem unlike them")
    if not arguments or next(runs_of(names, reversed(jobs)), jobs[-1].unpack()).user_time is None:
        return tuple(map(as_logged, arguments))
    state_dir = state_dir or default_state_dir()
    if not (state_dir / KEY_FILE).exists():
        raise InputError(f"{state_dir} has no {KEY_FILE} to match --argument with: give `loadvane run`'s --state.dir")
    return hashed(arguments, state_dir)


def guess_cpu(answer: Answer, executable: str) -> None:
    need = answer.needs.get("cpu", Need())
    if need.basis == "application":
        return
    from loadvane.programs.guess import likely_cpu  # needs the `analysis` extra

    guess = likely_cpu(executable)
    if guess.cores is None:
        warn(guess.basis)
        return
    cores = guess.cores * (need.given or 1)
    answer.needs["cpu"] = Need(
        estimate=cores, given=need.given, request=need.given, basis="executable", explanation=guess.basis
    )


def nothing_known(answer: Answer, known: list[str]) -> str:
    name = answer.application
    if answer.runs:
        return f"none of the {answer.runs} runs of `{name}` shows what this job needs: they failed, or are other users'"
    close = [other for other in known if name.lower() in other.lower()][:3] or get_close_matches(name, known)
    remedy = (
        f"did you mean {' or '.join(f'`{other}`' for other in close)}?"
        if close
        else "leave out --application to list them"
    )
    return f"the log has no run of `{name}` or of anything like it: {remedy}"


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
    for reason in left_out(answer, flags):
        warn(f"{answer.application}: {reason}")
    if own_cpus and not any(one.startswith("--cpus") for one in flags):
        warn("no flag sets your --cpus, since this job may have several tasks: lay them out yourself, or say --tasks")
    click.echo(" ".join(flags))


def print_one(answer: Answer, user: str | None) -> None:
    own = f", {answer.user_runs:,} of them by {user}" if user else ""
    runs = "1 run" if answer.runs == 1 else f"{answer.runs:,} runs"
    click.echo(printable(f"{answer.application}: {runs} in the log{own}") + "\n")
    rows = [
        (
            resource + _scope(answer, resource).replace("/", " per "),
            *(_written(resource, amount) for amount in (need.estimate, need.safe, need.given)),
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


def _written(resource: str, amount: float | None) -> str | None:
    return None if amount is None else RESOURCES[resource].write(amount)


def _scope(answer: Answer, resource: str) -> str:
    return answer.memory_unit if RESOURCES[resource].follows_memory_scope else ""


def print_all(answers: list[Answer], user: str | None) -> None:
    def cell(answer: Answer, resource: str, figure: str) -> str | None:
        written = _written(resource, getattr(answer.needs.get(resource, Need()), figure))
        return written and written + _scope(answer, resource)

    columns = []  # the heading, the resource and the field of its Need
    for name, resource in RESOURCES.items():
        if resource.optional and not any(name in answer.needs for answer in answers):
            continue
        columns.append((name.replace("_", " "), name, "estimate"))
        if resource.kill_status:
            columns.append((f"safe {name.removeprefix('run_')}", name, "safe"))
    counts = {"runs": "runs", "own runs": "user_runs"} if user else {"runs": "runs"}
    rows = [
        (
            answer.application,
            *(getattr(answer, field) for field in counts.values()),
            *(cell(answer, name, figure) for _, name, figure in columns),
        )
        for answer in sorted(answers, key=lambda answer: (-answer.user_runs, -answer.runs))
    ]
    print_table(("application", *counts, *(heading for heading, _, _ in columns)), rows)
    if any(None in row for row in rows):
        click.echo("\nA dash means that the log cannot tell. To see why, name the job with --application.")
