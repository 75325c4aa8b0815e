"""What a replay shows: each job's predictions, and what right-sized requests would have saved."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

import msgspec
import numpy as np

from loadvane.common.text import csv_text, printable
from loadvane.common.units import GIB, HOUR
from loadvane.jobs.advice.rules import cpus_for
from loadvane.jobs.estimator.estimator import Estimator, Replay
from loadvane.jobs.estimator.runs import CPU, MEMORY, RUN_TIME, Array
from loadvane.jobs.record import Job, memory_shares
from loadvane.jobs.resources import RESOURCES, RUNS_SCRIPT, resource_facts
from loadvane.jobs.settings import METHODS, Method
from loadvane.pages import render_page

_ERROR_FIELDS = "resource", "method", "jobs", "absolute_error", "relative_error", "share_too_high", "share_too_low"
_PLOTTED_APPLICATIONS, _PLOTTED_RUNS = 12, 100  # applications by saved memory, and as many by saved CPU time


class Saving(msgspec.Struct):
    """Over the completed runs that had both a request and an upper bound. A saving may be negative."""

    application: str
    runs: int
    requested_hours: float
    saved_hours: float  # of time limits
    requested_memory_gib_hours: float
    saved_memory_gib_hours: float
    killed: int  # runs that fitted their own request, but not ours
    requested_core_hours: float  # CPUs times run time
    saved_core_hours: float
    requested_limit_core_hours: float  # CPUs times time limit, which is the room that the scheduler must find
    saved_limit_core_hours: float


class JobBacktestReport(msgspec.Struct):
    jobs: int
    miss_rate: float
    errors: list[dict[str, Any]]  # all methods, on the jobs that meet the paper's rules
    every_job: list[dict[str, Any]]  # `auto`, on every job that it answered
    bounds: list[dict[str, Any]]
    savings: list[Saving]


def report(estimator: Estimator, replay: Replay, methods: Sequence[Method]) -> JobBacktestReport:
    scores = estimator.scores
    return JobBacktestReport(
        jobs=len(replay.jobs),
        miss_rate=estimator.settings.miss_rate,
        errors=_fields((score for score in scores.errors() if score.method in methods), _ERROR_FIELDS),
        every_job=_fields(scores.errors(every_job=True) if "auto" in methods else [], _ERROR_FIELDS),
        bounds=_fields(scores.bounds(), ("resource", "source", "jobs", "miss_rate", "waste")),
        savings=savings(replay),
    )


def _fields(scores: Iterable[object], names: Sequence[str]) -> list[dict[str, Any]]:
    return [{name: getattr(score, name) for name in names} for score in scores]


def savings(replay: Replay) -> list[Saving]:
    """From cutting each request down to ours, by application. A run that this kills is run again with its own."""
    names: dict[str, int] = {}
    application = np.array([names.setdefault(job.application, len(names)) for job in replay.jobs], np.intp)
    completed = np.array([job.status == "completed" for job in replay.jobs], bool)
    shares = np.array([memory_shares(job.memory_scope, job.cpus, job.tasks, job.nodes) for job in replay.jobs])
    used, requested, upper = (amounts[:, : CPU + 1] for amounts in (replay.used, replay.requested, replay.upper))
    counted = completed[:, None] & ~np.isnan(used + requested + upper)
    ours = np.where(counted, np.minimum(upper, requested), np.nan_to_num(requested))
    own, seconds = np.nan_to_num(requested), np.nan_to_num(used[:, RUN_TIME])

    # Fewer CPUs than a run kept busy make it take longer.
    may_cut = counted[:, CPU] & np.array(list(map(_cpus_may_be_cut, replay.jobs)), bool)
    ours[:, CPU] = np.where(may_cut, cpus_for(upper[:, CPU], own[:, CPU]), own[:, CPU])
    cut = ours[:, CPU] < own[:, CPU]
    slower = seconds * np.where(cut, np.clip(used[:, CPU], ours[:, CPU], own[:, CPU]) / np.fmax(ours[:, CPU], 1), 1)
    out_of_time = counted[:, RUN_TIME] & (slower > ours[:, RUN_TIME]) & (seconds <= own[:, RUN_TIME])
    out_of_memory = counted[:, MEMORY] & (used[:, MEMORY] > ours[:, MEMORY]) & (used[:, MEMORY] <= own[:, MEMORY])
    killed = out_of_time | out_of_memory
    first_try = np.where(out_of_time, ours[:, RUN_TIME], slower)
    # On Kubernetes, a container holds only its request, which may be far below its limit.
    held = np.fmin(own[:, MEMORY], np.array([job.allocated_memory or np.nan for job in replay.jobs]) / shares)

    def asked_and_saved(before: Array, after: Array, known: Array) -> tuple[Array, Array]:
        return before * known / HOUR, (before * ~killed - after) * known / HOUR

    runs = counted.any(axis=1)
    columns = (
        runs,
        *asked_and_saved(own[:, RUN_TIME], ours[:, RUN_TIME], counted[:, RUN_TIME]),
        *asked_and_saved(held * seconds, np.minimum(ours[:, MEMORY], held) * first_try, runs * shares / GIB),
        killed,
        *asked_and_saved(own[:, CPU] * seconds, ours[:, CPU] * first_try, runs),
        *asked_and_saved(own[:, RUN_TIME] * own[:, CPU], ours[:, RUN_TIME] * ours[:, CPU], counted[:, RUN_TIME]),
    )
    totals = (np.bincount(application, column, len(names)).tolist() for column in columns)
    found = [
        Saving(name, int(count), hours, saved_hours, memory, saved_memory, int(kills), *cores)
        for name, count, hours, saved_hours, memory, saved_memory, kills, *cores in zip(names, *totals, strict=True)
        if count
    ]
    return sorted(found, key=lambda one: (-one.saved_core_hours, -one.saved_memory_gib_hours, -one.saved_hours))


def _cpus_may_be_cut(job: Job) -> bool:
    """As in advice: GPUs, tasks and steps may count on every CPU."""
    return not (job.gpus or job.parallel_steps or (job.tasks or 1) > 1 or (job.nodes or 1) > 1)


def write_predictions(file: TextIO, replay: Replay, methods: Sequence[Method]) -> None:
    """A row for each estimate that was made. Only `auto` has an upper bound."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(("job_id", "resource", "method", "estimate", "upper"))
    safe_ids = [csv_text(printable(job.job_id or "")) for job in replay.jobs]
    for index, resource in enumerate(RESOURCES):
        for method in methods:
            estimates = replay.estimates[:, index, METHODS.index(method)]
            rows = np.flatnonzero(~np.isnan(estimates))
            made = zip(rows.tolist(), estimates[rows].tolist(), replay.upper[rows, index].tolist(), strict=True)
            writer.writerows(
                (safe_ids[row], resource, method, f"{estimate:.12g}", f"{upper:.12g}" if method == "auto" else "")
                for row, estimate, upper in made
            )


