"""Labels a program by ridge regression on TF-IDF vectors. Fitting is quick, so a model file holds only examples.

A term that occurs c times, and is in n of the N examples, weighs (1 + ln c) * ln(1.1 N / n) / ln N. With X the
examples' scaled vectors, Y their centred one-hot labels and W their class weights, a vector x has the scores

    (x X' + intercept) (X X' + intercept + ridge / W)^-1 Y

This is the dual form of ridge regression. The chances are softmax(sharpness * scores): temperature scaling, fitted to
the scores that each example gets when its family is left out.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from loadvane.common.arrays import Floats, softmax
from loadvane.programs.elf import Unreadable
from loadvane.programs.examples import Example, common_terms, count_matrix
from loadvane.programs.terms import Terms, read_terms

_RIDGE = 0.3
_INTERCEPT = 0.1  # added to every similarity
_IMPORTS_SHARE = 0.25
_SHRINKAGE = 0.2  # added to a vector's squared length, so that a program with few terms gets a low confidence
_MIN_LENGTH = 0.8  # of a vector after shrinkage
_MAX_CONFIDENCE = 0.99
_NEAREST = 3


class SimilarProgram(msgspec.Struct):
    name: str
    label: str
    similarity: float


class Classification(msgspec.Struct):
    label: str
    confidence: float | None = None
    nearest: tuple[SimilarProgram, ...] = ()
    reason: str | None = None  # why the label is "unknown"


class Classifier:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        self._vocabulary, programs = common_terms(examples, min_programs=2)
        self._idf = (np.log(1.1 * len(examples) / programs) / np.log(len(examples))).astype(np.float32)
        self._vectors = self._vectorise([example.terms for example in examples])

        self._labels, classes, sizes = np.unique(
            [example.label for example in examples], return_inverse=True, return_counts=True
        )
        targets = np.eye(len(sizes))[classes] - 1 / len(sizes)
        weights = sizes.mean() / sizes[classes]  # each label counts the same, however many examples it has
        inverse = np.linalg.inv(self._vectors @ self._vectors.T + _INTERCEPT + np.diag(_RIDGE / weights))
        self._coefficients = inverse @ targets

        families = np.array([example.family for example in examples])
        unseen_scores = targets - _left_out_residuals(inverse, self._coefficients, families)
        self._sharpness = _calibrate(unseen_scores, classes, weights)

    def classify(self, path: Path) -> Classification:
        try:
            return self.judge(read_terms(path))
        except Unreadable as reason:
            return Classification("unknown", reason=str(reason))

    def judge(self, terms: Terms) -> Classification:
        (vector,) = self._vectorise([terms])
        if np.linalg.norm(vector) < _MIN_LENGTH:
            return Classification(
                "unknown", reason="it has too few words and imports in common with the known programs"
            )
        similarities = self._vectors @ vector
        chances = softmax(self._sharpness * (similarities + _INTERCEPT) @ self._coefficients)
        nearest = tuple(
            SimilarProgram(
                self._examples[index].name, self._examples[index].label, round(float(similarities[index]), 3)
            )
            for index in np.argsort(-similarities)[:_NEAREST]
        )
        confidence = round(min(float(chances.max()), _MAX_CONFIDENCE), 3)
        return Classification(str(self._labels[chances.argmax()]), confidence, nearest)

    def _vectorise(self, programs: Sequence[Terms]) -> Floats:
        """Words and imports are scaled apart, or thousands of words would outweigh dozens of imports."""
        counts = count_matrix(programs, self._vocabulary)
        vectors: Floats = np.log(counts.clip(min=1), dtype=np.float32)
        vectors += counts > 0
        vectors *= self._idf
        is_import = self._vocabulary % 2 == 1
        for columns, share in ((is_import, _IMPORTS_SHARE), (~is_import, 1 - _IMPORTS_SHARE)):
            block = vectors[:, columns]
            vectors[:, columns] = block * np.sqrt(share / ((block**2).sum(axis=1, keepdims=True) + _SHRINKAGE))
        return vectors


def _left_out_residuals(inverse: Floats, coefficients: Floats, families: NDArray[np.str_]) -> Floats:
    """Each example's error had its whole family been left out of the fit, in closed form."""
    residuals = np.empty_like(coefficients)
    for family in np.unique(families):
        members = np.flatnonzero(families == family)
        residuals[members] = np.linalg.solve(inverse[np.ix_(members, members)], coefficients[members])
    return residuals


def _calibrate(scores: Floats, classes: NDArray[np.intp], weights: Floats) -> float:
    """The factor that turns scores into chances. As in Platt scaling, the targets are smoothed if examples are few."""
    count, labels = scores.shape
    truth = (np.eye(labels)[classes] * count / labels + 1) / (count / labels + labels)
    factors = np.geomspace(0.1, 50, 100)
    losses = [-weights @ (truth * np.log(softmax(factor * scores))).sum(axis=1) for factor in factors]
    return float(factors[np.argmin(losses)])
