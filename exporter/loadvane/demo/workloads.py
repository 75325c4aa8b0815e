"""Made-up signals for a few kinds of machine and container, one row a minute."""

import itertools
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats

INTERVAL = 60
HOUR, DAY = 60, 24 * 60  # in rows
LEAKING_HOST = "cache-1"
LEAK_ROWS, ROWS_LEFT = 3 * HOUR, 35  # how long the leak lasts, and how much of that is still to come at the start


class Patterns:
    """Building blocks for one host's signals. `now` is the row at which the demo starts."""

    def __init__(self, name: str, times: Floats, now: int) -> None:
        self.random, self.rows, self.now = np.random.default_rng(zlib.crc32(name.encode())), np.arange(len(times)), now
        self.leaks = name == LEAKING_HOST
        self._minutes = times // 60 + self.random.integers(2 * HOUR)

    def daily(self) -> Floats:
        """From 0 at night to 1 in the afternoon."""
        return np.square(np.sin(np.pi * (self._minutes / DAY - 0.1), dtype=np.float64))

    def every(self, period: int, length: int) -> Floats:
        return np.where(self._minutes % period < length, 1.0, 0.0)

    def ramp(self, period: int) -> Floats:
        return self._minutes % period / period

    def wander(self, size: float, memory: int) -> Floats:
        return ewma(self.random.normal(0, size * np.sqrt(2 * memory - 1), len(self.rows)), memory)

    def bursts(self, gap: int, length: int) -> Floats:
        """The sum of bursts of random height and length that come at random."""
        starts = np.flatnonzero(self.random.random(len(self.rows)) < 1 / gap)
        total = np.zeros(len(self.rows))
        for start in starts:
            total[start : start + int(length * self.random.uniform(0.5, 1.5))] += self.random.uniform(0.5, 1)
        return total


def ewma(values: Floats, memory: float) -> Floats:
    """An exponential moving average."""
    weights = (1 - 1 / memory) ** np.arange(int(8 * memory)) / memory
    return np.convolve(values, weights)[: len(values)]


Shares = tuple[Floats, Floats]  # the work on offer as a share of the CPUs, and the share of memory in use


def _web(patterns: Patterns) -> Shares:
    work = 0.12 + 0.45 * patterns.daily() + patterns.wander(0.03, 20) + 0.25 * patterns.bursts(4 * HOUR, 8)
    return work, 0.3 + 0.3 * ewma(work, 10) + 0.06 * patterns.ramp(47)


def _database(patterns: Patterns) -> Shares:
    cron_jobs = 0.2 * patterns.every(HOUR, 6) + 0.3 * patterns.every(DAY, 50)
    work = 0.15 + 0.2 * patterns.daily() + cron_jobs + patterns.wander(0.02, 10)
    return work, 0.68 + 0.2 * ewma(work, 5) + patterns.wander(0.01, 4 * HOUR)


def _batch(patterns: Patterns) -> Shares:
    jobs = patterns.bursts(HOUR // 2, 2 * HOUR)
    return 0.03 + 0.25 * jobs, 0.06 + 0.8 * np.tanh(0.2 * ewma(jobs, 3))


def _cache(patterns: Patterns) -> Shares:
    used = 0.42 + 0.05 * patterns.daily() + patterns.wander(0.004, 30)
    if patterns.leaks:
        share = (patterns.rows - (patterns.now + ROWS_LEFT)) / LEAK_ROWS + 1
        used += np.where((share > 0) & (share <= 1), share * (1 - used), 0)  # then it is killed, and starts afresh
    return 0.08 + 0.15 * patterns.daily() + patterns.wander(0.015, 15), used


def _spare(patterns: Patterns) -> Shares:
    return 0.01 + 0.05 * patterns.every(HOUR // 2, 2), np.full(len(patterns.rows), 0.05)


class HostKind(NamedTuple):
    name: str
    cpus: int
    gibibytes: int
    usage: Callable[[Patterns], Shares]


_WEB, _BATCH = HostKind("web", 8, 16, _web), HostKind("batch", 64, 256, _batch)
_CACHE, _DATABASE = HostKind("cache", 4, 32, _cache), HostKind("db", 32, 128, _database)
_KINDS = (_CACHE, _WEB, _BATCH, _DATABASE, _WEB, _BATCH, _WEB, HostKind("spare", 16, 64, _spare))


class HostLoad(NamedTuple):
    name: str
    cpus: int
    total_mem: int
    signals: dict[str, Floats]


def workloads(count: int, times: Floats, now: int) -> list[HostLoad]:
    kinds = list(itertools.islice(itertools.cycle(_KINDS), count))
    names = [f"{kind.name}-{kinds[: place + 1].count(kind)}" for place, kind in enumerate(kinds)]
    return [_workload(name, kind, Patterns(name, times, now)) for name, kind in zip(names, kinds, strict=True)]


def _workload(name: str, kind: HostKind, patterns: Patterns) -> HostLoad:
    work, used = kind.usage(patterns)
    work = work * patterns.random.lognormal(0, 0.07, len(work))
    queue = ewma(kind.cpus * work * patterns.random.lognormal(0, 0.12, len(work)), 1.6)
    total = kind.gibibytes << 30
    signals = {
        "load_avg": queue.clip(0).round(2),
        "free_mem": (total * (1 - used - patterns.wander(0.0005, 2))).clip(0, total) // 4096 * 4096,
        "cpu_idle": (1 - work).clip(0, 1).round(4),
    }
    return HostLoad(name, kind.cpus, total, signals)


def container_usage(now: float) -> tuple[Floats, dict[str, Floats]]:
    """Two weeks of a daily cycle, a steady database, a slow leak, and a worker whose memory follows its inputs."""
    times = now + INTERVAL * np.arange(-14 * DAY, 1.0)
    patterns = Patterns("containers", times, len(times))
    daily, wander = patterns.daily(), patterns.wander
    cores_and_mebibytes = {
        "storefront": (0.1 + 0.4 * daily, 400 + 200 * daily + wander(3, 20)),
        "orders-db": (0.5 + 0.3 * daily + 0.4 * patterns.every(HOUR, 6), 6000 + wander(40, 4 * HOUR)),
        "search": (0.2 + 0.2 * daily, 700 + 60 * patterns.rows / DAY + wander(3, 20)),
        "thumbnails": (0.05 + 0.3 * patterns.bursts(HOUR, 20), 150 + 30 * np.exp(wander(0.6, 10))),
    }
    columns = {}
    for name, (cores, mebibytes) in cores_and_mebibytes.items():
        columns[f"{name}.cpu"] = cores * patterns.random.lognormal(0, 0.07, len(times))
        columns[f"{name}.memory"] = mebibytes * 2**20
    return times, columns
