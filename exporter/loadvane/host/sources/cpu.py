"""How many CPUs there are, and how they spent the time since the last reading."""

import math

import psutil

from loadvane.host.sources import Figures, Source

_IDLE_JUMP_BACK = 3.0  # seconds; idle time falls by more only when a CPU's counters leave the sum


class Cpu(Source):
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
