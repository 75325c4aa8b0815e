"""A real Prometheus on loopback."""

import subprocess

import yaml

from harness.processes import Server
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
