"""The numerical methods of this study, and the levels that its design and its claims share."""

import math
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.spatial import KDTree
from scipy.special import ndtr
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier

from montestudy import InputError
from montestudy.models import GaussianClasses, two_classes
from montestudy.models.risk import limiting_risk

# Levels and constants


PROBLEMS = {
    "spherical": two_classes("spherical"),
    "mixture": two_classes("mixture"),
    "many_features": two_classes("spherical", d=20),
}
MLE_SIZES = [30, 100, 1000, 10_000]
SIZES = [30, 125, 500, 2000]
BOUND_SIZES = [50, 100, 200, 400]
THETA = 2.0  # where the average log-likelihood is compared with its expectation
ALPHA = 0.1  # the chance that a bound may fail
NEIGHBOURS = {f"knn_{k}": k for k in (1, 3, 15)}


# The exponential model, with density θ·exp(−θx), fitted to gamma data.
#
# Its MLE is θ̂ = 1/x̄. The model is right if the shape of the data's law is 1, and wrong otherwise.


def mle_path(x: np.ndarray) -> np.ndarray:
    """The MLE from the first value, from the first two, and so on."""
    return np.arange(1, len(x) + 1) / np.cumsum(x)


def log_likelihood(theta: ArrayLike, mean: float) -> np.ndarray:
    """The average log density over a sample, or over a law, that has this mean."""
    return np.log(theta) - np.multiply(theta, mean)


class Gamma(NamedTuple):
    """The law of the data."""

    shape: float
    rate: float

    @property
    def mean(self) -> float:
        return self.shape / self.rate

    @property
    def closest(self) -> float:
        """The θ with the least divergence."""
        return 1 / self.mean

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.gamma(self.shape, 1 / self.rate, n)

    def divergence(self, theta: ArrayLike) -> np.ndarray:
        """The Kullback-Leibler divergence from this law to the model with each θ."""
        a = self.shape
        entropy = a - np.log(self.rate) + special.gammaln(a) + (1 - a) * special.digamma(a)
        return -entropy - log_likelihood(theta, self.mean)

    def mle_moments(self, n: int) -> dict[str, float]:
        """The exact mean of θ̂, and its MSE about `closest`. The law of θ̂ is inverse gamma."""
        m = n * self.shape
        mse = self.closest**2 * (m + 2) / ((m - 1) * (m - 2))
        return {"mean": self.closest * m / (m - 1), "mse": mse}

    def mle_absolute_error(self, n: int) -> float:
        """E|θ̂ − `closest`|: the bias, and twice the expected shortfall."""
        m = n * self.shape
        shortfall = special.gammaincc(m, m) - m / (m - 1) * special.gammaincc(m - 1, m)
        return self.closest * (1 / (m - 1) + 2 * shortfall)


LAWS = {"exponential": Gamma(shape=1, rate=1), "gamma": Gamma(shape=4, rate=2)}


# The k-nearest-neighbour rule, and what it tends to when n grows and k does not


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


def knn_limiting_risk(problem: GaussianClasses, k: int) -> float:
    """The limit of the risk for two classes and an odd k, to about 1e-5.

    The neighbours close in on x, so their labels become k independent draws from P(Y | x).
    """
    if k < 1 or k % 2 != 1 or len(problem.classes) != 2:
        raise InputError(f"The limit needs two classes and an odd k. Here k is {k}.")
    x, weights = problem.points(2**16, seed=0)
    minus, plus = problem.conditional(x).T
    votes_plus = special.bdtrc(k // 2, k, plus)
    return float(np.sum(weights * (minus * votes_plus + plus * (1 - votes_plus))))


@cache
def limiting_excess_risk(problem: str, method: str) -> float:
    """The limiting excess risk of LDA, or of k-NN with a fixed k."""
    law = PROBLEMS[problem]
    if method == "lda":
        risk = limiting_risk("lda", law)
    else:
        risk = knn_limiting_risk(law, NEIGHBOURS[method])
    return float(risk - law.bayes_loss())


# A tree whose votes have had no say in its cuts


class HonestTree(BaseEstimator):
    """Half of the cases choose the boxes, and the labels ±1 of the other half vote in them.

    The first half decides only where that vote is tied or empty.
    """

    def __init__(self, leaf: int, random_state: int | None = None):
        self.leaf, self.random_state = leaf, random_state

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        tree = DecisionTreeClassifier(min_samples_leaf=self.leaf, random_state=self.random_state)
        self.tree_ = tree.fit(x[::2], y[::2])
        self.votes_ = np.bincount(tree.apply(x[1::2]), y[1::2], tree.tree_.node_count)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        votes = self.votes_[self.tree_.apply(x)]
        return np.where(votes == 0, self.tree_.predict(x), np.sign(votes)).astype(int)


# A finite class of classifiers, and Hoeffding's bound for it.
#
# Each rule compares one feature with one of the `CUTS`, and predicts +1 either above or below it.
# Arrays of losses have the shape (side, feature, cut), with the rules that predict +1 above first.


CUTS = np.linspace(-2, 2, 21)


def threshold_count(d: int) -> int:
    return 2 * d * len(CUTS)


def threshold_train_losses(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    plus_above = np.mean((x[..., None] >= CUTS) != (y > 0)[:, None, None], axis=0)
    return np.array([plus_above, 1 - plus_above])


def threshold_risks(problem: GaussianClasses) -> np.ndarray:
    spread = np.sqrt(np.einsum("cjj->cj", problem.covariances))
    z = (CUTS - problem.means[..., None]) / spread[..., None]
    plus_above = np.einsum("c,cjt->jt", problem.weights, ndtr(problem.labels[:, None, None] * z))
    return np.array([plus_above, 1 - plus_above])


def hoeffding_radius(n: int, rules: int, alpha: float) -> float:
    """With probability at least 1 − alpha, no rule's training loss is further from its risk."""
    return math.sqrt(math.log(2 * rules / alpha) / (2 * n))


def gap_bound(n: int, union: bool = True) -> float:
    """Hoeffding's bound on the gap: for all thresholds of `many_features` at once, or for one."""
    rules = threshold_count(PROBLEMS["many_features"].d) if union else 1
    return hoeffding_radius(n, rules, ALPHA)
