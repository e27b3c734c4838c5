"""Statistics of columns of replicates, each with the formula for its Monte Carlo standard error.

They follow Morris, White and Crowther (2019, Statistics in Medicine 38:2074). Where their MCSE
assumes normal estimates, ours uses the sample's fourth moments instead.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from montereport.stats.columns import Column, Moments, joined, moments
from montereport.stats.estimates import Estimate
from montereport.stats.influence import Influence
from montereport.stats.ranks import order_statistics

DOMINATED = "a few replicates dominate the variance, so this MCSE is unreliable"
NO_EVENTS = "all replicates agree, so the MCSE is 0; the true share may differ by 3/n_reps"

quietly = np.errstate(all="ignore")  # a statistic that does not exist is NaN


def statistic(value: float, n: int, influence: Column, mcse: float, **more: Any) -> Estimate:
    return Estimate(float(value), ((1.0, Influence(influence, float(mcse), **more)),), n)


def amended(estimate: Estimate, **changes: Any) -> Estimate:
    """With other fields in each of its influences, such as a note."""
    terms = tuple((weight, replace(each, **changes)) for weight, each in estimate.terms)
    return replace(estimate, terms=terms)


@quietly
def mean(x: Column) -> Estimate:
    centre = x.centre
    m = moments(lambda x: [x - centre], x)
    return _mean(x, centre + m.mean[0], m.n, m.mcse(1))


@quietly
def mean_and_variance(x: Column) -> tuple[Estimate, Estimate]:
    """The variance has divisor n − 1, and Var s² = (μ₄ − σ⁴(n − 3)/(n − 1))/n under any law."""
    centre, largest = x.centre, [0.0]

    def features(x: np.ndarray) -> list[np.ndarray]:
        d = x - centre
        square = d * d
        largest[0] = square.max(initial=largest[0])
        return [d, square]

    m = moments(features, x)
    n, average, variance = np.float64(m.n), centre + m.mean[0], m.covariance[0, 0]
    m2 = variance * (n - 1) / n
    m4 = m.mcse(-2 * m.mean[0], 1) ** 2 * (n - 1) + m2**2
    mcse = np.sqrt(np.maximum(m4 - variance**2 * (n - 3) / (n - 1), 0) / n)
    dominated = m4 > 10 * m2**2 and largest[0] ** 2 > 0.2 * n * m4
    influence = joined(lambda x: (np.square(x - average) - m2) / (n - 1), x)
    spread = statistic(variance, m.n, influence, mcse, note=DOMINATED if dominated else None)
    return _mean(x, average, m.n, m.mcse(1, 0)), replace(spread, is_spread=True)


def square_root(squared: Estimate) -> Estimate:
    return replace(squared**0.5, is_spread=squared.is_spread) if squared.value else squared


@quietly
def share(hits: Column) -> Estimate:
    """The mean of zeros and ones, with the binomial MCSE."""
    m = moments(lambda hit: [hit], hits)
    p, note = m.mean[0], NO_EVENTS if m.mean[0] in (0, 1) else None
    return _mean(hits, p, m.n, np.sqrt(p * (1 - p) / m.n), note=note, share=float(p))


@quietly
def relative_precision(x: Column, reference: Column) -> Estimate:
    """100 (Var reference / Var x − 1), over the replicates that both have."""
    a, b = x.centre, reference.centre

    def features(x: np.ndarray, r: np.ndarray) -> list[np.ndarray]:
        return [x - a, (x - a) ** 2, r - b, (r - b) ** 2]

    m = moments(features, x, reference)
    ratio = m.scatter[2, 2] / m.scatter[0, 0]
    gradient = np.array([2 * ratio * m.mean[0], -ratio, -2 * m.mean[2], 1]) * m.n / m.scatter[0, 0]
    return 100 * (_of_means(ratio, gradient, m, features, x, reference) - 1)


@quietly
def relative_se_error(x: Column, se: Column) -> Estimate:
    """100 (model SE / empirical SE − 1). The two are correlated, and the MCSE allows for it."""
    a = x.centre

    def features(x: np.ndarray, se: np.ndarray) -> list[np.ndarray]:
        return [x - a, (x - a) ** 2, se**2]

    m = moments(features, x, se)
    variance, model = m.covariance[0, 0], m.mean[2]
    ratio = np.sqrt(model / variance)
    gradient = ratio / 2 * np.array([2 * m.mean[0] / variance, -1 / variance, 1 / model])
    return 100 * (_of_means(ratio, gradient, m, features, x, se) - 1)


@quietly
def quantile(x: Column, p: float) -> Estimate:
    """The MCSE is a quarter of the distribution-free interval between two order statistics."""
    if (n := x.count) == 0:
        return statistic(np.nan, 0, x, np.nan)
    spread = 2 * np.sqrt(p * (1 - p) / n)
    places = (n - 1) * np.clip([p - spread, p, p + spread], 0, 1)
    ranks = sorted({*map(math.floor, places), *map(math.ceil, places)})
    found = order_statistics(x, ranks)
    low, value, high = np.interp(places, ranks, [found[rank] for rank in ranks])
    mcse = (high - low) / 4 if p - spread > 0 and p + spread < 1 else np.nan
    scale = np.nan_to_num(mcse / np.sqrt(n * p * (1 - p)))
    influence = joined(lambda x: np.where(np.isfinite(x), (p - (x <= value)) * scale, np.nan), x)
    return statistic(value, n, influence, mcse)


def minimum(x: Column) -> Estimate:
    """A fact about this run, so it has no MCSE."""
    least = min(chunk[np.isfinite(chunk)].min(initial=np.inf) for chunk in x.chunks())
    return statistic(least if x.count else np.nan, x.count, joined(lambda x: 0 * x, x), 0.0)


@quietly
def decomposition(elements: Sequence[Column], truth: np.ndarray | None) -> dict[str, Estimate]:
    """Variance, squared bias and MSE of a vector outcome, averaged over its k elements.

    The square of an estimated bias b is too large by Var b, which is taken off. With covariance S
    between the elements, the result has variance (4 b'Sb/n + 2 tr(S²)/n²)/k².
    """
    m = moments(lambda *x: list(x), *elements)
    k, n, s = len(elements), np.float64(m.n), m.covariance

    def distance(centre: np.ndarray) -> Estimate:
        def squares(*chunks: np.ndarray) -> np.ndarray:
            return sum((chunk - at) ** 2 for chunk, at in zip(chunks, centre, strict=True)) / k

        return mean(joined(squares, *elements))

    variance = replace(distance(m.mean) * (n / (n - 1)), is_spread=True)
    if truth is None:
        return {"variance": variance}
    mse, bias = replace(distance(truth), is_spread=True), m.mean - truth
    noise = 2 * np.sum(s * s) / n**2
    signal = 4 * np.einsum("i,ij,j", bias, s, bias) / n - 2 * noise
    mcse = np.sqrt(np.maximum(signal, 0) + noise) / k
    (_, whole), (weight, part) = *mse.terms, *variance.terms
    influence = joined(lambda whole, part: whole - weight * part, whole.column, part.column)
    squared_bias = statistic(np.mean(bias**2) - variance.value / n, m.n, influence, mcse)
    return {"variance": variance, "squared_bias": squared_bias, "mse": mse}


def _mean(x: Column, value: float, n: int, mcse: float, **more: Any) -> Estimate:
    scale = 1 / math.sqrt(max(n * (n - 1), 1))
    return statistic(value, n, joined(lambda x: (x - value) * scale, x), mcse, **more)


def _of_means(
    value: float, gradient: np.ndarray, m: Moments, features: Callable[..., Any], *columns: Column
) -> Estimate:
    """A smooth function of the means of some features, given its gradient."""

    def linear(*chunks: np.ndarray) -> np.ndarray:
        terms = zip(gradient, features(*chunks), m.mean, strict=True)
        return sum(weight * (feature - centre) for weight, feature, centre in terms)

    scale = 1 / math.sqrt(max(m.n * (m.n - 1), 1))
    influence = joined(lambda *chunks: scale * linear(*chunks), *columns)
    return statistic(value, m.n, influence, m.mcse(*gradient))
