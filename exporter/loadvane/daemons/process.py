"""The metrics that every daemon publishes about its own process."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

from loadvane import __version__
from loadvane.prometheus.exposition import Family, grid


def process_families() -> list[Family[Any]]:
    process, started = psutil.Process(), time.time()
    return [
        Family("loadvane_build_info", "The version of Loadvane.", lambda _: 1, grid(version=[__version__])),
        Family("process_cpu_seconds_total", "User and system CPU time spent.", lambda _: time.process_time()),
        Family("process_resident_memory_bytes", "Resident memory size.", lambda _: _resident(process)),
        Family("process_start_time_seconds", "When the process started, in Unix time.", lambda _: started),
    ]


class ReloadStatus:
    """Whether the last reload of the settings succeeded, as a metric."""

    def __init__(self) -> None:
        self._succeeded = True
        self.family: Family[Any] = Family(
            "loadvane_config_last_reload_successful", "0 after a reload that was refused.", lambda _: self._succeeded
        )

    @contextmanager
    def attempt(self) -> Iterator[None]:
        self._succeeded = False
        yield
        self._succeeded = True


def _resident(process: psutil.Process) -> float:
    try:
        return process.memory_info().rss
    except (OSError, psutil.Error):  # as when the machine is out of descriptors
        return math.nan
