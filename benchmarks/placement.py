"""Replays a fleet's traces through the exporter's outlook: how good are its chances, and the hosts that it picks?

Each trace needs a `cpu_busy` column, as a share or in percent; `load1` and `mem_used` are used where present.
Hosts are lined up by their first midnight. Nothing is asked in the first week, or before --since.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from loadvane.backtest.files import read_traces
from loadvane.backtest.replay import Plan, engine_for, forecast_each
from loadvane.cli.output import print_table, warn
from loadvane.daemons.node.history import CPU, KEPT, MEMORY, UsageHistory
from loadvane.daemons.node.outlook import KEPT_FOR, Outlook, UsageForecast
from loadvane.forecast.live.block import Shape
from loadvane.forecast.paths.days import DAY, STEP
from loadvane.forecast.trace import Trace
from loadvane.host.signals import SIGNALS, Sample
from loadvane.placement.gauges import WindowGauges, supply_from
from loadvane.placement.ranking import rank
from loadvane.placement.room import CHANCES, GAUGED_CHANCES, WINDOWS, Node, Room, Supply

HOURS = (1, 4, 12)
NEEDS = (0.5, 0.3, 0.2, 0.1, 0.05, 0.01)  # each is the CPU that the host lacks in this share of its 5-minute steps
CAPACITY = 4  # when hosts are compared, each is a machine of this many times its mean load
WARM_UP = 7 * DAY
BATCH = 32


class Moment(NamedTuple):
    """What was known, and what came, as idle shares. The lists follow HOURS."""

    latest: float
    last_15m: float
    auto_1h: float
    asked: list[Supply]
    gauged: list[Supply]
    means: list[float]
    lowest: list[float]


class Host(NamedTuple):
    mean_busy: float
    needs: np.ndarray
    moments: dict[int, Moment]  # by the step since its first midnight


def as_node(trace: Trace) -> Trace:
    columns = dict(zip(trace.signals, trace.values.T, strict=True))
    busy = columns["cpu_busy"] / (100 if np.nanmax(columns["cpu_busy"]) > 1 else 1)
    used = columns.get("mem_used", 0 * busy)
    values = np.column_stack([columns.get("load1", busy), 1 - used / max(np.nanmax(used), 1), 1 - busy])
    return Trace(trace.name, ("load_avg", "free_mem", "cpu_idle"), trace.times, values, {"free_mem": 1})


def auto_forecasts(trace: Trace, cache: Path | None) -> tuple[Shape, np.ndarray]:
    """[sample, signal, target]"""
    engine = engine_for(trace, Plan(methods=("auto",)), trace.interval())
    if cache and (path := cache / f"{Path(trace.name).name}.npy").exists():
        return engine.shape, np.load(path)
    forecasts = np.concatenate([said.shown for _, said in forecast_each(engine, trace)])
    if cache:
        cache.mkdir(exist_ok=True)
        np.save(path, forecasts)
    return engine.shape, forecasts


def cpu_forecasts(usage: UsageHistory, steps: list[int]) -> Iterator[UsageForecast]:
    """The forecast that the node has at each step: it makes one every KEPT_FOR steps, or sooner after a real move."""

    def made_at(moments: list[int]) -> list[UsageForecast]:
        series = np.full((len(moments), KEPT), np.nan, np.float32)
        for row, past in zip(series, map(usage.before, moments), strict=True):
            row[-past.shape[1] :] = past[CPU]
        batch = UsageForecast.of(series)
        # Only the CPU is scored, so its forecast stands in for every signal's.
        thrice = [[row] * len(SIGNALS) for row in range(len(series))]
        return [batch.select(rows).corrected(series[rows]) for rows in thrice]

    for start in range(0, len(steps), BATCH):
        wanted, found = steps[start : start + BATCH], {}
        since = {step: step - number % KEPT_FOR for number, step in enumerate(wanted, start)}
        while waiting := [step for step in wanted if step not in found]:
            for step, forecast in zip(waiting, made_at([since[step] for step in waiting]), strict=True):
                while forecast and since[step] < step:
                    since[step] += 1
                    latest = np.full(len(SIGNALS), usage.before(since[step])[CPU, -1])
                    latest[MEMORY] = forecast.path[MEMORY, 0]  # a move of memory would bring a new forecast sooner
                    forecast = forecast.after(latest)
                if forecast:
                    found[step] = forecast
        yield from (found[step] for step in wanted)


def replay(trace: Trace, every: int, since: float, cache: Path | None) -> Host:
    (shape, auto), usage = auto_forecasts(trace, cache), UsageHistory.of(trace.times, trace.values, trace.interval())
    idle, first, moments = usage.means[:, CPU], (usage.steps[0] + 1) // DAY * DAY, {}
    ages = usage.steps[: -12 * max(HOURS)] - first
    rows = np.flatnonzero((ages >= WARM_UP) & (ages % every == 0) & (np.arange(len(ages)) >= since * len(idle)))
    steps = usage.steps[rows].tolist()
    for row, step, forecast in zip(rows, steps, cpu_forecasts(usage, steps), strict=True):
        now = trace.times.searchsorted(step * STEP, "right") - 1
        if np.isnan(auto[now]).any():
            continue
        outlook = Outlook(forecast, shape, auto[now], Sample(cpus=1, total_mem=1, free_mem=trace.values[now, 1]))
        expected, _, bounds = (part[CPU] for part in outlook.over(np.array(WINDOWS)))
        gauges = np.column_stack([expected, *(bounds[:, CHANCES.index(chance)] for chance in GAUGED_CHANCES)])
        windows = {seconds: WindowGauges(*figures) for seconds, figures in zip(WINDOWS, gauges.tolist(), strict=True)}
        moments[step - first] = Moment(
            trace.values[now, CPU],
            idle[row - 3 : row].mean(),
            auto[now, CPU, -1],
            [outlook.room(hours * 3600, 1).cpu for hours in HOURS],
            [supply_from(windows, outlook.expected[CPU, :3].mean(), 1, hours * 3600) for hours in HOURS],
            [idle[row : row + 12 * hours].mean() for hours in HOURS],
            [idle[row : row + 12 * hours].min() for hours in HOURS],
        )
    return Host(1 - idle.mean(), np.quantile(idle, NEEDS) - 1e-6, moments)


def regrets(hosts: list[Host], span: int) -> list[object]:
    """In units of a host's mean load."""
    random, lost = Random(0), []
    memory = Supply(total=1, expected=1)
    for step in sorted(set.intersection(*(set(host.moments) for host in hosts))):
        moments = [host.moments[step] for host in hosts]
        idle = [(m.means[span], m.asked[span].expected, m.latest, m.last_15m, m.auto_1h) for m in moments]
        came, ours, *others = (1 - np.array(idle).T) / [host.mean_busy for host in hosts]
        rooms = [
            Room(duration=1, covered=1, speed=1, cpu=Supply(total=CAPACITY, expected=CAPACITY - load), memory=memory)
            for load in ours
        ]
        chosen = rank([Node(str(index), "", room) for index, room in enumerate(rooms)], 0, 0, 1, random).choices[0]
        # A peer that sees a tie gets the mean of the tied hosts.
        lost.append([came[int(chosen.name)], *(came[loads == loads.min()].mean() for loads in others)] - came.min())
    ours, *others = np.mean(lost, axis=0)
    return [f"{ours:.4f}", *(f"{ours / other:.2f}" for other in others)]


