"""One entry's work: fetch what is new, fetch older history, forecast, score and save."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.errors import InputError
from loadvane.common.logs import FailureLog
from loadvane.daemons.forecaster import forecasts as model
from loadvane.daemons.forecaster.accuracy import Scorecard
from loadvane.daemons.forecaster.forecasts import HOUR_STEPS, STEP
from loadvane.daemons.forecaster.history import (
    ALIVE_STEPS,
    LENGTH,
    SeriesHistories,
    by_key,
    is_long_enough,
    published_labels,
    series_key,
)
from loadvane.daemons.forecaster.metrics import with_texts
from loadvane.daemons.forecaster.settings import EntrySpec, Shard
from loadvane.daemons.forecaster.snapshot import EntrySnapshot, SeriesForecasts
from loadvane.daemons.forecaster.state import EntryFiles
from loadvane.forecast.baselines import BAND
from loadvane.prometheus.client import Prometheus, Series
from loadvane.prometheus.promql import Labels

log = logging.getLogger(__name__)

POLL_SECONDS = 60
_DELAY = 30  # seconds for a scrape to be stored; VictoriaMetrics hides newer samples
_RETRY_SECONDS = 15
# What one request should stay within. Smaller ones cost both sides more, since each repeats the labels of all series.
_REPLY_SAMPLES, _MOST_STEPS, _SLOW_SECONDS = 1_000_000, 2016, 10
_BATCH = 32

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_old_history = threading.Lock()  # all entries together send one request for old history at a time
_computing = ThreadPoolExecutor(1)  # entries take turns by the batch, so a large one does not delay a small one


def _in_turn(work: Callable[Arguments, Result], *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
    return _computing.submit(work, *arguments, **named).result()


def poll_time(now: float) -> int:
    return int(now - _DELAY) // POLL_SECONDS * POLL_SECONDS


def read_present(prometheus: Prometheus, spec: EntrySpec, at: float, shard: Shard) -> dict[str, Series]:
    """An instant query, since in a range of short steps VictoriaMetrics misses series that are scraped rarely."""
    points, times = prometheus.instant(spec.query, at), np.array([at])
    return by_key((Series(labels, times, np.array([value])) for labels, value in points), shard)


def read_limits(prometheus: Prometheus, spec: EntrySpec, series: Sequence[Labels], at: float) -> Floats:
    """A result of a query is the limit of each series that agrees with it on all labels that both have."""
    if not isinstance(spec.limit, str):
        return np.full(len(series), spec.limit, float)
    groups: dict[frozenset[str], list[tuple[Labels, float]]] = {}
    for one in prometheus.instant(spec.limit, at):
        if math.isfinite(one.value):
            labels = published_labels(one.labels)
            groups.setdefault(frozenset(labels), []).append((labels, one.value))
    indexes: dict[tuple[frozenset[str], tuple[str, ...]], dict[tuple[str, ...], set[float]]] = {}
    limits = []
    for labels in series:
        levels: set[float] = set()
        for names, members in groups.items():
            shared = tuple(name for name in labels if name in names)
            if (index := indexes.get((names, shared))) is None:
                index = indexes[names, shared] = {}
                for own, level in members:
                    index.setdefault(tuple(own[name] for name in shared), set()).add(level)
            levels |= index.get(tuple(labels[name] for name in shared), set())
        if len(levels) > 1:
            raise InputError(f"the limit's query gives {len(levels)} limits for {{{series_key(labels)[:-1][:200]}}}")
        limits.append(levels.pop() if levels else math.nan)
    return np.array(limits)


def limits_fault(spec: EntrySpec, limits: Floats) -> str:
    """Empty if there is none. Some series may lack a limit, but if all do, the query is probably mistyped."""
    unmatched = isinstance(spec.limit, str) and len(limits) and np.isnan(limits).all()
    return f"the limit's query matches none of the {len(limits):,} series, so nothing can reach it" if unmatched else ""


class ForecastEntry:
    """One thread calls `work`. Others read `snapshot`, and may set `spec` to one with the same name and query."""

    def __init__(
        self,
        spec: EntrySpec,
        prometheus: Prometheus,
        folder: Path,
        shard: Shard,
        clock: Callable[[], float] = time.time,
        rest: Callable[[float], object] = time.sleep,
    ) -> None:
        self.spec, self._prometheus, self._shard, self._clock, self._rest = spec, prometheus, shard, clock, rest
        self.snapshot, self.histories = EntrySnapshot(spec), SeriesHistories()
        self.files, self._scorecard = EntryFiles(folder, spec, shard), Scorecard()
        self.retired = False  # once it is set, nothing more is saved
        self._trouble, self._saving = FailureLog(f"the entry {spec.name}"), FailureLog(f"saving {spec.name}")
        self._loaded = self._older_failed = False
        self._present, self._present_time = dict[str, float](), 0
        self._polled: tuple[int, EntrySpec | None] = 0, None  # the time and the settings of the last whole poll
        self._refreshed: tuple[int, bool, EntrySpec] | None = None  # what the forecasts were made from
        self._request_steps, self._dropped = HOUR_STEPS, 0

    def work(self) -> float:
        """Does what is due, and returns the seconds until there is more."""
        try:
            self._work(self.spec)
        except (InputError, OSError) as error:
            self._trouble.report(error)
            self._publish(error=str(error))
            return _RETRY_SECONDS
        if self.histories.missing_steps:
            return 0.01  # lets another entry send its request
        self._trouble.clear()
        return min(max(self._polled[0] + POLL_SECONDS + _DELAY - self._clock(), 0), POLL_SECONDS)

    def _work(self, spec: EntrySpec) -> None:
        if not self._loaded:
            self.histories, self._scorecard, stored = self.files.load(spec)
            self._loaded = True
            if stored:
                self._publish(spec=spec, forecasts=stored, values=stored.latest, polled=stored.origin)
                self._publish(scores=tuple(map(self._scorecard.score, spec.horizons)))
        if ((at := poll_time(self._clock())), spec) != self._polled:
            self._poll_present(spec, at)
            self._fetch_newer(spec, at // STEP, again=spec is not self._polled[1])
            self._polled = at, spec
        try:
            if self.histories.missing_steps:
                self._fetch_older(spec)
        finally:
            # The first forecasts wait for the whole history, unless it cannot be had.
            serving = self.snapshot.forecasts and self.snapshot.forecasts.keys
            if serving or self._older_failed or not self.histories.missing_steps:
                self._refresh(spec)
        self._publish(error="", last_success=self._clock())

    def _poll_present(self, spec: EntrySpec, at: int) -> None:
        if at != self._present_time:
            present = read_present(self._prometheus, spec, at, self._shard)
            self._present, self._present_time = {key: float(one.values[-1]) for key, one in present.items()}, at
            self._show_present()

    def _fetch_newer(self, spec: EntrySpec, step: int, again: bool) -> None:
        if step != self.histories.end and (step - self.histories.end >= LENGTH or not self.histories.rows):
            self.histories, again = SeriesHistories(), True
            self.histories.start = self.histories.end = step
        histories = self.histories
        if step < histories.end - HOUR_STEPS:
            raise InputError("the stored history ends in the future: correct the clock, or delete the entry's files")
        while histories.end < step or again:
            last = max(min(histories.end + self._request_steps, step), histories.end)
            # The last steps are asked for again, since their samples may have come late.
            found = self._fetch(spec, histories.end - ALIVE_STEPS + 2, last, gently=last < step)
            histories.advance(last)
            dropped, again = histories.add_recent(found, spec.max_series), False
            if dropped and not self._dropped:
                log.warning("%s: %d series are left out: raise `max_series`, or add shards", spec.name, dropped)
            self._dropped = dropped

    def _fetch_older(self, spec: EntrySpec) -> None:
        histories = self.histories
        if not _old_history.acquire(timeout=_SLOW_SECONDS):
            return
        try:
            first = histories.start - min(self._request_steps, histories.missing_steps)
            smallest = self._request_steps <= HOUR_STEPS
            try:
                found = self._fetch(spec, first, histories.start - 1, gently=True)
            except InputError:
                self._older_failed = self._older_failed or smallest
                raise
            histories.add_older(found)
            histories.start, self._older_failed = first, False
        finally:
            _old_history.release()

    def _fetch(self, spec: EntrySpec, first: int, last: int, gently: bool) -> dict[str, Series]:
        """Sizes the next request by this one: a query with few results may still read many series."""
        began = time.monotonic()
        try:
            reply = self._prometheus.range(spec.query, first * STEP, last * STEP, STEP)
        except InputError:
            self._request_steps = max(self._request_steps // 4, 1)
            raise
        took = time.monotonic() - began
        if gently:
            steps = self._request_steps // 2 if took > _SLOW_SECONDS else self._request_steps * 2
            self._request_steps = max(min(steps, _REPLY_SAMPLES // max(len(reply), 1), _MOST_STEPS), 1)
            self._rest(took)  # Prometheus gets as much time without our requests as with them
        return by_key(reply, self._shard)

    def _refresh(self, spec: EntrySpec) -> None:
        histories = self.histories
        if (source := (histories.end, not histories.missing_steps, spec)) == self._refreshed:
            return
        keys = [key for key in histories.alive() if is_long_enough(histories.rows[key])]
        labels = [histories.labels[key] for key in keys]
        limits = read_limits(self._prometheus, spec, labels, histories.end * STEP)
        if (fault := limits_fault(spec, limits)) and not self.snapshot.warning:
            log.warning("%s: %s", spec.name, fault)
        forecasts = self._forecast(spec, keys, labels, limits)
        self._refreshed = source
        self._show_present(spec=spec, forecasts=forecasts, warning=fault, last_success=self._clock())
        self._score(spec, keys, forecasts)
        try:
            if not self.retired:
                self.files.save(histories, self._scorecard, forecasts, spec)
            self._saving.clear()
        except OSError as error:
            self._publish(save_failures=self.snapshot.save_failures + 1)
            self._saving.report(error)

    def _forecast(self, spec: EntrySpec, keys: list[str], labels: list[Labels], limits: Floats) -> SeriesForecasts:
        count, band = len(keys), len(BAND)
        paths = np.empty((count, len(model.OFFSETS), band), np.float32)
        ahead, peaks = np.empty((2, count, len(spec.horizons), band))
        expected = self._expected_so_far(keys)
        latest, seconds = np.empty(count), np.empty((count, band))

        def forecast(rows: slice) -> None:
            history = self.histories.matrix(keys[rows])
            paths[rows], worst, soon = model.joined_paths(history, spec.above, spec.ceiling)
            latest[rows], ahead[rows] = worst[:, 0, 0], model.at_offsets(paths[rows], spec.horizons)
            peaks[rows] = np.minimum(model.at_offsets(worst, spec.horizons), spec.ceiling)
            seconds[rows] = model.time_to_limit(worst, limits[rows], spec.above)
            expected[rows] = model.expected_band(history, soon, expected[rows, :HOUR_STEPS], spec.ceiling)

        tried = self._present_time
        for start in range(0, count, _BATCH):
            _in_turn(forecast, slice(start, start + _BATCH))
            if (at := poll_time(self._clock())) != tried:  # autoscalers must not wait for a long refresh
                with contextlib.suppress(InputError):  # the next poll reports it
                    self._poll_present(spec, tried := at)
        origin = self.histories.end * STEP
        return SeriesForecasts(origin, keys, labels, latest, limits, ahead, peaks, seconds, expected, paths)

    def _expected_so_far(self, keys: list[str]) -> Floats:
        """The expected bands of the last forecasts, moved to the new origin."""
        steps = len(model.EXPECTED_OFFSETS)
        expected = np.full((len(keys), steps, len(model.EXPECTED_QUANTILES)), np.nan, np.float32)
        if (old := self.snapshot.forecasts) and 0 <= (passed := self.histories.end - int(old.origin // STEP)) < steps:
            bands = dict(zip(old.keys, old.expected, strict=True))
            for key, band in zip(keys, expected, strict=True):
                if key in bands:
                    band[: steps - passed] = bands[key][passed:]
        return expected

    def _score(self, spec: EntrySpec, keys: list[str], forecasts: SeriesForecasts) -> None:
        histories, scorecard = self.histories, self._scorecard
        if (places := scorecard.choose(keys, histories.end)) and forecasts.paths is not None:
            chosen = [keys[place] for place in places]
            scorecard.note(chosen, histories.matrix(chosen), forecasts.paths[places], histories.end, spec.horizons)
        if keys and not histories.missing_steps and set(spec.horizons).difference(scorecard.replayed):
            for origin in scorecard.replay_origins(histories, keys):
                _in_turn(scorecard.replay, histories, keys, origin, spec)
            scorecard.replayed = sorted({*scorecard.replayed, *spec.horizons})
        scorecard.settle(histories)
        self._publish(scores=tuple(map(scorecard.score, spec.horizons)))

    def _show_present(self, **changes: Any) -> None:
        if forecasts := changes.get("forecasts", self.snapshot.forecasts):
            values = np.array([self._present.get(key, math.nan) for key in forecasts.keys])
            self._publish(**changes, values=values, polled=self._present_time)

    def _publish(self, **changes: Any) -> None:
        fetched = 1 - self.histories.missing_steps / LENGTH if self.histories.end else 0
        changed = self.snapshot._replace(**changes, dropped=self._dropped, fetched=fetched)
        self.snapshot = with_texts(changed, self.snapshot)
