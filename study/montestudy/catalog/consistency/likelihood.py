"""The exponential model, with density θ·exp(−θx), fitted to gamma data.

Its MLE is θ̂ = 1/x̄. The model is right if the shape of the data's law is 1, and wrong otherwise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def path(x: np.ndarray) -> np.ndarray:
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
        short = special.gammaincc(m, m) - m / (m - 1) * special.gammaincc(m - 1, m)
        return self.closest * (1 / (m - 1) + 2 * short)
