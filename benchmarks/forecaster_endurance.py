"""One entry of the forecaster under strain, on a simulated clock and with a stand-in for Prometheus."""

import argparse
import os
import random
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from harness.forecaster import START, SimulatedEntry
from harness.series_source import DAY, SeriesSource
from loadvane.daemons.forecaster.history import LENGTH, published_labels, series_key


def kills(folder, count=100):
    """Each child goes on from the stored state, three simulated hours at a time. Most die while they write a file."""
    source, chance, end, in_writes = SeriesSource(8), random.Random(0), None, 0
    keys = [series_key(published_labels(source.labels(number))) for number in range(source.count)]
    for number in range(-1, count):
        if not (child := os.fork()):
            entry = SimulatedEntry(source, folder, end * 300 + 40 if end else START)
            while entry.run(3 * 3600) and end:
                pass
            os._exit(0)
        if end:
            time.sleep(chance.uniform(0, 0.5))
            draft = folder / (".disks.history.new" if number % 4 == 1 else ".disks.recent.new")
            deadline = time.monotonic() + 60
            while number % 4 and not draft.exists() and time.monotonic() < deadline:
                time.sleep(0.0005)
            os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        for draft in folder.glob(".*.new"):
            in_writes += 1
            draft.unlink()
        entry = SimulatedEntry(source, folder)
        histories, *_ = entry.files.load(entry.spec)
        assert histories.end >= (end or 1), "the state went back"
        assert not list(folder.glob("*.damaged*")), "a file was damaged"
        end = histories.end
        truth = source.values(range(source.count), np.arange(end - LENGTH + 1, end + 1) * 300)
        assert np.array_equal(histories.matrix(keys), truth.astype(np.float32)), "samples were lost"
    print(f"The state loaded with every sample after all {count} kills, of which {in_writes} came within a write.")


def churn(folder, count=400):
    """A fifth of the series is replaced each day. The entry works once a day."""
    entry, seen, lines = SimulatedEntry(SeriesSource(count, 5 * DAY), folder).run(), set(), []
    for day in range(1, 31):
        seen.update(entry.run(DAY).histories.rows)
        entry.text()
        if day in (5, 10, 20, 30):
            memory, kept = psutil.Process().memory_info().rss / 2**20, len(entry.histories.rows)
            lines.append(f"Day {day}: {memory:.1f} MiB, with {kept} series kept of {len(seen):,} seen")
    print("\n".join(lines))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["kills", "churn"])
    with tempfile.TemporaryDirectory() as folder:
        {"kills": kills, "churn": churn}[parser.parse_args().trial](Path(folder))


if __name__ == "__main__":
    main()
