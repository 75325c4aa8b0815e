"""A job's memory from its steps, as both sacct's table and its JSON give them. Memory is in MiB."""

import json
import random
import time

import pytest

from loadvane.jobs.formats import Skipped, read_logs, slurm

MIB = 2**20
EPOCH = 1_700_000_000
HEADER = "JobID|State|Start|End|AllocCPUS|NNodes|NTasks|ReqMem|MaxRSS|AveRSS|AllocTRES|NodeList|JobName"


def step(largest, name="work", span=(0, 100), tasks=1, cpus=None, nodes=1, on="", total=None, allocated=None):
    return locals() | {"cpus": cpus or tasks}


def table(steps, cpus, nodes, limit, state):
    rows = [HEADER, f"7|{state}|{EPOCH}|{EPOCH + 100}|{cpus}|{nodes}||{limit * nodes}M|||||job"]
    for number, one in enumerate(steps):
        cells = [f"7.{one['name'] if one['name'] in ('batch', 'extern') else number}", "COMPLETED"]
        cells += [*(EPOCH + moment for moment in one["span"]), one["cpus"], one["nodes"], one["tasks"], ""]
        cells += [one["largest"] * MIB, one["total"] * MIB / one["tasks"] if one["total"] else ""]
        cells += [f"cpu=1,mem={one['allocated']}M" if one["allocated"] else "", one["on"], one["name"]]
        rows.append("|".join(map(str, cells)))
    return "\n".join(rows) + "\n"


def tres(**amounts):
    return [{"type": kind, "count": amount} for kind, amount in amounts.items() if amount]


def document(steps, cpus, nodes, limit, state, **fields):
    records = [
        {
            "step": {"id": f"7.{one['name'] if one['name'] in ('batch', 'extern') else number}", "name": one["name"]},
            "time": {"start": EPOCH + one["span"][0], "end": EPOCH + one["span"][1], "total": {"seconds": 30}},
            "tasks": {"count": one["tasks"]},
            "nodes": {"count": one["nodes"], "range": one["on"]},
            "tres": {
                "requested": {"max": tres(mem=one["largest"] * MIB), "total": tres(mem=(one["total"] or 0) * MIB)},
                "allocated": tres(cpu=one["cpus"], mem=one["allocated"]),
            },
        }
        for number, one in enumerate(steps)
    ]
    job = {"job_id": 7, "state": {"current": state}, "time": {"elapsed": 100, "total": {"seconds": 0}}}
    job |= {"tres": {"allocated": tres(cpu=cpus, node=nodes, mem=limit * nodes)}, "steps": records}
    return json.dumps({"jobs": [job | fields]})


@pytest.fixture
def job_in(tmp_path):
    def job_in(text):
        (tmp_path / "dump").write_text(text)
        [job] = read_logs([tmp_path / "dump"], skipped := Skipped())
        assert not skipped.causes
        return job

    return job_in


@pytest.fixture(params=[table, document])
def job_of(request, job_in):
    """`limit` is a node's."""
    return lambda *steps, cpus=8, nodes=1, limit=1000, state="COMPLETED": job_in(
        request.param(steps, cpus, nodes, limit, state)
    )


def picture(job):
    """The scope, the memory, the memory for each CPU, and the tasks."""
    return job.memory_scope, *(amount and amount / MIB for amount in (job.memory, job.memory_per_cpu)), job.tasks


def test_steps_side_by_side_add_up(job_of):
    job = job_of(step(40, "batch", cpus=8), *[step(100)] * 8)
    assert (picture(job), job.parallel_steps, job.memory_sampled) == (("node", 840, 140, 8), True, True)


def test_a_long_step_without_memory_leaves_the_job_s_unknown(job_of):
    assert job_of(step(4, "batch", cpus=8), step(0, tasks=8)).memory is None
    assert job_of(step(40, "batch", cpus=8), step(0, span=(0, 20))).memory == 40 * MIB
    assert job_of(step(0, "batch", cpus=8), step(0, "extern"), step(40)).memory == 40 * MIB


