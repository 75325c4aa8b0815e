"""Four weeks of samples for each series of one query, as series come and go."""

import re
import threading
from collections.abc import Iterable, Sequence

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.daemons.forecaster.forecasts import HOUR_STEPS, STEP
from loadvane.daemons.forecaster.settings import Shard, label_hash
from loadvane.forecast.paths import history_steps
from loadvane.prometheus.client import Series
from loadvane.prometheus.promql import Labels

LENGTH = history_steps(STEP)
ALIVE_STEPS = 3  # a series without a sample in this many steps is gone
_SPARE_SHARE, _SPARE_SERIES = 0.25, 100  # room for series that are gone, since they may come back
_LARGEST = 1e30  # float32 must hold a forecast too
_OUR_LABELS = {"forecast", "horizon", "window", "quantile", "chance"}
_NOT_IN_NAMES = re.compile(r"^\d|\W", re.ASCII)


def published_labels(labels: Labels) -> Labels:
    """Without the metric's name. A label that we use ourselves is renamed, as Prometheus does in a scrape."""
    published = {}
    for name, value in sorted(labels.items()):
        if value and not name.startswith("__"):
            name = name if name.isascii() and name.isidentifier() else _NOT_IN_NAMES.sub("_", name)
            while name in _OUR_LABELS or name in published:
                name = f"exported_{name}"
            published[name] = value
    return published


def series_key(labels: Labels) -> str:
    """The labels as they stand in a scrape, each followed by a comma."""
    return "".join([f'{name}="{_escaped(value)}",' for name, value in labels.items()])


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def by_key(reply: Iterable[Series], shard: Shard) -> dict[str, Series]:
    """This shard's series, with their published labels and their usable samples."""
    found = {}
    for source, times, values in reply:
        key, usable = series_key(labels := published_labels(source)), np.abs(values) < _LARGEST
        if key in found:
            raise InputError(f"several metrics have the labels {{{key[:-1][:200]}}}: give each metric its own entry")
        if usable.any() and shard.owns(key):
            found[key] = Series(labels, times[usable], values[usable])
    return found


class SeriesHistories:
    """A step's number is its Unix time over STEP. Each row ends with step `end`, and NaN is a gap."""

    def __init__(self) -> None:
        self.labels: dict[str, Labels] = {}
        self.rows: dict[str, Floats] = {}
        self.start, self.end = 1, 0  # the first and the last step that were fetched
        self.most_alive = self.cap = 0
        self._moving = threading.Lock()

    @property
    def missing_steps(self) -> int:
        """Those before `start` that are still to be fetched."""
        return max(self.start - (self.end - LENGTH + 1), 0) if self.rows else 0

    def alive(self) -> list[str]:
        return sorted(key for key, row in self.rows.items() if not np.isnan(row[-ALIVE_STEPS:]).all())

    def matrix(self, keys: Sequence[str]) -> Floats:
        return np.stack([self.rows[key] for key in keys])

    def copy_of(self, key: str) -> tuple[int, Floats] | None:
        """`end` and a row, for other threads."""
        with self._moving:
            return None if (row := self.rows.get(key)) is None else (self.end, row.copy())

    def advance(self, end: int) -> None:
        if (steps := min(end - self.end, LENGTH)) <= 0:
            return
        with self._moving:
            for row in self.rows.values():
                row[: LENGTH - steps] = row[steps:]
                row[LENGTH - steps :] = np.nan
            self.end = end

    def add(self, key: str, labels: Labels) -> Floats:
        if key not in self.rows:
            self.labels[key], self.rows[key] = labels, np.full(LENGTH, np.nan, np.float32)
        return self.rows[key]

    def add_recent(self, found: dict[str, Series], cap: int) -> int:
        """Returns how many series were left out for the cap. Those that are being forecast keep their places."""
        if 0 < self.cap < cap and self.most_alive >= self.cap:
            self.start = self.end  # the series that now fit have a past too
        alive, self.cap = set(self.alive()), cap
        wanted = sorted(alive | found.keys(), key=lambda key: (key not in alive, key not in self.rows, label_hash(key)))
        self._remove(key for key in wanted[cap:] if key in self.rows)
        for key in wanted[:cap]:
            if key in found:
                self._write(key, found[key])
        self._forget_gone()
        return len(wanted[cap:])

    def add_older(self, found: dict[str, Series]) -> None:
        for key, series in found.items():
            if key in self.rows or len(self.rows) < min(self._room, self.cap):
                self._write(key, series)

    @property
    def _room(self) -> int:
        return round(self.most_alive * (1 + _SPARE_SHARE)) + _SPARE_SERIES

    def _write(self, key: str, series: Series) -> None:
        places = np.rint(series.times / STEP).astype(int) - self.end + LENGTH - 1
        inside = (places >= 0) & (places < LENGTH)
        self.add(key, series.labels)[places[inside]] = series.values[inside]

    def _forget_gone(self) -> None:
        """By room and not by age: after an outage of Prometheus, every series looks as if it had been gone for long."""
        alive = set(self.alive())
        self.most_alive = max(self.most_alive, len(alive))
        silence = {key: _silent_steps(row) for key, row in self.rows.items() if key not in alive}
        gone = sorted(silence, key=lambda key: (silence[key], key))
        room = self._room - len(alive)
        self._remove(key for place, key in enumerate(gone) if place >= room or silence[key] == LENGTH)

    def _remove(self, keys: Iterable[str]) -> None:
        for key in list(keys):
            del self.rows[key], self.labels[key]


def _silent_steps(row: Floats) -> int:
    gaps = np.isnan(row[::-1])
    return LENGTH if gaps.all() else int(gaps.argmin())


def is_long_enough(row: Floats) -> bool:
    """A few samples of a new disk that is being filled would page for nothing."""
    return bool(np.count_nonzero(~np.isnan(row)) >= HOUR_STEPS)
