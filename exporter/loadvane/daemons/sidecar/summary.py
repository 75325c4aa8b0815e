"""What is published about one application."""

import msgspec
import numpy as np

from loadvane.common.units import HOUR
from loadvane.jobs.advice import sbatch
from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.estimator.runs import RUN_TIME, Array
from loadvane.jobs.history.job_history import JobHistory
from loadvane.jobs.record import Job
from loadvane.jobs.resources import RESOURCES

RECENT_RUNS = 100
_COMPARED = "used", "upper", "requested"


class ResourceSummary(msgspec.Struct, gc=False):
    """The next run's needs, and how the bound and users' own requests did on recent runs."""

    estimate: float | None
    upper: float | None
    miss_ratio: float | None
    upper_waste: float | None
    request_waste: float | None
    safe: float | None = None
    reason: str = ""
    bounded: int = 0  # completed runs that had an upper bound
    missed: int = 0  # and that went above it
    unused_hours: float | None = None  # the mean of what a run requested and did not use, times its hours


class ApplicationSummary(msgspec.Struct):
    application: str
    runs: int
    resources: dict[str, ResourceSummary]
    memory_unit: str = ""
    sbatch: list[str] = []
    warnings: list[str] = []
    gpus: int | None = None
    recent_runs: int = 0
    killed: dict[str, int] = {}  # of those, by the resource that they ran out of


def summarise(history: JobHistory, applications: list[str]) -> list[ApplicationSummary]:
    answers = Advisor(history.estimator).advise_each([Job(application=name) for name in applications])
    return [_summary(answer, history) for answer in answers]


def _summary(answer: Answer, history: JobHistory) -> ApplicationSummary:
    name = answer.application
    recent = history.latest(name, RECENT_RUNS)
    outcomes = recent.outcomes[np.array([status == "completed" for status in recent.statuses], bool)]
    resources = {}
    for index, (resource, facts) in enumerate(RESOURCES.items()):
        # Without measured runs, an estimate comes from other applications, and is not published as this one's.
        if (need := answer.needs.get(resource)) and np.isfinite(recent.outcomes["used"][:, index]).any():
            used, upper, requested = (outcomes[field][:, index].astype(float) for field in _COMPARED)
            miss_ratio, upper_waste = _misses_and_waste(upper, used)
            unused = (requested - used).clip(0) * outcomes["used"][:, RUN_TIME] / HOUR
            unused = unused[np.isfinite(unused)] * (answer.memory_shares if facts.follows_memory_scope else 1)
            resources[resource] = ResourceSummary(
                *(need.estimate, need.upper, miss_ratio, upper_waste, _misses_and_waste(requested, used)[1]),
                safe=need.safe,
                reason=need.reason,
                bounded=int(np.isfinite([upper, used]).all(axis=0).sum()),
                missed=int((used > upper).sum()),
                unused_hours=float(unused.mean()) if len(unused) else None,
            )
    # The latest run's memory flag, if its log tells, since sbatch refuses a job whose script has the other.
    by_node = (stored.job for stored in history.latest_records(name, 1) if stored.job.memory_scope == "node")
    flags = sbatch.flags(answer, Job(application=name), next((job.requested_memory_scope for job in by_node), None))
    warnings = [*sbatch.left_out(answer, flags), *answer.warnings]
    kills = {resource: recent.statuses.count(facts.kill_status) for resource, facts in RESOURCES.items()}
    killed = {resource: count for resource, count in kills.items() if count}
    return ApplicationSummary(
        name, answer.runs, resources, answer.memory_unit, flags, warnings, answer.gpus, len(recent.statuses), killed
    )


def _misses_and_waste(bounds: Array, used: Array) -> tuple[float | None, float | None]:
    """The share of runs above their bound, and the bounds' excess over what was used."""
    known = np.isfinite(bounds) & np.isfinite(used)
    excess, total = (bounds - used)[known].astype(float), used[known].sum(dtype=float)
    return float((excess < 0).mean()) if len(excess) else None, float(excess.clip(0).sum() / total) if total else None
