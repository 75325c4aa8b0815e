"""The exporter's engine and history.

After a change of settings or a warm-up, a second engine replays the history between ticks, and then replaces the first.
"""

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

# Raise this when an engine's arrays change their meaning but not their shapes. The samples are then replayed.
ENGINE_REVISION = 2
_REPLAY_SLOTS = 128  # per step of catching up: few enough to delay no tick, and to need little memory


class NodeForecaster:
    def __init__(self, settings: NodeSettings) -> None:
        self._settings = settings
        self.history = SampleHistory(len(SIGNALS))
        self.engine = self._new_engine()
        self.outlook_updater = OutlookUpdater(UsageHistory(), folded=0)
        # The times and values of the latest tick. For the journal: the history rounds them to float32.
        self.last_fed: tuple[Floats, Floats] = np.empty(0), np.empty((0, len(SIGNALS)))
        self._next_engine: Engine | None = None
        self._replayed = 0  # rows of history that it has seen

    @property
    def catching_up(self) -> bool:
        return self._next_engine is not None

    def feed(self, tick: Tick, sample: Sample) -> Forecasts:
        slots, rows = [tick.slot], [sample.signals]
        if tick.after_clock_step:  # an empty row with a later time marks the step, also for a later replay
            slots, rows = [tick.slot + 1, *slots], [[np.nan] * len(SIGNALS), *rows]
        values = np.array(rows, dtype=float)
        self.last_fed = np.array(slots) * self._settings.interval, values
        self.history.extend(*self.last_fed)
        self.engine.ceiling[:] = sample.ceilings
        *_, latest = map(self.engine.feed, slots, values)
        return latest

    def preview(self, slot: int, sample: Sample) -> Forecasts:
        """Forecasts from a sample between ticks. They are made by a copy, since the engine must not learn from it."""
        copy = self.engine.copy()
        copy.ceiling[:] = sample.ceilings
        return copy.feed(slot, np.array(sample.signals, dtype=float))

    def configure(self, settings: NodeSettings) -> None:
        before, self._settings = self._design, settings
        if self._design != before:
            self.engine = self._new_engine()
            self._relearn()
        self.engine.show(settings.shown)

    def add_earlier(self, times: Floats, values: Floats) -> None:
        if joined := self.history.filled_from(times, values, self._settings.interval):
            self.history = joined
            self.outlook_updater.refill(joined, self._settings.interval)
            self._relearn()

    def catch_up(self) -> None:
        """Replay a little of the history. Once it is all replayed, the next engine takes over."""
        if not (engine := self._next_engine):
            return
        interval = engine.shape.interval
        times, values = self.history.rows(self._replayed, self._replayed + _REPLAY_SLOTS)
        count = int(np.searchsorted(np.maximum.accumulate(np.abs(times - times[0])), _REPLAY_SLOTS * interval))
        _replay(engine, times[:count], values[:count])
        self._replayed += count
        if self._replayed >= self.history.count:
            engine.show(self._settings.shown)
            self.engine, self._next_engine = engine, None
            log.info("learned from the history")

    def arrays(self) -> Arrays:
        times, values = self.history.rows()
        # During a replay the engine is out of date, so it is not saved.
        engine = {} if self._next_engine else {f"engine/{name}": array for name, array in state_of(self.engine).items()}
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
            _replay(self.engine, *since)
        else:
            self._relearn()

    @property
    def _design(self) -> str:
        """Saved engine arrays are used only if this text is unchanged."""
        return f"{ENGINE_REVISION} {self._settings.shape} {self._settings.running}"

    def _new_engine(self) -> Engine:
        return Engine(self._settings.shape, self._settings.running, self._settings.shown)

    def _relearn(self) -> None:
        times, _ = self.history.rows()
        # At a finer interval than theirs, all the samples would be a very long replay of mostly gaps.
        times = times[times > times[-1:] - CAPACITY * self._settings.interval]
        self._next_engine = self._new_engine() if len(times) else None
        self._replayed = self.history.count - len(times)
        if len(times):
            log.info("learning from %d samples of history, between ticks", len(times))


def _replay(engine: Engine, times: Floats, values: Floats) -> None:
    for _ in engine.replay(*on_grid(times, values, engine.shape.interval, engine.last_slot)):
        pass
    engine.scores.total.sums[:] = 0  # the counters count only live forecasts
