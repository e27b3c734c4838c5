"""Compiled inner loops of the batched learners.

Data come as x[replicate, feature, point], so that loops over points vectorise. Replicates are
fitted one at a time, and none depends on its neighbours.
"""

import math

import numpy as np
from numpy import ndarray

from montestudy.models.kernels.compiled import helper, kernel
from montestudy.models.kernels.inner import (
    ALIASED,
    cholesky,
    combine,
    cross_products,
    dot,
    exp_of_minus,
    from_centre,
    newton_step,
    signed,
    solve,
    to_centre,
)

DECREMENT = 1e-9  # Newton's method stops when it expects the deviance to fall by less
MAX_STEPS = 300
SEPARATED, SINGULAR, UNFINISHED = 1, 2, 4


@kernel
def _invert(covariances: ndarray) -> tuple[ndarray, ndarray, ndarray]:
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


def invert(covariances: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The inverse, log determinant and rank of each matrix, leaving aliased features out.

    The factorisation sets a feature against the earlier ones. If those are nearly collinear,
    rounding can leave an aliased one enough variance to pass. The inverse then shows it.
    """
    inverses, log_dets, ranks = _invert(covariances)
    is_explained = np.einsum("bjj,bjj->bj", inverses, covariances) * ALIASED > 1
    if len(missed := np.flatnonzero(is_explained.any(axis=1))):
        last = covariances.shape[1] - 1 - is_explained[missed, ::-1].argmax(axis=1)
        fewer, each = covariances[missed], np.arange(len(missed))
        fewer[each, last, :] = fewer[each, :, last] = 0
        inverses[missed], log_dets[missed], ranks[missed] = invert(fewer)
    return inverses, log_dets, ranks


invert.keyed_as = _invert  # type: ignore[attr-defined]


@kernel
def class_moments(
    x: ndarray, y: ndarray, classes: ndarray, pooled: bool
) -> tuple[ndarray, ndarray, ndarray]:
    """Each class's count, mean and scatter about that mean, or the sum of those scatters."""
    size, d, n = x.shape
    counts, means = np.zeros((size, len(classes))), np.zeros((size, len(classes), d))
    scatters = np.empty((size, 1 if pooled else len(classes), d, d))
    member, everyone, centred = np.empty(n), np.ones(n), np.empty((d, n))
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
                cross_products(centred, everyone, scatters[b, 0 if pooled else k])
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
    for start in range(0, len(margin), 512):  # one logarithm serves 512 factors of at least 1/2
        m, p, w = margin[start : start + 512], miss[start:], weight[start:]
        product = 1.0
        for i in range(len(m)):
            top, bottom = exp_of_minus(abs(m[i]))
            scale = 1 / (top + bottom)
            small, large = top * scale, bottom * scale
            p[i], w[i] = small if m[i] > 0 else large, small * large
            loss += 0.0 if m[i] > 0 else -m[i]
            product *= large
        loss -= math.log(product)
    return loss


@helper
def _newton(z: ndarray, theta: ndarray, work: ndarray, small: ndarray) -> int:
    """Minimise the logistic loss of the margins θ'z from `theta`, in place. Returns the flags.

    Near a minimum the Newton decrement falls quadratically. If there is no minimum, because the
    sample is separated at least weakly, it falls by only a factor of e at each step.
    """
    p, n = z.shape
    margin, miss, weight = work[0], work[1], work[2]
    hessian, step, trial = small[:p], small[p], small[p + 1]
    combine(z, theta, 0.0, margin)
    loss = _logistic_loss(margin, miss, weight)
    if not loss < n * math.log(2):  # the start is worse than no rule at all
        theta[:] = 0.0
        margin[:] = 0.0
        loss = _logistic_loss(margin, miss, weight)
    previous, best_rank = math.inf, 0
    for _ in range(MAX_STEPS):
        decrement, rank = newton_step(z, miss, weight, hessian, step)
        best_rank = max(rank, best_rank)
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
    work, small = np.empty((3, n)), np.empty((d + 3, d + 1))
    for b in range(size):
        if signed(x[b], y[b], z, centre):  # the starting rule already predicts that class
            flags[b] = SEPARATED
            continue
        to_centre(slope[b], intercept[b], centre, theta)
        flags[b] = _newton(z, theta, work, small)
        intercept[b] = from_centre(theta, centre, slope[b])
    return flags
