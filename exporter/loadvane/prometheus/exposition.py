"""Metrics, written fast: prometheus_client renders the text once for a set of series, and we fill in the numbers."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from prometheus_client import Metric, generate_latest

Source = TypeVar("Source")
Labels = Mapping[str, str]


def grid(**axes: Iterable[str]) -> list[Labels]:
    """The labels of an array with these axes, in the order of its values."""
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


@dataclass(frozen=True)
class Family(Generic[Source]):
    """A metric: a counter if its name ends in `_total`, else a gauge. A series whose value is NaN is left out."""

    name: str
    help: str
    read: Callable[[Source], ArrayLike] = field(compare=False)
    labels: Sequence[Labels] = field(default_factory=grid)

    def metric(self, values: ArrayLike) -> Metric:
        kind = "counter" if self.name.endswith("_total") else "gauge"
        metric = Metric(self.name.removesuffix("_total"), self.help, kind)
        for labels, value in zip(self.labels, np.ravel(values), strict=True):
            if np.isfinite(value):
                metric.add_sample(self.name, dict(labels), value)
        return metric


class Exposition:
    """Keeps the text for as long as it is given the same series."""

    def __init__(self) -> None:
        self._series: tuple[Sequence[Family[Any]], bytes] | None = None
        self._template = b""

    def render(self, families: Sequence[Family[Source]], source: Source) -> bytes:
        parts = [family.read(source) for family in families]
        values = np.concatenate(parts, axis=None, dtype=float)
        if not (present := np.isfinite(values)).any():
            return b""
        if (series := (families, present.tobytes())) != self._series:
            self._template = _template(list(map(Family.metric, families, parts)))
        self._series = series
        # JSON's numbers are Prometheus's too, and msgspec writes them ten times faster than repr.
        return self._template % tuple(msgspec.json.encode(values[present].tolist())[1:-1].split(b","))


class _Collector(NamedTuple):
    metrics: list[Metric]

    def collect(self) -> Iterator[Metric]:
        return (metric for metric in self.metrics if metric.samples)


def _template(metrics: list[Metric]) -> bytes:
    lines = generate_latest(_Collector(metrics)).replace(b"%", b"%%").split(b"\n")[:-1]  # a label may hold a bare \r
    return b"".join(line + b"\n" if line.startswith(b"#") else line.rpartition(b" ")[0] + b" %b\n" for line in lines)
