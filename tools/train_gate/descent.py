"""Adam on the weighted squared error of the gate's mix."""

from itertools import pairwise

import numpy as np

from loadvane.forecast.live.methods.auto.gate import GAIN, activations
from loadvane.forecast.live.methods.auto.panel import FALLBACKS
from tools.train_gate.cases import Cases

HIDDEN = (40, 24)
STEPS, BATCH = 16_000, 512
RATE, DECAY = 0.004, 0.1
DROPPED, BLUR = 0.05, 0.07  # of the inputs: a few hosts are soon learned by heart otherwise
LARGEST_PULL = 4  # of one case


def train(random: np.random.Generator, cases: Cases) -> list[np.ndarray]:
    layers = _first_layers(random, cases)
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    batches, weights = _batches(random, cases)
    pool = (8 * BATCH, cases.inputs.shape[1])
    kept = (random.random(pool, "f4") >= DROPPED) / np.float32(1 - DROPPED)
    blur = BLUR * random.standard_normal(pool, "f4")
    for step, batch in enumerate(batches, start=1):
        first = random.integers(7 * BATCH)
        inputs = cases.inputs[batch] * kept[first : first + BATCH] + blur[first : first + BATCH]
        slopes = _slopes(layers, Cases(inputs, cases.candidates[batch], cases.changes[batch], weights[batch]))
        rate = RATE * min(step / 100, 1 - step / STEPS)
        for layer, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += max(0.005, 1 / step) * (slope**2 - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
            layer[:, :-1] *= 1 - rate * DECAY
    return layers


def _first_layers(random: np.random.Generator, cases: Cases) -> list[np.ndarray]:
    sizes = pairwise((cases.inputs.shape[1], *HIDDEN, cases.candidates.shape[1]))
    layers = [random.standard_normal((outputs, inputs + 1), "f4") / inputs**0.5 for inputs, outputs in sizes]
    layers[-1] *= 0.1
    layers[-1][:FALLBACKS, -1] = 2
    return layers


def _batches(random: np.random.Generator, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """Cases drawn by what is at stake in them, and the weights that make up for that."""
    stakes = cases.weights * (cases.changes**2 + np.square(cases.candidates).mean(axis=1))
    chances = np.minimum(stakes, np.quantile(stakes, 0.999)).astype(float) ** 0.7 + 1e-9
    batches = random.choice(len(chances), (STEPS, BATCH), p=chances / chances.sum())
    weights = cases.weights / chances
    return batches, (weights / (weights * cases.changes**2)[batches].mean()).astype("f4")


def _slopes(layers: list[np.ndarray], batch: Cases) -> list[np.ndarray]:
    *inputs, odds = activations(layers, batch.inputs.T)
    shares, candidates = odds / odds.sum(axis=0), GAIN * batch.candidates.T
    mixed = (shares * candidates).sum(axis=0)
    pull = shares * (candidates - mixed) * ((mixed - batch.changes) * batch.weights)
    pull /= BATCH * np.maximum(np.linalg.norm(pull, axis=0) / LARGEST_PULL, 1)
    slopes = []
    for layer, given in zip(reversed(layers), reversed(inputs), strict=True):
        slopes.append(np.column_stack((pull @ given.T, pull.sum(axis=1))))
        if layer is not layers[0]:
            pull = (layer[:, :-1].T @ pull) * (given > 0)
    return slopes[::-1]
