"""A Prometheus of the demo's own, with our rules."""

import contextlib
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import urljoin

import requests
import yaml

from loadvane.common.errors import InputError
from loadvane.demo.addresses import claimable
from loadvane.demo.backfill import RULES, ask, recorded, write_blocks

_PATIENCE = 120  # seconds for it to start
_FLAGS = "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y"


class Prometheus:
    def __init__(self, folder: Path, address: str, alertmanager: str | None = None) -> None:
        self.url = "http://" + claimable(address, "--prometheus.listen-address")
        self.alerts_url = ""  # known once it has run
        self._folder, self._address, self._alertmanager = folder, address, alertmanager
        self._process: subprocess.Popen[bytes] | None = None
        folder.mkdir()

    def backfill(self, lines: Iterable[str]) -> None:
        write_blocks(lines, self._folder / "data")

    def backfill_rules(self, start: float, end: float, step: float) -> None:
        self.launch({})
        self.backfill(recorded(self.url, start, end, step))
        self.stop()  # it would notice the new blocks only after a minute

    def start(self, address: str, targets: Sequence[Mapping[str, str]], every: str) -> None:
        """Scrape `address` once for each set of labels, and evaluate the rules."""
        alertmanagers = [{"static_configs": [{"targets": [self._alertmanager]}]}] if self._alertmanager else []
        scraped = [{"targets": [address], "labels": dict(labels)} for labels in targets]
        self.launch(
            {
                "global": {"scrape_interval": every, "evaluation_interval": every},
                "rule_files": [str(path) for path in sorted(RULES.glob("*.yml"))],
                "alerting": {"alertmanagers": alertmanagers},
                "scrape_configs": [{"job_name": "loadvane", "static_configs": scraped}],
            }
        )

    def stop(self) -> None:
        if self._process:
            self._process.kill()  # its data is thrown away
            self._process.wait()

    def launch(self, config: Mapping[str, object]) -> None:
        (self._folder / "prometheus.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
        flags = [*_FLAGS, f"--web.listen-address={self._address}"]
        log = self._folder / "log"
        with log.open("wb") as file:
            self._process = subprocess.Popen(["prometheus", *flags], cwd=self._folder, stdout=file, stderr=file)
        deadline = time.monotonic() + _PATIENCE
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(requests.ConnectionError):
                if ask(f"{self.url}/-/ready").ok:
                    # Beside the page that it opens with, which Debian's build keeps under /classic.
                    self.alerts_url = urljoin(ask(self.url).url, "alerts")
                    return
            time.sleep(0.05)
        last_words = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"Prometheus did not start: {last_words}. Try --no-prometheus")
