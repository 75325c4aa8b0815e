"""From a trace file's rows to traces."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np

from loadvane.backtest.columns import CellError, TimeColumn, first_decimal_mark, holds_text, numbers
from loadvane.backtest.header import time_kind
from loadvane.common.arrays import Floats
from loadvane.common.tables import MAX_COLUMNS, TOO_WIDE, column_name
from loadvane.forecast.trace import Trace, Warn

Row = tuple[int, list[str]]

MAX_CELLS = 50_000_000
TOO_LARGE = f"the file has more than {MAX_CELLS:,} cells: split it"
_HOST_COLUMNS = {"host", "hostname", "instance", "node", "nodename", "server", "machine"}
_DIGIT = re.compile(r"\d")


class TraceBuilder:
    def __init__(self, line: int, header: list[str], clock: list[int]) -> None:
        self._names, self._clock = _trimmed(header), clock
        self.width = max(len(self._names), max(clock) + 1)
        if self.width > MAX_COLUMNS:
            raise CellError(line, TOO_WIDE)
        if repeated := [name for name, count in Counter(self._names).items() if name and count > 1]:
            raise CellError(line, f"two columns are named {repeated[0]!r}: rename one")
        self._signals = [i for i, name in enumerate(self._names) if name and i not in clock and not time_kind(name)]
        self._clock_names = {name for index, name in enumerate(self._names) if name and index in clock}
        self._texts: list[int] = []
        self._labels: list[int] = []  # the columns of text that may tell hosts apart
        self._names_hosts = False
        self._mark, self._cells = "", 0
        self._times = TimeColumn()
        self._values: list[Floats] = []
        self._hosts: dict[tuple[str, ...], int] = {}  # a number for each combination of labels
        self._host_of_row: list[int] = []
        self._untimed: list[int] = []  # lines
        self._short: CellError | None = None  # only the last row may be: it is being written, or a crash cut it

    def add(self, batch: list[Row]) -> None:
        batch = [row for row in batch if self._is_sample(*row)]
        if not batch:
            return
        lines, rows = zip(*batch, strict=True)
        columns = list(zip(*rows, strict=False))
        self._cells += len(rows) * self.width
        if self._cells > MAX_CELLS:
            raise CellError(lines[0], TOO_LARGE)
        if not self._values:
            self._set_text_apart(columns)
        self._mark = self._mark or first_decimal_mark([columns[index] for index in self._signals])
        self._times.add(list(map(" ".join, zip(*(columns[i] for i in self._clock), strict=True))), lines, self._mark)
        values = np.empty((len(rows), len(self._signals)))
        for place, index in enumerate(self._signals):
            values[:, place] = numbers(columns[index], lines, self._mark)
        self._values.append(values)
        labels = zip(*(columns[index] for index in self._labels), strict=True)
        self._host_of_row += [self._hosts.setdefault(label, len(self._hosts)) for label in labels]

    def _set_text_apart(self, columns: list[tuple[str, ...]]) -> None:
        self._texts = [index for index in self._signals if holds_text(columns[index])]
        self._signals = [index for index in self._signals if index not in self._texts]
        hosts = [index for index in self._texts if column_name(self._names[index]).lstrip("#_") in _HOST_COLUMNS]
        self._labels, self._names_hosts = hosts or self._texts, bool(hosts)

    def _is_sample(self, line: int, cells: list[str]) -> bool:
        """Not for a repeated header, nor for a row of units or totals."""
        if self._short:
            raise self._short
        if len(cells) > self._clock[-1] and _DIGIT.search(cells[self._clock[-1]]):
            if len(cells) == self.width or (len(cells) > self.width and not "".join(cells[self.width :]).strip()):
                return True
            self._short = CellError(line, f"{len(cells)} fields under a header of {self.width}")
            if len(cells) > self.width:
                raise self._short
        elif _trimmed(cells) != self._names:
            if len(cells) > 1 and any(time_kind(cell) or cell.strip() in self._clock_names for cell in cells):
                raise CellError(line, "another header begins here: give each table a file of its own")
            self._untimed.append(line)
        return False

    def traces(self, name: str, ended: bool, warn: Warn) -> Iterator[Trace]:
        """`ended` is whether the last line has its line end."""
        if not self._values:
            return
        if self._untimed:
            warn(f"{name}:{self._untimed[0]}: left out {len(self._untimed)} row(s) without a time")
        times, values = self._times.seconds(), np.concatenate(self._values)
        if self._short:
            warn(f"{name}:{self._short.args[0]}: left out the last row, which is cut short")
        elif not ended and self.width - 1 in self._signals and _lost_digits(values[:, -1]):
            warn(f"{name}: left out the last value, {values[-1, -1]:g}, which seems to be cut short")
            values[-1, -1] = np.nan
        if self._times.local and (time.timezone or time.daylight):
            warn(f"times without a zone are read as local ({time.tzname[0]}): for another, set TZ, as in TZ=UTC")
        signals = [self._names[index] for index in self._signals]
        several = len(self._hosts) > 1 and (self._names_hosts or len(np.unique(times)) <= 0.75 * len(times))
        if unused := [repr(self._names[index]) for index in self._texts if not (several and index in self._labels)]:
            warn(f"{name}: left out the text in {', '.join(unused)}")
        if not several:
            yield from _tidied(name, signals, times, values, warn)
            return
        by_host = np.argsort(self._host_of_row, kind="stable")
        for label, rows in zip(self._hosts, np.split(by_host, np.bincount(self._host_of_row).cumsum()), strict=False):
            yield from _tidied(f"{name} {' '.join(label)}", signals, times[rows], values[rows], warn)


def _lost_digits(values: Floats) -> bool:
    earlier = np.abs(values[-100:-1])
    return len(earlier) >= 10 and bool(abs(values[-1]) * 5 < np.fmin.reduce(earlier))


def _trimmed(cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    while not names[-1]:
        names.pop()
    return names


def _tidied(name: str, signals: list[str], times: Floats, values: Floats, warn: Warn) -> Iterator[Trace]:
    """In order of time, with each time once and no empty signal. Nothing if too little is left."""
    times, firsts = np.unique(times, return_index=True)
    if repeats := len(values) - len(times):
        warn(f"{name}: left out {repeats} row(s) that repeat the time of an earlier one")
    values = values[firsts]
    filled = ~np.isnan(values).all(axis=0)
    if len(times) > 1 and filled.any():
        yield Trace(name, tuple(compress(signals, np.array(filled))), times, values[:, filled])
