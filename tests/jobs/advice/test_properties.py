"""Made-up jobs whose true needs are known, through sacct's format and back as requests."""

import math
import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest

from loadvane.jobs.advice import sbatch
from loadvane.jobs.advice.advisor import Advisor
from loadvane.jobs.estimator.estimator import Estimator
from loadvane.jobs.formats import read_logs
from loadvane.jobs.record import Job
from tests.support.sacct import GIB, Run, Step, write_sacct

MIB, SHELL = 2**20, 4 * 2**20
KINDS = "threads", "ranks", "large rank", "side by side", "in a row", "mpirun", "script and ranks"


class TrueJob:
    """Amdahl's law gives its time. Each run's needs are within 4% of the usual ones."""

    def __init__(self, chance):
        self.chance, self.kind = chance, chance.choice(KINDS)
        self.nodes = chance.choice([1, 2, 4]) if self.kind in ("ranks", "large rank", "mpirun") else 1
        self.per_node = chance.choice([2, 4, 8, 32])
        self.cpus, self.task_memory = self.nodes * self.per_node, GIB * chance.lognormvariate(0, 1)
        self.serial, self.parallel = chance.uniform(200, 2000), chance.uniform(0, 200_000)
        self.minutes_limit = round(self.seconds(self.cpus) * chance.choice([1.1, 2, 20]) / 60) + 1
        self.memory_limit = (
            round(self.node_peak() * chance.choice([1.1, 2, 20]) / MIB / self.per_node + 9) * MIB * self.per_node
        )

    def seconds(self, cpus):
        return self.serial + self.parallel / min(cpus, self.cpus)

    def node_peak(self):
        tasks = {
            "threads": 1,
            "in a row": 1,
            "large rank": 1 + (self.per_node - 1) / 20,
            "script and ranks": 3 * self.per_node,
        }
        return self.task_memory * tasks.get(self.kind, self.per_node)

    def run(self):
        noise, cpus, nodes = self.chance.uniform(0.96, 1.04), self.cpus, self.nodes
        memory, node = self.task_memory * noise, self.node_peak() * noise
        batch, steps = {
            "threads": (memory, []),
            "ranks": (SHELL, [Step(memory, cpus, cpus, nodes)]),
            "large rank": (SHELL, [Step(memory, cpus, cpus, nodes)]),
            "side by side": (SHELL, [Step(memory, start=n / 1000) for n in range(cpus)]),
            "in a row": (SHELL, [Step(memory / (n + 1), cpus=cpus, start=n / 3, end=(n + 1) / 3) for n in range(3)]),
            "mpirun": (node, [Step(node, nodes - 1, cpus - self.per_node, nodes - 1, name="orted")] * (nodes > 1)),
            "script and ranks": (node * 2 / 3, [Step(memory, cpus, cpus)]),
        }[self.kind]
        seconds = self.seconds(cpus) * self.chance.uniform(0.96, 1.04)
        run = Run(seconds=seconds, cpus=cpus, nodes=nodes, busy=(self.serial + self.parallel) / self.seconds(cpus))
        return replace(run, minutes_limit=self.minutes_limit, memory_limit=self.memory_limit, batch=batch, steps=steps)


def advisor_of(jobs):
    estimator = Estimator()
    estimator.learn_unscored(jobs)
    return Advisor(estimator)


