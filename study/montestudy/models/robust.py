"""Versions of LDA and logistic regression that resist outliers. Batched, like the plain ones."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from montestudy.models.kernels import (
    as_labels,
    by_feature,
    cholesky,
    cross_products,
    dot,
    exp_of_minus,
    from_centre,
    helper,
    kernel,
    linear_combination,
    newton_step,
    signed_features,
    to_centre,
)
from montestudy.models.learners import from_moments, lda
from montestudy.models.margin import widen_margins
from montestudy.models.rules import BINARY, Boundary, Generative

B1, B2 = 2.0, 1.25  # Campbell's constants
MAX_STEPS = 200


def robust_lda(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Generative:
    """Fit LDA from Campbell's redescending M-estimates, which give far points less weight.

    A point at Mahalanobis distance t from its class has weight w = 1 up to t₀ = √d + √2, and
    (t₀/t)·exp(−(t − t₀)²/(2·1.25²)) beyond (Campbell, 1980, Applied Statistics 29:231). Means are
    weighted by w and the pooled covariance by w². This is repeated until the weights settle,
    starting from medians and median absolute deviations.

    Parameters
    ----------
    x : array of shape (size, n, d)
        A batch of `size` samples, each of n points with d features.
    y : array of shape (size, n)
        The labels.
    classes : array, default (-1, 1)
        All the labels of the problem, in increasing order. There may be any number of them.

    Returns
    -------
    Generative
        One rule for each sample, for points of shape (m, d) or (size, m, d). It has
        `predict(x)`, `posterior(x)` and `with_priors(priors)`. With two classes, `boundary()`
        gives its `slope`, `intercept` and `quadratic`.
        Where the estimate does not exist, the rule is as follows, and its `flags` say so.

        - `singular`: a feature is a linear function of earlier ones. That feature is ignored.
        - `missing_class`: the sample lacks a class. That class is never predicted.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import robust_lda, two_classes
    >>> sample = two_classes().draw(np.random.default_rng(1), n=2000, size=3)
    >>> sample.x[:, :20] = 1000  # outliers
    >>> robust_lda(sample.x, sample.y).boundary().slope[:, 0].round().tolist()  # the truth is 2
    [2.0, 2.0, 2.0]
    """
    plain = lda(x, y, classes)  # checks the data, and gives the priors
    x, y = by_feature(x), as_labels(y)
    content = x.tobytes(), y.tobytes(), plain.classes.tobytes()
    means, covariances = _cached_campbell(_Batch(x.shape, content, (x, y, plain.classes)))
    return from_moments(plain.classes, plain.priors, means.copy(), covariances[:, None])


def robust_logistic(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Boundary:
    """Fit logistic regression for two classes with a bounded loss, which resists outliers.

    The fit minimises the density power divergence with α = 1/2 (Basu, Harris, Hjort and Jones,
    1998, Biometrika 85:549). If the model gives a point's label probability p = 1 − q, its loss is
    p^1.5 + q^1.5 − 3√p + 2, which is at most 3. The loss is not convex, and the fit is the minimum
    that is reached from the `robust_lda` rule. If `robust_lda` has just fitted the same data, that
    fit is reused, and so is missing from the time that a study records for this learner.

    Parameters
    ----------
    x : array of shape (size, n, d)
        A batch of `size` samples, each of n points with d features.
    y : array of shape (size, n)
        The labels, which are −1 and +1.
    classes : array, default (-1, 1)
        Only (−1, +1) is allowed. It is here so that all learners are called alike.

    Returns
    -------
    Boundary
        One rule for each sample, for points of shape (m, d) or (size, m, d). It has
        `predict(x)`, `posterior(x)`, `slope` and `intercept`. A score of exactly 0 predicts +1.
        Where the estimate does not exist, the rule is as follows, and its `flags` say so.

        - `separated`: the fit keeps growing steeper, perhaps after giving up on some points. The
          rule is then the one that `logistic` gives for the points that the fit gets right: the
          hyperplane that is furthest from the nearest of them.
        - `singular`: the covariance of the starting rule is singular.
        - `missing_class`: the sample lacks a class. That class is never predicted.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import robust_logistic, two_classes
    >>> sample = two_classes().draw(np.random.default_rng(1), n=2000, size=3)
    >>> sample.x[:, :20] = 1000  # outliers
    >>> robust_logistic(sample.x, sample.y).slope[:, 0].round().tolist()  # the truth is 2
    [2.0, 2.0, 2.0]
    """
    if not np.array_equal(classes, BINARY):
        raise ValueError("robust_logistic takes two classes, labelled −1 and +1.")
    rule = robust_lda(x, y).boundary()
    separated = _minimise_divergence(by_feature(x), as_labels(y), rule.slope, rule.intercept)
    if (chosen := separated & ~rule.flags["missing_class"]).any():
        widen_margins(x, np.where(rule.predict(x) == y, y, 0), rule, chosen)
    return Boundary(rule.slope, rule.intercept, flags={**rule.flags, "separated": separated})


# Campbell's M-estimates


@dataclass(frozen=True)
class _Batch:
    """The arguments of `_campbell` as a cache's key. Equal keys have the same bytes."""

    shape: tuple[int, ...]
    content: tuple[bytes, ...] = field(hash=False)  # to compare is much quicker than to hash
    arrays: tuple[ndarray, ...] = field(compare=False)


