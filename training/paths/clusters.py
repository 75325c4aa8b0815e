"""Series made from job logs. They are the only real ones that run for months, with true weekends and holidays."""

from pathlib import Path

import numpy as np
import pandas as pd

STEP = 900
_SWF = {1: "submit", 2: "wait", 3: "run", 4: "cores", 11: "user"}


def cluster_series(path: Path) -> pd.DataFrame:
    """Jobs submitted, waiting and running, cores in use and active users, for all users and for parts of them."""
    jobs = pd.read_csv(path, sep=r"\s+", comment=";", header=None, usecols=list(_SWF)).rename(columns=_SWF)
    jobs = jobs[(jobs.run > 0) & (jobs.cores > 0)]
    jobs = jobs.assign(start=jobs.submit + jobs.wait.clip(lower=0))
    edges = np.arange(jobs.submit.min(), jobs.submit.max(), STEP)
    columns = {}
    for parts in (1, 3):
        for part, some in jobs.groupby(jobs.user % parts):
            active = some.assign(step=(some.submit - edges[0]) // STEP).groupby("step").user.nunique()
            found = {
                "submitted": np.histogram(some.submit, edges)[0],
                "active users": active.reindex(range(len(edges) - 1), fill_value=0).to_numpy(),
                "waiting": _mean_level(some.submit, some.start, np.ones(len(some)), edges),
                "running": _mean_level(some.start, some.start + some.run, np.ones(len(some)), edges),
                "cores": _mean_level(some.start, some.start + some.run, some.cores.to_numpy(), edges),
            }
            columns |= {f"{name}, part {part} of {parts}": values for name, values in found.items()}
    return pd.DataFrame(columns, index=edges[1:])


def _mean_level(starts: pd.Series, ends: pd.Series, sizes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean, between edges, of the summed sizes of the intervals that are open."""
    changes = pd.Series(np.concatenate([sizes, -sizes]), np.concatenate([starts, ends])).sort_index()
    area = np.concatenate([[0], (changes.cumsum().to_numpy()[:-1] * np.diff(changes.index)).cumsum()])
    return (np.diff(np.interp(edges, changes.index, area)) / STEP).round(4)
