"""Online learning: `auto`'s weights, by Adam on runs replayed from the history, and the calibration of its bounds.

A bound's stretch moves by rate · (misses - aim) / √miss rate, as in adaptive conformal inference (Gibbs and Candès,
2021). training/job_prior fits the prior with the same examples and loss.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from loadvane.jobs.estimator.features import ModelInputs, NeighbourFeatures, level
from loadvane.jobs.estimator.model import MISS_RATES, WEIGHTS, QuantilePrediction
from loadvane.jobs.estimator.neighbours import fetch_neighbours
from loadvane.jobs.estimator.network import adam_step
from loadvane.jobs.estimator.runs import MEMORY, RUN_TIME, SHORT_RUN, Array, is_short, needed
from loadvane.jobs.estimator.store import LEARNER_KEY, SURPLUS_KEY, RunStore
from loadvane.jobs.resources import RESOURCES

STRETCHES = len(RESOURCES), 2, len(MISS_RATES)  # the middle axis: applications with few runs, and with many
FIRST_STRETCH = np.broadcast_to(np.array([[0.4], [0.1]], np.float32), STRETCHES)
_LEAST_STRETCH = np.outer([-0.1, -0.15], [1, 1, 1, 6])  # the rarest bound is the widest, so it may shrink most
_AIM = np.array([0.4, 0.95])  # of the promised miss rate. Misses come in bursts, most of all on first runs.
STEP_EXAMPLES, _MASKED_EXAMPLES = 80, 12  # in one step
_WINDOWS, _WINDOW, _OLDEST = 16, 64, 100_000  # they come from so many windows of so many runs, from this far back
_LEARNING_RATE, _AVERAGING, _STRETCH_RATE = 2e-3, 0.1, 0.004
_WARM_UP = 4096  # runs. A shorter history takes smaller steps, or its noise would undo the prior.
# The first runs all calibrate, and then one in so many. Picking by the golden ratio follows no cycle of the jobs.
_ALL_CALIBRATE, _CALIBRATING, _GOLDEN = 2048, 4, (1 + 5**0.5) / 2


class TrainingBatch(NamedTuple):
    inputs: ModelInputs
    actual: Array  # the level that each job turned out to need
    importance: Array
    usual: Array  # the level of its site's mean need, which sets the scale of the loss


def calibration_weights(runs: Array) -> Array:
    """How many runs each one's misses stand for. Most stand for none, so advice from a log need not score them."""
    picked = runs["number"] * _GOLDEN % 1 < 1 / _CALIBRATING
    return np.where(runs["number"] <= _ALL_CALIBRATE, 1, picked * _CALIBRATING)


class OnlineLearner:
    def __init__(self, store: RunStore, prior: Array) -> None:
        self._store = store
        # Saved weights start with this checksum. Those from another prior may not fit the model, so are not read.
        self.checksum = crc32(prior.tobytes()).to_bytes(4)
        self._state = np.zeros(
            len(RESOURCES),
            [
                ("weights", "<f4", WEIGHTS),
                ("average", "<f4", WEIGHTS),  # the moving average of the weights, which estimates use
                ("moments", "<f4", (2, WEIGHTS)),
                ("stretch", "<f4", STRETCHES[1:]),
            ],
        )
        self._state["weights"] = self._state["average"] = prior[:, 0]
        self._state["moments"][:, 1] = prior[:, 1]
        self._state["stretch"] = FIRST_STRETCH
        self._surplus = np.zeros(STRETCHES, "<f4")  # misses beyond the aim, since the last step
        self._changed = False
        for key, array in (LEARNER_KEY, self._state), (SURPLUS_KEY, self._surplus):
            if (saved := store.get(key) or b"").startswith(self.checksum):
                numbers = np.frombuffer(saved, "<f4", offset=len(self.checksum))
                if not np.isfinite(numbers).all():
                    raise ValueError("its weights are not numbers")
                array[:] = numbers.view(array.dtype).reshape(array.shape)

    def save(self) -> None:
        self._store.put(SURPLUS_KEY, self.checksum + self._surplus.tobytes())
        if self._changed:
            self._store.put(LEARNER_KEY, self.checksum + self._state.tobytes())
            self._changed = False

    def snapshot(self) -> bytes:
        """The weights and then the stretches, in half precision."""
        return b"".join(self._state[name].astype("<f2").tobytes() for name in ("average", "stretch"))

    def count_misses(self, resource: int, missed: Array, importance: Array, many: Array) -> None:
        surplus = (missed - MISS_RATES * _AIM[many, None]) * importance[:, None]
        # Run by run, so that the sums do not depend on how the runs were batched.
        np.add.at(self._surplus[resource], many, surplus.astype(np.float32))

    def step(self, learned: int) -> None:
        """One step, on the runs numbered up to `learned`."""
        state, self._changed = self._state, True
        # Slowly widen bounds that are missed too often. Those missed too seldom are narrowed only a little.
        step = (self._surplus * _STRETCH_RATE / np.sqrt(MISS_RATES)).clip(max=0.15)
        state["stretch"] = (state["stretch"] + step).clip(_LEAST_STRETCH, 2)
        self._surplus[:] = 0
        runs = self._store.runs(_replayed_numbers(learned))
        (jobs, importance), (masked, masked_importance) = (
            sample_examples(runs, n) for n in (STEP_EXAMPLES - _MASKED_EXAMPLES, _MASKED_EXAMPLES)
        )
        if not len(jobs):
            return
        jobs, importance = np.concatenate([jobs, mask_details(masked)]), np.append(importance, masked_importance)
        features = NeighbourFeatures(jobs, fetch_neighbours(self._store, jobs))
        for resource in range(len(RESOURCES)):
            needs = needed(runs, resource)
            if not np.isnan(needs).all():
                weights, moments = state["weights"][resource], state["moments"][resource]
                if batch := training_batch(features, resource, importance, float(np.nanmean(needs))):
                    _, gradient = loss_and_gradient(weights, batch)
                    adam_step(weights, moments, gradient, _LEARNING_RATE * min(learned / _WARM_UP, 1))
        state["average"] += _AVERAGING * (state["weights"] - state["average"])


