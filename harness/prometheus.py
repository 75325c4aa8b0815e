"""A real Prometheus or VictoriaMetrics on loopback."""

import subprocess

import requests
import yaml

from harness.processes import Server, eventually
from harness.programs import need


class Prometheus(Server):
    """Scrapes `targets` every second. `history` is OpenMetrics lines, with times in seconds, to backfill."""

    def __init__(self, folder, targets=(), history=None, config=None, flags=(), **options):
        program = need("prometheus")
        folder.mkdir(parents=True, exist_ok=True)
        if history is not None:
            (folder / "history.txt").write_text("".join(f"{line}\n" for line in (*history, "# EOF")))
            backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=400h", "history.txt", "data"]
            subprocess.run([need("promtool"), *backfill], cwd=folder, check=True, capture_output=True)
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": "loadvane", "static_configs": [{"targets": list(targets)}]}],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(settings | (config or {})))
        storage = [f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=10y"]
        super().__init__(program, f"--config.file={folder / 'prometheus.yml'}", *storage, *flags, **options)

    def query(self, expression, **parameters):
        reply = self.get("/api/v1/query", params={"query": expression, **parameters}).json()
        assert reply["status"] == "success", reply
        return reply["data"]["result"]


class VictoriaMetrics(Server):
    """Holds `history`, as `Prometheus` takes it."""

    listen_flag = "-httpListenAddr"

    def __init__(self, folder, history):
        self._history = history
        super().__init__(
            need("victoria-metrics"), f"-storageDataPath={folder}", "-retentionPeriod=10y", ready="/health"
        )

    def __enter__(self):
        super().__enter__()
        lines = "".join(f"{line}000\n" for line in self._history)  # its times are in milliseconds
        requests.post(f"{self.url}/api/v1/import/prometheus", data=lines.encode(), timeout=60).raise_for_status()
        eventually(self._imported)
        return self

    def _imported(self):
        self.get("/internal/force_flush")
        return self.get("/api/v1/export", params={"match[]": self._history[-1].rsplit(" ", 2)[0]}).text
