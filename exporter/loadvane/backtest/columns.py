"""A trace file's columns, turned from text into arrays a batch of rows at a time."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import filterfalse, islice
from typing import TypeVar

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.dates import ambiguous_date, date_readings, unix_seconds
from loadvane.common.tables import decimal_mark, is_blank, is_numeric, parse_number
from loadvane.common.units import SizeBase, parse_size

T = TypeVar("T")
LARGEST = 1e30  # squares and their sums must stay finite
_DAY = 86_400
_SAMPLED_CELLS = 200
_ZONE = re.compile(r":\d\d.*(Z|UTC|GMT|[-+]\d\d)")
_COMPACT_DATE = re.compile(r"20\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")  # 202401311200 is no count of milliseconds
_SERIAL_DAYS = 30_000, 70_000  # the years 1982 to 2091, as a spreadsheet counts days


class CellError(Exception):
    """A fault in a trace file. Its arguments are the line and the cause."""


def holds_text(cells: Sequence[str]) -> bool:
    filled = list(islice(filterfalse(is_blank, cells), _SAMPLED_CELLS))
    return bool(filled) and not any(map(is_numeric, filled))


def first_decimal_mark(columns: Sequence[Sequence[str]]) -> str:
    """Of the first cell that proves one. Without commas a few cells are enough, since the point is the default."""
    marked = (cell for cells in columns for cell in cells if "," in cell or "." in cell)
    limit = None if any("," in "".join(cells) for cells in columns) else _SAMPLED_CELLS
    return next(filter(None, map(decimal_mark, islice(marked, limit))), "")


def cell_value(cell: str, mark: str = "") -> float:
    """NaN for a blank or an infinity. Units are Grafana's: `50%` is 0.5, and `1 kB` is 1000."""
    text = cell.strip()
    if is_blank(text) or text.lstrip("+-").lower() in ("inf", "infinity"):
        return np.nan
    if text.endswith("%"):
        return parse_number(text[:-1], mark) / 100
    return parse_size(text, SizeBase.DECIMAL, number=partial(parse_number, mark=mark))


def numbers(cells: Sequence[str], lines: Sequence[int], mark: str) -> Floats:
    """An infinity counts as missing."""
    try:
        if mark == "," and "." in "".join(cells):
            raise ValueError  # the points may be between thousands
        values = np.array(
            [float(cell.replace(",", ".") if mark == "," else cell) if cell else np.nan for cell in cells]
        )
    except ValueError:
        values = np.array(_each(partial(cell_value, mark=mark), cells, lines))
    values[np.isinf(values)] = np.nan
    if (huge := np.flatnonzero(np.abs(values) > LARGEST)).size:
        raise CellError(lines[huge[0]], f"{cells[huge[0]][:40]!r} is beyond the limit of {LARGEST:g}")
    return values


def are_serial_days(counts: Floats) -> bool:
    """Whether these are a spreadsheet's days since 1899, with the time of day as a fraction."""
    in_range = _SERIAL_DAYS[0] < counts.min() and counts.max() < _SERIAL_DAYS[1]
    return bool(in_range and np.diff(np.unique(counts)).min(initial=1) < 0.1)


class TimeColumn:
    """Collects times. Only the last row may show whether the day or the month is first, so both readings are kept."""

    def __init__(self) -> None:
        self._readings: list[Floats] = []  # each [row, reading]
        self._ambiguity: CellError | None = None
        self._numeric = False
        self.local = False  # whether the times depend on this machine's zone

    def add(self, cells: Sequence[str], lines: Sequence[int], mark: str) -> None:
        if not self._readings:
            self._numeric = is_numeric(cells[0]) and not _COMPACT_DATE.fullmatch(cells[0].strip())
            self.local = not self._numeric and not _ZONE.search(cells[0])
        if self._numeric:
            readings = numbers(cells, lines, mark)[:, None]
            if (wrong := np.flatnonzero(~(readings[:, 0] >= 0))).size:
                raise CellError(lines[wrong[0]], f"{cells[wrong[0]][:40]!r} is not a time")
        else:
            readings = np.array(_each(date_readings, cells, lines))
            if not self._ambiguity and (unsure := np.flatnonzero(readings[:, 0] != readings[:, 1])).size:
                self._ambiguity = CellError(lines[unsure[0]], ambiguous_date(cells[unsure[0]]))
        self._readings.append(readings)

    def seconds(self) -> Floats:
        readings = np.concatenate(self._readings).T
        if not self._ambiguity:
            return self._from_numbers(readings[0]) if self._numeric else readings[0]
        possible: list[Floats] = [times for times in readings if not np.isnan(times).any()]
        if len(possible) > 1:  # samples that run through midnight go on with the next day, not the next month
            possible = [times for times in possible if np.diff(np.sort(times)).max(initial=0) < _DAY / 2]
        if len(possible) != 1:
            raise self._ambiguity
        return possible[0]

    def _from_numbers(self, counts: Floats) -> Floats:
        if are_serial_days(counts):
            self.local, start = True, datetime(1899, 12, 30)
            return np.array([(start + timedelta(seconds=round(days * _DAY))).timestamp() for days in counts.tolist()])
        if unix_seconds(counts.max()) == counts.max():
            return counts
        return np.array([unix_seconds(count) for count in counts.tolist()])


def _each(read: Callable[[str], T], cells: Sequence[str], lines: Sequence[int]) -> list[T]:
    values: list[T] = []
    try:
        values.extend(map(read, cells))
    except ValueError as error:
        raise CellError(lines[len(values)], error) from None
    return values
