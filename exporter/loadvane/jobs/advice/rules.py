"""The rules that a request obeys, whatever the model says. docs/job-advice.md gives the reason for each.

The model's bound only chooses a figure between two that the runs themselves set: a little above the largest of the
latest runs, and a ceiling that comes down as runs accumulate.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loadvane.common.units import human_duration, human_size
from loadvane.jobs.advice import sizes
from loadvane.jobs.advice.limits import amounts_of, checkpoints, kills_in, ran_through, sufficient_limit
from loadvane.jobs.advice.precedents import ENOUGH, Precedents, with_their_arrays
from loadvane.jobs.estimator.answer import SizeLine
from loadvane.jobs.estimator.runs import COMPLETED, CPU, MEMORY, OUT_OF_MEMORY, RUN_TIME, SCOPES, TIMEOUT, Array

MIB = 2**20
# Below these, a job's start-up and the scheduler's own sampling matter more than the job.
LEAST_SECONDS, LEAST_BYTES = 300, 128 * MIB
LEAST_SAMPLES = 5  # of a run's memory, for it to count as measured
_MARGIN = 1.1
# The ceiling is this far above the margin, over the square root of the runs. Time varies more, and costs less.
_ROOM = {RUN_TIME: 4.0, MEMORY: 1.2}
_BUSY_MARGIN, _BUSY_SLACK = 1.25, 0.25  # a job that keeps one core busy is a job of one core
_WORTH_A_CUT = 0.75  # of the CPUs
_NODE, _TASK, _PER_CPU = map(SCOPES.index, ("node", "task", "cpu"))


@dataclass(frozen=True)
class Case:
    """One job to advise. Times are those of a node of speed 1, and memory is in the job's scope."""

    job: Array  # one row of runs. Its CPUs, tasks and nodes are 0 unless they were asked for.
    past: Precedents
    miss_rate: float
    sampling_interval: Callable[[], float]


@dataclass
class Ruling:
    safe: float | None
    reason: str
    peak: float | None = None
    by_input: SizeLine | None = None
    per_cpu: float | None = None  # the same memory as --mem-per-cpu
    too_little: float = 0  # the most that would have failed a recent run
    warning: str = ""
    extrapolated: bool = False
    after_kill: bool = False  # and no run has completed with more since


@dataclass
class _Evidence:
    """One resource of the recent runs."""

    resource: int
    amounts: Array  # what each would have used on the job's CPUs and nodes. For a killed run, what was too little.
    shown: Array  # whether that is all that it needed
    scaled: bool  # some amounts were raised for a layout that has not been tried
    least: float
    unit: float
    write: Callable[[float], str]


def time_ruling(case: Case, bound: float | None) -> Ruling:
    runs = case.past.runs
    if checkpoints(runs):
        limit = float(runs["requested"][runs["status"] == TIMEOUT, RUN_TIME][0])
        return Ruling(None, f"most runs go on to their limit of {human_duration(limit)}, as jobs that checkpoint do")
    amounts, cpus = amounts_of(runs, RUN_TIME), float(case.job["cpus"])
    if case.past.untried_cpus:
        # Only the work that was spread over more CPUs than are left takes longer: Brent's bound.
        had = np.maximum(runs["cpus"], cpus)
        cpu_time = amounts * np.where(np.isnan(runs["used"][:, CPU]), had, runs["used"][:, CPU])
        amounts = np.maximum(amounts + cpu_time * (1 / cpus - 1 / had), cpu_time / cpus)
    shown = ran_through(runs, RUN_TIME) & ~np.isnan(amounts)
    evidence = _Evidence(RUN_TIME, amounts, shown, case.past.untried_cpus, LEAST_SECONDS, 60, human_duration)
    ruling = _ruling(case, evidence, bound)
    if ruling.safe and evidence.scaled:
        ruling.reason = f"on {_count(cpus, 'CPU')}, {ruling.reason}"
        ruling.too_little = max(
            ruling.too_little, float(np.nan_to_num(runs["used"][:, RUN_TIME] * runs["used"][:, CPU]).max()) / cpus
        )
    return ruling


