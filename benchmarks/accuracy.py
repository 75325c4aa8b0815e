"""Every method's accuracy and CPU cost on folders of traces, as the table in docs/accuracy.md.

All are scored on the same forecasts: at each sample in the last three quarters of a trace, 1, 5, 15 and 60 samples
ahead. AutoETS takes part if statsforecast is installed.
"""

import argparse
import importlib.util
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from loadvane.backtest.files import read_traces, trace_files
from loadvane.backtest.replay import Plan, engine_for, forecast_each
from loadvane.backtest.results import typical
from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block
from loadvane.forecast.live.methods import Method
from loadvane.forecast.trace import Trace

STEPS = (1, 5, 15, 60)
PAPERS = ("last", "mean", "weighted_mean", "adaptive_mean", "adaptive_weighted_mean", "arima(8,1,0)", "arima(1,1,2)")
METHODS = ("auto", *PAPERS, "predict_linear", "double_exponential_smoothing")
ETS, ETS_HISTORY = "AutoETS", 2000  # samples that each fit sees


class Case(NamedTuple):
    folder: str
    signal: str
    steps: int
    ratios: dict[str, float]  # by method
    coverage: float  # of auto's interval
    held_out: bool = False  # auto was tuned on the first, third, ... trace of each of our folders


class Timed:
    def __init__(self, method: Method, name: str, spent: Counter[str]) -> None:
        self._method, self._name, self._spent = method, name, spent

    def forecast(self, block: Block) -> Floats:
        before = time.process_time()
        forecasts = self._method.forecast(block)
        self._spent[self._name] += time.process_time() - before
        return forecasts


def auto_ets(series: Floats, first: int, refit: int, spent: Counter[str]) -> Floats:
    """[sample, horizon], from `first` on. Between fits, the fitted model's level and trend follow every sample."""
    from statsforecast.models import AutoETS

    forecasts, known = np.full((len(series), len(STEPS)), np.nan), np.flatnonzero(~np.isnan(series))
    before = time.process_time()
    for start in range(known.searchsorted(first), len(known), refit):
        with warnings.catch_warnings(action="ignore"):
            fitted = AutoETS().fit(series[known[max(start - ETS_HISTORY, 0) : start]])
        # Without a season, and for point forecasts, the additive and multiplicative models share this recursion.
        alpha, beta, _, phi = np.where(np.isnan(fitted.model_["par"][:4]), (0, 0, 0, 1), fitted.model_["par"][:4])
        state = fitted.model_["states"][-1]
        level, trend = (*state, 0)[:2]
        state[:] = (0, 1)[: len(state)]  # to ask the library how far it carries a trend of 1
        reach = fitted.predict(max(STEPS))["mean"][np.array(STEPS) - 1]
        for index in known[start : start + refit]:
            error = series[index] - level - phi * trend
            level, trend = level + phi * trend + alpha * error, phi * trend + beta * error
            forecasts[index] = level + trend * reach
    spent[ETS] += (time.process_time() - before) * len(series) / (len(series) - first)  # as if it had run throughout
    return np.maximum(forecasts, 0 if np.nanmin(series) >= 0 else -np.inf)  # the engine does this for the others


def cases(folder: str, trace: Trace, ets_refit: int, spent: Counter[str]) -> Iterator[Case]:
    interval, first = trace.interval(), len(trace.times) // 4
    engine = engine_for(trace, Plan(METHODS, tuple(steps * interval for steps in STEPS)), interval)
    engine.methods = {name: Timed(method, name, spent) for name, method in engine.methods.items()}
    parts = [(one.predicted, one.lower, one.upper) for _, one in forecast_each(engine, trace)]
    predicted, lower, upper = (np.concatenate(part) for part in zip(*parts, strict=True))
    slots = trace.slots(interval)
    for index, (signal, series) in enumerate(zip(trace.signals, trace.values.T, strict=True)):
        said = {name: predicted[:, place, index] for place, name in enumerate(METHODS)}
        if ets_refit:
            said[ETS] = auto_ets(series, first, ets_refit, spent)
        for target, steps in enumerate(STEPS):
            due = slots.searchsorted(slots + steps).clip(max=len(slots) - 1)
            now = first + np.flatnonzero(((slots[due] == slots + steps) & ~np.isnan(series + series[due]))[first:])
            actual = series[due[now]]
            if yardstick := np.square(series[now] - actual).sum():
                ratios = {name: np.square(own[now, target] - actual).sum() / yardstick for name, own in said.items()}
                held = (lower[now, index, target] <= actual) & (actual <= upper[now, index, target])
                yield Case(folder, signal, steps, ratios, held.mean())


def overall(chosen: list[Case], method: str) -> float:
    """Each folder's signal counts once, however many hosts it has."""
    groups = defaultdict(list)
    for case in chosen:
        groups[case.folder, case.signal, case.steps].append(case.ratios[method])
    return typical(map(typical, groups.values()))


def print_table(every: list[Case], spent: Counter[str], values: int) -> None:
    columns = {"Overall": every, "Held out": [case for case in every if case.held_out]}
    columns |= {f"{steps} ahead": [case for case in every if case.steps == steps] for steps in STEPS}
    columns |= {folder: [case for case in every if case.folder == folder] for folder, *_ in every}
    print("| Method |", " | ".join(columns), "| Worst series | CPU per value |")
    print("|---" + "|--:" * (len(columns) + 2) + "|")
    for method in sorted(spent, key=lambda name: overall(every, name)):
        cells = " | ".join(f"{overall(chosen, method):.3f}" for chosen in columns.values())
        worst = max(case.ratios[method] for case in every)
        print(f"| `{method}` | {cells} | {worst:.2f} | {spent[method] / values * 1e6:.1f} µs |")
    print(f"\n{values:,} values. auto's 90% interval held:")
    for group in sorted({(case.folder, case.signal) for case in every}):
        print(" ", *group, f"{fmean(case.coverage for case in every if case[:2] == group):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", nargs="+", type=Path)
    parser.add_argument("--ets-refit", type=int, default=720, help="samples between AutoETS's fits; 0 leaves it out")
    arguments = parser.parse_args()
    refit = arguments.ets_refit if importlib.util.find_spec("statsforecast") else 0
    every, spent, values = [], Counter[str](), 0
    for folder in arguments.folders:
        for index, trace in enumerate(trace for path in trace_files([folder]) for trace in read_traces(path, print)):
            own = cases(folder.resolve().name, trace, refit, spent)
            every += [case._replace(held_out=index % 2 == 1) for case in own]
            values += trace.values.size
    print_table(every, spent, values)


if __name__ == "__main__":
    main()
