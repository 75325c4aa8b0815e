"""kubectl and helm, bound to one cluster, and a scratch folder on one of its nodes."""

import json
import secrets
import socket
import subprocess
from contextlib import contextmanager

LEVEL = "pod-security.kubernetes.io/enforce"


class CommandError(Exception):
    pass


def run(*command, stdin=None):
    result = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True)
    if result.returncode:
        raise CommandError(f"{' '.join(result.args)}\n{result.stdout}{result.stderr}")
    return result.stdout


class Cluster:
    def __init__(self, kubeconfig, image):
        """`kubeconfig` is a file with a single context."""
        self.kubeconfig, self.image = kubeconfig, image
        self.prefix = f"loadvane-test-{secrets.token_hex(3)}"
        self.folder = f"/var/tmp/{self.prefix}"
        nodes = self.get("nodes", "--selector=kubernetes.io/os=linux")["items"]
        node = min(nodes, key=lambda node: len(node["spec"].get("taints", ())))
        self.node = node["metadata"]["name"]
        self.pin = {"kubernetes.io/hostname": node["metadata"]["labels"]["kubernetes.io/hostname"]}
        node_ip = next(entry["address"] for entry in node["status"]["addresses"] if entry["type"] == "InternalIP")
        with socket.socket(type=socket.SOCK_DGRAM) as route:
            route.connect((node_ip, 1))  # sends nothing, but picks the address that the node knows us by
            self.own_address = route.getsockname()[0]
        self.has_dns = bool(self.get("services", "--namespace=kube-system", "--selector=k8s-app=kube-dns")["items"])

    def kubectl(self, *arguments, stdin=None):
        return run("kubectl", f"--kubeconfig={self.kubeconfig}", *arguments, stdin=stdin)

    def helm(self, *arguments, stdin=None):
        return run("helm", f"--kubeconfig={self.kubeconfig}", *arguments, stdin=stdin)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def create(self, kind, metadata, **fields):
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
        self.kubectl("create", "--filename=-", stdin=json.dumps(manifest))

    @contextmanager
    def namespace(self, name, level):
        name = f"{self.prefix}-{name}"
        self.create("Namespace", {"name": name, "labels": {LEVEL: level}})
        try:
            self.kubectl("wait", "--namespace", name, "--for=create", "serviceaccount/default")
            yield name
        finally:
            self.kubectl("delete", "namespace", name, "--timeout=3m")

    @contextmanager
    def scratch(self):
        """Lets `shell` and `volume` work in `folder`, and removes what they made."""
        with self.namespace("shell", "privileged") as namespace:
            self._shell = ["exec", "--stdin", "--namespace", namespace, "shell", "--", "sh", "-ec"]
            container = {
                "name": "shell",
                "image": self.image,
                "imagePullPolicy": "IfNotPresent",
                "command": ["sleep", "infinity"],
                "securityContext": {"runAsUser": 0},
                "volumeMounts": [{"name": "tmp", "mountPath": "/var/tmp"}],
            }
            volumes = [{"name": "tmp", "hostPath": {"path": "/var/tmp"}}]
            pod = {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 0}
            self.create("Pod", {"name": "shell", "namespace": namespace}, spec={**pod, "nodeName": self.node})
            self.kubectl("wait", "--namespace", namespace, "--for=condition=Ready", "pod/shell", "--timeout=3m")
            try:
                yield
            finally:
                self.kubectl("delete", "persistentvolumes", f"--selector={self.prefix}", "--wait=false")
                self.shell(f"rm -rf {self.folder}")

    def shell(self, script, stdin=""):
        """Runs as root on the node, in `folder`."""
        return self.kubectl(*self._shell, f"mkdir -p {self.folder}; cd {self.folder}; {script}", stdin=stdin)

    def volume(self, name):
        """Offers a subfolder as the only volume of a storage class, and returns the class. fsGroup applies to it."""
        self.shell(f"mkdir -p {name}")
        storage_class = f"{self.prefix}-{name}"
        here = [{"key": key, "operator": "In", "values": [value]} for key, value in self.pin.items()]
        volume = {
            "storageClassName": storage_class,
            "capacity": {"storage": "2Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": f"{self.folder}/{name}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": here}]}},
        }
        self.create("PersistentVolume", {"name": storage_class, "labels": {self.prefix: ""}}, spec=volume)
        return storage_class
