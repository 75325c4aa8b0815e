"""`loadvane rightsize` on a real Prometheus. Most workloads stand for a fault that KRR's or the VPA's users met."""

import json
import signal
import time

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from harness.browser import cells, flaws, lead
from harness.cluster_history import MIB, ClusterHistory, Container
from harness.panels import DASHBOARDS, run
from harness.processes import daemon, eventually
from harness.prometheus import Prometheus, VictoriaMetrics
from loadvane.cli.main import main
from loadvane.prometheus.client import Prometheus as Client

pytestmark = pytest.mark.xdist_group("rightsize")
HOUR, DAY, GIB = 3600, 86_400, 2**30
SPAN = 10 * HOUR
FLAGS = "--history", "12h", "--min-history", "3h"
ROOMY = {"requests": {"cpu": 2, "memory": GIB}, "limits": {"memory": 2 * GIB}}
TIGHT = {"requests": {"cpu": 0.1, "memory": 100 * MIB}, "limits": {"memory": 200 * MIB}}


def app(name="main", **changes):
    return Container(name, **{"cpu": 0.5, "memory": 200 * MIB, **ROOMY, **changes})


def fixed(cpu, memory):
    return {kind: {"cpu": cpu, "memory": memory} for kind in ("requests", "limits")}


def shop(now):
    cluster, start = ClusterHistory(now + 900, interval=60, cluster="eu"), now - SPAN
    deploy, middle = cluster.deployment, now - SPAN // 2
    deploy("web", [app()], start, replicas=3)
    deploy("web-api", [app(memory=600 * MIB)], start)
    deploy("fits", [app(requests={"cpu": 0.52, "memory": 210 * MIB}, limits={"memory": 240 * MIB})], start)
    deploy("rolled", [app(memory=500 * MIB, requests={"cpu": 8})], start, now - HOUR)
    deploy("rolled", [app(memory=500 * MIB)], now - HOUR)
    deploy("enlarged", [app(requests={"cpu": 2, "memory": 300 * MIB}, limits={"memory": 300 * MIB})], start, now - 600)
    deploy("enlarged", [app()], now - 600)
    deploy("uncapped", [app()], start, now - 600)
    deploy("uncapped", [app(requests={"cpu": 3, "memory": GIB}, limits={})], now - 600)
    deploy("settled", [app(**TIGHT)], start, middle)
    deploy("settled", [app()], middle)
    deploy("undone", [app()], start)
    deploy("undone", [app(requests={"cpu": 7})], now - 2 * HOUR, now - HOUR)
    deploy("deleted", [app()], start, now - HOUR)
    deploy("renamed", [app(), app("old")], start, middle)
    deploy("renamed", [app()], middle)
    deploy("new", [app()], now - HOUR)
    deploy("bare", [app(requests={}, limits={})], start)
    deploy("starter", [app(memory=lambda times: np.where(times < start + 120, 900, 200) * MIB)], start)
    deploy("unscraped", [app(high_water_mark=910 * MIB)], start)
    deploy("ancient", [app()], now - 13 * HOUR)
    deploy("latest", [app(memory=lambda times: np.where(times > now - 120, 800, 200) * MIB)], start)
    deploy("leak", [app(memory=lambda times: (200 + (times - start) / 360) * MIB)], start)
    deploy("killed", [app(memory=120 * MIB, restarts=((middle, "OOMKilled"),), **TIGHT), app("helper")], start)
    deploy("crashed", [app(memory=120 * MIB, restarts=((middle, "Error"),), **TIGHT)], start)
    deploy("looping", [app(**TIGHT, start=now + 3600)], now - 600)
    cluster.state("kube_pod_container_status_last_terminated_reason", kill_labels(cluster, "looping"), now - 540)
    deploy("throttled", [app(cpu=0.2, throttled=0.6, requests={"cpu": 0.4}, limits={"cpu": 0.5})], start)
    deploy("capped", [app(cpu=0.2, requests={"cpu": 1}, limits={"cpu": 4})], start)
    deploy("guaranteed", [app(cpu=0.2, **fixed(1.5, GIB))], start)
    deploy("pinned", [app(cpu=1.1, **fixed(4, GIB))], start)
    for name, metrics in {"on-cpu": ["cpu"], "on-memory": ["memory"], "on-queue": ["queue"], "on-any": []}.items():
        deploy(name, [app()], start)
        cluster.autoscaler("Deployment", name, metrics, start)
    setup = app("setup", init=True, end=start + 100, memory=10 * MIB)
    deploy("meshed", [setup, app("logs", sidecar=True, memory=80 * MIB), app(), app("istio-proxy")], start)
    # The same name for a new pod, with the limit that mended it.
    died = app(memory=120 * MIB, restarts=((middle - HOUR, "OOMKilled"),), **TIGHT)
    mended = app(memory=120 * MIB, requests={"cpu": 0.5, "memory": 200 * MIB}, limits={"memory": 300 * MIB})
    cluster.pod("db-0", [died], start, middle, owner=("StatefulSet", "db"))
    cluster.pod("db-0", [mended], middle, owner=("StatefulSet", "db"))
    for node, memory in enumerate((100, 300)):
        cluster.pod(f"agent-{node}", [app(memory=memory * MIB)], start, owner=("DaemonSet", "agent"), namespace="ops")
    cluster.pod("custom-0", [app()], start, owner=("Cluster", "custom"))
    cluster.pod("debug", [app()], start)
    jobs = {"report": (app(cpu=1), 290), "blink": (app(memory=MIB), 100), "dropped": (app(), 600)}
    jobs["hungry"] = app(memory=MIB, reason="OOMKilled", **TIGHT), 100
    for name, (container, seconds) in jobs.items():
        cluster.cronjob(name, start, now - HOUR if name == "dropped" else None)
        for began in range(start, now - HOUR, HOUR):
            cluster.job(f"{name}-{began // 60}", [container], began, began + seconds, cronjob=name)
    return cluster


