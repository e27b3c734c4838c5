"""The average of a measure at each level of one factor, over the scenarios of a space.

Along a range it is a regression spline, and for ordinary levels a plain mean. Both are weighted
sums of the scenarios' values, so both get their error in the same way.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

FEWEST = 12  # scenarios, for a curve
FOR_A_KNOT = 3  # scenarios
KNOTS = (2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 28)


class Averages(NamedTuple):
    value: np.ndarray
    mcse: np.ndarray
    df: np.ndarray  # the degrees of freedom of each MCSE
    is_log: bool = False  # the error is in proportion to the value

    def interval(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        """At the normal critical value `z`."""
        reach = -special.stdtrit(self.df, special.ndtr(-z)) * self.mcse
        if self.is_log:
            return self.value / np.exp(reach / self.value), self.value * np.exp(reach / self.value)
        return self.value - reach, self.value + reach


class Values(NamedTuple):
    """Of some scenarios. If their errors are related, `errors` has a column for each simulated."""

    value: np.ndarray
    mcse: np.ndarray
    errors: np.ndarray | None = None


def by_level(codes: np.ndarray, values: Values, at: np.ndarray) -> Averages:
    """The mean of the scenarios that have each of the codes `at`."""
    weights = np.equal.outer(at, codes) / np.equal.outer(at, codes).sum(axis=1, keepdims=True)
    counts = np.bincount(codes)[codes]
    residuals = values.value - np.bincount(codes, values.value)[codes] / counts
    return Averages(
        weights @ values.value, *_error(weights, residuals, 1 / counts, values), is_log=False
    )


def curve(x: np.ndarray, values: Values, at: np.ndarray, may_be_log: bool = False) -> Averages:
    """A smooth curve at some places. It needs `FEWEST` scenarios, and two distinct `x`.

    Its knots are two steps more than cross-validation chooses. Those that predict best leave a bias
    of the order of the error, which the band would not show.
    """
    y, splines = values.value, _splines(x.astype(float).tobytes())
    is_log = may_be_log and 0 < 10 * y.min() < y.max()
    working = np.log(y) if is_log else y
    misses = [
        np.square((working - s.basis @ (s.fit @ working)) / (1 - s.leverage)).sum() for s in splines
    ]
    spline = splines[min(int(np.argmin(misses)) + 2, len(splines) - 1)]
    weights = spline.functions(at) @ spline.fit
    if not is_log:
        residuals = y - spline.basis @ (spline.fit @ y)
        return Averages(weights @ y, *_error(weights, residuals, spline.leverage, values))
    for _ in range(50):  # a gamma regression, which follows the mean, and not the geometric mean
        logs = spline.basis @ (spline.fit @ working)
        residuals = y / np.exp(logs) - 1
        previous, working = working, logs + residuals / max(np.abs(spline.fit @ residuals).max(), 1)
        if np.allclose(previous, working, rtol=0, atol=1e-6):
            break
    value = np.exp(weights @ working)
    weights = weights * value[:, None] / np.exp(logs)
    return Averages(value, *_error(weights, y - np.exp(logs), spline.leverage, values), is_log=True)


def _error(
    weights: np.ndarray, residuals: np.ndarray, leverage: np.ndarray, values: Values
) -> tuple[np.ndarray, np.ndarray]:
    """The MCSE of each row of weights, and its degrees of freedom.

    The residuals hold the scenarios' own errors, and the scatter that the other factors add. They
    do not show an error that scenarios have in common.
    """
    squares = np.square(weights)
    own = squares @ np.square(values.mcse)
    scatter = squares @ (np.square(residuals) / np.maximum(1 - leverage, 1e-6))
    variance = np.maximum(own, scatter)
    # By Satterthwaite's formula. The scenarios' own part rests on many replicates.
    uncertain = np.divide(variance - own, variance, out=np.zeros(len(own)), where=variance > 0)
    df = squares.sum(axis=1) ** 2 / np.square(squares).sum(axis=1) / np.maximum(uncertain, 1e-3)
    if values.errors is not None:
        variance += np.maximum(np.square(weights @ values.errors).mean(axis=1) - own, 0)
    return np.sqrt(variance), df


class _Spline(NamedTuple):
    functions: CubicSpline  # one for each knot
    basis: np.ndarray  # their values at the scenarios
    fit: np.ndarray  # from the scenarios' values to those at the knots
    leverage: np.ndarray


@lru_cache(maxsize=16)
def _splines(places: bytes) -> list[_Spline]:
    """With more and more knots. The same places serve every method and measure."""
    x, splines = np.frombuffer(places), list[_Spline]()
    for count in (k for k in KNOTS if k <= max(len(x) / FOR_A_KNOT, 2)):
        knots = np.unique(np.quantile(x, np.linspace(0, 1, count), method="nearest"))
        functions = CubicSpline(knots, np.eye(len(knots)))
        fit = np.linalg.pinv(basis := functions(x))
        leverage = np.einsum("ij,ji->i", basis, fit)
        if len(splines) and leverage.max() > 0.98:
            break
        splines.append(_Spline(functions, basis, fit, np.minimum(leverage, 0.99)))
    return splines
