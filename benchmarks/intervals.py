"""How honest and how sharp `auto`'s intervals and one-hour windows are on folders of traces, for docs/auto.md.

All is scored on the last three quarters of each trace, and the intervals at 1, 5, 15 and 60 samples ahead.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.backtest.files import read_traces, trace_files
from loadvane.backtest.replay import Plan, engine_for, forecast_each
from loadvane.backtest.results import typical
from loadvane.common.arrays import Floats
from loadvane.forecast.live.engine import Forecasts
from loadvane.forecast.live.targets import WINDOWS
from loadvane.forecast.trace import Trace

STEPS = (1, 5, 15, 60)
SHARES = ("Covered", "Above lowest", "Below highest")  # the other columns are ratios
Figures = Iterator[tuple[str, float]]


def interval_score(lower: Floats, upper: Floats, actual: Floats) -> float:
    """Gneiting and Raftery's, for 90%: the width, plus twenty times any miss."""
    return float(np.mean(upper - lower + 20 * np.maximum(np.maximum(lower - actual, actual - upper), 0)))


def of_intervals(series: Floats, said: Forecasts, target: int) -> Figures:
    now, actual, first = series[: -STEPS[target]], series[STEPS[target] :], len(series) // 4
    changes = actual - now
    rows = first + np.flatnonzero(~np.isnan(changes + said.lower[: len(now), target])[first:])
    if not np.any(changes[rows]):
        return
    lower, upper, floor = said.lower[rows, target], said.upper[rows, target], 0 if np.nanmin(series) >= 0 else -np.inf
    yield "Covered", np.mean((lower <= actual[rows]) & (actual[rows] <= upper))
    for column, errors in ("Score / past quantiles", changes[:first]), ("Score / hindsight", changes[rows]):
        fixed = np.maximum(now[rows] + np.nanquantile(errors, [0.05, 0.95])[:, None], floor)
        yield column, interval_score(lower, upper, actual[rows]) / interval_score(*fixed, actual[rows])


def of_window(series: Floats, said: Forecasts, length: int) -> Figures:
    windows, first = sliding_window_view(series[1:], length), len(series) // 4
    rows = first + np.flatnonzero(~np.isnan(windows.sum(axis=1) + said.deviation[: len(windows), -1])[first:])
    windows, means = windows[rows], windows[rows].mean(axis=1)
    if not np.any(np.ptp(windows, axis=1)):
        return
    yield "1 h mean / last", np.mean((said.shown[rows, -1] - means) ** 2) / np.mean((series[rows] - means) ** 2)
    yield "Deviation / observed", said.deviation[rows, -1].mean() / windows.std(axis=1).mean()
    yield "Above lowest", np.mean(windows.min(axis=1) >= said.lowest[rows, -1])
    yield "Below highest", np.mean(windows.max(axis=1) <= said.highest[rows, -1])


def of_trace(trace: Trace) -> Iterator[tuple[str, str, float]]:
    interval = trace.interval()
    plan = Plan(("auto",), tuple(steps * interval for steps in STEPS), windows=WINDOWS)
    engine = engine_for(trace, plan, interval)
    parts = [forecasts for _, forecasts in forecast_each(engine, trace)]
    slots = trace.slots(interval)

    def on_grid(rows: Floats) -> Floats:
        grid = np.full((slots[-1] - slots[0] + 1, *rows.shape[1:]), np.nan)
        grid[slots - slots[0]] = rows
        return grid

    values, every = on_grid(trace.values), [on_grid(np.concatenate(part)) for part in zip(*parts, strict=True)]
    for index, signal in enumerate(trace.signals):
        series, said = values[:, index], Forecasts._make(part[..., index, :] for part in every)
        figures = [figure for target in range(len(STEPS)) for figure in of_intervals(series, said, target)]
        for column, value in *figures, *of_window(series, said, engine.shape.windows[-1]):
            yield signal, column, value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", nargs="+", type=Path)
    table, halves = defaultdict(lambda: defaultdict(list)), defaultdict(lambda: defaultdict(list))
    for folder in parser.parse_args().folders:
        for index, trace in enumerate(trace for path in trace_files([folder]) for trace in read_traces(path, print)):
            for signal, column, value in of_trace(trace):
                table[f"{folder.resolve().name} `{signal}`"][column].append(value)
                halves["Held out" if index % 2 else "Tuned on"][column].append(value)
    columns = list(halves["Tuned on"])
    print("| Series |", " | ".join(columns), "|\n|---" + "|--:" * len(columns) + "|")
    for name, row in (table | halves).items():
        cells = (f"{fmean(row[each]):.1%}" if each in SHARES else f"{typical(row[each]):.2f}" for each in columns)
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
