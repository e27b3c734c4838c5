"""The variance, squared bias and MSE of a vector outcome, averaged over its k elements."""

from collections.abc import Sequence

import numpy as np

from montereport.stats import formulas
from montereport.stats.columns import Column, joined, moments, summed
from montereport.stats.estimates import Estimate

MOST_ELEMENTS = 200  # whose whole covariance matrix is formed
LAGS = 8  # beyond that, the neighbours with which each replicate is paired


@formulas.quietly
def decomposition(elements: Sequence[Column], truth: np.ndarray | None) -> dict[str, Estimate]:
    """The square of an estimated bias b is too large by Var b, which is taken off.

    With covariance S between the elements, the result has variance (4 b'Sb/n + 2 tr(S²)/n²)/k².
    """
    gaps = summed(lambda _, x: 0 * x, elements)  # NaN unless a replicate has every element
    k, n = len(elements), np.float64(gaps.count)
    is_whole = n == gaps.length
    means = np.array([_mean(x if is_whole else joined(np.add, x, gaps)) for x in elements])

    def distance(centre: np.ndarray) -> Estimate:
        return formulas.mean_square(summed(lambda j, x: (x - centre[j]) ** 2 / k, elements))

    variance = distance(means) * (n / (n - 1))
    if truth is None:
        return {"variance": variance}
    mse, bias = distance(truth), means - truth
    along = moments(lambda x: [x], summed(lambda j, x: bias[j] * (x - means[j]), elements))
    noise = 2 * _trace_of_square(elements, means) / n**2
    signal = 4 * along.covariance[0, 0] / n - 2 * noise
    mcse = np.sqrt(np.maximum(signal, 0) + noise) / k
    (_, whole), (weight, part) = *mse.terms, *variance.terms
    influence = joined(lambda whole, part: whole - weight * part, whole.column, part.column)
    swell = np.nan_to_num((signal + 2 * noise) / np.sum(bias**2) / k)
    value = np.mean(bias**2) - variance.value / n
    squared_bias = formulas.statistic(value, int(n), influence, mcse, swell=swell)
    return {"variance": variance, "squared_bias": squared_bias, "mse": mse}


def _mean(x: Column) -> float:
    return float(moments(lambda x: [x], x).mean[0])


def _trace_of_square(elements: Sequence[Column], means: np.ndarray) -> float:
    """For two independent replicates, it is the expected square of their centred inner product."""
    if len(elements) <= MOST_ELEMENTS:
        return float(np.sum(moments(lambda *x: list(x), *elements).covariance ** 2))
    products = np.zeros(())
    for element, mean in zip(elements, means, strict=True):
        x = next(element.chunks()) - mean
        lags = range(1, min(LAGS + 1, len(x)))
        products = products + np.array([x * np.roll(x, lag) for lag in lags])
    usable = products[np.isfinite(products)]
    return float(np.mean(usable**2)) if usable.size else np.nan
