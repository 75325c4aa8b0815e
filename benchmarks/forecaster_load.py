"""What the forecaster costs a real Prometheus: with no config, on four weeks of disks, at the start and after."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from harness.processes import daemon, eventually
from harness.prometheus import Prometheus
from harness.series_source import DAY, SeriesSource


def disks(count):
    source, now = SeriesSource(count), int(time.time())
    times = np.arange((now - 28 * DAY) // 300 * 300 - 20, now + 3600, 300).tolist()
    for name in ("avail", "size"):
        for number, used in enumerate(source.values(range(count), times)):
            labels = ",".join(f'{key}="{value}"' for key, value in source.labels(number).items())
            values = (1e11 * (1 - used * (name == "avail"))).astype(int).tolist()
            yield from (f"node_filesystem_{name}_bytes{{{labels}}} {v} {t}" for v, t in zip(values, times, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100)
    count = parser.parse_args().series
    with tempfile.TemporaryDirectory() as folder, Prometheus(Path(folder), history=disks(count)) as prometheus:

        def used():
            metrics = prometheus.metrics()
            handler = '{handler="/api/v1/query_range"}'
            names = [f"prometheus_http_response_size_bytes_{kind}{handler}" for kind in ("count", "sum")]
            return np.array([metrics.get(name, 0) for name in (*names, "process_cpu_seconds_total")])

        def report(when, before):
            requests, size, cpu = (after := used()) - before
            print(f"{when}: {requests:.0f} requests, {size / 2**20:.2f} MiB of gzip, {cpu:.2f} s of Prometheus's CPU")
            return after

        before, began = used(), time.monotonic()
        with daemon("forecaster", "--prometheus.url", prometheus.url, "--state.dir", folder) as forecaster:
            eventually(lambda: time.sleep(1) or Path(folder, "forecaster/filesystems.recent").exists(), 900)
            assert forecaster.metrics()['loadvane_forecaster_series{forecast="filesystems"}'] == count
            before = report(f"The start, with {count} filesystems, in {time.monotonic() - began:.0f} s", before)
            time.sleep(300)
            report("The next 5 minutes", before)


if __name__ == "__main__":
    main()
