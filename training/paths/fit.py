"""Fits the network with PyTorch."""

import itertools
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from loadvane.forecast.paths.network import HIGH, LEVELS, LOW, Network

from .examples import Examples, input_names

BATCH, PARTS = 192, 2  # examples in a part, and parts in an update
_DECAY = 0.15  # of the hidden layers' weights
_DROPOUT = {"series 1": 0.05, "series to knot": 0.12, "knot 1": 0.015}  # the share of a layer's inputs that is dropped
_OUTPUTS = ("weights", "gates", "shifts", "peaks")
_LEVELS = torch.tensor(LEVELS, dtype=torch.float32)
# Each level counts for the share of the distribution that it stands for. The tails get more, or they would not learn.
_LEVEL_WEIGHTS = torch.tensor([1.5, 0.8, 0.6, 0.9, 1.2, 1.5, 1.5, 1.5, 1.2, 0.9, 0.6, 0.8, 1.5]) / 10


class Phase(NamedTuple):
    updates: int
    rate: float
    barrier: float  # the penalty on tiny weights at the start; it falls to a hundredth


class Trainable(Network):
    barrier = 0.0

    def relu(self, values):
        return values.relu()

    def bounded_exp(self, values):
        return values.clip(-8, 8).exp()

    def softmax(self, values):
        # Without a penalty on tiny weights, a candidate that seldom helps is dropped early and never comes back.
        self.barrier = self.barrier - values[::8].log_softmax(dim=-1).mean()
        return values.softmax(dim=-1)

    def layer(self, name, inputs):
        if torch.is_grad_enabled() and (share := _DROPOUT.get(name, 0)):
            inputs = inputs * ((torch.rand_like(inputs) >= share) / (1 - share))
        return torch.nn.functional.linear(inputs, self.parameters[f"{name}.weight"].T, self.parameters[f"{name}.bias"])


def untrained() -> Trainable:
    named = input_names()
    count = {kind: len(items) for kind, items in named.items()}
    series, knot, state, step, levels = 320, 224, 72, 56, len(LEVELS)
    shapes = {  # inputs, outputs, and the size of the first weights
        "series 1": (count["series inputs"], series, 1),
        "series 2": (series, series, 0.5),
        "series to knot": (series, knot, 1),
        "knot 1": (count["knot inputs"], knot, 1),
        "knot 2": (knot, knot, 0.5),
        "knot 3": (knot, state, 1),
        "weights": (state, levels * count["candidates"], 0.1),
        "context": (knot, step, 0.5),
        "step 1": (count["candidates"], step, 1),
        "step 2": (step, step, 0.5),
        "gates": (step, count["candidates"], 0.1),
        "shifts": (step, levels, 0.01),
        "peaks": (state, 2 * levels * (count["peak candidates"] + levels), 0.1),
    }
    parameters = {}
    for name, (inputs, outputs, size) in shapes.items():
        parameters[f"{name}.weight"] = torch.randn(inputs, outputs) * size / inputs**0.5
        parameters[f"{name}.bias"] = torch.zeros(outputs)
    parameters["weights.bias"] = _first_weights(named["candidates"])
    return Trainable({name: values.requires_grad_() for name, values in parameters.items()})


def _first_weights(candidates: list[str]) -> torch.Tensor:
    """Low levels start on the low items of each group of quantiles. Candidates that can lie far out start small."""
    logits = []
    for group, items in itertools.groupby(candidates, lambda name: name.partition(" [")[0]):
        count = len(list(items))
        ordered = count > 1 and not group.startswith(("profiles", "lines"))
        places = torch.linspace(0, 1, count) if ordered else torch.full((count,), 0.5)
        far = 6 if group.startswith("beyond") else 3 if group.startswith(("lines", "range")) else 0
        logits.append(-8 * (_LEVELS[:, None] - places) ** 2 - far)
    return torch.cat(logits, dim=1).ravel()


