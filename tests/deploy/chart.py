"""The chart, rendered without a cluster."""

import functools
import json
import os
import subprocess
from pathlib import Path

import yaml

from harness.programs import need

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm/loadvane"

PROMETHEUS = {"url": "http://prometheus:9090"}
HOST_LOGS = {"hostPath": {"path": "/var/log/jobs"}}
CLAIMED_LOGS = {"persistentVolumeClaim": {"claimName": "logs"}}
PASSWORD = {"username": {"name": "login", "key": "username"}, "password": {"name": "login", "key": "password"}}
PEER = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}

MODES = {
    "default": {},
    "sidecar": {"jobs": {"volume": HOST_LOGS}},
    "central": {"jobs": {"volume": CLAIMED_LOGS, "mode": "central"}},
    "restricted": {
        "restricted": True,
        "prometheus": PROMETHEUS,
        "jobs": {"volume": CLAIMED_LOGS, "mode": "central"},
        "watcher": {"enabled": True},
    },
    "forecaster": {
        "node": {"enabled": False},
        "prometheus": PROMETHEUS,
        "forecaster": {"enabled": True, "shards": 2, "persistence": {"enabled": True}},
        "paths": {"enabled": True},
    },
    "kubernetes": {
        "node": {"enabled": False},
        "prometheus": {**PROMETHEUS, "secret": "prometheus"},
        "jobs": {"kubernetes": {"enabled": True}},
    },
    "everything": {
        "forecaster": {"enabled": True, "config": {"presets": ["filesystems"]}},
        "paths": {"enabled": True},
        "image": {"repository": "registry.example:5000/loadvane", "digest": "sha256:" + "0" * 64},
        "imagePullSecrets": [{"name": "pull"}],
        "node": {"config": {"interval": "30s"}, "maxUnavailable": 3, "priorityClassName": "system-node-critical"},
        "jobs": {"volume": HOST_LOGS, "logs": ["a.log", "more"], "config": {"publish": {"max_applications": 2000}}},
        "watcher": {"enabled": True, "replicas": 2, "flags": ["--window=1h"]},
        "web": {"tlsSecret": "tls", "clientCertificates": True},
        "prometheus": {
            **PROMETHEUS,
            "secret": "prometheus",
            "monitor": {"enabled": True, "basicAuth": PASSWORD, "sampleLimit": 1000000},
        },
        "networkPolicy": {"enabled": True, "from": [PEER]},
        "podLabels": {"team": "sre"},
        "podAnnotations": {"note": "a: b"},
    },
}


def helm(*arguments, values):
    """Helm, without the user's kubeconfig."""
    command = [need("helm"), *map(str, arguments), "--namespace=forecasts", "--values=-"]
    environment = os.environ | {"KUBECONFIG": os.devnull}
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env=environment)


class Rendered(list):
    def all(self, *kinds):
        return [document for document in self if document["kind"] in kinds]

    def one(self, kind, suffix=""):
        (found,) = (document for document in self.all(kind) if document["metadata"]["name"].endswith(suffix))
        return found

    @property
    def templates(self):
        return [workload["spec"]["template"] for workload in self.all("DaemonSet", "Deployment", "StatefulSet")]

    @property
    def containers(self):
        return {container["name"]: container for pod in self.templates for container in pod["spec"]["containers"]}

    def volume(self, part, name):
        (pod,) = (pod["spec"] for pod in self.templates if self.containers[part] in pod["spec"]["containers"])
        return next(volume for volume in pod["volumes"] if volume["name"] == name)


def render(values, *flags, release="loadvane", chart=CHART):
    return _render(json.dumps(values), release, chart, *flags)


@functools.cache
def _render(values, *arguments):
    result = helm("template", *arguments, values=json.loads(values))
    assert result.returncode == 0, result.stderr
    return Rendered(filter(None, yaml.load_all(result.stdout, yaml.CSafeLoader)))
