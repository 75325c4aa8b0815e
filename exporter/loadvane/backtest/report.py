"""A backtest as one self-contained page."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from loadvane.backtest.results import Excerpt, TraceResult, summarise
from loadvane.common.arrays import Floats
from loadvane.pages import render_page

MOST_PLOTS = 12  # traces
_MOST_SIGNALS = 24  # plotted of each


def backtest_page(results: Sequence[TraceResult], shown: str, title: str = "Backtest") -> str:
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
    return render_page(title, Path(__file__).with_suffix(".js"), {"summary": summary, "plots": plots})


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
