"""The forecaster's scrape. With 28 lines a series it can be tens of megabytes, so most of it is written beforehand."""

import threading
from collections.abc import Iterator, Sequence
from math import nan

import msgspec
import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import duration_label
from loadvane.daemons.forecaster.forecasts import EXPECTED_OFFSETS, EXPECTED_QUANTILES, at_offsets
from loadvane.daemons.forecaster.history import series_key
from loadvane.daemons.forecaster.snapshot import EntrySnapshot, SeriesForecasts
from loadvane.daemons.process import ReloadStatus, process_families
from loadvane.daemons.web.replies import Fragment
from loadvane.forecast.baselines import BAND
from loadvane.prometheus.exposition import Exposition, Family, Labels, grid

_COUNTDOWN = "loadvane_series_seconds_to_limit"
_PRESENT = ("loadvane_series_value", "loadvane_series_peak", "loadvane_series_expected")
SERIES_HELP = {
    "loadvane_series_value": "The latest sample.",
    "loadvane_series_limit": "The level that the series should not reach.",
    "loadvane_series_forecast": "The value ahead.",
    "loadvane_series_peak": "The worst value from now to the end of the window.",
    "loadvane_series_expected": "The band for now, as forecast an hour earlier.",
    _COUNTDOWN: "The time by which the limit is reached with this chance. Absent if that is over 30 days.",
}


def _gauge(name: str, entry: EntrySnapshot, forecasts: SeriesForecasts, now: float) -> tuple[Floats, list[Labels]]:
    """The values of a metric, with the labels of all axes but the first."""
    horizons, band = list(map(duration_label, entry.spec.horizons)), list(map(str, BAND))
    match name:
        case "loadvane_series_value":
            return entry.values, grid()
        case "loadvane_series_limit":
            return forecasts.limits, grid()
        case "loadvane_series_forecast":
            return forecasts.ahead, grid(horizon=horizons, quantile=band)
        case "loadvane_series_peak":
            worse = np.maximum if entry.spec.above else np.minimum
            return worse(forecasts.peaks, entry.values[:, None, None]), grid(window=horizons, quantile=band)
        case "loadvane_series_expected":
            expected = at_offsets(forecasts.expected, [entry.polled - forecasts.origin], EXPECTED_OFFSETS)
            return expected, grid(quantile=map(str, EXPECTED_QUANTILES))
        case _:
            return entry.seconds_left(forecasts, now), grid(chance=band)


def _lines(name: str, entry: EntrySnapshot, forecasts: SeriesForecasts, now: float) -> bytes:
    values, axes = _gauge(name, entry, forecasts, now)
    ends = [f'{series_key(dict(labels))}forecast="{entry.spec.name}"}} '.encode() for labels in axes]
    present = np.flatnonzero(np.isfinite(values := values.ravel()))
    numbers = msgspec.json.encode(values[present].tolist())[1:-1].split(b",") if len(present) else []
    rows, columns = np.divmod(present, len(ends))
    text, start, keys = bytearray(), f"{name}{{".encode(), [key.encode() for key in forecasts.keys]
    for row, column, number in zip(rows.tolist(), columns.tolist(), numbers, strict=True):
        text += b"".join((start, keys[row], ends[column], number, b"\n"))
    return bytes(text)


def with_texts(entry: EntrySnapshot, before: EntrySnapshot) -> EntrySnapshot:
    """Writes the lines that differ from those of `before`. The time to a limit is written at each scrape instead."""
    if not (forecasts := entry.forecasts) or (forecasts is before.forecasts and entry.values is before.values):
        return entry
    names = _PRESENT if forecasts is before.forecasts else SERIES_HELP.keys() - {_COUNTDOWN}
    texts = {name: Fragment.of(_lines(name, entry, forecasts, entry.polled)) for name in names}
    return entry._replace(texts={**entry.texts, **texts})


class ForecasterMetrics:
    def __init__(self) -> None:
        self.reloads = ReloadStatus()
        self._process, self._exposition = [self.reloads.family, *process_families()], Exposition()
        self._rendering = threading.Lock()

    def render(self, entries: Sequence[EntrySnapshot], now: float) -> list[Fragment]:
        with self._rendering:
            health = self._exposition.render([*_entry_families(entries, now), *self._process], None)
        return [Fragment.of(health), *_series_fragments(entries, now)]


def _series_fragments(entries: Sequence[EntrySnapshot], now: float) -> Iterator[Fragment]:
    for name, text in SERIES_HELP.items():
        yield Fragment.of(f"# HELP {name} {text}\n# TYPE {name} gauge\n".encode())
        for entry in entries:
            if (forecasts := entry.fresh(now)) and (name not in _PRESENT or entry.is_present(now)):
                yield Fragment.of(_lines(name, entry, forecasts, now)) if name == _COUNTDOWN else entry.texts[name]


def _entry_families(entries: Sequence[EntrySnapshot], now: float) -> list[Family[object]]:
    names = grid(forecast=[entry.spec.name for entry in entries])
    scores = [score for entry in entries for score in entry.scores]
    scored: list[Labels] = [
        {"forecast": entry.spec.name, "horizon": duration_label(score.horizon)}
        for entry in entries
        for score in entry.scores
    ]

    def family(name: str, text: str, values: Sequence[float | None], labels: list[Labels] = names) -> Family[object]:
        return Family(name, text, lambda _: [nan if one is None else one for one in values], labels)

    return [
        family(
            "loadvane_forecaster_entry_up",
            "Whether the entry's queries work and its forecasts are fresh.",
            [not entry.fault(now) and entry.last_success > 0 for entry in entries],
        ),
        family(
            "loadvane_forecaster_series",
            "Series that have fresh forecasts.",
            [len(forecasts.keys) if (forecasts := entry.fresh(now)) else 0 for entry in entries],
        ),
        family(
            "loadvane_forecaster_series_dropped",
            "Series left out for `max_series`.",
            [entry.dropped for entry in entries],
        ),
        family(
            "loadvane_forecaster_history_fetched_ratio",
            "The share of the four weeks of history that has been asked for.",
            [entry.fetched for entry in entries],
        ),
        family(
            "loadvane_forecaster_last_success_timestamp_seconds",
            "When the entry's work last ended without an error.",
            [entry.last_success for entry in entries],
        ),
        family(
            "loadvane_forecaster_save_failures_total",
            "Failures to write the entry's files.",
            [entry.save_failures for entry in entries],
        ),
        family(
            "loadvane_series_error_ratio",
            "The median's error over that of repeating the last day, in the last week.",
            [score.error_ratio for score in scores],
            scored,
        ),
        family(
            "loadvane_series_coverage_ratio",
            "The share of values between the 0.1 and 0.9 quantiles, in the last week.",
            [score.coverage for score in scores],
            scored,
        ),
    ]
