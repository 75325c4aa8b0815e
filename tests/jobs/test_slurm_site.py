"""Against stand-ins for Slurm's commands. tests/slurm has the real ones."""

import json
import math
import os
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from loadvane.jobs import slurm_site
from loadvane.jobs.record import Job

MIB = 2**20


@pytest.fixture
def answer(tmp_path, monkeypatch):
    (tmp_path / "slurm.conf").touch()
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(slurm_site, "_CONFIGURATIONS", ())

    def answer(program, text, to="", status=0):
        """`to` is a part of the arguments."""
        with (tmp_path / program).open("a") as script:
            script.write(f"#!/bin/sh\ncase \"$*\" in *'{to}'*) cat <<'END'\n{text}\nEND\nexit {status};; esac\n")
        (tmp_path / program).chmod(0o700)

    return answer


@pytest.mark.parametrize(
    ("written", "seconds"), [("15", 15), ("energy=5,task=60", 60), ("energy=5", 30), ("task=0", math.inf)]
)
def test_the_sampling_interval_is_that_of_tasks(answer, written, seconds):
    answer("scontrol", f"JobAcctGatherFrequency  = {written}")
    assert slurm_site.sampling_interval() == seconds


def test_nothing_is_known_without_a_slurm_conf_or_after_a_failure(answer, monkeypatch):
    answer("scontrol", "JobAcctGatherFrequency  = 5", to="config")
    answer("scontrol", "PartitionName=a Default=YES MaxTime=01:00:00", status=1)
    assert slurm_site.partition_limits(None) == (None, None)
    monkeypatch.delenv("SLURM_CONF")
    assert slurm_site.sampling_interval() is None


def test_a_partition_s_limits_are_its_own_and_its_largest_node_s(answer):
    partitions = [
        "PartitionName=a Default=YES MaxTime=UNLIMITED MaxMemPerNode=UNLIMITED",
        "PartitionName=b Default=NO MaxTime=1-00:30:00 MaxMemPerNode=100",
    ]
    answer("scontrol", "\n".join(partitions))
    answer("sinfo", "500\n900")
    assert slurm_site.partition_limits(None) == (None, 900 * MIB)
    assert slurm_site.partition_limits("b") == slurm_site.partition_limits("a,b") == (88_200, 100 * MIB)
    assert slurm_site.partition_limits("c") == (None, None)


def test_the_memory_flag_is_taken_only_from_the_same_job(answer):
    record = {"job_id": 7, "name": "a", "state": {"current": "COMPLETED"}, "time": {"elapsed": 9}}
    answer("sacct", json.dumps({"jobs": [record | {"required": {"memory_per_cpu": 100}}]}))
    job = Job(job_id="7", application="a", run_time=9)
    assert slurm_site.memory_request_scope(job) == "cpu"
    for other in {"job_id": "8"}, {"application": "b"}, {"run_time": 10}, {"job_id": None}:
        assert slurm_site.memory_request_scope(replace(job, **other)) is None


@pytest.mark.parametrize(
    ("command", "scope"),
    [("-J a job.sh", "cpu"), ("--mem=1G gone.sh", "node"), ("gone.sh", None), ("--wrap job.sh", None)],
)
def test_where_json_does_not_tell_the_memory_flag_the_submission_does(answer, tmp_path, command, scope):
    (tmp_path / "job.sh").write_text("#!/bin/sh\n#SBATCH --mem-per-cpu=1G\n")
    answer("sacct", f"9\x1fa\x1f{tmp_path}\x1fsbatch {command}", to="SubmitLine")
    assert slurm_site.memory_request_scope(Job(job_id="7", application="a", run_time=9)) == scope
    assert slurm_site.memory_request_scope(Job(job_id="7", application="b", run_time=9)) is None


@pytest.mark.parametrize(
    ("private", "rights", "hidden"),
    [("jobs,usage", "None|", True), ("jobs", "", True), ("jobs", "Operator|", False), ("none", "None|", False)],
)
def test_private_jobs_are_hidden_from_a_plain_user(answer, monkeypatch, private, rights, hidden):
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    monkeypatch.setattr("pwd.getpwuid", lambda _: SimpleNamespace(pw_name="ann"))
    answer("sacctmgr", f"PrivateData = none\nSlurmDBD configuration:\nPrivateData = {private}", to="config")
    answer("sacctmgr", rights)
    assert slurm_site.hides_other_users_jobs() == hidden
