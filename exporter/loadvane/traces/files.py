"""Trace files: CSV with a time column and a column for each signal."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from pathlib import Path

import numpy as np

from loadvane.common.errors import InputError
from loadvane.common.tables import column_name, read_table
from loadvane.forecast.block import Floats
from loadvane.traces.columns import CellError, Times, decimal_mark, holds_text, numbers
from loadvane.traces.trace import Trace, Warn

Row = tuple[int, list[str]]

MAX_CELLS = 100_000_000
_BATCH_CELLS = 100_000
_TIME_COLUMN = re.compile(
    r"[#_@]*(?:(?P<whole>time_?stamp|date[_/]?time|ts|epoch|unix_?time)|(?P<day>date)|(?P<time>time))"
    r"(?:_?[(\[].*|_utc|_m?s)?"
)
_HOST_COLUMNS = {"host", "hostname", "instance", "node", "nodename", "server", "machine"}
_TABLE_NAME = re.compile(r"[^.].*\.[ct]sv(\.gz)?", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


def trace_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the tables in it."""
    files: list[Path] = []
    for path in paths:
        found = sorted(file for file in path.iterdir() if _TABLE_NAME.fullmatch(file.name)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: there is no .csv, .tsv or .csv.gz file in this folder")
        files += found
    return list(dict.fromkeys(files))


def read_traces(path: Path, warn: Warn) -> list[Trace]:
    """One trace, or one for each host where a text column tells several apart."""
    rows = read_table(path, _is_header, "a column named `timestamp`, `time` or `date`, and one for each signal")
    try:
        table = _Table(*next(rows))
        while batch := list(islice(rows, _BATCH_CELLS // table.width + 1)):
            table.add(batch)
        traces = list(table.traces(str(path), warn))
    except CellError as error:
        raise InputError(f"{path}:{error.args[0]}: {error.args[1]}") from None
    if not traces:
        raise InputError(f"{path}: a trace needs at least two rows with a time and a number")
    return traces


def _is_header(names: set[str]) -> bool:
    return any(map(_TIME_COLUMN.fullmatch, names))


class _Table:
    def __init__(self, line: int, header: list[str]) -> None:
        self._names = _trimmed(header)
        self.width = len(self._names)
        if repeated := [name for name, count in Counter(self._names).items() if name and count > 1]:
            raise CellError(line, f"two columns are named {repeated[0]!r}: rename one")
        timed = {
            i: m.lastgroup for i, name in enumerate(self._names) if (m := _TIME_COLUMN.fullmatch(column_name(name)))
        }
        if not timed:
            raise CellError(line, "the header's quotes do not pair up")
        first = {kind: index for index, kind in reversed(timed.items())}
        self._clock = (
            [first["whole"]] if "whole" in first else [first[kind] for kind in ("day", "time") if kind in first]
        )
        self._signals = [index for index, name in enumerate(self._names) if name and index not in timed]
        self._texts: list[int] = []
        self._labels: list[int] = []  # the columns of text that may tell hosts apart
        self._names_hosts = False
        self._mark = ""
        self._times = Times()
        self._values: list[Floats] = []
        self._hosts: dict[tuple[str, ...], int] = {}  # a number for each combination of labels
        self._host_of_row: list[int] = []
        self._untimed: list[int] = []  # lines

    def add(self, batch: list[Row]) -> None:
        batch = [row for row in batch if self._is_sample(*row)]
        if not batch:
            return
        lines, rows = zip(*batch, strict=True)
        columns = list(zip(*rows, strict=False))
        if (len(self._values) + 1) * _BATCH_CELLS > MAX_CELLS:
            raise CellError(lines[0], f"the file has more than {MAX_CELLS:,} cells: split it")
        if not self._values:
            self._set_text_apart(columns)
        self._mark = self._mark or decimal_mark([columns[index] for index in self._signals])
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
        if len(cells) > self._clock[-1] and _DIGIT.search(cells[self._clock[-1]]):
            if len(cells) != self.width and (len(cells) < self.width or "".join(cells[self.width :]).strip()):
                raise CellError(line, f"{len(cells)} fields under a header of {self.width}")
            return True
        if _trimmed(cells) != self._names:
            if _is_header(set(map(column_name, cells))):
                raise CellError(line, "another header begins here: give each table a file of its own")
            self._untimed.append(line)
        return False

    def traces(self, name: str, warn: Warn) -> Iterator[Trace]:
        if not self._values:
            return
        if self._untimed:
            warn(f"{name}:{self._untimed[0]}: left out {len(self._untimed)} row(s) without a time")
        times, values = self._times.seconds(), np.concatenate(self._values)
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
    filled = ~np.isnan(values[firsts]).all(axis=0)
    if len(times) > 1 and filled.any():
        yield Trace(name, tuple(compress(signals, np.array(filled))), times, values[firsts][:, filled])
