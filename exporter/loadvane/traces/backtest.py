"""Many traces through the engine, on all cores."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

from loadvane.traces.predictions import PredictionWriter, header
from loadvane.traces.replay import Plan, replay
from loadvane.traces.results import Result
from loadvane.traces.trace import Source, Warn

Advance = Callable[[float], None]


class _Done(NamedTuple):
    results: list[Result]
    warnings: list[str]


def backtest(
    sources: Sequence[Source], plan: Plan, warn: Warn, advance: Advance, predictions: BinaryIO | None = None
) -> list[Result]:
    """`advance` is told of progress, in sources."""
    several = len(sources) > 1
    every = (
        _in_parallel(sources, plan, predictions, advance) if several else [_run(sources[0], plan, predictions, advance)]
    )
    results: list[Result] = []
    for done in every:
        results += done.results
        for warning in done.warnings:
            warn(warning)
    return results


def _run(source: Source, plan: Plan, file: BinaryIO | None, advance: Advance | None) -> _Done:
    """Without `advance`, this source is one of several."""
    warnings: list[str] = []
    traces = source(warnings.append)
    named = not advance or len(traces) > 1
    if file and advance:
        file.write(header(named))
    writer = PredictionWriter(file, plan.methods, plan.shown, named) if file else None
    share = (lambda done: advance(done / len(traces))) if advance else None
    return _Done([replay(trace, plan, writer, share) for trace in traces], warnings)


def _run_apart(source: Source, plan: Plan, part: Path | None) -> _Done:
    with part.open("wb") if part else nullcontext() as file:
        return _run(source, plan, file, None)


def _in_parallel(sources: Sequence[Source], plan: Plan, file: BinaryIO | None, advance: Advance) -> Iterator[_Done]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="loadvane-")))
        parts = [folder / str(index) if file else None for index in range(len(sources))]
        # Workers die of Ctrl-C at once, and without a traceback each.
        pool = ProcessPoolExecutor(
            min(cores, len(sources)), initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL)
        )
        stack.callback(pool.shutdown, cancel_futures=True)
        every = pool.map(_run_apart, sources, [plan] * len(sources), parts)
        if file:
            file.write(header(named=True))
        for part, done in zip(parts, every, strict=True):
            if file and part:
                with part.open("rb") as written:
                    shutil.copyfileobj(written, file, 1 << 20)
                part.unlink()
            advance(1)
            yield done
