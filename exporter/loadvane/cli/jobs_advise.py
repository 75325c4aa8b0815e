"""`loadvane jobs advise`."""

import getpass
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import DURATION, FILE, SIZE, config_option, json_option, miss_rate_option
from loadvane.cli.output import print_json, print_table, warn
from loadvane.common.text import printable
from loadvane.common.units import DAY

if TYPE_CHECKING:
    from loadvane.jobs.advice.script import Script
    from loadvane.jobs.advice.script_advice import ScriptAdvice
    from loadvane.jobs.estimator.answer import Answer
    from loadvane.jobs.record import Job


@click.command("advise", epilog="Example: loadvane jobs advise align.sh --diff")
@click.argument("path", metavar="SCRIPT", type=FILE)
@click.argument("logs", metavar="[LOG]...", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--diff", is_flag=True, help="Show the change to the script.")
@click.option("--write", is_flag=True, help="Make the change.")
@click.option("--format", "form", type=click.Choice(["text", "sbatch"]), default="text", help="What to print.")
@click.option("--application", metavar="NAME", help="The job's name.  [default: its --job-name, or the file's name]")
@click.option("--user", metavar="NAME", help="Who will run it.  [default: you]")
@click.option("--input-size", type=SIZE, help="The size of its input, if the log has sizes.")
@click.option("--sidecar.url", "url", metavar="URL", help="Ask this `loadvane jobs serve` instead of logs or sacct.")
@click.option(
    "--since", type=DURATION, default="30d", show_default=True, help="How far back to ask sacct, if there is no LOG."
)
@miss_rate_option
@config_option
@json_option
def command(
    path: Path,
    logs: tuple[Path, ...],
    diff: bool,
    write: bool,
    form: str,
    application: str | None,
    user: str | None,
    input_size: float | None,
    url: str | None,
    since: float,
    miss_rate: float | None,
    config_file: Path | None,
    as_json: bool,
) -> None:
    """Say what an sbatch script should ask for, in its own flags, and why.

    The advice rests on earlier runs of the same job name: from LOG, from a sidecar, or else from sacct itself. A figure
    that cannot be vouched for is left as it is.
    """
    from loadvane.jobs.advice.script import Script
    from loadvane.jobs.advice.script_advice import advise_script, job_of, sampling_interval
    from loadvane.jobs.measure.invocation import as_logged
    from loadvane.jobs.record import application_name

    if diff + as_json + (form != "text") > 1:
        raise click.UsageError("give only one of --diff, --json and --format")
    if url and logs:
        raise click.UsageError("give either LOG or --sidecar.url")
    script = Script(path)
    job = job_of(script, application=application, user=as_logged(user or getpass.getuser()), input_size=input_size)
    job.application = application_name(as_logged(job.application))
    ask: Callable[[Job], Answer]
    if url:
        from loadvane.jobs.advice.sidecar_client import ask_sidecar

        ask = partial(ask_sidecar, url, miss_rate=miss_rate, sampling_interval=sampling_interval(script))
    else:
        from loadvane.cli.jobs_replay import learn_jobs, packed_in_order, read_jobs
        from loadvane.jobs.advice.advisor import Advisor
        from loadvane.jobs.sources.sacct import recent_jobs

        jobs = read_jobs(logs) if logs else packed_in_order(recent_jobs(user, since / DAY))
        ask = Advisor(learn_jobs(jobs, config_file, miss_rate), sampling_interval(script)).advise
    advice = advise_script(script, job, ask)
    for warning in advice.warnings:
        warn(warning)
    if as_json:
        print_json(advice)
    elif diff:
        click.echo(script.diff(advice.values()), nl=False)
        if not advice.values():
            click.echo("Nothing to change. Leave out --diff to see why.", err=True)
    elif form == "sbatch":
        if not advice.values():
            warn(f"nothing to change for `{advice.application}`: {advice.flags[0].reason}")
        click.echo(" ".join(f"--{flag}={value}" for flag, value in advice.values().items()))
    else:
        _print(script, advice, write)
    if write and advice.values():
        script.write(advice.values())


def _print(script: "Script", advice: "ScriptAdvice", write: bool) -> None:
    click.echo(printable(f"{script.path}: the job `{advice.application}`") + "\n")
    rows = [(f"--{one.flag}", one.now, one.advised or "keep", one.reason) for one in advice.flags]
    print_table(("flag", "now", "advised", "why"), rows, "<>><")
    if not advice.values():
        click.echo("\nNothing to change.")
    else:
        click.echo("\nThe script is changed." if write else "\n--diff shows the change, and --write makes it.")
