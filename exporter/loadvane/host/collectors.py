"""Reads the machine's figures, with one collector for each part of it."""

import io
import math
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import psutil

OWN_PROCFS = Path("/proc")

Figures = Mapping[str, float]
_IDLE_JUMP_BACK = 3.0  # seconds; idle time falls by more only when a CPU's counters leave the sum
_FREE_SWAP = re.compile(rb"SwapFree: *(\d+) kB")
LOGIN_RECORDS = (Path("/var/run/utmp"), Path("/var/run/utmpx"))


class Collector:
    name: ClassVar[str]  # in `loadvane_source_up` and the log

    def __init__(self, procfs: Path) -> None:
        self._procfs = str(procfs)
        self.has_procfs = psutil.LINUX or procfs != OWN_PROCFS

    def read(self) -> Figures:
        """Sizes are bytes, and shares run from 0 to 1. What is unknown is left out, and a failure raises."""
        raise NotImplementedError

    def file(self, name: str) -> bytes:
        with io.FileIO(f"{self._procfs}/{name}") as file:
            return file.readall()


class CpuCollector(Collector):
    """How many CPUs there are, and how they spent the time since the last reading."""

    name = "cpu"
    _last: tuple[int, Figures] | None = None

    def read(self) -> Figures:
        last, self._last = self._last, None
        # psutil would parse each CPU's line, which on a large machine costs more than all else in a sample.
        cpus = self.file("stat").count(b"\ncpu") if self.has_procfs else len(psutil.cpu_times(percpu=True))
        times = psutil.cpu_times()._asdict()
        self._last = cpus, times
        count = {"cpus": cpus} if cpus else {}
        if not last or last[0] != cpus or times["idle"] < last[1]["idle"] - _IDLE_JUMP_BACK:
            return count
        return {**count, **_shares(last[1], times)}


def _shares(before: Figures, now: Figures) -> Figures:
    # Guests' time is part of user and nice already. iowait and steal can fall, and then add nothing.
    spent = {mode: max(time - before[mode], 0) for mode, time in now.items() if not mode.startswith("guest")}
    if not (total := sum(spent.values())):
        return {}
    return {
        "cpu_user": (spent["user"] + spent.get("nice", 0)) / total,
        "cpu_system": (spent["system"] + spent.get("irq", 0) + spent.get("softirq", 0)) / total,
        "cpu_iowait": spent.get("iowait", math.nan) / total,
        "cpu_idle": spent["idle"] / total,
    }


class LoadCollector(Collector):
    name = "load"

    def read(self) -> Figures:
        # psutil asks the kernel for the load, whatever its procfs is.
        fields = self.file("loadavg").split()[:3] if self.has_procfs else psutil.getloadavg()
        loads = [float(field) for field in fields]
        if len(loads) < 3 or not all(0 <= load < math.inf for load in loads):
            raise ValueError(f"{loads} are not load averages")
        return {"load_avg": loads[0], "load5": loads[1], "load15": loads[2]}


class MemoryCollector(Collector):
    name = "memory"

    def __init__(self, procfs: Path) -> None:
        super().__init__(procfs)
        # psutil warns of fields missing from meminfo that we don't use.
        warnings.filterwarnings("ignore", r".* memory stats couldn't be determined", RuntimeWarning)

    def read(self) -> Figures:
        memory = psutil.virtual_memory()
        return {"total_mem": memory.total, "free_mem": min(max(memory.available, 0), memory.total)}


class SwapCollector(Collector):
    name = "swap"

    def read(self) -> Figures:
        if not self.has_procfs:
            return {"free_swap": psutil.swap_memory().free}
        if found := _FREE_SWAP.search(self.file("meminfo")):  # psutil would also parse vmstat, at thrice the cost
            return {"free_swap": int(found[1]) * 1024}
        raise ValueError("meminfo has no SwapFree")


class UsersCollector(Collector):
    """Login sessions. Without login records, as in a pod, their number is unknown rather than 0."""

    name = "users"

    def read(self) -> Figures:
        sessions = len(psutil.users())
        known = sessions or any(os.access(path, os.R_OK) and path.stat().st_size for path in LOGIN_RECORDS)
        return {"users": sessions} if known else {}
