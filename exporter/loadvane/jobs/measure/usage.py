"""What this process's descendants are using, read from /proc."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

KIB = 1024


class TreeUsage(NamedTuple):
    """Seconds and bytes. Times and IO are totals so far; the sizes are those of the moment."""

    user_time: float = 0.0
    system_time: float = 0.0
    read_bytes: int = 0
    written_bytes: int = 0
    memory: int = 0
    data_size: int = 0
    stack_size: int = 0
    largest_peak: int = 0  # the most that any one of the processes has held


class _ProcessStat(NamedTuple):
    pid: int
    user_ticks: int
    system_ticks: int
    borrows_memory: bool


def counters(path: str) -> defaultdict[str, int]:
    """The numbers of a /proc file of `name value` lines."""
    rows = (line.split() for line in _read(path).splitlines())
    numbered = (row for row in rows if len(row) > 1 and row[1].isdigit())
    return defaultdict(int, {row[0].rstrip(b":").decode(): int(row[1]) for row in numbered})


def descendants_usage(ignored_pid: int | None) -> TreeUsage:
    """Living descendants in full, plus the times and IO of those that have been waited for."""
    processes = list(_descendants(ignored_pid))
    holders = [process.pid for process in processes if not process.borrows_memory]
    statuses = [counters(f"/proc/{pid}/status") for pid in holders]
    memory = [status["VmRSS"] for status in statuses]
    if len(holders) > 1:  # proportional sizes are slow to read, but count a shared page once
        memory = [counters(f"/proc/{pid}/smaps_rollup")["Pss"] or rss for pid, rss in zip(holders, memory, strict=True)]

    # The kernel adds a finished child's IO to its parent process, but not to the parent's thread.
    own = counters("/proc/thread-self/io")
    transfers = [counters(f"/proc/{pid}/io") for pid in ("self", *(process.pid for process in processes))]
    tick = 1 / os.sysconf("SC_CLK_TCK")
    return TreeUsage(
        user_time=tick * sum(process.user_ticks for process in processes),
        system_time=tick * sum(process.system_ticks for process in processes),
        read_bytes=sum(io["rchar"] for io in transfers) - own["rchar"],
        written_bytes=sum(io["wchar"] for io in transfers) - own["wchar"],
        memory=KIB * sum(memory),
        data_size=KIB * sum(status["VmData"] for status in statuses),
        stack_size=KIB * sum(status["VmStk"] for status in statuses),
        largest_peak=KIB * max((status["VmHWM"] for status in statuses), default=0),
    )


def _descendants(ignored_pid: int | None) -> Iterator[_ProcessStat]:
    pending: list[tuple[int, object]] = [(pid, None) for pid in _children(os.getpid()) if pid != ignored_pid]
    while pending:
        pid, parents_space = pending.pop()
        if stat := _read(f"/proc/{pid}/stat").rpartition(b")")[2].split():  # proc_pid_stat(5), from field 3 on
            user, system, children_user, children_system = map(int, stat[11:15])
            # Between vfork and exec, a child shows its parent's size, resident pages and stack as its own.
            space = (stat[20], stat[21], stat[25])
            yield _ProcessStat(pid, user + children_user, system + children_system, space == parents_space)
            pending += ((child, space) for child in _children(pid))


def _children(pid: int) -> list[int]:
    try:
        threads = list(Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return []
    return [int(child) for thread in threads for child in _read(f"{thread}/children").split()]


def _read(path: str) -> bytes:
    """Nothing, if the process is gone or is another user's."""
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""
