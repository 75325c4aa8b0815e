"""A small network, the same on every host, that weighs the candidates afresh at each sample."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import accumulate, pairwise

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.methods.auto.panel import CANDIDATES, Advice

GAIN = 1.15  # lets a mix reach a little beyond its candidates
_LEVELS = slice(3, 15)  # of the changes: the averages and medians
Layers = Sequence[Floats]  # each [output, input + 1], with the bias last


@cache
def shipped_layers() -> Layers:
    with (files(__package__) / "gate.npz").open("rb") as file, np.load(file) as arrays:
        return [arrays[name].astype(float) for name in arrays.files]


def gate_inputs(advice: Advice) -> Floats:
    """[input, signal, target, row]: the same whatever the signal's unit and offset, and whichever way up it is."""
    changes, of_last, of_others = advice.changes[1:], advice.losses[:, :1], advice.losses[:, 1:]
    counts = len(changes), len(changes[_LEVELS]), of_others.shape[0] * of_others.shape[1], 2 * len(of_last)
    # Filled in place: in a replay, fresh arrays of this size would cost more than the arithmetic.
    inputs = np.empty((sum(counts) + len(advice.context), *changes.shape[1:]))
    by_size, by_noise, gains, noises, context = (inputs[a:b] for a, b in pairwise((0, *accumulate(counts), None)))

    size = np.abs(changes, out=by_size).sum(axis=0) / len(changes) + 1e-100
    np.add(by_size[_LEVELS], advice.noise[1] + 1e-4 * size, out=by_noise)
    by_size += size
    np.divide(changes, by_size, out=by_size)
    np.divide(changes[_LEVELS], by_noise, out=by_noise)
    inputs[: len(by_size) + len(by_noise)] *= advice.upright

    gains = np.add(of_others, of_last + 1e-5 * size * size, out=gains.reshape(of_others.shape))
    np.divide(of_others - of_last, gains, out=gains)

    noises[: len(of_last)], noises[len(of_last) :] = np.sqrt(of_last[:, 0]), advice.noise
    np.sqrt(noises / (noises + size), out=noises)
    noises *= 3
    noises -= 2
    context[:] = advice.context
    return inputs


def activations(layers: Layers, inputs: Floats) -> list[Floats]:
    """What each layer gives for [input, case]. The last is each candidate's odds."""
    outputs = [inputs]
    for layer in layers:
        outputs.append(sums := layer[:, :-1] @ outputs[-1])
        sums += layer[:, -1:]
        if layer is layers[-1]:
            np.exp(sums, out=sums)
        else:
            np.maximum(sums, 0, out=sums)
    return outputs


def mix(layers: Layers, advice: Advice) -> Floats:
    """[signal, target, row]: the expected change."""
    inputs, candidates = gate_inputs(advice), advice.changes[:CANDIDATES]
    odds = activations(layers, inputs.reshape(len(inputs), -1))[-1].reshape(candidates.shape)
    change: Floats = GAIN * np.einsum("cstr,cstr->str", odds, candidates) / odds.sum(axis=0)
    return change
