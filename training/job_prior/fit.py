"""Fits the prior with PyTorch's optimiser, on the loss and gradient that sites use when they go on learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from loadvane.jobs.estimator.features import NeighbourFeatures
from loadvane.jobs.estimator.learning import loss_and_gradient, mask_details, sample_examples
from loadvane.jobs.estimator.model import INPUT_NAMES, WEIGHTS, named_weights
from loadvane.jobs.estimator.neighbours import find_neighbours, index_keys
from loadvane.jobs.estimator.runs import CPU, MEMORY, RUN_TIME, Array, as_runs, in_order_of_ending, needed
from loadvane.jobs.estimator.store import MemoryRunStore
from loadvane.jobs.record import Job
from loadvane.jobs.settings import EstimateSettings

BATCH, RATE, DECAY, WARM_UP_STEPS = 64, 6e-3, 0.03, 100
SIMULATED_SHARE = 0.25  # of the batches
RESOURCE_SHARES = {RUN_TIME: 1.0, MEMORY: 0.5, CPU: 0.1}
OWN_STEPS = {"memory": (MEMORY, 1 / 6), "cpu": (CPU, 1 / 15)}  # as a share of the steps that all take together


@dataclass
class Examples:
    """Jobs sampled from one log, each with the neighbours that it had at its submission."""

    store: MemoryRunStore
    jobs: Array
    neighbours: Array
    importance: Array
    usual: dict[int, float]  # the mean need of each resource that the log really measures

    @classmethod
    def of(cls, log: Sequence[Job], count: int, hide_limits: bool = False) -> "Examples":
        runs, usual = as_runs(in_order_of_ending(log), EstimateSettings(), 1, 0), {}
        for resource in RESOURCE_SHARES:
            needs = needed(runs, resource)
            shown = ~np.isnan(needs)
            # Some logs copy the request where they have no measurement.
            if shown.any() and np.mean(needs[shown] == runs["requested"][shown, resource]) < 0.5:
                usual[resource] = float(needs[shown].mean())
        if hide_limits:
            runs["requested"][:, [RUN_TIME, MEMORY]] = np.nan
        store = MemoryRunStore()
        store.add(runs, index_keys(runs))
        jobs, importance = sample_examples(runs, count)
        jobs[::5] = mask_details(jobs[::5])
        return cls(store, jobs, find_neighbours(store, jobs), importance, usual)

    def features(self, picks: Array) -> NeighbourFeatures:
        return NeighbourFeatures(self.jobs[picks], self.store.runs(self.neighbours[picks]))


class BatchLoss(torch.autograd.Function):
    """The estimator's own numpy loss as a step of PyTorch's graph, so that the model is written only once."""

    @staticmethod
    def forward(context: Any, weights: torch.Tensor, examples: Examples, resource: int, picks: Array) -> torch.Tensor:
        given = examples.features(picks), resource, examples.importance[picks], examples.usual[resource]
        loss, gradient = loss_and_gradient(weights.detach().numpy(), *given) or (0.0, np.zeros(WEIGHTS, np.float32))
        context.gradient = torch.from_numpy(gradient)
        return torch.tensor(loss)

    @staticmethod
    def backward(context: Any, slope: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        return slope * context.gradient, None, None, None


def random_weights() -> Array:
    rng, weights = np.random.default_rng(0), np.zeros(WEIGHTS, np.float32)
    for name, matrix in named_weights(weights).items():
        if name.endswith("weight"):
            gain = 0.1 if name in ("weighing.layer3.weight", "quantile.layer2.weight") else 1.4  # outputs start small
            matrix[:] = rng.normal(size=matrix.shape) * gain / np.sqrt(matrix.shape[1])
    return weights


def descend(
    start: Array, real: list[Examples], simulated: list[Examples], shares: dict[int, float], steps: int, rate: float
) -> tuple[Array, list[float]]:
    """The weights beside Adam's second moments, and each step's loss. `shares` weighs the resources."""
    tasks, odds = [], []
    for sources, share in (real, 1 - SIMULATED_SHARE), (simulated, SIMULATED_SHARE):
        some = [(source, resource) for source in sources for resource in source.usual if resource in shares]
        total = sum(shares[resource] for _, resource in some)
        tasks += some
        odds += [share * shares[resource] / total for _, resource in some]
    rng, weights, losses = np.random.default_rng(0), torch.tensor(start, requires_grad=True), []
    # The betas and eps are those of `adam_step`, which goes on from these second moments.
    optimiser = torch.optim.AdamW([weights], rate, betas=(0.8, 0.995), eps=1e-6, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min((at + 1) / WARM_UP_STEPS, 1 - at / steps))
    for pair in rng.choice(len(tasks), (steps, 2), p=np.divide(odds, sum(odds))):
        batches = [(*tasks[task], rng.integers(len(tasks[task][0].jobs), size=BATCH)) for task in pair]
        loss = torch.stack([BatchLoss.apply(weights, *batch) for batch in batches]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    return np.array([weights.detach().numpy(), optimiser.state[weights]["exp_avg_sq"].numpy()]), losses


def fit(real: list[Examples], simulated: list[Examples], steps: int) -> tuple[dict[str, Array], list[float]]:
    """All resources together, which gives run time's weights and the losses. Then the others each go on alone."""
    shared, losses = descend(random_weights(), real, simulated, RESOURCE_SHARES, steps, RATE)
    priors = {"run_time": shared}
    for name, (resource, share) in OWN_STEPS.items():
        priors[name], _ = descend(shared[0], real, simulated, {resource: 1}, round(steps * share), RATE / 2)
    return priors, losses


def save(path: Path, priors: dict[str, Array]) -> None:
    names = {key: np.array(value) for key, value in {"resources": list(priors), **INPUT_NAMES}.items()}
    np.savez(path, **names, **named_weights(np.array(list(priors.values()))))
