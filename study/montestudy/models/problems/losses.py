"""Losses. Each knows its expectation under the law of Y given x, and the action that minimises it.

For classes that law is an array of probabilities, with classes on the last axis. For a real
response it is a `Response`.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from montestudy.errors import InputError
from montestudy.models.problems.noise import Response


class Loss(Hashable, Protocol):
    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The loss of each action. A class is given by its position among the classes."""

    def expected(self, law: Any, action: np.ndarray) -> np.ndarray:
        """The conditional expected loss of an action."""

    def best(self, law: Any) -> np.ndarray:
        """The Bayes rule: the action with the least conditional expected loss."""


@dataclass(frozen=True, init=False)
class Costs:
    """`matrix[i][j]` is the cost of predicting class j when the truth is class i.

    Classes are in increasing order, so for labels ±1 `matrix[1][0]` is the cost of a miss.
    """

    matrix: tuple[tuple[float, ...], ...] | None

    def __init__(self, matrix: ArrayLike):
        array = np.asarray(matrix, dtype=float)
        if array.ndim != 2 or len(array) != array.shape[1] or not np.isfinite(array).all():
            raise InputError(f"A cost matrix must be square and finite, unlike {array.tolist()}.")
        object.__setattr__(self, "matrix", tuple(map(tuple, array.tolist())))

    def table(self, classes: int) -> np.ndarray:
        if self.matrix is not None and len(self.matrix) != classes:
            raise InputError(f"The cost matrix has {len(self.matrix)} rows, for {classes} classes.")
        return 1 - np.eye(classes) if self.matrix is None else np.array(self.matrix)

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        return y != action if self.matrix is None else np.array(self.matrix)[y, action]

    def expected(self, law: np.ndarray, action: np.ndarray) -> np.ndarray:
        return np.sum(law * self.table(law.shape[-1]).T[action], axis=-1)

    def best(self, law: np.ndarray) -> np.ndarray:
        """A tie goes to the last class, as a score of 0 predicts +1."""
        last = law.shape[-1] - 1
        return last - (law @ self.table(last + 1))[..., ::-1].argmin(axis=-1)

    def log_odds_threshold(self) -> float:
        """With two classes, the log-odds of the second at which it becomes the best prediction."""
        (right_0, false_alarm), (miss, right_1) = self.table(2)
        if false_alarm <= right_0 or miss <= right_1:
            raise InputError("With two classes, each mistake must cost more than being right.")
        return float(np.log((false_alarm - right_0) / (miss - right_1)))


class ZeroOne(Costs):
    """Every mistake costs 1, with any number of classes."""

    def __init__(self) -> None:
        object.__setattr__(self, "matrix", None)


@dataclass(frozen=True)
class LogLoss:
    """−log of the probability given to the true class, which counts as at least 1e-15."""

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(np.take_along_axis(action, y[..., None], -1)[..., 0], 1e-15))

    def expected(self, law: np.ndarray, action: np.ndarray) -> np.ndarray:
        return -special.xlogy(law, np.maximum(action, 1e-15)).sum(axis=-1)

    def best(self, law: np.ndarray) -> np.ndarray:
        return law


@dataclass(frozen=True)
class Squared:
    """(y − action)², with no ½. Its Bayes rule is the conditional mean."""

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        return (y - action) ** 2

    def expected(self, law: Response, action: np.ndarray) -> np.ndarray:
        return law.sd**2 + (law.mean - action) ** 2

    def best(self, law: Response) -> np.ndarray:
        return law.mean


@dataclass(frozen=True)
class Absolute:
    """|y − action|. Its Bayes rule is the conditional median."""

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        return np.abs(y - action)

    def expected(self, law: Response, action: np.ndarray) -> np.ndarray:
        return 2 * law.beyond(action, 1) - (law.mean - action)

    def best(self, law: Response) -> np.ndarray:
        return law.median


@dataclass(frozen=True)
class Huber:
    """r² for a residual r of at most c = `threshold` in size, and 2c|r| − c² beyond.

    Like `Squared` it has no ½. Its Bayes rule is the Huber location: the action at which the
    residual, clipped to ±c, has mean 0.
    """

    threshold: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.threshold < np.inf:
            raise InputError(f"threshold must be positive and finite, not {self.threshold}.")

    def __call__(self, y: np.ndarray, action: np.ndarray) -> np.ndarray:
        size = np.abs(y - action)
        clipped = np.minimum(size, self.threshold)
        return clipped * (2 * size - clipped)

    def expected(self, law: Response, action: np.ndarray) -> np.ndarray:
        """The loss is (r + c)₊² − (r − c)₊² − 2cr − c², where t₊ = max(t, 0)."""
        c = self.threshold
        squares = law.beyond(action - c, 2) - law.beyond(action + c, 2)
        return squares - 2 * c * (law.mean - action) - c**2

    def best(self, law: Response) -> np.ndarray:
        """By bisection. For each of our noises it lies between the median and the mean."""
        sds, which = np.unique(law.sd, return_inverse=True)
        centred = Response(np.zeros(len(sds)), sds, law.noise)
        c, low, high = self.threshold, centred.median, centred.mean
        for _ in range(30 if np.any(low != high) else 0):
            middle = (low + high) / 2
            is_low = centred.beyond(middle - c, 1) - centred.beyond(middle + c, 1) > c
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        return law.mean + ((low + high) / 2)[which]
