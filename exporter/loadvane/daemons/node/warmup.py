"""Warm-up: fetches the host's history from Prometheus, in the background.

A short-lived child process runs this module and does the fetching, so the exporter never holds an HTTP client or a
reply in memory. The child reads a WarmUpRequest on standard input, and writes an array's bytes to standard output.
"""

import logging
import random
import subprocess
import sys
import threading
import time

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.units import DAY
from loadvane.daemons.node.history import CAPACITY, SampleHistory
from loadvane.host.signals import SIGNALS
from loadvane.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

SPAN = 14 * DAY
SECONDS_PER_HOST = 2.0  # a fleet that starts together spreads its fetches over this long for each host
RETRY_PAUSES = (15, 60, 240, 900, 3600)
_FIRST_PAUSE = 2.0
_LONGEST_FETCH = 900


class WarmUpRequest(msgspec.Struct):
    prometheus: PrometheusSettings
    node: str
    since: float
    interval: float
    match: str = ""
    hosts_only: bool = False  # ask just how many hosts there are, which is cheap


class WarmUp:
    def __init__(self, prometheus: PrometheusSettings, node: str, match: str = "") -> None:
        self._prometheus, self._node, self._match = prometheus, node, match
        self.failed = False  # whether the latest try gave no history
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._rows: Floats | None = None

    def start(self, interval: float, own: SampleHistory) -> None:
        """Does nothing if the exporter's own samples cover half of the span that would be fetched."""
        since = min(SPAN, CAPACITY * interval)
        if own.seconds_since(time.time() - since, interval) < since / 2:
            request = WarmUpRequest(self._prometheus, self._node, since, interval, self._match)
            self._thread = threading.Thread(target=self._fetch, args=[request], daemon=True)
            self._thread.start()

    @property
    def pending(self) -> bool:
        return bool(self._thread and self._thread.is_alive()) or self._rows is not None

    def take(self) -> tuple[Floats, Floats] | None:
        """The times and values, once, when they have come."""
        if (rows := self._rows) is None:
            return None
        self._rows = None
        return rows[:, 0], rows[:, 1:]

    def close(self) -> None:
        self._stopping.set()
        if self._child:
            self._child.kill()

    def _fetch(self, request: WarmUpRequest) -> None:
        for pause in (_FIRST_PAUSE, *RETRY_PAUSES):
            if self._stopping.wait(pause * random.uniform(0.25, 1)):
                return
            try:
                (hosts,) = self._ask(msgspec.structs.replace(request, hosts_only=True))
                turn = random.uniform(0, (hosts - 1) * SECONDS_PER_HOST) if hosts > 1 else 0
                log.info("warm-up: asking Prometheus for the history of %s in %.0f s", self._node, turn)
                if not self._stopping.wait(turn) and len(rows := self._ask(request)):
                    self._rows, self.failed = rows.reshape(-1, 1 + len(SIGNALS)), False
                else:
                    self.failed = True
                return
            except OSError as error:
                self.failed = True
                if not self._stopping.is_set():
                    log.warning("warm-up failed: %s", error)
        log.warning("warm-up: giving up, and learning from new samples alone")

    def _ask(self, request: WarmUpRequest) -> Floats:
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as self._child:
            try:
                answer, messages = self._child.communicate(msgspec.json.encode(request), _LONGEST_FETCH)
            except subprocess.TimeoutExpired:
                self._child.kill()
                raise TimeoutError(f"it took over {_LONGEST_FETCH} s") from None
        lines = messages.decode(errors="replace").splitlines()
        if self._child.returncode:
            raise ChildProcessError(lines[-1] if lines else f"its process ended with {self._child.returncode}")
        for line in lines:  # with an answer they are only notes, such as that scrapes are rarer than ticks
            log.log(logging.INFO if answer else logging.WARNING, "warm-up: %s", line)
        return np.frombuffer(answer)


def _answer(request: WarmUpRequest) -> Floats:
    """Runs in the child."""
    from loadvane.prometheus.client import Prometheus
    from loadvane.prometheus.history import node_history
    from loadvane.prometheus.hosts import count_hosts

    prometheus = Prometheus(request.prometheus, _warn)
    if request.hosts_only:
        return np.array([count_hosts(prometheus)], dtype=float)
    trace = node_history(prometheus, request.node, request.since, request.interval, _warn, request.match)
    return np.column_stack((trace.times, trace.values)) if trace else np.empty(0)


def _warn(text: str) -> None:
    print(text, file=sys.stderr)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(_answer(msgspec.json.decode(sys.stdin.read(), type=WarmUpRequest)).tobytes())
    except InputError as error:
        sys.exit(str(error))