def kill_labels(cluster, deployment):
    pod = next(own for _, own, _, _ in cluster._series if own.get("pod", "").startswith(deployment) and "uid" in own)
    return {name: pod[name] for name in ("namespace", "pod", "uid")} | {"container": "main", "reason": "OOMKilled"}


def small(now, memory, **labels):
    cluster = ClusterHistory(now + 900, interval=60, **labels)
    cluster.deployment("web", [app(memory=memory)], now - SPAN, replicas=2)
    return cluster


@pytest.fixture(scope="module")
def now():
    return int(time.time())


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, now):
    twice = small(now, 700 * MIB, cluster="us")
    lines = [
        *shop(now).lines(),
        *twice.lines(prometheus_replica="a"),
        *twice.lines(prometheus_replica="b", job="second"),
        *small(now, 300 * MIB, cluster="relabelled").lines(honor_labels=False),
        *(line for line in small(now, MIB, cluster="blind").lines() if line.startswith("kube_")),
    ]
    with Prometheus(tmp_path_factory.mktemp("prometheus"), history=lines) as server:
        yield server


def rightsize(server, *flags, code=0):
    arguments = ["rightsize", "--prometheus.url", server.url, *FLAGS, *map(str, flags)]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
def report(prometheus, folder):
    flags = "--json", "--backtest", "--patches", folder / "patches", "--html", folder / "page.html"
    return json.loads(rightsize(prometheus, *flags).stdout)


@pytest.fixture(scope="module")
def row(report):
    rows = {(one["cluster"], one["workload"], one["container"]): one for one in report["workloads"]}
    return lambda workload, container="main", cluster="eu": rows.get((cluster, workload, container))


@pytest.fixture(scope="module")
def patches(report, folder):
    return {path.stem: yaml.safe_load(path.read_text()) for path in (folder / "patches/cluster-eu").iterdir()}


def advised(one):
    return {field: one[field] for field in one["present"]}


def test_a_steady_workload_gets_what_one_pod_uses_without_the_pause_container_or_a_namesake(row):
    web = row("web")
    assert web["cpu_request"] == pytest.approx(0.5, abs=0.002)
    assert (web["memory_request"], web["memory_limit"], web["cpu_limit"]) == (200 * MIB, 230 * MIB, None)
    assert (web["pods"], web["memory_freed"], web["findings"]) == (3, 3 * (GIB - 200 * MIB), [])