def chances(hosts: list[Host], span: int, source: str) -> list[object]:
    """The base rate is each host's own for that need and span, known in hindsight."""
    rows = []
    for host in hosts:
        moments = host.moments.values()
        came = np.array([moment.lowest[span] >= host.needs for moment in moments])
        said = [[getattr(moment, source)[span].chance(need) for need in host.needs] for moment in moments]
        as_now = [moment.latest >= host.needs for moment in moments]
        rows.append(np.reshape(np.broadcast_arrays(came, said, as_now, came.mean(axis=0)), (4, -1)))
    came, *forecasts = np.concatenate(rows, axis=1, dtype=float)
    ours, as_now, base_rate = (np.square(forecast - came).mean() for forecast in forecasts)
    held = [came[np.abs(forecasts[0] - chance) <= 0.05].mean() for chance in (0.5, 0.9)]
    return [f"{ours:.4f}", f"{ours / as_now:.2f}", f"{ours / base_rate:.2f}", *(f"{share:.1%}" for share in held)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one trace for each host")
    parser.add_argument("--every", type=int, default=3, help="5-minute steps between questions")
    parser.add_argument("--since", type=float, default=0, help="ask only after this share of each trace")
    parser.add_argument("--cache", type=Path, help="keep the engine's forecasts in this folder, for another run")
    options = parser.parse_args()
    traces = [trace for path in sorted(options.folder.glob("*.csv*")) for trace in read_traces(path, warn)]
    hosts = [replay(as_node(trace), options.every, options.since, options.cache) for trace in traces]

    print("Regret of the chosen host, and its ratio to that of choosing by:")
    print_table(
        ["Job", "Regret", "the latest value", "the last 15m", "auto's next 1h"],
        [[f"{HOURS[span]}h", *regrets(hosts, span)] for span in (0, 1)],
    )
    print("\nBrier score of the chance of room, its ratio to two baselines, and how often answers came true:")
    print_table(
        ["From", "Span", "Brier", "as it is now", "base rate", "near 50%", "near 90%"],
        [
            [source, f"{hours}h", *chances(hosts, span, source)]
            for source in ("asked", "gauged")
            for span, hours in enumerate(HOURS)
        ],
    )


if __name__ == "__main__":
    main()
