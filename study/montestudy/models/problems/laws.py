"""Laws of one variable with scale 1, and the moments of statistics under them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Law:
    """A law with standard deviation 1 (the Cauchy law, which has none, has scale 1)."""

    draw: Callable[[np.random.Generator, Shape], np.ndarray]
    quantile: Callable[[np.ndarray], np.ndarray]
    mean: float
    median: float
    skewness: float
    kurtosis: float


ROOT3, LAPLACE_SCALE = math.sqrt(3), math.sqrt(0.5)

LAWS = {
    "normal": Law(
        draw=lambda rng, shape: rng.standard_normal(shape),
        quantile=special.ndtri,
        mean=0, median=0, skewness=0, kurtosis=3,
    ),
    "uniform": Law(
        draw=lambda rng, shape: rng.uniform(-ROOT3, ROOT3, shape),
        quantile=lambda p: ROOT3 * (2 * p - 1),
        mean=0, median=0, skewness=0, kurtosis=1.8,
    ),
    "laplace": Law(
        draw=lambda rng, shape: rng.laplace(0, LAPLACE_SCALE, shape),
        quantile=lambda p: np.sign(0.5 - p) * LAPLACE_SCALE * np.log(2 * np.minimum(p, 1 - p)),
        mean=0, median=0, skewness=0, kurtosis=6,
    ),
    "exponential": Law(
        draw=lambda rng, shape: rng.standard_exponential(shape),
        quantile=lambda p: -np.log1p(-p),
        mean=1, median=math.log(2), skewness=2, kurtosis=9,
    ),
    "cauchy": Law(
        draw=lambda rng, shape: rng.standard_cauchy(shape),
        quantile=lambda p: np.tan(np.pi * (p - 0.5)),
        mean=math.nan, median=0, skewness=math.nan, kurtosis=math.nan,
    ),
}  # fmt: skip
FINITE_VARIANCE = ("normal", "uniform", "laplace", "exponential")


def sample(rng: np.random.Generator, size: int, law: str, n: int, sigma: float) -> np.ndarray:
    x = LAWS[law].draw(rng, (size, n))
    x *= sigma
    return x


def moment_theory(mean: float, variance: float, truth: float) -> dict[str, float]:
    """The measures that follow from an estimator's exact mean and variance."""
    bias = mean - truth
    spread = {"variance": variance, "empirical_se": math.sqrt(variance), "mse": bias**2 + variance}
    return {"mean": mean, "bias": bias, "relative_bias": bias / (truth or math.nan), **spread}


def variance_of_variance(law: str, n: int, divisor: float) -> float:
    """The variance of Σ(x − x̄)²/divisor, in units of σ⁴."""
    return ((n - 1) / divisor) ** 2 * (LAWS[law].kurtosis - (n - 3) / (n - 1)) / n


def best_divisor(law: str, n: float) -> float:
    """The divisor of Σ(x − x̄)² with the least mean squared error."""
    return n + 1 + (LAWS[law].kurtosis - 3) * (n - 1) / n


@cache
def median_moments(law: str, n: int) -> tuple[float, float]:
    """The exact mean and variance of the sample median, by quadrature.

    The k-th smallest of n uniforms is U ~ Beta(k, n − k + 1), and the next is U + (1 − U)V with
    V ~ Beta(1, n − k). Both are integrated on the scale of their normal scores.
    """
    z = np.linspace(-6.5, 6.5, 801)
    weights = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
    k, quantile = (n + 1) // 2, LAWS[law].quantile
    u = special.betaincinv(k, n - k + 1, special.ndtr(z))
    median = quantile(u)
    if n % 2 == 0:
        above = (1 - u)[:, None] * special.ndtr(-z) ** (1 / (n - k))
        median = (median[:, None] + quantile(1 - np.maximum(above, 1e-15))) / 2
        weights = np.outer(weights, weights)
    mean = float(np.sum(weights * median)) if LAWS[law].skewness else 0.0
    return mean, float(np.sum(weights * (median - mean) ** 2))
