"""What replaying the alerts on made-up disks costs, and how its pages differ from those of a forecast at every step."""

import argparse
import time

import numpy as np

from loadvane.daemons.forecaster.alert_replay import replay_preset
from loadvane.daemons.forecaster.forecasts import DAY_STEPS, STEP
from loadvane.daemons.forecaster.history import LENGTH
from loadvane.prometheus.client import Series


def disks(count: int, days: int, least_used: float, most_used: float) -> list[Series]:
    """Each grows unevenly, and half have logs that are rotated daily. The shares in use are those at the end."""
    random, steps = np.random.default_rng(2027), np.arange(LENGTH + days * DAY_STEPS)
    found = []
    for number in range(count):
        growth = np.cumsum(random.gamma(0.2, 5, len(steps))) * random.uniform(0, 0.02) / DAY_STEPS
        logs = (steps + random.integers(DAY_STEPS)) % DAY_STEPS / DAY_STEPS * random.uniform(0.03, 0.15) * (number % 2)
        used = growth - growth[-1] + logs - logs.max() + random.uniform(least_used, most_used)
        found.append(Series({"mountpoint": f"/{number}"}, steps * float(STEP), used.clip(0, 1)))
    return found


def report(found: list[Series], days: int, kind: str, every_step: bool = False) -> dict[tuple[str, str], float]:
    """Prints a row, and returns the time of each of our rules' first page for each disk."""
    began = time.process_time()
    rules = replay_preset("filesystems", found, lambda _: None, every_step).result.rules
    seconds = time.process_time() - began
    ours = [(rule.alert, page) for rule in rules if rule.source == "loadvane" for page in rule.pages]
    true = sum(page.outcome == "true" for _, page in ours)
    forecasts = "At every step" if every_step else "As `backtest`"
    print(f"| {len(found)}, {kind} | {days} | {forecasts} | {seconds:.0f} s | {len(ours)} | {true} |", flush=True)
    return {(alert, page.series): page.time for alert, page in reversed(ours)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disks", type=int, default=200)
    count = parser.parse_args().disks
    print("| Disks | Days | Forecasts | CPU, without fetching | Our pages | True |\n|---|--:|---|--:|--:|--:|")
    report(disks(count, 14, 0.1, 0.95), 14, "10% to 95% used")
    full = disks(8, 2, 0.99, 1.02)
    quick, exact = (report(full, 2, "nearly full", every_step) for every_step in (False, True))
    delays = [quick[key] - exact[key] for key in quick.keys() & exact.keys()]
    print(f"\nOf {len(exact)} first pages, {len(delays)} were found, at most {max(delays) / 60:.0f} minutes later.")


if __name__ == "__main__":
    main()
