"""A run that failed at one of its limits was killed for it, whatever its exit status.

A run that went far past a limit shows that nothing enforced the limit, so it ended for another reason.
"""

from loadvane.jobs.estimator.runs import memory_shares
from loadvane.jobs.record import Job, Status

# Nextflow has Slurm signal a task 30 s before its limit, and Slurm may do so 60 s earlier still.
_EARLY_SECONDS, _EARLY_SHARE = 90, 0.05
# Schedulers check limits only now and then, and give a job time to clean up.
_LATE_SECONDS, _LATE_SHARE = 300, 0.1
_NEARLY_FULL, _FAR_TOO_FULL = 0.97, 1.5  # shares of the memory limit


def recognise_kill(job: Job) -> None:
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
