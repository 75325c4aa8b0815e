"""The one-hour forecast of free memory during leaks that are laid over real traces, as the table in docs/auto.md.

Needs Server Machine Dataset traces with the columns load1, mem_used and cpu_busy. Free memory is half of all memory,
less a fifth of the change in mem_used. Below 60 s, the samples between the recorded ones are interpolated.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loadvane.backtest.files import read_traces, trace_files
from loadvane.forecast.live.engine import Engine
from loadvane.forecast.live.targets import of_one_host, shape_for
from loadvane.host.signals import SIGNALS

TOTAL, FREE = 64 << 30, 1  # bytes of memory, and the column of free memory
HOUR, DAY = 3600, 86400


def stepped(hours: np.ndarray, random: np.random.Generator) -> np.ndarray:
    period = random.uniform(3, 15) / 60
    return np.floor(hours / period + random.random()) * period


def collected(hours: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Garbage of a tenth to a third of an hour's loss builds up, and is freed every 2 to 12 minutes."""
    return hours + random.uniform(0.1, 0.33) * (hours * 60 / random.uniform(2, 12) % 1)


# The memory that is lost after some hours, in units of the first hour's loss.
SHAPES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "Linear": lambda hours, _: hours,
    "In steps": stepped,
    "Accelerating": lambda hours, random: hours ** random.uniform(1.3, 2),
    "With garbage collection": collected,
}


class Leak(NamedTuple):
    shape: str
    now: float
    truth: float  # an hour later
    forecast: float
    lower: float
    upper: float


def host_signals(path: Path, interval: float) -> np.ndarray:
    [trace] = read_traces(path, print)
    times = np.arange(trace.times[0], trace.times[-1], interval)
    load, used, busy = (
        np.interp(times, trace.times, trace.values[:, trace.signals.index(name)])
        for name in ("load1", "mem_used", "cpu_busy")
    )
    return np.column_stack([load, TOTAL * (0.5 - (used - used.mean()) / 5), 1 - busy])


def leaks(values: np.ndarray, options: argparse.Namespace, random: np.random.Generator) -> Iterator[Leak]:
    """Each leak runs in its own copy of an engine that has learned the trace up to its start."""
    plain = shape_for(options.interval, len(SIGNALS))
    engine = Engine(plain if options.unnamed else of_one_host(plain, list(SIGNALS)), ["auto"])
    engine.ceiling[FREE:] = TOTAL, 1
    hour = round(HOUR / options.interval)
    target, look, learned = engine.shape.horizons.index(hour), round(options.minutes * hour / 60), 0
    starts = random.integers(3 * 24 * hour, min(options.days * 24 * hour, len(values) - look - hour), options.starts)
    for start in np.sort(starts):
        for _ in engine.replay(np.arange(learned, start), values[learned:start]):
            pass
        learned = start
        for name, shape in SHAPES.items():
            rows = values[start : start + look + hour + 1].copy()
            lost = TOTAL * random.uniform(*options.rates) / 100 * shape(np.arange(len(rows)) / hour, random)
            rows[:, FREE] = (rows[:, FREE] - lost).clip(0)
            *_, last = engine.copy().replay(start + np.arange(look + 1), rows[: look + 1])
            forecast = (part[-1, FREE, target] for part in (last.shown, last.lower, last.upper))
            if rows[look, FREE] > 0:
                yield Leak(name, rows[look, FREE], rows[-1, FREE], *forecast)


def summary(chosen: list[Leak]) -> str:
    now, truth, forecast, lower, upper = np.array([leak[1:] for leak in chosen]).T
    foreseen, held = np.median((now - forecast) / (now - truth)), ((lower <= truth) & (truth <= upper)).mean()
    return f"{len(chosen)} | {foreseen:.0%} | {(forecast > now).sum()} | {held:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of traces")
    parser.add_argument("--interval", type=float, default=60, help="seconds between samples")
    parser.add_argument("--rates", type=float, nargs=2, default=(20, 35), help="percent of all memory, an hour")
    parser.add_argument("--minutes", type=float, default=60, help="from a leak's start to the forecast")
    parser.add_argument("--starts", type=int, default=40, help="on each host; every shape begins at each")
    parser.add_argument("--days", type=int, default=33, help="leaks begin from the fourth day to this one")
    parser.add_argument("--unnamed", action="store_true", help="hide which signal is free memory")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    hosts = {
        path.name: list(leaks(host_signals(path, options.interval), options, random))
        for path in trace_files([options.folder])
    }
    print("| Hosts | Leak | Leaks | Fall foreseen | Rises forecast | Covered |\n|---|---|--:|--:|--:|--:|")
    for first, half in enumerate(("Tuned on", "Held out")):
        every = [leak for host in list(hosts.values())[first::2] for leak in host]
        for name in SHAPES:
            print(f"| {half} | {name} | {summary([leak for leak in every if leak.shape == name])} |")
    for name, host in hosts.items():
        print(f"| {name} | All | {summary(host)} |")


if __name__ == "__main__":
    main()
