"""Usage: hold.py MEBIBYTES SECONDS [THREADS]. A process that is this large for this long."""

import sys
import threading
import time

INTERPRETER = 4  # MiB


def hold(mebibytes, seconds):
    kept = b"x" * int(mebibytes * 2**20)
    time.sleep(seconds)
    del kept


mebibytes, seconds, threads = map(float, [*sys.argv[1:], 1][:3])
for _ in range(int(threads)):
    threading.Thread(target=hold, args=((mebibytes - INTERPRETER) / threads, seconds)).start()
