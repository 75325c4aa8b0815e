"""The page of `loadvane forecast --html`."""

from pathlib import Path

import numpy as np

from loadvane.backtest.report import rounded
from loadvane.cli.forecast_output import ForecastReport
from loadvane.common.arrays import Floats, Ints
from loadvane.common.units import DAY
from loadvane.forecast.answers import SeriesPath
from loadvane.pages import render_page

_POINTS = 400  # runs of steps in a line; each is drawn by its lowest and its highest value
_PAST = 3  # the history that is plotted, as a multiple of the time ahead
_LEAST_STEPS = 30
_LISTED = "name", "text", "unit", "origin", "latest", "limit", "seconds_to_limit", "notes"


def forecast_page(report: ForecastReport) -> str:
    places = {id(path.answer): place for place, path in enumerate(report.worst)}
    rows = [
        {field: getattr(answer, field) for field in _LISTED} | {"plot": places.get(id(answer))}
        for answer in report.answers
    ]
    data = {"rows": rows, "plots": list(map(_plot, report.worst)), "skipped": report.skipped}
    return render_page("Forecast", Path(__file__).with_suffix(".js"), data)


def _plot(path: SeriesPath) -> dict[str, object]:
    answer, (_, step, end) = path.answer, path.history
    past = path.history.values[0]
    band = path.band
    # Far beyond its limit, a path would dwarf the part that matters.
    if answer.seconds_to_limit and (likely := answer.seconds_to_limit["0.5"]) is not None:
        band = band[: max(round(2 * likely / step), _LEAST_STEPS)]
    past = past[np.isnan(past).argmin() :][-max(_PAST * len(band), round(DAY / step), _LEAST_STEPS) :]
    back, ahead = _extremes(past), np.unique(np.concatenate([_extremes(line) for line in band.T]))
    low, median, high = map(rounded, band[ahead].T)
    return {
        "answer": answer,
        "past": {"x": (end - step * (len(past) - 1 - back)).tolist(), "y": rounded(past[back])},
        "future": {"x": (end + step * (ahead + 1)).tolist(), "low": low, "y": median, "high": high},
    }


def _extremes(values: Floats) -> Ints:
    """The places to draw, so that no spike is lost. A run without a value stays a gap."""
    size = -(-len(values) // _POINTS)
    runs = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    places = np.nan_to_num(runs, nan=np.inf).argmin(axis=1), np.nan_to_num(runs, nan=-np.inf).argmax(axis=1)
    return np.unique(np.append(places + np.arange(len(runs)) * size, len(values) - 1))
