"""Performance measures and their Monte Carlo standard errors (MCSE).

The measures are those of Morris, White and Crowther (2019, Statistics in Medicine 38:2074). Where
their MCSE assumes normal estimates, ours uses the sample's fourth moments instead.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from montereport.columns import Column, derive, moments

DOMINATED = "a few replicates dominate the variance, so this MCSE is unreliable"
NO_EVENTS = "all replicates agree, so the MCSE is 0; the true share may differ by 3/n_reps"


class Measure(NamedTuple):
    value: float
    mcse: float
    n: int
    note: str | None = None


def mean(x: Column) -> Measure:
    centre = x.centre
    m = moments(lambda x: [x - centre], x)
    return Measure(centre + m.mean[0], m.mcse(1), m.n)


def mean_and_variance(x: Column) -> tuple[Measure, Measure]:
    """The variance has divisor n − 1, and Var s² = (μ₄ − σ⁴(n − 3)/(n − 1))/n under any law."""
    centre, largest = x.centre, [0.0]

    def features(x: np.ndarray) -> list[np.ndarray]:
        d = x - centre
        square = d * d
        largest.append(square.max(initial=0))
        return [d, square]

    m = moments(features, x)
    n, variance = np.float64(m.n), m.covariance[0, 0]
    m2 = variance * (n - 1) / n
    m4 = m.mcse(-2 * m.mean[0], 1) ** 2 * (n - 1) + m2**2
    mcse = np.sqrt(np.maximum(m4 - variance**2 * (n - 3) / (n - 1), 0) / n)
    dominated = m4 > 10 * m2**2 and max(largest) ** 2 > 0.2 * n * m4
    note = DOMINATED if dominated else None
    return Measure(centre + m.mean[0], m.mcse(1, 0), m.n), Measure(variance, mcse, m.n, note)


def square_root(squared: Measure) -> Measure:
    root = np.sqrt(squared.value)
    return squared._replace(value=root, mcse=squared.mcse / (2 * root) if root else 0.0)


def proportion(hits: Column) -> Measure:
    m = moments(lambda hit: [hit], hits)
    p = m.mean[0]
    return Measure(p, np.sqrt(p * (1 - p) / m.n), m.n, NO_EVENTS if p in (0, 1) else None)


def relative_precision(x: Column, reference: Column) -> Measure:
    """100 (Var reference / Var x − 1), over the replicates that both have."""
    a, b = x.centre, reference.centre
    m = moments(lambda x, r: [x - a, (x - a) ** 2, r - b, (r - b) ** 2], x, reference)
    ratio = m.scatter[2, 2] / m.scatter[0, 0]
    gradient = np.array([2 * ratio * m.mean[0], -ratio, -2 * m.mean[2], 1]) * m.n / m.scatter[0, 0]
    return Measure(100 * (ratio - 1), 100 * m.mcse(*gradient), m.n)


def relative_se_error(x: Column, se: Column) -> Measure:
    """100 (model SE / empirical SE − 1). The two are correlated, and the MCSE allows for it."""
    a = x.centre
    m = moments(lambda x, se: [x - a, (x - a) ** 2, se**2], x, se)
    variance, model = m.covariance[0, 0], m.mean[2]
    ratio = np.sqrt(model / variance)
    gradient = ratio / 2 * np.array([2 * m.mean[0] / variance, -1 / variance, 1 / model])
    return Measure(100 * (ratio - 1), 100 * m.mcse(*gradient), m.n)


def interval(x: Column, se: Column, df: Column | None, level: float) -> tuple[Column, Column]:
    """Estimate ± critical value × se, from Student's t if there are degrees of freedom."""
    p = (1 + level) / 2
    if df is None:
        half = derive(lambda se: special.ndtri(p) * se, se)
    else:
        half = derive(lambda se, df: special.stdtrit(df, p) * se, se, df)
    half = derive(lambda x, half: np.where(np.isfinite(x + half), half, np.nan), x, half)
    return derive(np.subtract, x, half), derive(np.add, x, half)


def covers(lower: Column, upper: Column, value: float) -> Column:
    return derive(lambda lower, upper: (lower <= value) & (value <= upper), lower, upper)


def quantile(x: Column, p: float) -> Measure:
    """The MCSE is a quarter of the distribution-free interval between two order statistics."""
    n = sum(int(np.count_nonzero(np.isfinite(chunk))) for chunk in x.chunks())
    if n == 0:
        return Measure(np.nan, np.nan, 0)
    spread = 2 * np.sqrt(p * (1 - p) / n)
    ranks = (n - 1) * np.clip([p - spread, p, p + spread], 0, 1)
    below, values = _around(x, p, ranks)
    low, value, high = np.interp(ranks, below + np.arange(len(values)), values)
    inside = p - spread > 0 and p + spread < 1
    return Measure(value, (high - low) / 4 if inside else np.nan, n)


def _around(x: Column, p: float, ranks: np.ndarray) -> tuple[int, np.ndarray]:
    """The sorted values near some ranks, and how many lie below. The first chunk says where."""
    pilot = next(x.chunks())
    pilot = pilot[np.isfinite(pilot)]
    reach = 8 * np.sqrt(p * (1 - p) / max(len(pilot), 1))
    windows = [(-np.inf, np.inf)]
    if len(pilot) > 1000:
        windows.insert(0, np.quantile(pilot, np.clip([p - reach, p + reach], 0, 1)))
    for low, high in windows:
        below, kept = 0, []
        for chunk in x.chunks():
            finite = chunk[np.isfinite(chunk)]
            below += int(np.count_nonzero(finite < low))
            kept.append(finite[(low <= finite) & (finite <= high)])
        values = np.sort(np.concatenate(kept))
        if below <= ranks[0] and ranks[-1] <= below + len(values) - 1:
            break
    return below, values


def decomposition(elements: Sequence[Column], truth: np.ndarray | None) -> dict[str, Measure]:
    """Variance, squared bias and MSE of a vector outcome, averaged over its k elements.

    The square of an estimated bias b is too large by Var b, which is taken off. With covariance S
    between the elements, the result has variance (4 b'Sb/n + 2 tr(S²)/n²)/k².
    """
    m = moments(lambda *x: list(x), *elements)
    k, n, s = len(elements), np.float64(m.n), m.covariance

    def distance(centre: np.ndarray) -> Measure:
        return mean(derive(lambda *x: np.mean((np.array(x).T - centre) ** 2, axis=1), *elements))

    variance = np.trace(s) / k
    found = {"variance": Measure(variance, distance(m.mean).mcse * n / (n - 1), m.n)}
    if truth is not None:
        bias = m.mean - truth
        noise = 2 * np.sum(s * s) / n**2
        signal = 4 * np.einsum("i,ij,j", bias, s, bias) / n - 2 * noise
        mcse = np.sqrt(np.maximum(signal, 0) + noise) / k
        found["squared_bias"] = Measure(np.mean(bias**2) - variance / n, mcse, m.n)
        found["mse"] = distance(truth)
    return found
