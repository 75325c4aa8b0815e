"""Runs of Jobs, read from a real Prometheus. It holds the cluster `eu` three times: from replicas, and two scrapes."""

import json
import time

import pytest
import yaml

from harness.browser import flaws, lead
from harness.cluster_history import MIB, ClusterHistory, Container
from harness.processes import eventually, free_port, loadvane
from harness.prometheus import Prometheus, VictoriaMetrics
from harness.sidecar import holds, sidecar
from loadvane.common.errors import InputError
from loadvane.jobs.sources.kubernetes import ClusterSettings, KubernetesSource, read_cluster
from loadvane.kubernetes.queries import ClusterQueries
from loadvane.prometheus.client import Prometheus as Client
from loadvane.prometheus.settings import PrometheusSettings

HOUR, DAY, GIB = 3600, 86_400, 2**30
NOW = int(time.time()) // 60 * 60
T = NOW - 2 * HOUR + 7  # when most Jobs start
SIZES = {"requests": {"cpu": 2, "memory": GIB}, "limits": {"memory": 2 * GIB}}
SMALL = {"requests": {"memory": 200 * MIB}, "limits": {"memory": 256 * MIB}}
SUCCESS = 'loadvane_job_log_last_success_timestamp_seconds{log="kubernetes"}'
FAILED, LATE = "BackoffLimitExceeded", "DeadlineExceeded"


def made_up_cluster():
    cluster = ClusterHistory(NOW + HOUR, cluster="eu")

    def cronjob(name, *containers, start=T, seconds=600, **options):
        end = seconds and start + seconds
        return cluster.job(f"{name}-{start // 60}", containers, start, end, cronjob=name, **options)

    for day in range(6):
        start = T - day * 6 * HOUR
        main = Container(cpu=0.5, memory=(300 + day) * MIB, start=start + 20, **SIZES)
        cronjob("backup", main, start=start, seconds=620, deadline=7200)
        cronjob("brief", Container(**SIZES), start=start, seconds=120)
    cluster.deployment("backup-api", [Container(memory=9 * GIB)], T, T + 900)
    cronjob("backup", Container(memory=50 * MIB), namespace="mail")
    cronjob("seed", Container(), namespace="preview-101")
    cronjob("seed", Container(), namespace="preview-102")
    cronjob("blink", Container(**SIZES), seconds=4)
    cronjob("glimpse", Container(memory=MIB), start=T + 22, seconds=8)  # one sample, a second after its start
    cronjob("hungry", Container(reason="OOMKilled", **SMALL), seconds=2, failure=FAILED)
    cronjob("retried", Container(restarts=((T + 200, "OOMKilled"),), **SMALL))
    looping = Container(restarts=((T + 100, "OOMKilled"), (T + 300, "OOMKilled")), reason=None, **SMALL)
    cronjob("looping", looping, seconds=400, kept=0, failure=FAILED)
    cronjob("broken", Container(reason="Error"), failure=FAILED)
    cronjob("late", Container(reason=None), deadline=600, failure=LATE)
    cronjob("polite", Container(), seconds=601, deadline=600)  # it answers the signal with exit code 0
    cronjob("replaced", Container(reason=None), deadline=700, kept=0)
    cronjob("running", Container(), seconds=None)
    cronjob("stuck", Container(start=NOW + DAY), deadline=600, failure=LATE)  # its image cannot be pulled
    setup, proxy = Container("setup", memory=4 * GIB, init=True, end=T + 60), Container("proxy", sidecar=True)
    cronjob("meshed", setup, proxy, Container(memory=70 * MIB, start=T + 60))
    cronjob("pair", Container("work", memory=500 * MIB), Container("upload", memory=20 * MIB))
    cronjob("train", Container(requests={"nvidia_com_gpu": 2}))
    early_peak = Container(memory=lambda times: (100 + 900 * (times < T - 29 * HOUR)) * MIB)
    cronjob("long", early_peak, start=T - 30 * HOUR, seconds=30 * HOUR)
    cronjob("kept", Container(), start=T - 26 * HOUR, kept=2 * DAY)
    for name in ("import-x7k2p", "import-bbcdq", "export-20250101", "export-20250102"):
        cluster.job(name, [Container()], T, T + 300)
    # A hook, made again under the same name.
    cluster.job("migrate", [Container(reason=None)], T, T + 300, kept=60, deadline=300, failure=LATE)
    cluster.job("migrate", [Container()], T + 900, T + 1100, deadline=300)
    cluster.job("shards", [], T, T + 700, deadline=900)
    for wave in (0, 350):
        cluster.pod(f"shards-{wave}-bcdfg", [Container()], T + wave, T + wave + 350, 600, ("Job", "shards"))
    # Its pod is deleted at once, and the Job stays.
    cluster.job("tidy", [], T, T + 300)
    cluster.pod("tidy-bcdfg", [Container(reason=None)], T, T + 300, 0, ("Job", "tidy"))
    cluster.pod("web-0", [Container()], NOW - HOUR, owner=("StatefulSet", "web"))
    return cluster


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    eu, us = made_up_cluster(), ClusterHistory(NOW, cluster="us")
    us.job(f"backup-{T // 60}", [Container(memory=8 * GIB, **SIZES)], T, T + 100, cronjob="backup")
    history = [*eu.lines(prometheus_replica="a"), *eu.lines(prometheus_replica="b"), *eu.lines(service="old")]
    with Prometheus(tmp_path_factory.mktemp("jobs"), history=history + us.lines(honor_labels=False)) as prometheus:
        yield prometheus


