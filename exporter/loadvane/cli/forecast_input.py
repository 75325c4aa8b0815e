"""The series that `loadvane forecast` is given, in batches: from trace files, or from a Prometheus."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loadvane.backtest.files import read_traces
from loadvane.common.dates import local_date
from loadvane.common.errors import InputError, Warn
from loadvane.forecast.answers import NamedSeries, Question
from loadvane.forecast.history import EvenHistory, even_histories, step_for, steps_to_fetch
from loadvane.forecast.quantities import column_units, magnitude, query_units
from loadvane.forecast.trace import Trace
from loadvane.prometheus.client import Prometheus
from loadvane.prometheus.series import fetch_series, grid, series_name, short_names, up_to_date, without_infinities
from loadvane.prometheus.settings import PrometheusSettings

Advance = Callable[[float], None]  # is called with each share of the whole that is done
_UNIT_SAMPLES = 2000  # the latest, which show a series' unit
_READING, _FETCHING = 0.3, 0.7  # rough shares of the work, for the progress bar


class SeriesBatch(NamedTuple):
    series: list[NamedSeries]
    history: EvenHistory
    origin: float


def from_traces(
    files: Sequence[Path], origins: Sequence[float], question: Question, warn: Warn, advance: Advance
) -> Iterator[SeriesBatch]:
    """Without `origins`, each file is forecast from its own end. One file is in memory at a time."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in files]
    names = [""] if len(files) == 1 else stems if len(set(stems)) == len(files) else list(map(str, files))
    for path, name in zip(files, names, strict=True):
        traces = read_traces(path, warn, lambda share: advance(share * _READING / len(files)))
        times = origins or [max(float(trace.times[-1]) for trace in traces)]
        share = (1 - _READING) / (len(files) * len(times) * sum(len(trace.signals) for trace in traces))
        for trace in traces:
            where = (name + trace.name.removeprefix(str(path))).strip()  # the rest of its name is its host
            for origin in times:
                for batch in _trace_batches(trace, where, origin, question, warn):
                    yield batch
                    advance(share * len(batch.series))


def _trace_batches(trace: Trace, where: str, origin: float, question: Question, warn: Warn) -> Iterator[SeriesBatch]:
    """`where` tells this trace from the others, if there are any."""
    if (count := int(np.searchsorted(trace.times, origin, "right"))) < 2:
        start = local_date(trace.times[0])
        warn(f"{trace.name}: fewer than two rows up to {local_date(origin)}: the trace starts at {start}")
        return
    sizes = list(map(magnitude, trace.values[max(count - _UNIT_SAMPLES, 0) : count].T))
    series = [
        NamedSeries(name, f"{name} on {where}" if where else name, name, unit, trace.name if where else None)
        for name, unit in zip(trace.signals, column_units(trace.signals, sizes, question.typed_unit), strict=True)
    ]
    size = question.batch_size
    for index, history in enumerate(even_histories(trace, origin, question.ahead, size)):
        yield SeriesBatch(series[index * size : (index + 1) * size], history, origin)


def from_prometheus(
    settings: PrometheusSettings, query: str, origins: Sequence[float], question: Question, warn: Warn, advance: Advance
) -> Iterator[SeriesBatch]:
    """`origins` rise. Those whose histories overlap much are served by one fetch."""
    prometheus, step = Prometheus(settings, warn), step_for(question.ahead)
    length, groups = steps_to_fetch(step), [[origins[0]]]
    for origin in origins[1:]:
        if origin - groups[-1][0] > length * step / 4:
            groups.append([])
        groups[-1].append(origin)
    for group in groups:
        times = grid(group[-1], step, length + int(group[-1] // step - group[0] // step))
        fetched = fetch_series(prometheus, query, times, step, lambda share: advance(share * _FETCHING / len(groups)))
        without_infinities(fetched, warn)
        if not fetched and len(groups) == 1:
            raise InputError(f"the query gives no series from {local_date(times[0])} to {local_date(times[-1])}")
        for origin in group:
            stop = int(np.searchsorted(times, origin, "right"))
            cut = [(one.labels, one.values[stop - length : stop]) for one in fetched]
            current, end = up_to_date(prometheus, query, cut, float(times[stop - 1]), length, origin)
            if not (found := [(labels, values) for labels, values in current if not np.isnan(values).all()]):
                warn(f"the query gives no values up to {local_date(origin)}")
                continue
            label_sets, rows = zip(*found, strict=True)
            units = query_units(query, [magnitude(row[-_UNIT_SAMPLES:]) for row in rows], question.typed_unit)
            series = [
                NamedSeries(series_name(labels), name, query, unit, labels=labels)
                for labels, name, unit in zip(label_sets, short_names(label_sets, "the query"), units, strict=True)
            ]
            size = question.batch_size
            for first in range(0, len(rows), size):
                history = EvenHistory(np.array(rows[first : first + size]), step, end)
                yield SeriesBatch(series[first : first + size], history, origin)
                advance((1 - _FETCHING) / len(origins) * len(history.values) / len(rows))