def memory_ruling(case: Case, bound: float | None) -> Ruling:
    runs, job = case.past.runs, case.job
    amounts, shares = amounts_of(runs, MEMORY), _shares(runs)
    unknown_layout = (runs["scope"] == _TASK) & (runs["tasks"] == 0) & (runs["cpus"] != 1)
    if ((unknown_layout | (runs["scope"] != job["scope"])) & ~np.isnan(runs["used"][:, MEMORY])).any():
        return Ruling(None, "the log has the largest task's memory, and does not tell what a node held in all")
    asked = float(_shares(job, unknown=0))
    if scaled := bool(asked and asked < shares.min()):
        amounts = amounts * shares / asked
    had_most = float((runs["cpus"] / shares).max())
    if job["scope"] != _PER_CPU and 0 < had_most < job["cpus"] / (asked or shares.max()):
        return Ruling(None, "no recent run had so many CPUs, and more threads or tasks may need more memory")
    shown = ran_through(runs, MEMORY) & ~np.isnan(amounts)
    least = LEAST_BYTES / (1 if job["scope"] == _NODE else asked or shares.min())
    ruling = _ruling(case, _Evidence(MEMORY, amounts, shown, scaled, least, MIB, human_size), bound)
    if ruling.safe is None:
        return ruling
    if not ruling.after_kill and (doubt := _sampling_doubt(case, amounts, shown)):
        return Ruling(None, doubt, ruling.peak)
    ruling.per_cpu = _per_cpu(case, ruling.safe)
    if (reserved := float(np.nan_to_num(runs["reserved_memory"]).max())) > ruling.safe:
        return Ruling(None, f"its steps reserve {human_size(reserved)} with a --mem of their own: lower that first")
    return ruling


def cpu_ruling(case: Case, cpus: float) -> Ruling:
    """How many of its `cpus` the job needs. Too few only slow it, which the time must then cover."""
    runs = case.past.runs
    busy = runs["used"][ran_through(runs, CPU), CPU]
    if len(busy := busy[~np.isnan(busy)]) < ENOUGH:
        return Ruling(None, _too_few(len(busy)))
    peak = float(busy.max())
    used = f"{_recent(case, len(busy))} kept up to {peak:.1f} CPUs busy"
    wanted = max(math.ceil(peak * _BUSY_MARGIN - _BUSY_SLACK), 1)
    if wanted > _WORTH_A_CUT * cpus:
        return Ruling(None, used, peak)
    has_steps = (runs["scope"] == _NODE) & (runs["tasks"] > 0)
    several = (runs["tasks"] > 1) | (runs["nodes"] > 1) | (runs["parallel_steps"] > 0) | has_steps
    if several.any() or case.job["tasks"] > 1 or case.job["nodes"] > 1:
        return Ruling(None, f"{used}, but its tasks or steps may count on all that it has", peak)
    if not case.job["tasks"]:
        return Ruling(None, f"{used}, but only the script, or --tasks 1, tells that they are one task's", peak)
    return Ruling(wanted, used, peak)


def _ruling(case: Case, evidence: _Evidence, bound: float | None) -> Ruling:
    past, resource, shown, write = case.past, evidence.resource, evidence.shown, evidence.write
    kills = kills_in(past.runs, past.older, resource, evidence.amounts)
    peak = float(evidence.amounts[shown].max()) if shown.any() else None
    if math.isnan(kills.limit):
        return Ruling(None, "a recent run was killed, and the log does not have its limit", peak)
    if shown.sum() < ENOUGH and not kills.unanswered:
        return Ruling(None, _too_few(int(shown.sum())), peak)
    ruling = _from_completed(case, evidence, bound) if shown.any() else Ruling(0, "")
    if ruling.safe is None:
        return ruling
    if kills.least > ruling.safe:
        ruling.reason = f"a recent run was killed at {write(kills.limit)}"
    safe = math.ceil(max(ruling.safe, kills.least, evidence.least) / evidence.unit) * evidence.unit
    limit = sufficient_limit(past.alike, resource)
    if safe > limit >= (kills.least if kills.unanswered else 1.001 * kills.limit):
        if not (evidence.scaled or ruling.extrapolated):
            ruling.reason += f", and {write(limit)} was enough"
            safe = limit
        elif resource == MEMORY:
            doubt = f"this job may need more than the {write(limit)} that was enough so far"
            return Ruling(None, doubt, peak, warning=ruling.warning)
    larger = past.failed[past.failed["used"][:, resource] > safe]
    if len(larger) > len(past.runs) / 10 or (larger["end"] > past.runs["end"][0]).any():
        most = write(float(larger["used"][:, resource].max()))
        return Ruling(None, f"a recent run that failed or was cancelled had already used {most}", peak)
    # A run that completed shows no more than its limit to be needed: the rest is cache or shared pages.
    needed = np.fmin(past.runs["used"][:, resource], past.runs["requested"][:, resource] * 0.99)[shown]
    ruling.too_little = max(ruling.too_little, kills.limit, float(needed.max(initial=0)))
    ruling.safe, ruling.after_kill = safe, kills.unanswered
    return ruling