def test_only_real_containers_of_workloads_that_exist_are_listed(report, row):
    assert {one["container"] for one in report["workloads"]} == {"main", "helper", "setup", "logs", "istio-proxy"}
    assert [row(name) for name in ("deleted", "dropped", "custom", "debug")] == [None] * 4


def test_copies_of_series_are_not_added_up_and_clusters_stay_apart(row):
    copied, relabelled = row("web", cluster="us"), row("web", cluster="relabelled")
    assert (copied["memory_request"], copied["pods"]) == (700 * MIB, 2)
    assert copied["cpu_request"] == pytest.approx(0.5, abs=0.002)
    assert (relabelled["memory_request"], relabelled["present"]["cpu_request"]) == (300 * MIB, 2)


def test_history_follows_a_rollout_and_the_present_is_the_newest_pod_that_exists(row):
    assert row("rolled")["history_seconds"] >= SPAN
    assert row("rolled")["memory_limit"] == 575 * MIB
    assert row("rolled")["present"]["cpu_request"] == row("undone")["present"]["cpu_request"] == 2


def test_a_recent_raise_is_not_undone_from_the_history_of_older_pods(row):
    enlarged, uncapped, settled = row("enlarged"), row("uncapped"), row("settled")
    assert (enlarged["memory_request"], enlarged["memory_limit"]) == (GIB, 2 * GIB)
    assert enlarged["cpu_request"] == pytest.approx(0.5, abs=0.01)
    assert advised(uncapped) == uncapped["present"]
    assert enlarged["findings"] == uncapped["findings"] == ["just_raised"]
    assert (settled["memory_limit"], settled["findings"]) == (230 * MIB, [])


def test_the_busiest_pod_decides(row):
    assert (row("agent")["memory_request"], row("agent")["pods"]) == (300 * MIB, 2)


def test_nothing_changes_with_too_little_history_or_for_a_small_gain(row, patches):
    assert row("new")["findings"] == ["little_history"]
    for name in "new", "fits":
        assert advised(row(name)) == row(name)["present"]
        assert f"shop_deployment_{name}_main" not in patches


@pytest.mark.parametrize(("name", "peak"), [("starter", 900), ("unscraped", 900), ("latest", 800)])
def test_the_limit_covers_a_brief_peak(row, name, peak):
    assert row(name)["memory_limit"] >= 1.15 * peak * MIB - 1


def test_a_start_that_the_scrapes_did_not_see_is_pointed_out(row):
    assert (row("unscraped")["findings"], row("ancient")["findings"]) == (["hidden_peak"], ["start_unseen"])


def test_growth_is_foreseen(row):
    assert "growing" in row("leak")["findings"]
    assert row("leak")["memory_request"] > 600 * MIB
    assert row("leak")["memory_limit"] >= row("leak")["present"]["memory_limit"]


@pytest.mark.parametrize("name", ["killed", "looping", "hungry"])
def test_a_killed_container_gets_more_even_if_its_samples_are_low_or_missing(row, name):
    assert (row(name)["memory_request"], row(name)["memory_limit"]) == (200 * MIB, 300 * MIB)
    assert row(name)["at_risk"]


def test_a_kill_raises_no_other_container_and_another_crash_raises_none(row):
    assert row("killed", "helper")["memory_limit"] == 230 * MIB
    assert row("crashed")["memory_limit"] == 138 * MIB


def test_a_kill_that_was_mended_neither_raises_again_nor_is_forgotten(row):
    assert advised(row("db")) == row("db")["present"]
    assert not row("db")["at_risk"]


def test_throttling_raises_the_cpu_limit_and_keeps_the_request(row):
    assert (row("throttled")["cpu_request"], row("throttled")["cpu_limit"]) == (0.4, 0.75)
    assert (row("capped")["cpu_request"], row("capped")["cpu_limit"]) == (pytest.approx(0.2, abs=0.002), 4)


