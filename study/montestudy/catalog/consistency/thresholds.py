"""A finite class of classifiers, and Hoeffding's bound for it.

Each rule compares one feature with one of the `CUTS`, and predicts +1 either above or below it.
Arrays of losses have the shape (side, feature, cut), with the rules that predict +1 above first.
"""

import math

import numpy as np
from scipy.special import ndtr

from montestudy.models.problems.gaussian import GaussianClasses

CUTS = np.linspace(-2, 2, 21)


def count(d: int) -> int:
    return 2 * d * len(CUTS)


def train_losses(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    above = np.mean((x[..., None] >= CUTS) != (y > 0)[:, None, None], axis=0)
    return np.array([above, 1 - above])


def risks(problem: GaussianClasses) -> np.ndarray:
    spread = np.sqrt(np.einsum("cjj->cj", problem.covariances))
    z = (CUTS - problem.means[..., None]) / spread[..., None]
    above = np.einsum("c,cjt->jt", problem.weights, ndtr(problem.labels[:, None, None] * z))
    return np.array([above, 1 - above])


def hoeffding(n: int, rules: int, alpha: float) -> float:
    """With probability at least 1 − alpha, no rule's training loss is further from its risk."""
    return math.sqrt(math.log(2 * rules / alpha) / (2 * n))