def settings(server, match="", history=2 * DAY, **options):
    return ClusterSettings(PrometheusSettings(server.url), ClusterQueries(match, **options), history)


def read(server, now=NOW, **options):
    return read_cluster(settings(server, **options), now, pytest.fail)


@pytest.fixture(scope="module")
def jobs(server):
    return read(server)


@pytest.fixture(scope="module")
def runs(jobs):
    return lambda name: [job for job in jobs if job.application == f"eu/shop/{name}"]


def test_a_run_has_its_times_usage_and_requests_although_its_pod_is_gone(runs):
    assert [run.memory / MIB for run in runs("backup")] == [305, 304, 303, 302, 301, 300]
    run = runs("backup")[-1]
    assert (run.status, run.submit_time, run.start_time, run.end_time) == ("completed", T, T + 20, T + 620)
    assert (run.run_time, run.cpu_time) == (600, pytest.approx(300, rel=0.02))
    assert (run.cpus, run.allocated_memory, run.requested_memory, run.requested_time) == (2, GIB, 2 * GIB, 7200)
    assert (run.account, run.queue, run.host, run.job_name) == ("shop", "eu", "worker-1", f"backup-{T // 60}")
    assert run.memory_samples == 20
    assert runs("train")[0].gpus == 2


def test_jobs_of_one_name_in_other_namespaces_and_clusters_stay_apart(server, jobs):
    peaks = {job.application: job.memory for job in jobs if "backup" in job.application}
    assert peaks == {"eu/shop/backup": 300 * MIB, "eu/mail/backup": 50 * MIB, "us/shop/backup": 8 * GIB}
    assert [job.application for job in read(server, match='{namespace="mail"}')] == ["eu/mail/backup"]
    assert [job.application for job in read(server, match='cluster="us"', cluster_label="site")] == ["shop/backup"]


@pytest.mark.parametrize(("name", "seconds"), [("blink", 4), ("glimpse", 8)])
def test_a_run_that_is_too_short_to_be_sampled_has_unknown_usage(runs, name, seconds):
    assert [(run.status, run.run_time, run.memory, run.cpu_time) for run in runs(name)] == [
        ("completed", seconds, None, None)
    ]


