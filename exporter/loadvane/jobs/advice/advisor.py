"""The one place that turns estimates into requests, for the commands, the API, the pages and the Slurm table."""

import math
from collections.abc import Sequence
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from loadvane.jobs import slurm_site
from loadvane.jobs.advice import rules, sbatch
from loadvane.jobs.advice.limits import checkpoints, ran_through
from loadvane.jobs.advice.precedents import RECENT, precedents_for
from loadvane.jobs.advice.rules import Case, Ruling
from loadvane.jobs.estimator.answer import Answer, Need
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.estimator.runs import CPU, MEMORY, RUN_TIME, SCOPES, Array, as_runs, killed
from loadvane.jobs.record import Job
from loadvane.jobs.resources import RESOURCES

WHOLE_WORKFLOW = 1000  # runs: a workflow's config must hold every task that it was learned from
_SLURM_S_INTERVAL = 30  # seconds between samples of memory, by default
_WORDS = {"run_time": "time", "memory": "memory", "cpu": "CPUs"}


class Advisor:
    """With `every_run`, a request covers all runs of its application, and not only the recent ones."""

    def __init__(self, estimator: Estimator, sampling_interval: float | None = None, every_run: bool = False) -> None:
        self._estimator, self._every_run = estimator, every_run
        self._interval = sampling_interval or estimator.settings.sampling_interval

    def advise(self, job: Job, miss_rate: float | None = None) -> Answer:
        return self.advise_each([job], miss_rate)[0]

    def advise_each(self, jobs: Sequence[Job], miss_rate: float | None = None) -> list[Answer]:
        answers = self._estimator.estimate_each(jobs, miss_rate)
        # The model may give a larger input or fewer CPUs less. So its bound ignores both, and the rules do not.
        general = [_general(job) for job in jobs]
        bounds = answers if general == list(jobs) else self._estimator.estimate_each(general, miss_rate)
        rows = as_runs(jobs, self._estimator.settings, 0, 0)
        for job, row, answer, bound in zip(jobs, rows, answers, bounds, strict=True):
            self._rule(job, np.array(row), answer, bound)
        return answers

    def _rule(self, job: Job, row: Array, answer: Answer, general: Answer) -> None:
        row["scope"], speed = SCOPES.index(answer.memory_scope), float(row["speed"])
        case = self._case(row, answer.miss_rate)
        bounds = {name: need.upper for name, need in general.needs.items()}
        time_bound = (bound := bounds.get("run_time")) and bound * speed
        if case.past.doubt:
            time = memory = cpu = Ruling(None, case.past.doubt)
        else:
            cpu = self._cpus(case, answer.cpus, time_bound, bounds.get("memory"))
            if cpu.safe and not job.cpus:
                case = self._on_cpus(case, cpu.safe)
            time, memory = rules.time_ruling(case, time_bound), rules.memory_ruling(case, bounds.get("memory"))
        for index, ruling in enumerate((time, memory, cpu)):
            _note(answer, index, ruling, case, speed if index == RUN_TIME else 1)
        for need in answer.needs.values():
            need.request = need.given or need.safe
            need.reason = need.reason or "advice has no rule for this resource"
        runs = case.past.runs
        answer.names, answer.parallel_steps = len(set(runs["application"])), bool(runs["parallel_steps"].any())
        answer.has_steps = bool(runs["tasks"].any())
        answer.memory_per_cpu = memory.per_cpu
        if time.safe and row["queue"] and runs["queue"].all() and row["queue"] not in runs["queue"]:
            answer.warnings.append("the recent runs were in another queue, whose nodes may be faster")
        answer.sbatch = sbatch.flags(answer, job)

    def _case(self, row: Array, miss_rate: float) -> Case:
        recent = WHOLE_WORKFLOW if self._every_run else max(math.ceil(1 / miss_rate), RECENT)
        past = precedents_for(self._estimator.store, row, recent)
        return Case(row, past, min(miss_rate, 1 / recent) if self._every_run else miss_rate, self._sampling_interval)

    def _on_cpus(self, case: Case, cpus: float) -> Case:
        row = case.job.copy()
        row["cpus"] = cpus
        return self._case(row, case.miss_rate)

    def _cpus(self, case: Case, cpus: float | None, time_bound: float | None, memory_bound: float | None) -> Ruling:
        """Fewer CPUs, but only if the job keeps its memory and still ends within the time that it has had."""
        if not cpus:
            return Ruling(None, "the log does not have its CPUs")
        ruling, runs = rules.cpu_ruling(case, cpus), case.past.runs
        if not ruling.safe:
            return ruling
        fewer = self._on_cpus(case, ruling.safe)
        if not np.isnan(runs["requested"][:, MEMORY]).all() and not rules.memory_ruling(fewer, memory_bound).safe:
            return changed(ruling, safe=None, reason=f"{ruling.reason}, but its memory may come with its CPUs")
        slower = rules.time_ruling(fewer, time_bound).safe
        if not checkpoints(runs) and (not slower or slower > runs["requested"][0, RUN_TIME]):
            return changed(ruling, safe=None, reason=f"{ruling.reason}, but on fewer it might run out of time")
        return ruling

    def _sampling_interval(self) -> float:
        self._interval = self._interval or slurm_site.sampling_interval() or _SLURM_S_INTERVAL
        return self._interval


def _general(job: Job) -> Job:
    return replace(job, cpus=None, tasks=None, nodes=None, input_size=None, requested_time=None, requested_memory=None)


def _note(answer: Answer, index: int, ruling: Ruling, case: Case, speed: float) -> None:
    """Write a ruling into the answer."""
    resource, runs = list(RESOURCES)[index], case.past.runs
    if resource not in answer.needs and ruling.peak is None and not killed(runs, index).any():
        return
    need = answer.needs.setdefault(resource, Need())
    amounts = ruling.safe, ruling.peak, ruling.too_little
    need.safe, need.peak, need.too_little = (amount / speed if amount else None for amount in amounts)
    need.reason, need.by_input, need.after_kill = ruling.reason, ruling.by_input, ruling.after_kill
    need.limit = float(np.nan_to_num(runs["requested"][:, index]).max(initial=0)) / speed or None
    used = runs["used"][:, index] / speed
    measured = ran_through(runs, index) & ~np.isnan(used)
    need.own_runs = int(np.count_nonzero(measured & (runs["user"] == case.job["user"]) & (runs["user"] != 0)))
    warnings = [ruling.warning]
    if index != CPU and need.given:
        kills = killed(runs, index)
        above = np.count_nonzero(measured & (used > need.given))
        killed_above = (kills & (runs["requested"][:, index] / speed >= need.given)).any()
        too_slow = index == RUN_TIME and case.past.untried_cpus and (need.too_little or 0) > need.given
        need.given_is_low = bool(above > np.count_nonzero(measured) / 5 or (need.safe and killed_above) or too_slow)
        warnings.append(f"recent runs needed more {_WORDS[resource]} than you give" * need.given_is_low)
    answer.warnings += [warning for warning in warnings if warning and warning not in answer.warnings]
