"""The shared queries, against a real Prometheus that holds every series several times."""

import pytest

from harness.cluster_history import MIB, ClusterHistory, Container
from harness.prometheus import Prometheus
from loadvane.demo.prometheus import local_client
from loadvane.kubernetes.owners import pod_workloads
from loadvane.kubernetes.quantities import cpu_quantity, memory_quantity
from loadvane.kubernetes.queries import ClusterQueries

NOW, HOUR = 1_750_000_020, 3600
EU = ClusterQueries('cluster="eu"')


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    eu, us = ClusterHistory(NOW + 1, cluster="eu"), ClusterHistory(NOW + 1, cluster="us")
    start = NOW - HOUR
    main = Container(cpu=0.5, memory=200 * MIB, requests={"cpu": 1}, limits={"cpu": 2}, throttled=0.25)
    main.restarts = ((NOW - 100, "OOMKilled"),)
    proxy = Container("proxy", cpu=0.1, memory=30 * MIB, sidecar=True, requests={"memory": 64 * MIB})
    setup = Container("setup", memory=500 * MIB, init=True, end=start + 60)
    eu.pod("db-0", [setup, proxy, main], start, owner=("StatefulSet", "db"))
    us.pod("db-0", [Container(memory=900 * MIB)], start, owner=("StatefulSet", "db"))
    us.deployment("web", [Container()], start, start + 600)
    us.deployment("web", [Container()], start + 600)
    us.deployment("web-admin", [Container()], start)
    us.pod("agent-x", [Container()], start, owner=("DaemonSet", "agent"))
    us.pod("debug", [Container()], start)
    us.job("backup-29166660", [Container()], start, start + 100, cronjob="backup")
    us.job("migrate", [Container(reason="OOMKilled")], start, start + 100, failure="BackoffLimitExceeded")
    history = [*eu.lines(prometheus_replica="a"), *eu.lines(prometheus_replica="b"), *eu.lines(service="old-kubelet")]
    with Prometheus(tmp_path_factory.mktemp("cluster"), history=history + us.lines(honor_labels=False)) as server:
        yield local_client(server.url)


def values(prometheus, query, *labels):
    points = prometheus.instant(query, NOW)
    found = {"/".join(point.labels[name] for name in labels or ["container"]): point.value for point in points}
    assert len(found) == len(points)
    return found


def test_each_container_counts_once_and_the_pause_container_never(prometheus):
    assert values(prometheus, EU.working_set(HOUR)) == {"main": 200 * MIB, "proxy": 30 * MIB, "setup": 500 * MIB}
    assert values(prometheus, EU.cpu(60)) == pytest.approx({"main": 0.5, "proxy": 0.1})
    assert values(prometheus, EU.throttling(300)) == pytest.approx({"main": 0.25})


def test_a_restart_does_not_double_the_usage(prometheus):
    assert values(prometheus, EU.working_set(300))["main"] == 200 * MIB
    assert values(prometheus, EU.cpu(300))["main"] <= 0.5
    assert values(prometheus, EU.restarts(300)) == {"main": 1, "proxy": 0, "setup": 0}


def test_init_containers_and_sidecars_have_their_own_requests(prometheus):
    assert values(prometheus, EU.requests(300), "container", "resource") == {"main/cpu": 1, "proxy/memory": 64 * MIB}
    assert values(prometheus, EU.limits(300), "container", "resource") == {"main/cpu": 2}
    points = prometheus.instant(EU.init_containers(300), NOW)
    policies = {labels["container"]: labels.get("restart_policy") for labels, _ in points}
    assert policies == {"setup": None, "proxy": "Always"}


def test_pods_of_one_name_in_two_clusters_stay_apart(prometheus):
    query = ClusterQueries('{pod="db-0",container="main"}').working_set(300)
    assert values(prometheus, query, "cluster") == {"eu": 200 * MIB, "us": 900 * MIB}


def test_kills_are_seen_with_and_without_a_restart(prometheus):
    killed = values(prometheus, ClusterQueries().oom_killed(HOUR), "pod")
    assert sorted(pod.partition("-")[0] for pod in killed) == ["db", "migrate"]


def test_pods_belong_to_their_workloads_even_when_they_are_gone(prometheus):
    workloads = pod_workloads(prometheus, ClusterQueries(), NOW, HOUR)
    assert {pod.namespace for pod in workloads} == {"shop"}
    assert sorted((workload.cluster, workload.kind, workload.name) for workload in workloads.values()) == [
        ("eu", "StatefulSet", "db"),
        ("us", "CronJob", "backup"),
        ("us", "DaemonSet", "agent"),
        ("us", "Deployment", "web"),
        ("us", "Deployment", "web"),
        ("us", "Deployment", "web-admin"),
        ("us", "Job", "migrate"),
        ("us", "StatefulSet", "db"),
    ]


def test_quantities_are_rounded_up():
    assert [cpu_quantity(cores) for cores in (0, 0.07, 0.2501, 2)] == ["1m", "70m", "251m", "2"]
    assert [memory_quantity(size * MIB) for size in (0, 300.1, 1025, 2048)] == ["1Mi", "301Mi", "1025Mi", "2Gi"]
