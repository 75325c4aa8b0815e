"""Real workloads, right-sized from a real Prometheus and patched with kubectl."""

import json
import tempfile
import time
from itertools import chain
from pathlib import Path

from harness.processes import loadvane
from harness.prometheus import Prometheus
from loadvane.common.units import MIB
from tests.deploy.cluster.checks import say
from tests.deploy.cluster.monitoring import SCRAPE_SECONDS, apply, cluster_scrapes, pod_spec

MEBIBYTES, BUSY, RUN_SECONDS, FOR_EVER = 120, 0.05, 110, 10**6
LARGE = {"requests": {"cpu": "200m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}}
SMALL = {"requests": {"memory": "64Mi"}, "limits": {"memory": "100Mi"}}
FIXED = {kind: {"cpu": "300m", "memory": "512Mi"} for kind in ("requests", "limits")}
DEPLOYMENTS = "web", "fixed", "hungry"
MEASURED = ("web", "main"), ("web", "proxy"), ("fixed", "main"), ("report", "main")


def rightsize(cluster):
    """Advice for Deployments and a CronJob, whose pods then run with it."""
    with (
        cluster.namespace("sized", "baseline") as namespace,
        cluster_scrapes(cluster) as scrapes,
        tempfile.TemporaryDirectory() as folder,
        Prometheus(Path(folder, "prometheus"), config={"scrape_configs": scrapes}) as prometheus,
    ):
        flags = f"--prometheus.url={prometheus.url}", f'--match=namespace="{namespace}"', "--history=20m"

        def advice(*more):
            result = loadvane("rightsize", *flags, "--min-history=3m", "--json", *more)
            assert result.returncode == 0, result.stderr
            return {(row["workload"], row["container"]): row for row in json.loads(result.stdout)["workloads"]}

        start(cluster, namespace)
        time.sleep(200)
        for _ in range(20):
            before = advice()
            findings = [before[key]["findings"] for key in MEASURED if key in before]
            if len(findings) == len(MEASURED) and not {"little_history", "short_runs"} & set(chain(*findings)):
                break
            time.sleep(2 * SCRAPE_SECONDS)
        check_advice(advice("--patches", Path(folder, "patches")), prometheus)
        for patch in Path(folder, "patches").iterdir():
            cluster.kubectl("patch", "-f", str(patch), "--patch-file", str(patch))
        check_pods(cluster, namespace)
        after = advice()
        assert not any("oom_killed" in row["findings"] for row in after.values()), after
        assert after["web", "main"]["history_seconds"] > before["web", "main"]["history_seconds"], after
        say("the history goes on across the rollout, and the kill counts as mended")


def start(cluster, namespace):
    def spec(mebibytes, resources, seconds=FOR_EVER, **fields):
        return pod_spec(cluster, mebibytes, BUSY, seconds, resources, **fields)

    def container(name, seconds=FOR_EVER, **fields):
        return spec(30, LARGE, seconds)["containers"][0] | {"name": name, **fields}

    init = [container("setup", 0), container("proxy", restartPolicy="Always"), container("last", 0)]
    pods = spec(MEBIBYTES, LARGE, initContainers=init), spec(MEBIBYTES, FIXED), spec(MEBIBYTES, SMALL)
    for name, pod in zip(DEPLOYMENTS, pods, strict=True):
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        fields = {"selector": {"matchLabels": {"app": name}}, "strategy": {"type": "Recreate"}, "template": template}
        apply(cluster, namespace, "Deployment", name, fields)
    job = {"template": {"spec": spec(MEBIBYTES, LARGE, RUN_SECONDS, restartPolicy="Never")}, "backoffLimit": 0}
    schedule = {"schedule": "* * * * *", "concurrencyPolicy": "Forbid", "successfulJobsHistoryLimit": 1}
    apply(cluster, namespace, "CronJob", "report", schedule | {"jobTemplate": {"spec": job}})


def check_advice(rows, prometheus):
    for name in "web", "report":
        row = rows[name, "main"]
        assert MEBIBYTES * MIB < row["memory_request"] < row["memory_limit"] < 512 * MIB, row
        # On a busy node, a pod gets less than BUSY.
        counter = f'container_cpu_usage_seconds_total{{pod=~"{name}-.*",container="main"}}'
        (used,) = prometheus.query(f"avg(avg_over_time(irate({counter}[1m])[5m:10s]))")
        assert 0.7 * float(used["value"][1]) < row["cpu_request"] < 4 * BUSY, (row, used)
    assert rows["web", "proxy"]["memory_limit"] < MEBIBYTES * MIB, rows
    assert rows["web", "setup"]["memory_limit"] == 1024 * MIB, rows
    assert "oom_killed" in rows["hungry", "main"]["findings"], rows
    assert rows["hungry", "main"]["memory_limit"] >= 150 * MIB, rows
    for (workload, container), row in rows.items():
        sizes = f"{row['memory_request'] / MIB:.0f} and {row['memory_limit'] / MIB:.0f} MiB"
        say(f"{workload}/{container}: {row['cpu_request']} cores, {sizes} {row['findings']}")


def check_pods(cluster, namespace):
    def pods(*selector):
        return cluster.get("pods", f"--namespace={namespace}", *selector)["items"]

    def patched(pod):
        return pod["spec"]["containers"][0]["resources"] not in (LARGE, SMALL, FIXED)

    for _ in range(60):
        runs = [pod["status"]["phase"] for pod in pods("--selector=job-name") if patched(pod)]
        if {"Succeeded", "Failed"} & set(runs):
            break
        time.sleep(SCRAPE_SECONDS)
    assert "Succeeded" in runs and "Failed" not in runs, runs  # noqa: PT018
    for name in DEPLOYMENTS:
        (pod,) = pods(f"--selector=app={name}")
        status = pod["status"]
        assert patched(pod), pod
        assert (status["phase"], status["qosClass"]) == ("Running", "Guaranteed" if name == "fixed" else "Burstable")
        assert not any(
            one["restartCount"] for one in status["containerStatuses"] + status.get("initContainerStatuses", [])
        )
        if name == "web":
            assert [one["name"] for one in pod["spec"]["initContainers"]] == ["setup", "proxy", "last"]
            assert pod["spec"]["initContainers"][1]["resources"] != LARGE
    say(
        "the patches apply, every pod keeps its QoS class and runs without a kill, and the CronJob's next run completes"
    )
