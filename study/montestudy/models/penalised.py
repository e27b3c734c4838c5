"""The kernel of logistic regression with a ridge penalty, and of the choice of that penalty.

z[feature, point] holds y·(1, x), so that θ'z is a margin. The intercept θ₀ is not penalised.
"""

import math

import numpy as np
from numpy import ndarray

from montestudy.models.kernels import (
    cholesky,
    cross_products,
    dot,
    exp_of_minus,
    helper,
    kernel,
    linear_combination,
    solve,
)

DECREMENT = 1e-9  # Newton's method stops when it expects the objective to fall by less
MAX_STEPS = 100


@kernel
def fit_best_penalty(z: ndarray, c_values: ndarray) -> tuple[ndarray, bool]:
    """θ for each sample, with the C of least leave-one-out loss. Also, whether all converged."""
    size, p, n = z.shape
    best, has_converged = np.empty((size, p)), True
    theta, work, scratch = np.empty(p), np.empty((4, n)), np.empty((p + 2, p))
    whitened = np.empty((p, n))
    for b in range(size):
        theta[:] = 0.0
        least = math.inf
        for C in c_values:  # each fit starts from the one before
            has_converged &= _minimise(z[b], 1 / C, theta, work, scratch)
            loss = 0.0
            if len(c_values) > 1:
                loss = _left_out_loss(z[b], 1 / C, theta, work, scratch[:p], whitened)
            if not loss >= least:
                least = min(least, loss)
                for j in range(p):
                    best[b, j] = theta[j]
    return best, has_converged


@helper
def _minimise(z: ndarray, penalty: float, theta: ndarray, work: ndarray, scratch: ndarray) -> bool:
    """Newton's method from `theta`, in place. Returns whether it converged."""
    p, n = z.shape
    margin, p_wrong, move = work[0], work[1], work[3]
    factor, step, trial = scratch[:p], scratch[p], scratch[p + 1]
    for _ in range(MAX_STEPS):
        _factor_hessian(z, penalty, theta, work, factor)
        for j in range(p):
            step[j] = dot(p_wrong, z[j]) - (penalty * theta[j] if j else 0.0)
        decrement, length, furthest = solve(factor, step), 1.0, 0.0
        linear_combination(z, step, 0.0, move)
        for i in range(n):
            furthest = max(furthest, abs(move[i]))
        if furthest > 1:  # a step that moves no margin by 1 is sure to lower the objective
            before = _objective(margin, penalty, theta)
            for _ in range(50):
                for j in range(p):
                    trial[j] = theta[j] + length * step[j]
                linear_combination(z, trial, 0.0, margin)
                if _objective(margin, penalty, trial) <= before - 0.1 * length * decrement:
                    break
                length /= 2
        for j in range(p):
            theta[j] += length * step[j]
        if decrement < DECREMENT:
            return True
    return False


@helper
def _factor_hessian(
    z: ndarray, penalty: float, theta: ndarray, work: ndarray, factor: ndarray
) -> None:
    """Fill in the Cholesky factor, and in `work` each point's margin, P(wrong label) and weight."""
    margin, p_wrong, weight = work[0], work[1], work[2]
    linear_combination(z, theta, 0.0, margin)
    for i in range(len(margin)):
        top, bottom = exp_of_minus(abs(margin[i]))
        small, large = top / (top + bottom), bottom / (top + bottom)
        p_wrong[i], weight[i] = small if margin[i] > 0 else large, small * large
    cross_products(z, weight, factor)
    for j in range(1, len(z)):
        factor[j, j] += penalty
    cholesky(factor)


@helper
def _objective(margin: ndarray, penalty: float, theta: ndarray) -> float:
    total = penalty / 2 * dot(theta[1:], theta[1:])
    for start in range(0, len(margin), 512):  # one logarithm serves 512 factors of at most 2
        some, product = margin[start : start + 512], 1.0
        for i in range(len(some)):
            top, bottom = exp_of_minus(abs(some[i]))
            product *= 1 + top / bottom
            total += 0.0 if some[i] > 0 else -some[i]
        total += math.log(product)
    return total


@helper
def _left_out_loss(
    z: ndarray, penalty: float, theta: ndarray, work: ndarray, factor: ndarray, whitened: ndarray
) -> float:
    """The leave-one-out log loss, with one Newton step in place of each refit."""
    margin, p_wrong, weight, leverage = work[0], work[1], work[2], work[3]
    _factor_hessian(z, penalty, theta, work, factor)
    leverage[:] = 0.0
    for j in range(len(z)):
        row, values, scale = whitened[j], z[j], 1 / factor[j, j] if factor[j, j] else 0.0
        linear_combination(whitened, factor[j, :j], 0.0, row)
        for i in range(len(row)):
            row[i] = (values[i] - row[i]) * scale
            leverage[i] += row[i] * row[i]
    for i in range(len(margin)):
        margin[i] -= p_wrong[i] * leverage[i] / (1 - weight[i] * leverage[i])
    return _objective(margin, 0.0, theta)