@lru_cache(maxsize=1)
def _cached_campbell(batch: _Batch) -> tuple[ndarray, ndarray]:
    """`robust_logistic` starts from the fit that `robust_lda` has often just made."""
    return _campbell(*batch.arrays)


@helper
def _thinned(values: ndarray) -> ndarray:
    """A hundred or so evenly spaced values, whose median is enough to start from."""
    return values[:: max(len(values) // 100, 1)].copy()


@helper
def _weights(centred: ndarray, covariance: ndarray, whitened: ndarray, weight: ndarray) -> None:
    """Fill in each point's weight, from its Mahalanobis distance to the mean of its class."""
    d, n = centred.shape
    factor, t0 = covariance.copy(), math.sqrt(d) + B1 / math.sqrt(2)
    cholesky(factor)
    weight[:] = 0.0
    for j in range(d):
        row, values, scale = whitened[j], centred[j], 1 / factor[j, j] if factor[j, j] else 0.0
        linear_combination(whitened, factor[j, :j], 0.0, row)
        for i in range(n):
            row[i] = (values[i] - row[i]) * scale
            weight[i] += row[i] ** 2
    for i in range(n):
        t = math.sqrt(weight[i])
        t = t if t > t0 else t0
        top, bottom = exp_of_minus((t - t0) ** 2 * (0.5 / B2**2))
        weight[i] = t0 * top / (t * bottom)


@kernel
def _campbell(x: ndarray, y: ndarray, labels: ndarray) -> tuple[ndarray, ndarray]:
    """The class means and the pooled covariance of each sample."""
    (size, d, n), classes = x.shape, len(labels)
    means, covariances = np.zeros((size, classes, d)), np.zeros((size, d, d))
    centred, whitened, member = np.empty((d, n)), np.empty((d, n)), np.empty((classes, n))
    weight, before, squared, class_weight = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    positions = np.empty(n, np.int64)
    for b in range(size):
        mean, covariance = means[b], covariances[b]
        for k in range(classes):
            count = 0
            for i in range(n):
                member[k, i], positions[count] = y[b, i] == labels[k], i
                count += y[b, i] == labels[k]
            for j in range(d if count else 0):
                mean[k, j] = np.median(x[b, j][_thinned(positions[:count])])
        before[:] = -1.0
        for step in range(MAX_STEPS):
            for j in range(d):
                row, values = centred[j], x[b, j]
                linear_combination(member, mean[:, j], 0.0, row)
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
                    class_weight[i] = weight[i] * member[k, i]
                total = dot(class_weight, member[k])
                for j in range(d if total else 0):
                    mean[k, j] += dot(class_weight, centred[j]) / total
    return means, covariances


# Minimum density power divergence


@helper
def _divergence_loss(margin: ndarray, residual: ndarray, weight: ndarray) -> float:
    """The loss. Also fills in minus its derivative, and its expected second derivative."""
    loss = 0.0
    for i in range(len(margin)):
        top, bottom = exp_of_minus(abs(margin[i]) / 2)
        scale = 1 / math.sqrt(top * top + bottom * bottom)
        root_p = scale * (bottom if margin[i] > 0 else top)
        root_q = scale * (top if margin[i] > 0 else bottom)
        p, q = root_p * root_p, root_q * root_q
        loss += p * root_p + q * root_q - 3 * root_p + 2
        residual[i] = 1.5 * q * (root_p * q + root_q * p)
        weight[i] = residual[i] * p
    return loss


@kernel
def _minimise_divergence(x: ndarray, y: ndarray, slope: ndarray, intercept: ndarray) -> ndarray:
    """Fisher scoring with step halving, overwriting the starting rules. Returns `separated`."""
    size, d, n = x.shape
    separated = np.zeros(size, np.bool_)
    z, work, hessian = np.empty((d + 1, n)), np.empty((3, n)), np.empty((d + 1, d + 1))
    margin, residual, weight = work[0], work[1], work[2]
    theta, step, centre = np.empty(d + 1), np.empty(d + 1), np.empty(d)
    for b in range(size):
        if signed_features(x[b], y[b], z, centre):
            separated[b] = True
            continue
        to_centre(slope[b], intercept[b], centre, theta)
        linear_combination(z, theta, 0.0, margin)
        loss = _divergence_loss(margin, residual, weight)
        for _ in range(MAX_STEPS):
            decrement, length = newton_step(z, residual, weight, hessian, step)[0], 1.0
            if decrement < 1e-7:
                break
            for _ in range(60):
                linear_combination(z, theta + length * step, 0.0, margin)
                trial_loss = _divergence_loss(margin, residual, weight)
                if trial_loss < loss - 0.1 * length * decrement:
                    break
                length /= 2
            else:
                break
            theta += length * step
            loss = trial_loss
        separated[b] = weight.sum() < 1e-4  # no point is left near the boundary
        intercept[b] = from_centre(theta, centre, slope[b])
    return separated