@pytest.mark.parametrize("seed", range(120))
def test_the_next_run_fits_and_no_allocation_grows(seed, tmp_path):
    job = TrueJob(chance := random.Random(seed))
    runs = chance.choice([1, 2, 3, 5, 20, 60])
    advisor = advisor_of(read_logs([write_sacct(tmp_path / "log", [job.run() for _ in range(runs)])]))
    answer = advisor.advise(Job(application="align", user=chance.choice([None, "ann", "eve"])))
    assert {flag.partition("=")[0] for flag in answer.sbatch} <= {"--time", "--mem", "--mem-per-cpu"}
    if runs < 3:
        assert (answer.sbatch, "advice needs 3" in answer.needs["run_time"].reason) == ([], True)
        return
    assert job.seconds(job.cpus) * 1.04 <= sbatch.minutes(answer) * 60 <= job.minutes_limit * 60
    on_a_node = [sbatch.mebibytes(answer, "node"), (sbatch.mebibytes(answer, "cpu") or 0) * job.per_node]
    assert any(on_a_node) or (job.kind == "large rank" and answer.needs["memory"].reason)
    for mebibytes in filter(None, on_a_node):
        assert job.node_peak() * 1.04 <= mebibytes * MIB <= job.memory_limit
    if runs >= 20 and job.kind != "large rank":
        usual = on_a_node[sbatch.usual_memory_flag(answer) == "cpu"]
        assert usual * MIB <= max(1.5 * job.node_peak(), 160 * MIB)

    counts = sorted({1, 2, 3, job.cpus // 2, job.cpus})
    fewer = advisor.advise_each([Job(application="align", cpus=cpus) for cpus in counts if cpus <= job.cpus])
    times = [one.needs["run_time"].safe for one in fewer]
    assert times == sorted(times, reverse=True)
    assert all(time >= job.seconds(cpus) * 1.04 for time, cpus in zip(times, counts, strict=False))


@pytest.mark.parametrize("seed", range(40))
def test_a_larger_input_never_gets_less(seed):
    chance = random.Random(seed)
    base, factor, power = chance.choice([0, 1, 30]), chance.choice([0, 0.1, 3]), chance.choice([0.5, 1, 2])

    def need(size):
        return 0.2 + base + factor * size**power

    sizes = [chance.uniform(1, 4) for _ in range(chance.choice([10, 40]))]
    needs = [need(size) * chance.uniform(0.97, 1.03) for size in sizes]
    runs = zip(sizes, needs, strict=True)
    advisor = advisor_of(Job(application="a", input_size=s * GIB, memory=n * GIB, run_time=n * 600) for s, n in runs)
    asked = [0.1, 1, 2, 3, 4, 5, 40]
    answers = advisor.advise_each([Job(application="a", input_size=size * GIB) for size in asked])
    for resource, unit in ("memory", GIB), ("run_time", 600):
        *safe, far_out = (answer.needs[resource].safe for answer in answers)
        assert far_out is None
        assert all(smaller <= larger for smaller, larger in pairwise(safe))
        assert all(figure >= need(size) * unit for figure, size in zip(safe, asked, strict=False))


@pytest.mark.parametrize("seed", range(30))
def test_records_with_any_fields_missing_never_stop_the_advice(seed):
    chance = random.Random(seed)
    choices = {
        **dict.fromkeys(("run_time", "cpu_time", "requested_time"), (0.0, 1.0, 600.0, 1e9)),
        **dict.fromkeys(("memory", "requested_memory", "input_size", "memory_per_cpu"), (0.0, 1.0, 1e9, 1e18)),
        **dict.fromkeys(("cpus", "tasks", "nodes"), (1, 2, 64)),
        "user": ("ann", "bob"),
        "end_time": (1e9, 1.1e9),
    }
    usual = {name: chance.choice(values) for name, values in choices.items() if chance.random() < 0.7}
    usual["memory_scope"] = chance.choice(["job", "task", "cpu", "node"])

    def varied(share):
        return {name: chance.choice([None, *values]) for name, values in choices.items() if chance.random() < share}

    statuses = chance.choices(
        ["completed", "timeout", "out_of_memory", "failed"], [chance.choice([1, 30]), 1, 1, 1], k=30
    )
    advisor = advisor_of(Job(application="a", status=status, **usual | varied(0.1)) for status in statuses)
    for answer in advisor.advise_each([Job(application="a", **varied(0.3) | {"end_time": None}) for _ in range(25)]):
        assert all(need.safe is None or 0 < need.safe < math.inf for need in answer.needs.values())
        assert all(re.fullmatch(r"--[a-z-]+=[1-9]\d*M?", flag) for flag in answer.sbatch)
