import json
import random
import re
import resource
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.processes import eventually, loadvane
from harness.programs import need
from harness.sidecar import append, holds, line, sidecar
from loadvane.common.errors import InputError
from loadvane.jobs.families import family_of
from tests.daemons.sidecar.conftest import Rig

GIB = 2**30
RUNS = [
    line(n, memory=GIB, cpu_time=20, user="secret-ann", arguments=["secret"], requested_time=600) for n in range(40)
]


def test_the_metrics_are_sound_documented_and_name_no_user(rig):
    append(rig.log, *RUNS, line(99, "train", gpus=2, account="secret"))
    with rig.log.open("ab") as log:
        log.writelines(
            b'{"application": "a%bb \\"\\n%%d", "run_time": 5}\n' % odd for odd in (b"x", b"y", b"\\r", b"\\u0000")
        )
    metrics, text = rig.metrics(), rig.get("/metrics").body
    assert 20 <= metrics['loadvane_job_estimate{application="align",resource="run_time"}'] <= 26
    assert metrics['loadvane_job_request_waste_ratio{resource="run_time"}'] == pytest.approx(600 / 22.875 - 1)
    assert metrics['loadvane_jobs_scored_total{method="median",resource="memory"}'] == 25
    assert sum('resource="memory"' in name for name in metrics if "job_estimate" in name) == 1
    assert (
        b"secret" not in text + rig.get("/api/v1/applications").body + rig.get("/api/v1/runs", application="align").body
    )
    documented = re.findall(r"`(loadvane_job\w+)", (Path(__file__).parents[3] / "docs/sidecar.md").read_text())
    assert set(documented) == set(re.findall(r"^loadvane_job\w+", text.decode(), re.MULTILINE))
    check = subprocess.run([need("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert check.returncode == 0, check.stderr


def test_the_recent_miss_ratio_is_of_completed_runs_and_the_page_gets_kills_apart(rig):
    killed = (line(n, status="timeout", run_time=5, requested_time=5) for n in range(41, 51))
    append(rig.log, *RUNS, line(40, run_time=55), *killed)
    ratio = rig.metrics()['loadvane_job_recent_miss_ratio{application="align",resource="run_time"}']
    [align] = json.loads(rig.get("/api/v1/applications").body)["applications"]
    run_time = align["resources"]["run_time"]
    assert (align["killed"], run_time["bounded"] <= 41, run_time["missed"] > 0) == ({"run_time": 10}, True, True)
    assert ratio == pytest.approx(run_time["missed"] / run_time["bounded"])
    assert b"Killed runs do not count" in rig.get("/metrics").body


def test_extreme_figures_stop_nothing(rig):
    chance, amounts = random.Random(1), [None, 0, 1e-300, 1, 1e18]
    fields = ("run_time", "memory", "cpu_time", "requested_time", "requested_memory", "input_size", "submit_time")
    for number in range(300):
        figures = {field: chance.choice(amounts) for field in fields}
        figures["end_time"] = 1_700_000_000 + 60 * number  # a job with a wild end would not be learned
        status = chance.choice(["completed", "completed", "timeout", "out_of_memory"])
        append(rig.log, line(number, status=status, user="ann", cpus=chance.choice([1, 10**9]), **figures))
    assert rig.jobs() + rig.health("skipped") == 300
    assert rig.ask("estimate", application="align", cpus="1000000000", requested_memory="999999P")["runs"] > 250


@settings(max_examples=10)
@given(st.sets(st.text(st.characters(codec="utf-8") | st.sampled_from('\r\n\0\x0b\x85"\\%# '), min_size=1), min_size=1))
def test_any_name_is_published_as_it_is(tmp_path_factory, names):
    rig = Rig(tmp_path_factory.mktemp("names"))
    append(rig.log, *(line(number, name, user=name, queue=name, host=name) for number, name in enumerate(names)))
    assert rig.jobs() == len(names)
    runs = re.findall(r'^loadvane_job_runs\{application=(".*")\} ', rig.get("/metrics").body.decode(), re.MULTILINE)
    assert {json.loads(label, strict=False) for label in runs} == set(map(family_of, names))
    assert all(rig.ask("estimate", application=name, user=name)["user_runs"] == 1 for name in names)
    rig.stop()


def test_names_that_are_not_utf8_stay_apart(rig):
    rig.log.write_bytes(b"application,run_time\na\xfcb,1\na\xfdb,2\n")
    assert [value for name, value in rig.metrics().items() if "job_runs" in name] == [1, 1]


def test_a_name_that_was_cut_is_found_by_its_whole(rig):
    append(rig.log, line(1, name := "n" * 5000))
    rig.jobs()
    assert (rig.ask("estimate", application=name)["runs"], len(rig.ask("runs", application=name)["times"])) == (1, 1)


def test_the_api_keeps_the_user_s_own_figure(rig):
    append(rig.log, *RUNS)
    rig.jobs()
    needs = rig.ask("estimate", application="align", requested_time="2h", user="")["needs"]
    assert needs["run_time"]["request"] == 7200
    assert GIB <= needs["memory"]["request"] < 2 * GIB


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"application": ""}, "name the application"),
        ({"cpus": "many"}, "cpus: 'many'"),
        ({"miss_rate": "2"}, "miss rate"),
        ({"cpu": "2"}, "unknown parameter `cpu`"),
    ],
)
def test_a_bad_question_is_told_why(rig, query, cause):
    rig.start()
    with pytest.raises(InputError, match=cause):
        rig.ask("estimate", **{"application": "align"} | query)


def test_a_full_disk_delays_jobs_but_loses_none(tmp_path):
    append(log := tmp_path / "jobs.log", *RUNS)
    with sidecar(tmp_path, log) as server:
        holds(server, 40)
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (40_000, limits[1]))
        append(log, "not a job\n", *map(line, range(40, 50)))
        eventually(lambda: server.metrics()["loadvane_job_history_up"] == 0)
        assert server.get("/api/v1/estimate?application=align").json()["runs"] == 40
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        assert holds(server, 50)['loadvane_job_runs{application="align"}'] == 50
        assert server.metrics()[f'loadvane_job_log_skipped_total{{log="{log}"}}'] == 1
        second = loadvane("jobs", "serve", log, "--state.dir", tmp_path / "state")
        assert (second.returncode, "in use" in second.stderr) == (2, True)
        assert server.stop() == 0


def test_a_start_on_a_full_disk_waits_for_room(tmp_path):
    append(log := tmp_path / "jobs.log", *RUNS)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with sidecar(
        tmp_path, log, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    ) as server:
        assert server.metrics()["loadvane_job_history_up"] == 0
        assert "is the disk full" in server.log
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        assert holds(server, 40)["loadvane_job_history_up"] == 1


def test_a_state_folder_that_cannot_be_written_is_refused_with_the_remedy(tmp_path):
    result = loadvane("jobs", "serve", tmp_path / "jobs.log", "--state.dir=/proc/none")
    assert (result.returncode, "choose another --state.dir" in result.stderr) == (2, True)
