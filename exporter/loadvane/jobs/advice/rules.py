"""The rules that a request obeys, whatever the model says. docs/job-advice.md gives the reason for each.

From n completed runs, the request is the model's bound, kept between a floor and a ceiling:

    floor = 1.1 · the most that the latest 1 / miss rate runs used
    ceiling = (1.1 + room / √n) · the most that any of them used

It is then raised after a kill, and lowered to a limit that has been enough. CPUs have a simpler rule of their own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loadvane.common.text import counted
from loadvane.common.units import MIB, human_duration, human_size
from loadvane.jobs.advice import sizes
from loadvane.jobs.advice.limits import amounts_of, checkpoints, kills_in, largest, ran_through, sufficient_limit
from loadvane.jobs.advice.precedents import ENOUGH, Precedents, with_their_arrays
from loadvane.jobs.estimator.answer import SizeLine
from loadvane.jobs.estimator.runs import (
    COMPLETED,
    CPU,
    GPU,
    MEMORY,
    OUT_OF_MEMORY,
    RESOURCE_AT,
    RUN_TIME,
    SCOPES,
    TIMEOUT,
    Array,
)

# Below these, a job's start-up and the scheduler's own sampling matter more than the job.
LEAST_SECONDS, LEAST_BYTES = 300, 128 * MIB
LEAST_SAMPLES = 5  # of a run's memory, for it to count as measured
GPUS_NEED_CPUS = "it has GPUs, which must not wait for CPUs"
_MARGIN = 1.1
_ROOM = {RUN_TIME: 4.0, MEMORY: 1.2}  # time varies more, and too much of it costs less
_BUSY_MARGIN, _BUSY_SLACK = 1.25, 0.25  # a job that keeps one core busy is a job of one core
_WORTH_A_CUT = 0.75  # of the CPUs
_NODE, _TASK, _PER_CPU = map(SCOPES.index, ("node", "task", "cpu"))


@dataclass(frozen=True)
class AdviceCase:
    """One job to advise. Times are those of a node of speed 1, and memory is in the job's scope."""

    job: Array  # one row of runs. Its CPUs, tasks and nodes are 0 unless they were asked for.
    past: Precedents
    miss_rate: float
    sampling_interval: Callable[[], float]


@dataclass
class Recommendation:
    safe: float | None  # None if the user should keep their own request
    reason: str
    peak: float | None = None
    by_input: SizeLine | None = None
    per_cpu: float | None = None  # the same memory as --mem-per-cpu
    too_little: float = 0  # the most that would have failed a recent run
    warning: str = ""
    extrapolated: bool = False  # to an input that is larger than any so far
    after_kill: bool = False  # a run was killed, and none has completed with more since


@dataclass(kw_only=True)
class _RecentUse:
    """One resource of the recent runs."""

    resource: int
    amounts: Array  # what each would have used on the job's CPUs and nodes. For a killed run, what was too little.
    scaled: bool  # some amounts were raised for a layout that has not been tried
    measured: Array  # whether each amount is all that its run needed
    least: float  # the smallest request
    step: float  # requests are multiples of this

    def write(self, amount: float) -> str:
        return RESOURCE_AT[self.resource].write(amount)


def recommend_time(case: AdviceCase, bound: float | None) -> Recommendation:
    runs = case.past.runs
    if checkpoints(runs):
        limit = float(runs["requested"][runs["status"] == TIMEOUT, RUN_TIME][0])
        return Recommendation(
            None, f"most runs go on to their limit of {human_duration(limit)}, as jobs that checkpoint do"
        )
    amounts, cpus, scaled = amounts_of(runs, RUN_TIME), float(case.job["cpus"]), case.past.untried_cpus
    if scaled:
        amounts = _time_on_fewer_cpus(runs, amounts, cpus)
    measured = ran_through(runs, RUN_TIME) & ~np.isnan(amounts)
    use = _RecentUse(resource=RUN_TIME, amounts=amounts, scaled=scaled, measured=measured, least=LEAST_SECONDS, step=60)
    advice = _recommend_limit(case, use, bound)
    if advice.safe and scaled:
        advice.reason = f"on {counted(cpus, 'CPU')}, {advice.reason}"
        most_cpu_time = largest(runs["used"][:, RUN_TIME] * runs["used"][:, CPU])
        advice.too_little = max(advice.too_little, most_cpu_time / cpus)
    return advice


