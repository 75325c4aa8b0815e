"""A Box-Jenkins study of each signal in a trace, and the exporter's settings that follow from it."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from loadvane.backtest.box_jenkins import BoxJenkinsStudy, study
from loadvane.backtest.report import SIGNALS_SCRIPT, rounded
from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError, Warn
from loadvane.common.text import printable
from loadvane.common.units import duration_label
from loadvane.forecast.trace import Trace
from loadvane.pages import render_page

# The columns that may stand for each of the exporter's signals. An ARIMA order does not depend on the unit or the
# sign, so one that was fitted to busy CPU also holds for idle CPU.
_COLUMN_PATTERNS = {"load_avg": "load", "free_mem": "mem", "cpu_idle": "cpu|idle"}


class TraceFit(msgspec.Struct):
    trace: str
    interval: float
    studies: dict[str, BoxJenkinsStudy]  # by signal
    config: str  # YAML for the exporter


def fit(trace: Trace, signals: Sequence[str], samples: int, warn: Warn, advance: Callable[[float], None]) -> TraceFit:
    """Of the last `samples` intervals. Without `signals`, of all."""
    if unknown := [signal for signal in signals if signal not in trace.signals]:
        raise InputError(f"{trace.name}: there is no signal {unknown[0]!r}: choose from {', '.join(trace.signals)}")
    chosen, studies, interval = signals or trace.signals, {}, trace.interval()
    for signal in chosen:
        try:
            studies[signal] = study(_latest(trace, signal, samples)[1], lambda share: advance(share / len(chosen)))
        except ValueError as error:
            warn(f"{trace.name}: no model for {signal}: {error}")
    if not studies:
        raise InputError(f"{trace.name}: no signal could be modelled")
    return TraceFit(trace.name, interval, studies, _config(studies, interval))


def fit_page(trace: Trace, result: TraceFit, samples: int, comparison: str) -> str:
    """`comparison` is the command that tests the models against `auto`."""
    latest = {signal: _latest(trace, signal, samples) for signal in result.studies}
    series = {signal: {"x": times.tolist(), "y": rounded(values)} for signal, (times, values) in latest.items()}
    return render_page(
        f"Box-Jenkins study of {printable(trace.name)}",
        [SIGNALS_SCRIPT, Path(__file__).with_suffix(".js")],
        {"fit": result, "series": series, "comparison": comparison},
    )


def _latest(trace: Trace, signal: str, samples: int) -> tuple[Floats, Floats]:
    """Times and values at every slot, from the signal's first sample in that span to its last."""
    interval, values = trace.interval(), trace.values[:, trace.signals.index(signal)]
    known = ~np.isnan(values)
    slots, firsts = np.unique(trace.slots(interval)[known], return_index=True)
    recent = slots > slots[-1] - samples
    grid = np.arange(slots[recent][0], slots[-1] + 1)
    series = np.full(len(grid), np.nan)
    series[slots[recent] - grid[0]] = values[known][firsts[recent]]
    return grid * interval, series


def _config(studies: dict[str, BoxJenkinsStudy], interval: float) -> str:
    lines = [
        f"interval: {duration_label(interval)}  # an order holds for the interval that it was fitted at",
        "methods:",
    ]
    left = {signal: f'"{one.candidates[0].method}"' for signal, one in studies.items()}
    for ours, words in _COLUMN_PATTERNS.items():
        if ours in left:
            lines.append(f"  {ours}: {left.pop(ours)}")
        elif column := next(
            (s for s in left if s not in _COLUMN_PATTERNS and re.search(words, s, re.IGNORECASE)), None
        ):
            lines.append(f"  {ours}: {left.pop(column)}  # fitted to {printable(column)}")
    lines += [
        f"  # {printable(signal)}: {method}, if it is one of {', '.join(_COLUMN_PATTERNS)}"
        for signal, method in left.items()
    ]
    return "".join(f"{line}\n" for line in lines)
