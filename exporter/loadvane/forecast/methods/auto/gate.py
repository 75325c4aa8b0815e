"""A small network, the same on every host, that weighs the candidates afresh at each sample."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from loadvane.forecast.block import Floats
from loadvane.forecast.methods.auto.panel import CANDIDATES, Advice

GAIN = 1.15  # lets a mix reach a little beyond its candidates
Layers = Sequence[Floats]  # each [output, input + 1], with the bias last


@cache
def shipped_layers() -> Layers:
    with (files(__package__) / "gate.npz").open("rb") as file, np.load(file) as arrays:
        return [arrays[name].astype(float) for name in arrays.files]


def gate_inputs(advice: Advice) -> Floats:
    """[input, signal, target, row]: the same whatever the signal's unit and offset, and whichever way up it is."""
    changes = advice.changes[1:] * np.copysign(1, advice.skew)
    sizes = np.abs(changes)
    size = sizes.sum(axis=0) / len(sizes) + 1e-100
    of_last, of_others = advice.losses[:, :1], advice.losses[:, 1:]
    gains = (of_others - of_last) / (of_others + (of_last + 1e-5 * size * size))
    noises = np.concatenate((np.sqrt(of_last[:, 0]) / size, advice.noise / size))
    parts = (
        changes / (sizes + size),
        changes / (sizes + (advice.noise[1] + 1e-4 * size)),
        gains.reshape(-1, *size.shape),
        0.3 * np.log(np.minimum(noises, 20) + 0.01),
        (np.abs(advice.skew) + 0 * size)[None],
        advice.context,
    )
    return np.concatenate(parts)


def activations(layers: Layers, inputs: Floats) -> list[Floats]:
    """What each layer gives for [input, case]. The last is each candidate's share."""
    outputs = [inputs]
    for layer in layers:
        if len(outputs) > 1:
            np.maximum(outputs[-1], 0, out=outputs[-1])
        outputs.append(layer[:, :-1] @ outputs[-1] + layer[:, -1:])
    shares = np.exp(outputs[-1] - outputs[-1].max(axis=0))
    return [*outputs[:-1], shares / shares.sum(axis=0)]


def mix(layers: Layers, advice: Advice) -> Floats:
    """[signal, target, row]: the expected change."""
    inputs, candidates = gate_inputs(advice), advice.changes[:CANDIDATES]
    shares = activations(layers, inputs.reshape(len(inputs), -1))[-1].reshape(candidates.shape)
    change: Floats = GAIN * np.einsum("cstr,cstr->str", shares, candidates)
    return change