def _replayed_numbers(learned: int) -> Array:
    """Run numbers from all over the history, recent ones most. The latest alone would overfit one burst."""
    depths = (np.arange(_WINDOWS) + np.random.default_rng(learned).random(_WINDOWS)) / _WINDOWS
    ends = learned - (depths**2 * min(learned, _OLDEST)).astype(int)
    numbers = np.unique(ends[:, None] - np.arange(_WINDOW))
    return numbers[numbers > 0]


def sample_examples(runs: Array, count: int) -> tuple[Array, Array]:
    """Importance sampling: evenly spaced picks that favour long runs, where most error lies, and their weights."""
    shows = np.any([~np.isnan(needed(runs, resource)) for resource in range(runs["used"].shape[1])], axis=0)
    if not shows.any():
        return runs[:0], np.zeros(0)
    times = np.nan_to_num(runs["used"][:, RUN_TIME])
    favour = (times / (times[shows].mean() + SHORT_RUN) + 0.2).clip(max=20) ** 0.6
    # The jobs of one burst are nearly one example.
    submitters = np.where(runs["user"], runs["user"], runs["application"])
    _, burst, sizes = np.unique(
        submitters ^ (runs["submit"] // 1800).astype(int), return_inverse=True, return_counts=True
    )
    cumulative = np.cumsum(favour * shows * np.minimum(4 / sizes[burst], 1) ** 0.7)
    picks = np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])
    return runs[picks], 1 / favour[picks] / np.mean(1 / favour[picks])


def mask_details(jobs: Array) -> Array:
    """Jobs as people ask about them: all lose their times, 3 in 4 their limits, half their details, some the user."""
    asked, masking = jobs.copy(), np.arange(len(jobs)) % 4
    asked["timed"] = 0
    for resource in RUN_TIME, MEMORY:
        asked["requested"][masking >= 1, resource] = np.nan
    for name in "group", "queue", "arguments", "words", "cpus":
        asked[name][masking >= 2] = 0
    asked["requested"][masking >= 2] = asked["input_size"][masking >= 2] = np.nan
    asked["user"][masking == 3] = 0
    return asked


def targets(features: NeighbourFeatures, inputs: ModelInputs, resource: int) -> tuple[Array, Array]:
    """The level that each job turned out to need, and how much it counts."""
    jobs = features.jobs[inputs.rows]
    actual = level(needed(jobs, resource), resource)
    # The longer an application's usual run, the more likely that a very short one was a false start.
    usual = features.usual_time[inputs.rows]
    importance = np.where(is_short(jobs), (SHORT_RUN / np.maximum(usual, SHORT_RUN)).clip(min=0.02), 1)
    return np.nan_to_num(actual), importance * ~np.isnan(actual)


def training_batch(features: NeighbourFeatures, resource: int, importance: Array, usual: float) -> TrainingBatch | None:
    """None if no job has a usable neighbour. `usual` is the site's mean need."""
    if (inputs := features.inputs(resource)) is None:
        return None
    actual, counts = targets(features, inputs, resource)
    usual_levels = level(np.full(len(actual), usual), resource)
    return TrainingBatch(inputs, actual, counts * importance[inputs.rows], usual_levels)


def loss_and_gradient(weights: Array, batch: TrainingBatch) -> tuple[float, Array]:
    given = batch.actual, batch.importance / max(len(batch.actual), STEP_EXAMPLES), batch.usual
    prediction = QuantilePrediction(weights, batch.inputs)
    (crps, by_weighing), (pinball, by_quantile) = prediction.crps(*given), prediction.pinball(*given)
    return crps + pinball, np.concatenate([by_weighing, by_quantile])
