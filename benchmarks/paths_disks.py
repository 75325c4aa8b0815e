"""The alert "full within a day" beside the node mixin's predict_linear rule, on made-up disks.

The disks come from this file's own generator and seed. They are of the same family as some that the weights were
trained on, so this shows that the forecaster knows these patterns, not how real disks behave.
"""

import argparse

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from loadvane.forecast.paths import Limit, seconds_to_limit

STEP = 300
HOUR, DAY = 12, 288  # in samples
KNOWN, WATCHED, AFTER = 14 * DAY, 7 * DAY, 2 * DAY
KINDS = ("steady", "office hours", "rotation", "nightly dump", "collector", "copies")
CHANCES = (0.1, 0.5, 0.9)
NOTICE, TOO_EARLY = 12 * HOUR, 2 * DAY


def free_space(kind: str, random: np.random.Generator) -> np.ndarray:
    """In percent. Below 0, the disk would be full."""
    time = np.arange(KNOWN + WATCHED + AFTER)
    clock = time + random.integers(7 * DAY)
    hour, weekday = clock % DAY / HOUR, clock // DAY % 7

    def written(per_day, when=1.0):
        rate = when * random.gamma(2, size=len(time)) * random.lognormal(0, 0.15, 40)[clock // DAY]
        return np.cumsum(rate / rate.mean()) * per_day / DAY

    grows = random.random() < 0.5 or kind in ("steady", "office hours")
    busy = np.where((hour >= 9) & (hour < 18) & (weekday < 5), 1, 0.05) if kind == "office hours" else 1.0
    used = written(random.uniform(0.5, 3.5) if grows else 0.02, busy)
    if kind == "rotation":
        logs, every = written(random.uniform(3, 20)), random.choice([DAY, DAY, DAY, 3 * DAY])
        used += logs - logs[np.maximum(time - clock % every, 0)]
    elif kind == "nightly dump":
        sizes = random.uniform(5, 25) * random.lognormal(0, 0.05, 40)[clock // DAY]
        used += sizes * np.clip((hour - 1) / random.uniform(0.5, 2), 0, 1) * (hour < random.uniform(4, 9))
    elif kind == "collector":
        used += written(random.uniform(8, 50)) % random.uniform(5, 20)
    elif kind == "copies":
        for start in random.integers(len(time), size=random.poisson(4)):
            copy = random.uniform(3, 15) * np.clip((time - start) / random.uniform(3, 3 * HOUR), 0, 1)
            used += copy * (time < start + random.choice([random.uniform(4 * HOUR, 2 * DAY), np.inf]))
    return used[:KNOWN].max() - used + random.uniform(2, 25) + random.normal(0, 0.01, len(time))


def mixin_alerts(free: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """NodeFilesystemSpaceFillingUp: under 40% free and predict_linear(free[6h], 24h) < 0, for 1h."""
    time = np.arange(1 - 6 * HOUR, 1)
    weights = 1 / len(time) + (time - time.mean()) / time.var() / len(time) * (DAY - time.mean())
    true = np.zeros(free.shape, bool)
    true[:, len(time) - 1 :] = sliding_window_view(free, len(time), axis=1) @ weights < 0
    true &= free < 40
    return sliding_window_view(true, HOUR + 1, axis=1).all(axis=-1)[:, origins - HOUR]


def paths_alerts(free: np.ndarray, origins: np.ndarray, full: np.ndarray) -> np.ndarray:
    """[chance, disk, origin]: full within a day, at this hour and the one before."""
    true = np.zeros((len(CHANCES), len(free), len(origins) + 1), bool)
    for index, origin in enumerate([origins[0] - HOUR, *origins]):
        alive = full > origin
        times = seconds_to_limit(free[alive, : origin + 1], STEP, DAY, Limit(0, above=False, chances=CHANCES))
        true[:, alive, index] = np.isfinite(np.array(times, float).reshape(-1, len(CHANCES))).T
    return true[..., 1:] & true[..., :-1]


def outcomes(firing: np.ndarray, origins: np.ndarray, full: np.ndarray) -> dict[str, np.ndarray]:
    left = full[:, None] - origins
    begins = np.diff(firing.astype(int), prepend=0) > 0
    return {
        "warned": (firing & (left >= NOTICE) & (left <= TOO_EARLY)).any(axis=1) & fills_in_view(origins, full),
        "false": (begins & (left > TOO_EARLY)).sum(axis=1),
    }


def fills_in_view(origins: np.ndarray, full: np.ndarray) -> np.ndarray:
    return (full >= origins[0] + DAY) & (full <= origins[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disks", type=int, default=40, help="of each kind")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    random, kinds = np.random.default_rng(args.seed), np.repeat(KINDS, args.disks)
    free = np.array([free_space(kind, random) for kind in kinds])
    full = np.where((free <= 0).any(axis=1), (free <= 0).argmax(axis=1), np.inf)
    origins = np.arange(KNOWN, KNOWN + WATCHED, HOUR)

    rules = {"predict_linear": mixin_alerts(free, origins)}
    rules |= dict(zip(CHANCES, paths_alerts(free, origins, full), strict=True))
    columns = {("disks", "filled"): fills_in_view(origins, full)}
    for rule, firing in rules.items():
        columns |= {(rule, name): counts for name, counts in outcomes(firing, origins, full).items()}
    table = pd.DataFrame(columns).groupby(kinds).sum()
    table.loc["all"] = table.sum()
    print(table.to_string())


if __name__ == "__main__":
    main()
