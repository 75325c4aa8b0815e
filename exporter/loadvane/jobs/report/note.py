"""A note to one user, which names the few changes that would save most."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from loadvane.common.text import counted, printable
from loadvane.common.units import human_cores, human_duration, human_size
from loadvane.jobs.estimator.answer import Answer
from loadvane.jobs.estimator.runs import ending
from loadvane.jobs.families import family_of
from loadvane.jobs.record import Job
from loadvane.jobs.report.ledger import UNITS, Ledger, Period
from loadvane.jobs.report.next_run import ONE_PROCESS, advise_again, advised
from loadvane.jobs.report.summary import CORES_WORTH, UsageReport, UsageRow, rows_by
from loadvane.jobs.report.usage import held, measured
from loadvane.jobs.settings import EstimateSettings

HOURS = {"core": "core-hours", "gib": "GiB-hours", "gpu": "GPU-hours"}
_CANDIDATES, _NAMED = 20, 3  # applications
_WORTH_NAMING = 0.01  # of all that the user held
_MOSTLY_IDLE, _WORTH_A_CUT = 0.5, 0.75


class _Suggestion(NamedTuple):
    text: str
    hours: float  # that it would have saved
    unit: str

    def worth(self) -> float:
        return self.hours * CORES_WORTH[self.unit]


def write_hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 10 or not hours else f"{hours:.2g}" if hours >= 0.01 else "<0.01"


def write_note(
    user: str, report: UsageReport, ledger: Ledger, period: Period, history: Sequence[Job], settings: EstimateSettings
) -> str:
    """`ledger` and `history` have this user's jobs alone, and `history` is in the order of their ends."""
    runs = defaultdict(list)
    for job in history:
        if (end := ending(job)) is None or (end >= period.since and (job.start_time or end) < period.until):
            runs[family_of(job.application)].append(job)
    rows = sorted(rows_by(ledger, "family", period), key=lambda row: -row.worth("idle_") - row.worth("lost_"))
    rows = [row for row in rows if row.name in runs][:_CANDIDATES]
    answers = advise_again(history, [runs[row.name][-1] for row in rows], settings)
    changes = []
    for row, answer in zip(rows, answers, strict=True):
        found = _suggestions(row, runs[row.name], answer, ledger.measured_gpus.include)
        if worthwhile := [one for one in found if one.worth() > _WORTH_NAMING * report.total.worth()]:
            changes.append((row, sorted(worthwhile, key=_Suggestion.worth, reverse=True)))
    changes = sorted(changes, key=lambda change: -sum(map(_Suggestion.worth, change[1])))[:_NAMED]

    parts = [printable(f"Hello {user},"), _overview(report)]
    if not changes:
        return "\n\n".join([*parts, "We have no change to suggest. Thank you!"]) + "\n"
    parts.append("Requests that fit get your results sooner, and leave room for others. These would help most:")
    for number, (row, suggestions) in enumerate(changes, 1):
        names = {job.application for job in runs[row.name]}
        title = printable(f"{number}. {row.name if len(names) > 1 else names.pop()} ({counted(row.jobs, 'job')})")
        parts.append("\n".join([title, *(f"   - {one.text}" for one in suggestions)]))
    parts.append("You know your jobs best: if the next ones will be larger, keep what they need. Thank you!")
    return "\n\n".join(parts) + "\n"


def _overview(report: UsageReport) -> str:
    total = report.total
    when = ""
    if report.since and report.until:  # a period that ends at midnight has nothing of the new day
        first, last = map(datetime.fromtimestamp, (report.since, max(report.until - 1, report.since)))
        when = f" from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
    sentences = [f"Here is a summary of your {counted(total.jobs, 'job')}{when}."]
    for unit in UNITS:
        if hours := total.hours(unit):
            sentence = f"{'It' if total.jobs == 1 else 'They'} held {write_hours(hours)} {HOURS[unit]}"
            if (idle := total.idle_share(unit)) is not None:
                partly = total.hours(unit, "unknown_") > 0.01 * hours
                sentence += f", and used {1 - idle:.0%} of {'those that were measured' if partly else 'them'}"
            sentences.append(f"{sentence}.")
    return " ".join(sentences)