def backtest_page(title: str, report: JobBacktestReport, replay: Replay) -> str:
    rows: dict[str, list[int]] = {}
    for row, job in enumerate(replay.jobs):
        if job.status == "completed":
            rows.setdefault(job.application, []).append(row)
    by_memory = sorted(report.savings, key=lambda one: -one.saved_memory_gib_hours)
    savers = [one.application for ranked in (by_memory, report.savings) for one in ranked[:_PLOTTED_APPLICATIONS]]
    names = dict.fromkeys(savers or sorted(rows, key=lambda name: -len(rows[name]))[:_PLOTTED_APPLICATIONS])
    amounts = {"used": replay.used, "estimate": replay.chosen, "upper": replay.upper, "requested": replay.requested}
    plots = [
        {"application": name, "runs": len(rows[name]), "memory_scope": replay.jobs[rows[name][-1]].memory_scope}
        | {kind: np.round(values[rows[name][-_PLOTTED_RUNS:]].T, 2).tolist() for kind, values in amounts.items()}
        for name in names
    ]
    killed = sum(job.status in ("timeout", "out_of_memory") for job in replay.jobs)
    data = {"report": report, "killed": killed, "plots": plots, "resources": resource_facts()}
    return render_page(title, [RUNS_SCRIPT, Path(__file__).with_name("backtest_page.js")], data)