def test_guaranteed_stays_guaranteed_and_whole_cores_stay_whole(row):
    one = row("guaranteed")
    assert one["cpu_request"] == one["cpu_limit"] == pytest.approx(0.3, abs=0.002)
    assert one["memory_request"] == one["memory_limit"] == 230 * MIB
    assert row("pinned")["cpu_request"] == row("pinned")["cpu_limit"] == 2


def test_a_pod_without_resources_gets_them(row):
    assert (row("bare")["memory_limit"], row("bare")["findings"]) == (230 * MIB, ["best_effort"])
    assert row("bare")["memory_freed"] == -200 * MIB


@pytest.mark.parametrize(
    ("name", "kept"),
    [("on-cpu", {"cpu"}), ("on-memory", {"memory"}), ("on-queue", set()), ("on-any", {"cpu", "memory"})],
)
def test_what_an_hpa_scales_on_is_left_alone(row, name, kept):
    same = {key for key in ("cpu", "memory") if row(name)[f"{key}_request"] == row(name)["present"][f"{key}_request"]}
    assert same == kept
    assert (row(name)["memory_limit"] == 2 * GIB) == ("memory" in kept)


def test_init_containers_sidecars_and_injected_containers(row, patches):
    assert advised(row("meshed", "setup")) == row("meshed", "setup")["present"]
    assert row("meshed", "istio-proxy")["memory_limit"] == 230 * MIB
    assert {name for name in patches if "meshed" in name} == {
        f"shop_deployment_meshed_{one}" for one in ("logs", "main")
    }
    [sidecar] = patches["shop_deployment_meshed_logs"]["spec"]["template"]["spec"]["initContainers"]
    assert sidecar["resources"]["limits"] == {"memory": "92Mi"}


def test_a_cronjob_is_sized_by_its_runs_after_their_pods_are_gone(row, patches):
    assert row("report")["pods"] == pytest.approx(0.1, abs=0.06)
    resources = {"requests": {"cpu": "1", "memory": "200Mi"}, "limits": {"memory": "230Mi"}}
    assert patches["shop_cronjob_report_main"] == {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": "report", "namespace": "shop"},
        "spec": {
            "jobTemplate": {"spec": {"template": {"spec": {"containers": [{"name": "main", "resources": resources}]}}}}
        },
    }


def test_a_run_that_is_too_short_to_measure_is_not_cut(row):
    assert advised(row("blink")) == row("blink")["present"]
    assert row("blink")["findings"] == ["short_runs"]


def test_the_backtest_scores_each_rule(report):
    scores = {score["rule"]: score for score in report["backtest"]["rules"]}
    assert list(scores) == ["present", "Loadvane", "KRR", "VPA"]
    assert scores["Loadvane"]["memory_requests"] < scores["present"]["memory_requests"] / 2
    assert scores["Loadvane"]["memory_exceeded"] < scores["KRR"]["memory_exceeded"]


def test_the_table_leads_with_the_totals_and_the_risks(prometheus, tmp_path):
    done = rightsize(prometheus, "--match", 'cluster="eu",namespace="shop"', "--patches", tmp_path / "my patches")
    lines = done.stdout.splitlines()
    assert lines[0].startswith("Lower requests would free ")
    assert all("oom_killed" in line or "throttled" in line for line in lines[3:7])
    assert "agent" not in done.stdout
    assert f"for f in '{tmp_path}/my patches'/*.yaml" in lines[-1]
    assert "left out 1 Cluster" in done.stderr
    assert "is not empty" in rightsize(prometheus, "--patches", tmp_path / "my patches", code=2).stderr


def test_missing_exporters_are_named(prometheus):
    assert "kube-state-metrics" in rightsize(prometheus, "--match", 'cluster="none"', code=2).stderr
    assert "/metrics/cadvisor" in rightsize(prometheus, "--match", 'cluster="blind"', code=2).stderr
    assert "refused the query" in rightsize(prometheus, "--match", "cluster=", code=2).stderr