@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        ("hungry", ["out_of_memory"]),
        ("retried", ["out_of_memory", "completed"]),
        ("looping", ["out_of_memory"]),
        ("broken", ["failed"]),
        ("late", ["timeout"]),
        ("polite", ["timeout"]),
        ("replaced", ["cancelled"]),
        ("tidy", ["completed"]),
        ("migrate", ["timeout", "completed"]),
        ("kept", ["completed"]),
        ("running", []),
        ("stuck", []),
    ],
)
def test_each_end_is_told_apart(runs, name, statuses):
    assert [run.status for run in runs(name)] == statuses


def test_a_restarted_run_is_timed_from_its_last_start(runs):
    assert (runs("retried")[1].run_time, runs("retried")[1].cpu_time) == (400, None)


def test_a_run_that_passed_its_deadline_ended_there(runs):
    assert (runs("late")[0].run_time, runs("late")[0].requested_time) == (600, 600)


def test_init_containers_and_sidecars_do_not_count_towards_the_main_container(runs):
    assert [(run.memory, run.run_time) for run in runs("meshed")] == [(70 * MIB, 540)]
    assert (runs("pair/work")[0].memory, runs("pair/upload")[0].memory) == (500 * MIB, 20 * MIB)


def test_jobs_without_a_cronjob_go_by_the_family_of_their_name(runs):
    assert (len(runs("import-*")), len(runs("export-*"))) == (2, 2)


def test_each_pod_of_a_job_is_a_run(runs):
    assert [(run.submit_time, run.start_time) for run in runs("shards")] == [(T, T), (T, T + 350)]


def test_a_run_of_days_has_the_peak_of_its_whole_life(server, runs):
    assert [run.memory for run in runs("long")] == [1000 * MIB]
    recent = {job.application: job.memory for job in read(server, history=3 * HOUR)}
    assert recent["eu/shop/long"] == 1000 * MIB
    assert "eu/shop/kept" not in recent


def poll(source, positions, now):
    found = []
    for entry in source.entries(positions.get, now):
        found += [entry[1]] if entry else []
        time.sleep(0 if entry else 0.002)
    positions |= source.positions()
    return found


def test_polling_gives_each_run_once_and_as_one_reading_does(server, jobs):
    source, positions = KubernetesSource(settings(server, 'cluster="eu"')), {}
    polled = [job for now in (*range(T + 30, T + 1400, 110), NOW) for job in poll(source, positions, now)]
    expected = [job for job in jobs if job.queue == "eu"]
    assert sorted(polled, key=lambda job: job.job_id) == sorted(expected, key=lambda job: job.job_id)


def test_runs_that_were_not_committed_are_given_again(server):
    source = KubernetesSource(settings(server, history=3 * HOUR))
    assert poll(source, {}, NOW) == poll(source, {}, NOW) != []


def test_a_pod_is_not_taken_for_gone_while_kube_state_metrics_is_down(tmp_path):
    cluster = ClusterHistory(NOW)
    cluster.job("slow", [Container()], T, T + HOUR)
    down = [f" {at}" for at in range(NOW - 2 * HOUR + 600, NOW - HOUR + 300, 30)]
    history = [line for line in cluster.lines() if not (line.startswith("kube_") and line.endswith(tuple(down)))]
    with Prometheus(tmp_path, history=history) as server:
        source, positions = KubernetesSource(settings(server, history=DAY)), {}
        assert poll(source, positions, T + 500) + poll(source, positions, T + 1000) == []
        with pytest.raises(InputError, match="has no kube_pod_owner: it must scrape kube-state-metrics"):
            poll(source, positions, T + 2000)
        assert [(job.status, job.run_time) for job in poll(source, positions, T + HOUR + 400)] == [("completed", HOUR)]


@pytest.mark.parametrize(("interval", "advised"), [(10, True), (60, False)])
def test_memory_is_cut_by_how_many_samples_the_runs_had_and_not_by_their_length(tmp_path, interval, advised):
    cluster, seconds = ClusterHistory(NOW, interval), 100 if advised else 200
    for start in range(T, T + 1500, 300):
        cluster.job(f"sync-{start // 60}", [Container(**SIZES)], start, start + seconds, cronjob="sync")
    with Prometheus(tmp_path, history=cluster.lines()) as server:
        result = loadvane("jobs", "estimate", f"--prometheus.url={server.url}", "--application=shop/sync", "--json")
    assert bool(json.loads(result.stdout)["needs"]["memory"]["safe"]) == advised


