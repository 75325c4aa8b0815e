"""A real sidecar that follows the made-up job log."""

import time
from collections.abc import Mapping
from pathlib import Path

import msgspec

from loadvane.daemons.web.replies import Route
from loadvane.demo.joblog import finished_jobs
from loadvane.jobs.config import JobsConfig
from loadvane.jobs.follow.files import FileSource
from loadvane.serve.jobs.sidecar import Sidecar

_POLL = 0.01  # seconds


class SimulatedSidecar:
    job, name, path = "loadvane-jobs", "scheduler", "/jobs/"

    def __init__(self, since: float, folder: Path) -> None:
        self._log = folder / "simulated-jobs.jsonl"
        self._log.touch()
        self._jobs = finished_jobs(since)
        self._next = next(self._jobs)
        source = FileSource(self._log)
        source.name = self._log.name
        self._sidecar = Sidecar([source], JobsConfig, folder, _POLL)

    def advance(self, now: float) -> None:
        """Log the jobs that have ended, and let the sidecar learn them."""
        ended = []
        while (self._next.end_time or 0) <= now:
            ended.append(self._next)
            self._next = next(self._jobs)
        if ended:
            with self._log.open("ab") as log:
                log.write(msgspec.json.Encoder().encode_lines(ended))
            time.sleep(_POLL)
            while not self._sidecar.step():
                pass

    def routes(self) -> Mapping[str, Route]:
        return self._sidecar.routes("Jobs (simulated)")

    def close(self) -> None:
        self._sidecar.close()
