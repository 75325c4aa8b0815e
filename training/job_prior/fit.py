"""Fits the prior with PyTorch's optimiser, on the loss and gradient that sites use when they go on learning."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from loadvane.jobs.estimator.learning import STEP_EXAMPLES, loss_and_gradient
from loadvane.jobs.estimator.model import INPUT_NAMES, WEIGHTS, named_weights
from loadvane.jobs.estimator.runs import CPU, MEMORY, RUN_TIME, Array
from training.job_prior.examples import Examples, Site, joined

STEPS, BATCH, RATE, DECAY, WARM_UP_STEPS = 3000, 192, 8e-3, 0.05, 60
SIMULATED_SHARE = 0.25  # of each batch
RESOURCE_SHARES = {RUN_TIME: 1.0, MEMORY: 0.7, CPU: 0.15}
# How each other resource goes on from there, and for what share of the steps. Few real logs measure them, so run time
# stays in the mix.
OWN_STEPS = {"memory": ({MEMORY: 1, RUN_TIME: 0.1}, 1 / 6), "cpu": ({CPU: 1, RUN_TIME: 0.1}, 1 / 12)}


def random_weights() -> Array:
    rng, weights = np.random.default_rng(0), np.zeros(WEIGHTS, np.float32)
    for name, matrix in named_weights(weights).items():
        if name.endswith("weight"):
            gain = 0.1 if name in ("weighing.layer3.weight", "quantile.layer2.weight") else 1.4  # outputs start small
            matrix[:] = rng.normal(size=matrix.shape) * gain / np.sqrt(matrix.shape[1])
    return weights


def descend(
    start: Array, real: Sequence[Site], simulated: Site, shares: dict[int, float], steps: int, rate: float
) -> tuple[Array, list[float]]:
    """The weights beside Adam's second moments, and each step's loss. `shares` weighs the resources."""
    sources: list[Examples] = []
    odds = []
    for sites, share in (real, 1 - SIMULATED_SHARE), ([simulated], SIMULATED_SHARE):
        some = [(site[resource], weight) for site in sites for resource, weight in shares.items() if resource in site]
        sources += [examples for examples, _ in some]
        odds += [share * weight / sum(weight for _, weight in some) for _, weight in some]
    rng, weights, losses = np.random.default_rng(0), torch.tensor(start), []
    # The betas and eps are those of `adam_step`, which goes on from these second moments.
    optimiser = torch.optim.AdamW([weights], rate, betas=(0.8, 0.995), eps=1e-6, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min((at + 1) / WARM_UP_STEPS, 1 - at / steps))
    for counts in rng.multinomial(BATCH, np.divide(odds, sum(odds)), steps):
        parts = [source.take(rng.integers(len(source), size=n)) for source, n in zip(sources, counts, strict=True)]
        loss, gradient = loss_and_gradient(weights.numpy(), joined(parts))
        weights.grad = torch.from_numpy(gradient)
        optimiser.step()
        schedule.step()
        losses.append(loss)
    # A site's steps have fewer examples, so their gradients vary more.
    moments = optimiser.state[weights]["exp_avg_sq"].numpy() * BATCH / STEP_EXAMPLES
    return np.array([weights.numpy(), moments]), losses


def fit(real: Sequence[Site], simulated: Site, steps: int = STEPS) -> tuple[dict[str, Array], list[float]]:
    """All resources together, which gives run time's weights and the losses. Then the others each go on from those."""
    shared, losses = descend(random_weights(), real, simulated, RESOURCE_SHARES, steps, RATE)
    priors = {"run_time": shared}
    for name, (shares, part) in OWN_STEPS.items():
        priors[name], _ = descend(shared[0], real, simulated, shares, round(steps * part), RATE / 3)
    return priors, losses


def save(path: Path, priors: dict[str, Array]) -> None:
    names = {key: np.array(value) for key, value in {"resources": list(priors), **INPUT_NAMES}.items()}
    np.savez(path, **names, **named_weights(np.array(list(priors.values()))))
