"""The one place that turns estimates into requests, for the commands, the API, the pages and the Slurm table."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from loadvane.jobs import slurm_site
from loadvane.jobs.advice import rules, sbatch
from loadvane.jobs.advice.limits import checkpoints, largest, ran_through
from loadvane.jobs.advice.precedents import RECENT, precedents_for
from loadvane.jobs.advice.rules import AdviceCase, Recommendation
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.neighbours import keys_of
from loadvane.jobs.estimator.runs import CPU, GPU, MEMORY, RESOURCE_AT, RUN_TIME, SCOPES, Array, as_runs, killed
from loadvane.jobs.record import Job
from loadvane.jobs.resources import RESOURCES

WHOLE_WORKFLOW = 1000  # runs: a workflow's config must hold every task that it was learned from
_SLURM_INTERVAL = 30  # seconds between samples of memory, by default


class Advisor:
    """With `every_run`, a request covers all runs of its application, and not only the recent ones."""

    def __init__(self, estimator: Estimator, sampling_interval: float | None = None, every_run: bool = False) -> None:
        self._estimator, self._every_run = estimator, every_run
        self._interval = sampling_interval or estimator.settings.sampling_interval

    def advise(self, job: Job, miss_rate: float | None = None) -> Answer:
        return self.advise_each([job], miss_rate)[0]

    def advise_each(self, jobs: Sequence[Job], miss_rate: float | None = None) -> list[Answer]:
        # A larger input or fewer CPUs must never get a smaller request, and the model cannot promise that.
        # So its bound is for the job without them, and the rules allow for them.
        general = [_without_sizes(job) for job in jobs]
        both = self._estimator.estimate_each(jobs if general == list(jobs) else [*jobs, *general], miss_rate)
        answers, bounds = both[: len(jobs)], both[-len(jobs) :]
        rows = as_runs(jobs, self._estimator.settings, 0, 0)
        for job, row, keys, answer, bound in zip(jobs, rows, keys_of(rows).tolist(), answers, bounds, strict=True):
            self._add_requests(job, np.array(row), keys, answer, bound)
        return answers

    def _add_requests(self, job: Job, row: Array, keys: list[int], answer: Answer, general: Answer) -> None:
        row["scope"], speed = SCOPES.index(answer.memory_scope), float(row["speed"])
        case = self._inputs(row, keys, answer.miss_rate)
        bounds = {name: need.upper for name, need in general.needs.items()}
        time_bound = (bound := bounds.get("run_time")) and bound * speed
        if case.past.doubt:
            time = memory = cpu = Recommendation(None, case.past.doubt)
        else:
            cpu = rules.recommend_cpus(case, answer.cpus)
            if cpu.safe:
                fewer = self._on_cpus(case, keys, cpu.safe)
                if risk := _risk_of_fewer_cpus(case.past.runs, fewer, time_bound, bounds.get("memory")):
                    cpu.safe, cpu.reason = None, f"{cpu.reason}, but {risk}"
                elif not job.cpus:
                    case = fewer
            time, memory = rules.recommend_time(case, time_bound), rules.recommend_memory(case, bounds.get("memory"))
        _fill_need(answer, RUN_TIME, time, case, speed)
        _fill_need(answer, MEMORY, memory, case)
        _fill_need(answer, CPU, cpu, case)
        for need in answer.needs.values():
            need.request = need.given or need.safe
            need.reason = need.reason or "advice has no rule for this resource"
        runs = case.past.runs
        answer.gpus = job.gpus or int(largest(runs["requested"][:, GPU])) or None
        answer.names, answer.parallel_steps = len(set(runs["application"])), bool(runs["parallel_steps"].any())
        answer.has_steps = bool(runs["tasks"].any())
        answer.memory_per_cpu = memory.per_cpu
        if time.safe and row["queue"] and runs["queue"].all() and row["queue"] not in runs["queue"]:
            answer.warnings.append("the recent runs were in another queue, whose nodes may be faster")
        answer.sbatch = sbatch.flags(answer, job)

    def _inputs(self, row: Array, keys: list[int], miss_rate: float) -> AdviceCase:
        recent = WHOLE_WORKFLOW if self._every_run else max(math.ceil(1 / miss_rate), RECENT)
        past = precedents_for(self._estimator.store, row, keys, recent)
        return AdviceCase(
            row, past, min(miss_rate, 1 / recent) if self._every_run else miss_rate, self._sampling_interval
        )

    def _on_cpus(self, case: AdviceCase, keys: list[int], cpus: float) -> AdviceCase:
        row = case.job.copy()
        row["cpus"] = cpus
        return self._inputs(row, keys, case.miss_rate)

    def _sampling_interval(self) -> float:
        self._interval = self._interval or slurm_site.sampling_interval() or _SLURM_INTERVAL
        return self._interval


def _risk_of_fewer_cpus(runs: Array, fewer: AdviceCase, time_bound: float | None, memory_bound: float | None) -> str:
    """Empty if the job keeps its memory, and still ends within the time that its `runs` have had."""
    if not np.isnan(runs["requested"][:, MEMORY]).all() and not rules.recommend_memory(fewer, memory_bound).safe:
        return "its memory may come with its CPUs"
    slower = rules.recommend_time(fewer, time_bound).safe
    if not checkpoints(runs) and (not slower or slower > runs["requested"][0, RUN_TIME]):
        return "on fewer it might run out of time"
    return ""


def _without_sizes(job: Job) -> Job:
    return replace(job, cpus=None, tasks=None, nodes=None, input_size=None, requested_time=None, requested_memory=None)


def _fill_need(answer: Answer, index: int, advice: Recommendation, case: AdviceCase, speed: float = 1) -> None:
    resource, runs = list(RESOURCES)[index], case.past.runs
    if resource not in answer.needs and advice.peak is None and not killed(runs, index).any():
        return
    need = answer.needs.setdefault(resource, Need())
    amounts = advice.safe, advice.peak, advice.too_little
    need.safe, need.peak, need.too_little = (amount / speed if amount else None for amount in amounts)
    need.reason, need.by_input, need.after_kill = advice.reason, advice.by_input, advice.after_kill
    need.limit = largest(runs["requested"][:, index]) / speed or None
    used = runs["used"][:, index] / speed
    measured = ran_through(runs, index) & ~np.isnan(used)
    need.own_runs = int(np.count_nonzero(measured & (runs["user"] == case.job["user"]) & (runs["user"] != 0)))
    warnings = [advice.warning]
    if RESOURCE_AT[index].kill_status and need.given:
        often_above = np.count_nonzero(measured & (used > need.given)) > np.count_nonzero(measured) / 5
        killed_with_as_much = (killed(runs, index) & (runs["requested"][:, index] / speed >= need.given)).any()
        too_slow = index == RUN_TIME and case.past.untried_cpus and (need.too_little or 0) > need.given
        need.given_is_low = bool(often_above or (need.safe and killed_with_as_much) or too_slow)
        if need.given_is_low:
            warnings.append(f"recent runs needed more {resource.removeprefix('run_')} than you give")
    answer.warnings += [warning for warning in warnings if warning and warning not in answer.warnings]