def _from_completed(case: Case, evidence: _Evidence, bound: float | None) -> Ruling:
    runs, amounts = case.past.runs[evidence.shown], evidence.amounts[evidence.shown]
    peak, size = float(amounts.max()), float(case.job["input_size"])
    verb = "would have used" if evidence.scaled else "used"
    ruling = Ruling(None, f"{_recent(case, len(runs))} {verb} up to {evidence.write(peak)}", peak)
    # The next run exceeds the largest of the last n once in n + 1 times.
    low = float(amounts[with_their_arrays(runs, max(math.ceil(1 / case.miss_rate), ENOUGH))].max())
    older = case.past.older[case.past.older["status"] == COMPLETED]
    high = max(peak, float(np.nan_to_num(older["used"][:, evidence.resource]).max(initial=0)))
    inputs = runs["input_size"].astype(float)
    line = sizes.line_above(inputs, amounts)
    if line and size == size:
        if size > sizes.FURTHEST * line.largest:
            ruling.reason = f"the largest input so far was {human_size(line.largest)}: too far to extrapolate from"
            return ruling
        low = high = sizes.need_at(size, line, inputs, amounts)
        ruling.reason += f", so about {evidence.write(low)} for this input"
        if size > line.largest:
            ruling.warning = "the input is larger than any so far, so the advice extrapolates"
            ruling.extrapolated, ruling.too_little = True, low
    else:
        ruling.warning = "the log has no input sizes, so the size changes nothing" * (size == size)
        if (growth := _growth(runs, amounts)) > 1:
            low, ruling.reason = peak * growth, ruling.reason + ", and each of the latest more than the one before"
    room = _MARGIN + _ROOM[evidence.resource] / math.sqrt(len(runs)) * math.sqrt(math.log(case.miss_rate, 0.05))
    ruling.safe = max(min(bound or math.inf, high * room), low * _MARGIN)
    ruling.by_input = line and SizeLine(line.base * room, line.slope * room, line.largest)
    return ruling


def _shares(runs: Array, unknown: int = 1) -> Array:
    """How many times each run holds its memory figure."""
    scope = runs["scope"]
    shares = np.select(
        [scope == _TASK, scope == _PER_CPU, scope == _NODE], [runs["tasks"], runs["cpus"], runs["nodes"]], 1
    )
    return np.where(shares > 0, shares, unknown)


def _growth(runs: Array, amounts: Array) -> float:
    """How much larger than the latest run the next may be, if each of the latest set a record."""
    in_order = amounts[np.argsort(runs["end"] - np.nan_to_num(runs["used"][:, RUN_TIME]), kind="stable")]
    if len(in_order) < ENOUGH or not (0 < 1.01 * in_order[:-2].max() < in_order[-2] < in_order[-1] / 1.01):
        return 1
    return min(float(in_order[-1] / in_order[:-2].max()), 2)


def _sampling_doubt(case: Case, amounts: Array, shown: Array) -> str:
    runs = case.past.runs
    if not runs["sampled"].any():
        return ""
    if amounts[shown].max() < np.nanmax(amounts[runs["status"] == OUT_OF_MEMORY], initial=0):
        return "a recent run was killed at a limit above every sample, so the samples miss the peak"
    interval = case.sampling_interval()
    brief = (runs["sampled"] > 0) & ~(runs["used"][:, RUN_TIME] / runs["speed"] >= LEAST_SAMPLES * interval)
    if np.count_nonzero(shown & ~brief) < ENOUGH:
        pace = f"every {human_duration(interval)}" if interval < math.inf else "at the end alone"
        return f"memory is sampled {pace}, so these short runs may have had a peak that was missed"
    return ""


def _per_cpu(case: Case, safe: float) -> float | None:
    """What --mem-per-cpu must be to leave as much room as `safe` does, on every node and in every step."""
    runs, cpus = case.past.runs, case.job["cpus"]
    amounts = amounts_of(runs, MEMORY)
    runs, amounts = runs[known := ~np.isnan(amounts) & (runs["cpus"] > 0)], amounts[known]
    if not len(runs):
        return None
    needs = np.fmax(runs["memory_per_cpu"], amounts * _shares(runs) / runs["cpus"])
    if case.past.untried_cpus:
        return float((needs * np.maximum(runs["cpus"] / cpus, 1)).max() * safe / amounts.max())
    alike = case.past.alike
    limits = alike["requested"][:, MEMORY] * _shares(alike) / np.where(alike["cpus"] > 0, alike["cpus"], np.nan)
    within_limit = safe <= sufficient_limit(alike, MEMORY)
    return float(np.fmin(needs.max() * safe / amounts.max(), limits.max() if within_limit else np.nan))


def _too_few(runs: int) -> str:
    return (
        f"{_count(runs, 'completed run')} measured it, and advice needs {ENOUGH}"
        if runs
        else "no completed run measured it"
    )


def _recent(case: Case, runs: int) -> str:
    return _count(runs, "recent run") + case.past.whose


def _count(number: float, noun: str) -> str:
    return f"{number:.10g} {noun}{'s' * (number != 1)}"
