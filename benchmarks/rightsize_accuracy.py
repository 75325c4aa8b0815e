"""How often the advice of `loadvane rightsize` is exceeded on real workloads, and how large it is.

Advice is made once a day from the rows up to then, and scored on the week that follows (Borg: two days). For each set,
the constants are also chosen again without it: the fewest exceeded memory limits among those that are at most 1.1 times
the hindsight margin on every other set, and the CPU rate that is nearest to 5%.
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.weights import use_weights
from loadvane.backtest.files import read_traces
from loadvane.common.units import DAY
from loadvane.rightsize.backtest import krr_rule, vpa_rule
from loadvane.rightsize.containers import ContainerRecord
from loadvane.rightsize.demand import CALIBRATION, LEAST_MARGIN, Calibration, cpu_demands, memory_demands
from loadvane.rightsize.settings import RightsizeSettings
from loadvane.rightsize.usage import trace_usage

SETS = {"vms-5m": (7, 7), "borg-5m": (4, 2), "hosts-5m": (7, 7)}  # the days before the first advice, and those scored
# The Borg jobs and the hosts are too calm to say what a noisy series needs. These stand in for memory in the choice.
NOISY_SETS = {"aws-5m": (7, 7), "services-1h": (28, 7)}
MEMORY_GRID = [Calibration(*pair) for pair in itertools.product(range(8, 33, 4), (2, 3, 4, 4.5, 5, 6, 8))]
CPU_GRID = [Calibration(cpu_gain=gain / 10) for gain in range(11)]


class Trials(NamedTuple):
    records: list  # what was known
    memory: list  # the demands
    cpu: list
    next_peak: np.ndarray
    next_cpu: list


def trials(path: Path, first: int, ahead: int, history: float, every_column: bool = False) -> Trials:
    [trace] = read_traces(path, lambda _: None)
    if every_column:
        trace = replace(trace, signals=tuple(f"{name}.memory" for name in trace.signals))
    records, following = [], []
    start = max(trace.times[0] + first * DAY - trace.step, trace.times[-1] - 60 * DAY)
    for origin in np.arange(trace.times[-1] - ahead * DAY, start - 1, -DAY):
        before, after = trace.times <= origin, (origin < trace.times) & (trace.times <= origin + ahead * DAY)
        past, future = (replace(trace, times=trace.times[rows], values=trace.values[rows]) for rows in (before, after))
        for (name, known), (_, used) in zip(trace_usage(past, history), trace_usage(future, ahead * DAY), strict=True):
            enough = known.memory.span >= min(RightsizeSettings().min_history, history)
            if enough and known.memory.known.max() > 0 and used.memory.span:
                records.append(ContainerRecord(name, known))
                following.append(used)
    return Trials(
        records,
        memory_demands([record.usage.memory for record in records]),
        [] if every_column else cpu_demands([record.usage.cpu for record in records]),
        np.array([used.memory.known.max() for used in following]),
        [used.cpu.known for used in following],
    )


def memory_score(found: Trials, limits: list) -> tuple[float, float, float, float]:
    """The share exceeded, the fixed margin that is exceeded as rarely, and two ratios of the limits to its."""
    limits, peaks = np.array(limits), np.array([demand.peak for demand in found.memory])
    misses = int((found.next_peak > limits).sum())
    margin = max(np.sort(found.next_peak / peaks)[::-1][misses], LEAST_MARGIN)
    typical = np.exp(np.log(np.maximum(limits / peaks, 1e-9)).mean())
    return misses / len(limits), margin, limits.sum() / peaks.sum() / margin, typical / margin


def cpu_score(found: Trials, requests: list) -> float:
    over = sum((used > request).sum() for used, request in zip(found.next_cpu, requests, strict=True))
    return over / sum(map(len, found.next_cpu))


def limits_of(found: Trials, calibration: Calibration) -> list:
    return [demand.memory_limit(calibration) for demand in found.memory]


def requests_of(found: Trials, calibration: Calibration) -> list:
    return [demand.cpu_request(calibration) for demand in found.cpu]


def chosen(sets: list[Trials]) -> Calibration:
    def memory_loss(calibration: Calibration) -> tuple[float, float]:
        scores = np.array([memory_score(found, limits_of(found, calibration)) for found in sets])
        # The stand-ins' columns have unlike units, so their sum means nothing.
        sums = scores[[bool(found.cpu) for found in sets], 2]
        return max(sums.max(), scores[:, 3].max(), 1.1), scores[:, 0].mean()

    def cpu_loss(calibration: Calibration) -> float:
        return max(abs(cpu_score(found, requests_of(found, calibration)) - 0.05) for found in sets if found.cpu)

    return min(MEMORY_GRID, key=memory_loss)._replace(cpu_gain=min(CPU_GRID, key=cpu_loss).cpu_gain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with the series' files")
    parser.add_argument("--weights", type=Path, help="of the paths forecaster, in place of those that ship")
    parser.add_argument("--history", type=float, default=28, help="in days")
    options = parser.parse_args()
    if options.weights:
        use_weights(options.weights)
    found = {
        name: trials(options.folder / f"{name}.csv.gz", *days, options.history * DAY, name in NOISY_SETS)
        for name, days in (SETS | NOISY_SETS).items()
    }
    print(
        "| Set | Trials | Rule | Over the memory limit | Hindsight margin | Limits over its: sum, geometric mean ",
        end="",
    )
    print("| Time over the CPU request |\n|---|--:|---|--:|--:|--:|--:|")
    for name in SETS:
        own, without = found[name], chosen([others for other, others in found.items() if other != name])
        rules = {
            f"{title} ({', '.join(map(str, calibration))})": (
                limits_of(own, calibration),
                requests_of(own, calibration),
            )
            for title, calibration in (("Loadvane", CALIBRATION), ("Constants chosen without it", without))
        }
        for title, rule in ("KRR", krr_rule), ("VPA", vpa_rule):
            advice = list(map(rule, own.records))
            rules[title] = [one.memory_limit for one in advice], [one.cpu_request for one in advice]
        for title, (limits, requests) in rules.items():
            missed, margin, total, typical = memory_score(own, limits)
            figures = f"{missed:.1%} | {margin:.2f} | {total:.2f}, {typical:.2f} | {cpu_score(own, requests):.1%}"
            print(f"| `{name}` | {len(limits):,} | {title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
