"""An entry's two files. Each is a zip archive, which has checksums, and is replaced in one step.

NAME.history has all samples, and is written twice a day. NAME.recent is written at each step, with the samples since
then, the forecasts and the scores. So nothing has to be saved at a stop, and a kill loses nothing.
"""

import logging
import time
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from loadvane.common.errors import InputError
from loadvane.common.state import replacing, set_aside
from loadvane.daemons.forecaster.accuracy import Scorecard
from loadvane.daemons.forecaster.forecasts import DAY_STEPS, STEP
from loadvane.daemons.forecaster.history import ALIVE_STEPS, LENGTH, SeriesHistories, series_key
from loadvane.daemons.forecaster.settings import EntrySpec, Shard
from loadvane.daemons.forecaster.snapshot import SeriesForecasts
from loadvane.prometheus.promql import Labels

log = logging.getLogger(__name__)

VERSION = 1
_RECENT_STEPS = DAY_STEPS // 2
_ARRAYS = ("latest", "limits", "ahead", "peaks", "seconds_to_limit", "expected")
_DAMAGE = (zipfile.BadZipFile, zlib.error, msgspec.MsgspecError, KeyError, ValueError, EOFError, RuntimeError, OSError)


class _Versioned(msgspec.Struct):
    version: int


class _SamplesHeader(_Versioned):
    """The member `samples` has `steps` little-endian float32 for each series."""

    query: str
    shard: Shard
    start: int
    end: int
    steps: int
    most_alive: int
    cap: int
    series: list[Labels]


class _ForecastsHeader(msgspec.Struct):
    spec: str
    origin: float
    series: list[Labels]


class EntryFiles:
    def __init__(self, folder: Path, spec: EntrySpec, shard: Shard) -> None:
        self._history, self._recent = folder / f"{spec.name}.history", folder / f"{spec.name}.recent"
        self._query, self._shard = spec.query, shard
        self._saved = (0, 0)  # the `start` and `end` of the history file

    def check_version(self) -> None:
        for path in (self._history, self._recent):
            with _reading(path):
                pass

    def load(self, spec: EntrySpec) -> tuple[SeriesHistories, Scorecard, SeriesForecasts | None]:
        """As much as is whole, and was made with the same query and shard."""
        histories, scorecard, forecasts = SeriesHistories(), Scorecard(), None
        with _reading(self._history) as archive:
            if archive and self._read_samples(archive, loaded := SeriesHistories()):
                histories, self._saved = loaded, (loaded.start, loaded.end)
        with _reading(self._recent) as archive:
            if archive and histories.end and self._read_samples(archive, histories):
                scorecard = msgspec.msgpack.decode(archive.read("scores.msgpack"), type=Scorecard)
                forecasts = _read_forecasts(archive, spec)
        return histories, scorecard, forecasts

    def save(
        self, histories: SeriesHistories, scorecard: Scorecard, forecasts: SeriesForecasts | None, spec: EntrySpec
    ) -> None:
        start, end = self._saved
        if histories.start != start or not 0 <= histories.end - end < _RECENT_STEPS or not self._history.exists():
            with replacing(self._history) as file, zipfile.ZipFile(file, "w") as archive:
                self._write_samples(archive, histories, LENGTH)
            self._saved = _, end = histories.start, histories.end
        with replacing(self._recent) as file, zipfile.ZipFile(file, "w") as archive:
            self._write_samples(archive, histories, histories.end - end + ALIVE_STEPS)
            archive.writestr("scores.msgpack", msgspec.msgpack.encode(scorecard))
            if forecasts:
                header = _ForecastsHeader(repr(spec), forecasts.origin, forecasts.labels)
                archive.writestr("forecasts.json", msgspec.json.encode(header))
                for name in _ARRAYS:
                    with archive.open(f"{name}.npy", "w") as member:
                        np.save(member, getattr(forecasts, name))

    def _write_samples(self, archive: zipfile.ZipFile, histories: SeriesHistories, steps: int) -> None:
        span = histories.start, histories.end, steps
        labels = list(histories.labels.values())
        header = _SamplesHeader(VERSION, self._query, self._shard, *span, histories.most_alive, histories.cap, labels)
        archive.writestr("header.json", msgspec.json.encode(header))
        with archive.open("samples", "w", force_zip64=True) as member:
            for row in histories.rows.values():
                member.write(row[-steps:].astype("<f4").tobytes())

    def _read_samples(self, archive: zipfile.ZipFile, histories: SeriesHistories) -> bool:
        header = msgspec.json.decode(archive.read("header.json"), type=_SamplesHeader)
        if (header.query, header.shard) != (self._query, self._shard):
            log.info("%s is for another query or shard: fetching the history again", archive.filename)
            return False
        if histories.end and not header.end - header.steps <= histories.end <= header.end:
            return False  # a kill came between the two files
        with archive.open("samples") as member:  # all are read first, since the checksum comes last
            rows = [np.frombuffer(member.read(4 * header.steps), "<f4", header.steps).copy() for _ in header.series]
        histories.advance(header.end)
        for labels in reversed(header.series):
            histories.add(series_key(labels), labels)[-header.steps :] = rows.pop()
        histories.start, histories.most_alive, histories.cap = header.start, header.most_alive, header.cap
        return True


def delete_unused(folder: Path, names: Container[str]) -> None:
    """The files of entries that were removed from the settings, once all their samples are too old to use."""
    for path in (*folder.glob("*.history"), *folder.glob("*.recent")):
        if path.stem not in names and time.time() - path.stat().st_mtime > LENGTH * STEP:
            path.unlink()


def _read_forecasts(archive: zipfile.ZipFile, spec: EntrySpec) -> SeriesForecasts | None:
    if "forecasts.json" not in archive.namelist():
        return None
    header = msgspec.json.decode(archive.read("forecasts.json"), type=_ForecastsHeader)
    if header.spec != repr(spec):
        return None
    arrays = [np.lib.format.read_array(archive.open(f"{name}.npy")) for name in _ARRAYS]
    return SeriesForecasts(header.origin, list(map(series_key, header.series)), header.series, *arrays)


@contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile | None]:
    """None if there is no usable file. Damage, also if it shows within the block, sets the file aside."""
    if not path.exists():
        yield None
        return
    entered = False
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if (version := msgspec.json.decode(archive.read("header.json"), type=_Versioned).version) != VERSION:
                raise InputError(
                    f"{path} has format {version}, and this Loadvane reads {VERSION}: upgrade, or delete the file"
                )
            entered = True
            yield archive
        except _DAMAGE as error:
            set_aside(path, error)
    if not entered:
        yield None
