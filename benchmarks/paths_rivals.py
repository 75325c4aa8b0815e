"""The paths forecaster beside Chronos-2, MSTL and Prophet, on series that its training never saw.

The shipped weights have seen two of the three sources, so --weights takes those of the recipe with
`--leave-out borg services`.

Needs chronos-forecasting, statsforecast and prophet, and the folder of public series. Run it with OMP_NUM_THREADS=1.
The rivals take minutes, so their forecasts are kept in --cache.
"""

import argparse
import logging
import resource
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.weights import use_weights
from loadvane.forecast.paths import forecast_paths

DECILES = np.arange(1, 10) / 10
TERMS = {"aws-5m": (48, 288), "borg-5m": (48, 288), "services-1h": (48, 168)}
PER_TERM = 30


class Case(NamedTuple):
    name: str
    step: int
    history: np.ndarray
    truth: np.ndarray

    def filled(self) -> np.ndarray:
        return pd.Series(self.history).ffill().to_numpy()

    def error_of_last_day(self) -> float:
        return np.nanmean(np.abs(self.truth - np.resize(self.filled()[-86400 // self.step :], len(self.truth))))


def cases(folder: Path) -> Iterator[Case]:
    random = np.random.default_rng(0)
    for name, terms in TERMS.items():
        table = pd.read_csv(folder / f"{name}.csv.gz", index_col="timestamp")
        step = int(table.index[1] - table.index[0])
        if name == "services-1h":  # one series is eight times as long as the rest
            table = table.loc[:, table.iloc[: len(table) * 3 // 4].count() == 0]
        for steps in terms:
            drawn = []
            for column in np.tile(random.permutation(table.columns), PER_TERM):
                values = table[column].loc[table[column].first_valid_index() :].to_numpy()
                known = random.integers(len(values) * 2 // 3, len(values) - steps + 1)
                case = Case(name, step, values[:known], values[known : known + steps])
                if np.isfinite(case.truth).any() and case.error_of_last_day() > 0:
                    drawn.append(case)
            yield from drawn[:PER_TERM]


def paths(case: Case) -> np.ndarray:
    return paths_in_a_batch([case])[0]


def paths_in_a_batch(batch: list[Case]) -> np.ndarray:
    longest = max(len(case.history) for case in batch)
    padded = [np.pad(case.history, (longest - len(case.history), 0), constant_values=np.nan) for case in batch]
    return forecast_paths(padded, batch[0].step, len(batch[0].truth), DECILES)


@cache
def chronos_pipeline():
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2")


def chronos(case: Case) -> np.ndarray:
    return chronos_in_a_batch([case])[0]


def chronos_in_a_batch(batch: list[Case]) -> np.ndarray:
    said, _ = chronos_pipeline().predict_quantiles(
        [case.history.astype(np.float32) for case in batch],
        prediction_length=len(batch[0].truth),
        quantile_levels=DECILES.tolist(),
    )
    return np.concatenate(said)


def mstl(case: Case) -> np.ndarray:
    from statsforecast.models import MSTL

    day = 86400 // case.step
    periods = [period for period in (3600 // case.step, day, 7 * day) if 1 < period < len(case.history) / 2]
    said = MSTL(season_length=periods).forecast(case.filled(), len(case.truth), level=[20, 40, 60, 80])
    keys = ("lo-80", "lo-60", "lo-40", "lo-20", "mean", "hi-20", "hi-40", "hi-60", "hi-80")
    return np.column_stack([said[key] for key in keys])


def prophet(case: Case) -> np.ndarray:
    from prophet import Prophet

    logging.getLogger("cmdstanpy").disabled = True
    known = len(case.history)
    times = pd.to_datetime(np.arange(known + len(case.truth)) * case.step, unit="s")
    model = Prophet().fit(pd.DataFrame({"ds": times[:known], "y": case.history}))
    return np.quantile(model.predictive_samples(pd.DataFrame({"ds": times[known:]}))["yhat"], DECILES, axis=1).T


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])  # Prophet fits in a child


def run(method: Callable, sample: list[Case]) -> dict[str, np.ndarray]:
    """One call for each forecast, or for each term's batch. Imports and the loading of weights are not timed."""
    batched = method in (paths_in_a_batch, chronos_in_a_batch)
    calls = [sample[start : start + PER_TERM] for start in range(0, len(sample), PER_TERM)] if batched else sample
    method(sample[:1] if batched else sample[0])
    started = cpu_seconds()
    said = np.concatenate([method(call).reshape(-1, len(DECILES)) for call in calls])
    return {"said": said, "cpu": np.array(cpu_seconds() - started)}


def scores(forecasts: np.ndarray, sample: list[Case]) -> Iterator[dict]:
    ends = np.cumsum([len(case.truth) for case in sample])
    for case, said in zip(sample, np.split(forecasts, ends[:-1]), strict=True):
        if case.filled().min() >= 0:  # every method gets the floor that paths have
            said = np.maximum(said, 0)
        misses = (case.truth[:, None] - said)[np.isfinite(case.truth)]
        loss = 2 * np.maximum(DECILES * misses, (DECILES - 1) * misses).mean()
        yield {
            "term": f"{case.name} {len(case.truth)}",
            "log_ratio": np.log(np.clip(loss / case.error_of_last_day(), 0.05, 5)),
            "covered": np.mean((misses[:, 0] >= 0) & (misses[:, -1] <= 0)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--weights", type=Path, required=True)
    args = parser.parse_args()
    use_weights(args.weights)
    args.cache.mkdir(exist_ok=True)
    sample, results = list(cases(args.series)), {}
    for rival in (chronos, chronos_in_a_batch, mstl, prophet):
        kept = args.cache / f"{rival.__name__}.npz"
        if not kept.exists():
            np.savez(kept, **run(rival, sample))
        results[rival.__name__] = np.load(kept)
    results |= {method.__name__: run(method, sample) for method in (paths, paths_in_a_batch)}

    tables = {name: pd.DataFrame(scores(result["said"], sample)) for name, result in results.items()}
    rows = {
        name: {
            **np.exp(table.groupby("term").log_ratio.mean()),
            "all": np.exp(table.log_ratio.mean()),
            "covered": table.covered.mean(),
            "CPU s": float(results[name]["cpu"]),
        }
        for name, table in tables.items()
    }
    print(pd.DataFrame(rows).round(3).to_string())
    gaps = tables["paths"].log_ratio - tables["chronos"].log_ratio
    low, middle, high = np.exp(gaps.mean() + np.array([-1.96, 0, 1.96]) * gaps.sem())
    theirs, ours = (min(rows[name]["CPU s"], rows[f"{name}_in_a_batch"]["CPU s"]) for name in ("chronos", "paths"))
    speed = theirs / ours
    print(
        f"{len(sample)} forecasts: {middle:.3f} ({low:.3f} to {high:.3f}) of Chronos-2's loss, 1/{speed:.0f} of its CPU"
    )


if __name__ == "__main__":
    main()
