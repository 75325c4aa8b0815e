"""What `jobs estimate` and `jobs backtest` share: reading logs into an estimator, and writing amounts."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from loadvane.cli.options import parsed
from loadvane.cli.output import progress, warn
from loadvane.common.errors import InputError
from loadvane.common.units import parse_share

if TYPE_CHECKING:
    from loadvane.jobs.estimator.estimator import Estimator
    from loadvane.jobs.record import Job


def _parse_miss_rate(text: str) -> float:
    from loadvane.jobs.settings import HIGHEST_MISS_RATE, LOWEST_MISS_RATE

    rate = parse_share(text)
    if not LOWEST_MISS_RATE <= rate <= HIGHEST_MISS_RATE:
        raise ValueError(f"give a share from {LOWEST_MISS_RATE:.1%} to {HIGHEST_MISS_RATE:.0%}, like 1% or 0.01")
    return rate


miss_rate_option = click.option(
    "--miss-rate",
    type=parsed("share", _parse_miss_rate),
    help="The share of jobs that may exceed the safe request.  [default: 5%]",
)


def read_jobs(logs: tuple[Path, ...]) -> list["Job"]:
    from loadvane.jobs.formats import Skipped
    from loadvane.jobs.formats.ordered import read_in_order

    skipped = Skipped()
    jobs = read_in_order(logs, skipped)
    for line in skipped.warnings():
        warn(line)
    if not jobs:
        raise InputError("no finished jobs: the log is empty, or its jobs are still waiting or running")
    if all(job.memory is None and job.memory_scope == "node" for job in jobs):
        warn("the log has no memory use: Slurm gives it only to sacct, as MaxRSS on the steps that -X leaves out")
    if 0 < max(job.memory or 0 for job in jobs) < 1 << 20:
        warn("no job used even 1 MiB: a bare number is bytes, so write 4096M, or name the column memory_mb")
    return jobs


def learn_jobs(jobs: list["Job"], config_file: Path | None, miss_rate: float | None) -> "Estimator":
    """For advice, which needs no scores."""
    estimator = new_estimator(config_file, miss_rate)
    with progress("Learning", len(jobs)) as advance:
        estimator.learn_unscored(jobs, advance)
    return estimator


def new_estimator(config_file: Path | None, miss_rate: float | None) -> "Estimator":
    import msgspec

    from loadvane.jobs.estimator.estimator import Estimator
    from loadvane.jobs.settings import load_jobs_config

    settings = load_jobs_config(config_file).estimates
    return Estimator(msgspec.structs.replace(settings, miss_rate=miss_rate or settings.miss_rate))


def human_amount(resource: str, amount: float | None) -> str | None:
    from loadvane.jobs.resources import RESOURCES

    return None if amount is None else RESOURCES[resource].write(amount)
