"""What the exporter stands up to: a crowd of clients, `kill -9` at random moments, and a year of ticks.

python -m benchmarks.exporter_endurance crowd|kills|year
"""

import argparse
import contextlib
import http.client
import math
import random
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from harness.node import Node
from harness.processes import LOADVANE, daemon

CLIENTS, CROWD_SECONDS, KILLS = 100, 60, 200
LEARNED = 'loadvane_learned_seconds{signal="load_avg"}'


def resident(pid: int | None = None) -> str:
    return f"{psutil.Process(pid).memory_info().rss / 2**20:.1f}"


def crowd(folder: Path) -> None:
    """Each scraper asks five times a second; each silent client comes back as soon as it is dropped."""

    def scrape() -> list[bool]:
        results, connection = [], http.client.HTTPConnection(node.address, timeout=10)
        while time.monotonic() < end:
            try:
                connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
                reply = connection.getresponse()
                results.append(bool(reply.read()) and reply.status == 200)
            except (OSError, http.client.HTTPException):
                results.append(False)
                connection.close()
            time.sleep(0.2)
        return results

    def keep_silent() -> None:
        while (left := end - time.monotonic()) > 0:
            with socket.create_connection(("127.0.0.1", node.port), left) as client, contextlib.suppress(TimeoutError):
                client.recv(1)

    with daemon("node", "--interval", "1s", "--state.dir", folder) as node, ThreadPoolExecutor(2 * CLIENTS) as pool:
        end = time.monotonic() + CROWD_SECONDS
        clients = [pool.submit(client) for client in [keep_silent, scrape] * CLIENTS]
        memory, oldest = [], 0.0
        while time.monotonic() < end - 1:
            time.sleep(0.1)
            ticked = node.metrics()["loadvane_last_tick_timestamp_seconds"]
            oldest = max(oldest, time.time() - ticked) if memory[20:] else 0  # the first tick may be 1.5 s away
            memory.append(resident(node.process.pid))
        scrapes = [result for client in clients for result in client.result() or ()]
        metrics = node.metrics()
    print(f"{len(scrapes)} scrapes, {scrapes.count(False)} failed")
    print(f"{metrics['loadvane_ticks_total']:.0f} ticks, {metrics['loadvane_missed_ticks_total']:.0f} missed")
    print(f"the oldest sample served was {oldest:.2f} s old, at an interval of 1 s")
    print("MiB resident, through the minute:", *memory[20 :: len(memory) // 8])


def kills(folder: Path) -> None:
    """Most kills fall around the start, when the checkpoint is read and written."""
    flags = ["node", "--interval", "100ms", "--horizons", "100ms", "--state.dir", str(folder)]
    chance, learned, losses = random.Random(0), 0.0, 0
    for _ in range(KILLS // 10):
        started = time.monotonic()
        with daemon(*flags) as node:
            startup = time.monotonic() - started
            losses += node.metrics()[LEARNED] < learned
            time.sleep(chance.uniform(0.3, 0.6))
            learned = node.metrics()[LEARNED] - 0.15  # the journal follows the scrape by a moment
        for _ in range(9):
            command = [*LOADVANE, *flags, "--web.listen-address=127.0.0.1:0"]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                time.sleep(startup * chance.uniform(0.4, 1.2))
                process.kill()
    print(f"{KILLS} kills: {len(list(folder.glob('*damaged*')))} damaged states, {losses} losses of learning")


def year(folder: Path) -> None:
    """The default exporter on a made-up machine and clock. To save hours, most of each day is fed as a replay."""
    node, chance = Node(folder), np.random.default_rng(0)
    forecaster = node.exporter.forecaster
    for day in range(1, 366):
        node.tick(*chance.uniform(1, 3, 10))
        slots = forecaster.engine.last_slot + np.arange(1, 5751)
        busy = 0.4 + 0.2 * np.sin(slots * math.tau / 5760) + chance.normal(0, 0.03, len(slots))
        values = np.column_stack([2 * busy, (1 - busy) * 8e9, 1 - busy])
        forecaster.history.extend(slots * 15.0, values)
        for _ in forecaster.engine.replay(slots, values):
            pass
        node.clocks.steady += len(slots) * 15
        if day % 30 == 0 or day == 365:
            print(f"day {day}: {resident()} MiB resident", flush=True)


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (crowd, kills, year)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=trials)
    with tempfile.TemporaryDirectory() as scratch:
        trials[parser.parse_args().trial](Path(scratch))
