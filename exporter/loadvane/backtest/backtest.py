"""Replays many traces, in one process for each core."""

import math
import os
import shutil
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from loadvane.backtest.predictions import PredictionWriter, header
from loadvane.backtest.replay import Plan, replay
from loadvane.backtest.results import TraceResult
from loadvane.common.errors import Warn
from loadvane.forecast.trace import Trace, TraceLoader

Advance = Callable[[float], None]
_MOST_EXCERPTS = 200  # sources whose last samples are kept for plots


def backtest(
    sources: Sequence[TraceLoader], plan: Plan, warn: Warn, advance: Advance, predictions: BinaryIO | None = None
) -> list[TraceResult]:
    """`advance` is called with each share of the whole that is done."""
    if len(sources) == 1:
        traces = sources[0](warn)
        if len(traces) == 1:
            if predictions:
                predictions.write(header(named=False))
            return [replay(traces[0], plan, _writer(predictions, plan, named=False), advance)]
        sources = loaders(traces)
    results: list[TraceResult] = []
    for index, (found, warnings) in enumerate(_in_parallel(sources, plan, predictions) if sources else ()):
        if index % math.ceil(len(sources) / _MOST_EXCERPTS):
            for result in found:
                result.excerpts.clear()
        results += found
        for warning in warnings:
            warn(warning)
        advance(1 / len(sources))
    return results


def loaders(traces: Sequence[Trace]) -> list[TraceLoader]:
    """For traces that are in memory already."""
    return [partial(_given, trace) for trace in traces]


def _given(trace: Trace, _: Warn) -> list[Trace]:
    return [trace]


def _writer(file: BinaryIO | None, plan: Plan, *, named: bool) -> PredictionWriter | None:
    return PredictionWriter(file, plan.methods, plan.shown, named) if file else None


def _work(source: TraceLoader, plan: Plan, part: Path | None) -> tuple[list[TraceResult], list[str]]:
    warnings: list[str] = []
    with part.open("wb") if part else nullcontext() as file:
        return [replay(trace, plan, _writer(file, plan, named=True)) for trace in source(warnings.append)], warnings


def _in_parallel(
    sources: Sequence[TraceLoader], plan: Plan, file: BinaryIO | None
) -> Iterator[tuple[list[TraceResult], list[str]]]:
    """Each worker writes its predictions to a temporary file, and these are joined in order."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ExitStack() as stack:
        parts: list[Path | None] = [None] * len(sources)
        if file:
            file.write(header(named=True))
            folder = stack.enter_context(TemporaryDirectory(prefix="loadvane-"))
            parts = [Path(folder, str(index)) for index in range(len(sources))]
        quiet_exit = signal.SIGINT, signal.SIG_DFL  # on Ctrl-C, without a traceback from each worker
        pool = ProcessPoolExecutor(min(cores, len(sources)), initializer=signal.signal, initargs=quiet_exit)
        stack.callback(pool.shutdown, cancel_futures=True)
        for part, done in zip(parts, pool.map(_work, sources, repeat(plan), parts), strict=True):
            if file and part:
                with part.open("rb") as written:
                    shutil.copyfileobj(written, file, 1 << 20)
                part.unlink()
            yield done
