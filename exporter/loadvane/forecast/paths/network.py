"""The network that weighs the candidates. Training runs this same code, with PyTorch in place of numpy."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

Tensor = Any  # numpy's array, or PyTorch's

LEVELS = np.array([0.001, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99, 0.999])
LOW, MIDDLE, HIGH = 3, 6, 9  # where 0.1, 0.5 and 0.9 are


class Mix(NamedTuple):
    """What the network chose at knots. The leading axes are the series and the knot."""

    weights: Tensor  # [..., level, candidate]
    context: Tensor  # [..., unit], for the step layers
    state: Tensor  # [..., unit], for the peak layer


class Network:
    def __init__(self, parameters: Mapping[str, Tensor]) -> None:
        self.parameters = parameters

    def mix(self, series_inputs: Tensor, knot_inputs: Tensor) -> Mix:
        """From [series, input] and [series, knot, input]."""
        series = self.relu(self.layer("series 1", series_inputs))
        series = series + self.relu(self.layer("series 2", series))
        knot = self.relu(self.layer("series to knot", series)[:, None] + self.layer("knot 1", knot_inputs))
        knot = knot + self.relu(self.layer("knot 2", knot))
        state = self.layer("knot 3", knot)
        weights = self.softmax(self.layer("weights", state).reshape(*state.shape[:2], len(LEVELS), -1))
        return Mix(weights, self.layer("context", knot), state)

    def gates(self, candidates: Tensor, draft: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """A factor for each candidate's weight and a shift for each level, from how the candidates lie at one step.

        `draft` holds the quantiles that the knots' weights alone give. All are [..., step, item].
        """
        width = abs(draft[..., HIGH, None] - draft[..., LOW, None]) + 1e-4
        offsets = candidates - draft[..., MIDDLE, None]
        sizes = abs(offsets)
        sizes += width
        step = self.relu(self.layer("step 1", offsets / sizes) + context)
        step = step + self.relu(self.layer("step 2", step))
        return self.bounded_exp(self.layer("gates", step)), self.layer("shifts", step) * width / 8

    def peaks(self, state: Tensor, candidates: Tensor) -> Tensor:
        """[series, knot, maximum or minimum, level], from candidates with the same first three axes."""
        weights = self.softmax(self.layer("peaks", state).reshape(*state.shape[:2], 2, len(LEVELS), -1))
        return (weights * candidates[..., None, :]).sum(-1)

    def layer(self, name: str, inputs: Tensor) -> Tensor:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.parameters[f"{name}.weight"]
        outputs += self.parameters[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    # These three overwrite their argument, which saves time.

    def relu(self, values: Tensor) -> Tensor:
        return np.maximum(values, 0, out=values)

    def bounded_exp(self, values: Tensor) -> Tensor:
        return np.exp(values.clip(-8, 8, out=values), out=values)

    def softmax(self, values: Tensor) -> Tensor:
        values -= values.max(axis=-1, keepdims=True)
        np.exp(values.clip(-40, 0, out=values), out=values)  # tinier numbers are slow
        values /= np.einsum("...i->...", values)[..., None]
        return values


@cache
def shipped() -> Network:
    with (files(__package__) / "weights.npz").open("rb") as file, np.load(file) as stored:
        return Network({name: stored[name].astype(np.float32) for name in stored if not name.startswith("names")})
