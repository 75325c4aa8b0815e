"""A small network, the same on every host, that mixes the candidates at each sample.

    change = GAIN * sum(softmax(network(inputs)) * candidates)

This is the gate of a mixture of experts (Jacobs, Jordan, Nowlan and Hinton, Neural Computation 1991). The network has
two hidden ReLU layers. gate.npz holds its weights, and the names of its inputs and candidates. training/gate makes it.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from loadvane.common.arrays import Floats
from loadvane.forecast.live.methods.auto.candidates import ERROR_SPANS, TRACKED, candidate_names, mse_name
from loadvane.forecast.live.methods.auto.features import FeatureTable
from loadvane.forecast.live.methods.auto.levels import EXTREMES, LAGS, LEVELS, MEAN_STEPS

WEIGHTS_FILE = Path(__file__).with_name("gate.npz")
LAYERS = ("hidden1", "hidden2", "output")
GAIN = 1.15  # lets a mix reach a little beyond its candidates

# Changes that the gate sees beside the candidates, but does not mix.
_OTHER_CHANGES = (
    *(*LAGS, *EXTREMES, "yesterday_change", "day_median_change", "day_smooth_mean_change", "hour_slow_change"),
    *("hour_cycle_last_change", "found_cycle_last_change", "hour_cycle_change", "found_cycle_change"),
    *("last_error", "cautious_regression_error"),
)
# Features without unit or sign, which the gate sees as they are.
_CONTEXT = (
    *("trend_certainty", "novelty", "extreme_novelty", "skew_size", "found_cycle_strength"),
    *("log_lead", "is_window", "log_age", "days_seen"),
)


class GateInputs:
    """Scales the features, so that the inputs do not depend on a signal's unit, offset or sign."""

    def __init__(self, candidates: Sequence[str]) -> None:
        self._changes = [name for name in dict.fromkeys((*candidates, *_OTHER_CHANGES)) if name != "last"]  # always 0
        self._other_mse = [mse_name(name, span) for name in TRACKED if name != "last" for span in ERROR_SPANS]
        self._noise = [*(mse_name("last", span) for span in ERROR_SPANS), *MEAN_STEPS]
        groups = (self._changes, "/size"), (LEVELS, "/noise"), (self._other_mse, "/last"), (self._noise, "/size")
        self._features = [*(name for names, _ in groups for name in names), *_CONTEXT]
        self.names = [*(name + scale for names, scale in groups for name in names), *_CONTEXT]
        self._groups = [slice(*ends) for ends in pairwise(accumulate((len(names) for names, _ in groups), initial=0))]

    def of(self, features: FeatureTable) -> Floats:
        """[input, signal, target, row], in the order of `names`."""
        # Scaled in place: in a replay, new arrays of this size would cost more than the arithmetic.
        inputs = features.stack(self._features)
        changes, levels, other_mse, noise = (inputs[group] for group in self._groups)
        sign = np.where(features["skew"] < 0, -1.0, 1.0)  # a signal that dips is shown as one that spikes
        sizes = np.abs(changes)
        size = sizes.sum(axis=0) / len(changes) + 1e-100
        changes /= np.add(sizes, size, out=sizes)
        changes *= sign
        sizes = np.abs(levels, out=sizes[: len(levels)])
        levels /= np.add(sizes, features["mean_step_30"] + 1e-4 * size, out=sizes)
        levels *= sign
        del sizes

        last_mse = noise[: len(ERROR_SPANS)]
        other_mse = other_mse.reshape(-1, *last_mse.shape)
        totals = other_mse + (last_mse + 1e-5 * size * size)
        other_mse -= last_mse
        other_mse /= totals

        np.sqrt(last_mse, out=last_mse)
        noise[:] = 3 * np.sqrt(noise / (noise + size)) - 2
        return inputs


class Gate:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        """ValueError if the weights were trained for inputs or candidates that the code does not have."""
        self.candidates: list[str] = stored["candidates"].tolist()
        self._inputs, trained = GateInputs(self.candidates), stored["inputs"].tolist()
        if unfit := (set(self.candidates) - set(candidate_names())) | (set(trained) ^ set(self._inputs.names)):
            raise ValueError(
                f"{WEIGHTS_FILE.name} and the code differ in {', '.join(sorted(unfit))}: "
                "train the gate again with `python -m training.gate`"
            )
        self._weights = [stored[f"{layer}.weight"].astype(float) for layer in LAYERS]
        self._biases = [stored[f"{layer}.bias"].astype(float)[:, None] for layer in LAYERS]
        self._weights[0] = self._weights[0][:, [trained.index(name) for name in self._inputs.names]]

    def mix(self, features: FeatureTable) -> Floats:
        """[signal, target, row]: the expected change."""
        values = self._inputs.of(features).reshape(len(self._inputs.names), -1)
        for layer, weights, bias in zip(LAYERS, self._weights, self._biases, strict=True):
            values = weights @ values
            values += bias
            if layer != "output":
                np.maximum(values, 0, out=values)
        odds = np.exp(values, out=values).reshape(-1, *features.axes)
        change: Floats = GAIN * np.einsum("cstr,cstr->str", odds, features.stack(self.candidates)) / odds.sum(axis=0)
        return change


@cache
def shipped_gate() -> Gate:
    with np.load(WEIGHTS_FILE) as stored:
        return Gate(stored)
