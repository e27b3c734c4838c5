"""Fitted classifiers. Each object holds a batch of them, one for each replicate on axis 0."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

BINARY = np.array([-1, 1], dtype=np.int8)


@dataclass(frozen=True)
class Boundary:
    """Rules that predict +1 where x'·quadratic·x + slope'·x + intercept ≥ 0, and −1 elsewhere."""

    slope: np.ndarray  # (size, d)
    intercept: np.ndarray  # (size,)
    quadratic: np.ndarray | None = None  # (size, d, d), or None for linear rules
    flags: Mapping[str, np.ndarray] = field(default_factory=dict)

    def score(self, x: np.ndarray) -> np.ndarray:
        """Scores at points x of shape (m, d), or (size, m, d) for points of each rule's own."""
        gradient = self.slope[:, None]
        if self.quadratic is not None:
            gradient = gradient + x @ self.quadratic
        return np.einsum("...j,...j->...", gradient, x) + self.intercept[:, None]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.where(self.score(x) >= 0, 1, -1)

    def posterior(self, x: np.ndarray) -> np.ndarray:
        """P(−1 | x) and P(+1 | x), reading the score as log-odds."""
        return special.expit(self.score(x)[..., None] * BINARY)

    def boundary(self) -> "Boundary":
        return self

    def shifted(self, by: ArrayLike) -> "Boundary":
        return replace(self, intercept=self.intercept + by)


@dataclass(frozen=True)
class Generative:
    """A normal density and a prior for each of K classes, joined by Bayes' theorem."""

    classes: np.ndarray  # (K,)
    priors: np.ndarray  # (size, K)
    means: np.ndarray  # (size, K, d)
    precisions: np.ndarray  # (size, K, d, d), or (size, 1, d, d) if the classes share one
    log_dets: np.ndarray  # of the covariances: (size, K) or (size, 1)
    flags: Mapping[str, np.ndarray] = field(default_factory=dict)

    def posterior(self, x: np.ndarray) -> np.ndarray:
        """P(class | x), with classes on the last axis."""
        centred = x[..., None, :, :] - self.means[:, :, None]
        distance = np.einsum("...j,...j->...", centred @ self.precisions, centred)
        with np.errstate(divide="ignore"):
            log_joint = (np.log(self.priors) - self.log_dets / 2)[..., None] - distance / 2
        return special.softmax(log_joint, axis=1).swapaxes(1, 2)

    def predict(self, x: np.ndarray, costs: ArrayLike | None = None) -> np.ndarray:
        """The class with the least expected cost. `costs[true, predicted]` defaults to 0-1 loss."""
        costs = 1 - np.eye(len(self.classes)) if costs is None else np.asarray(costs, dtype=float)
        return self.classes[::-1][(self.posterior(x) @ costs)[..., ::-1].argmin(axis=-1)]

    def with_priors(self, priors: ArrayLike) -> "Generative":
        """The same densities under new priors. A class that was never seen stays impossible."""
        new = np.asarray(priors, dtype=float) * (self.priors > 0)
        return replace(self, priors=new / new.sum(axis=1, keepdims=True))

    def boundary(self) -> Boundary:
        """The log-odds of the second of two classes. With a class missing, the constant ±1."""
        minus, plus = self.means[:, 0], self.means[:, 1]
        p_minus, p_plus = self.precisions[:, 0], self.precisions[:, -1]
        both = (self.priors[:, 0] > 0) & (self.priors[:, 1] > 0)
        odds = np.divide(self.priors[:, 1], self.priors[:, 0], out=np.ones(len(both)), where=both)
        slope = np.einsum("bij,bj->bi", p_plus, plus - minus)
        intercept = np.log(odds) - np.einsum("bi,bi->b", slope, plus + minus) / 2
        quadratic = None
        if self.precisions.shape[1] > 1:  # add (x − minus)'Q(x − minus), with Q as follows
            quadratic = (p_minus - p_plus) / 2 * both[:, None, None]
            pull = np.einsum("bij,bj->bi", quadratic, minus)
            slope -= 2 * pull
            intercept += np.einsum("bi,bi->b", pull, minus)
            intercept += (self.log_dets[:, 0] - self.log_dets[:, 1]) / 2
        intercept = np.where(both, intercept, np.sign(self.priors[:, 1] - self.priors[:, 0]))
        return Boundary(slope * both[:, None], intercept, quadratic, self.flags)
