"""Straight lines as (intercept, slope): fitted by numerical search, and their exact risk."""

import numpy as np
from scipy import optimize

from montestudy.models.problems.losses import Loss


def least_loss(x: np.ndarray, y: np.ndarray, loss: Loss) -> np.ndarray:
    """The line with the least training loss, to a few thousandths. The loss need not be smooth."""

    def total(line: np.ndarray) -> float:
        return loss(y, line[0] + line[1] * x).sum()

    simplex = np.polynomial.polynomial.polyfit(x, y, 1) + y.std() / 5 * np.eye(3, 2)
    options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": np.inf}
    return optimize.minimize(total, simplex[-1], method="Nelder-Mead", options=options).x


def most_likely(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The line that, with some σ, maximises the likelihood of Y ~ N(intercept + slope·x, σ²)."""

    def deviance(parameters: np.ndarray) -> tuple[float, list[float]]:
        intercept, slope, log_sigma = parameters
        sigma = np.exp(log_sigma)
        z = (y - intercept - slope * x) / sigma
        square = z @ z / len(z)
        return log_sigma + square / 2, [-z.mean() / sigma, -z @ x / len(z) / sigma, 1 - square]

    options = {"ftol": 0, "gtol": 1e-7}
    return optimize.minimize(
        deviance, [0, 0, 0], jac=True, method="L-BFGS-B", options=options
    ).x[:2]  # fmt: skip


def least_squares_risk(n: int, d: int, *, intercept: bool = True) -> float:
    """The expected squared risk in units of σ², for d normal features and a linear truth."""
    return (1 + intercept / n) * (1 + d / (n - d - 1 - intercept))
