"""`loadvane run`."""

import gc
import os
import sys
from pathlib import Path

import click

from loadvane.cli.options import FILE, state_option
from loadvane.cli.output import warn
from loadvane.common.errors import InputError
from loadvane.common.text import printable

_CANNOT_EXECUTE, _NOT_FOUND = 126, 127  # as in a shell


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="Example: loadvane run --log jobs.jsonl -- xz -9 reads.fastq",
)
@click.argument("words", metavar="-- COMMAND [ARGUMENT]...", nargs=-1, required=True)
@click.option(
    "--log", type=FILE, envvar="LOADVANE_LOG", show_envvar=True, help="The log.  [default: runs.jsonl in --state.dir]"
)
@click.option("--application", metavar="NAME", help="The name to log it under.  [default: the command's]")
@click.option("--samples", type=FILE, help="Also write a sample each second to this CSV file.")
@state_option
def command(
    words: tuple[str, ...], log: Path | None, application: str | None, samples: Path | None, state_dir: Path | None
) -> None:
    """Run COMMAND, measure its whole process tree, and append a job record to a log.

    Input, output, signals and the exit code pass through untouched. Arguments are logged only as keyed hashes.
    """
    gc.disable()  # collecting during the imports finds nothing, and delays every run
    from loadvane.common.state import default_state_dir
    from loadvane.jobs.measure.invocation import Invocation
    from loadvane.jobs.measure.output import SampleFile, append, check_appendable
    from loadvane.jobs.measure.signals import die_of
    from loadvane.jobs.measure.supervisor import supervise

    gc.freeze()
    gc.enable()
    state_dir = state_dir or default_state_dir()
    log = log or state_dir / "runs.jsonl"
    if samples and samples.resolve() == log.resolve():
        raise click.UsageError("--samples would overwrite the log: name another file")
    try:
        invocation = Invocation(words, application, state_dir)
    except OSError as error:
        raise InputError(f"{state_dir}: {error.strerror}: make it writable, or choose another --state.dir") from None
    if samples and invocation.uses(samples):
        raise click.UsageError("--samples would overwrite a file that the command uses: name another file")
    check_appendable(log)
    full_log_path = log.absolute()  # the command may remove the working folder
    on_sample = SampleFile(samples, warn).add if samples else None
    try:
        outcome = supervise(words, on_sample)
    except OSError as error:
        click.echo(f"Error: cannot run {printable(words[0])}: {error.strerror}", err=True)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_EXECUTE)

    try:
        append(log if log.exists() else full_log_path, invocation.record(outcome))
    except OSError as error:
        warn(f"{log}: {error.strerror}: this run was not logged")
    if outcome.exit_code < 0:
        die_of(-outcome.exit_code)
    os._exit(outcome.exit_code)  # all is written, and Python's own shutdown would add 10 ms to every run
