"""The law of a real response given x: a mean, plus noise of a known shape and size."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from montestudy.models.problems.laws import LAPLACE_SCALE, LAWS


def _normal(t: np.ndarray, power: int) -> np.ndarray:
    density, tail = np.exp(-(t**2) / 2) / math.sqrt(2 * math.pi), special.ndtr(-t)
    return density - t * tail if power == 1 else (1 + t**2) * tail - t * density


def _laplace(t: np.ndarray, power: int) -> np.ndarray:
    outer = power * LAPLACE_SCALE**power * np.exp(-np.abs(t) / LAPLACE_SCALE) / 2
    return np.where(t > 0, outer, outer - t if power == 1 else 1 + t**2 - outer)


def _exponential(t: np.ndarray, power: int) -> np.ndarray:
    return np.where(t > -1, power * np.exp(-np.abs(t + 1)), -t if power == 1 else 1 + t**2)


# E max(ε − t, 0)^power for a power of 1 or 2, where ε has mean 0 and variance 1.
NOISES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "normal": _normal,
    "laplace": _laplace,
    "exponential": _exponential,
}


class Response(NamedTuple):
    """Y = mean + sd·ε at each of some points. ε has the shape `noise`, mean 0 and variance 1."""

    mean: np.ndarray
    sd: np.ndarray
    noise: str

    @property
    def median(self) -> np.ndarray:
        return self.mean + self.sd * (LAWS[self.noise].median - LAWS[self.noise].mean)

    def beyond(self, bound: np.ndarray, power: int) -> np.ndarray:
        """E max(Y − bound, 0)^power, for a power of 1 or 2."""
        gap, scale = bound - self.mean, np.where(self.sd > 0, self.sd, 1)
        noisy = scale**power * NOISES[self.noise](gap / scale, power)
        return np.where(self.sd > 0, noisy, np.maximum(-gap, 0) ** power)
