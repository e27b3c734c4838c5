"""Compiled inner loops of the batched learners.

Data come as x[replicate, feature, point], so that loops over points vectorise. Replicates are
fitted one at a time, and none depends on its neighbours.
"""

import math

import numpy as np
from numpy import ndarray

from montestudy.models.compiled import helper, kernel
from montestudy.models.inner import cholesky, combine, dot, exp_of_minus, score_equations, solve

DECREMENT = 1e-9  # Newton's method stops when it expects the deviance to fall by less
MAX_STEPS = 300
SEPARATED, SINGULAR, UNFINISHED = 1, 2, 4


@kernel
def invert(covariances: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The inverse, log determinant and rank of each matrix, leaving aliased features out."""
    size, d, _ = covariances.shape
    inverses, log_dets, ranks = np.zeros((size, d, d)), np.zeros(size), np.empty(size, np.int64)
    for b in range(size):
        factor = covariances[b].copy()
        ranks[b] = cholesky(factor)
        for j in range(d):
            inverses[b, j, j] = 1.0
            solve(factor, inverses[b, j])
            log_dets[b] += 2 * math.log(factor[j, j]) if factor[j, j] else 0.0
    return inverses, log_dets, ranks


@kernel
def class_moments(
    x: ndarray, y: ndarray, classes: ndarray, pooled: bool
) -> tuple[ndarray, ndarray, ndarray]:
    """Each class's count, mean and scatter about that mean, or the sum of those scatters."""
    size, d, n = x.shape
    counts, means = np.zeros((size, len(classes))), np.zeros((size, len(classes), d))
    scatters = np.empty((size, 1 if pooled else len(classes), d, d))
    member, centred = np.empty(n), np.empty((d, n))
    for b in range(size):
        for k in range(len(classes)):
            labels, label, first = y[b], classes[k], 0
            for i in range(n):
                member[i] = labels[i] == label
            while first < n - 1 and not member[first]:
                first += 1
            counts[b, k] = dot(member, member)
            for j in range(d):
                # Summing about a member makes a constant feature's scatter exactly zero.
                values, row, origin, total = x[b, j], centred[j], x[b, j, first], 0.0
                for i in range(n):
                    total += (values[i] - origin) if member[i] else 0.0
                mean = means[b, k, j] = origin + total / max(counts[b, k], 1.0)
                if k == 0 or not pooled:
                    for i in range(n):
                        row[i] = member[i] * (values[i] - mean)
                else:
                    for i in range(n):
                        row[i] += member[i] * (values[i] - mean)
            if k == len(classes) - 1 or not pooled:
                scatter = scatters[b, 0 if pooled else k]
                for j in range(d):
                    for m in range(j + 1):
                        scatter[j, m] = scatter[m, j] = dot(centred[j], centred[m])
    return counts, means, scatters


@kernel
def training_errors(x: ndarray, y: ndarray, slope: ndarray, intercept: ndarray) -> ndarray:
    """The share of each sample that its linear rule gets wrong."""
    size, _, n = x.shape
    shares, score = np.empty(size), np.empty(n)
    for b in range(size):
        combine(x[b], slope[b], intercept[b], score)
        labels, wrong = y[b], 0
        for i in range(n):
            wrong += (score[i] >= 0) != (labels[i] > 0)
        shares[b] = wrong / n
    return shares


@helper
def _logistic_loss(margin: ndarray, miss: ndarray, weight: ndarray) -> float:
    """Σ log(1 + exp(−margin)). Also fills in each point's P(wrong label) and its Hessian weight."""
    loss = 0.0
    for start in range(0, len(margin), 512):  # one logarithm serves 512 factors of at most 2
        m, p, w = margin[start : start + 512], miss[start:], weight[start:]
        product = 1.0
        for i in range(len(m)):
            e = exp_of_minus(abs(m[i]))
            q = 1 / (1 + e)
            p[i], w[i] = e * q if m[i] > 0 else q, e * q * q
            loss += 0.0 if m[i] > 0 else -m[i]
            product *= 1 + e
        loss += math.log(product)
    return loss


@helper
def _newton(z: ndarray, theta: ndarray, work: ndarray, small: ndarray) -> int:
    """Minimise the logistic loss of the margins θ'z from `theta`, in place. Returns the flags.

    Near a minimum the Newton decrement falls quadratically. If there is no minimum, because the
    sample is separated at least weakly, it falls by only a factor of e at each step.
    """
    p, n = z.shape
    margin, miss, weight, weighted = work[0], work[1], work[2], work[3]
    hessian, gradient, step, trial = small[:p], small[p], small[p + 1], small[p + 2]
    combine(z, theta, 0.0, margin)
    loss = _logistic_loss(margin, miss, weight)
    if not loss < n * math.log(2):  # the start is worse than no rule at all
        theta[:] = 0.0
        margin[:] = 0.0
        loss = _logistic_loss(margin, miss, weight)
    previous, best_rank = math.inf, 0
    for _ in range(MAX_STEPS):
        score_equations(z, miss, weight, weighted, gradient, hessian)
        for j in range(p):
            step[j] = gradient[j]
        rank = cholesky(hessian)
        best_rank = max(rank, best_rank)
        solve(hessian, step)
        decrement = dot(gradient, step)
        if decrement < DECREMENT:
            if loss < 0.5 or decrement > 0.1 * previous or rank < best_rank:
                return SEPARATED + SINGULAR * (best_rank < p)  # a loss below log 2 proves it
            for j in range(p):
                theta[j] += step[j]
            return SINGULAR * (best_rank < p)
        previous, length = decrement, 1.0
        for _ in range(2000):  # halve the step until the loss falls
            for j in range(p):
                trial[j] = theta[j] + length * step[j]
            combine(z, trial, 0.0, margin)
            reached = _logistic_loss(margin, miss, weight)
            if reached <= loss * (1 + 1e-13) + 1e-12 - 0.1 * length * decrement:
                break
            length /= 2
        loss = reached
        for j in range(p):
            theta[j] = trial[j]
    return UNFINISHED


@kernel
def logistic(x: ndarray, y: ndarray, slope: ndarray, intercept: ndarray) -> ndarray:
    """Maximum likelihood for labels ±1, overwriting the starting rules. Returns their flags."""
    size, d, n = x.shape
    flags = np.zeros(size, np.int8)
    z, theta, centre = np.empty((d + 1, n)), np.empty(d + 1), np.empty(d)
    work, small = np.empty((4, n)), np.empty((d + 4, d + 1))
    for b in range(size):
        sign, labels = z[0], y[b]
        for i in range(n):
            sign[i] = labels[i]
        if abs(sign.sum()) == n:  # one class: the starting rule already predicts it
            flags[b] = SEPARATED
            continue
        for j in range(d):  # centre on a typical value: a far outlier would drag the mean away
            values, row = x[b, j], z[j + 1]
            low, high = min(values[0], values[n // 2]), max(values[0], values[n // 2])
            middle = centre[j] = max(low, min(high, values[n - 1]))
            for i in range(n):
                row[i] = sign[i] * (values[i] - middle)
            theta[j + 1] = slope[b, j]
        theta[0] = intercept[b] + dot(slope[b], centre)
        flags[b] = _newton(z, theta, work, small)
        for j in range(d):
            slope[b, j] = theta[j + 1]
        intercept[b] = theta[0] - dot(slope[b], centre)
    return flags
