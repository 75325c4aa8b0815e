"""Every forecast as a row of CSV. A year has tens of millions, so no Python code runs per row."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from loadvane.common.arrays import Floats
from loadvane.common.text import csv_text
from loadvane.forecast.live.engine import Forecasts
from loadvane.forecast.trace import Trace


def _verbatim(texts: Iterable[bytes]) -> NDArray[Any]:
    return np.fromiter(map(msgspec.Raw, texts), object)


_EMPTY = _verbatim([b""])
_NEW_LINE = b"\xff"  # marks a line's first cell; no UTF-8 text holds this byte


def header(named: bool) -> bytes:
    return b"timestamp,signal,method,horizon_seconds,predicted,lower,upper" + (b",trace\n" if named else b"\n")


class PredictionWriter:
    def __init__(self, file: BinaryIO, methods: Sequence[str], shown: str, named: bool) -> None:
        """`methods` are the engine's first. If `named`, each row ends with its trace's name."""
        self._file, self._methods, self._shown, self._named = file, methods, methods.index(shown), named
        self._labels: dict[object, NDArray[Any]] = {}

    def write(self, trace: Trace, rows: slice, horizons: list[float], forecasts: Forecasts) -> None:
        """The cells go out as one JSON array, whose encoder writes numbers ten times as fast as `repr`."""
        predicted = forecasts.predicted[:, : len(self._methods), :, : len(horizons)].swapaxes(1, 2)
        bounds = np.stack((forecasts.lower, forecasts.upper), axis=3)[:, :, : len(horizons)]
        cells = np.empty((*predicted.shape, 5 + self._named), object)  # [row, signal, method, horizon, cell]
        cells[..., 0] = _line_starts(trace.times[rows])[:, None, None, None]
        cells[..., 1] = self._middles(trace.signals, tuple(horizons))
        cells[..., 2] = predicted
        cells[..., 3:5] = _EMPTY
        np.copyto(cells[:, :, self._shown, :, 3:5], bounds, where=np.isfinite(bounds))
        cells[..., 5:] = _verbatim([csv_cells(trace.name)])
        known = ~np.isnan(trace.values[rows])
        if known.any():
            text = msgspec.json.encode((cells if known.all() else cells[known]).ravel().tolist())
            self._file.write(text[2:-1].replace(b"," + _NEW_LINE, b"\n") + b"\n")

    def _middles(self, signals: tuple[str, ...], horizons: tuple[float, ...]) -> NDArray[Any]:
        if (signals, horizons) not in self._labels:
            middles = _verbatim(csv_cells(s, m, f"{h:.12g}") for s in signals for m in self._methods for h in horizons)
            self._labels[signals, horizons] = middles.reshape(len(signals), -1, len(horizons))
        return self._labels[signals, horizons]


def _line_starts(times: Floats) -> NDArray[Any]:
    return _verbatim(b"%b%a" % (_NEW_LINE, int(time) if time.is_integer() else time) for time in times.tolist())


def csv_cells(*texts: str) -> bytes:
    """Part of a line, in which each text stays text."""
    line = io.StringIO()
    csv.writer(line).writerow(map(csv_text, texts))
    return line.getvalue().removesuffix("\r\n").encode(errors="backslashreplace")
