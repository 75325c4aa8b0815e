"""The checks that every record passes, whichever log it came from."""

from loadvane.jobs.formats.contradictions import resolve_contradictions
from loadvane.jobs.formats.kills import recognise_kill
from loadvane.jobs.formats.workflow_names import name_by_process_or_rule
from loadvane.jobs.record import Job, application_name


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
