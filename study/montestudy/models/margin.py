"""The rule that stands in for a logistic fit when a hyperplane separates the sample.

The estimate is then infinite. With a ridge penalty on the slope it is finite, and as the penalty
vanishes its boundary tends to the hyperplane that is furthest from the nearest points. Distance is
Euclidean, in the units of the features as given.
"""

import math

import numpy as np
from numpy import ndarray

from montestudy.models.kernels import as_labels, by_feature, dot, helper, kernel, linear_combination
from montestudy.models.rules import Boundary

NEAREST_SCORE = 20.0  # the log-odds of the nearest points. In the limit they would be infinite
TIE = 1e-8  # added to the intercept, so that rounding does not decide a point on the boundary
SETTLED = (12.0, 20.0)  # margins below which a point is taken not to be separable, tried in turn


def widen_margins(x: ndarray, y: ndarray, rule: Boundary, chosen: ndarray) -> None:
    """Overwrite the chosen rules with the maximum-margin hyperplanes of their samples.

    A point with the label 0 is left out. The others must be strictly separable.
    """
    if len(rows := np.flatnonzero(chosen)):
        slope, intercept, is_solved = _maximum_margin(by_feature(x[rows]), as_labels(y[rows]))
        rule.slope[rows[is_solved]] = NEAREST_SCORE * slope[is_solved]
        rule.intercept[rows[is_solved]] = NEAREST_SCORE * intercept[is_solved] + TIE


def take_ridge_limit(x: ndarray, y: ndarray, rule: Boundary, chosen: ndarray) -> None:
    """Overwrite the chosen rules, at which Newton's method stopped on separated samples.

    A sample that rounding cannot tell from one that is not separated keeps its rule.
    """
    if not chosen.any():
        return
    margins = y * rule.score(x)
    is_complete = margins.min(axis=1) > 0.1  # if the classes touch, some margin is at most 0
    widen_margins(x, y, rule, chosen & is_complete)
    for b in np.flatnonzero(chosen & ~is_complete):
        for settled in SETTLED:  # Newton's method has taken the separable points to about 21
            if limit := _limit_with_overlap(x[b], y[b], rule.slope[b], margins[b], settled):
                rule.slope[b], rule.intercept[b] = limit
                break


def _limit_with_overlap(
    x: ndarray, y: ndarray, slope: ndarray, margins: ndarray, settled: float
) -> tuple[ndarray, float] | None:
    """The slope and intercept when some points lie on every hyperplane that separates the rest.

    Those points have a finite fit of their own, which Newton's method has found. To its shortest
    slope is added the hyperplane through them that has the widest margin from the rest. The result
    is None if the points with margins below `settled` do not span the place where they lie.
    """
    first = margins.argmin()
    centred = x - x[first].astype(float)
    spread = np.where(centred.any(axis=0), abs(centred).max(axis=0), 1)
    scaled = centred / spread  # so that the rank does not depend on the units
    _, lengths, axes = np.linalg.svd(scaled[margins < settled], full_matrices=False)
    axes = axes[lengths > 1e-9]
    is_apart = np.linalg.norm(scaled - scaled @ axes.T @ axes, axis=1) > 1e-7
    if not is_apart.any():
        return None
    basis = np.linalg.qr((axes * spread).T)[0]
    finite, at_first = basis @ (basis.T @ slope), y[first] * margins[first]
    signed = y[is_apart, None] * centred[is_apart]
    across = signed - signed @ basis @ basis.T
    # Mirror images make the widest hyperplane pass through the origin.
    mirrored, sides = np.vstack([across, -across]), np.repeat([1, -1], len(across))
    (normal,), _, (is_solved,) = _maximum_margin(by_feature(mirrored[None]), as_labels([sides]))
    if not is_solved:
        return None
    shortfall = NEAREST_SCORE - signed @ finite - y[is_apart] * at_first
    slope = finite + max(NEAREST_SCORE, np.max(shortfall / (across @ normal))) * normal
    return slope, at_first - slope @ x[first] + TIE


