"""Reads the machine, source by source, so that one that fails costs only its own figures."""

import io
import math
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import psutil

from loadvane.common.logs import Trouble
from loadvane.host.sample import Sample

OWN_PROCFS = Path("/proc")
LOGIN_RECORDS = (Path("/var/run/utmp"), Path("/var/run/utmpx"))
_FREE_SWAP = re.compile(rb"SwapFree: *(\d+) kB")
_IDLE_JUMP_BACK = 3.0  # seconds; idle time falls by more only when a CPU's counters leave the sum


class Sampler:
    def __init__(self, procfs: Path = OWN_PROCFS) -> None:
        # psutil warns of fields missing from meminfo that we don't use.
        warnings.filterwarnings("ignore", r".* memory stats couldn't be determined", RuntimeWarning)
        self._procfs = str(procfs)
        self._reads_files = psutil.LINUX or procfs != OWN_PROCFS
        self._last_cpu: tuple[int, dict[str, float]] | None = None
        self._sources: dict[str, Callable[[Sample], None]] = {
            "load": self._load,
            "memory": self._memory,
            "swap": self._swap,
            "cpu": self._cpu,
            "users": self._users,
        }
        self.troubles = {name: Trouble(f"reading {name}") for name in self._sources}

    def read(self) -> Sample:
        """CPU shares are of the time since the previous call, so the first has none."""
        sample = Sample()
        psutil.PROCFS_PATH = self._procfs
        for name, source in self._sources.items():
            try:
                source(sample)
            except Exception as error:  # psutil raises whatever its parsers run into
                self.troubles[name].report(f"{type(error).__name__}: {error}")
            else:
                self.troubles[name].clear()
        psutil.PROCFS_PATH = str(OWN_PROCFS)
        return sample

    def _load(self, sample: Sample) -> None:
        # psutil asks the kernel for the load, whatever its procfs is.
        fields = self._file("loadavg").split()[:3] if self._reads_files else psutil.getloadavg()
        loads = [float(field) for field in fields]
        if not all(0 <= load < math.inf for load in loads):
            raise ValueError(f"{loads} are not load averages")
        sample.load_avg, sample.load5, sample.load15 = loads

    def _memory(self, sample: Sample) -> None:
        memory = psutil.virtual_memory()
        sample.total_mem, sample.free_mem = memory.total, min(max(memory.available, 0), memory.total)

    def _swap(self, sample: Sample) -> None:
        if not self._reads_files:
            sample.free_swap = psutil.swap_memory().free
        elif found := _FREE_SWAP.search(self._file("meminfo")):  # psutil would also parse vmstat, at thrice the cost
            sample.free_swap = int(found[1]) * 1024
        else:
            raise ValueError("meminfo has no SwapFree")

    def _cpu(self, sample: Sample) -> None:
        last, self._last_cpu = self._last_cpu, None
        cpus, times = len(psutil.cpu_times(percpu=True)), psutil.cpu_times()._asdict()
        sample.cpus, self._last_cpu = cpus or math.nan, (cpus, times)
        if not last or last[0] != cpus or times["idle"] < last[1]["idle"] - _IDLE_JUMP_BACK:
            return
        # Guests' time is part of user and nice already. iowait and steal can fall, and then add nothing.
        spent = {mode: max(now - last[1][mode], 0) for mode, now in times.items() if not mode.startswith("guest")}
        if total := sum(spent.values()):
            sample.cpu_user = (spent["user"] + spent.get("nice", 0)) / total
            sample.cpu_system = (spent["system"] + spent.get("irq", 0) + spent.get("softirq", 0)) / total
            sample.cpu_iowait = spent.get("iowait", math.nan) / total
            sample.cpu_idle = spent["idle"] / total

    def _users(self, sample: Sample) -> None:
        sessions = len(psutil.users())
        if sessions or any(path.exists() and path.stat().st_size for path in LOGIN_RECORDS):
            sample.users = sessions

    def _file(self, name: str) -> bytes:
        with io.FileIO(f"{self._procfs}/{name}") as file:
            return file.readall()
