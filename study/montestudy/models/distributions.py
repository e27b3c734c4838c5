"""Distributions of one variable, and the distribution of a real response given its features."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Distribution:
    """A distribution with standard deviation 1. The Cauchy, which has none, has scale 1."""

    draw: Callable[[np.random.Generator, Shape], np.ndarray]
    quantile: Callable[[np.ndarray], np.ndarray]
    mean: float
    median: float
    skewness: float
    kurtosis: float


ROOT3, LAPLACE_SCALE = math.sqrt(3), math.sqrt(0.5)

LAWS = {
    "normal": Distribution(
        draw=lambda rng, shape: rng.standard_normal(shape),
        quantile=special.ndtri,
        mean=0, median=0, skewness=0, kurtosis=3,
    ),
    "uniform": Distribution(
        draw=lambda rng, shape: rng.uniform(-ROOT3, ROOT3, shape),
        quantile=lambda p: ROOT3 * (2 * p - 1),
        mean=0, median=0, skewness=0, kurtosis=1.8,
    ),
    "laplace": Distribution(
        draw=lambda rng, shape: rng.laplace(0, LAPLACE_SCALE, shape),
        quantile=lambda p: np.sign(0.5 - p) * LAPLACE_SCALE * np.log(2 * np.minimum(p, 1 - p)),
        mean=0, median=0, skewness=0, kurtosis=6,
    ),
    "exponential": Distribution(
        draw=lambda rng, shape: rng.standard_exponential(shape),
        quantile=lambda p: -np.log1p(-p),
        mean=1, median=math.log(2), skewness=2, kurtosis=9,
    ),
    "cauchy": Distribution(
        draw=lambda rng, shape: rng.standard_cauchy(shape),
        quantile=lambda p: np.tan(np.pi * (p - 0.5)),
        mean=math.nan, median=0, skewness=math.nan, kurtosis=math.nan,
    ),
}  # fmt: skip
FINITE_VARIANCE = ("normal", "uniform", "laplace", "exponential")


def _normal_upper_moment(t: np.ndarray, power: int) -> np.ndarray:
    density, tail = np.exp(-(t**2) / 2) / math.sqrt(2 * math.pi), special.ndtr(-t)
    return density - t * tail if power == 1 else (1 + t**2) * tail - t * density


def _laplace_upper_moment(t: np.ndarray, power: int) -> np.ndarray:
    outer = power * LAPLACE_SCALE**power * np.exp(-np.abs(t) / LAPLACE_SCALE) / 2
    return np.where(t > 0, outer, outer - t if power == 1 else 1 + t**2 - outer)


def _exponential_upper_moment(t: np.ndarray, power: int) -> np.ndarray:
    return np.where(t > -1, power * np.exp(-np.abs(t + 1)), -t if power == 1 else 1 + t**2)


# The upper partial moment E max(ε − t, 0)^power of each noise, for a power of 1 or 2.
# Here ε has mean 0 and variance 1.
NOISES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "normal": _normal_upper_moment,
    "laplace": _laplace_upper_moment,
    "exponential": _exponential_upper_moment,
}


class Response(NamedTuple):
    """Y = mean + sd·ε at each of some points. ε has the shape `noise`, mean 0 and variance 1."""

    mean: np.ndarray
    sd: np.ndarray
    noise: str

    @property
    def median(self) -> np.ndarray:
        return self.mean + self.sd * (LAWS[self.noise].median - LAWS[self.noise].mean)

    def upper_moment(self, bound: np.ndarray, power: int) -> np.ndarray:
        """E max(Y − bound, 0)^power, for a power of 1 or 2."""
        gap, scale = bound - self.mean, np.where(self.sd > 0, self.sd, 1)
        noisy = scale**power * NOISES[self.noise](gap / scale, power)
        return np.where(self.sd > 0, noisy, np.maximum(-gap, 0) ** power)
