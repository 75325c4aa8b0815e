"""A cluster's own monitoring, and workloads with a known need for it to watch."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import kube_state

SCRAPE_SECONDS = 10
# Holds MEBIBYTES, and keeps a share of one core BUSY for SECONDS. Its termination message is the CPU time that it got.
_PROGRAM = """
import sys, time
mebibytes, busy, seconds = map(float, sys.argv[1:])
held, start = b"x" * int(mebibytes * 2**20), time.monotonic()
while (age := time.monotonic() - start) < seconds:
    if time.process_time() > busy * age:
        time.sleep(0.05)
open("/dev/termination-log", "w").write(str(time.process_time()))
"""


@contextmanager
def cluster_scrapes(cluster):
    """Yields scrape configs for the node's real cAdvisor and the stand-in for kube-state-metrics.

    cAdvisor's text is passed on unchanged, through kubectl, which can log in to any cluster.
    """
    pages = {
        "/cadvisor": lambda: cluster.kubectl("get", f"--raw=/api/v1/nodes/{cluster.node}/proxy/metrics/cadvisor"),
        "/kube-state-metrics": lambda: kube_state.exposition(cluster.get(kube_state.KINDS, "-A")["items"]),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = pages[self.path]().encode()
            with suppress(ConnectionError):  # on a busy machine, the scrape may have timed out
                self.send_response(200)
                self.send_header("Content-Type", "text/plain; version=0.0.4")
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        target = {"static_configs": [{"targets": [f"127.0.0.1:{server.server_port}"]}], "honor_labels": True}
        target |= dict.fromkeys(("scrape_interval", "scrape_timeout"), f"{SCRAPE_SECONDS}s")
        try:
            yield [{"job_name": path[1:], "metrics_path": path, **target} for path in pages]
        finally:
            server.shutdown()


def pod_spec(cluster, mebibytes, busy, seconds, resources, **fields):
    """A pod with the container `main`, which needs `mebibytes` and about 5 more for Python."""
    container = {
        "name": "main",
        "image": cluster.image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["python3", "-c", _PROGRAM, *map(str, (mebibytes, busy, seconds))],
        "resources": resources,
    }
    return {"containers": [container], "nodeSelector": cluster.pin, "terminationGracePeriodSeconds": 1, **fields}


def apply(cluster, namespace, kind, name, spec):
    version = "batch/v1" if kind in ("Job", "CronJob") else "apps/v1"
    manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}
    cluster.kubectl("apply", "--filename=-", stdin=json.dumps(manifest))