def test_more_workloads_take_no_more_queries(prometheus, monkeypatch):
    asked, ask = [], Client._ask
    monkeypatch.setattr(Client, "_ask", lambda *given, **times: asked.append(1) or ask(*given, **times))
    counts = []
    for match in 'cluster="us"', 'cluster=~"us|relabelled|eu",namespace="shop",job_name=""':
        asked.clear()
        rows = json.loads(rightsize(prometheus, "--json", "--match", match).stdout)["workloads"]
        counts.append((len(asked), len(rows)))
    assert counts[0][0] == counts[1][0]
    assert counts[1][1] > 20 * counts[0][1]


def test_victoriametrics_gives_the_same_advice(tmp_path, now):
    with VictoriaMetrics(tmp_path, small(now, 200 * MIB).lines()) as server:
        [web] = json.loads(rightsize(server, "--json").stdout)["workloads"]
    assert (web["name"], web["memory_limit"], web["pods"]) == ("shop/Deployment/web/main", 230 * MIB, 2)
    assert web["cpu_request"] == pytest.approx(0.5, abs=0.01)


def test_the_page_leads_with_the_answer_and_opens_a_container(report, folder, page):
    page.goto((folder / "page.html").as_uri())
    tone, sentence = lead(page)
    assert (tone, sentence) == (
        "trouble",
        f"4 of {len(report['workloads'])} containers are throttled or at risk of a kill.",
    )
    assert not flaws(page)
    page.get_by_label("Filter").fill("Deployment/killed/main")
    [found] = cells(page.locator("data-table").first)
    assert "200\xa0MiB → 300\xa0MiB" in found
    page.get_by_role("link", name="killed/main").click()
    assert lead(page)[1].endswith("killed/main, request 0.5 cores and 200 MiB, with a memory limit of 300 MiB.")
    assert "It has used up to 120 MiB, and the limit is 2.5 times that." in page.inner_text(".answer")
    assert "memory: 300Mi" in page.locator("pre").inner_text()
    assert page.locator("line-chart").count() == 2
    assert not flaws(page)


def test_the_forecaster_publishes_the_advice_and_the_dashboard_shows_it(prometheus, tmp_path):
    settings = "presets: []\nrightsize: {enabled: true, history: 12h, min_history: 3h, match: '%s'}"
    (config := tmp_path / "forecaster.yml").write_text(settings % 'cluster="eu"')
    with daemon("forecaster", "--prometheus.url", prometheus.url, "--config.file", config) as forecaster:
        eventually(lambda: time.sleep(0.2) or forecaster.metrics().get("loadvane_rightsize_up"))
        labels = 'cluster="eu",container="main",kind="Deployment",namespace="shop",setting="limit",workload="killed"'
        assert forecaster.metrics()[f"loadvane_workload_recommended_memory_bytes{{{labels}}}"] == 300 * MIB
        totals = forecaster.get("/api/v1/rightsize").json()["totals"]
        # Two jobs scrape it, as when there are two replicas.
        jobs = [{"job_name": job, "static_configs": [{"targets": [forecaster.address]}]} for job in "ab"]
        with Prometheus(tmp_path / "scraper", config={"scrape_configs": jobs}) as scraper:
            eventually(lambda: time.sleep(0.2) or len(scraper.query("loadvane_rightsize_up")) == 2)
            board, shown = DASHBOARDS["workloads"], {}
            for panel in board["panels"]:
                results = [run(scraper.url, board, panel, target, time.time() + 30) for target in panel["targets"]]
                assert all(results), panel["title"]
                shown[panel["title"]] = float(results[0][0].get("value", (0, 0))[1])
        assert shown["CPU to free"] == pytest.approx(totals["cpu_savings"])
        assert shown["Memory short"] == pytest.approx(totals["memory_shortfall"])
        assert shown["At risk"] == totals["at_risk"]

        config.write_text(settings % 'cluster="none"')
        forecaster.process.send_signal(signal.SIGHUP)
        eventually(lambda: time.sleep(0.2) or forecaster.metrics().get("loadvane_rightsize_up") == 0)
        assert not any(name.startswith("loadvane_workload") for name in forecaster.metrics())
        assert forecaster.get("/api/v1/rightsize").status_code == 503
