"""Whether chances hold on real series: limits, the tails of single steps, and leaks laid over real hosts.

Needs the folder of public data, with series/ and traces/smd/. All origins lie in a file's last quarter.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from loadvane.forecast.paths import forecast_paths, forecast_with_peaks

QUANTILES = (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)
CHANCES = (0.1, 0.5, 0.9)


def trials(path: Path) -> Iterator[dict]:
    """A limit is put where the forecast gives it each chance. One that the series is already at is no trial."""
    table = pd.read_csv(path, index_col="timestamp")
    step, values = int(table.index[1] - table.index[0]), table.to_numpy().T
    rows = int(table.count().median())
    for steps in (12, 48, 168 if step == 3600 else 288):
        for known in np.linspace(len(table) - rows // 4, len(table) - steps, 5).astype(int):
            whole = values[np.isfinite(values[:, known - 1 : known + steps]).all(axis=1)]
            said = forecast_with_peaks(whole[:, :known], step, steps, QUANTILES)
            latest, truth = whole[:, known - 1], whole[:, known : known + steps]
            common = {"set": path.name.partition(".")[0], "steps": steps}
            for chance in CHANCES:
                high = said.highest[:, -1, QUANTILES.index(round(1 - chance, 1))]
                low = said.lowest[:, -1, QUANTILES.index(chance)]
                for kind, reached in (
                    ("above", (truth.max(axis=1) >= high)[latest < high]),
                    ("below", (truth.min(axis=1) <= low)[latest > low]),
                ):
                    yield common | {"kind": kind, "chance": chance, "hits": reached.sum(), "trials": reached.size}
            for quantile, path_of in zip(QUANTILES, np.moveaxis(said.paths, -1, 0), strict=True):
                hits = (truth < path_of).sum() + quantile * (truth == path_of).sum()
                yield common | {"kind": "step", "chance": quantile, "hits": hits, "trials": truth.size}


def leaks(path: Path, merged: int) -> Iterator[dict]:
    """Free memory is 50% less a fifth of the change in use. The forecast is for an hour ahead, an hour into a leak."""
    used = pd.read_csv(path).mem_used.to_numpy()
    for start in np.linspace(len(used) * 0.76, len(used) - 121, 5).astype(int):
        for rate in (20, 25, 30, 35):
            minutes = np.arange(start + 120) - start + 1
            free = np.maximum(50 - 20 * (used[: len(minutes)] - used[0]) - rate * minutes.clip(0) / 60, 0)
            history = free[: start + 60][::-merged][::-1]
            low, middle, high = forecast_paths(history[None], 60 * merged, 60 // merged, (0.1, 0.5, 0.9))[0, -1]
            if history[-1] > 0:
                foreseen = (history[-1] - middle) / (history[-1] - free[-1])
                yield {"step": 60 * merged, "foreseen": foreseen, "rise": foreseen < 0, "held": low <= free[-1] <= high}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    table = pd.DataFrame([row for path in sorted(data.glob("series/*.csv.gz")) for row in trials(path)])
    for rows, by in ((table.kind != "step", "set"), (table.kind != "step", "steps"), (table.kind == "step", "set")):
        sums = table[rows].groupby([by, "kind", "chance"])[["hits", "trials"]].sum()
        shares = (100 * sums.hits / sums.trials).unstack(["kind", "chance"])
        shares.loc["mean"] = shares.mean()
        print(shares.round(2).to_string(), end="\n\n")
    hosts = sorted(data.glob("traces/smd/*.csv.gz"))
    table = pd.DataFrame([row for path in hosts for merged in (1, 5) for row in leaks(path, merged)])
    summary = {"foreseen": ["count", "median", "min"], "rise": "sum", "held": "mean"}
    print(table.groupby("step").agg(summary).round(2).to_string())


if __name__ == "__main__":
    main()
