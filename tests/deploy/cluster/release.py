"""One release of the chart, seen through a real Prometheus that runs the chart's own scrape config."""

import json
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import yaml

from harness.processes import eventually
from harness.prometheus import Prometheus
from tests.deploy.chart import CHART, Rendered
from tests.deploy.cluster.access import CommandError

PATIENCE = 180  # seconds


class Release:
    def __init__(self, cluster, namespace, values):
        """`values` lie over those that suit the test: one node, the scratch folder, and a tick each second."""
        self.cluster, self.namespace = cluster, namespace
        repository, _, tag = cluster.image.rpartition(":")
        pinned = {"nodeSelector": cluster.pin}
        common = {
            "image": {"repository": repository, "tag": tag},
            "node": {
                **pinned,
                "config": {"interval": "1s", "horizons": ["2s", "1m"]},
                "state": {"hostPath": f"{cluster.folder}/state"},
            },
            "jobs": pinned,
            "watcher": pinned,
            "prometheus": {"monitor": {"enabled": False}, "annotations": False},
        }
        self._layers = [common, values]

    def _helm(self, *arguments):
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"{index}.json") for index in range(len(self._layers))]
            for file, layer in zip(files, self._layers, strict=True):
                file.write_text(json.dumps(layer))
            flags = [f"--namespace={self.namespace}", *(f"--values={file}" for file in files)]
            return self.cluster.helm(*arguments, "loadvane", CHART, *flags)

    def deploy(self, changes=None):
        """Install or upgrade, and wait until the new pods alone are left, and Ready."""
        self._layers.append(changes or {})
        self._helm("upgrade", "--install")
        for workload in self.kubectl("get", "daemonsets,deployments,statefulsets", "--output=name").split():
            self.kubectl("rollout", "status", workload, f"--timeout={PATIENCE}s")

    def kubectl(self, *arguments):
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments)

    def items(self, kind, *flags):
        return self.cluster.get(kind, f"--namespace={self.namespace}", *flags)["items"]

    def helm_test(self):
        """Whether it passes, and what it printed."""
        if not self.cluster.has_dns:
            services = defaultdict(list)
            for found in self.items("endpointslices"):
                for endpoint in found["endpoints"]:
                    services[endpoint["addresses"][0]].append(found["metadata"]["labels"]["kubernetes.io/service-name"])
            self.deploy({"test": {"hostAliases": [{"ip": ip, "hostnames": names} for ip, names in services.items()]}})
        try:
            return True, self.cluster.helm("test", "loadvane", "--logs", f"--namespace={self.namespace}")
        except CommandError as error:
            return False, str(error)

    @contextmanager
    def scraped(self, more=()):
        """Runs `prometheus`, where the pods can reach it. `more` are further scrape configs."""
        chart = Rendered(filter(None, yaml.safe_load_all(self._helm("template"))))
        config = yaml.safe_load(chart.one("ConfigMap", "-prometheus")["data"]["scrape.yaml"])
        config["scrape_configs"].append(annotation_job(self.namespace))
        for job in config["scrape_configs"]:
            job["scrape_interval"] = "1s"
            job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(self.cluster.kubeconfig)
        config["scrape_configs"] += more
        with (
            tempfile.TemporaryDirectory() as folder,
            Prometheus(Path(folder), config=config, host=self.cluster.own_address) as self.prometheus,
        ):
            yield

    def value(self, expression):
        """Waits until the expression gives a single series."""

        def answer():
            found = self.prometheus.query(expression)
            return found if len(found) == 1 else None

        try:
            return float(eventually(answer, PATIENCE)[0]["value"][1])
        except AssertionError:
            raise AssertionError(f"Prometheus has not one series for {expression}") from None

    def describe(self):
        """For a failure's report."""
        logs = ["logs", "--selector=app.kubernetes.io/name=loadvane", "--all-containers", "--prefix", "--ignore-errors"]
        return self.kubectl("get", "pods,events") + self.kubectl(*logs, "--tail=30")


def annotation_job(namespace):
    """Follows prometheus.io/* annotations, as many a Prometheus does. It keeps only `up`, to count no node twice."""
    annotation = "__meta_kubernetes_service_annotation_prometheus_io_"
    return {
        "job_name": "annotated",
        "kubernetes_sd_configs": [{"role": "endpoints", "namespaces": {"names": [namespace]}}],
        "relabel_configs": [
            {"action": "keep", "source_labels": [f"{annotation}scrape"], "regex": "true"},
            {"source_labels": [f"{annotation}scheme"], "target_label": "__scheme__"},
            {
                "source_labels": ["__meta_kubernetes_pod_ip", f"{annotation}port"],
                "separator": ":",
                "target_label": "__address__",
            },
            {"source_labels": ["__meta_kubernetes_pod_node_name"], "target_label": "instance"},
        ],
        "metric_relabel_configs": [{"action": "drop", "source_labels": ["__name__"], "regex": ".+"}],
    }
