"""The demo's own Prometheus: started with our rules, and backfilled with simulated history."""

import contextlib
import re
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import urljoin

import requests
import yaml

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.daemons.web.server import parse_address
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.promql import matchers
from loadvane.prometheus.settings import PrometheusSettings

_LOOPBACK_FOR = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
RULES = Path(__file__).with_name("rules")
_RECORD = re.compile(r"\w+:\w+:\w+")
_TIMEOUT = 120  # seconds for Prometheus to start, or to answer
_FLAGS = "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y"


def client_address(address: str, flag: str) -> str:
    """The address at which a local client reaches `address`. Checks now that it is free, since simulating is slow."""
    host, port = parse_address(address)
    if not port:
        raise InputError(f"the demo prints links to its ports, so {flag} needs one other than 0")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        raise InputError(f"cannot listen on {address}: {error}. Choose another {flag}") from None
    host = _LOOPBACK_FOR.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def series_name(metric: str, labels: Mapping[str, str]) -> str:
    return f"{metric}{{{matchers(labels)}}}"


def backfill_lines(metric: str, labels: Mapping[str, str], times: Floats, values: Floats) -> Iterator[str]:
    name = series_name(metric, labels)
    return (f"{name} {value} {at:.0f}\n" for at, value in zip(times.tolist(), values.tolist(), strict=True))


def stamped(scrape: str, labels: Mapping[str, str], time: float) -> str:
    """A scrape as Prometheus would have stored it."""
    target, ending = "{" + matchers(labels), f" {time:.0f}\n"
    return "".join(
        (line.replace("{", f"{target},", 1) if "{" in line else line.replace(" ", f"{target}}} ", 1)) + ending
        for line in scrape.splitlines()
        if not line.startswith("#")
    )


def read_rules(name: str) -> list[dict[str, str]]:
    return [rule for group in yaml.safe_load((RULES / name).read_bytes())["groups"] for rule in group["rules"]]


def expand_rules(expression: str) -> str:
    """With each recording rule's name replaced by its expression, so that it needs only the scrapes."""
    records = {rule["record"]: rule["expr"] for rule in read_rules("recording.yml")}
    while _RECORD.search(expression):
        expression = _RECORD.sub(lambda name: f"({records[name[0]]})", expression)
    return expression


def local_client(url: str) -> Prometheus:
    return Prometheus(PrometheusSettings(url, timeout=_TIMEOUT), lambda _: None, use_proxy=False)


def recorded(url: str, start: float, end: float, step: float) -> Iterator[str]:
    """What the recording rules would have stored, asked of a Prometheus that has only the scrapes.

    promtool can do this too, but not for a rule that builds on another, and it writes a block per rule and two hours.
    """
    prometheus = local_client(url)
    for record in (rule["record"] for rule in read_rules("recording.yml")):
        for labels, times, values in prometheus.range(expand_rules(record), start, end, step):
            yield from backfill_lines(record, labels, times, values)


def get_page(url: str) -> requests.Response:
    with requests.Session() as session:
        session.trust_env = False  # a proxy cannot reach our loopback
        return session.get(url, timeout=_TIMEOUT)


def write_blocks(lines: Iterable[str], data: Path) -> None:
    text = data.with_name("backfill.txt")
    with text.open("w", encoding="utf-8") as file:
        file.writelines(lines)
        file.write("# EOF\n")
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h", text, data]
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    text.unlink()
    if done.returncode:
        raise InputError(f"promtool could not write the history: {done.stderr.strip()}. Try --no-prometheus")


class DemoPrometheus:
    def __init__(self, folder: Path, address: str, alertmanager: str | None = None) -> None:
        self.url = "http://" + client_address(address, "--prometheus.listen-address")
        self.alerts_url = ""  # known once it has run
        self._folder, self._address, self._alertmanager = folder, address, alertmanager
        self._process: subprocess.Popen[bytes] | None = None
        folder.mkdir()

    def backfill(self, lines: Iterable[str]) -> None:
        write_blocks(lines, self._folder / "data")

    def backfill_queried(self, lines: Iterator[str]) -> None:
        """For lines that are made by asking this Prometheus."""
        self.launch({})
        self.backfill(lines)
        self.stop()  # it would notice the new blocks only after a minute

    def start(self, address: str, targets: Sequence[Mapping[str, str]], every: str, paths_url: str = "") -> None:
        """Scrape `address` once for each set of labels, evaluate the rules, and read paths from `paths_url`."""
        paths = {"url": paths_url, "read_recent": True, "required_matchers": {"__name__": "loadvane_series_path"}}
        alertmanagers = [{"static_configs": [{"targets": [self._alertmanager]}]}] if self._alertmanager else []
        scraped = [{"targets": [address], "labels": dict(labels)} for labels in targets]
        self.launch(
            {
                "global": {"scrape_interval": every, "evaluation_interval": every},
                "rule_files": [str(path) for path in sorted(RULES.glob("*.yml"))],
                "alerting": {"alertmanagers": alertmanagers},
                "scrape_configs": [{"job_name": "loadvane", "honor_labels": True, "static_configs": scraped}],
                "remote_read": [paths] if paths_url else [],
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
        deadline = time.monotonic() + _TIMEOUT
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(requests.ConnectionError):
                if get_page(f"{self.url}/-/ready").ok:
                    # Beside the page that it opens with, which Debian's build keeps under /classic.
                    self.alerts_url = urljoin(get_page(self.url).url, "alerts")
                    return
            time.sleep(0.05)
        last_line = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"Prometheus did not start: {last_line}. Try --no-prometheus")
