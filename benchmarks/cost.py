"""What a whole command costs, and what a daemon has cost so far. Linux only."""

import http.client
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import psutil

from harness.processes import Server

# A child's peak is never below the size of the process that started it, so a bare Python starts it.
_LAUNCHER = """
import os, sys, time
silent, started = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)], time.monotonic()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=silent), 0)
print(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mib: float  # of the largest process


def cost(*command: object, repeats: int = 1) -> Cost:
    launch = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *map(str, command)]
    return _typical(Cost(*map(float, subprocess.check_output(launch).split())) for _ in range(repeats))


def cpu_clock(pid: int) -> float:
    """Of all threads, to the nanosecond: this is the id that clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def so_far(server: Server) -> Cost:
    """Its CPU time includes the children that have ended."""
    process = psutil.Process(server.process.pid)
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    cpu = cpu_clock(process.pid) + sum(process.cpu_times()[2:4])
    return Cost(time.time() - process.create_time(), cpu, int(peak) / 1024)


def at_rest(server: Server) -> Cost:
    """The same, once it has nothing left to do."""
    while True:
        before = so_far(server)
        time.sleep(1)
        if so_far(server).cpu - before.cpu < 0.02:
            return before


def per_request(server: Server, paths: Iterable[str]) -> Cost:
    """The median, on a kept connection and with gzip. The peak is the server's since it started."""
    client, costs = http.client.HTTPConnection(server.address), []
    for path in paths:
        cpu, started = cpu_clock(server.process.pid), time.perf_counter()
        client.request("GET", path, headers={"Accept-Encoding": "gzip"})
        reply = client.getresponse()
        body, wall = reply.read(), time.perf_counter() - started
        assert reply.status == 200, (path, body)
        time.sleep(0.002)  # a thread's clock is up to date only once it waits
        costs.append(Cost(wall, cpu_clock(server.process.pid) - cpu, 0))
    return _typical(costs)._replace(peak_mib=so_far(server).peak_mib)


def _typical(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))
