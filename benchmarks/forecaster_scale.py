"""The forecaster on many series with four weeks of history: first start, refresh, scrapes, memory and restart.

The daemon is real and has one core. A stand-in serves its samples, since Prometheus takes hours to import as many.
"""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from harness.processes import daemon
from harness.series_source import SeriesServer, SeriesSource


class Watched:
    """Scrapes the daemon every two seconds while it waits."""

    def __init__(self, server):
        self.server, self.scrapes, self.size = server, [], 0

    def cpu(self):
        """That of all threads but those that answered our scrapes, which have ended."""
        return sum(one.user_time + one.system_time for one in psutil.Process(self.server.process.pid).threads())

    def total_cpu(self):
        return sum(psutil.Process(self.server.process.pid).cpu_times()[:2])

    def until(self, check):
        while True:
            began = time.monotonic()
            reply = self.server.get("/metrics", stream=True)
            packed = reply.raw.read()
            self.scrapes.append(time.monotonic() - began)
            self.size = max(self.size, len(packed))
            if result := check():
                return result
            time.sleep(2)

    def entry(self):
        return self.server.get("/api/v1/forecasts", params={"search": "none"}).json()["entries"][0]

    def peak_mib(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.server.process.pid}/status").read_text())[1]) >> 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=10_000)
    source = SeriesSource(count := parser.parse_args().series)
    with tempfile.TemporaryDirectory() as folder, SeriesServer(source) as server:
        config, recent = Path(folder, "config.yml"), Path(folder, "forecaster/disks.recent")
        config.write_text("{presets: [], series: [{name: disks, query: disk, above: 0.9}]}")

        def start():
            flags = ["--prometheus.url", server.url, "--state.dir", folder, "--config.file", config]
            return daemon(
                "forecaster", *flags, preexec_fn=lambda: os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
            )

        began = time.monotonic()
        with start() as running:
            first = Watched(running)
            first.until(recent.exists)
            print(f"First start, {count:,} series: {time.monotonic() - began:.0f} s, with {first.cpu():.0f} s of CPU")
            asked = [samples for *_, samples in source.requests]
            print(f"  {len(asked)} requests for {sum(asked):,} samples; the largest had {max(asked):,}")
            saved, cpu, known = recent.stat().st_mtime, first.cpu(), len(source.requests)
            first.until(lambda: recent.stat().st_mtime != saved)
            asked = [samples for *_, samples in source.requests[known:]]
            print(f"The next refresh, with fetching and saving: {first.cpu() - cpu:.1f} s of CPU")
            print(f"  {len(asked)} requests for {sum(asked):,} samples, in {recent.stat().st_mtime - saved:.0f} s")
            cpu, text = first.total_cpu(), running.get("/metrics").content
            cpu = first.total_cpu() - cpu
            median, slow, worst = np.quantile(first.scrapes, [0.5, 0.99, 1])
            print(
                f"{len(first.scrapes)} scrapes: median {median:.2f} s, 99% within {slow:.2f} s, longest {worst:.2f} s"
            )
            lines = text.count(b"\n")
            print(
                f"  {lines:,} lines, {len(text) >> 20} MiB, {first.size >> 20} MiB as gzip; {cpu:.2f} s of CPU for one"
            )
            stored = sum(path.stat().st_size for path in recent.parent.iterdir()) >> 20
            print(f"Peak memory: {first.peak_mib()} MiB. State on disk: {stored} MiB", flush=True)
        began = time.monotonic()
        with start() as running:
            second = Watched(running)
            second.until(lambda: second.entry()["series"] == count)
            took = time.monotonic() - began
            print(f"After kill -9, all forecasts were served again in {took:.1f} s, with {second.peak_mib()} MiB")


if __name__ == "__main__":
    main()