def _time_on_fewer_cpus(runs: Array, times: Array, cpus: float) -> Array:
    """Brent's bound: only the work that was spread over more CPUs than are left takes longer."""
    had = np.maximum(runs["cpus"], cpus)
    cpu_time = times * np.where(np.isnan(runs["used"][:, CPU]), had, runs["used"][:, CPU])
    slower: Array = np.maximum(times + cpu_time * (1 / cpus - 1 / had), cpu_time / cpus)
    return slower


def recommend_memory(case: AdviceCase, bound: float | None) -> Recommendation:
    runs, job = case.past.runs, case.job
    amounts, shares = amounts_of(runs, MEMORY), _shares(runs)
    unknown_layout = (runs["scope"] == _TASK) & (runs["tasks"] == 0) & (runs["cpus"] != 1)
    if ((unknown_layout | (runs["scope"] != job["scope"])) & ~np.isnan(runs["used"][:, MEMORY])).any():
        return Recommendation(None, "the log has the largest task's memory, and does not tell what a node held in all")
    asked_shares = float(_shares(job, unknown=0))
    scaled = bool(0 < asked_shares < shares.min())  # fewer nodes, tasks or CPUs must each hold more
    if scaled:
        amounts = amounts * shares / asked_shares
    most_cpus_a_share = float((runs["cpus"] / shares).max())
    if job["scope"] != _PER_CPU and 0 < most_cpus_a_share < job["cpus"] / (asked_shares or shares.max()):
        return Recommendation(None, "no recent run had so many CPUs, and more threads or tasks may need more memory")
    measured = ran_through(runs, MEMORY) & ~np.isnan(amounts)
    least = LEAST_BYTES / (1 if job["scope"] == _NODE else asked_shares or shares.min())
    use = _RecentUse(resource=MEMORY, amounts=amounts, scaled=scaled, measured=measured, least=least, step=MIB)
    advice = _recommend_limit(case, use, bound)
    if advice.safe is None:
        return advice
    if not advice.after_kill and (doubt := _sampling_doubt(case, amounts, measured)):
        return Recommendation(None, doubt, advice.peak)
    advice.per_cpu = _per_cpu(case, advice.safe)
    if (reserved := largest(runs["reserved_memory"])) > advice.safe:
        return Recommendation(
            None, f"its steps reserve {human_size(reserved)} with a --mem of their own: lower that first"
        )
    return advice


def cpus_for(busy: Array, cpus: Array) -> Array:
    """For jobs that have `cpus` and keep up to `busy` of them at work. They keep all, unless the cut is large."""
    wanted = np.maximum(np.ceil(busy * _BUSY_MARGIN - _BUSY_SLACK), 1)
    return np.where(wanted <= _WORTH_A_CUT * cpus, wanted, cpus)


