"""The average of a measure at each level of one factor, over the scenarios of a space.

Along a range it is a regression spline, and for ordinary levels a plain mean. Both are
regressions that also have `covariates`: functions of the other factors whose mean is 0. These leave
the average as it is, and take up most of the scatter that the other factors add.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

FEWEST = 12  # scenarios, for a curve
FOR_A_KNOT = 3  # scenarios
MOST_LEVERAGE = 0.6  # that the covariates may give a scenario. Later ones are left out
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


class _Model(NamedTuple):
    functions: Callable[[np.ndarray], np.ndarray]  # of the factor, with a column for each
    basis: np.ndarray  # their values at the scenarios
    fit: np.ndarray  # from the scenarios' values to the functions' coefficients
    leverage: np.ndarray


class Smoother:
    """For scenarios at the places `x`. It serves every method and measure that has those."""

    def __init__(self, x: np.ndarray, covariates: np.ndarray, is_range: bool):
        vectors, triangle = np.linalg.qr(covariates)
        is_new = np.logical_and.accumulate(np.abs(np.diag(triangle)) > 1e-6)
        is_safe = np.square(vectors).cumsum(axis=1).max(axis=0) <= MOST_LEVERAGE
        self._others = vectors[:, is_new & is_safe]
        self._models: list[_Model] = []
        for functions in _splines(x) if is_range else [partial(_indicators, np.unique(x))]:
            rest = self._without_others(basis := functions(x))
            fit = np.linalg.pinv(rest)
            leverage = np.einsum("ij,ji->i", rest, fit) + np.square(self._others).sum(axis=1)
            self._models.append(_Model(functions, basis, fit, np.minimum(leverage, 0.99)))

    def averages(self, values: Values, at: np.ndarray, may_be_log: bool = False) -> Averages:
        """A curve's knots are two steps more than the fewest that cross-validation cannot fault.

        Those that predict best leave a bias of the order of the error, which a band would not show.
        """
        y = values.value
        is_log = may_be_log and 0 < 10 * y.min() < y.max()
        working = np.log(y) if is_log else y
        misses = np.square([self._residuals(x, working) / (1 - x.leverage) for x in self._models])
        excess = misses - misses[misses.sum(axis=1).argmin()]
        is_as_good = excess.sum(axis=1) <= np.sqrt(np.square(excess).sum(axis=1))
        model = self._models[min(int(is_as_good.argmax()) + 2, len(self._models) - 1)]
        weights = model.functions(at) @ model.fit
        if not is_log:
            errors = _error(weights, self._residuals(model, y), model.leverage, values)
            return Averages(weights @ y, *errors)
        logs = model.fit @ working
        for _ in range(50):  # a gamma regression, which follows the mean and not the geometric mean
            means = np.exp(model.basis @ logs)
            step = model.fit @ (y / means - 1)
            logs = logs + step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-6:
                break
        value, residuals = (
            np.exp(model.functions(at) @ logs),
            means * self._residuals(model, y / means),
        )
        errors = _error(weights * value[:, None] / means, residuals, model.leverage, values)
        return Averages(value, *errors, is_log=True)

    def _without_others(self, columns: np.ndarray) -> np.ndarray:
        return columns - self._others @ (self._others.T @ columns)

    def _residuals(self, model: _Model, y: np.ndarray) -> np.ndarray:
        return self._without_others(y - model.basis @ (model.fit @ y))


def _indicators(codes: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.equal.outer(x, codes).astype(float)


def _splines(x: np.ndarray) -> Iterable[CubicSpline]:
    """With more and more knots. Each is a function for each knot, which is 1 there."""
    for count in (k for k in KNOTS if k <= max(len(x) / FOR_A_KNOT, 2)):
        knots = np.unique(np.quantile(x, np.linspace(0, 1, count), method="nearest"))
        yield CubicSpline(knots, np.eye(len(knots)))


def _error(
    weights: np.ndarray, residuals: np.ndarray, leverage: np.ndarray, values: Values
) -> tuple[np.ndarray, np.ndarray]:
    """The MCSE of each row of weights, and its degrees of freedom.

    The residuals hold the scenarios' own errors, and the scatter that is left. They do not
    show an error that scenarios have in common.
    """
    squares = np.square(weights)
    own = squares @ np.square(values.mcse)
    scatter = squares @ (np.square(residuals) / (1 - leverage) ** 1.5)
    variance = np.maximum(own, scatter)
    # By Satterthwaite's formula. The scenarios' own part rests on many replicates.
    uncertain = np.divide(variance - own, variance, out=np.zeros(len(own)), where=variance > 0)
    df = squares.sum(axis=1) ** 2 / np.square(squares).sum(axis=1) / np.maximum(uncertain, 1e-3)
    if values.errors is not None:
        variance += np.maximum(np.square(weights @ values.errors).mean(axis=1) - own, 0)
    return np.sqrt(variance), df
