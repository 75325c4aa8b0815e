"""Logs with a header row and one separator, as their writer left them or as a spreadsheet saved them again."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations_with_replacement, islice, pairwise
from pathlib import PurePath
from typing import ClassVar

from loadvane.common.dates import date_readings
from loadvane.common.tables import MAX_COLUMNS, TOO_WIDE, column_name, decimal_mark, headers, plain_digits
from loadvane.jobs.formats.format import Format
from loadvane.jobs.record import Job

Row = dict[str, str]
_DIGIT = re.compile(r"\d")
_MOST_GUESSES = 500  # at which free-text cells hold the separators that a row has too many
_DATES = {"submit", "start", "end", "complete", "submit_time", "start_time", "end_time"}
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")
_DAY_OR_MONTH_FIRST = re.compile(r"\s*\d\d?[-/]\d\d?[-/]\d\d")
_DAY_NUMBER = re.compile(r"[45]\d{4}([.,]\d+)?")  # 2009 to 2064


def _open_cell(separator: str) -> re.Pattern[str]:
    """Matches a line that ends inside a quoted cell. A quote opens a cell only at the cell's start."""
    mark, opened = re.escape(separator), r' *+"(?:[^"]|"")*+'
    return re.compile(rf'(?:(?:{opened}"|(?! *"))[^{mark}]*+{mark})*+{opened}')


class TableFormat(Format):
    # Columns that the log's writer fills without quoting, so that they may hold the separator.
    free_text: ClassVar[frozenset[str]] = frozenset()
    figures: ClassVar[frozenset[str]] = frozenset()  # columns of amounts

    def __init__(self, head: Sequence[str], path: PurePath) -> None:
        super().__init__(head, path)
        header, separator = next(self._headers(head))
        self.titles = set(head[: head.index(header)])
        self.use_header(header, separator)
        self._locale: SpreadsheetLocale | None = None
        if (locale := SpreadsheetLocale(list(self._rows(head[head.index(header) + 1 :])), self.figures)).needed:
            self._locale, self.learns_from_rows = locale, True

    @classmethod
    def fits(cls, columns: set[str]) -> bool:
        """Whether a header with these columns is of this format."""
        raise NotImplementedError

    @classmethod
    def column(cls, name: str) -> str:
        """The format's own spelling of a column's name."""
        return name

    def job(self, row: Row) -> Job | None:
        raise NotImplementedError

    def plausible(self, row: Row) -> bool:
        """Whether the cells seem to be under the right columns."""
        return True

    @classmethod
    def recognises(cls, head: Sequence[str]) -> bool:
        return any(cls._headers(head))

    @classmethod
    def _headers(cls, lines: Sequence[str]) -> Iterator[tuple[str, str]]:
        return headers(
            (line for line in lines if line[0] not in "{["), lambda names: cls.fits(set(map(cls.column, names)))
        )

    def _rows(self, lines: Sequence[str]) -> Iterator[Row]:
        for line in lines:
            with suppress(ValueError):
                yield self.named(self.cells(line))

    def use_header(self, line: str, separator: str) -> None:
        if line.count(separator) >= MAX_COLUMNS:
            raise ValueError(TOO_WIDE)
        self.header, self.separator = line, separator
        self.columns = [self.column(column_name(cell)) for cell in line.split(separator)]
        self._quoted = separator in "\t;," or '"' in line
        self._header_start = line[:20]
        self._ends_in_quotes = _open_cell(separator).fullmatch

    def as_header(self, line: str) -> tuple[str, str] | None:
        """Joined files repeat the header, or change it."""
        if line[0].isdigit() or (not line.startswith(self._header_start) and _DIGIT.search(line)):
            return None
        return next(self._headers([line]), None)

    def is_row(self, line: str) -> bool:
        """False for a title, a comment, an empty row and a header."""
        if line[0].isdigit():
            return line not in self.titles
        if header := self.as_header(line):
            self.use_header(*header)
            return False
        comment = line[0] == "#" and self.separator not in line
        return not comment and line not in self.titles and bool(line.strip(' "' + self.separator))

    def is_short(self, line: str) -> bool:
        return line.count(self.separator) < len(self.columns) - 1

    def unfinished(self, record: Sequence[str]) -> bool:
        """Whether a quoted cell is still open."""
        line = record[0] if len(record) == 1 else '"' + record[-1]
        return self._quoted and '"' in line and bool(self._ends_in_quotes(line))

    def continues(self, record: Sequence[str], line: str) -> bool:
        """Whether the line belongs to the open cell. A whole row does not, since the quote may be a stray one."""
        return self.is_short(line) or ('"' in line and (not self.free_text or self.is_short(record[0])))

    def parse(self, record: Sequence[str]) -> Iterable[Job | ValueError]:
        line = "\n".join(record)
        job = self.is_row(line) and self.job(self.named(self.cells(line)))
        return (job,) if job else ()

    def named(self, cells: list[str]) -> Row:
        return dict(zip(self.columns, cells))  # noqa: B905 (the keyword is slow)

    def cells(self, line: str) -> list[str]:
        """One for each column."""
        cells = self.split(line)
        if len(cells) != len(self.columns):
            cells = self._fit_to_header(cells)
        return list(map(self._locale.plain, self.columns, cells)) if self._locale else cells

    def split(self, line: str) -> list[str]:
        quoted = self._quoted and '"' in line and not (self.free_text and self._ends_in_quotes(line))
        return self._unquoted(line) if quoted else line.split(self.separator)

    def _unquoted(self, line: str) -> list[str]:
        try:
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(str(error)) from None

    def _fit_to_header(self, cells: list[str]) -> list[str]:
        """Adds or drops empty cells at the end, or rejoins free text if every plausible way gives the same job."""
        extra = len(cells) - len(self.columns)
        if extra < 0 and not any(self.columns[extra:]):
            return cells + [""] * -extra
        free = [index for index, column in enumerate(self.columns) if column in self.free_text]
        guesses = list(islice(combinations_with_replacement(free, extra), _MOST_GUESSES)) if 0 < extra < 100 else []
        readings = [found for guess in guesses if self.plausible(self.named(found := self._rejoined(cells, guess)))]
        jobs = (self.job(self.named(reading)) for reading in readings)
        if len(guesses) < _MOST_GUESSES and readings and all(one == other for one, other in pairwise(jobs)):
            return readings[0]
        if extra > 0 and not readings and not any(cells[-extra:]):
            return cells[:-extra]
        raise ValueError(f"{len(cells)} fields under a header of {len(self.columns)}")

    def _rejoined(self, cells: list[str], split_columns: Sequence[int]) -> list[str]:
        cells = cells.copy()
        for index in split_columns:
            cells[index] += self.separator + cells.pop(index + 1)
        return cells