def predict(network: Network, batch: Examples) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The draft, the paths and the peaks."""
    mix = network.mix(batch.series_inputs, batch.knot_inputs)
    draft = batch.candidates @ mix.weights.mT
    gates, shifts = network.gates(batch.candidates, draft.detach(), mix.context[:, :, None])
    sums, totals = (torch.cat([gates * batch.candidates, gates], dim=2) @ mix.weights.mT).chunk(2, dim=2)
    at_knots = draft.detach()[:, :, :1].expand(-1, -1, 2, -1)
    return draft, sums / totals + shifts, network.peaks(mix.state, torch.cat([batch.peak_candidates, at_knots], -1))


def _pinball(said: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    misses = truth[..., None] - said
    return ((misses * (_LEVELS - (misses < 0).float())) @ _LEVEL_WEIGHTS).mean(dim=2)


def _unit(said: torch.Tensor, losses: torch.Tensor) -> torch.Tensor:
    """What a loss is divided by, so that calm series count as much as wild ones.

    It is mostly the forecast's own width. Dividing by the loss alone would discount surprises, and narrow the bands.
    """
    width = (said[..., HIGH] - said[..., LOW]).abs().mean(dim=2)
    width = 0.6 * width + 0.4 * width.log1p().mean(dim=1, keepdim=True).expm1()
    return (0.15 * width + 0.12 * losses.log1p().mean(dim=1, keepdim=True).expm1() + 0.03 * losses + 0.01).detach()


def loss_of(network: Trainable, batch: Examples, barrier: float) -> tuple[torch.Tensor, torch.Tensor]:
    """The loss to descend, and the logarithm of the paths' loss, which is easier to watch."""
    network.barrier = 0.0
    draft, paths, peaks = predict(network, batch)
    of_paths, of_peaks = _pinball(paths, batch.truth), _pinball(peaks, batch.peak_truth)
    loss = (of_paths + 0.15 * _pinball(draft, batch.truth)) / _unit(paths, of_paths)
    loss = loss + 0.35 * of_peaks / _unit(peaks, of_peaks)
    return loss.mean() + barrier * network.barrier, (of_paths.detach().mean(dim=1) + 0.01).log().mean()


def _orthogonal(update: torch.Tensor) -> torch.Tensor:
    """Brings the singular values near 1 by Newton-Schulz steps, as the Muon optimiser does."""
    tall = update.shape[0] > update.shape[1]
    wide = (update.T if tall else update) / (update.norm() + 1e-9)
    for _ in range(4):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
    return wide.T if tall else wide


def fit(network: Trainable, shards: list[Examples], phase: Phase) -> None:
    """Muon for the hidden matrices, Adam for the rest. PyTorch's Muon works in bfloat16, which is slow on many CPUs."""
    torch.set_flush_denormal(True)
    random, updates = np.random.default_rng(0), phase.updates
    hidden = [name for name in network.parameters if name.endswith("weight") and not name.startswith(_OUTPUTS)]
    matrices = [network.parameters[name] for name in hidden]
    momenta = [torch.zeros_like(values) for values in matrices]
    adam = torch.optim.AdamW(
        [values for name, values in network.parameters.items() if name not in hidden],
        betas=(0.9, 0.98),
        eps=1e-12,
        weight_decay=0.03,
        fused=True,
    )
    orders = [_rows(len(shard.truth), max(BATCH // len(shards), 1), random) for shard in shards]
    watched, started = [], time.process_time()
    for update in range(updates):
        now = phase.rate * min((update + 1) / 40, 1, 0.02 + 1.4 * (1 - update / updates))
        barrier = phase.barrier * 0.01 ** (update / updates)
        for _ in range(PARTS):  # in parts that fit the CPU's cache
            rows = [next(order) for order in orders]
            parts = (
                np.concatenate([part[some] for part, some in zip(each, rows, strict=True)])
                for each in zip(*shards, strict=True)
            )
            loss, shown = loss_of(network, Examples(*(torch.from_numpy(part).float() for part in parts)), barrier)
            loss.backward()
            watched.append(shown.item())
        torch.nn.utils.clip_grad_norm_(network.parameters.values(), 1)
        adam.param_groups[0]["lr"] = now
        adam.step()
        with torch.no_grad():
            for values, momentum in zip(matrices, momenta, strict=True):
                momentum.lerp_(values.grad, 0.07)
                change = _orthogonal(values.grad.lerp(momentum, 0.93))
                values.mul_(1 - _DECAY * now).sub_(change, alpha=0.2 * now * max(values.shape) ** 0.5)
        for values in network.parameters.values():
            values.grad = None
        if (update + 1) % 200 == 0:
            print(f"update {update + 1}: {np.mean(watched):.4f}, {time.process_time() - started:.0f} s", flush=True)
            watched.clear()


def _rows(count: int, size: int, random: np.random.Generator):
    while True:
        yield from random.permutation(max(count, size))[: max(count // size, 1) * size].reshape(-1, size) % count


def save(network: Network, path: Path) -> None:
    arrays = {name: values.detach().numpy().astype(np.float16) for name, values in network.parameters.items()}
    np.savez_compressed(path, **arrays, **{f"names of {kind}": items for kind, items in input_names().items()})