def recommend_cpus(case: AdviceCase, cpus: float | None) -> Recommendation:
    """How many of its `cpus` the job needs. Too few only slow it, which the time must then cover."""
    if not cpus:
        return Recommendation(None, "the log does not have its CPUs")
    runs = case.past.runs
    busy = runs["used"][ran_through(runs, CPU), CPU]
    if len(busy := busy[~np.isnan(busy)]) < ENOUGH:
        return Recommendation(None, _too_few(len(busy)))
    peak = float(busy.max())
    used = f"{_recent(case, len(busy))} kept up to {peak:.1f} CPUs busy"
    if (wanted := float(cpus_for(np.array(peak), np.array(cpus)))) == cpus:
        return Recommendation(None, used, peak)
    if case.job["requested"][GPU] > 0 or (runs["requested"][:, GPU] > 0).any():
        return Recommendation(None, f"{used}, but {GPUS_NEED_CPUS}", peak)
    has_steps = (runs["scope"] == _NODE) & (runs["tasks"] > 0)
    several = (runs["tasks"] > 1) | (runs["nodes"] > 1) | (runs["parallel_steps"] > 0) | has_steps
    if several.any() or case.job["tasks"] > 1 or case.job["nodes"] > 1:
        return Recommendation(None, f"{used}, but its tasks or steps may count on all that it has", peak)
    if not case.job["tasks"]:
        return Recommendation(None, f"{used}, but it may have several tasks: if it has one, add --tasks 1", peak)
    return Recommendation(int(wanted), used, peak)


def _recommend_limit(case: AdviceCase, use: _RecentUse, bound: float | None) -> Recommendation:
    """For a resource that a job is killed for exceeding."""
    past, resource, count = case.past, use.resource, int(use.measured.sum())
    kills = kills_in(past.runs, past.older, resource, use.amounts)
    peak = float(use.amounts[use.measured].max()) if count else None
    if math.isnan(kills.limit):
        return Recommendation(None, "a recent run was killed, and the log does not have its limit", peak)
    if count < ENOUGH and not kills.unanswered:
        return Recommendation(None, _too_few(count), peak)
    advice = _from_completed(case, use, bound) if count else Recommendation(0, "")
    if advice.safe is None:
        return advice

    # Raise it after a kill.
    if kills.least_request > advice.safe:
        advice.reason = f"a recent run was killed at {use.write(kills.limit)}"
    safe = math.ceil(max(advice.safe, kills.least_request, use.least) / use.step) * use.step

    # Lower it to a limit that was enough, if this job is like those that had it.
    limit = sufficient_limit(past.alike, resource)
    clear_of_kills = limit >= (kills.least_request if kills.unanswered else 1.001 * kills.limit)
    if safe > limit and clear_of_kills:
        if not (use.scaled or advice.extrapolated):
            safe, advice.reason = limit, f"{advice.reason}, and {use.write(limit)} was enough"
        elif resource == MEMORY:
            doubt = f"this job may need more than the {use.write(limit)} that was enough so far"
            return Recommendation(None, doubt, peak, warning=advice.warning)

    # Give none if failed runs had already used more, either often or since the last good run.
    larger = past.failed[past.failed["used"][:, resource] > safe]
    if len(larger) > len(past.runs) / 10 or (larger["end"] > past.runs["end"][0]).any():
        most = use.write(largest(larger["used"][:, resource]))
        return Recommendation(None, f"a recent run that failed or was cancelled had already used {most}", peak)

    # A run that completed needed no more than its limit: the rest is cache or shared pages.
    needed = np.fmin(past.runs["used"][:, resource], past.runs["requested"][:, resource] * 0.99)
    advice.too_little = max(advice.too_little, kills.limit, largest(needed[use.measured]))
    advice.safe, advice.after_kill = safe, kills.unanswered
    return advice


