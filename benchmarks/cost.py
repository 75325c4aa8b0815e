"""What a whole command costs. Linux only."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

LOADVANE = [sys.executable, "-m", "loadvane"]


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mib: float  # never below the size of the process that measures


def cost(*command: object) -> Cost:
    started = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} exited with {process.returncode}")
    return Cost(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
