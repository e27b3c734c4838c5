"""The k-nearest-neighbour rule, and what it tends to when n grows and k does not."""

from typing import Self

import numpy as np
from scipy import special
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator

from montestudy.errors import InputError
from montestudy.models.problems.gaussian import GaussianClasses


class Neighbours(BaseEstimator):
    """A vote of an odd number k of labels ±1.

    It predicts as `KNeighborsClassifier` does, whose checks cost more than its search at our sizes.
    """

    def __init__(self, k: int):
        self.k = k

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        self.tree_, self.labels_ = KDTree(x), y
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        nearest = self.tree_.query(x, self.k)[1].reshape(len(x), self.k)
        return np.sign(self.labels_[nearest].sum(axis=1))


def limiting_risk(problem: GaussianClasses, k: int) -> float:
    """The limit of the risk for two classes and an odd k, to about 1e-5.

    The neighbours close in on x, so their labels become k independent draws from P(Y | x).
    """
    if k < 1 or k % 2 != 1 or len(problem.classes) != 2:
        raise InputError(f"The limit needs two classes and an odd k, unlike k = {k}.")
    x, weights = problem.points(2**16, seed=0)
    minus, plus = problem.conditional(x).T
    votes_plus = special.bdtrc(k // 2, k, plus)
    return float(np.sum(weights * (minus * votes_plus + plus * (1 - votes_plus))))
