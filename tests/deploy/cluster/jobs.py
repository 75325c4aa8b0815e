"""Real Jobs and CronJobs, read from a real Prometheus by the commands and by the chart's estimator."""

import json
import time

import requests
import yaml

from harness.processes import loadvane
from loadvane.common.units import MIB, SizeBase, parse_size
from loadvane.jobs.families import family_of
from tests.deploy.cluster.access import CommandError
from tests.deploy.cluster.checks import say
from tests.deploy.cluster.monitoring import SCRAPE_SECONDS, apply, cluster_scrapes, pod_spec
from tests.deploy.cluster.release import Release

SECONDS, MEBIBYTES, BUSY = 100, 150, 0.1  # of a run of `report`. cAdvisor takes a sample every 10 to 20 s
LARGE = {"requests": {"cpu": "300m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}}
SMALL = {"limits": {"memory": "100Mi"}}


def jobs(cluster):
    """Estimates for the cluster's own Jobs, turned on by one value, at the `restricted` level."""
    with (
        cluster.namespace("estimator", "restricted") as own,
        cluster.namespace("work", "baseline") as namespace,
        cluster_scrapes(cluster) as scrapes,
    ):
        values = {"node": {"enabled": False}, "jobs": {"kubernetes": {"enabled": True}}}
        release = Release(cluster, own, values | {"prometheus": {"url": "http://not-started-yet"}})
        with release.scraped(scrapes):
            try:
                work = Work(cluster, namespace, release.prometheus.url)
                release.value('count(up{job=~"cadvisor|kube-state-metrics"} == 1) == 2')
                work.start()
                release.deploy({"prometheus": {"url": release.prometheus.url}})
                check_ends(work)
                check_usage(work)
                check_advice(work)
                check_estimator(release, work)
            except (AssertionError, CommandError):
                print(release.describe(), cluster.kubectl("get", "jobs,pods", f"--namespace={namespace}"))
                raise


class Work:
    def __init__(self, cluster, namespace, url):
        self.cluster, self.namespace = cluster, namespace
        self._source = f"--prometheus.url={url}", f'--match=namespace="{namespace}"'

    def job_spec(self, mebibytes, seconds, resources, restart="Never", **fields):
        pod = pod_spec(self.cluster, mebibytes, BUSY, seconds, resources, restartPolicy=restart)
        return {"template": {"spec": pod}, "backoffLimit": 0, **fields}

    def apply(self, kind, name, spec):
        apply(self.cluster, self.namespace, kind, name, spec)

    def start(self):
        report = self.job_spec(MEBIBYTES, SECONDS, LARGE, activeDeadlineSeconds=3600)
        schedule = {"schedule": "* * * * *", "successfulJobsHistoryLimit": 2}  # so that earlier pods are gone
        self.apply("CronJob", "report", schedule | {"jobTemplate": {"spec": report}})
        self.apply("Job", "hungry-1", self.job_spec(MEBIBYTES, 20, SMALL))
        self.apply("Job", "looping", self.job_spec(MEBIBYTES, 20, SMALL, "OnFailure", backoffLimit=4))
        self.apply("Job", "late-1", self.job_spec(10, 70, SMALL, activeDeadlineSeconds=60))
        self.apply("Job", "blink", self.job_spec(10, 0, SMALL))

    def loadvane(self, command, *flags):
        result = loadvane("jobs", command, *self._source, *flags)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def runs(self, name, count=1):
        """Waits for this many."""
        for _ in range(40):
            every = [json.loads(line) for line in self.loadvane("read").splitlines()]
            if len(found := [run for run in every if run["application"] == f"{self.namespace}/{name}"]) >= count:
                return found
            time.sleep(SCRAPE_SECONDS)
        raise AssertionError(f"{name} has fewer than {count} runs among {[run['job_id'] for run in every]}")

    def advice(self, name):
        text = self.loadvane("estimate", f"--application={self.namespace}/{name}", "--format=kubernetes")
        return yaml.safe_load(text)


def check_ends(work):
    for name, status in ("hungry-*", "out_of_memory"), ("late-*", "timeout"), ("blink", "completed"):
        (run,) = work.runs(name)
        assert run["status"] == status, run
    assert run["memory"] is None, run
    say("an OOM kill and a passed deadline are seen, and a run of a second has unknown memory")
    assert [run["status"] for run in work.runs("looping")] == ["out_of_memory"]
    say("so are the kills of a restarted container, whose pod has been deleted")


def check_usage(work):
    runs = work.runs("report", 3)
    pods = work.cluster.get("pods", f"--namespace={work.namespace}", "--field-selector=status.phase=Succeeded")["items"]
    ends = {pod["metadata"]["labels"]["job-name"]: pod["status"]["containerStatuses"][0]["state"] for pod in pods}
    assert runs[0]["job_name"] not in ends
    for run in runs:
        assert run["status"] == "completed", run
        assert SECONDS - 1 <= run["run_time"] <= SECONDS + 20, run
        assert MEBIBYTES < run["memory"] / MIB < MEBIBYTES + 20, run
        assert (run["cpus"], run["allocated_memory"], run["requested_memory"]) == (0.3, 512 * MIB, 1024 * MIB), run
    seen = (f"{run['run_time']:.0f} s and {run['memory'] / MIB:.0f} MiB" for run in runs)
    say(f"the CronJob's runs, of which the first pod is gone: {'; '.join(seen)}")
    # A busy node may not give a pod the CPU that it wants, so the program's own clock is the truth.
    ours, own = runs[-1]["cpu_time"], float(ends[runs[-1]["job_name"]]["terminated"]["message"])
    assert 0.7 * own < ours < 1.3 * own, (ours, own)
    say(f"the latest had {ours:.1f} s of CPU, and {own:.1f} s by its own clock")


def check_advice(work):
    report = work.advice("report")
    assert MEBIBYTES * MIB < parse_size(report["resources"]["limits"]["memory"], SizeBase.DECIMAL) < 512 * MIB, report
    assert SECONDS < report["activeDeadlineSeconds"] < 3600, report
    hungry, late = work.advice("hungry-*"), work.advice("late-*")
    work.apply("Job", "advised", work.job_spec(MEBIBYTES, SECONDS, **report))
    work.apply("Job", "hungry-2", work.job_spec(MEBIBYTES, 20, **hungry))
    work.apply("Job", "late-2", work.job_spec(10, 70, **{"resources": SMALL, **late}))
    for name, count in ("advised", 1), ("hungry-*", 2), ("late-*", 2):
        assert (run := work.runs(name, count)[-1])["status"] == "completed", run
    say(f"all three complete with the advice: {report}, {hungry} and {late}")


def check_estimator(release, work):
    family = family_of(f"{work.namespace}/report")  # the namespace's name has a random part
    release.value(f'loadvane_job_runs{{application="{family}"}} >= 3')
    (pod,) = release.items("pods", "--selector=app.kubernetes.io/component=jobs")
    assert not pod["spec"]["automountServiceAccountToken"]
    url = f"http://{pod['status']['podIP']}:19877/api/v1/estimate"
    answer = requests.get(url, params={"application": f"{work.namespace}/report"}, timeout=30).json()
    assert 0.9 * MEBIBYTES < answer["needs"]["memory"]["estimate"] / MIB < 1.2 * MEBIBYTES, answer
    passes, output = release.helm_test()
    assert passes, output
    say("the chart's estimator has no token, serves the CronJob's estimate, and passes helm test")
