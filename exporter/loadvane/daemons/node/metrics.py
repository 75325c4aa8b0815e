"""The exporter's metrics, by the group that `publish` selects them with."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import duration_label
from loadvane.daemons.node.history import CPU, MEMORY
from loadvane.daemons.node.outlook import LIMIT_CHANCES, SIGNS
from loadvane.daemons.node.settings import Group, NodeSettings
from loadvane.daemons.node.snapshot import NodeSnapshot, ScrapeData
from loadvane.forecast.live.targets import labels
from loadvane.host.signals import SIGNALS
from loadvane.placement.room import CHANCES, GAUGED_CHANCES, WINDOWS
from loadvane.prometheus.exposition import Family, grid

Families = Iterator[Family[ScrapeData]]

_CPU_MODES = ("user", "system", "iowait")


class NodeMetrics:
    def __init__(self, settings: NodeSettings, sources: Sequence[str]) -> None:
        self._settings, self._sources = settings, sources
        shape = settings.shape
        self._count = len(shape.horizons)  # the targets after these are windows
        self._horizons = labels(shape, shape.horizons)
        self._by_signal = grid(signal=SIGNALS, horizon=self._horizons)
        self._by_method = grid(method=settings.running, signal=SIGNALS, horizon=self._horizons)

    def families(self) -> list[Family[ScrapeData]]:
        groups: dict[Group, Callable[[], Families]] = {
            "host": self._host,
            "methods": self._methods,
            "errors": self._errors,
            "error_totals": self._error_totals,
            "intervals": self._intervals,
            "windows": lambda: _window_families(self._settings),
        }
        chosen = [group for name, group in groups.items() if name in self._settings.publish]
        return [family for group in (self._headline, *chosen, self._health) for family in group()]

    def _headline(self) -> Families:
        for index, (name, signal) in enumerate(SIGNALS.items()):
            yield _sampled(name, f"{signal.meaning}.", name)
            yield self._predicted(index, name, signal.meaning)
        yield _sampled("loadvane_memory_total_bytes", "Usable memory.", "total_mem")
        yield _sampled("loadvane_cpus", "CPUs online.", "cpus")
        yield Family("loadvane_node_speed_ratio", "The configured speed; 1 is usual.", lambda _: self._settings.speed)
        yield Family(
            "loadvane_seconds_to_limit",
            "The time by which memory has run out with this chance. No series where that is out of reach.",
            lambda now: now.snapshot.outlook.seconds_to_no_memory(),
            grid(signal=["free_mem"], chance=map(str, LIMIT_CHANCES)),
        )

    def _predicted(self, index: int, name: str, meaning: str) -> Family[ScrapeData]:
        return Family(
            f"{name}_predicted",
            f"{meaning}, as forecast for the horizon.",
            lambda now: now.snapshot.forecasts.shown[index, : self._count],
            grid(horizon=self._horizons),
        )

    def _host(self) -> Families:
        yield _sampled("loadvane_users", "Login sessions.", "users")
        yield _sampled("loadvane_load5", "The 5-minute load average.", "load5")
        yield _sampled("loadvane_load15", "The 15-minute load average.", "load15")
        yield _sampled("loadvane_swap_free_bytes", "Free swap.", "free_swap")
        yield Family(
            "loadvane_cpu_ratio",
            "The share of CPU time spent in the mode since the previous tick.",
            lambda now: [now.snapshot.sample[f"cpu_{mode}"] for mode in _CPU_MODES],
            grid(mode=_CPU_MODES),
        )

    def _methods(self) -> Families:
        yield Family(
            "loadvane_forecast",
            "Each method's forecast.",
            lambda now: now.snapshot.forecasts.predicted[..., : self._count],
            self._by_method,
        )
        yield Family(
            "loadvane_forecast_ready",
            "0 while the last value stands in for some of the method's forecasts.",
            lambda now: (now.snapshot.forecasts.ready | np.isnan(now.snapshot.forecasts.predicted)).all(axis=(1, 2)),
            grid(method=self._settings.running),
        )

    def _errors(self) -> Families:
        yield Family(
            "loadvane_forecast_mean_squared_error",
            "Each method's mean squared error, fading over six hours.",
            lambda now: now.snapshot.mean_squared_error[..., : self._count],
            self._by_method,
        )

    def _error_totals(self) -> Families:
        yield Family(
            "loadvane_forecast_squared_error_total",
            "The sum of each method's squared errors.",
            lambda now: now.totals.squared_error[..., : self._count],
            self._by_method,
        )
        yield Family(
            "loadvane_forecasts_scored_total",
            "Forecasts of each method that met the sample they were made for.",
            lambda now: now.totals.scored[:, : self._count],
            self._by_signal,
        )

    def _intervals(self) -> Families:
        def at_horizons(name: str, meaning: str, read: Callable[[ScrapeData], Floats]) -> Family[ScrapeData]:
            return Family(name, meaning, lambda now: read(now)[:, : self._count], self._by_signal)

        yield at_horizons(
            "loadvane_forecast_lower", "The 90% interval's low end.", lambda now: now.snapshot.forecasts.lower
        )
        yield at_horizons(
            "loadvane_forecast_upper", "The 90% interval's top end.", lambda now: now.snapshot.forecasts.upper
        )
        yield at_horizons(
            "loadvane_forecast_coverage_ratio",
            "The share of intervals that held, fading over six hours.",
            lambda now: now.snapshot.coverage,
        )
        yield at_horizons(
            "loadvane_forecast_interval_misses_total",
            "Scored forecasts whose sample fell outside the interval.",
            lambda now: now.totals.banded - now.totals.covered,
        )

    def _health(self) -> Families:
        yield Family(
            "loadvane_shown_method_info",
            "The method behind the signal's _predicted gauge, interval and windows.",
            lambda _: [1] * len(SIGNALS),
            [
                {"signal": signal, "method": method}
                for signal, method in zip(SIGNALS, self._settings.shown, strict=True)
            ],
        )
        yield Family(
            "loadvane_learned_seconds",
            "The warm-up: how much of the signal has been forecast and scored, restarts included.",
            lambda now: now.snapshot.learned_seconds,
            grid(signal=SIGNALS),
        )
        yield Family(
            "loadvane_source_up",
            "Whether the source could be read.",
            lambda now: now.health.sources_ok,
            grid(source=self._sources),
        )
        yield Family("loadvane_interval_seconds", "The time between ticks.", lambda now: now.snapshot.shape.interval)
        yield Family(
            "loadvane_last_tick_timestamp_seconds", "When the sample was taken.", lambda now: now.snapshot.time
        )
        yield Family("loadvane_ticks_total", "Samples taken.", lambda now: now.health.ticks)
        yield Family("loadvane_missed_ticks_total", "Ticks lost to a stall.", lambda now: now.health.missed_ticks)
        yield Family("loadvane_state_ok", "0 while state cannot be saved.", lambda now: now.health.state_ok)
        yield Family(
            "loadvane_warm_up_failed",
            "1 if the last try to fetch this host's history from Prometheus gave none.",
            lambda now: now.health.warm_up_failed,
        )


def _sampled(name: str, meaning: str, figure: str) -> Family[ScrapeData]:
    return Family(name, meaning, lambda now: now.snapshot.sample[figure])


def _window_families(settings: NodeSettings) -> Families:
    shape = settings.shape
    first, windows = len(shape.horizons), labels(shape, shape.windows)
    by_window = grid(signal=SIGNALS, window=windows)
    long_windows = [duration_label(seconds) for seconds in WINDOWS]
    by_any_window = grid(signal=SIGNALS, window=[*windows, *long_windows[1:]])
    spans = np.delete(np.arange(len(windows) + len(WINDOWS)), len(windows))  # both lists have the hour
    chosen = np.array([[method != "auto"] for method in settings.shown])

    def merged(outlook: Floats, engine: Floats) -> Floats:
        """The outlook's windows. The engine's stand in on a young node, and where the settings choose a method."""
        values = outlook[:, spans]
        np.copyto(values[:, : len(windows)], engine, where=chosen | np.isnan(values[:, : len(windows)]))
        return values

    def worst(snapshot: NodeSnapshot) -> Floats:
        """A window's worst is no better than that of a shorter one."""
        signs = SIGNS[:, None]
        engine = np.where(signs < 0, snapshot.forecasts.highest, snapshot.forecasts.lowest)
        values = merged(snapshot.windows.worst, engine)
        return np.where(np.isnan(values), np.nan, np.fmin.accumulate(values * signs, axis=1) * signs)

    yield Family(
        "loadvane_window_mean",
        "The signal's expected mean from now to the window's end.",
        lambda now: merged(now.snapshot.windows.expected, now.snapshot.forecasts.shown[:, first:]),
        by_any_window,
    )
    yield Family(
        "loadvane_window_stddev",
        "The signal's expected standard deviation within the window.",
        lambda now: now.snapshot.forecasts.deviation,
        by_window,
    )
    yield Family(
        "loadvane_window_worst",
        "The likely worst value within the window: the highest load, the least free memory or idle CPU.",
        lambda now: worst(now.snapshot),
        by_any_window,
    )
    gauged = np.ix_([MEMORY, CPU], range(-len(WINDOWS), 0), [CHANCES.index(chance) for chance in GAUGED_CHANCES])
    yield Family(
        "loadvane_window_free",
        "What stays free throughout the window with this chance: memory at every sample, CPU over every 5 minutes.",
        lambda now: now.snapshot.windows.bounds[gauged],
        grid(signal=["free_mem", "cpu_idle"], window=long_windows, chance=map(str, GAUGED_CHANCES)),
    )
    pairs = sorted({(method, signal) for signal, shown in enumerate(settings.shown) for method in (shown, "last")})
    places = np.array([(settings.running.index(method), signal) for method, signal in pairs]).T
    yield Family(
        "loadvane_window_mean_squared_error",
        "The squared error of the window's mean, and of the last value in its place, fading over six hours.",
        lambda now: now.snapshot.mean_squared_error[places[0], places[1], first:],
        [row for m, s in pairs for row in grid(method=[m], signal=[list(SIGNALS)[s]], window=windows)],
    )
