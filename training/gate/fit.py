"""Fits the gate by AdamW on the weighted squared error of its mix."""

from collections import OrderedDict

import numpy as np
import torch
from torch import nn

from loadvane.forecast.live.methods.auto.candidates import candidate_names
from loadvane.forecast.live.methods.auto.fallbacks import FALLBACKS
from loadvane.forecast.live.methods.auto.gate import GAIN
from training.gate.cases import Cases

HIDDEN = (40, 24)
BATCH, LEARNING_RATE, WARM_UP_STEPS, WEIGHT_DECAY = 512, 0.004, 100, 0.1
DROPOUT, INPUT_NOISE = 0.05, 0.07  # without these, the gate overfits the few recorded hosts
LARGEST_GRADIENT = 4  # of one case, at the network's output


def fit(cases: Cases, steps: int) -> tuple[dict[str, np.ndarray], list[float]]:
    """The weights by name, and each step's loss: the squared error over that of the last value."""
    torch.manual_seed(2)
    torch.set_num_threads(1)  # the matrices are too small to gain from more
    network = new_network(cases.inputs.shape[1])
    weights, biases = ([value for value in network.parameters() if value.ndim == axes] for axes in (2, 1))
    groups = [{"params": weights, "weight_decay": WEIGHT_DECAY}, {"params": biases, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, LEARNING_RATE, betas=(0.9, 0.995))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(step / WARM_UP_STEPS, 1 - step / steps))
    batches, cases = _importance_sample(cases, steps)
    losses = []
    for batch in batches:
        inputs, candidates, changes, case_weights = (torch.from_numpy(column[batch]) for column in cases)
        logits = network(nn.functional.dropout(inputs, DROPOUT) + INPUT_NOISE * torch.randn_like(inputs))
        logits.register_hook(lambda gradient: gradient.renorm(2, 0, LARGEST_GRADIENT / BATCH))
        loss = (case_weights * (mix(logits, candidates) - changes) ** 2).mean()
        optimizer.zero_grad()
        (loss / 2).backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return {name: value.numpy() for name, value in network.state_dict().items()}, losses


def new_network(inputs: int) -> nn.Sequential:
    """It starts with most of its weight on the fallbacks."""
    names = candidate_names()
    hidden1, hidden2, output = nn.Linear(inputs, HIDDEN[0]), nn.Linear(*HIDDEN), nn.Linear(HIDDEN[1], len(names))
    for layer, scale in (hidden1, 1), (hidden2, 1), (output, 0.1):
        for value in layer.parameters():
            nn.init.normal_(value, std=scale / layer.in_features**0.5)
    output.bias.data[[names.index(name) for name in FALLBACKS]] = 2
    return nn.Sequential(OrderedDict(hidden1=hidden1, relu1=nn.ReLU(), hidden2=hidden2, relu2=nn.ReLU(), output=output))


def mix(logits: torch.Tensor, candidates: torch.Tensor) -> torch.Tensor:
    return GAIN * (logits.softmax(dim=1) * candidates).sum(dim=1)


def _importance_sample(cases: Cases, steps: int) -> tuple[np.ndarray, Cases]:
    """Batches that hold cases with large changes more often, and the cases with weights that make up for that."""
    sizes = cases.weights * (cases.changes**2 + np.square(cases.candidates).mean(axis=1))
    chances = np.minimum(sizes, np.quantile(sizes, 0.999)).astype(float) ** 0.7 + 1e-9
    batches = np.random.default_rng(2).choice(len(chances), (steps, BATCH), p=chances / chances.sum())
    weights = cases.weights / chances
    return batches, cases._replace(weights=(weights / (weights * cases.changes**2)[batches].mean()).astype("f4"))
