"""The sidecar's metrics."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import nan
from operator import attrgetter
from typing import Any

from loadvane.daemons.sidecar.summary import ApplicationSummary
from loadvane.jobs.estimator.scores import BoundScore, ErrorScore, ScoreTotals
from loadvane.jobs.history.fill_ins import FillIns
from loadvane.jobs.sources.source import JobSource
from loadvane.prometheus.exposition import Family, Labels

MetricTable = Mapping[str, tuple[str, str]]  # a metric's name: the attribute that it shows, and its help

_UNITS = "in seconds, bytes, cores or GPUs"
_PER_APPLICATION: MetricTable = {
    "loadvane_job_estimate": ("estimate", f"What the application's next run will most likely use, {_UNITS}."),
    "loadvane_job_upper": ("upper", f"An upper bound for the application's next run, {_UNITS}."),
    "loadvane_job_recent_miss_ratio": (
        "miss_ratio",
        "Of the completed runs among its last 100, the share that exceeded the upper bound. Killed runs do not count.",
    ),
    "loadvane_job_recent_upper_waste_ratio": (
        "upper_waste",
        "The upper bound's excess over use, in its last 100 runs.",
    ),
    "loadvane_job_recent_request_waste_ratio": (
        "request_waste",
        "Users' requests' excess over use, in its last 100 runs.",
    ),
}
_ERROR_COUNTERS: MetricTable = {
    "loadvane_jobs_scored_total": ("jobs", "Jobs on which all methods were scored."),
    "loadvane_job_used_total": ("used_sum", f"What the scored jobs used, {_UNITS}."),
    "loadvane_job_absolute_error_total": ("error_sum", f"The sum of the estimates' absolute errors, {_UNITS}."),
    "loadvane_job_overestimates_total": ("too_high", "Estimates that were too high."),
    "loadvane_job_underestimates_total": ("too_low", "Estimates that were too low."),
}
_ERRORS: MetricTable = {
    "loadvane_job_mean_absolute_error": ("absolute_error", f"The mean absolute error so far, {_UNITS}."),
    "loadvane_job_relative_error": ("relative_error", "The mean absolute error over the mean use."),
    "loadvane_job_overestimate_ratio": ("share_too_high", "The share of estimates that were too high."),
    "loadvane_job_underestimate_ratio": ("share_too_low", "The share of estimates that were too low."),
}
_BOUND_COUNTERS: MetricTable = {
    "loadvane_job_bounds_scored_total": ("jobs", "Successful jobs that had an upper bound at their submission."),
    "loadvane_job_bound_misses_total": ("missed", "Jobs that exceeded their upper bound."),
    "loadvane_job_bound_excess_total": ("excess_sum", f"The upper bounds' excess over use, {_UNITS}."),
}
_BOUNDS: MetricTable = {
    "loadvane_job_bound_miss_ratio": ("miss_rate", "The share of jobs that exceeded their upper bound."),
    "loadvane_job_bound_waste_ratio": ("waste", "The upper bounds' excess, over what was used."),
}
_REQUESTS: MetricTable = {
    "loadvane_job_request_waste_ratio": ("waste", "Users' own requests' excess, over what was used.")
}
_FILL_INS: MetricTable = {
    "loadvane_jobs_filled_in_total": ("jobs", "Finished jobs whose request job_submit.lua had filled in."),
    "loadvane_jobs_killed_after_fill_in_total": ("killed", "Jobs that were killed at a limit that it had filled in."),
}
_RUNS: MetricTable = {
    "loadvane_job_runs": ("runs", "The application's runs in the history."),
    "loadvane_job_gpus": ("gpus", "The most GPUs that its recent runs held."),
}
_TOTALS: MetricTable = {
    "loadvane_job_bound_target_miss_ratio": ("miss_rate", "The share of jobs that an upper bound is meant to miss."),
    "loadvane_job_history_jobs": ("jobs", "Jobs in the history."),
    "loadvane_job_applications": ("published", "Applications that have series."),
    "loadvane_job_applications_dropped": ("dropped", "Active applications that have no series, because of the cap."),
}
_READING: MetricTable = {
    "loadvane_job_log_up": ("up", "Whether the last attempt to read the log worked."),
    "loadvane_job_log_last_success_timestamp_seconds": ("last_success", "When the log was last read without error."),
    "loadvane_job_log_last_job_timestamp_seconds": ("last_job", "When the log last gave a new job."),
    "loadvane_job_log_jobs_total": ("jobs", "New jobs read from the log."),
    "loadvane_job_log_duplicates_total": ("duplicates", "Jobs read that were known already, or too old to keep."),
    "loadvane_job_log_skipped_total": ("skipped", "Records and files that could not be read."),
}


@dataclass(frozen=True)
class HistorySnapshot:
    """All that is published from the history."""

    applications: Sequence[ApplicationSummary]
    dropped: int
    jobs: int
    miss_rate: float
    errors: Sequence[ErrorScore]
    bounds: Sequence[BoundScore]
    fill_ins: Sequence[FillIns] = ()

    @property
    def published(self) -> int:
        return len(self.applications)


def health_families(sources: Sequence[JobSource], history_up: Callable[[], bool]) -> list[Family[Any]]:
    history = Family[None]("loadvane_job_history_up", "Whether the history can be written.", lambda _: history_up())
    return [*_families(_READING, [({"log": source.name}, source) for source in sources]), history]


def history_families(snapshot: HistorySnapshot, counters: ScoreTotals) -> list[Family[None]]:
    applications = sorted(snapshot.applications, key=attrgetter("application"))
    figures = [
        ({"application": summary.application, "resource": resource}, one)
        for summary in applications
        for resource, one in summary.resources.items()
    ]
    users = [score for score in snapshot.bounds if score.source == "user"]
    return [
        *_families(_PER_APPLICATION, figures),
        *_families(_RUNS, [({"application": summary.application}, summary) for summary in applications]),
        *_families(_ERROR_COUNTERS, _by_method(counters.errors())),
        *_families(_ERRORS, _by_method(snapshot.errors)),
        *_families(_BOUND_COUNTERS, _ours(counters.bounds())),
        *_families(_BOUNDS, _ours(snapshot.bounds)),
        *_families(_REQUESTS, [({"resource": score.resource}, score) for score in users]),
        *_families(_FILL_INS, [({"resource": one.resource}, one) for one in snapshot.fill_ins]),
        *_families(_TOTALS, [({}, snapshot)]),
    ]


def _by_method(scores: Iterable[ErrorScore]) -> list[tuple[Labels, object]]:
    return [({"method": score.method, "resource": score.resource}, score) for score in scores]


def _ours(scores: Iterable[BoundScore]) -> list[tuple[Labels, object]]:
    return [({"method": "auto", "resource": score.resource}, score) for score in scores if score.source == "auto"]


def _families(table: MetricTable, series: Sequence[tuple[Labels, object]]) -> list[Family[None]]:
    labels = [labels for labels, _ in series]

    def reader(attribute: str) -> Callable[[None], list[float]]:
        return lambda _: [nan if (value := getattr(item, attribute)) is None else value for _, item in series]

    return [Family(name, text, reader(attribute), labels) for name, (attribute, text) in table.items()]
