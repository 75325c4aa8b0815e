"""A trace file's columns, turned from text into arrays a batch of rows at a time."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache, partial
from itertools import filterfalse, islice
from typing import TypeVar

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.dates import ambiguous_date, date_readings, parse_date, unix_seconds
from loadvane.common.tables import decimal_mark, is_blank, is_numeric, parse_number
from loadvane.common.units import DAY, SizeBase, parse_size

T = TypeVar("T")
LARGEST = 1e30  # squares and their sums must stay finite
_SAMPLED_CELLS = 200
_ZONE = re.compile(r":\d\d.*(Z|UTC|GMT|[-+]\d\d)")
_COMPACT_DATE = re.compile(r"20\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")  # 202401311200 is no count of milliseconds
_SERIAL_DAYS = 30_000, 70_000  # the years 1982 to 2091, as a spreadsheet counts days
_WITH_UNIT = re.compile(r"([-+]?[.,]?\d(?:[\d.,'\s]*\d)?(?:[eE][-+]?\d+)?)\s*([^\d\s.,]\D{0,15})")
_RATE = re.compile(r"(?P<prefix>[µmkKMGTP]?|[KMGTP]i)[Bbp](?:/s|ps)|(?P<count>[KMBT]?) ?(?:c|ops|req|rd|wr|io)/[sm]")
_WORDS = {"Mil": 1e6, "Bil": 1e9, "Tri": 1e12, "Quadr": 1e15, "ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
_WORDS |= {word + end: seconds for word, seconds in (("min", 60), ("hour", 3600), ("day", DAY)) for end in ("", "s")}
_PREFIXES = {"µ": 1e-6, "m": 1e-3, "B": 1e9}  # Grafana writes a billion requests as `1B req/s`
HOW_TO_EXPORT = "export plain numbers (in Grafana, switch off `Formatted data`)"


class CellError(Exception):
    """A fault in a trace file. Its arguments are the line and the cause."""


def holds_text(cells: Sequence[str]) -> bool:
    filled = list(islice(filterfalse(is_blank, cells), _SAMPLED_CELLS))
    return bool(filled) and not any(is_numeric(_split_unit(cell)[0]) or _is_infinity(cell) for cell in filled)


def has_unit(cell: str) -> bool:
    """Whether the cell looks like a number with a unit, known or not."""
    return bool(_WITH_UNIT.fullmatch(cell.strip()))


def first_decimal_mark(cells: Sequence[str]) -> str | None:
    """Of the first cell that proves one. Empty if no cell has a mark, and None if those that have are ambiguous."""
    text = "".join(cells)
    if "," not in text and "." not in text:
        return ""
    marked = (_split_unit(cell)[0] for cell in cells if "," in cell or "." in cell)
    limit = None if "," in text else _SAMPLED_CELLS  # without commas a few are enough: the point is the default
    return next(filter(None, map(decimal_mark, islice(marked, limit))), None)


def cell_value(cell: str, mark: str = "") -> float:
    """NaN for a blank. Units are Grafana's: `50%` is 0.5, `1 kB` and `1 kB/s` are 1000, and `250 ms` is 0.25."""
    text = cell.strip()
    if is_blank(text):
        return math.nan
    if _is_infinity(text):
        return math.inf
    if text.endswith("%"):
        return parse_number(text[:-1], mark) / 100
    digits, factor = _split_unit(text)
    if has_unit(digits) and not is_numeric(digits):
        raise ValueError(f"{text[:40]!r} is not a number with a known unit: {HOW_TO_EXPORT}")
    return factor * parse_size(digits, SizeBase.DECIMAL, number=partial(parse_number, mark=mark))


def _is_infinity(cell: str) -> bool:
    return cell.strip().lstrip("+-").lower() in ("inf", "infinity", "∞")


def _split_unit(cell: str) -> tuple[str, float]:
    """The digits, and what their unit multiplies them by. A size, a percentage or an unknown unit stays in the text."""
    match = _WITH_UNIT.fullmatch(cell.strip()) if len(cell) < 100 else None
    return (match[1], factor) if match and (factor := _unit_factor(match[2])) else (cell, 1)


@lru_cache(maxsize=64)
def _unit_factor(unit: str) -> float | None:
    if not (rate := _RATE.fullmatch(unit)):
        return _WORDS.get(unit)
    prefix = rate["prefix"] or rate["count"] or ""
    return _PREFIXES.get(prefix) or parse_size(f"1{prefix}", SizeBase.DECIMAL)


def numbers(cells: Sequence[str], lines: Sequence[int], mark: str) -> Floats:
    """`cells` are those of whole rows, row after row, and `lines` has each row's line."""

    def read(cell: str) -> float:
        try:
            if mark == "," and "." in cell:
                raise ValueError  # the points may be between thousands
            return float(cell.replace(",", ".") if mark == "," else cell) if cell else math.nan
        except ValueError:
            return cell_value(cell, mark)

    try:
        values = np.fromiter(map(read if mark == "," else float, [cell or "nan" for cell in cells]), float, len(cells))
    except ValueError:
        values = np.array(_each(read, cells, lines))
    if (huge := np.flatnonzero((np.abs(values) > LARGEST) & np.isfinite(values))).size:
        line = lines[huge[0] * len(lines) // len(cells)]
        raise CellError(line, f"{cells[huge[0]][:40]!r} is beyond the limit of {LARGEST:g}")
    return values


def time_value(text: str) -> float:
    """Unix seconds, from a Unix time or a date."""
    if not _is_count(text):
        return parse_date(text)
    if not 0 <= (count := parse_number(text)) < math.inf:
        raise ValueError(f"{text[:40]!r} is not a time")
    return unix_seconds(count)


def _is_count(cell: str) -> bool:
    return is_numeric(cell) and not _COMPACT_DATE.fullmatch(cell.strip())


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
            self._numeric = _is_count(cells[0])
            self.local = not self._numeric and not _ZONE.search(cells[0])
        if self._numeric:
            readings = numbers(cells, lines, mark)[:, None]
            if (wrong := np.flatnonzero(~(np.isfinite(readings) & (readings >= 0)))).size:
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
            possible = [times for times in possible if np.diff(np.sort(times)).max(initial=0) < DAY / 2]
        if len(possible) != 1:
            raise self._ambiguity
        return possible[0]

    def _from_numbers(self, counts: Floats) -> Floats:
        if are_serial_days(counts):
            self.local, start = True, datetime(1899, 12, 30)
            return np.array([(start + timedelta(seconds=round(days * DAY))).timestamp() for days in counts.tolist()])
        if unix_seconds(counts.max()) == counts.max():
            return counts
        return np.array([unix_seconds(count) for count in counts.tolist()])


def _each(read: Callable[[str], T], cells: Sequence[str], lines: Sequence[int]) -> list[T]:
    values: list[T] = []
    try:
        values.extend(map(read, cells))
    except ValueError as error:
        raise CellError(lines[len(values) * len(lines) // len(cells)], error) from None
    return values
