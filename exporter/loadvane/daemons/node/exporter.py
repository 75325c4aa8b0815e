"""The exporter: sample, forecast and publish on each tick, and keep what was learned."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from loadvane.daemons.node.api import node_routes
from loadvane.daemons.node.forecasting import NodeForecaster
from loadvane.daemons.node.metrics import NodeMetrics
from loadvane.daemons.node.recorder import Recorder
from loadvane.daemons.node.settings import NodeSettings
from loadvane.daemons.node.snapshot import NodeHealth, NodeSnapshot, ScrapeData
from loadvane.daemons.node.state import StateFiles
from loadvane.daemons.node.ticker import Tick, Ticker
from loadvane.daemons.node.warmup import WarmUp
from loadvane.daemons.process import ReloadStatus, process_families
from loadvane.daemons.web.replies import Route, metrics_reply
from loadvane.forecast.live.engine import Forecasts
from loadvane.host.sampler import Sampler
from loadvane.host.signals import Sample
from loadvane.prometheus.exposition import Exposition

SAVE_TICKS, RETRY_TICKS = 240, 20  # between checkpoints, and between checks that the last one is intact
_FIRST_SAMPLE_SECONDS = 0.1  # until the first tick, the CPU shares are measured over this long


class Exporter:
    def __init__(
        self,
        read_settings: Callable[[], NodeSettings],
        sampler: Sampler,
        state_dir: Path,
        recorder: Recorder | None = None,
        warm_up: WarmUp | None = None,
        new_ticker: Callable[[float], Ticker] = Ticker,
        name: str = "",
    ) -> None:
        self._read_settings, self._sampler, self._recorder = read_settings, sampler, recorder
        self._warm_up, self._new_ticker, self._name = warm_up, new_ticker, name
        self._reloads, self._health, self._exposition = ReloadStatus(), NodeHealth(), Exposition()
        self._process = [self._reloads.family, *process_families()]
        settings = read_settings()
        self.forecaster = NodeForecaster(settings)
        self._state = StateFiles(state_dir)
        if saved := self._state.load():
            self.forecaster.resume(saved)
        del saved  # so that the save reuses its memory
        self._save()
        sampler.read()
        time.sleep(_FIRST_SAMPLE_SECONDS)
        self._apply(settings, sampler.read())
        self._ticker = new_ticker(settings.interval)
        if warm_up:
            warm_up.start(settings.shape.interval, self.forecaster.history)

    def routes(self) -> Mapping[str, Route]:
        pages = node_routes(lambda: self.snapshot, lambda: self.forecaster.history, self._name)
        return {"/metrics": lambda _: self._scrape, **pages}

    def step(self) -> float:
        if self._warm_up and (earlier := self._warm_up.take()):
            self.forecaster.add_earlier(*earlier)
        if tick := self._ticker.due():
            self._tick(tick)
        elif self.forecaster.catching_up:
            self.forecaster.catch_up()
            if not self.forecaster.catching_up:
                self._save()
        if self.forecaster.catching_up:
            return 0
        return min(self._ticker.pause(), 1) if self._warm_up and self._warm_up.pending else self._ticker.pause()

    def reload(self) -> None:
        try:
            with self._reloads.attempt():
                settings = self._read_settings()
        finally:
            self._render()
        if settings != self._settings:
            if settings.interval != self._settings.interval:
                self._ticker = self._new_ticker(settings.interval)
            self.forecaster.configure(settings)
            self._save()
            self._apply(settings, self.snapshot.sample)

    def close(self) -> None:
        if self._warm_up:
            self._warm_up.close()
        self._save()
        self._state.close()

    def _save(self) -> None:
        self._state.save(self.forecaster.arrays())

    def _apply(self, settings: NodeSettings, sample: Sample) -> None:
        """Publish by these settings at once, without waiting for a tick."""
        self._settings = settings
        self._families = [*NodeMetrics(settings, list(self._sampler.troubles)).families(), *self._process]
        now = time.time()
        slot = int(now // settings.interval) + 1
        self._publish(now, sample, self.forecaster.preview(slot, sample))

    def _tick(self, tick: Tick) -> None:
        sample, now, health = self._sampler.read(), tick.slot * self._settings.interval, self._health
        health.ticks += 1
        health.missed_ticks += tick.missed
        self._publish(now, sample, self.forecaster.feed(tick, sample))
        self._state.append(*self.forecaster.last_fed)
        if self._recorder:
            self._recorder.write(now, sample)
        if health.ticks % SAVE_TICKS == 0 or (health.ticks % RETRY_TICKS == 0 and not self._state.intact):
            self._save()

    def _publish(self, now: float, sample: Sample, forecasts: Forecasts) -> None:
        self.snapshot = NodeSnapshot.of(now, self._settings, sample, forecasts, self.forecaster)
        self._render()

    def _render(self) -> None:
        self._health.state_ok = not self._state.trouble.present
        self._health.warm_up_failed = bool(self._warm_up and self._warm_up.failed)
        self._health.sources_ok = tuple(not trouble.present for trouble in self._sampler.troubles.values())
        published = ScrapeData(self.snapshot, self.forecaster.engine.scores.total, self._health)
        self._scrape = metrics_reply(self._exposition.render(self._families, published))
