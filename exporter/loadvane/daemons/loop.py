"""The life of a daemon: listen, work when it is time, reload on SIGHUP, stop on SIGTERM."""

import ctypes
import logging
import select
import signal
import socket
import time
from collections.abc import Mapping
from typing import Protocol

from loadvane.common.errors import InputError
from loadvane.daemons.web.replies import Query, Reply, Route
from loadvane.daemons.web.server import WebServer

log = logging.getLogger(__name__)

STUCK_SECONDS = 120  # a step this late fails /-/healthy
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class Service(Protocol):
    def routes(self) -> Mapping[str, Route]: ...

    def step(self) -> float:
        """Do what is due, in well under a second, and return the seconds until there is more."""

    def reload(self) -> None:
        """Apply new settings, or raise InputError or OSError and keep the old."""

    def close(self) -> None: ...


def run(service: Service, web: WebServer) -> None:
    _share_one_heap()
    signals = _Signals()
    stuck_at = time.monotonic() + STUCK_SECONDS
    ready = False

    def probe(passes: bool) -> Reply:
        return Reply(b"OK\n") if passes else Reply(b"Not OK\n", status=503)

    def healthy(_: Query) -> Reply:
        return probe(time.monotonic() < stuck_at)

    try:
        urls = web.listen({**service.routes(), "/-/healthy": healthy, "/-/ready": lambda _: probe(ready)})
        while True:
            pause = service.step()
            stuck_at = time.monotonic() + pause + STUCK_SECONDS
            if not ready:
                ready = True
                log.info("listening on %s", " and ".join(urls))
            received = signals.wait(pause)
            if received & {signal.SIGTERM, signal.SIGINT}:
                break
            if signal.SIGHUP in received:
                _reload(service)
    finally:
        web.close()
        service.close()
    log.info("stopped")


def keep_freed_memory() -> None:
    """For work on large arrays: glibc would return each to the kernel, and page faults take a fifth of the time."""
    _tune_malloc(_M_MMAP_THRESHOLD, 4 << 20)
    _tune_malloc(_M_TRIM_THRESHOLD, 64 << 20)


def _share_one_heap() -> None:
    """glibc gives threads heaps of their own, which grow as clients come and go, and gain nothing under the GIL."""
    _tune_malloc(_M_ARENA_MAX, 1)


def _tune_malloc(option: int, value: int) -> None:
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(option, value)


def _reload(service: Service) -> None:
    try:
        service.reload()
    except (InputError, OSError) as error:
        log.error("keeping the old settings: %s", error)
    else:
        log.info("settings reloaded")


class _Signals:
    """Signals arrive on a socket. So none interrupts a step, and each ends a pause, whichever thread receives it."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno())
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])  # held back during the start

    def wait(self, seconds: float) -> set[int]:
        readable, _, _ = select.select([self._reader], [], [], max(seconds, 0))
        return set(self._reader.recv(256)) if readable else set()
