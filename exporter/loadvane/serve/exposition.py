"""A fixed set of series, written fast: prometheus_client renders the text once, and each tick fills in the numbers."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from prometheus_client import CollectorRegistry, Metric, generate_latest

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
    read: Callable[[Source], ArrayLike]
    labels: Sequence[Labels] = field(default_factory=grid)

    def metric(self, values: ArrayLike) -> Metric:
        kind = "counter" if self.name.endswith("_total") else "gauge"
        metric = Metric(self.name.removesuffix("_total"), self.help, kind)
        for labels, value in zip(self.labels, np.ravel(values), strict=True):
            if np.isfinite(value):
                metric.add_sample(self.name, dict(labels), value)
        return metric


class Exposition(Generic[Source]):
    def __init__(self, families: Sequence[Family[Source]]) -> None:
        self._families = families
        self._present, self._template = b"", b""
        self._metrics: list[Metric] = []

    def render(self, source: Source) -> bytes:
        parts = [family.read(source) for family in self._families]
        values = np.concatenate(parts, axis=None, dtype=float)
        present = np.isfinite(values)
        if present.tobytes() != self._present:
            self._present, self._template = present.tobytes(), self._make_template(parts)
        # JSON's numbers are Prometheus's too, and msgspec writes them ten times faster than repr.
        return self._template % tuple(msgspec.json.encode(values[present].tolist())[1:-1].split(b","))

    def collect(self) -> Iterator[Metric]:
        return (metric for metric in self._metrics if metric.samples)

    def _make_template(self, parts: Sequence[ArrayLike]) -> bytes:
        self._metrics = [family.metric(part) for family, part in zip(self._families, parts, strict=True)]
        registry = CollectorRegistry()
        registry.register(self)
        lines = generate_latest(registry).replace(b"%", b"%%").splitlines()
        self._metrics = []
        return b"".join(
            line + b"\n" if line.startswith(b"#") else line.rpartition(b" ")[0] + b" %b\n" for line in lines
        )