class SpreadsheetLocale:
    """Whether `1.800` has decimals, and whether `01/02/2024` is in January, as the table's other cells prove.

    It is learned from the first rows. `figures` are the columns of amounts.
    """

    def __init__(self, rows: Sequence[dict[str, str]], figures: frozenset[str]) -> None:
        numbers = [row[column] for row in rows for column in figures & row.keys()]
        moments = [row[column] for row in rows for column in _DATES & row.keys() if _DIGIT.search(row[column])]
        if all(map(_DAY_NUMBER.fullmatch, moments)) and not all(map(str.isdecimal, moments)):
            # Read as Unix seconds, they would make every job 86,400 times too short.
            raise ValueError("the dates look like a spreadsheet's day numbers: save them like 2024-01-31 12:00:00")
        marks = set(map(decimal_mark, numbers)) - {""}
        self._mark = marks.pop() if len(marks) == 1 else ""
        self._figures = figures if self._mark == "," or (self._mark and "," in "".join(numbers)) else ()
        self._day_first: bool | None = None
        self.needed = bool(self._figures) or any(map(_DAY_OR_MONTH_FIRST.match, moments))
        for moment in moments:
            self._plain_date(moment)

    def plain(self, column: str, cell: str) -> str:
        if column in self._figures and _GROUPED.match(cell):
            return plain_digits(cell, self._mark)
        return self._plain_date(cell) if column in _DATES else cell

    def _plain_date(self, cell: str) -> str:
        if _DAY_OR_MONTH_FIRST.match(cell):
            with suppress(ValueError):
                readings = date_readings(cell)
                if any(map(math.isnan, readings)):
                    self._day_first = math.isnan(readings[0])
                if self._day_first is not None and readings[self._day_first] > 0:
                    return str(readings[self._day_first])
        return cell