@pytest.mark.parametrize(
    ("steps", "cpu_time", "memory"),
    [
        (["batch|10:00:00|00:02|4M", "0|10:00:00|00:00:00|"], None, None),
        (["batch|10:00:00|00:00:00|", "0|00:00:05|00:02|4M"], None, None),
        (["batch|10:00:00|00:01|4M", "0|10:00:00|00:01|"], 2, None),
        (["batch|10:00:00|00:02|4M", "extern|10:00:00|00:00:00|0", "0|00:10:00|00:00:00|"], 2, 4 * MIB),
    ],
)
def test_a_job_whose_main_step_was_lost_does_not_look_idle(job_in, steps, cpu_time, memory):
    rows = ["JobID|Elapsed|TotalCPU|MaxRSS|State", "7|10:00:00|00:02||NODE_FAIL", *(f"7.{row}|FAILED" for row in steps)]
    job = job_in("\n".join(rows) + "\n")
    assert (job.cpu_time, job.memory) == (cpu_time, memory)


def test_steps_in_a_row_do_not_add_up_where_they_touch(job_of):
    spans = (0, 10), (10, 10), (10, 10), (10, 20)
    job = job_of(step(4, "batch", cpus=8), *(step(100, span=span) for span in spans))
    assert (picture(job), job.parallel_steps) == (("node", 100, 100, 1), False)


def test_a_step_of_no_length_adds_to_one_that_runs_meanwhile(job_of):
    assert picture(job_of(step(100), step(50, span=(5, 5)), step(60, span=(5, 5)))) == ("node", 160, 100, 2)


def test_a_large_serial_step_is_not_multiplied_by_another_step_s_tasks(job_of):
    assert picture(job_of(step(600, span=(0, 10), cpus=8), step(10, span=(10, 99), tasks=8))) == ("node", 600, 75, 8)
    assert picture(job_of(step(600, "batch", cpus=8), step(10, tasks=8))) == ("node", 680, 610, 8)


def test_one_large_rank_needs_the_total_to_be_told(job_of):
    assert picture(job_of(step(400, tasks=8))) == ("task", 400, None, None)
    assert picture(job_of(step(400, tasks=8, total=480))) == ("node", 480, 400, 8)
    assert picture(job_of(step(400, tasks=8, nodes=2, total=480), nodes=2)) == ("node", 480, 400, 8)
    assert picture(job_of(step(400, tasks=8), state="OUT_OF_MEMORY")) == ("node", 1000, 400, 8)


def test_a_step_with_far_more_nodes_than_tasks_still_has_a_task_on_one(job_of):
    job = job_of(step(5, nodes=3_000_000), cpus=4_000_000, nodes=4_000_000, limit=10)
    assert job.memory == 5 * MIB


def test_a_script_alone_says_nothing_of_ranks(job_of):
    assert picture(job_of(step(800, "batch", cpus=8), step(1, "extern", cpus=8))) == ("node", 800, 100, None)
    assert picture(job_of(step(0, "batch"))) == ("node", None, None, None)


@pytest.mark.parametrize(("name", "first", "others"), [("orted", "n1", "n[2-4]"), ("prted", "", ""), ("", "n1", "n1")])
def test_a_launcher_s_figure_is_a_node_s_and_leaves_out_the_first(job_of, name, first, others):
    steps = step(720, "batch", cpus=8, on=first), step(800, name, tasks=3, nodes=3, cpus=24, on=others)
    job = job_of(*steps, step(1, "extern", tasks=4, nodes=4), cpus=32, nodes=4)
    assert (picture(job), job.parallel_steps) == (("node", 800, 100, None), False)


def test_a_launcher_on_every_node_adds_to_the_script(job_of):
    steps = step(40, "batch", cpus=4, on="n1"), step(400, "hydra_bstrap_proxy", tasks=2, nodes=2, cpus=8, on="n[1-2]")
    assert picture(job_of(*steps, nodes=2)) == ("node", 440, 110, None)


def test_steps_add_up_only_on_the_node_that_they_share(job_of):
    batch = step(4, "batch", cpus=4, on="n1")
    assert job_of(batch, *(step(100, on=on) for on in ("n1", "n2", "n2")), nodes=2).memory == 200 * MIB
    assert job_of(batch, *[step(100)] * 3, nodes=2).memory == 300 * MIB


@pytest.mark.parametrize("first", [1, 3])
def test_tasks_follow_cpus_that_are_spread_unevenly_even_if_only_the_first_node_was_measured(job_of, first):
    steps = step(4, "batch", cpus=first, on="n1"), step(100, tasks=4, nodes=2, on="n[1-2]", total=100 * first)
    assert picture(job_of(*steps, cpus=4, nodes=2)) == ("node", 300, 100, 4)


