"""A backtest as one self-contained page."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from loadvane.backtest.alert_pages import AlertReplay
from loadvane.backtest.results import Excerpt, TraceResult, summarise
from loadvane.common.arrays import Floats
from loadvane.pages import METHODS_SCRIPT, render_page

SIGNALS_SCRIPT = Path(__file__).with_name("signals.js")
MOST_PLOTS = 12  # traces
_MOST_SIGNALS = 24  # plotted of each
_MOST_ALERT_PLOTS, _ALERT_PLOT_POINTS = 40, 700  # series of each preset, and points of each


def backtest_page(
    results: Sequence[TraceResult], shown: str, title: str = "Backtest", alerts: Sequence[AlertReplay] = ()
) -> str:
    presets = [{"result": replay.result, "plots": _alert_plots(replay)} for replay in alerts]
    forecasts = _forecasts(results, shown) if results else {}
    return render_page(
        title, [METHODS_SCRIPT, SIGNALS_SCRIPT, Path(__file__).with_suffix(".js")], {**forecasts, "alerts": presets}
    )


def _forecasts(results: Sequence[TraceResult], shown: str) -> dict[str, object]:
    """Of a large fleet, the plotted traces are spread evenly from the shown method's best to its worst."""
    summary = summarise(results, shown)
    ranked = np.argsort([trace.ratios[shown] for trace in summary.traces])
    ranked = ranked[[bool(results[index].excerpts) for index in ranked]]
    picks = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), MOST_PLOTS)).round().astype(int)]
    plots = [
        {
            "trace": index,
            "signals": [_plot(one) for one in results[index].excerpts[:_MOST_SIGNALS]],
        }
        for index in picks.tolist()
    ]
    return {"summary": summary, "plots": plots}


def _alert_plots(replay: AlertReplay) -> list[dict[str, object]]:
    """The series that reached the limit, and then those with the most pages. A point is the highest of its samples."""
    result, series = replay
    paged = Counter(page.series for rule in result.rules for page in rule.pages)
    names = dict.fromkeys([*(incident.series for incident in result.incidents), *dict(paged.most_common())])
    first = int(np.searchsorted(series.times, result.start))
    starts = np.arange(first, len(series.times), math.ceil((len(series.times) - first) / _ALERT_PLOT_POINTS))
    return [
        {
            "series": name,
            "times": series.times[starts].tolist(),
            "used": rounded(np.fmax.reduceat(series.values[series.names.index(name)], starts)),
        }
        for name in list(names)[:_MOST_ALERT_PLOTS]
    ]


def rounded(values: Floats) -> list[float]:
    """To a thousandth of their range, which is finer than a plot shows."""
    spread = np.fmax.reduce(values, initial=-math.inf) - np.fmin.reduce(values, initial=math.inf)
    kept: list[float] = (values.round(3 - math.floor(math.log10(spread))) if spread > 1e-30 else values).tolist()
    return kept


def _plot(excerpt: Excerpt) -> dict[str, object]:
    gaps = np.flatnonzero(np.diff(excerpt.times) > 2.5 * excerpt.step) + 1  # where the lines are to break
    actual, every = (np.insert(part, gaps, np.nan, axis=0) for part in (excerpt.actual, excerpt.forecasts))
    return {
        "name": excerpt.signal,
        "times": np.insert(excerpt.times, gaps, excerpt.times[gaps - 1] + excerpt.step).tolist(),
        "actual": rounded(actual),
        "horizons": [
            dict(zip(("predicted", "lower", "upper"), map(rounded, lines), strict=True), seconds=seconds)
            for seconds, lines in zip(excerpt.horizons, every.T, strict=True)
        ],
    }
