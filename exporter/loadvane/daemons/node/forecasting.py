"""The engine that forecasts now and, after a change of settings or a warm-up, the one that is catching up."""

import logging

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.daemons.node.history import CAPACITY, SampleHistory, UsageHistory, on_grid
from loadvane.daemons.node.outlook_updater import OutlookUpdater
from loadvane.daemons.node.settings import NodeSettings
from loadvane.daemons.node.state import SavedState
from loadvane.daemons.node.ticker import Tick
from loadvane.forecast.live.engine import Engine, Forecasts
from loadvane.forecast.live.state import Arrays, restore, state_of
from loadvane.host.signals import SIGNALS, Sample

log = logging.getLogger(__name__)

# Raise this when an engine's arrays change their meaning but not their shapes. Older ones are then learned anew.
ENGINE_REVISION = 1
_LESSON_SLOTS = 128  # per step of catching up: few enough to delay no tick, and to need little memory


class NodeForecaster:
    def __init__(self, settings: NodeSettings) -> None:
        self._settings = settings
        self.history = SampleHistory(len(SIGNALS))
        self.engine = self._new_engine()
        self.outlook_updater = OutlookUpdater(UsageHistory(), folded=0)
        # The times and values of the latest tick. The history rounds them, so a replay of it would learn otherwise.
        self.last_fed: tuple[Floats, Floats] = np.empty(0), np.empty((0, len(SIGNALS)))
        self._student: Engine | None = None
        self._studied = 0  # rows of history

    @property
    def catching_up(self) -> bool:
        return self._student is not None

    def feed(self, tick: Tick, sample: Sample) -> Forecasts:
        slots, rows = [tick.slot], [sample.signals]
        if tick.after_clock_step:  # an empty row from the future shows the step, to the engine and to any replay
            slots, rows = [tick.slot + 1, *slots], [[np.nan] * len(SIGNALS), *rows]
        values = np.array(rows, dtype=float)
        self.last_fed = np.array(slots) * self._settings.interval, values
        self.history.extend(*self.last_fed)
        self.engine.ceiling[:] = sample.ceilings
        *_, latest = map(self.engine.feed, slots, values)
        return latest

    def preview(self, slot: int, sample: Sample) -> Forecasts:
        """Forecasts from a sample that lies between ticks, so that nothing may be learned from it."""
        copy = self._new_engine()
        restore(copy, state_of(self.engine))
        copy.ceiling[:] = sample.ceilings
        return copy.feed(slot, np.array(sample.signals, dtype=float))

    def configure(self, settings: NodeSettings) -> None:
        before, self._settings = self._design, settings
        if self._design != before:
            self.engine = self._new_engine()
            self._relearn()
        self.engine.show(settings.shown)

    def add_earlier(self, times: Floats, values: Floats) -> None:
        joined = self.history.preceded_by(times, values)
        if joined.seconds > self.history.seconds:
            self.history = joined
            self.outlook_updater.refill(joined, self._settings.interval)
            self._relearn()

    def catch_up(self) -> None:
        """Replay a little of the history. Once it is all replayed, the student takes over."""
        if not (student := self._student):
            return
        interval = student.shape.interval
        times, values = self.history.rows(self._studied, self._studied + _LESSON_SLOTS)
        count = int(np.searchsorted(np.maximum.accumulate(np.abs(times - times[0])), _LESSON_SLOTS * interval))
        _study(student, times[:count], values[:count])
        self._studied += count
        if self._studied >= self.history.count:
            student.show(self._settings.shown)
            self.engine, self._student = student, None
            log.info("learned from the history")

    def arrays(self) -> Arrays:
        times, values = self.history.rows()
        # While a student is at work, the engine knows less than the history does.
        engine = {} if self._student else {f"engine/{name}": array for name, array in state_of(self.engine).items()}
        usage = {f"usage/{name}": array for name, array in self.outlook_updater.usage._asdict().items()}
        usage["usage/pending"] = np.array(self.history.count - self.outlook_updater.folded)
        return {"times": times, "values": values, "design": np.array(self._design), **engine, **usage}

    def resume(self, saved: SavedState) -> None:
        """Go on from a checkpoint of `arrays()`, and from the samples taken since."""
        arrays, since = saved.arrays, (saved.journal_times, saved.journal_values)
        self.history.extend(arrays["times"], arrays["values"])
        self.history.extend(*since)
        usage = UsageHistory(arrays["usage/steps"], arrays["usage/means"], arrays["usage/dips"])
        self.outlook_updater = OutlookUpdater(usage, folded=len(arrays["times"]) - int(arrays["usage/pending"]))
        engine = {name.removeprefix("engine/"): array for name, array in arrays.items() if name.startswith("engine/")}
        if saved.same_signals and str(arrays["design"]) == self._design and restore(self.engine, engine):
            _study(self.engine, *since)
        else:
            self._relearn()

    @property
    def _design(self) -> str:
        return f"{ENGINE_REVISION} {self._settings.shape} {self._settings.running}"

    def _new_engine(self) -> Engine:
        return Engine(self._settings.shape, self._settings.running, self._settings.shown)

    def _relearn(self) -> None:
        times, _ = self.history.rows()
        # At a finer interval than theirs, all the samples would be a very long replay of mostly gaps.
        times = times[times > times[-1:] - CAPACITY * self._settings.interval]
        self._student = self._new_engine() if len(times) else None
        self._studied = self.history.count - len(times)
        if len(times):
            log.info("learning from %d samples of history, between ticks", len(times))


def _study(engine: Engine, times: Floats, values: Floats) -> None:
    for _ in engine.replay(*on_grid(times, values, engine.shape.interval, engine.last_slot)):
        pass
    engine.scores.total.sums[:] = 0  # the counters tell of live forecasts alone
