"""Public series, at other steps and in other forms."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from loadvane.common.units import DAY

from .clusters import cluster_series
from .made_up import Maker

# Sets that hold the same machines are one source, so that a source can be left out whole. `aws-5m` is in none: it
# stays unseen, for the benchmarks of the shipped weights.
SOURCES = {
    "borg": ("series/borg-5m.csv.gz",),
    "hosts": ("series/hosts-5m.csv.gz", "traces/smd/*.csv.gz"),
    "services": ("series/services-1m.csv.gz", "series/services-1h.csv.gz"),
    "vms": ("series/vms-5m.csv.gz", "series/vm-io-5m.csv.gz"),
    "clusters": ("jobs/*.swf.gz",),
}


def files_of(source: str, data: Path) -> list[list[Path]]:
    """The files of each set."""
    return [paths for pattern in SOURCES[source] if (paths := sorted(data.glob(pattern)))]


class RealSeries:
    def __init__(self, sets: Iterable[list[Path]]) -> None:
        self._series: list[tuple[int, np.ndarray]] = []
        shares = []
        for paths in sets:
            tables = (cluster_series(path) if ".swf" in path.suffixes else _read(path) for path in paths)
            found = [series for table in tables for series in _columns(table)]
            self._series += found
            shares += [len(found) ** -0.3 for _ in found]
        self._shares = np.array(shares)
        self._steps = np.array([step for step, _ in self._series])
        self._lengths = np.array([len(values) for _, values in self._series])

    def draw(self, random: np.random.Generator, step: int, known: int, ahead: int) -> np.ndarray | None:
        """`ahead` samples after at most `known`, or None if no series is long enough."""
        least = ahead + min(known, max(ahead // 2, 48))
        values = self._piece(random, step, least, known + ahead)
        if values is None:
            return None
        if random.random() < 0.25:
            values = (values - min(values.min(), 0)) ** random.uniform(0.4, 1.6)
        for _ in range(random.choice([0, 1, 3], p=[0.72, 0.18, 0.1])):  # sums look like larger services
            other = self._piece(random, step, len(values), len(values))
            if other is not None and other.std():
                values = values + other * (values.std() / other.std() * random.lognormal(-0.3, 0.7))
        if random.random() < (0.3 if step >= 1800 else 0.08):
            maker = Maker(random, len(values), step)
            cycle = maker.between(0.3, 10) * maker.office()
            values = values * (1 + cycle) if maker.chance(0.5) else values + cycle * values.std()
        if random.random() < 0.07:  # a new release: the older samples are those of another series
            older = random.integers(len(values) - ahead) + 1
            if (other := self._piece(random, step, older, older)) is not None and other.std():
                size = values.std() * random.lognormal(0, 0.8)
                other = np.median(values) + size * ((other - np.median(other)) / other.std() + random.normal(0, 3))
                values = np.concatenate([other[:-1], values[older - 1 :]])
        if random.random() < 0.06:
            values = values[::-1]
        return -values if random.random() < 0.12 else values

    def _piece(self, random: np.random.Generator, step: int, least: int, most: int) -> np.ndarray | None:
        merged = np.where(step % self._steps == 0, step // self._steps, 0)
        if (
            step < 60 or (step > 7200 and random.random() < 0.5) or random.random() < 0.08
        ):  # borrow another step's samples
            merged = np.full_like(merged, random.choice([1, 1, 2, 3] if step < 1800 else [1, 3, 6, 12]))
        shares = self._shares * (merged > 0) * (self._lengths >= least * merged)
        if not shares.any():
            return None
        index = random.choice(len(shares), p=shares / shares.sum())
        values, merge = self._series[index][1], merged[index]
        end = random.integers(max(least * merge, len(values) // 6), len(values) + 1)
        if random.random() < 0.5:
            end = random.integers(end, len(values) + 1)
        blocks = values[end - min(most, end // merge) * merge : end].reshape(-1, merge)
        return blocks.mean(axis=1) if random.random() < 0.8 else blocks[:, -1]


def _read(path: Path) -> pd.DataFrame:
    """Scores are taken in a file's last week, or in its last three days if it is shorter than three weeks."""
    table = pd.read_csv(path, index_col="timestamp")
    days = (table.index[-1] - table.index[0]) / DAY
    return table.loc[: table.index[-1] - (7.5 if days > 21 else 3) * DAY]


def _columns(table: pd.DataFrame) -> list[tuple[int, np.ndarray]]:
    columns = [table[name].ffill().dropna().to_numpy(float) for name in table]
    return [(int(table.index[1] - table.index[0]), values) for values in columns if len(values) > 100 and values.std()]
