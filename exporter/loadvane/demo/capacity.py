"""Made-up disks and a service, as their exporters would report them, and the real forecaster on those series."""

import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import DAY
from loadvane.daemons.forecaster.service import ForecasterService
from loadvane.daemons.forecaster.settings import ForecasterSettings, SeriesSettings, Shard
from loadvane.daemons.web.replies import Reply, Route, metrics_reply
from loadvane.demo.prometheus import backfill_lines, local_client, series_name
from loadvane.prometheus.settings import PrometheusSettings

_DAYS, _SHOWN_DAYS = 14, 4  # of history, and of that on the Series dashboard
_STEP = 300
_BYTES, _INODES = 500 << 30, 30_000_000
_CHECKOUT = SeriesSettings("checkout", 'sum by (region) (rate(http_requests_total{job="checkout"}[5m]))', above="1200")
_ENTRIES = ForecasterSettings(presets=("filesystems", "inodes", "volumes"), series=(_CHECKOUT,)).entries()
_FORECASTER = {"job": "loadvane-forecaster", "instance": "forecaster"}


class MadeUpSeries(NamedTuple):
    metric: str
    labels: dict[str, str]
    values: Floats


def _jitter(days: Floats, seed: float) -> Floats:
    """From -1 to 1, and the same whenever it is asked for that time."""
    jitter: Floats = np.sin(np.square(np.round(days * DAY) + seed) % 9973)
    return jitter


def _filling(days: Floats, full_in: float, after: float, lowest: float) -> Floats:
    """A share that rises from `lowest` for `after` days, is full in `full_in` days, and is then cleaned up."""
    return np.where(days < full_in, np.interp(days, [full_in - after, full_in], [lowest, 1]), lowest)


def _disks(days: Floats) -> Iterator[MadeUpSeries]:
    """`days` counts from the start of the demo."""
    flat = np.ones(len(days))
    mounts = {  # the shares of space and of inodes in use
        ("batch-1", "/scratch"): (_filling(days, 3 / 24, 1.5, 0.35), 0.08 * flat),
        ("db-1", "/var/lib/postgresql"): (_filling(days, 16, 40, 0.4) + 0.005 * np.sin(2 * np.pi * days), 0.02 * flat),
        ("web-1", "/var/log"): (0.3 + 0.6 * ((days + 0.9) % 1), 0.04 * flat),  # rotated each day
        ("cache-1", "/"): (0.42 * flat, _filling(days, 6, 25, 0.1)),
    }
    for seed, ((host, mountpoint), (space, inodes)) in enumerate(mounts.items()):
        labels = {"job": "node", "instance": host, "mountpoint": mountpoint, "device": "/dev/sdb1", "fstype": "ext4"}
        yield MadeUpSeries("node_filesystem_readonly", labels, 0 * flat)
        for total, free, size, used in (
            ("size_bytes", "avail_bytes", _BYTES, space),
            ("files", "files_free", _INODES, inodes),
        ):
            left = (1 - used + 0.001 * _jitter(days, seed)).clip(0)
            yield MadeUpSeries(f"node_filesystem_{total}", labels, size * flat)
            yield MadeUpSeries(f"node_filesystem_{free}", labels, np.round(size * left))
    claim = {"job": "kubelet", "instance": "db-1", "namespace": "shop", "persistentvolumeclaim": "orders"}
    left = (1 - _filling(days, 3, 20, 0.3) + 0.001 * _jitter(days, 9)).clip(0)
    yield MadeUpSeries("kubelet_volume_stats_capacity_bytes", claim, _BYTES * flat)
    yield MadeUpSeries("kubelet_volume_stats_available_bytes", claim, np.round(_BYTES * left))


def disk_shares(now: float) -> tuple[Floats, dict[str, Floats]]:
    """The times of the history, and the share of each filesystem that is in use."""
    times = now + np.arange(-_DAYS * DAY, 1.0, _STEP)
    free = (one for one in _disks((times - now) / DAY) if one.metric == "node_filesystem_avail_bytes")
    return times, {f"{one.labels['mountpoint']} on {one.labels['instance']}": 1 - one.values / _BYTES for one in free}


def _requests(days: Floats) -> Iterator[MadeUpSeries]:
    """Counters of a rate with a daily cycle and a trend, so each is that rate's integral."""
    age = days + _DAYS
    for seed, (region, usual, swing, growth) in enumerate([("north", 480, 300, 20), ("south", 350, 200, 0)]):
        total = usual * age + growth * age**2 / 2 + swing * np.sin(2 * np.pi * age) / (2 * np.pi)
        # Slow waves that share no period with the day stand in for chance.
        total += sum(12 * np.sin(pace * age + seed) / pace for pace in (4.1, 17.3, 43.7, 151.9))
        labels = {"job": "checkout", "instance": f"checkout-{region}", "region": region}
        yield MadeUpSeries("http_requests_total", labels, np.round(DAY * (total + 100)))


class SimulatedCapacity:
    path = "/forecaster/"

    def __init__(self, now: float, folder: Path) -> None:
        self._now, self._folder = now, folder
        self._forecaster: ForecasterService | None = None

    def samples(self) -> Iterator[str]:
        """For a backfill. A rate over five minutes needs samples more often than that."""
        for source, step in (_disks, _STEP), (_requests, 60):
            times = self._now + np.arange(-_DAYS * DAY, 1.0, step)
            for metric, labels, values in source((times - self._now) / DAY):
                yield from backfill_lines(metric, labels, times, values)

    def published(self, url: str) -> Iterator[str]:
        """The latest values that a forecaster would have published in the last days, for a backfill."""
        prometheus = local_client(url)
        for entry in _ENTRIES:
            for labels, times, values in prometheus.range(entry.query, self._now - _SHOWN_DAYS * DAY, self._now, _STEP):
                own = {**_FORECASTER, **labels, "forecast": entry.name}
                yield from backfill_lines("loadvane_series_value", own, times, values)

    def targets(self) -> list[dict[str, str]]:
        return [
            {"job": "simulated", "instance": "disks-and-service", "__metrics_path__": "/simulated/metrics"},
            {**_FORECASTER, "__metrics_path__": f"{self.path}metrics"},
        ]

    def start(self, url: str) -> Mapping[str, Route]:
        """Starts the forecaster on the Prometheus at `url`, and returns the routes of both targets."""
        os.environ["no_proxy"] = "*"  # a proxy cannot reach our loopback
        self._forecaster = ForecasterService(lambda: _ENTRIES, PrometheusSettings(url), self._folder, Shard())
        routes = {self.path + path[1:]: route for path, route in self._forecaster.routes().items()}
        return {**routes, "/simulated/metrics": lambda _: self._scrape()}

    def step(self) -> None:
        if self._forecaster:
            self._forecaster.step()

    def close(self) -> None:
        if self._forecaster:
            self._forecaster.close()

    def _scrape(self) -> Reply:
        days = np.array([time.time() - self._now]) / DAY
        lines = (
            f"{series_name(one.metric, one.labels)} {one.values[0]}\n" for one in (*_disks(days), *_requests(days))
        )
        return metrics_reply("".join(lines).encode())