def test_kills_are_seen_although_no_scrape_finds_the_container_running(tmp_path):
    cluster = ClusterHistory(NOW)
    crashing = Container(restarts=((T + 1, "OOMKilled"), (T + 12, "OOMKilled")), end=T + 13, reason=None, **SMALL)
    cluster.job("crashing", [crashing], T, T + 300, kept=0, failure=FAILED)
    cluster.job("other", [Container()], T, T + 300)
    history = [line for line in cluster.lines() if not ("state_started" in line and "crashing" in line)]
    with Prometheus(tmp_path, history=history) as server:
        run, _ = read(server)
    assert (run.status, run.run_time, run.requested_memory) == ("out_of_memory", None, 256 * MIB)


def test_the_queries_do_not_grow_with_the_jobs(tmp_path, monkeypatch):
    cluster, asked, instant = ClusterHistory(NOW), [], Client.instant
    cluster.job("one", [Container()], T, T + 60, kept=60, namespace="few")
    for number in range(300):
        name = "".join(chr(ord("a") + int(digit)) for digit in f"{number:03}") + "-of-many"
        cluster.job(name, [Container()], T, T + 60, kept=60, namespace="many")
    monkeypatch.setattr(Client, "instant", lambda self, query, at: asked.append(query) or instant(self, query, at))
    with Prometheus(tmp_path, history=cluster.lines()) as server:
        assert len(read(server, match='namespace="few"')) == 1
        few = len(asked)
        assert [job.memory for job in read(server, match='namespace="many"')] == [100 * MIB] * 300
    assert len(asked) == 2 * few
    assert max(map(len, asked)) < 2000


def test_victoriametrics_gives_the_same_runs(tmp_path, jobs):
    def facts(found):
        return {(job.job_id, job.status, job.memory, job.start_time) for job in found if job.queue == "eu"}

    with VictoriaMetrics(tmp_path, made_up_cluster().lines()) as server:
        assert facts(read(server)) == facts(jobs)


def test_the_requests_are_printed_in_kubernetes_terms(server):
    result = loadvane("jobs", "estimate", f"--prometheus.url={server.url}", "--history=2d", "--format=kubernetes")
    assert result.returncode == 0, result.stderr
    texts = {text.split()[1]: text for text in result.stdout.split("---\n")}
    backup, hungry, late = (yaml.safe_load(texts[f"eu/shop/{name}"]) for name in ("backup", "hungry", "late"))
    assert 660 + 2 * 20 <= backup["activeDeadlineSeconds"] < 2000
    requests, limits = backup["resources"]["requests"], backup["resources"]["limits"]
    assert 600 < int(requests["cpu"].removesuffix("m")) < 650
    assert 1.1 * 305 <= int(requests["memory"].removesuffix("Mi")) < 512
    assert limits == {"memory": requests["memory"]}
    assert hungry == {"resources": {"requests": {"memory": "512Mi"}, "limits": {"memory": "512Mi"}}}
    assert late == {"activeDeadlineSeconds": 1200}
    assert yaml.safe_load(texts["eu/shop/blink"]) == {}
    assert "keep your memory" in texts["eu/shop/blink"]
    assert "keep your memory: these short runs had fewer than 5 samples" in texts["eu/shop/brief"]


def test_a_backtest_counts_the_runs_of_a_saved_log_once(server, jobs, tmp_path):
    cluster = f"--prometheus.url={server.url}", "--history=2d"
    (tmp_path / "runs.jsonl").write_text(loadvane("jobs", "read", *cluster).stdout)
    for source in cluster, [tmp_path / "runs.jsonl"], [tmp_path / "runs.jsonl", *cluster]:
        result = loadvane("jobs", "backtest", *source, "--json", f"--html={tmp_path / 'report.html'}")
        assert json.loads(result.stdout)["jobs"] == len(jobs), result.stderr


