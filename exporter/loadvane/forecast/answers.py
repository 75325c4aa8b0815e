"""Forecasts of named series, summed up as what people ask: what will it be, and when does it reach its limit?"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import DAY
from loadvane.forecast.baselines import BAND, TrackRecord
from loadvane.forecast.far_chance import is_baseless
from loadvane.forecast.history import EvenHistory
from loadvane.forecast.paths import Limit, forecast_with_peaks
from loadvane.forecast.quantities import COUNTER_NOTE, Threshold, Unit, is_counter

_SPANS = (("day", DAY), ("hour", 3600), ("minute", 60), ("second", 1))
_DISK = re.compile(r"filesystem|volume|disk|^/[\w/.-]*$", re.IGNORECASE)  # the last is a column named as a mount point
_FEW_SAMPLES = 12


class Question(NamedTuple):
    ahead: float  # seconds
    quantiles: Sequence[float] = BAND
    limit: Threshold | None = None

    @property
    def typed_unit(self) -> Unit:
        return self.limit.unit if self.limit else Unit.NUMBER

    @property
    def batch_size(self) -> int:
        """Series to forecast at a time. Fewer with many quantiles, to bound the memory."""
        return min(32, 320 // len(self.quantiles))


class NamedSeries(NamedTuple):
    series: str  # a column's name, or a metric with its labels
    name: str  # short, for people
    source: str  # the column's name, or the query
    unit: Unit
    trace: str | None = None
    labels: dict[str, str] | None = None


class SeriesAnswer(msgspec.Struct):
    """Times are Unix seconds. The mappings are by quantile, except `seconds_to_limit`, which is by chance."""

    series: str
    name: str
    trace: str | None
    labels: dict[str, str] | None
    unit: Unit
    origin: float
    ahead: float
    step: float
    latest: float
    latest_time: float
    value: dict[str, float]  # at the end
    highest: dict[str, float]
    lowest: dict[str, float]
    limit: float | None
    seconds_to_limit: dict[str, float | None] | None
    notes: list[str]
    text: str = ""
    track_record: TrackRecord | None = None


class SeriesPath(NamedTuple):
    answer: SeriesAnswer
    history: EvenHistory  # of this series alone
    quantiles: Floats  # [step, quantile], those of the question
    band: Floats  # [step, quantile], those of BAND


class SkippedSeries(msgspec.Struct):
    series: str
    name: str
    trace: str | None
    origin: float
    reason: str


def steps_in(ahead: float, step: float) -> int:
    return max(math.ceil(ahead / step - 1e-9), 1)


def answers(
    series: Sequence[NamedSeries], history: EvenHistory, origin: float, question: Question
) -> Iterator[SeriesPath | SkippedSeries]:
    """One for each series. `origin` is less than a step after the history's end."""
    step, limit, steps = history.step, question.limit, steps_in(question.ahead, history.step)
    alive = ~np.isnan(history.values[:, -max(steps_in(DAY, step), 3) :]).all(axis=1)
    for row in np.flatnonzero(~alive).tolist():
        reason = f"no sample in the last {span_in_words(max(DAY, 3 * step)).removeprefix('1 ')}"
        yield SkippedSeries(series[row].series, series[row].name, series[row].trace, origin, reason)
    if not (rows := np.flatnonzero(alive).tolist()):
        return
    quantiles = sorted({*question.quantiles, *BAND})
    levels = [limit.level_in(series[row].unit) if limit else math.nan for row in rows]
    found = forecast_with_peaks(
        history.values[rows], step, steps, quantiles, limit and Limit(levels, limit.above, BAND)
    )
    asked, band = ([quantiles.index(level) for level in wanted] for wanted in (question.quantiles, BAND))
    for place, (row, level) in enumerate(zip(rows, levels, strict=True)):
        one, own = series[row], history._replace(values=history.values[row : row + 1].copy())
        last = int(np.flatnonzero(~np.isnan(own.values[0]))[-1])
        value, highest, lowest = (
            dict(zip(map(str, quantiles), part[place, -1].tolist(), strict=True)) for part in found[:3]
        )
        answer = SeriesAnswer(
            series=one.series,
            name=one.name,
            trace=one.trace,
            labels=one.labels,
            unit=one.unit,
            origin=origin,
            ahead=steps * step,
            step=step,
            latest=float(own.values[0, last]),
            latest_time=history.end - (own.values.shape[1] - 1 - last) * step,
            value=value,
            highest=highest,
            lowest=lowest,
            limit=None,
            seconds_to_limit=None,
            notes=[],
        )
        if limit and not math.isnan(level):
            times = [seconds and seconds - (origin - history.end) for seconds in found.seconds_to_limit[place]]
            room = (level - found.highest[place] if limit.above else found.lowest[place] - level)[:, band[1]]
            if times[0] and is_baseless(times[0], room[steps // 2], room[-1]):
                times[0] = None
            answer.limit, answer.seconds_to_limit = level, dict(zip(map(str, BAND), times, strict=True))
        answer.notes = list(_notes(answer, one.source, own.values[0], question))
        answer.text = _sentence(answer, one.source, bool(limit and limit.above))
        yield SeriesPath(answer, own, found.paths[place][:, asked], found.paths[place][:, band])


def urgency(answer: SeriesAnswer) -> tuple[float, ...]:
    """Sorts the worst first: by the time to the limit, then the distance from it, and without one by the change."""
    extremes = answer.lowest["0.5"], answer.highest["0.5"]
    if answer.limit is None or answer.seconds_to_limit is None:
        size = max(map(abs, (answer.latest, *extremes))) or 1
        return 1, -max(abs(value - answer.latest) for value in extremes) / size
    times = [math.inf if (time := answer.seconds_to_limit[chance]) is None else time for chance in ("0.5", "0.1")]
    distance = min(abs(value - answer.limit) for value in extremes)
    return 0, *times, -abs(answer.latest - answer.limit) if times[0] == 0 else distance


def span_in_words(seconds: float) -> str:
    """`4 days`, `36 hours` or `1 day`."""
    unit, size = _unit_for(seconds)
    count = _count(seconds, size)
    return f"{count} {unit}{'s' * (count != '1')}"


def _unit_for(seconds: float) -> tuple[str, int]:
    return next(((unit, size) for unit, size in _SPANS if seconds >= 2 * size or seconds == size), _SPANS[-1])


def _count(seconds: float, size: int) -> str:
    return f"{seconds / size:.0f}"


def _notes(answer: SeriesAnswer, source: str, values: Floats, question: Question) -> Iterator[str]:
    known = np.flatnonzero(~np.isnan(values))
    span, silence = (known[-1] - known[0] + 1) * answer.step, answer.origin - answer.latest_time
    likely = (answer.seconds_to_limit or {}).get("0.5")
    if is_counter(source, values):
        yield COUNTER_NOTE
    if question.limit and answer.limit is None:
        yield "the values are not percentages: give the limit as an amount, or divide them by the size"
    if answer.limit and _in_another_unit(answer.limit, largest := float(np.nanmax(np.abs(values))), question):
        limit, seen = answer.unit.write(answer.limit), answer.unit.write(largest)
        yield f"the limit is {limit}, and no value has passed {seen}: check that both are in one unit"
    if len(known) < _FEW_SAMPLES:
        yield f"only {len(known)} sample{'s' * (len(known) > 1)}: too few to rely on"
    elif span < (question.ahead if likely is None else likely):
        yield f"only {span_in_words(span)} of history, which is less than the time ahead"
    if silence > 3 * answer.step:
        yield f"the last sample is {span_in_words(silence)} old"
    if question.ahead < answer.step:
        yield f"samples are {span_in_words(answer.step)} apart, so the forecast goes that far ahead"


def _in_another_unit(limit: float, largest: float, question: Question) -> bool:
    """Such as `90` for a share, or `600GB` for a column of gigabytes."""
    percentage = question.typed_unit is Unit.NUMBER and largest <= 1 and 10 <= limit <= 100
    return largest > 0 and (percentage or limit > 1e5 * largest)


def _sentence(answer: SeriesAnswer, source: str, above: bool) -> str:
    """Such as `/var is full in 4 days (3 to 6)`."""
    name, write, ahead = answer.name, answer.unit.write, span_in_words(answer.ahead)
    if answer.limit is None or answer.seconds_to_limit is None:
        low, median, high = (write(answer.value[str(quantile)]) for quantile in BAND)
        spread = f" ({low} to {high})" * (low != high)
        return f"{name} will be {median} in {ahead}{spread}, with a peak of {write(answer.highest['0.5'])}"
    limit, whole = write(answer.limit), {Unit.SHARE: 1, Unit.PERCENT: 100}.get(answer.unit)
    empty = not above and answer.limit == 0
    if (above and answer.limit == whole) or (empty and _DISK.search(source)):
        does, to_do, done = "is full", "be full", "is full now"
    elif empty:
        does, to_do, done = "runs out", "run out", "has run out"
    elif above:
        does, to_do, done = f"reaches {limit}", f"reach {limit}", f"is already at or above {limit}"
    else:
        does, to_do, done = f"falls to {limit}", f"fall to {limit}", f"is already at or below {limit}"
    early, likely, late = answer.seconds_to_limit.values()
    if early is None:
        return f"{name} is unlikely to {to_do} within {ahead}"
    if likely is None:
        return f"{name} may {to_do} in {span_in_words(early)} (1 chance in 10)"
    return (
        f"{name} {done}"
        if likely == 0
        else f"{name} {does} in {span_in_words(likely)}{_range(early, likely, late, ahead)}"
    )


def _range(early: float, likely: float, late: float | None, ahead: str) -> str:
    """` (3 to 6)`. A bound names its unit only where that of `likely` would not do."""
    _, size = _unit_for(likely)
    if late is None:
        return f" ({span_in_words(early)} to over {ahead})"
    if early < size or late > 100 * size:
        return f" ({span_in_words(early)} to {span_in_words(late)})"
    low, high = _count(early, size), _count(late, size)
    return f" ({low} to {high})" * (low != high)
