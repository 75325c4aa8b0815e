"""What a series measures, as far as its name, its query and its values show it."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import human_size

COUNTER_NOTE = "this looks like a counter: forecast its rate(), such as rate(NAME[5m])"
_SELECTORS = re.compile(r'"(?:\\.|[^"\\])*"|\[[^\]]*\]')  # label values and ranges, which may hold any sign
_RATE = re.compile(r"\b(i?rate|deriv)\s*\(|:i?rate|_per_second")
_CHANGE = re.compile(r"\b(increase|i?delta|changes|resets)\s*\(|:increase")
_COUNTER = re.compile(r"_(total|count|sum|bucket)\b")
_TIMES_100 = re.compile(r"\*\s*100\b|\b100\s*\*")
_PERCENT = re.compile(r"percent|pct|%", re.IGNORECASE)
_SHARE = re.compile(r"_ratio\b|\bcpu_idle\b|_bytes\b.*/.*_bytes\b", re.DOTALL)
_LARGEST_SHARE, _LARGEST_PERCENT = 1.5, 1000


class Unit(StrEnum):
    NUMBER = "number"
    BYTES = "bytes"
    BYTES_PER_SECOND = "bytes_per_second"
    SHARE = "share"  # 1 is all
    PERCENT = "percent"  # 100 is all

    def write(self, value: float) -> str:
        """To three digits."""
        if self in (Unit.BYTES, Unit.BYTES_PER_SECOND):
            return human_size(round(value, 2)) + "/s" * (self is Unit.BYTES_PER_SECOND)
        if self in (Unit.SHARE, Unit.PERCENT):
            return f"{_digits(round(value * (100 if self is Unit.SHARE else 1), 3))}%"
        for size, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
            if abs(value) >= size:
                return _digits(value / size) + prefix
        return _digits(value)


class Threshold(NamedTuple):
    """A limit as it was typed."""

    level: float  # 0.9 for 90%
    above: bool
    unit: Unit = Unit.NUMBER

    def level_in(self, unit: Unit) -> float:
        """NaN if it is a percentage, and the series is none."""
        if self.unit is not Unit.SHARE or unit is Unit.SHARE or not self.level:
            return self.level
        return round(self.level * 100, 9) if unit is Unit.PERCENT else np.nan


def _digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def magnitude(values: Floats) -> float:
    """The size of a series' larger values, leaving out a few outliers. 0 if it has none."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.partition(sizes, place := len(sizes) * 99 // 100)[place]) if len(sizes) else 0


def column_units(names: Sequence[str], sizes: Sequence[float], typed: Unit) -> list[Unit]:
    """`sizes` has each column's `magnitude`, and `typed` is the unit of the limit."""
    percent = _count_to_100(sizes)
    return [_unit(name, size, typed, percent, scaled=False) for name, size in zip(names, sizes, strict=True)]


def query_units(query: str, sizes: Sequence[float], typed: Unit) -> list[Unit]:
    """The same for a query's series. A quotient or a rate is a share even above 1, unless it is multiplied by 100."""
    query = _SELECTORS.sub("", query)
    if _TIMES_100.search(query):
        return [Unit.PERCENT] * len(sizes)
    percent = _count_to_100(sizes) and not ("/" in query or "_ratio" in query or _RATE.search(query))
    return [_unit(query, size, typed, percent, scaled="/" in query or "*" in query) for size in sizes]


def _count_to_100(sizes: Sequence[float]) -> bool:
    """Whether percentages go to 100 here, and not to 1. All series decide together, since one may just be low."""
    return any(_LARGEST_SHARE < size <= _LARGEST_PERCENT for size in sizes)


def _unit(source: str, size: float, typed: Unit, percent: bool, scaled: bool) -> Unit:
    if _SHARE.search(source) and size <= _LARGEST_SHARE:
        return Unit.SHARE
    if size <= _LARGEST_PERCENT and (typed is Unit.SHARE or (percent and _PERCENT.search(source))):
        return Unit.PERCENT if percent else Unit.SHARE
    if ("bytes" in source.lower() and not scaled) or (source == "free_mem" and size > 1e6):
        return Unit.BYTES_PER_SECOND if _RATE.search(source) else Unit.BYTES
    return Unit.NUMBER if typed is Unit.SHARE else typed


def is_counter(source: str, values: Floats) -> bool:
    """Whether it is named like one, and hardly ever falls. A disk's use may never fall either."""
    source = _SELECTORS.sub("", source)
    if not _COUNTER.search(source) or _RATE.search(source) or _CHANGE.search(source):
        return False
    changes = np.diff(values[~np.isnan(values)])
    return bool(20 * np.count_nonzero(changes < 0) < np.count_nonzero(changes > 0))
