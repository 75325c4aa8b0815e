"""Fetches the host's past from Prometheus, in the background and in its turn.

The asking is done by a short-lived child, so the exporter never carries an HTTP client or a reply's memory.
"""

import logging
import random
import subprocess
import sys
import threading

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.node.history import CAPACITY
from loadvane.host.signals import SIGNALS
from loadvane.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

SPAN = 14 * 86400
SECONDS_PER_HOST = 2.0  # a fleet that starts together spreads its fetches over this long for each host
RETRY_PAUSES = (15, 60, 240, 900, 3600)
_FIRST_PAUSE = 2.0
_LONGEST_FETCH = 900


class Question(msgspec.Struct):
    prometheus: PrometheusSettings
    node: str
    since: float
    interval: float
    hosts_only: bool = False  # ask just how many hosts there are, which is cheap


class WarmUp:
    def __init__(self, prometheus: PrometheusSettings, node: str) -> None:
        self._prometheus, self._node = prometheus, node
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._rows: Floats | None = None

    def start(self, interval: float, own_seconds: float) -> None:
        """Unless the exporter's own samples reach about half as far back as Prometheus's would."""
        since = min(SPAN, CAPACITY * interval)
        if own_seconds < since / 2:
            question = Question(self._prometheus, self._node, since, interval)
            self._thread = threading.Thread(target=self._fetch, args=[question], daemon=True)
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

    def _fetch(self, question: Question) -> None:
        for pause in (_FIRST_PAUSE, *RETRY_PAUSES):
            if self._stopping.wait(pause * random.uniform(0.25, 1)):
                return
            try:
                (hosts,) = self._ask(msgspec.structs.replace(question, hosts_only=True))
                turn = random.uniform(0, (hosts - 1) * SECONDS_PER_HOST) if hosts > 1 else 0
                log.info("warm-up: asking Prometheus for the history of %s in %.0f s", self._node, turn)
                if not self._stopping.wait(turn) and len(rows := self._ask(question)):
                    self._rows = rows.reshape(-1, 1 + len(SIGNALS))
                return
            except OSError as error:
                if not self._stopping.is_set():
                    log.warning("warm-up failed: %s", error)
        log.warning("warm-up: giving up, and learning from new samples alone")

    def _ask(self, question: Question) -> Floats:
        command, pipe = [sys.executable, "-P", "-m", f"{__package__}.warmup_child"], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as self._child:
            try:
                answer, remarks = self._child.communicate(msgspec.json.encode(question), _LONGEST_FETCH)
            except subprocess.TimeoutExpired:
                self._child.kill()
                raise TimeoutError(f"it took over {_LONGEST_FETCH} s") from None
        lines = remarks.decode(errors="replace").splitlines()
        if self._child.returncode:
            raise ChildProcessError(lines[-1] if lines else f"its process ended with {self._child.returncode}")
        for line in lines:  # beside an answer they are routine, such as that scrapes are rarer than ticks
            log.log(logging.INFO if answer else logging.WARNING, "warm-up: %s", line)
        return np.frombuffer(answer)