def _from_completed(case: AdviceCase, use: _RecentUse, bound: float | None) -> Recommendation:
    """The model's bound, between the floor and the ceiling."""
    runs, amounts = case.past.runs[use.measured], use.amounts[use.measured]
    peak, size = float(amounts.max()), float(case.job["input_size"])
    verb = "would have used" if use.scaled else "used"
    advice = Recommendation(None, f"{_recent(case, len(runs))} {verb} up to {use.write(peak)}", peak)
    # The next run exceeds the largest of the last n once in n + 1 times.
    low = float(amounts[with_their_arrays(runs, max(math.ceil(1 / case.miss_rate), ENOUGH))].max())
    older = case.past.older[case.past.older["status"] == COMPLETED]
    high = max(peak, largest(older["used"][:, use.resource]))
    inputs = runs["input_size"].astype(float)
    line = sizes.line_above(inputs, amounts)
    if line and not math.isnan(size):
        if size > sizes.FURTHEST * line.largest:
            advice.reason = f"the largest input so far was {human_size(line.largest)}: too far to extrapolate from"
            return advice
        low = high = sizes.need_at(size, line, inputs, amounts)
        advice.reason += f", so about {use.write(low)} for this input"
        if size > line.largest:
            advice.warning = "the input is larger than any so far, so the advice extrapolates"
            advice.extrapolated, advice.too_little = True, low
    else:
        if not math.isnan(size):
            advice.warning = "the log has no input sizes, so the size changes nothing"
        if (growth := _growth(runs, amounts)) > 1:
            low = peak * growth
            advice.reason += ", and each of the latest more than the one before"
    caution = math.sqrt(math.log(case.miss_rate, 0.05))  # 1 at the default miss rate, and more at lower ones
    room = _MARGIN + _ROOM[use.resource] / math.sqrt(len(runs)) * caution
    advice.safe = max(min(bound or math.inf, high * room), low * _MARGIN)
    advice.by_input = line and SizeLine(line.base * room, line.slope * room, line.largest)
    return advice


def _shares(runs: Array, unknown: int = 1) -> Array:
    """How many times each run holds its memory figure."""
    shares = np.choose(runs["scope"], [1, runs["tasks"], runs["cpus"], runs["nodes"]])  # in the order of SCOPES
    return np.where(shares > 0, shares, unknown)


def _growth(runs: Array, amounts: Array) -> float:
    """How much larger than the latest run the next may be, if each of the latest set a record."""
    in_order = amounts[np.argsort(runs["end"] - np.nan_to_num(runs["used"][:, RUN_TIME]), kind="stable")]
    if len(in_order) < ENOUGH:
        return 1
    earlier, previous, latest = in_order[:-2].max(), *in_order[-2:]
    return min(float(latest / earlier), 2) if 0 < 1.01 * earlier < previous < latest / 1.01 else 1


def _sampling_doubt(case: AdviceCase, amounts: Array, measured: Array) -> str:
    runs = case.past.runs
    if not runs["sampled"].any():
        return ""
    if amounts[measured].max() < np.nanmax(amounts[runs["status"] == OUT_OF_MEMORY], initial=0):
        return "a recent run was killed at a limit above every sample, so the samples miss the peak"
    interval = case.sampling_interval()
    brief = (runs["sampled"] > 0) & ~(runs["used"][:, RUN_TIME] / runs["speed"] >= LEAST_SAMPLES * interval)
    brief = np.where(runs["samples"] > 0, runs["samples"] < LEAST_SAMPLES, brief)
    if np.count_nonzero(measured & ~brief) < ENOUGH:
        if runs["samples"].any():
            return f"these short runs had fewer than {LEAST_SAMPLES} samples of memory, so a peak may have been missed"
        pace = f"every {human_duration(interval)}" if interval < math.inf else "at the end alone"
        return f"memory is sampled {pace}, so these short runs may have had a peak that was missed"
    return ""


def _per_cpu(case: AdviceCase, safe: float) -> float | None:
    """What --mem-per-cpu must be to leave as much room as `safe` does, on every node and in every step."""
    runs, cpus = case.past.runs, case.job["cpus"]
    amounts = amounts_of(runs, MEMORY)
    known = ~np.isnan(amounts) & (runs["cpus"] > 0)
    runs, amounts = runs[known], amounts[known]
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
    if not runs:
        return "no completed run measured it"
    return f"{counted(runs, 'completed run')} measured it, and advice needs {ENOUGH}"


def _recent(case: AdviceCase, runs: int) -> str:
    return counted(runs, "recent run") + case.past.whose