def _suggestions(
    row: UsageRow, runs: list[Job], answer: Answer, measures_gpus: Callable[[Job], bool]
) -> Iterator[_Suggestion]:
    """For one application. What its latest run has already put right is left out."""
    latest = runs[-1]
    cpus, memory, gpus = held(latest)
    (safe_cpus, cpu_reason), (safe_memory, memory_reason) = advised(answer, "cpu"), advised(answer, "memory")

    if cpus and safe_cpus and safe_cpus <= _WORTH_A_CUT * cpus:
        text = f"Ask for {human_cores(safe_cpus)} instead of {cpus:g}, {ONE_PROCESS}: {cpu_reason}."
        yield _cut(text, row, runs, "core", safe_cpus)
    elif not gpus and (idle := row.idle_share("core") or 0) > _MOSTLY_IDLE and _is_mostly_idle(latest):
        text = f"It kept {1 - idle:.0%} of its cores busy, so a trial on fewer may be as fast."
        yield _idle(text, row, "core")

    if memory and safe_memory and safe_memory <= _WORTH_A_CUT * memory:
        each = " in all" if answer.memory_shares > 1 else ""
        text = f"Ask for {human_size(safe_memory)} of memory{each} instead of {human_size(memory)}: {memory_reason}."
        yield _cut(text, row, runs, "gib", safe_memory)

    if gpus and measures_gpus(latest) and (row.idle_share("gpu") or 0) > 1 - _WORTH_A_CUT:
        yield from _for_gpus(row, [job for job in runs if job.gpus == gpus and job.gpu_time is not None], gpus)

    for status, limit, own, safe, write in (
        ("timeout", "time limit", latest.requested_time, advised(answer, "run_time")[0], human_duration),
        ("out_of_memory", "memory limit", max(memory or 0, latest.requested_memory or 0), safe_memory, human_size),
    ):
        if own and safe and safe > own and (killed := [job for job in runs if job.status == status]):
            unit = "gpu" if gpus else "core"
            lost = row.hours(unit) * _share_of(killed, runs, unit)
            text = f"Raise its {limit} from {write(own)} to {write(safe)}: {counted(len(killed), 'job')} hit that limit"
            yield _Suggestion(f"{text}, which cost {write_hours(lost)} {HOURS[unit]}.", lost, unit)


def _is_mostly_idle(job: Job) -> bool:
    busy = measured(job)[0]
    return (job.cpus or 0) > 1 and (busy is None or busy < (1 - _MOSTLY_IDLE) * (job.cpus or 0))


def _for_gpus(row: UsageRow, runs: list[Job], gpus: float) -> Iterator[_Suggestion]:
    """These are things to try and not requests, since a job may need its GPUs for their memory."""
    if not runs:
        return
    busiest = max(job.per_second(job.gpu_time) or 0 for job in runs)
    if not any(job.gpu_time or job.gpu_memory for job in runs):
        text = f"It held {counted(gpus, 'GPU')} and used none. Check that it finds them, or run it without."
    elif (enough := max(math.ceil(busiest), 1)) < gpus:
        most = max(job.gpu_memory or 0 for job in runs)
        fits = f", if its {human_size(most)} of GPU memory fit" if most else ""
        text = f"It held {gpus:g} GPUs and kept up to {busiest:.1f} busy, so try it on {enough}{fits}."
    else:
        text = f"It kept its GPUs {1 - (row.idle_share('gpu') or 0):.0%} busy at most, so they may be waiting for data."
    yield _idle(text, row, "gpu")


def _cut(text: str, row: UsageRow, runs: list[Job], unit: str, safe: float) -> _Suggestion:
    index = UNITS.index(unit)
    above = sum(max((held(job)[index] or 0) - safe, 0) * (job.run_time or 0) for job in runs)
    hours = row.hours(unit) * above / (_seconds_held(runs, unit) or math.inf)
    return _Suggestion(f"{text} That would have freed {write_hours(hours)} {HOURS[unit]}.", hours, unit)


def _idle(text: str, row: UsageRow, unit: str) -> _Suggestion:
    hours = row.hours(unit, "idle_")
    return _Suggestion(f"{text} {write_hours(hours)} {HOURS[unit]} were idle.", hours, unit)


def _share_of(some: list[Job], runs: list[Job], unit: str) -> float:
    """A share carries over to the row's hours, which also cover the runs that were too old to keep."""
    return _seconds_held(some, unit) / (_seconds_held(runs, unit) or math.inf)


def _seconds_held(runs: list[Job], unit: str) -> float:
    return sum((held(job)[UNITS.index(unit)] or 0) * (job.run_time or 0) for job in runs)
