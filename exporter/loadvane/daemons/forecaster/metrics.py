"""The forecaster's scrape. With 28 lines a series it can be tens of megabytes, so text is kept until it changes."""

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
from loadvane.daemons.process import process_families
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
    match name.removeprefix("loadvane_series_"):
        case "value":
            return entry.values, grid()
        case "limit":
            return forecasts.limits, grid()
        case "forecast":
            return forecasts.ahead, grid(horizon=horizons, quantile=band)
        case "peak":
            worse = np.maximum if entry.spec.above else np.minimum
            return worse(forecasts.peaks, entry.values[:, None, None]), grid(window=horizons, quantile=band)
        case "expected":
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


class ForecasterMetrics:
    def __init__(self) -> None:
        self._texts: dict[tuple[str, str], tuple[tuple[object, ...], bytes]] = {}
        self._process, self._exposition = process_families(), Exposition()
        self._rendering = threading.Lock()

    def render(self, entries: Sequence[EntrySnapshot], save_failures: int, now: float) -> list[bytes]:
        """The scrape, in pieces."""
        with self._rendering:
            failures = Family[object](
                "loadvane_forecaster_save_failures_total", "Failures to write the state.", lambda _: save_failures
            )
            health = self._exposition.render([*_entry_families(entries, now), failures, *self._process], None)
            return [health, *self._series(entries, now)]

    def _series(self, entries: Sequence[EntrySnapshot], now: float) -> Iterator[bytes]:
        used = set()
        for name, text in SERIES_HELP.items():
            yield f"# HELP {name} {text}\n# TYPE {name} gauge\n".encode()
            for entry in entries:
                if not (forecasts := entry.fresh(now)) or (name in _PRESENT and not entry.is_present(now)):
                    continue
                if name == _COUNTDOWN:
                    yield _lines(name, entry, forecasts, now)
                    continue
                # Keyed by a small array of the forecasts, so that old paths are not kept in memory.
                source = (forecasts.latest, entry.values if name in _PRESENT else None)
                used.add(place := (name, entry.spec.name))
                if place not in self._texts or any(
                    a is not b for a, b in zip(self._texts[place][0], source, strict=True)
                ):
                    self._texts[place] = source, _lines(name, entry, forecasts, now)
                yield self._texts[place][1]
        self._texts = {place: self._texts[place] for place in used}


def _entry_families(entries: Sequence[EntrySnapshot], now: float) -> list[Family[object]]:
    names = grid(forecast=[entry.spec.name for entry in entries])
    scores = [score for entry in entries for score in entry.scores]
    scored: list[Labels] = [
        {"forecast": entry.spec.name, "horizon": duration_label(score.horizon)}
        for entry in entries
        for score in entry.scores
    ]

    def family(name: str, text: str, values: Sequence[float | None], labels: list[Labels] = names) -> Family[object]:
        return Family(f"loadvane_{name}", text, lambda _: [nan if one is None else one for one in values], labels)

    return [
        family(
            "forecaster_entry_up",
            "Whether the entry's queries work and its forecasts are fresh.",
            [not entry.fault(now) and entry.last_success > 0 for entry in entries],
        ),
        family(
            "forecaster_series",
            "Series that have fresh forecasts.",
            [len(forecasts.keys) if (forecasts := entry.fresh(now)) else 0 for entry in entries],
        ),
        family("forecaster_series_dropped", "Series left out for `max_series`.", [entry.dropped for entry in entries]),
        family(
            "forecaster_history_fetched_ratio",
            "The share of the four weeks of history that has been asked for.",
            [entry.fetched for entry in entries],
        ),
        family(
            "forecaster_last_success_timestamp_seconds",
            "When the entry's work last ended without an error.",
            [entry.last_success for entry in entries],
        ),
        family(
            "series_error_ratio",
            "The median's error over that of repeating the last day, in the last week.",
            [score.error_ratio for score in scores],
            scored,
        ),
        family(
            "series_coverage_ratio",
            "The share of values between the 0.1 and 0.9 quantiles, in the last week.",
            [score.coverage for score in scores],
            scored,
        ),
    ]
