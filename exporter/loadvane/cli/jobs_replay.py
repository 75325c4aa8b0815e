"""Reading logs into an estimator. Slow to import, so a command imports it when it runs."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from loadvane.cli.output import progress, warn
from loadvane.common.errors import InputError
from loadvane.jobs.cache.learning import learn_cached
from loadvane.jobs.cache.records import read_cached
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.runs import in_order_of_ending
from loadvane.jobs.formats import Skipped
from loadvane.jobs.packed import PackedJob, pack
from loadvane.jobs.record import Job
from loadvane.jobs.settings import EstimateSettings, load_jobs_config

if TYPE_CHECKING:
    from loadvane.jobs.sources.kubernetes import ClusterSettings


def read_jobs(logs: tuple[Path, ...], cluster: "ClusterSettings | None" = None) -> list[PackedJob]:
    """In the order that they ended."""
    if cluster is None:
        return _read_logs(logs)
    from loadvane.jobs.sources.kubernetes import read_cluster

    jobs = [job.unpack() for job in _read_logs(logs)] if logs else []
    jobs += read_cluster(cluster, time.time(), warn)
    if not jobs:
        raise InputError("no finished Jobs in Prometheus: try a longer --history, or check --match")
    # A log that `jobs read` wrote may hold some of the same runs.
    return packed_in_order({job.identity() or place: job for place, job in enumerate(jobs)}.values())


def packed_in_order(jobs: Iterable[Job]) -> list[PackedJob]:
    return list(map(pack, in_order_of_ending(jobs)))


def _read_logs(logs: tuple[Path, ...]) -> list[PackedJob]:
    skipped = Skipped()
    jobs = read_cached(logs, skipped)
    for line in skipped.warnings():
        warn(line)
    if not jobs:
        raise InputError("no finished jobs: the log is empty, or its jobs are still waiting or running")
    if all(job.memory is None and job.unpack().memory_scope == "node" for job in jobs):
        warn("the log has no memory use: Slurm gives it only to sacct, as MaxRSS on the steps that -X leaves out")
    if 0 < max(job.memory or 0 for job in jobs) < 1 << 20:
        warn("no job used even 1 MiB: a bare number is bytes, so write 4096M, or name the column memory_mb")
    return jobs


def learn_jobs(jobs: list[PackedJob], config_file: Path | None, miss_rate: float | None) -> Estimator:
    """For advice, which needs no scores."""
    settings = _settings(config_file, miss_rate)
    with progress("Learning", len(jobs)) as advance:
        return learn_cached(jobs, settings, advance)


def new_estimator(config_file: Path | None, miss_rate: float | None) -> Estimator:
    return Estimator(_settings(config_file, miss_rate))


def _settings(config_file: Path | None, miss_rate: float | None) -> EstimateSettings:
    settings = load_jobs_config(config_file).estimates
    return msgspec.structs.replace(settings, miss_rate=miss_rate or settings.miss_rate)
