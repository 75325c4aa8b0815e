"""Jobs of real and simulated sites as the model's inputs, computed once for all steps of the fit."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from loadvane.common.units import DAY
from loadvane.jobs.estimator.features import ModelInputs, NeighbourFeatures
from loadvane.jobs.estimator.learning import TrainingBatch, mask_details, sample_examples, training_batch
from loadvane.jobs.estimator.neighbours import fetch_neighbours, index_keys
from loadvane.jobs.estimator.runs import CPU, MEMORY, RUN_TIME, Array, as_runs, in_order_of_ending, needed
from loadvane.jobs.estimator.store import MemoryRunStore
from loadvane.jobs.formats import read_logs
from loadvane.jobs.record import Job
from loadvane.jobs.settings import EstimateSettings
from training.job_prior.simulated_sites import simulated_site

EXAMPLES_PER_SITE = 30_000
SIMULATED_SITES, SIMULATED_JOBS, SIMULATED_EXAMPLES = 450, 240, 96
_AT_ONCE = 256


class Examples:
    """Of one resource. Features are kept in half precision, which PyTorch converts far faster than numpy."""

    def __init__(self, batches: Sequence[TrainingBatch]) -> None:
        rows = [(*batch.inputs, *batch[1:]) for batch in batches]
        self._columns = [torch.cat(list(map(torch.as_tensor, column))) for column in zip(*rows, strict=True)]

    def __len__(self) -> int:
        return len(self._columns[0])

    def take(self, picks: Array) -> list[torch.Tensor]:
        return [column.index_select(0, torch.from_numpy(picks)) for column in self._columns]


Site = dict[int, Examples]  # by resource


def joined(parts: Sequence[list[torch.Tensor]]) -> TrainingBatch:
    """One batch, of what `take` gave for several sites."""
    columns = (torch.cat(column) for column in zip(*parts, strict=True))
    *inputs, actual, importance, usual = (
        (column.float() if column.is_floating_point() else column).numpy() for column in columns
    )
    return TrainingBatch(ModelInputs(*inputs), actual, importance, usual)


def logs_by_site(folder: Path) -> dict[str, list[Path]]:
    """The archive starts a log's name with its site, as in `LANL-CM5-1994`."""
    sites: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*.swf*")):
        sites.setdefault(re.split(r"[-.]", path.name)[0], []).append(path)
    return sites


def real_site(logs: Sequence[Path], count: int = EXAMPLES_PER_SITE) -> Site:
    """Each log as it is, and as sites that record less would have written it."""
    batches: list[tuple[int, TrainingBatch]] = []
    for log in logs:
        runs = _runs(read_logs([log]))
        without_limits, without_names = runs.copy(), runs.copy()
        without_limits["requested"][:, [RUN_TIME, MEMORY]] = np.nan
        for name in "application", "family":
            without_names[name] = runs["user"]
        without_names["stem"] = without_names["queue"] = without_names["group"] = 0
        for version, share in (runs, 0.6), (without_limits, 0.25), (without_names, 0.15):
            batches += _batches(version, min(round(count * share / len(logs)), 2 * len(runs)))
    return _by_resource(batches)


def simulated_sites(count: int = SIMULATED_SITES) -> Site:
    logs = (_runs(simulated_site(seed, SIMULATED_JOBS)) for seed in range(count))
    return _by_resource([batch for runs in logs for batch in _batches(runs, SIMULATED_EXAMPLES)])


def _runs(log: Iterable[Job]) -> Array:
    return as_runs(in_order_of_ending(log), EstimateSettings(), 1, 0)


def _by_resource(batches: list[tuple[int, TrainingBatch]]) -> Site:
    resources = sorted({resource for resource, _ in batches})
    return {wanted: Examples([batch for resource, batch in batches if resource == wanted]) for wanted in resources}


def _batches(runs: Array, count: int) -> Iterator[tuple[int, TrainingBatch]]:
    """Sampled jobs, each with the neighbours that it had at its submission."""
    store, rng, usual = MemoryRunStore(), np.random.default_rng(count), _usual_needs(runs)
    store.add(runs, index_keys(runs))
    jobs, importance = sample_examples(runs, count)
    jobs[::5] = mask_details(jobs[::5])
    for start in range(0, len(jobs), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        asked, past = jobs[part].copy(), fetch_neighbours(store, jobs[part])
        # A new site may be in any time zone, so the hour in UTC is left for it to learn.
        zones = rng.uniform(0, DAY, len(asked))
        for name in "submit", "end":
            asked[name] += zones
            past[name] += zones[:, None]
        features = NeighbourFeatures(asked, past)
        for resource, need in usual.items():
            if batch := training_batch(features, resource, importance[part], need):
                halved = torch.from_numpy(batch.inputs.features).half().numpy()
                yield resource, batch._replace(inputs=batch.inputs._replace(features=halved))


def _usual_needs(runs: Array) -> dict[int, float]:
    """The mean need of each resource that the log really measures. Some copy the request where they have no figure."""
    usual = {}
    for resource in RUN_TIME, MEMORY, CPU:
        shown = ~np.isnan(needs := needed(runs, resource))
        if shown.any() and not copies_requests(needs[shown], runs["requested"][shown, resource]):
            usual[resource] = float(needs[shown].mean())
    return usual


def copies_requests(used: Array, requested: Array) -> bool:
    return bool(np.mean(used == requested) >= 0.5)
