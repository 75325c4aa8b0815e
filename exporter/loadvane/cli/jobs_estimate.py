"""`loadvane jobs estimate`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loadvane.cli.jobs_replay import learn_jobs, miss_rate_option, read_jobs
from loadvane.cli.options import (
    MEMORY_LIMIT,
    RUN_TIME,
    SIZE,
    config_option,
    json_option,
    logs_argument,
    parsed,
    state_option,
)
from loadvane.cli.output import print_json, warn
from loadvane.common.errors import InputError

if TYPE_CHECKING:
    from loadvane.jobs.estimator.answer import Answer
    from loadvane.jobs.record import Job, MemoryFlag

_COUNT = click.IntRange(1, 10**9)
_EXAMPLE = "Example: loadvane jobs estimate sacct.txt --application align"


def _parse_cpus(text: str) -> float:
    from loadvane.jobs.formats.values import cpus

    if not (amount := cpus(text)):
        raise ValueError("give a number above 0, like 4, 0.5 or 500m")
    return amount


@click.command("estimate", epilog=_EXAMPLE)
@logs_argument
@click.option(
    "--application", metavar="NAME", help="The job's name.  [default: that of --executable, or all in the logs]"
)
@click.option("--user", metavar="NAME", help="Who will run it.")
@click.option("--queue", metavar="NAME", help="Its queue or partition.")
@click.option("--argument", "arguments", metavar="TEXT", multiple=True, help="One of its arguments. Repeatable.")
@click.option("--input-size", type=SIZE, help="The size of its input.")
@click.option("--host", metavar="NAME", help="Scale the run time to this node's configured speed.")
@click.option("--tasks", type=_COUNT, metavar="N", help="Its tasks. With 1, its CPUs may be lowered.")
@click.option("--nodes", type=_COUNT, metavar="N", help="Its nodes.  [default: as in most recent runs]")
@click.option(
    "--cpus", type=parsed("cpus", _parse_cpus), metavar="N", help="Your own CPUs (4, 0.5, 500m), which are kept."
)
@click.option("--time", "requested_time", type=RUN_TIME, help="Your own time limit, which is kept.")
@click.option(
    "--memory",
    "requested_memory",
    type=MEMORY_LIMIT,
    help="Your own memory for the whole job, which is kept.",
)
@click.option("--executable", metavar="FILE", help="Guess the CPU use from this file, if no run has measured it.")
@miss_rate_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "sbatch", "nextflow", "snakemake"]),
    default="text",
    help="What to print.",
)
@config_option
@state_option
@json_option
def command(
    logs: tuple[Path, ...],
    application: str | None,
    arguments: tuple[str, ...],
    executable: str | None,
    miss_rate: float | None,
    form: str,
    config_file: Path | None,
    state_dir: Path | None,
    as_json: bool,
    **details: Any,
) -> None:
    """Say what an application's next run will need: a best estimate, and a request that is safe.

    LOG is anything that `jobs read` takes. The more you say of the job, the tighter the request.
    """
    from loadvane.cli.jobs_estimate_output import print_all, print_flags, print_one, print_warnings
    from loadvane.jobs.advice import sbatch
    from loadvane.jobs.advice.advisor import Advisor
    from loadvane.jobs.advice.nextflow import nextflow_config
    from loadvane.jobs.advice.snakemake import snakemake_profile
    from loadvane.jobs.measure.invocation import as_logged
    from loadvane.jobs.record import Job, application_name

    if as_json and form != "text":
        raise click.UsageError("give either --json or --format")
    if application is None and executable:
        application = Path(executable).name
    if application is None and form == "sbatch":
        raise click.UsageError("--format sbatch is for one job: name it with --application")
    details = {name: as_logged(value) if isinstance(value, str) else value for name, value in details.items()}
    jobs = read_jobs(logs)
    estimator = learn_jobs(jobs, config_file, miss_rate)
    known = sorted({job.application for job in jobs})
    workflow = {"nextflow": nextflow_config, "snakemake": snakemake_profile}.get(form)
    if application is not None:
        asked = [application_name(as_logged(application))]
    else:
        asked = known if workflow else _families(known)
    arguments = _as_in_log(arguments, jobs, asked, state_dir)
    asked_jobs = [Job(application=name, arguments=arguments or None, **details) for name in asked]
    answers = Advisor(estimator, every_run=bool(workflow)).advise_each(asked_jobs)
    if executable:
        _guess_cpu(answers[0], executable)
    if application is not None and all(need.basis == "none" and not need.peak for need in answers[0].needs.values()):
        raise InputError(_nothing_known(answers[0], known))
    if as_json:
        print_json(answers if application is None else answers[0])
    elif workflow:
        click.echo(workflow(answers))
    elif form == "sbatch":
        flags = sbatch.flags(answers[0], asked_jobs[0], _memory_flag(answers[0], asked_jobs[0], jobs))
        print_flags(answers[0], flags, own_cpus=bool(details["cpus"]))
    elif application is None:
        print_all(answers)
    else:
        print_one(answers[0])
    if not as_json:
        print_warnings(answers)


def _families(names: list[str]) -> list[str]:
    """A family of one goes by that one's name."""
    from loadvane.jobs.families import family_of

    members = defaultdict(list)
    for name in names:
        members[family_of(name)].append(name)
    return [family if others else first for family, (first, *others) in members.items()]


def _memory_flag(answer: "Answer", asked: "Job", jobs: list["Job"]) -> "MemoryFlag | None":
    """That of the latest run, since sbatch refuses a job whose script has the other."""
    from loadvane.jobs import slurm_site
    from loadvane.jobs.families import family_of

    def closeness(job: "Job") -> tuple[bool, bool, float]:
        return job.application == asked.application, job.user == asked.user, job.end_time or 0

    family = family_of(asked.application)
    latest = max((job for job in jobs if family_of(job.application) == family), key=closeness, default=None)
    if latest is None or latest.memory_scope != "node" or "memory" not in answer.needs:
        return None
    return latest.requested_memory_scope or slurm_site.memory_request_scope(latest)


def _as_in_log(
    arguments: tuple[str, ...], jobs: list["Job"], names: list[str], state_dir: Path | None
) -> tuple[str, ...]:
    """`loadvane run` logs hashes, so only hashes can match them."""
    from loadvane.common.state import default_state_dir
    from loadvane.jobs.measure.invocation import KEY_FILE, as_logged, hashed

    asked = set(names)
    latest = next((job for job in reversed(jobs) if job.application in asked), jobs[-1])
    if not arguments or latest.user_time is None:
        return tuple(map(as_logged, arguments))
    state_dir = state_dir or default_state_dir()
    if not (state_dir / KEY_FILE).exists():
        raise InputError(f"{state_dir} has no {KEY_FILE} to match --argument with: give `loadvane run`'s --state.dir")
    return hashed(arguments, state_dir)


def _guess_cpu(answer: "Answer", executable: str) -> None:
    from loadvane.jobs.estimator.answer import Need

    need = answer.needs.get("cpu", Need())
    if need.basis == "application":
        return
    from loadvane.programs.guess import likely_cpu

    guess = likely_cpu(executable)
    if guess.cores is None:
        warn(guess.basis)
        return
    cores = guess.cores * (need.given or 1)
    answer.needs["cpu"] = Need(
        estimate=cores, given=need.given, request=need.given, basis="executable", explanation=guess.basis
    )


def _nothing_known(answer: "Answer", known: list[str]) -> str:
    from difflib import get_close_matches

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