def test_a_backtest_saves_memory_from_the_request_and_not_from_the_limit(server):
    result = loadvane("jobs", "backtest", f"--prometheus.url={server.url}", "--history=2d", "--json")
    assert result.returncode == 0, result.stderr
    (saving,) = (one for one in json.loads(result.stdout)["savings"] if one["application"] == "eu/shop/backup")
    assert saving["requested_memory_gib_hours"] == pytest.approx(saving["runs"] * 600 / HOUR)
    assert 0 < saving["saved_memory_gib_hours"] < 0.7 * saving["requested_memory_gib_hours"]


def test_the_report_goes_by_namespace_and_holds_the_requests(server, jobs):
    result = loadvane("jobs", "report", f"--prometheus.url={server.url}", "--history=2d", "--json")
    report = json.loads(result.stdout)
    assert (report["by"], report["total"]["jobs"]) == ("account", len(jobs))
    assert {row["name"] for row in report["rows"]} == {job.account for job in jobs}
    held = sum((job.cpus or 0) * (job.run_time or 0) for job in jobs)
    assert report["total"]["core_hours"] == pytest.approx(held / HOUR)


def test_the_sidecar_serves_the_runs_and_counts_none_twice_after_a_restart(server, jobs, tmp_path):
    for new in len(jobs), 0:
        with sidecar(tmp_path, f"--prometheus.url={server.url}", "--history=2d", "--interval=1h") as daemon:
            holds(daemon, len(jobs))
            metrics = eventually(lambda: (now := daemon.metrics()).get(SUCCESS) and now)
            assert metrics["loadvane_job_history_jobs"] == len(jobs)
            assert metrics['loadvane_job_log_jobs_total{log="kubernetes"}'] == new
            assert metrics['loadvane_job_runs{application="eu/shop/backup"}'] == 6
            assert metrics['loadvane_job_runs{application="eu/preview-*/seed"}'] == 2
            answer = daemon.get("/api/v1/estimate", params={"application": "eu/shop/hungry"}).json()
            assert answer["needs"]["memory"]["safe"] == 512 * MIB


def test_the_sidecar_page_gives_a_cluster_no_slurm_flags(server, jobs, tmp_path, page):
    with sidecar(tmp_path, f"--prometheus.url={server.url}", "--history=2d", "--interval=1h") as daemon:
        holds(daemon, len(jobs))
        page.goto(daemon.url)
        page.get_by_role("link", name="eu/shop/backup", exact=True).last.wait_for()
        overview = page.inner_text("main")
        page.get_by_role("link", name="eu/shop/backup", exact=True).last.click()
        page.get_by_role("heading", name="For eu/shop/backup, ask for").wait_for()
        assert lead(page)[1].endswith("MiB of memory.")
        assert "--format kubernetes" in page.inner_text(".answer")
        assert not [word for word in ("sbatch", "--mem", "--time") if word in overview + page.inner_text("main")]
        assert flaws(page) == []


def test_the_sidecar_starts_without_its_prometheus(tmp_path):
    with sidecar(tmp_path, f"--prometheus.url=http://127.0.0.1:{free_port()}") as daemon:
        eventually(lambda: daemon.metrics()['loadvane_job_log_up{log="kubernetes"}'] == 0)
        assert "cannot be reached" in daemon.log


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--match=namespace="], "refused the query"),
        (['--match=namespace="none"'], "no finished Jobs in Prometheus"),
        (["--history=14"], "must be from 1m"),
    ],
)
def test_bad_flags_get_a_clear_error(server, flags, cause):
    result = loadvane("jobs", "estimate", f"--prometheus.url={server.url}", *flags)
    assert (result.returncode > 0, cause in result.stderr, "Traceback" in result.stderr) == (True, True, False)
