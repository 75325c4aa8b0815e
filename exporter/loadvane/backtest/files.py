"""Reads trace files: CSV with a time column and a column for each signal.

header.py finds the header, and columns.py turns cells into arrays. Rows are read in batches, to save memory.
"""

import csv
import marshal
import re
import time
import warnings
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np

from loadvane.backtest.columns import (
    HOW_TO_EXPORT,
    CellError,
    TimeColumn,
    first_decimal_mark,
    has_unit,
    holds_text,
    numbers,
)
from loadvane.backtest.header import find_header, time_kind
from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError, Warn
from loadvane.common.files import count_lines, read_lines
from loadvane.common.tables import MAX_COLUMNS, TOO_WIDE, column_name
from loadvane.common.text import listed
from loadvane.forecast.trace import Trace

Row = tuple[int, list[str]]  # the line's number, and its cells

MAX_CELLS = 50_000_000
_TOO_LARGE = f"the file has more than {MAX_CELLS:,} cells: split it"
_HOST_COLUMNS = {"host", "hostname", "instance", "node", "nodename", "server", "machine"}
_DIGIT = re.compile(r"\d")
_BATCH_CELLS = 100_000
_HEAD_LINES = 50  # the header is among these
_SADF_EVENTS = ("LINUX-RESTART", "COM ")  # sadf writes these in place of the values, with an interval of -1
_TABLE_NAME = re.compile(r"[^.].*\.[ct]sv(\.gz)?", re.IGNORECASE)


def trace_files(paths: Sequence[Path], warn: Warn = warnings.warn) -> list[Path]:
    """A folder stands for the tables in it."""
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        names = sorted(file.name for file in path.iterdir())
        if not (tables := [path / name for name in names if _TABLE_NAME.fullmatch(name)]):
            raise InputError(f"{path}: there is no .csv, .tsv or .csv.gz file in this folder")
        if others := [name for name in names if not _TABLE_NAME.fullmatch(name)]:
            warn(f"{path}: left out {listed(others)}: of a folder, only .csv, .tsv and .csv.gz files are read")
        files += tables
    return list(dict.fromkeys(files))