@kernel
def _maximum_margin(x: ndarray, y: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The shortest slopes, with intercepts, that make y·score ≥ 1. Also, which of them exist."""
    size, d, n = x.shape
    slope, intercept, is_solved = np.zeros((size, d)), np.zeros(size), np.zeros(size, np.bool_)
    most = min(d, n) + 1
    basis, factor, vectors = np.empty((most, d)), np.empty((most, most)), np.empty((3, most))
    score, gap = np.empty(n), np.empty(d)
    for b in range(size):
        w, count = slope[b], 0
        for _ in range(100 * (n + d)):
            linear_combination(x[b], w, 0.0, score)
            plus = minus = -1  # the point of each class that is furthest towards the other
            for i in range(n):
                if y[b, i] > 0 and (plus < 0 or score[i] < score[plus]):
                    plus = i
                if y[b, i] < 0 and (minus < 0 or score[i] > score[minus]):
                    minus = i
            if plus < 0 or minus < 0:
                intercept[b], is_solved[b] = 1.0 if minus < 0 else -1.0, True
                break
            tolerance = 1e-10
            for j in range(d):
                gap[j] = x[b, j, plus] - x[b, j, minus]
                tolerance += 1e-14 * abs(w[j]) * (abs(x[b, j, plus]) + abs(x[b, j, minus]))
            if dot(gap, w) > 2 - min(tolerance, 1.0):
                intercept[b], is_solved[b] = -(score[plus] + score[minus]) / 2, True
                break
            count = _add_constraint(gap, w, count, basis, factor, vectors)
            if count < 0:
                break
    return slope, intercept, is_solved


@helper
def _add_constraint(
    gap: ndarray, w: ndarray, count: int, basis: ndarray, factor: ndarray, vectors: ndarray
) -> int:
    """Move w to the shortest slope that also has gap·w ≥ 2. This is a dual active-set step.

    `count` constraints hold with equality. Their gaps are the columns of basis'·factor, where
    `basis` has orthonormal rows and `factor` is upper triangular, and w is their sum weighted by
    the multipliers. Returns the new count, or −1 if no slope meets them all.
    """
    multipliers, along, rates = vectors[0], vectors[1], vectors[2]
    own_multiplier = 0.0
    while True:
        rest = basis[count]
        _orthogonalise(gap, basis[:count], along, rest)
        squared = dot(rest, rest)
        is_new = count < len(basis) - 1 and squared > 1e-28 * dot(gap, gap)
        step, leaving = (2 - dot(gap, w)) / squared if is_new else math.inf, -1
        for k in range(count - 1, -1, -1):  # how fast each multiplier falls as the new one rises
            rates[k] = along[k]
            for later in range(k + 1, count):
                rates[k] -= factor[k, later] * rates[later]
            rates[k] /= factor[k, k]
            if rates[k] > 0 and multipliers[k] < step * rates[k]:
                step, leaving = multipliers[k] / rates[k], k
        if not step < math.inf:
            return -1
        for j in range(len(w) if is_new else 0):
            w[j] += step * rest[j]
        for k in range(count):
            multipliers[k] -= step * rates[k]
        own_multiplier += step
        if leaving < 0:
            for k in range(count):
                factor[k, count] = along[k]
            factor[count, count], multipliers[count] = math.sqrt(squared), own_multiplier
            for j in range(len(w)):
                rest[j] /= factor[count, count]
            return count + 1
        _drop_constraint(leaving, count, basis, factor, multipliers)
        count -= 1


@helper
def _orthogonalise(vector: ndarray, basis: ndarray, along: ndarray, rest: ndarray) -> None:
    """Fill in a vector's coordinates in the basis, and what is left of it."""
    for j in range(len(rest)):
        rest[j] = vector[j]
    along[:] = 0.0
    for _ in range(2):  # the second pass removes the rounding error of the first
        for k in range(len(basis)):
            part = dot(basis[k], rest)
            along[k] += part
            for j in range(len(rest)):
                rest[j] -= part * basis[k, j]


@helper
def _drop_constraint(
    leaving: int, count: int, basis: ndarray, factor: ndarray, multipliers: ndarray
) -> None:
    """Remove a column of the factor, and make it triangular again by plane rotations."""
    for k in range(leaving, count - 1):
        multipliers[k] = multipliers[k + 1]
        for row in range(k + 2):
            factor[row, k] = factor[row, k + 1]
    for k in range(leaving, count - 1):
        length = math.hypot(factor[k, k], factor[k + 1, k])
        cos, sin = factor[k, k] / length, factor[k + 1, k] / length
        _rotate(factor[k, k : count - 1], factor[k + 1, k : count - 1], cos, sin)
        _rotate(basis[k], basis[k + 1], cos, sin)


@helper
def _rotate(a: ndarray, b: ndarray, cos: float, sin: float) -> None:
    for j in range(len(a)):
        a[j], b[j] = cos * a[j] + sin * b[j], cos * b[j] - sin * a[j]
