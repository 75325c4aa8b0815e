"""Against a stand-in for sacct. tests/slurm has the real one."""

import os

import pytest

from loadvane.common.errors import InputError
from loadvane.jobs.sources.sacct import SacctSource, recent_jobs

STAND_IN = r"""#!/bin/sh
cd "$(dirname "$0")"
if [ -e outdated ]; then echo "sacct: error: Ignoring ControlMachine since SlurmctldHost is set." >&2; fi
if [ "$1" = --version ]; then exit 0; fi
echo "$@" >> calls
if [ -e down ]; then echo "sacct: error: Problem talking to the database" >&2; exit 0; fi
for flag; do case $flag in --delimiter=*) tr -d '\n' < rows | sed "s/;/${flag#*=}/g; s/@/\n/g";; esac; done
"""
FORGED = "x@8|bob|lab|main||COMPLETED|1|1|2|1|5||1|1||00:01|1G|||||n1|align"
ROWS = f"""7;ann;lab;main;;COMPLETED;1700000000;1700000001;1700000061;60;5;;1;1;;00:30;1G;;;;;n1;{FORGED};@
7.batch;;lab;;;COMPLETED;1700000001;1700000001;1700000061;60;;;1;1;1;00:30;;2048K;2048K;;;n1;batch;@
"""


@pytest.fixture
def calls(rig, monkeypatch):
    (rig.folder / "sacct").write_text(STAND_IN)
    (rig.folder / "sacct").chmod(0o700)
    (rig.folder / "rows").write_text(ROWS)
    monkeypatch.setenv("PATH", f"{rig.folder}:{os.environ['PATH']}")
    monkeypatch.setattr("loadvane.jobs.sources.sacct._FIRST_REACH", 2 * 86_400)
    rig.start(SacctSource(all_users=False))
    return lambda: [call.split() for call in (rig.folder / "calls").read_text().splitlines()]


def value_of(flag, call):
    return call[call.index(flag) + 1]


def test_a_job_counts_once_and_its_name_cannot_forge_another(rig, calls):
    assert rig.jobs() == rig.jobs() == 1
    assert [job.application for job in recent_jobs(None, 2)] == [FORGED.replace("@", "\n")]
    first, second, *_ = calls()
    assert first[0] == f"--user={os.getuid()}"
    assert value_of("-E", first) == value_of("-S", second)  # one span ends where the next begins


def test_an_outage_is_reported_and_its_span_asked_for_again(rig, calls):
    (rig.folder / "down").touch()
    assert (rig.jobs(), rig.health("up")) == (0, 0)
    (rig.folder / "down").unlink()
    assert (rig.jobs(), rig.health("up")) == (1, 1)
    assert value_of("-S", calls()[2]) < value_of("-E", calls()[0])


def test_a_complaint_about_slurm_conf_is_no_outage_and_hides_none(rig, calls):
    (rig.folder / "outdated").touch()
    assert (rig.jobs(), rig.health("up")) == (1, 1)
    (rig.folder / "rows").write_text("")
    assert (rig.jobs(), rig.health("up")) == (1, 1)
    (rig.folder / "down").touch()
    assert rig.health("up") == 0


def test_jobs_that_slurm_hides_are_reported_and_fetched_once_it_shows_them(rig, calls, monkeypatch, caplog):
    monkeypatch.setattr("loadvane.jobs.slurm_site.hides_other_users_jobs", lambda: True)
    rig.start(SacctSource(all_users=True))
    assert (rig.jobs(), rig.health("up")) == (0, 0)
    assert "AdminLevel=Operator" in caplog.text
    monkeypatch.setattr("loadvane.jobs.slurm_site.hides_other_users_jobs", lambda: False)
    assert (rig.jobs(), rig.health("up")) == (1, 1)


def test_one_query_gives_a_user_s_jobs_by_rule_and_checked_as_a_log_s_are(rig, calls):
    (rig.folder / "rows").write_text(
        "6_[1,3...];ann;lab;main;;CANCELLED;1700000000;None;1700000001;0;5;;1;1;;00:00;1G;;;;;None assigned;redo;@"
        "7;ann;lab;main;rule_align;FAILED;1700000000;1700000001;1700000301;300;5;;1;1;;00:30;1G;;;;;n1;flow;@"
    )
    assert [(job.application, job.status) for job in recent_jobs("ann", 3)] == [("align", "timeout")]
    assert [call[0] for call in calls()] == ["--user=ann"] * 3
    (rig.folder / "down").touch()
    with pytest.raises(InputError, match="database"):
        recent_jobs(None, 1)


def test_a_wrapper_that_prints_a_format_of_its_own_is_refused_at_its_first_line(rig, calls):
    (rig.folder / "sacct").write_text("#!/bin/sh\nyes '7|ann|lab|main|COMPLETED' | head -n 300000\n")
    with pytest.raises(InputError, match="not in the format"):
        recent_jobs("ann", 1)
