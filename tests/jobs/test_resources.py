"""The table of resources, and parts of a CPU."""

import json
import os
import shutil
from pathlib import Path

import pytest

import loadvane as package
from harness.processes import daemon, eventually, loadvane

FPGA_FIELDS = "    fpgas: Count | None = None\n    fpga_time: Amount | None = None\n"
FPGA_ROW = """
RESOURCES["fpga"] = Resource(
    title="FPGAs", unit="FPGAs", used=lambda job: job.per_second(job.fpga_time), requested=lambda job: job.fpgas,
    resolution=0.05, prior="cpu",
)
"""


def write_log(path, count, first=0, **fields):
    times = ({"job_id": str(run), "end_time": 1.7e9 + 1000 * run} for run in range(first, first + count))
    records = ({"application": "train", "run_time": 600, "memory": 2**30, "cpu_time": 60} | at | fields for at in times)
    with path.open("a") as log:
        log.writelines(json.dumps(record) + "\n" for record in records)
    return path


@pytest.fixture(scope="module")
def with_fpga(tmp_path_factory):
    """The environment that runs a copy of Loadvane with two more fields in Job, and one more row in the table."""
    folder = tmp_path_factory.mktemp("source")
    jobs = shutil.copytree(Path(package.__file__).parent, folder / "loadvane") / "jobs"
    record, table = jobs / "record.py", jobs / "resources.py"
    record.write_text(record.read_text().replace("    application: str\n", "    application: str\n" + FPGA_FIELDS))
    table.write_text(table.read_text() + FPGA_ROW)
    return os.environ | {"PYTHONPATH": str(folder)}


def test_a_new_resource_gets_estimates_columns_and_settings(with_fpga, tmp_path):
    (log := tmp_path / "jobs.csv").write_text("application,run_time,fpgas,fpga_time\n" + "train,600,4,900\n" * 20)
    heading, row = loadvane("jobs", "estimate", log, env=with_fpga).stdout.splitlines()[:2]
    assert (heading.split()[-1], row.split()[-2:]) == ("fpga", ["1.50", "FPGAs"])
    (config := tmp_path / "jobs.yml").write_text("estimates: {applications: {train: {fpga: max}}}")
    asked = loadvane("jobs", "estimate", log, "--application=train", "--json", "--config.file", config, env=with_fpga)
    need = json.loads(asked.stdout)["needs"]["fpga"]
    assert (need["method"], need["estimate"], need["request"]) == ("max", 1.5, None)


def test_a_new_resource_is_learned_and_scored_and_leaves_the_others_alone(with_fpga, tmp_path):
    log = write_log(tmp_path / "jobs.jsonl", 600, fpgas=4, fpga_time=900)
    before, after = (
        json.loads(loadvane("jobs", "backtest", log, "--json", env=env).stdout) for env in (None, with_fpga)
    )
    *others, fpga = after["every_job"]
    assert others == before["every_job"]
    assert (fpga["resource"], fpga["jobs"]) == ("fpga", 599)
    assert fpga["relative_error"] < 1e-3


def test_a_history_opens_with_a_new_resource_and_its_counters_go_on(with_fpga, tmp_path):
    log = write_log(tmp_path / "jobs.jsonl", 30)
    command = "jobs", "serve", log, "--state.dir", tmp_path / "state"
    scored = 'loadvane_job_bounds_scored_total{method="auto",resource="%s"}'
    with daemon(*command) as server:
        eventually(lambda: server.metrics().get(scored % "run_time") == 29)
        server.stop()
    write_log(log, 10, first=30, fpgas=4, fpga_time=900)
    with daemon(*command, env=with_fpga) as server:
        assert server.metrics()[scored % "run_time"] >= 29
        eventually(lambda: server.metrics().get(scored % "fpga") == 9)
        estimate = eventually(
            lambda: server.metrics().get('loadvane_job_estimate{application="train",resource="fpga"}')
        )
        assert estimate == pytest.approx(1.5, rel=1e-3)
        assert server.metrics()[scored % "run_time"] == 39
        runs = server.get("/api/v1/runs?application=train").json()["resources"]
        assert (runs["run_time"]["used"], runs["fpga"]["used"]) == ([600] * 40, [None] * 30 + [1.5] * 10)
        assert '"fpga":{"title":"FPGAs"' in server.get("/").text


@pytest.mark.parametrize(("written", "cpus"), [(0.25, 0.25), ("500m", 0.5), ("2000m", 2), (4.0, 4), (4, 4)])
def test_cpus_may_be_fractional_and_whole_ones_stay_integers(tmp_path, written, cpus):
    log = write_log(tmp_path / "jobs.jsonl", 5, cpus=written, nodes=1)
    found = json.loads(loadvane("jobs", "estimate", log, "--application=train", "--json").stdout)["cpus"]
    assert (found, type(found)) == (cpus, type(cpus))


def test_the_api_takes_parts_of_a_cpu_and_slurm_gets_whole_ones(tmp_path):
    log = write_log(tmp_path / "jobs.jsonl", 5, cpus=2.5)
    with daemon("jobs", "serve", log, "--state.dir", tmp_path / "state") as server:
        eventually(lambda: server.metrics().get("loadvane_job_history_jobs") == 5)
        answer = server.get("/api/v1/estimate?application=train&cpus=2500m").json()
    assert (answer["cpus"], answer["sbatch"][-1]) == (2.5, "--cpus-per-task=3")
