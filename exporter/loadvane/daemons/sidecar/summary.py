"""What is published about one application."""

import msgspec
import numpy as np

from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.estimator.runs import Array
from loadvane.jobs.history.job_history import JobHistory, RecentRuns
from loadvane.jobs.record import Job
from loadvane.jobs.resources import RESOURCES

RECENT_RUNS = 100


class ResourceSummary(msgspec.Struct, gc=False):
    """The next run's needs, and how the bound and users' own requests did on recent runs."""

    estimate: float | None
    upper: float | None
    miss_ratio: float | None
    upper_waste: float | None
    request_waste: float | None
    safe: float | None = None
    reason: str = ""


class ApplicationSummary(msgspec.Struct):
    application: str
    runs: int
    resources: dict[str, ResourceSummary]
    memory_unit: str = ""
    sbatch: list[str] = []
    warnings: list[str] = []
    gpus: int | None = None


def summarise(history: JobHistory, applications: list[str]) -> list[ApplicationSummary]:
    answers = Advisor(history.estimator).advise_each([Job(application=name) for name in applications])
    return [_summary(answer, history.latest(answer.application, RECENT_RUNS)) for answer in answers]


def _summary(answer: Answer, recent: RecentRuns) -> ApplicationSummary:
    outcomes = recent.outcomes[np.array([status == "completed" for status in recent.statuses], bool)]
    resources = {}
    for index, resource in enumerate(RESOURCES):
        # Without measured runs, an estimate comes from other applications, and is not published as this one's.
        if (need := answer.needs.get(resource)) and np.isfinite(recent.outcomes["used"][:, index]).any():
            used, upper, requested = (outcomes[field][:, index] for field in ("used", "upper", "requested"))
            miss_ratio, upper_waste = _misses_and_waste(upper, used)
            record = miss_ratio, upper_waste, _misses_and_waste(requested, used)[1]
            resources[resource] = ResourceSummary(need.estimate, need.upper, *record, need.safe, need.reason)
    return ApplicationSummary(
        answer.application, answer.runs, resources, answer.memory_unit, answer.sbatch, answer.warnings, answer.gpus
    )


def _misses_and_waste(bounds: Array, used: Array) -> tuple[float | None, float | None]:
    """The share of runs above their bound, and the bounds' excess over what was used."""
    known = np.isfinite(bounds) & np.isfinite(used)
    excess, total = (bounds - used)[known].astype(float), used[known].sum(dtype=float)
    return float((excess < 0).mean()) if len(excess) else None, float(excess.clip(0).sum() / total) if total else None