def test_a_limit_that_held_bounds_shared_pages_and_sums(job_of):
    assert job_of(step(1040, "batch")).memory == 1000 * MIB
    assert job_of(step(700), step(700)).memory == 1000 * MIB
    assert job_of(step(2000), step(700)).memory == 2700 * MIB  # it was not enforced


def test_only_a_step_s_own_memory_flag_reserves(job_of, job_in):
    assert job_of(*[step(50, allocated=300)] * 3).reserved_memory == 900 * MIB
    assert job_of(step(50, allocated=1000)).reserved_memory is None
    assert job_of(*[step(50, allocated=125)] * 2).reserved_memory is None
    assert job_of(step(50, allocated=125)).reserved_memory == 125 * MIB
    shares = [step(50, allocated=125)] * 2, 8, 1, 1000, "COMPLETED"
    assert job_in(document(*shares, required={"memory": 125})).reserved_memory is None
    assert job_in(document(*shares, required={"memory": 1000})).reserved_memory == 250 * MIB


@pytest.mark.parametrize(
    ("columns", "steps", "expected"),
    [
        ("MaxRSS", ["batch|100M"], ("node", 100, 25, None)),
        ("MaxRSS", ["batch|4M", "0|100M"], ("task", 100, None, None)),
        ("NTasks|MaxRSS", ["0|2|100M"], ("node", 200, 100, 2)),
        ("NTasks|MaxRSS", ["0|1|100M", "1|1|200M"], ("task", 200, None, None)),
        ("TRESUsageInTot|MaxRSS", ["0|cpu=00:01:00,mem=300M,vmem=9G|100M"], ("node", 300, 300, None)),
    ],
)
def test_a_dump_with_few_columns_tells_only_what_it_can(job_in, columns, steps, expected):
    rows = [f"JobID|{columns}|Elapsed|AllocCPUS|NNodes", f"7|{'|' * columns.count('|')}|01:00|4|1"]
    assert picture(job_in("\n".join(rows + [f"7.{row}|01:00||" for row in steps]))) == expected


@pytest.mark.parametrize(
    ("cpus", "required", "scope"),
    [
        (8, {"memory": 250}, "cpu"),
        (8, {"memory": 1000}, "node"),
        (2, {"memory": 1000}, None),
        (2, {"memory_per_cpu": {"set": True, "number": 1000}, "memory_per_node": {"set": False}}, "cpu"),
    ],
)
def test_json_tells_the_memory_flag_the_rule_and_the_steps_cpu_time(job_in, cpus, required, scope):
    job = job_in(document([step(1)] * 2, cpus, 2, 1000, "COMPLETED", required=required, comment={"job": "rule_a"}))
    assert (job.requested_memory_scope, job.application, job.cpu_time) == (scope, "a", 60)


@pytest.mark.parametrize(
    ("written", "hosts"),
    [("g1,n[08-10,12]x", "g1 n08x n09x n10x n12x"), ("n[1-999999999]", ""), ("n[1-", ""), ("None assigned", "")],
)
def test_node_lists(written, hosts):
    assert slurm.hosts(written) == tuple(hosts.split())


def test_the_peak_is_that_of_the_fullest_node_in_its_fullest_second(job_of):
    chance = random.Random(1)
    for _ in range(50):
        steps, held = [step(1, "batch", cpus=4, on="n0")], {}
        for _ in range(chance.randint(1, 12)):
            hosts, each = chance.sample(["n0", "n1", "n2"], chance.randint(1, 3)), chance.randint(10, 99)
            span = sorted(chance.sample(range(12), 2))
            steps.append(step(each, span=span, tasks=2 * len(hosts), nodes=len(hosts), on=",".join(hosts)))
            for place in ((host, second) for host in hosts for second in range(*span)):
                held[place] = held.get(place, 0) + 2 * each
        assert job_of(*steps, cpus=12, nodes=3, limit=9999).memory == max(held.values()) * MIB


def test_many_steps_on_many_nodes_are_read_quickly(job_of):
    steps = [step(10, span=(number, number + 5000), on=f"n{number % 1000}") for number in range(20_000)]
    started = time.process_time()
    assert job_of(*steps, cpus=5000, nodes=1000).memory == 50 * MIB
    assert time.process_time() - started < 10
