"""The memory alert beside predict_linear, on real traces with and without injected leaks.

The exporter's engine makes the forecasts, and a real Prometheus evaluates the rule as it stands in rules/alerts.yml.
Needs prometheus and promtool, and Server Machine Dataset traces with the columns load1, mem_used and cpu_busy.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.backtest.files import read_traces
from loadvane.cli.output import print_table
from loadvane.common.units import parse_duration
from loadvane.demo.prometheus import DemoPrometheus, expand_rules, read_rules
from loadvane.forecast.live.engine import Engine
from loadvane.forecast.live.targets import of_one_host, shape_for
from loadvane.host.signals import SIGNALS
from loadvane.prometheus.client import Prometheus as Client
from loadvane.prometheus.settings import PrometheusSettings

STEP, TOTAL = 60, 64 << 30
HOUR, DAY = 60, 24 * 60  # in samples
RATES = (5, 10, 20, 30, 40, 50)  # percent of all memory, an hour
NOTICE = 15  # minutes
LOOK_BACK = 7 * HOUR  # more than any rule's
FREE = 1  # the signal's column
EPOCH = 1_500_000_000


class Alert(NamedTuple):
    expression: str
    held: int = 0  # minutes: `for`
    kept: int = 0  # `keep_firing_for`


class Case(NamedTuple):
    """A leak begins at LOOK_BACK, and its last row is the first with no memory left."""

    rate: int  # 0 for a whole trace with no leak
    rows: np.ndarray  # free memory, its forecast for 15 minutes, and the seconds learned


def alerts() -> dict[str, Alert]:
    [rule] = (rule for rule in read_rules("alerts.yml") if rule["alert"] == "LoadvaneMemoryRunningOut")
    held, kept = (int(parse_duration(rule[key])) // STEP if key in rule else 0 for key in ("for", "keep_firing_for"))
    line = "predict_linear(free_mem[1h], 3600) < 0"
    return {
        "loadvane": Alert(expand_rules(rule["expr"]), held, kept),
        "predict_linear": Alert(line, 5),
        "predict_linear, kept firing as long": Alert(line, 5, kept),
        "under 14% free": Alert("free_mem / loadvane_memory_total_bytes < 0.14", 5, kept),
    }


def cases(path: Path, peak: float, leaks: int, random: np.random.Generator) -> Iterator[Case]:
    [trace] = read_traces(path, print)
    load, used, busy = (trace.values[:, trace.signals.index(name)] for name in ("load1", "mem_used", "cpu_busy"))
    values = np.column_stack([load, TOTAL * (1 - peak * used / used.max()), 1 - busy])
    engine = Engine(of_one_host(shape_for(STEP, len(SIGNALS)), list(SIGNALS)), ["auto"])
    engine.ceiling[FREE:] = TOTAL, 1
    starts = np.sort(random.choice(np.arange(DAY, len(values) - DAY), leaks * len(RATES), replace=False))
    clean = np.empty((0, 3))
    for start, rate in zip(starts, random.permutation(RATES * leaks), strict=True):
        clean = np.vstack([clean, published(engine, values, len(clean), start)])
        leaking = values.copy()
        lost = np.arange(len(values) - start) * TOTAL * rate / 100 / HOUR
        leaking[start:, FREE] = (values[start:, FREE] - lost).clip(0)
        end = start + np.argmax(leaking[start:, FREE] == 0) + 1
        yield Case(int(rate), np.vstack([clean[-LOOK_BACK:], published(engine.copy(), leaking, start, end)]))
    yield Case(0, np.vstack([clean, published(engine, values, len(clean), len(values))]))


def published(engine: Engine, values: np.ndarray, start: int, stop: int) -> np.ndarray:
    slots, horizon = np.arange(start, stop), engine.shape.horizons.index(15)
    forecasts = np.concatenate([part.shown[:, FREE, horizon] for part in engine.replay(slots, values[start:stop])])
    return np.column_stack([values[start:stop, FREE], forecasts, slots * STEP])


def history(every: list[Case]) -> Iterator[str]:
    for number, case in enumerate(every):
        host = f'instance="{number}"'
        for row, (free, forecast, learned) in enumerate(case.rows.tolist()):
            time = EPOCH + row * STEP
            yield f"free_mem{{{host}}} {free:.0f} {time}\n"
            yield f'free_mem_predicted{{{host},horizon="15m"}} {forecast:.0f} {time}\n'
            if row % 4 == 0:  # Prometheus looks back five minutes
                yield f"loadvane_memory_total_bytes{{{host}}} {TOTAL} {time}\n"
                yield f'loadvane_learned_seconds{{{host},signal="free_mem"}} {learned} {time}\n'


def firing(client: Client, alert: Alert, every: list[Case]) -> Iterator[np.ndarray]:
    """For each case, whether the alert fires at each row. Rules are evaluated a second after each scrape."""
    longest = max(len(case.rows) for case in every)
    true = np.zeros((len(every), longest), bool)
    for series in client.range(alert.expression, EPOCH + 1, EPOCH + longest * STEP, STEP):
        true[int(series.labels["instance"]), ((series.times - EPOCH) // STEP).astype(int)] = True
    for case, row in zip(every, true, strict=True):
        held = trailing(row[: len(case.rows)], alert.held).all(axis=1)
        yield trailing(held, alert.kept).any(axis=1)


def trailing(flags: np.ndarray, minutes: int) -> np.ndarray:
    return sliding_window_view(np.pad(flags, (minutes, 0)), minutes + 1)


def score(fires: Iterator[np.ndarray], every: list[Case]) -> list[object]:
    caught, false = dict.fromkeys(RATES, 0), []
    for case, flags in zip(every, fires, strict=True):
        if case.rate:
            caught[case.rate] += bool(flags[LOOK_BACK:-NOTICE].any())
        else:
            false.append(int((np.diff(flags, prepend=0) == 1).sum()))
    return [sum(caught.values()), *caught.values(), sum(false), " ".join(map(str, false))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of traces")
    parser.add_argument("--peak", type=float, default=0.85, help="the share of memory in use at each trace's peak")
    parser.add_argument("--leaks", type=int, default=6, help="for each trace and rate")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--address", default="127.0.0.1:19882", help="for Prometheus")
    options = parser.parse_args()
    random, paths = np.random.default_rng(options.seed), sorted(options.folder.glob("*.csv*"))
    every = [case for path in paths for case in cases(path, options.peak, options.leaks, random)]
    with tempfile.TemporaryDirectory() as folder:
        prometheus = DemoPrometheus(Path(folder, "prometheus"), options.address)
        try:
            prometheus.backfill(history(every))
            prometheus.launch({})
            client = Client(PrometheusSettings(prometheus.url, timeout=120), print)
            rows = [[name, *score(firing(client, alert, every), every)] for name, alert in alerts().items()]
        finally:
            prometheus.stop()
    days = sum(len(case.rows) for case in every if not case.rate) / DAY
    print(f"{len(every) - len(paths)} leaks, and {days:.0f} host-days without, peaking at {options.peak:.0%} used")
    print_table(["alert", f"caught {NOTICE}m ahead", *(f"{rate}%/h" for rate in RATES), "false", "by trace"], rows)


if __name__ == "__main__":
    main()
