"""Corrections to every record, whichever log it came from: workflow names, contradictions and kills."""

import math
import re

from loadvane.jobs.record import Job, Status, application_name, memory_shares

# Nextflow writes `_` for each space and colon of `WORKFLOW:PROCESS (tag)`, and cuts a long name short.
_TAGGED_TASK = re.compile(r"nf-(?P<name>[A-Za-z_]\w*?)_\((?P<tag>.*?)\)?", re.DOTALL)
# A process that runs once has no tag. Capitals tell it from a name such as `nf-core` that a person chose.
# For PBS, Nextflow drops the parentheses and keeps 15 characters, so such a name may hold a tag or half a process.
_ONLY_TASK = re.compile(r"nf-(?!.{12}$)(?P<name>[A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*)*)")
_SNAKEMAKE_JOB = re.compile(r"snakejob\.(?P<name>[\w-]+)\.(?:\d+|[0-9a-f-]{36})\.sh")  # a group's id is a UUID
# From Snakemake's LSF and Grid Engine plugins. The wildcards are the tag.
_PLUGIN_JOB = re.compile(r"Snakemake_(?:rule|group)_(?P<name>[\w-]+?)(?:(?::|___)(?P<tag>.+))?___\([0-9a-f-]{36}\)")
_SHAPES = (_TAGGED_TASK, _ONLY_TASK, _SNAKEMAKE_JOB, _PLUGIN_JOB)
_PREFIXES = ("nf-", "snakejob.", "Snakemake_")

_CLOCK_CHANGE = 3660  # seconds by which local times may be wrong: daylight saving time, and rounding
_ROUNDING = 2  # seconds by which a run time may be too short
_THREADS_PER_CPU = 4  # a scheduler may count a core with all its hardware threads as one CPU
_LARGEST_NODE_CPUS, _LARGEST_NODE_MEMORY = 1024, 64 * 2**40

# Nextflow has Slurm signal a task 30 s before its limit, and Slurm may do so 60 s earlier still.
_EARLY_SECONDS, _EARLY_SHARE = 90, 0.05
# Schedulers check limits only now and then, and give a job time to clean up.
_LATE_SECONDS, _LATE_SHARE = 300, 0.1
_NEARLY_FULL, _FAR_TOO_FULL = 0.97, 1.5  # shares of the memory limit


def normalise(job: Job, *, from_scheduler: bool = True) -> Job:
    """Changes the job in place and returns it. A second call changes nothing.

    `from_scheduler` says that `application` is a scheduler's job name.
    """
    job.application = application_name(job.application)
    if from_scheduler:
        name_by_process_or_rule(job)
    # Only the Standard Workload Format records memory per CPU. Its requests need not be limits, and its estimates
    # are better with the records as they are: see docs/job-logs.md.
    if job.memory_scope != "cpu":
        resolve_contradictions(job)
        recognise_kill(job)
    return job


def name_by_process_or_rule(job: Job) -> None:
    """Finds the process or rule in the name that Nextflow or Snakemake gave a scheduler's job."""
    if job.job_name is not None or not job.application.startswith(_PREFIXES):
        return
    for shape in _SHAPES:
        if match := shape.fullmatch(job.application):
            job.job_name, job.application = job.application, match["name"]
            if tag := match.groupdict().get("tag"):
                job.arguments = job.arguments or (tag,)
            return


def resolve_contradictions(job: Job) -> None:
    """A value that the rest of the record rules out is corrected from the record, or dropped."""
    if job.cpus and job.nodes and math.ceil(job.cpus) < job.nodes:
        job.cpus = None
    if job.run_time is not None and not _cpu_time_fits(job, job.run_time):
        job.cpu_time = None
    _resolve_times(job)
    on_one_node = job.memory_scope != "job" or job.nodes == 1 or job.host is not None
    if job.memory and job.memory > _LARGEST_NODE_MEMORY and on_one_node:
        job.memory = None


def _resolve_times(job: Job) -> None:
    """The start is never changed, because it identifies the run."""
    start, end, run_time = job.start_time, job.end_time, job.run_time
    if (latest := start or end) and job.submit_time and job.submit_time > latest:
        job.submit_time = None
    if not start or not end:
        return
    if end < start:
        job.end_time = None if run_time is None else start + run_time
    elif run_time and run_time > 2 * (end - start) > 0:
        # A run may be shorter than its dates say, after a suspension. It may also be somewhat longer: Nextflow notes
        # the start late. A run time that is too short gets jobs killed, so it is replaced only on strong evidence.
        since_submission = end - (job.submit_time or start)
        if run_time > since_submission + _CLOCK_CHANGE and _cpu_time_fits(job, end - start):
            job.run_time = end - start


def _cpu_time_fits(job: Job, run_time: float) -> bool:
    if not job.cpu_time or not job.cpus:
        return True
    most = math.ceil(job.cpus) * _THREADS_PER_CPU
    # Only Slurm records memory by node or task, and there `cpus` is an allocation. Elsewhere it is a
    # request, and a job may use every core of its nodes.
    if job.memory_scope == "job":
        most = max(most, _LARGEST_NODE_CPUS * (job.nodes or 1))
    return job.cpu_time <= most * (run_time + _ROUNDING)


def recognise_kill(job: Job) -> None:
    """A run that failed at a limit was killed for it. If it went far past the limit, nothing enforced that limit."""
    if job.status not in ("failed", "cancelled"):
        return
    if _ended_at_time_limit(job):
        job.status = "timeout"
    elif _ended_at_memory_limit(job):
        job.status = "out_of_memory"


def limit_that_killed(job: Job) -> Status:
    """For a log that says that a limit ended the job, but not which."""
    return "timeout" if _ended_at_time_limit(job) else "out_of_memory"


def _ended_at_time_limit(job: Job) -> bool:
    if not job.run_time or not (limit := job.requested_time):
        return False
    return -min(_EARLY_SECONDS, limit * _EARLY_SHARE) <= job.run_time - limit <= _LATE_SECONDS + limit * _LATE_SHARE


def _ended_at_memory_limit(job: Job) -> bool:
    if not job.memory or not job.requested_memory:
        return False
    shares = [memory_shares(job.memory_scope, job.cpus, job.tasks, job.nodes)]
    if job.memory_scope == "task":  # one large task may have filled its node alone
        shares.append(job.nodes or 1)
    # A scheduler that polls cancels a job above its limit. At the limit, a cancelled job may only hold page cache.
    least = 1 if job.status == "cancelled" else _NEARLY_FULL
    return any(least < job.memory * share / job.requested_memory <= _FAR_TOO_FULL for share in shares)
