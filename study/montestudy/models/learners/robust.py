"""Versions of LDA and logistic regression that resist outliers. Batched, like the plain ones."""

import math

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from montestudy.models.kernels.compiled import helper, kernel
from montestudy.models.kernels.inner import (
    cholesky,
    combine,
    cross_products,
    dot,
    exp_of_minus,
    from_centre,
    newton_step,
    signed,
    to_centre,
)
from montestudy.models.kernels.remembering import remembering
from montestudy.models.learners import classifiers as learners
from montestudy.models.learners.rules import BINARY, Boundary, Generative

B1, B2 = 2.0, 1.25  # Campbell's constants
MAX_STEPS = 200


def robust_lda(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Generative:
    """LDA from Campbell's redescending M-estimates (1980, Applied Statistics 29:231).

    A point at Mahalanobis distance t from its class has weight w = 1 up to t₀ = √d + B1/√2, and
    (t₀/t)·exp(−(t − t₀)²/(2·B2²)) beyond. Means are weighted by w and the pooled covariance by w²,
    again and again, starting from medians and median absolute deviations.
    """
    plain = learners.lda(x, y, classes)  # checks the data, and gives the priors
    means, covariances = _campbell(learners.by_feature(x), learners.as_labels(y), plain.classes)
    return learners.from_moments(plain.classes, plain.priors, means, covariances[:, None])


def robust_logistic(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Boundary:
    """Logistic regression by minimum density power divergence, with α = 1/2.

    The divergence is that of Basu, Harris, Hjort and Jones (1998, Biometrika 85:549). If the model
    gives a point's label probability p = 1 − q, its loss is p^1.5 + q^1.5 − 3√p + 2, which is at
    most 3. The loss is not convex, so we take the minimum that is reached from the robust LDA
    rule. A rule that keeps growing steeper is flagged `separated`, and stops where the loss does.
    """
    if not np.array_equal(classes, BINARY):
        raise ValueError("robust_logistic takes two classes, −1 and +1.")
    rule = robust_lda(x, y).boundary()
    steep = _divergence(learners.by_feature(x), learners.as_labels(y), rule.slope, rule.intercept)
    return Boundary(rule.slope, rule.intercept, flags={**rule.flags, "separated": steep})


@helper
def _thinned(values: ndarray) -> ndarray:
    """A hundred or so evenly spaced values, whose median is enough to start from."""
    return values[:: max(len(values) // 100, 1)].copy()


@helper
def _weights(centred: ndarray, covariance: ndarray, whitened: ndarray, weight: ndarray) -> None:
    d, n = centred.shape
    factor, t0 = covariance.copy(), math.sqrt(d) + B1 / math.sqrt(2)
    cholesky(factor)
    weight[:] = 0.0
    for j in range(d):
        row, own, scale = whitened[j], centred[j], 1 / factor[j, j] if factor[j, j] else 0.0
        combine(whitened, factor[j, :j], 0.0, row)
        for i in range(n):
            row[i] = (own[i] - row[i]) * scale
            weight[i] += row[i] ** 2
    for i in range(n):
        t = math.sqrt(weight[i])
        t = t if t > t0 else t0
        top, bottom = exp_of_minus((t - t0) ** 2 * (0.5 / B2**2))
        weight[i] = t0 * top / (t * bottom)


@remembering
@kernel
def _campbell(x: ndarray, y: ndarray, labels: ndarray) -> tuple[ndarray, ndarray]:
    (size, d, n), classes = x.shape, len(labels)
    means, covariances = np.zeros((size, classes, d)), np.zeros((size, d, d))
    centred, whitened, member = np.empty((d, n)), np.empty((d, n)), np.empty((classes, n))
    weight, before, squared, spare = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    own = np.empty(n, np.int64)
    for b in range(size):
        mean, covariance = means[b], covariances[b]
        for k in range(classes):
            count = 0
            for i in range(n):
                member[k, i], own[count] = y[b, i] == labels[k], i
                count += y[b, i] == labels[k]
            for j in range(d if count else 0):
                mean[k, j] = np.median(x[b, j][_thinned(own[:count])])
        before[:] = -1.0
        for step in range(MAX_STEPS):
            for j in range(d):
                row, values = centred[j], x[b, j]
                combine(member, mean[:, j], 0.0, row)
                for i in range(n):
                    row[i] = values[i] - row[i]
                if step == 0:
                    covariance[j, j] = (1.4826 * np.median(np.abs(_thinned(row)))) ** 2
            if step:
                for i in range(n):
                    before[i] = weight[i]
                    squared[i] = weight[i] ** 2
                cross_products(centred, squared, covariance)
                covariance /= max(dot(before, before) - classes, 1.0)
            _weights(centred, covariance, whitened, weight)
            change = 0.0
            for i in range(n):
                change += abs(weight[i] - before[i])
            if change < 1e-5 * n:
                break
            for k in range(classes):
                for i in range(n):
                    spare[i] = weight[i] * member[k, i]
                total = dot(spare, member[k])
                for j in range(d if total else 0):
                    mean[k, j] += dot(spare, centred[j]) / total
    return means, covariances


@helper
def _divergence_loss(margin: ndarray, pull: ndarray, weight: ndarray) -> float:
    """The loss. Also fills in minus its derivative, and its expected second derivative."""
    loss = 0.0
    for i in range(len(margin)):
        top, bottom = exp_of_minus(abs(margin[i]) / 2)
        scale = 1 / math.sqrt(top * top + bottom * bottom)
        root_p = scale * (bottom if margin[i] > 0 else top)
        root_q = scale * (top if margin[i] > 0 else bottom)
        p, q = root_p * root_p, root_q * root_q
        loss += p * root_p + q * root_q - 3 * root_p + 2
        pull[i] = 1.5 * q * (root_p * q + root_q * p)
        weight[i] = pull[i] * p
    return loss


@kernel
def _divergence(x: ndarray, y: ndarray, slope: ndarray, intercept: ndarray) -> ndarray:
    """Fisher scoring with step halving, overwriting the starting rules. Says which ran away."""
    size, d, n = x.shape
    steep = np.zeros(size, np.bool_)
    z, work, hessian = np.empty((d + 1, n)), np.empty((3, n)), np.empty((d + 1, d + 1))
    margin, pull, weight = work[0], work[1], work[2]
    theta, step, centre = np.empty(d + 1), np.empty(d + 1), np.empty(d)
    for b in range(size):
        if signed(x[b], y[b], z, centre):
            steep[b] = True
            continue
        to_centre(slope[b], intercept[b], centre, theta)
        combine(z, theta, 0.0, margin)
        loss = _divergence_loss(margin, pull, weight)
        for _ in range(MAX_STEPS):
            decrement, length = newton_step(z, pull, weight, hessian, step)[0], 1.0
            if decrement < 1e-7:
                break
            for _ in range(60):
                combine(z, theta + length * step, 0.0, margin)
                reached = _divergence_loss(margin, pull, weight)
                if reached < loss - 0.1 * length * decrement:
                    break
                length /= 2
            else:
                break
            theta += length * step
            loss = reached
        steep[b] = weight.sum() < 1e-4  # no point is left near the boundary
        intercept[b] = from_centre(theta, centre, slope[b])
    return steep
