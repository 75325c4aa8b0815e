import json
import os
import time

import pytest

from harness.processes import parse_metrics
from loadvane.daemons.sidecar.sidecar import Sidecar
from loadvane.daemons.sidecar.slurm_table import SlurmTable
from loadvane.jobs.settings import JobsConfig
from loadvane.jobs.sources.files import FileSource


class Rig:
    """A sidecar in this process, which works only when it is asked to."""

    def __init__(self, folder):
        self.folder, self.log, self.state, self.table = (folder / name for name in ("", "jobs.log", "state", "table"))
        self.config, self.sidecar = JobsConfig(), None

    def start(self, *sources):
        self.stop()
        sources = sources or [FileSource(self.log)]
        self.sidecar = Sidecar(sources, lambda: self.config, self.state, 1e-3, SlurmTable(self.table))

    def stop(self):
        if self.sidecar:
            self.sidecar.close()
        self.sidecar = None

    def age(self, seconds, pattern="*.log*"):
        """As if nothing had been written for so long."""
        for path in self.folder.glob(pattern):
            os.utime(path, (path.stat().st_mtime - seconds,) * 2)

    def metrics(self, history_up=True):
        if not self.sidecar:
            self.start()
        time.sleep(2e-3)
        while self.sidecar.step() == 0 or self.sidecar._poller.busy:
            time.sleep(0.01)
        metrics = parse_metrics(self.get("/metrics").body.decode())
        assert history_up in (None, metrics["loadvane_job_history_up"])
        return metrics

    def jobs(self):
        return self.metrics()["loadvane_job_history_jobs"]

    def health(self, name):
        return next(value for key, value in self.metrics().items() if key.startswith(f"loadvane_job_log_{name}"))

    def get(self, path, **query):
        return self.sidecar.routes()[path](query)

    def ask(self, path, **query):
        return json.loads(self.get(f"/api/v1/{path}", **query).body)


@pytest.fixture
def rig(tmp_path):
    yield (rig := Rig(tmp_path))
    rig.stop()
