"""What `auto` learns at a site: its weights, and how far its bounds must be stretched."""

from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

from loadvane.jobs.estimator import lessons
from loadvane.jobs.estimator.evidence import needed
from loadvane.jobs.estimator.features import Comparison
from loadvane.jobs.estimator.model import MISS_RATES, WEIGHTS
from loadvane.jobs.estimator.neighbours import fetch_neighbours
from loadvane.jobs.estimator.network import adam_step
from loadvane.jobs.estimator.runs import Array
from loadvane.jobs.estimator.store import LEARNER_KEY, SURPLUS_KEY, Store
from loadvane.jobs.resources import RESOURCES

PRIOR = Path(__file__).with_name("prior.npy")
# By resource, whether the application has many runs, and miss rate.
STRETCHES = len(RESOURCES), 2, len(MISS_RATES)
_EXAMPLES, _VAGUE_EXAMPLES = 68, 12
_SPELLS, _SPELL, _OLDEST = 16, 64, 100_000  # a lesson draws on so many spells of so many runs, from this far back
_LEARNING_RATE, _AVERAGING, _STRETCH_RATE = 1.5e-3, 0.1, 0.004
_GROWN = 8192  # a shorter history takes smaller steps, or its accidents would undo the prior
# Misses come in bursts, most of all on first runs, so calibration aims under the promised rate.
_AIM = np.array([0.4, 0.95])
FIRST_STRETCH = np.broadcast_to(np.array([[0.4], [0.1]], np.float32), STRETCHES)
_LEAST_STRETCH = np.outer([-0.1, -0.15], [1, 1, 1, 6])  # the rarest bound lies furthest out, so may come in most
# Every run of a young history calibrates, and then one in so many. The golden ratio picks them in step with no cycle.
_YOUNG, _CALIBRATING, _GOLDEN = 2048, 4, (1 + 5**0.5) / 2


@cache
def load_prior() -> Array:
    """For each resource, the fitted weights and the optimiser's second moments."""
    prior: Array = np.load(PRIOR)[[("run_time", "memory", "cpu").index(row.prior) for row in RESOURCES.values()]]
    return prior


def calibration_weights(runs: Array) -> Array:
    """How many runs each one's misses stand for. Most stand for none, so advice from a log need not score them."""
    picked = runs["number"] * _GOLDEN % 1 < 1 / _CALIBRATING
    return np.where(runs["number"] <= _YOUNG, 1, picked * _CALIBRATING)


class Learner:
    def __init__(self, store: Store, prior: Array) -> None:
        self._store = store
        # Saved weights carry this mark. Those that grew from another prior may not fit the model, so are not read.
        self.mark = crc32(prior.tobytes()).to_bytes(4)
        self._state = np.zeros(
            len(RESOURCES),
            [
                ("weights", "<f4", WEIGHTS),
                ("average", "<f4", WEIGHTS),  # of recent weights: steadier than any of them, so this is released
                ("moments", "<f4", (2, WEIGHTS)),
                ("stretch", "<f4", STRETCHES[1:]),
            ],
        )
        self._state["weights"] = self._state["average"] = prior[:, 0]
        self._state["moments"][:, 1] = prior[:, 1]
        self._state["stretch"] = FIRST_STRETCH
        self._surplus = np.zeros(STRETCHES, "<f4")  # misses beyond the aim, since the last lesson
        self._taught = False
        for key, array in (LEARNER_KEY, self._state), (SURPLUS_KEY, self._surplus):
            if (saved := store.get(key) or b"").startswith(self.mark):
                numbers = np.frombuffer(saved, "<f4", offset=len(self.mark))
                if not np.isfinite(numbers).all():
                    raise ValueError("its weights are not numbers")
                array[:] = numbers.view(array.dtype).reshape(array.shape)

    def save(self) -> None:
        self._store.put(SURPLUS_KEY, self.mark + self._surplus.tobytes())
        if self._taught:
            self._store.put(LEARNER_KEY, self.mark + self._state.tobytes())
            self._taught = False

    def release(self) -> bytes:
        """The weights and then the stretches, in half precision."""
        return b"".join(self._state[name].astype("<f2").tobytes() for name in ("average", "stretch"))

    def count_misses(self, resource: int, missed: Array, importance: Array, many: Array) -> None:
        surplus = (missed - MISS_RATES * _AIM[many, None]) * importance[:, None]
        # Run by run, so that the sums do not depend on how the runs were batched.
        np.add.at(self._surplus[resource], many, surplus.astype(np.float32))

    def take_lesson(self, learned: int) -> None:
        """One step, on the runs numbered up to `learned`."""
        state, self._taught = self._state, True
        # Slowly widen bounds that are missed too often. Those missed too seldom are narrowed only a little.
        step = (self._surplus * _STRETCH_RATE / np.sqrt(MISS_RATES)).clip(max=0.15)
        state["stretch"] = (state["stretch"] + step).clip(_LEAST_STRETCH, 2)
        self._surplus[:] = 0
        runs = self._store.runs(_revision(learned))
        (jobs, importance), (vague, vague_importance) = (lessons.draw(runs, n) for n in (_EXAMPLES, _VAGUE_EXAMPLES))
        if not len(jobs):
            return
        jobs, importance = np.concatenate([jobs, lessons.vaguer(vague)]), np.append(importance, vague_importance)
        comparison = Comparison(jobs, fetch_neighbours(self._store, jobs))
        for resource in range(len(RESOURCES)):
            needs = needed(runs, resource)
            if not np.isnan(needs).all():
                weights, moments = state["weights"][resource], state["moments"][resource]
                slope = lessons.gradient(weights, comparison, resource, importance, float(np.nanmean(needs)))
                if slope is not None:
                    adam_step(weights, moments, slope, _LEARNING_RATE * min(learned / _GROWN, 1))
        state["average"] += _AVERAGING * (state["weights"] - state["average"])


def _revision(learned: int) -> Array:
    """Run numbers from all over the history, recent ones most. The latest alone would teach one burst's luck."""
    depths = (np.arange(_SPELLS) + np.random.default_rng(learned).random(_SPELLS)) / _SPELLS
    ends = learned - (depths**2 * min(learned, _OLDEST)).astype(int)
    numbers = np.unique(ends[:, None] - np.arange(_SPELL))
    return numbers[numbers > 0]
