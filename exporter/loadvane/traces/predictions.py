"""Every forecast as a row of CSV. A year has tens of millions, so no Python code runs per row."""

import csv
import io
from collections.abc import Sequence
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from loadvane.common.text import csv_text
from loadvane.forecast.block import Floats
from loadvane.forecast.engine import Forecasts
from loadvane.traces.trace import Trace


def header(named: bool) -> bytes:
    return b"timestamp,signal,method,horizon_seconds,predicted,lower,upper" + (b",trace\n" if named else b"\n")


class PredictionWriter:
    def __init__(self, file: BinaryIO, methods: Sequence[str], shown: str, named: bool) -> None:
        """`methods` are the engine's first. If `named`, each row ends with its trace's name."""
        self._file, self._methods, self._shown, self._named = file, methods, methods.index(shown), named
        self._labels: dict[object, NDArray[Any]] = {}

    def write(self, trace: Trace, rows: slice, horizons: list[float], forecasts: Forecasts) -> None:
        predicted = forecasts.predicted[:, : len(self._methods), :, : len(horizons)].swapaxes(1, 2)
        bounds = np.stack((forecasts.lower, forecasts.upper), axis=3)[:, :, : len(horizons)]
        end = b"," + _cells(trace.name) + b"\n" if self._named else b"\n"
        pairs = msgspec.json.encode(bounds.reshape(-1, 2).tolist())[2:-2].replace(b"null", b"")
        pieces = np.empty((*predicted.shape, 4), object)  # [row, signal, method, horizon, piece of a line]
        pieces[..., 0] = _texts(_plain(trace.times[rows]))[:, None, None, None]
        pieces[..., 1] = self._middles(trace.signals, tuple(horizons))
        pieces[..., 2] = _texts(predicted.ravel().tolist()).reshape(predicted.shape)
        pieces[..., 3] = b",," + end
        endings = [b",%b%b" % (pair, end) for pair in pairs.split(b"],[")]
        pieces[:, :, self._shown, :, 3] = np.array(endings, object).reshape(bounds.shape[:3])
        known = ~np.isnan(trace.values[rows])
        self._file.write(b"".join((pieces if known.all() else pieces[known]).ravel().tolist()))

    def _middles(self, signals: tuple[str, ...], horizons: tuple[float, ...]) -> NDArray[Any]:
        if (signals, horizons) not in self._labels:
            lines = [_cells(s, m, f"{h:.12g}") for s in signals for m in self._methods for h in horizons]
            middles = np.array([b",%b," % line for line in lines], object)
            self._labels[signals, horizons] = middles.reshape(len(signals), -1, len(horizons))
        return self._labels[signals, horizons]


def _plain(times: Floats) -> list[float]:
    return [int(time) if time.is_integer() else time for time in times.tolist()]


def _texts(numbers: list[float]) -> NDArray[Any]:
    """The shortest text that reads back as each number. JSON's encoder is ten times as fast at this as `repr`."""
    return np.array(msgspec.json.encode(numbers)[1:-1].split(b","), object)


def _cells(*texts: str) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(csv_text, texts))
    return line.getvalue().removesuffix("\r\n").encode(errors="backslashreplace")
