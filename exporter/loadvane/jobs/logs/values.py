"""Values as logs spell them. What is unknown becomes None, and what is wrong raises ValueError."""

import math
import re
from datetime import datetime
from functools import lru_cache

from loadvane.common import spelling
from loadvane.jobs.record import LARGEST_AMOUNT, LARGEST_COUNT

_BLANK = frozenset({"", "-", "NA", "N/A", "#N/A", "NULL", "null", "NaN", "nan", "None", "NONE"})
_NO_FIGURE = {"-/-", "0?", "infinite", "infinity", "invalid", "partition_limit", "unknown", "unlimited"}
_BYTES = {"b": 1} | {
    prefix + ending: 1024**power for power, prefix in enumerate("kmgtp", 1) for ending in ("", "b", "ib")
}
_SPAN = re.compile(r"([\d.,]+)\s*(ms|min|[smhd])\s*", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def text(value: str | None) -> str | None:
    return None if value is None or (value := value.strip()) in _BLANK else value


def number(value: str | None, scale: float = 1) -> float | None:
    if not value:
        return None
    try:
        amount = float(value) * scale
    except ValueError:
        amount = spelling.number(value) * scale if value.rstrip()[-1:].isdigit() else math.nan
    if 0 <= amount <= LARGEST_AMOUNT:
        return amount
    if spelling.is_blank(value) or value.strip().lower() in _NO_FIGURE:
        return None
    raise ValueError(f"{value[:40]!r} is not a plain number from 0 to 1e18, such as 1234.5")


@lru_cache(maxsize=1024)
def count(value: str | None) -> int | None:
    """A number of CPUs, tasks or nodes. Slurm shortens large ones to `1.50K`."""
    amount = size(value)
    if amount and amount > LARGEST_COUNT:
        raise ValueError(f"{amount:.0f} is too large a count")
    return round(amount or 0) or None


def size(value: str | None, unit: float = 1) -> float | None:
    """Bytes. Suffixes are binary, and a bare number counts `unit`s. Logs write 0 for what they did not measure."""
    if not value:
        return None
    digits = value.rstrip("KMGTPBkmgtpbiI ")
    scale = digits != value and digits and _bytes_in(value[len(digits) :])
    return (number(digits, scale) if scale else number(value, unit)) or None


@lru_cache(maxsize=64)
def _bytes_in(suffix: str) -> int | None:
    return _BYTES.get(suffix.strip().lower())


def seconds(value: str | None, unit: float = 1) -> float | None:
    """From `[days-][hours:]minutes:seconds`, from `1h 2m 3s`, or from a bare number of `unit`s."""
    if not value:
        return None
    if ":" not in value:
        return number(value, unit) if value[-1].isdigit() else _spans(value, unit)
    minutes, _, rest = value.rpartition(":")
    try:
        if (past := float(rest)) >= 0 and (total := _whole_minutes(minutes) + past) <= LARGEST_AMOUNT:
            return total
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{value[:40]!r} is not a duration, such as 1-02:03:04")


@lru_cache(maxsize=8192)
def _whole_minutes(value: str) -> float:
    """The seconds in `[days-][hours:]minutes`."""
    days, dash, clock = value.rpartition("-")
    hours, colon, minutes = clock.rpartition(":")
    if "-" in days:
        raise ValueError
    return (int(days) * 86400 if dash else 0) + (int(hours) * 3600 if colon else 0) + int(minutes) * 60


@lru_cache(maxsize=4096)
def _spans(value: str, unit: float) -> float | None:
    if value[-1] == "s" and value[:-1].replace(".", "", 1).isdecimal():
        return number(value[:-1])
    if _SPAN.sub("", value[:100]).strip():
        return number(value, unit)
    spans = _SPAN.findall(value[:100])
    return sum(number(amount, _SECONDS[suffix.lower()]) or 0 for amount, suffix in spans) if spans else None


def moment(value: str | None) -> float | None:
    """Unix seconds, from a date (local unless it names a zone) or from seconds, milliseconds or microseconds."""
    if not value:
        return None
    if value.isdecimal() and len(value) < 19:
        return (float(value) if len(value) <= 10 else spelling.epoch(float(value))) or None
    try:
        when = datetime.fromisoformat(value).timestamp() if value[4:5] == "-" else spelling.epoch(number(value) or 0)
    except (ValueError, OverflowError):
        when = spelling.date(value)
    return when if when > 0 else None


def between(start: float | None, end: float | None) -> float | None:
    return end - start if start and end and end >= start else None


def after(start: float | None, duration: float | None) -> float | None:
    return start + duration if start and duration is not None else None
