"""Dates as people, spreadsheets and Grafana write them. What is wrong or ambiguous raises ValueError."""

import math
import re
from datetime import datetime
from functools import lru_cache

_MINUTES = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
_DAY_AND_MONTH = re.compile(r"(?<!\d)(\d\d?)([-/.])(\d\d?)\2\d\d")
_LATEST = 1e11  # Unix seconds in the year 5000


def unix_seconds(amount: float) -> float:
    """From a Unix time in seconds, milliseconds, microseconds or nanoseconds."""
    while _LATEST < amount < math.inf:
        amount /= 1000
    return amount


def parse_date(text: str) -> float:
    """Unix seconds. The date is local unless it names a zone."""
    readings = {reading for reading in date_readings(text) if not math.isnan(reading)}
    if len(readings) > 1:
        raise ambiguous_date(text)
    return readings.pop()


def local_date(seconds: float) -> str:
    """For a message: `2024-01-31 12:00 CET`."""
    return datetime.fromtimestamp(seconds).astimezone().strftime("%Y-%m-%d %H:%M %Z")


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
    # dateutil is slow, so it reads each hour once, and the minutes and seconds are added here.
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
