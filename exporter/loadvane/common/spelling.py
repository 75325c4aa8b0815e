"""Numbers and dates as people, spreadsheets and Grafana write them. What is wrong or ambiguous raises ValueError."""

import math
import re
import unicodedata
from datetime import datetime
from functools import lru_cache

_BLANK = re.compile(r"-?|n/?a|nan|null|none|undefined|#[a-z/0]+[!?]?", re.IGNORECASE)
_AMOUNT = re.compile(r"([-+]?[.,]?\d[\d.,'\s]*?)(e[-+]?\d+)?\s*(%|[kmgtp]i?b?|b)?", re.IGNORECASE)
_WITH_MARK = {
    ".": re.compile(r"[-+]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?"),
    ",": re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?"),
}
_RAISED = re.compile("[²³¹\u2070-\u2089]")
_GROUPING_SPACE = re.compile(r"(?<=\d)['\s](?=\d{3}(?!\d))")

_MINUTES = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
_DAY_AND_MONTH = re.compile(r"(?<!\d)(\d\d?)([-/.])(\d\d?)\2\d\d")
_LATEST = 1e11  # Unix seconds in the year 5000


def is_blank(text: str) -> bool:
    """Whether the cell says that there is no value. A spreadsheet's error, such as #DIV/0!, says so too."""
    return bool(_BLANK.fullmatch(text.strip()))


def is_numeric(text: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool((match := _amount(text)) and _amounts(match[1]))


def decimal_mark(text: str) -> str:
    """The mark that this cell proves, as `0,5` and `1.234,5` do. Empty for `12`, for `1,234` and for text."""
    amounts = _amounts(match[1]) if (match := _amount(text)) else {}
    return next(iter(amounts)) if len(amounts) == 1 else ""


def number(text: str, mark: str = "") -> float:
    """NaN for a blank. `mark` is the decimal mark of the file, which settles `1,234`.

    A unit is applied as Grafana means it: 50% is 0.5, 1 kB is 1000, and 1 KiB is 1024.
    """
    if is_blank(text):
        return math.nan
    if "inf" in text.lower() and text.strip(" +-").lower() in ("inf", "infinity"):
        return float(text)
    if not (match := _amount(text)) or not (amounts := _amounts(match[1])):
        raise ValueError(f"{text[:40]!r} is not a number, such as 1234.5")
    if len(amounts) > 1 and not mark and "," in text:
        raise ValueError(f"{text!r} is ambiguous: write it as {amounts['.']} or {amounts[',']}")
    amount = float((amounts.get(mark) or next(iter(amounts.values()))) + (match[2] or ""))
    if (unit := (match[3] or "b").lower()) == "%":
        return amount / 100
    return amount * math.pow(1024 if "i" in unit else 1000, "bkmgtp".index(unit[0]))


def _amount(text: str) -> re.Match[str] | None:
    """Full-width digits are digits, but `10²` is not 102."""
    if len(text) >= 100 or _RAISED.search(text):
        return None
    return _AMOUNT.fullmatch(unicodedata.normalize("NFKC", text).strip())


def _amounts(digits: str) -> dict[str, str]:
    """The number as Python spells it, under each decimal mark that it allows."""
    digits = _GROUPING_SPACE.sub("", digits)
    return {
        mark: digits.replace("," if mark == "." else ".", "").replace(",", ".")
        for mark, pattern in _WITH_MARK.items()
        if pattern.fullmatch(digits)
    }


def epoch(amount: float) -> float:
    """Unix seconds, from seconds, milliseconds, microseconds or nanoseconds."""
    while _LATEST < amount < math.inf:
        amount /= 1000
    return amount


def date(text: str) -> float:
    """Unix seconds. The date is local unless it names a zone."""
    readings = {reading for reading in date_readings(text) if not math.isnan(reading)}
    if len(readings) > 1:
        raise ambiguous_date(text)
    return readings.pop()


def ambiguous_date(text: str) -> ValueError:
    return ValueError(f"the date {text[:40]!r} is ambiguous: write it like 2024-01-31T12:00:00")


def date_readings(text: str) -> tuple[float, float]:
    """Unix seconds if the month comes first, and if the day does. One is NaN where the date rules it out."""
    text = text.strip()
    try:
        if text[4:5] == "-":
            return (datetime.fromisoformat(text).timestamp(),) * 2
    except (ValueError, OverflowError):
        pass
    # Parsing is slow, so it is done once for each hour.
    clock = _MINUTES.search(text)
    past = int(clock[1]) * 60 + float((clock[2] or "0").replace(",", ".")) if clock else 0
    try:
        month_first, day_first = _hour_readings(_MINUTES.sub(":00", text[:100], count=1))
    except (ValueError, ArithmeticError):
        raise ValueError(f"{text[:40]!r} is not a full date, such as 2024-01-31T12:00:00+01:00") from None
    return month_first + past, day_first + past


@lru_cache(maxsize=64)
def _hour_readings(text: str) -> tuple[float, float]:
    from dateutil import parser  # slow to import, and few files need it

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError  # CST and IST each name several zones
        return offset

    def read(day_first: bool, default: datetime) -> float:
        return parser.parse(text, default=default, dayfirst=day_first, tzinfos=zone).timestamp()

    text = re.sub(r"(?:GMT|UTC)(?=[-+])", "", text)  # dateutil would take GMT+1 for an hour behind
    month_first = read(False, datetime(1972, 1, 1))
    if month_first != read(False, datetime(1976, 3, 3)):
        raise ValueError  # a part of the date is missing
    if not (parts := _DAY_AND_MONTH.search(text)):
        return month_first, month_first
    day_first = read(True, datetime(1972, 1, 1))
    if parts[2] == "." or int(parts[1]) > 12:
        return math.nan, day_first
    return month_first, day_first if int(parts[3]) <= 12 else math.nan
