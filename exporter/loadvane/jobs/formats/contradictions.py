"""A figure that the rest of its record rules out is corrected from the record, or dropped."""

from loadvane.jobs.record import Job

_CLOCK_CHANGE = 3660  # seconds by which local times may be wrong: daylight saving time, and rounding
_ROUNDING = 2  # seconds by which a run time may be too short
_THREADS_PER_CPU = 4  # a scheduler may count a core with all its hardware threads as one CPU
_LARGEST_NODE_CPUS, _LARGEST_NODE_MEMORY = 1024, 64 * 2**40


def resolve_contradictions(job: Job) -> None:
    if job.cpus and job.nodes and job.cpus < job.nodes:
        job.cpus = None
    if job.run_time is not None and not _cpu_time_fits(job, job.run_time):
        job.cpu_time = None
    _resolve_times(job)
    if job.memory and job.memory > _LARGEST_NODE_MEMORY and _is_one_nodes_memory(job):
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
        # the start late. A run time that is too short gets jobs killed, so all else must speak against this one.
        since_submission = end - (job.submit_time or start)
        if run_time > since_submission + _CLOCK_CHANGE and _cpu_time_fits(job, end - start):
            job.run_time = end - start


def _cpu_time_fits(job: Job, run_time: float) -> bool:
    if not job.cpu_time or not job.cpus:
        return True
    most = job.cpus * _THREADS_PER_CPU
    # Only Slurm records memory by node or task, and there `cpus` is an allocation. Elsewhere it is a
    # request, and a job may use every core of its nodes.
    if job.memory_scope == "job":
        most = max(most, _LARGEST_NODE_CPUS * (job.nodes or 1))
    return job.cpu_time <= most * (run_time + _ROUNDING)


def _is_one_nodes_memory(job: Job) -> bool:
    return job.memory_scope != "job" or job.nodes == 1 or job.host is not None
