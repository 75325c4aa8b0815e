"""A small dense network whose weights are one flat array, and the optimiser that moves them."""

from itertools import pairwise

import numpy as np

from loadvane.jobs.estimator.runs import Array


class DenseNetwork:
    """Inputs are laid out (block, feature, example). Weights are one row for all blocks, or a row for each.

    The last features may be given apart, as a `context` (block, feature) that all examples of a block share.
    """

    def __init__(self, *widths: int) -> None:
        self.shapes = [(outputs, inputs) for inputs, outputs in pairwise(widths)]
        self.size = sum(outputs * (inputs + 1) for outputs, inputs in self.shapes)

    def layers(self, weights: Array) -> list[tuple[Array, Array]]:
        """Each layer's matrix and bias, as views."""
        layers, start = [], 0
        for outputs, inputs in self.shapes:
            middle = start + outputs * inputs
            matrix = weights[..., start:middle].reshape(*weights.shape[:-1], outputs, inputs)
            start = middle + outputs
            layers.append((matrix, weights[..., middle:start, None]))
        return layers

    def forward(self, weights: Array, inputs: Array, context: Array | None = None) -> list[Array]:
        """The inputs, each hidden layer, and last the outputs."""
        values, layers = [inputs], self.layers(weights)
        if context is not None:
            (matrix, bias), own = layers[0], inputs.shape[1]
            layers[0] = matrix[..., :own], matrix[..., own:] @ context[..., None] + bias
        for matrix, bias in layers:
            if len(values) > 1:
                np.maximum(values[-1], np.zeros_like(values[-1][0]), out=values[-1])  # a lone 0 is far slower
            values.append(matrix @ values[-1])
            values[-1] += bias
        return values

    def gradient(self, weights: Array, values: list[Array], slope: Array, context: Array | None = None) -> Array:
        """Backpropagation: the loss's gradient by the weights, from its `slope` by the outputs."""
        parts: list[Array] = []
        slope = slope.astype(np.float32)
        for (matrix, _), below in zip(self.layers(weights)[::-1], values[-2::-1], strict=True):
            by_bias = slope @ np.ones(slope.shape[2], np.float32)  # far faster than a sum
            by_matrix = (slope @ below.swapaxes(1, 2)).sum(axis=0)
            if below is values[0] and context is not None:
                by_matrix = np.hstack([by_matrix, by_bias.T @ context])
            parts += [by_bias.sum(axis=0), by_matrix.ravel()]
            if below is not values[0]:
                slope = matrix.T @ slope
                slope *= below > 0
        return np.concatenate(parts[::-1])


def adam_step(weights: Array, moments: Array, gradient: Array, rate: float) -> None:
    """Adam (Kingma and Ba, 2015), in place. The second moment starts from an earlier fit, so needs no correction."""
    mean, square = moments
    mean += 0.2 * (gradient - mean)
    square += 0.005 * (gradient**2 - square)
    weights -= rate * mean / (np.sqrt(square) + 1e-6)
