"""Whether chances hold on real series: limits, the tails of single steps, jumps, and made-up leaks.

Needs the folder of public data, with series/ and traces/smd/.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from loadvane.common.units import DAY, HOUR, WEEK
from loadvane.forecast.paths import Limit, forecast_paths, forecast_with_peaks

QUANTILES = (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)
CHANCES = (0.1, 0.5, 0.9)
DAYS = (1, 2, 4, 7)
WITH_MEMORY = ("borg-5m", "hosts-5m", "vms-5m")


def read(path: Path) -> tuple[pd.DataFrame, int, int]:
    """The table, its step, and the length of its typical series."""
    table = pd.read_csv(path, index_col="timestamp")
    return table, int(table.index[1] - table.index[0]), int(table.count().median())


def outcomes(values: np.ndarray, step: int, known: int, steps: int) -> Iterator[dict]:
    """A limit is put where the forecast gives it each chance. One that the series is already at is no trial.

    Nor is a limit at 0: forecasts are cut off there, so its chance may be any higher one.
    """
    whole = values[np.isfinite(values[:, known - 1 : known + steps]).all(axis=1)]
    said = forecast_with_peaks(whole[:, :known], step, steps, QUANTILES)
    latest, truth = whole[:, known - 1], whole[:, known : known + steps]
    for chance in CHANCES:
        high = said.highest[:, -1, QUANTILES.index(round(1 - chance, 1))]
        low = said.lowest[:, -1, QUANTILES.index(chance)]
        for kind, reached in (
            ("above", (truth.max(axis=1) >= high)[latest < high]),
            ("below", (truth.min(axis=1) <= low)[(latest > low) & (low != 0)]),
        ):
            yield {"kind": kind, "chance": chance, "hits": reached.sum(), "trials": reached.size}
    for quantile, path_of in zip(QUANTILES, np.moveaxis(said.paths, -1, 0), strict=True):
        hits = (truth < path_of).sum() + quantile * (truth == path_of).sum()
        yield {"kind": "step", "chance": quantile, "hits": hits, "trials": truth.size}
    low, high = (said.paths[..., QUANTILES.index(quantile)] for quantile in (0.1, 0.9))
    held = ((low <= truth) & (truth <= high))[:, steps // 2 :][(low < high)[:, steps // 2 :]]
    yield {"kind": "band", "chance": 0.8, "hits": held.sum(), "trials": held.size}


def trials(path: Path) -> Iterator[dict]:
    """From five origins in the file's last quarter."""
    table, step, rows = read(path)
    for steps in (12, 48, 168 if step == HOUR else 288):
        for known in np.linspace(len(table) - rows // 4, len(table) - steps, 5).astype(int):
            for row in outcomes(table.to_numpy().T, step, known, steps):
                yield row | {"set": path.name.partition(".")[0], "steps": steps}


def far_trials(path: Path) -> Iterator[dict]:
    """From six origins in the file's second half, since its last quarter holds only one week."""
    table, step, rows = read(path)
    for days in DAYS:
        if (steps := days * DAY // step) <= rows // 3 and step >= 300:
            for known in np.linspace(len(table) - rows // 2, len(table) - steps, 6).astype(int):
                for row in outcomes(table.to_numpy().T, step, known, steps):
                    yield row | {"set": path.name.partition(".")[0], "days": days}


def jumps(path: Path) -> Iterator[dict]:
    """Memory jumps by 0.3, 1 or 3 times its maximum. The limit is as far again above the new maximum."""
    table, step, _ = read(path)
    used = table.filter(like="memory").ffill().to_numpy().T
    used = used[used[:, -1] > 0]
    for merged, steps in ((1, DAY // step), (HOUR // step, WEEK // HOUR)):
        usual = used[:, used.shape[1] % merged :].reshape(len(used), -1, merged).max(axis=2)
        size = np.nanmax(usual, axis=1) * np.resize([0.3, 1, 3], len(usual))
        for age in (0, 1, 2, 3, 4, 6, 12):
            history = usual + size[:, None] * (np.arange(usual.shape[1])[::-1] < age)
            top = np.nanmax(history, axis=1)
            said = forecast_with_peaks(history, step * merged, steps, [0.5], Limit(top + size, True, (0.1, 0.5)))
            for peak, (early, likely) in zip(said.highest[:, -1, 0] / top, said.seconds_to_limit, strict=True):
                chances = {"10%": early is not None, "50%": likely is not None}
                yield {"step": step * merged, "age": age, "peak over maximum": peak} | chances


def real_jumps(path: Path) -> Iterator[dict]:
    """A real jump is a rise to the week's highest value, of four times the largest of the 64 changes before it."""
    table, step, _ = read(path)
    changes, steps = table.diff(), DAY // step
    record = table > table.rolling(WEEK // step, min_periods=72).max().shift()
    found = record & (changes > 4 * changes.abs().rolling(64).max().shift())
    for row, column in np.argwhere(found.to_numpy()[: -steps - 6]):
        values, size = table.iloc[:, column].to_numpy(), changes.iat[row, column]
        for age in (1, 3, 6) if np.isfinite(values[row : row + 6 + steps]).all() else ():
            known, top = row + age, values[row : row + age].max()
            said = forecast_with_peaks(values[None, :known], step, steps, (0.5, 0.9)).highest[0, -1]
            peak = values[known : known + steps].max()
            loss = np.log1p(np.maximum(0.9 * (peak - said[1]), 0.1 * (said[1] - peak)) / size)
            outcome = {"as far again": peak > top + size, "forecast at 50%": said[0] > top + size}
            yield {"age": age, **outcome, "over the 0.9 quantile": peak > said[1], "its loss": loss}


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


def print_shares(table: pd.DataFrame, by: list[str]) -> None:
    sums = table.groupby([*by, "kind", "chance"])[["hits", "trials"]].sum()
    shares = (100 * sums.hits / sums.trials).unstack(["kind", "chance"])
    means = shares.groupby(by[0]).mean() if by[1:] else shares.mean().to_frame("mean").T
    print(shares.round(2).to_string(), means.round(2).to_string(), sep="\n", end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sets = sorted(data.glob("series/*.csv.gz"))
    table = pd.DataFrame([row for path in sets for row in trials(path)])
    of_limits = table.kind.isin(["above", "below"])
    for rows, by in ((of_limits, "set"), (of_limits, "steps"), (table.kind == "step", "set")):
        print_shares(table[rows], [by])
    table = pd.DataFrame([row for path in sets for row in far_trials(path)])
    print_shares(table[table.kind != "step"], ["days", "set"])
    table = pd.DataFrame([row for name in WITH_MEMORY for row in jumps(data / "series" / f"{name}.csv.gz")])
    summary = {"peak over maximum": ["count", "median", "max"], "10%": "mean", "50%": "mean"}
    print(table.groupby(["step", "age"]).agg(summary).round(2).to_string(), end="\n\n")
    table = pd.DataFrame([row for path in sets if "5m" in path.name for row in real_jumps(path)])
    print(table.groupby("age").mean().assign(count=table.age.value_counts()).round(3).to_string(), end="\n\n")
    hosts = sorted(data.glob("traces/smd/*.csv.gz"))
    table = pd.DataFrame([row for path in hosts for merged in (1, 5) for row in leaks(path, merged)])
    summary = {"foreseen": ["count", "median", "min"], "rise": "sum", "held": "mean"}
    print(table.groupby("step").agg(summary).round(2).to_string())


if __name__ == "__main__":
    main()
