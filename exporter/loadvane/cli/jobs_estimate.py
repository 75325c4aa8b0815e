"""`loadvane jobs estimate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loadvane.cli.cluster_options import logs_or_cluster
from loadvane.cli.options import (
    MEMORY_LIMIT,
    RUN_TIME,
    SIZE,
    config_option,
    json_option,
    miss_rate_option,
    parsed,
    state_option,
)
from loadvane.cli.output import print_json
from loadvane.common.errors import InputError

if TYPE_CHECKING:
    from loadvane.jobs.sources.kubernetes import ClusterSettings

_COUNT = click.IntRange(1, 10**9)
_EXAMPLE = "Example: loadvane jobs estimate sacct.txt --application align"


def _parse_cpus(text: str) -> float:
    from loadvane.jobs.formats.values import cpus

    if not (amount := cpus(text)):
        raise ValueError("give a number above 0, like 4, 0.5 or 500m")
    return amount


def _parse_time(text: str) -> float | None:
    from loadvane.jobs.formats.values import moment_or_now

    return moment_or_now(text)


@click.command("estimate", epilog=_EXAMPLE)
@click.option(
    "--application", metavar="NAME", help="The job's name.  [default: that of --executable, or all in the logs]"
)
@click.option("--user", metavar="NAME", help="Who will run it.")
@click.option("--queue", metavar="NAME", help="Its queue or partition.")
@click.option("--argument", "arguments", metavar="TEXT", multiple=True, help="One of its arguments. Repeatable.")
@click.option("--input-size", type=SIZE, help="The size of its input.")
@click.option("--submit-time", type=parsed("time", _parse_time), help="When it is submitted: `now`, or a date.")
@click.option("--host", metavar="NAME", help="Scale the run time to this node's configured speed.")
@click.option("--tasks", type=_COUNT, metavar="N", help="Its tasks. With 1, its CPUs may be lowered.")
@click.option("--nodes", type=_COUNT, metavar="N", help="Its nodes.  [default: as in most recent runs]")
@click.option("--gpus", type=_COUNT, metavar="N", help="Its GPUs, on all nodes. Its CPUs are then never lowered.")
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
    type=click.Choice(["text", "sbatch", "nextflow", "snakemake", "kubernetes"]),
    default="text",
    help="What to print.",
)
@config_option
@state_option
@json_option
@logs_or_cluster
def command(
    logs: tuple[Path, ...],
    cluster: "ClusterSettings | None",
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
    from loadvane.cli import jobs_estimate_steps as steps
    from loadvane.cli.jobs_replay import learn_jobs, read_jobs
    from loadvane.jobs.advice import sbatch
    from loadvane.jobs.advice.advisor import Advisor
    from loadvane.jobs.advice.kubernetes import kubernetes_fields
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
    jobs = read_jobs(logs, cluster)
    estimator = learn_jobs(jobs, config_file, miss_rate)
    known = sorted({job.application for job in jobs})
    workflow = {"nextflow": nextflow_config, "snakemake": snakemake_profile}.get(form)
    if application is not None:
        asked = [application_name(as_logged(application))]
    else:
        asked = known if form != "text" else steps.families(known)
    arguments = steps.as_in_log(arguments, jobs, asked, state_dir)
    asked_jobs = [Job(application=name, arguments=arguments or None, **details) for name in asked]
    answers = Advisor(estimator, every_run=bool(workflow)).advise_each(asked_jobs)
    if executable:
        steps.guess_cpu(answers[0], executable)
    if application is not None and all(need.basis == "none" and not need.peak for need in answers[0].needs.values()):
        raise InputError(steps.nothing_known(answers[0], known))
    if as_json:
        print_json(answers if application is None else answers[0])
    elif workflow:
        click.echo(workflow(answers))
    elif form == "kubernetes":
        click.echo(kubernetes_fields(answers, steps.runs_of(asked, jobs)), nl=False)
    elif form == "sbatch":
        flags = sbatch.flags(answers[0], asked_jobs[0], steps.memory_flag(answers[0], asked_jobs[0], jobs, known))
        steps.print_flags(answers[0], flags, own_cpus=bool(details["cpus"]))
    elif application is None:
        steps.print_all(answers, details["user"])
    else:
        steps.print_one(answers[0], details["user"])
    if not as_json:
        steps.print_warnings(answers)
