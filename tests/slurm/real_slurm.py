"""The sidecar and job_submit.lua in a real Slurm. Run by `make test-slurm`, through with_slurm.sh."""

import re
import shlex
import sys

import pytest

from harness.processes import eventually, loadvane
from harness.prometheus import Prometheus
from harness.sidecar import holds, sidecar
from loadvane.jobs.sources.sacct import recent_jobs
from tests.slurm.cluster import CLUSTER, TABLE, ending_of, install, run, sbatch

MIB = 2**20
TASKS, TASK_MIB = 4, 150
ODD_NAMES = "a|b %s", "two\nlines"


def hold(mebibytes):
    return shlex.join([sys.executable, "-c", f"import time; kept = b'x' * {mebibytes * MIB}; time.sleep(7)"])


MPI = "--nodes=1", f"--ntasks={TASKS}", "--wrap", f"srun {hold(TASK_MIB)}"


def submit(name, *flags):
    return sbatch("--job-name", name, *flags)


def requests_of(job):
    shown = run("scontrol", "show", "job", job).stdout
    return re.search(r"TimeLimit=(\S+)", shown)[1], re.search(r"MinMemory\S+", shown)[0]


@pytest.fixture(scope="module")
def from_sacct(tmp_path_factory):
    flags = "--sacct", "--interval=1s", "--slurm.table", TABLE
    with sidecar(tmp_path_factory.mktemp("sacct"), *flags) as server:
        submit("small", "--array=1-16", "--wrap", hold(30))
        for _ in range(3):
            submit("mpi", "--mem=3G", "--time=60", *MPI)
        for name in ODD_NAMES:
            submit(name, "--wrap", "sleep 1; exit 3")
        holds(server, 21, seconds=240)
        yield server


def test_sacct_and_jobcomp_teach_the_same_jobs_to_prometheus(from_sacct, tmp_path):
    with sidecar(tmp_path, CLUSTER / "jobcomp.txt") as from_jobcomp:
        holds(from_jobcomp, 21)
        with Prometheus(tmp_path / "prometheus", [from_sacct.address, from_jobcomp.address]) as prometheus:
            eventually(lambda: len(prometheus.query("loadvane_job_history_jobs == 21")) == 2)
            runs = prometheus.query("loadvane_job_runs")
            [memory] = prometheus.query('loadvane_job_estimate{application="mpi",resource="memory"}')
            times = prometheus.query('loadvane_job_estimate{application="mpi",resource="run_time"} > 2 < 60')
            assert not prometheus.query("loadvane_job_log_skipped_total > 0")
    found = sorted((series["metric"]["application"], series["value"][1]) for series in runs)
    assert found == sorted([*((name, "1") for name in ODD_NAMES), ("mpi", "3"), ("small", "16")] * 2)
    assert TASK_MIB <= float(memory["value"][1]) / MIB / TASKS < TASK_MIB + 50
    assert len(times) == 2


def test_both_kinds_of_dump_give_the_same_jobs(from_sacct):
    columns = "JobID,JobName,State,Start,Elapsed,AllocCPUS,NNodes,NTasks,MaxRSS,TRESUsageInTot,Timelimit,SubmitLine"
    table = run("sacct", "-P", f"--format={columns}").stdout
    names = "job_id|application|status|run_time|memory|memory_per_cpu|start_time|tasks|requested_time"
    fields = rf'"(?:{names})":(?:"(?:\\.|[^"])*"|[^,]*)'
    readings = [loadvane("jobs", "read", "-", input=dump) for dump in (table, run("sacct", "--json").stdout)]
    first, second = (sorted(re.findall(fields, line) for line in done.stdout.splitlines()) for done in readings)
    assert [done.stderr for done in readings] == ["", ""]
    assert len(first) == 21
    assert first == second


def test_a_complaint_about_slurm_conf_hides_no_job(from_sacct, tmp_path, monkeypatch):
    (tmp_path / "slurm.conf").write_text((CLUSTER / "slurm.conf").read_text() + "ControlMachine=head\n")
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    assert "error:" in run("sacct").stderr
    assert len(recent_jobs(None, 3)) == 21


def test_only_an_operator_sees_private_jobs(from_sacct):
    def as_nobody():
        """Whether we take other users' jobs to be hidden, and whether they are."""
        program = "from loadvane.jobs.slurm_site import *; os.setuid(65534); print(hides_other_users_jobs())"
        listed = run("setpriv", "--reuid=65534", "sacct", "--allusers", "--noheader").stdout
        return run(sys.executable, "-c", program).stdout == "True\n", not listed

    assert as_nobody() == (True, True)
    run("sacctmgr", "--immediate", "add", "user", "nobody", "account=root")
    assert as_nobody() == (True, True)
    run("sacctmgr", "--immediate", "modify", "user", "nobody", "set", "AdminLevel=Operator")
    assert as_nobody() == (False, False)


def test_a_job_of_several_tasks_completes_with_our_flags(from_sacct):
    dump = run("sacct", "-P", "--format=JobID,State,Elapsed,AllocCPUS,NNodes,NTasks,TotalCPU,MaxRSS,JobName").stdout
    advice = loadvane("jobs", "estimate", "-", "--application=mpi", "--format=sbatch", input=dump)
    assert "--mem" in advice.stdout, advice.stderr
    ours, _ = submit("mpi", *shlex.split(advice.stdout), *MPI)
    too_little, _ = submit("control", f"--mem={TASK_MIB * 2}M", *MPI)
    assert ending_of(ours) == "COMPLETED"
    assert ending_of(too_little) != "COMPLETED"  # so the limit is enforced


def test_the_script_advises_then_fills_in_and_never_stands_in_the_way(from_sacct):
    job = "--hold", "--wrap", hold(30)
    install(fill_in=False)
    advised, message = submit("small", *job)
    assert re.search(r"Loadvane suggests --time=5 --mem=\d+M, from your 16 earlier", message)
    assert requests_of(advised) == ("UNLIMITED", "MinMemoryCPU=200M")

    install(fill_in=True)
    filled, message = submit("small", *job)
    memory = re.search(r"Loadvane set --time=5 --mem=(\d+M)", message)[1]
    assert requests_of(filled) == ("00:05:00", f"MinMemoryNode={memory}")
    capped, _ = submit("small", "--partition=tight", *job)
    assert requests_of(capped) == ("00:02:00", "MinMemoryNode=100M")
    own, _ = submit("small", "--time=7", "--mem-per-cpu=77M", *job)
    assert requests_of(own) == ("00:07:00", "MinMemoryCPU=77M")
    seldom_run, message = submit("mpi", "--hold", *MPI)
    assert "suggests --time=5 --mem-per-cpu=" in message
    assert requests_of(seldom_run)[0] == "UNLIMITED"

    from_sacct.stop()
    TABLE.write_bytes(TABLE.read_bytes()[:-20] + b"\0\xff")
    damaged = submit("small", *job)
    TABLE.unlink()
    missing = submit("small", *job)
    assert damaged[1] == missing[1] == ""
    jobs = advised, filled, capped, own, damaged[0], missing[0]
    run("scontrol", "release", ",".join(jobs))
    assert {ending_of(job) for job in jobs} == {"COMPLETED"}
