"""Each way to install the chart."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import bcrypt
import requests
import trustme

from harness.processes import eventually
from tests.deploy.cluster.access import CommandError
from tests.deploy.cluster.checks import check_learning_kept, check_refused, check_upgrade, running, say
from tests.deploy.cluster.jobs import jobs
from tests.deploy.cluster.release import PATIENCE, Release
from tests.deploy.cluster.rightsize import rightsize


def default(cluster):
    """No job log; state on the host."""
    values = {"prometheus": {"annotations": True}}
    with (
        cluster.namespace("default", "privileged") as namespace,
        running(Release(cluster, namespace, values)) as release,
    ):
        release.value('up{job="annotated"} == 1')
        say("the annotations lead to it too")
        check_upgrade(release)
        owner = cluster.shell(f"stat -c '%u %a' state/{namespace}/loadvane").strip()
        assert owner == "65534 700", owner
        check_learning_kept(release, {"podSecurityContext": {"runAsUser": 1234}})
        say("another runAsUser takes the state over")


def sidecar(cluster):
    """An estimator beside each exporter; TLS and a password."""
    log = JobLog(cluster, "sidecar-logs")
    with cluster.namespace("sidecar", "privileged") as namespace, certificate(cluster, namespace) as tls:
        cluster.create("Secret", {"name": "web", "namespace": namespace}, stringData=web_config("secret"))
        login = {"username": "prometheus", "password": "secret"}
        values = {
            "jobs": {"volume": log.on_host},
            "web": {"tlsSecret": "tls", "configSecret": "web"},
            "prometheus": {"scrapeConfig": {"basic_auth": login, "tls_config": tls}},
        }
        with running(Release(cluster, namespace, values)) as release:
            release.value(f'up{{job="loadvane-jobs",instance="{cluster.node}"}} == 1')
            check_upgrade(release, log)
            release.kubectl("patch", "secret", "web", "--patch", json.dumps({"stringData": web_config("changed")}))
            release.kubectl("annotate", "pods", "--all", "hurry=kubelet")  # or it takes a minute to look
            release.value('max(up{job=~"loadvane.*"}) == 0')
            passes, output = release.helm_test()
            assert passes, output
            say("a change of password shuts the old one out, with no restart")


def central(cluster):
    """One estimator with a claim; client certificates and a NetworkPolicy."""
    log = JobLog(cluster, "central-logs")
    with cluster.namespace("central", "privileged") as namespace, certificate(cluster, namespace) as tls:
        persistence = {"storageClass": cluster.volume("central-history")}
        values = {
            "jobs": {"mode": "central", "volume": log.on_host, "logs": ["jobs.jsonl"], "persistence": persistence},
            "web": {"tlsSecret": "tls", "clientCertificates": True},
            "prometheus": {"scrapeConfig": {"tls_config": tls}},
            "networkPolicy": {"enabled": True, "from": [{"ipBlock": {"cidr": f"{cluster.own_address}/32"}}]},
        }
        with running(Release(cluster, namespace, values)) as release:
            release.value('up{job="loadvane-jobs",instance="loadvane-jobs"} == 1')
            check_upgrade(release, log)
            cluster.shell("rm central-logs/jobs.jsonl")
            release.value("loadvane_job_log_up == 0")
            passes, output = release.helm_test()
            assert not passes, output
            assert "loadvane_job_log_up" in output, output
            say("helm test fails once the log is gone")
            cluster.helm("uninstall", "loadvane", f"--namespace={namespace}")
            assert not release.items("persistentvolumeclaims")[0]["metadata"].get("deletionTimestamp")
            say("the history's claim outlives helm uninstall")


def restricted(cluster):
    """The `restricted` level: relearning from Prometheus, a central estimator with its log on a claim, the watcher."""
    log = JobLog(cluster, "claimed-logs")
    with cluster.namespace("restricted", "restricted") as namespace:
        check_refused(Release(cluster, namespace, {}), "restricted=true")
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim["storageClassName"] = cluster.volume("claimed-logs")
        cluster.create("PersistentVolumeClaim", {"name": "logs", "namespace": namespace}, spec=claim)
        values = {
            "restricted": True,
            "jobs": {
                "mode": "central",
                "volume": {"persistentVolumeClaim": {"claimName": "logs"}},
                "persistence": {"storageClass": cluster.volume("restricted-history")},
            },
            "watcher": {"enabled": True, "flags": ["--interval=2s"]},
            "prometheus": {"url": "http://not-started-yet"},
        }
        with running(Release(cluster, namespace, values), reads_prometheus=True) as release:
            release.value('up{job="loadvane-watcher"} == 1')
            (watcher,) = release.items("pods", "--selector=app.kubernetes.io/component=watcher")
            url = f"http://{watcher['status']['podIP']}:19878/watcher"
            eventually(lambda: requests.get(url, params={"host": cluster.node}, timeout=30).ok, PATIENCE)
            say("the watcher knows the node by name")
            check_upgrade(release, log)
            assert cluster.shell("stat -c %g claimed-logs").strip() == "0", "the log's volume was given to fsGroup"


def forecaster(cluster):
    """The forecaster alone, in two shards, at the `restricted` level."""
    with cluster.namespace("forecaster", "restricted") as namespace:
        entry = {"name": "samples", "query": 'scrape_duration_seconds{job="loadvane-forecaster"}', "above": 100}
        values = {
            "node": {"enabled": False},
            "forecaster": {"enabled": True, "shards": 2, "nodeSelector": cluster.pin, "config": {"series": [entry]}},
            "prometheus": {"url": "http://not-started-yet"},
        }
        release = Release(cluster, namespace, values)
        with release.scraped():
            try:
                release.deploy({"prometheus": {"url": release.prometheus.url}})
                release.value('count(up{job="loadvane-forecaster"} == 1) == 2')
                release.value('count(loadvane_forecaster_entry_up{forecast="samples"} == 1) == 2')
                say("both shards are Ready, are scraped, and read Prometheus")
                passes, output = release.helm_test()
                assert passes, output
                say("helm test passes")
            except (AssertionError, CommandError):
                print(release.describe())
                raise


MODES = {mode.__name__: mode for mode in (default, sidecar, central, restricted, forecaster, jobs, rightsize)}


class JobLog:
    def __init__(self, cluster, folder):
        self._cluster, self._folder, self._written = cluster, folder, 0
        self.on_host = {"hostPath": {"path": f"{cluster.folder}/{folder}"}}
        self.replace(20)

    def replace(self, count):
        """A new file of new jobs takes the old one's place."""
        job = {"application": "align", "status": "completed", "run_time": 60, "memory": 1 << 30}
        numbers = range(self._written, self._written + count)
        lines = "".join(json.dumps(job | {"job_id": str(number)}) + "\n" for number in numbers)
        self._cluster.shell(f"mkdir -p {self._folder}; cat > new; mv new {self._folder}/jobs.jsonl", stdin=lines)
        self._written += count


def web_config(password):
    config = {
        "tls_server_config": {"cert_file": "tls.crt", "key_file": "tls.key"},
        "basic_auth_users": {"prometheus": bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()},
    }
    return {"web-config.yml": json.dumps(config)}


@contextmanager
def certificate(cluster, namespace):
    """Makes the Secret `tls`, and yields the tls_config that Prometheus needs for it."""
    authority, name = trustme.CA(), f"loadvane-node.{namespace}.svc"
    issued = authority.issue_cert(name)
    files = {"ca.crt": authority.cert_pem, "tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem}
    content = {file: pem.bytes().decode() for file, pem in files.items()}
    cluster.create("Secret", {"name": "tls", "namespace": namespace}, stringData=content)
    with tempfile.TemporaryDirectory() as folder:
        for file, text in content.items():
            Path(folder, file).write_text(text)
        paths = {"ca_file": "ca.crt", "cert_file": "tls.crt", "key_file": "tls.key"}
        yield {"server_name": name, **{key: f"{folder}/{file}" for key, file in paths.items()}}
