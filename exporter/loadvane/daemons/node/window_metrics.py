"""The gauges that tell of a whole stretch of time, from 15 minutes to a day."""

from collections.abc import Iterator

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.common.units import duration_label
from loadvane.daemons.node.outlook import SIGNS
from loadvane.daemons.node.report import Published, Report
from loadvane.daemons.node.settings import NodeSettings
from loadvane.daemons.node.usage import CPU, MEMORY
from loadvane.forecast.live.targets import labels
from loadvane.forecast.paths.habits import CHANCES
from loadvane.host.signals import SIGNALS
from loadvane.placement.gauges import GAUGED_CHANCES, WINDOWS
from loadvane.placement.room import WORST
from loadvane.prometheus.exposition import Family, grid


def window_families(settings: NodeSettings) -> Iterator[Family[Published]]:
    shape = settings.shape
    first, windows = len(shape.horizons), labels(shape, shape.windows)
    by_window = grid(signal=SIGNALS, window=windows)
    # The engine's windows end at an hour, and those beyond it come from the typical days.
    long_windows = [duration_label(seconds) for seconds in WINDOWS]
    by_any_window = grid(signal=SIGNALS, window=[*windows, *long_windows[1:]])
    yield Family(
        "loadvane_window_mean",
        "The signal's expected mean from now to the window's end.",
        lambda now: np.concatenate(
            (now.report.forecasts.shown[:, first:], now.report.ahead.windows.expected[:, 1:]), axis=1
        ),
        by_any_window,
    )
    yield Family(
        "loadvane_window_stddev",
        "The signal's expected standard deviation within the window.",
        lambda now: now.report.forecasts.deviation,
        by_window,
    )
    yield Family(
        "loadvane_window_worst",
        "The likely worst value within the window: the highest load, the least free memory or idle CPU.",
        lambda now: _worst(now.report),
        by_any_window,
    )
    gauged = np.ix_([MEMORY, CPU], range(len(WINDOWS)), [CHANCES.index(chance) for chance in GAUGED_CHANCES])
    yield Family(
        "loadvane_window_free",
        "What stays free throughout the window with this chance: memory at every sample, CPU over every 5 minutes.",
        lambda now: now.report.ahead.windows.bounds[gauged],
        grid(signal=["free_mem", "cpu_idle"], window=long_windows, chance=map(str, GAUGED_CHANCES)),
    )
    pairs = sorted({(method, signal) for signal, shown in enumerate(settings.shown) for method in (shown, "last")})
    places = np.array([(settings.running.index(method), signal) for method, signal in pairs]).T
    yield Family(
        "loadvane_window_mean_squared_error",
        "The squared error of the window's mean, and of the last value in its place, fading over six hours.",
        lambda now: now.report.mean_squared_error[places[0], places[1], first:],
        [row for m, s in pairs for row in grid(method=[m], signal=[list(SIGNALS)[s]], window=windows)],
    )


def _worst(report: Report) -> Floats:
    """A window's worst is no better than that of a shorter one."""
    signs = SIGNS[:, None]
    short = np.where(signs < 0, report.forecasts.highest, report.forecasts.lowest)
    long = report.ahead.windows.bounds[:, 1:, WORST]
    return np.concatenate((short, np.where(long * signs > short[:, -1:] * signs, short[:, -1:], long)), axis=1)
