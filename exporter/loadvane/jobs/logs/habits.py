"""What a spreadsheet's locale did to a table. `1.800` and `01/02/2024` mean what its other cells prove them to."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

from loadvane.common import spelling

_DATES = {"submit", "start", "end", "complete", "submit_time", "start_time", "end_time"}
_DIGIT = re.compile(r"\d")
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")
_DAY_OR_MONTH_FIRST = re.compile(r"\s*\d\d?[-/]\d\d?[-/]\d\d")
_DAY_NUMBER = re.compile(r"[45]\d{4}([.,]\d+)?")  # 2009 to 2064


class Habits:
    """Learned from the first rows. `figures` are the columns of amounts."""

    def __init__(self, rows: Sequence[dict[str, str]], figures: frozenset[str]) -> None:
        numbers = [row[column] for row in rows for column in figures & row.keys()]
        moments = [row[column] for row in rows for column in _DATES & row.keys() if _DIGIT.search(row[column])]
        if all(map(_DAY_NUMBER.fullmatch, moments)) and not all(map(str.isdecimal, moments)):
            # Read as Unix seconds, they would make every job 86,400 times too short.
            raise ValueError("the dates look like a spreadsheet's day numbers: save them like 2024-01-31 12:00:00")
        marks = set(map(spelling.decimal_mark, numbers)) - {""}
        self._mark = marks.pop() if len(marks) == 1 else ""
        self._figures = figures if self._mark == "," or (self._mark and "," in "".join(numbers)) else ()
        self._day_first: bool | None = None
        self.unusual = bool(self._figures) or any(map(_DAY_OR_MONTH_FIRST.match, moments))
        for moment in moments:
            self._plain_date(moment)

    def plain(self, column: str, cell: str) -> str:
        if column in self._figures and _GROUPED.match(cell):
            return cell.replace("," if self._mark == "." else ".", "").replace(",", ".")
        return self._plain_date(cell) if column in _DATES else cell

    def _plain_date(self, cell: str) -> str:
        if _DAY_OR_MONTH_FIRST.match(cell):
            with suppress(ValueError):
                readings = spelling.date_readings(cell)
                if any(map(math.isnan, readings)):
                    self._day_first = math.isnan(readings[0])
                if self._day_first is not None and readings[self._day_first] > 0:
                    return str(readings[self._day_first])
        return cell