def read_traces(path: Path, warn: Warn, advance: Callable[[float], None] | None = None) -> list[Trace]:
    """One trace, or one for each host where a text column tells several apart.

    `advance` is called with each share of the file that is read, if its length is known.
    """
    lines = read_lines(path)
    head = list(islice(lines, _HEAD_LINES))
    if not (found := find_header(head)):
        unknown = "has no header, or no one column of times" if head else "is empty"
        cause = "is not UTF-8 text" if "\0" in "".join(head) else unknown
        raise InputError(f"{path}:1: the file {cause}: expected CSV with a column `timestamp`, and one for each signal")
    titles, separator, time_columns = found
    if above := [n for n, line in enumerate(head[:titles], 1) if line.strip(' \n",;|\t') and line[:4] != "sep="]:
        warn(f"{path}:{above[0]}: left out {len(above)} line(s) above the header")
    source = _CsvRows(chain(head[titles:], lines), separator, titles)
    try:
        builder = TraceBuilder(*next(rows := iter(source)), time_columns)
        most = titles + 1 + MAX_CELLS // builder.width
        if (count := count_lines(path, most)) > most:
            raise InputError(f"{path}: {_TOO_LARGE}")
        while batch := list(islice(rows, _BATCH_CELLS // builder.width + 1)):
            builder.add(batch)
            if advance and count:
                advance(len(batch) / count)
        traces = list(builder.traces(str(path), source.last_line.endswith("\n"), warn))
    except CellError as error:
        raise InputError(f"{path}:{error.args[0]}: {error.args[1]}") from None
    if not traces:
        raise InputError(f"{path}: a trace needs at least two rows with a time and a number")
    return traces


class _CsvRows:
    """The rows that are not empty."""

    def __init__(self, lines: Iterable[str], separator: str, titles: int) -> None:
        self._reader = csv.reader(map(self._remember_line, lines), delimiter=separator, skipinitialspace=True)
        self._titles, self.last_line = titles, ""

    def _remember_line(self, line: str) -> str:
        self.last_line = line
        return line.rstrip("\0")  # a crash may leave NULs

    def __iter__(self) -> Iterator[Row]:
        end = self._titles
        try:
            for cells in self._reader:
                if "".join(cells).strip():
                    yield end + 1, cells
                end = self._titles + self._reader.line_num
        except csv.Error as error:
            raise CellError(end + 1, f"{error}: is a quote left open?") from None


class TraceBuilder:
    """Takes a file's rows in batches. `traces` then gives the result, and warns of what was left out."""

    def __init__(self, line: int, header: list[str], time_columns: list[int]) -> None:
        self._names, self._time_columns = _trimmed(header), time_columns
        self.width = max(len(self._names), max(time_columns) + 1)
        if self.width > MAX_COLUMNS:
            raise CellError(line, TOO_WIDE)
        if repeated := [name for name, count in Counter(self._names).items() if name and count > 1]:
            raise CellError(line, f"two columns are named {repeated[0]!r}: rename one")
        others = [index for index in range(len(self._names)) if index not in time_columns]
        self._unnamed = [index for index in others if not self._names[index]]
        self._other_times = [self._names[index] for index in others if time_kind(self._names[index])]
        self._signals = [index for index in others if self._names[index] and not time_kind(self._names[index])]
        self._unnamed_with_cells: set[int] = set()
        self._time_names = {name for index, name in enumerate(self._names) if name and index in time_columns}
        self._texts: dict[int, str] = {}  # the columns of text, each with its first cell
        self._labels: list[int] = []  # the columns of text that may tell hosts apart
        self._names_hosts = False
        self._mark, self._cells = "", 0
        self._times = TimeColumn()
        self._values = array("d")  # row after row; it grows in place
        self._undecided: list[bytes] = []  # batches that wait, as packed text, for a cell to prove the decimal mark
        self._infinite_lines: list[int] = []
        self._event_lines: list[int] = []
        self._hosts: dict[tuple[str, ...], int] = {}  # a number for each combination of labels
        self._host_of_row: list[int] = []
        self._untimed_lines: list[int] = []
        self._short_row: CellError | None = None  # allowed only as the last row, which a crash may have cut

    def add(self, batch: list[Row]) -> None:
        batch = [row for row in batch if self._is_sample(*row)]
        if not batch:
            return
        lines, rows = zip(*batch, strict=True)
        if not self._cells:
            self._find_text_columns(list(zip(*rows, strict=False)))
        self._cells += len(rows) * self.width
        if self._cells > MAX_CELLS:
            raise CellError(lines[0], _TOO_LARGE)
        self._unnamed_with_cells.update(index + 1 for index in self._unnamed if any(row[index].strip() for row in rows))
        if self._labels:
            labels = (tuple(row[index].strip() for index in self._labels) for row in rows)
            self._host_of_row += [self._hosts.setdefault(label, len(self._hosts)) for label in labels]
        times = [" ".join([row[index] for index in self._time_columns]) for row in rows]
        cells = [row[index] for row in rows for index in self._signals]
        mark = self._mark or first_decimal_mark(cells)
        if mark is None or (not mark and self._undecided):
            self._undecided.append(marshal.dumps((lines, times, cells)))
        else:
            self._mark = mark
            self._convert_undecided()
            self._convert(lines, times, cells)

    def _convert_undecided(self) -> None:
        while self._undecided:
            self._convert(*marshal.loads(self._undecided.pop(0)))

    def _convert(self, lines: Sequence[int], times: list[str], cells: list[str]) -> None:
        self._times.add(times, lines, self._mark)
        values = numbers(cells, lines, self._mark)
        infinite = np.flatnonzero(np.isinf(values))
        self._infinite_lines += [lines[place // len(self._signals)] for place in infinite.tolist()]
        values[infinite] = np.nan
        self._values.frombytes(values.tobytes())

    def _find_text_columns(self, columns: list[tuple[str, ...]]) -> None:
        self._texts = {index: columns[index][0] for index in self._signals if holds_text(columns[index])}
        self._signals = [index for index in self._signals if index not in self._texts]
        hosts = [index for index in self._texts if column_name(self._names[index]).lstrip("#_") in _HOST_COLUMNS]
        self._labels, self._names_hosts = hosts or list(self._texts), bool(hosts)

    def _is_sample(self, line: int, cells: list[str]) -> bool:
        """Not for a repeated header, a row of units or totals, or sadf's note of a restart."""
        if self._short_row:
            raise self._short_row
        if len(cells) > 3 and cells[1] == "-1" and cells[3].startswith(_SADF_EVENTS):
            self._event_lines.append(line)
        elif len(cells) > self._time_columns[-1] and _DIGIT.search(cells[self._time_columns[-1]]):
            if len(cells) == self.width or (len(cells) > self.width and not "".join(cells[self.width :]).strip()):
                return True
            self._short_row = CellError(line, f"{len(cells)} fields under a header of {self.width}")
            if len(cells) > self.width:
                raise self._short_row
        elif _trimmed(cells) != self._names:
            if len(cells) > 1 and any(time_kind(cell) or cell.strip() in self._time_names for cell in cells):
                raise CellError(line, "another header begins here: give each table a file of its own")
            self._untimed_lines.append(line)
        return False

    def traces(self, name: str, ended: bool, warn: Warn) -> Iterator[Trace]:
        """`ended` is whether the last line has its line end."""
        if not self._cells:
            return
        self._convert_undecided()
        self._warn_of_rows_and_columns(name, warn)
        times = self._times.seconds()
        values = np.frombuffer(self._values).reshape(len(times), len(self._signals))
        if self._short_row:
            warn(f"{name}:{self._short_row.args[0]}: left out the last row, which is cut short")
        elif not ended and self.width - 1 in self._signals and _lost_digits(values[:, -1]):
            warn(f"{name}: left out the last value, {values[-1, -1]:g}, which seems to be cut short")
            values[-1, -1] = np.nan
        if self._times.local and (time.timezone or time.daylight):
            warn(f"times without a zone are read as local ({time.tzname[0]}): for another, set TZ, as in TZ=UTC")
        signals = [self._names[index] for index in self._signals]
        several = len(self._hosts) > 1 and (self._names_hosts or len(np.unique(times)) <= 0.75 * len(times))
        if unused := [index for index in self._texts if not (several and index in self._labels)]:
            formatted = [self._texts[index] for index in unused if has_unit(self._texts[index])]
            remedy = f". If {formatted[0]!r} is a number, {HOW_TO_EXPORT}" if formatted else ""
            warn(f"{name}: left out the text in {listed([self._names[index] for index in unused])}{remedy}")
        if not several:
            yield from _sorted_trace(name, signals, times, values, warn)
            return
        by_host = np.argsort(self._host_of_row, kind="stable")
        for label, rows in zip(self._hosts, np.split(by_host, np.bincount(self._host_of_row).cumsum()), strict=False):
            yield from _sorted_trace(f"{name} {' '.join(label)}", signals, times[rows], values[rows], warn)

    def _warn_of_rows_and_columns(self, name: str, warn: Warn) -> None:
        for lines, what in (
            (self._untimed_lines, "row(s) without a time"),
            (self._event_lines, "row(s) that note a restart or a comment"),
            (self._infinite_lines, "infinite value(s)"),
        ):
            if lines:
                warn(f"{name}:{lines[0]}: left out {len(lines)} {what}")
        if self._unnamed_with_cells:
            warn(f"{name}: left out the unnamed column(s) {listed(sorted(self._unnamed_with_cells))}")
        if self._other_times:
            warn(f"{name}: left out {listed(self._other_times)}, named like a time: rename a column that is a signal")


def _lost_digits(values: Floats) -> bool:
    """Whether the last value is under a fifth of each of the hundred before it."""
    earlier = np.abs(values[-100:-1])
    return len(earlier) >= 10 and bool(abs(values[-1]) * 5 < np.fmin.reduce(earlier))


def _trimmed(cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    while not names[-1]:
        names.pop()
    return names


def _sorted_trace(name: str, signals: list[str], times: Floats, values: Floats, warn: Warn) -> Iterator[Trace]:
    """In order of time, with each time once and no empty signal. Nothing if too little is left."""
    if not (np.diff(times) > 0).all():
        times, firsts = np.unique(times, return_index=True)
        if repeats := len(values) - len(times):
            warn(f"{name}: left out {repeats} row(s) that repeat the time of an earlier one")
        values = values[firsts]
    if len(times) < 2:
        warn(f"{name}: left out, since it has only one row")
        return
    empty = np.isnan(np.fmax.reduce(values, axis=0))
    if empty.any():
        warn(f"{name}: left out the empty column(s) {listed(list(compress(signals, empty.tolist())))}")
        signals, values = list(compress(signals, (~empty).tolist())), values[:, ~empty]
    if signals:
        yield Trace(name, tuple(signals), times, values)
