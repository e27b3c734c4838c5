"""The exact probability that a quadratic function of a normal vector is not negative.

After a rotation the function is Q = c + Σ (λⱼzⱼ² + bⱼzⱼ) in independent standard normals, whose
cumulant generating function is K(s) = cs + Σ [bⱼ²s²/(2uⱼ) − log(uⱼ)/2] with uⱼ = 1 − 2λⱼs. Then

    P(Q > 0) = Im ∫ exp(K(s))/s ds / π

along any path that leaves the positive real axis below the first singularity and rises without end.
We start near the saddle point and walk downhill, where the integrand dies quickly and hardly
oscillates. The error is about 1e-9.
"""

import math

import numpy as np
from numpy import ndarray
from scipy.special import ndtr

from montestudy.models.kernels import helper, kernel, linear_combination
from montestudy.models.rules import Boundary

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(7)


def probability_positive(rule: Boundary, mean: ndarray, factor: ndarray) -> ndarray:
    """P(score ≥ 0) for each rule, at x = mean + factor·z."""
    if rule.quadratic is None:
        slope, intercept = (np.require(x, float, ["C", "W"]) for x in (rule.slope, rule.intercept))
        if slope.shape != (len(intercept), len(mean)):
            raise ValueError(
                f"{len(intercept)} rules for {len(mean)} features need slopes of that shape, "
                f"not of shape {slope.shape}."
            )
        return ndtr(_standardised(slope, intercept, mean, factor))
    c = rule.score(mean[None])[:, 0]
    lam, vectors = np.linalg.eigh(factor.T @ rule.quadratic @ factor)
    gradient = np.einsum("bi,ij->bj", rule.slope + 2 * rule.quadratic @ mean, factor)
    return _probabilities(lam, np.einsum("bi,bij->bj", gradient, vectors), c)


@kernel
def _standardised(slope: ndarray, intercept: ndarray, mean: ndarray, factor: ndarray) -> ndarray:
    """The mean of each linear score over its standard deviation, or ±∞ if it is constant."""
    size, d = slope.shape
    scores = np.empty(size)
    for b in range(size):
        centre, variance = intercept[b], 0.0
        for j in range(d):
            centre += slope[b, j] * mean[j]
            loading = 0.0
            for i in range(d):
                loading += slope[b, i] * factor[i, j]
            variance += loading * loading
        constant = math.inf if centre >= 0 else -math.inf
        scores[b] = centre / math.sqrt(variance) if variance > 0 else constant
    return scores


@kernel
def quadratic_training_errors(
    x: ndarray, y: ndarray, quadratic: ndarray, slope: ndarray, intercept: ndarray
) -> ndarray:
    """The share of each sample that its quadratic rule gets wrong."""
    size, d, n = x.shape
    shares, score, gradient = np.empty(size), np.empty(n), np.empty(n)
    for b in range(size):
        score[:] = intercept[b]
        for j in range(d):
            linear_combination(x[b], quadratic[b, j], slope[b, j], gradient)
            values = x[b, j]
            for i in range(n):
                score[i] += gradient[i] * values[i]
        labels, wrong = y[b], 0
        for i in range(n):
            wrong += (score[i] >= 0) != (labels[i] > 0)
        shares[b] = wrong / n
    return shares


@kernel
def _probabilities(lam: ndarray, b: ndarray, c: ndarray) -> ndarray:
    """P(Q ≥ 0) for each row of the coefficients."""
    probabilities = np.empty(len(c))
    for k in range(len(c)):
        spread = math.sqrt(np.sum(2 * lam[k] ** 2 + b[k] ** 2))
        if spread == 0:
            probabilities[k] = c[k] >= 0
            continue
        scale = -1 / spread if c[k] + lam[k].sum() > 0 else 1 / spread  # integrate the small tail
        tail = _tail(lam[k] * scale, (b[k] * scale) ** 2, c[k] * scale)
        probabilities[k] = tail if scale > 0 else 1 - tail
    return probabilities


# The library's complex functions guard against overflow, which takes longer than the arithmetic.
# Our numbers stay far from it.


@helper
def _size(z: complex) -> float:
    return math.sqrt(z.real * z.real + z.imag * z.imag)


@helper
def _reciprocal(z: complex) -> complex:
    scale = 1 / (z.real * z.real + z.imag * z.imag)
    return complex(z.real * scale, -z.imag * scale)


@helper
def _root(z: complex) -> complex:
    """The square root whose real part is positive."""
    larger = math.sqrt((_size(z) + abs(z.real)) / 2)
    smaller = z.imag / (2 * larger)
    if z.real >= 0:
        return complex(larger, smaller)
    return complex(abs(smaller), math.copysign(larger, z.imag))


@helper
def _integrand(s: complex, lam: ndarray, b2: ndarray, c: float) -> complex:
    total, factor = 0j, _reciprocal(s)
    for j in range(len(lam)):
        v = _reciprocal(1 - 2 * lam[j] * s)
        total += b2[j] * v
        factor *= _root(v)
    exponent = s * (c + 0.5 * s * total)
    turn = complex(math.cos(exponent.imag), math.sin(exponent.imag))
    return math.exp(exponent.real) * turn * factor


@helper
def _derivatives(s: complex, lam: ndarray, b2: ndarray, c: float) -> tuple[complex, complex]:
    """The first two derivatives of K(s) − log s."""
    first, second = c - _reciprocal(s), _reciprocal(s) * _reciprocal(s)
    for j in range(len(lam)):
        v = _reciprocal(1 - 2 * lam[j] * s)
        first += lam[j] * v + b2[j] * s * (1 - lam[j] * s) * v * v
        second += 2 * lam[j] ** 2 * v * v + b2[j] * v * v * v
    return first, second


@helper
def _tail(lam: ndarray, b2: ndarray, c: float) -> float:
    """P(Q > 0), for a Q with variance 1 and a mean of at most 0."""
    low, high = 0.1, 0.5 / max(lam.max(), 1e-18)
    for _ in range(16):  # bisect for the saddle point, on a log scale
        middle = math.sqrt(low * high)
        if _derivatives(complex(middle), lam, b2, c)[0].real < 0:
            low = middle
        else:
            high = middle
    s, direction, total = complex(low), 1j, 0j
    for _ in range(300):
        if _size(_integrand(s, lam, b2, c) * s) < 1e-11:
            break
        first, second = _derivatives(s, lam, b2, c)
        if s.imag:  # downhill, but within 30° of straight up, to keep clear of the real axis
            direction = complex(-first.real, first.imag) * (1 / _size(first))
            if not direction.imag > math.sqrt(0.75):
                direction = complex(math.copysign(0.5, -first.real), math.sqrt(0.75))
        to_singularity = _size(s)
        for j in range(len(lam)):
            to_singularity = min(
                to_singularity, _size(1 - 2 * lam[j] * s) / (2 * abs(lam[j]) + 1e-300)
            )
        half_step = direction * min(
            0.4 * to_singularity, 2.5 / (_size(first) + math.sqrt(2 * _size(second)))
        )
        for k in range(len(_NODES)):
            total += (
                _WEIGHTS[k] * half_step * _integrand(s + half_step * (1 + _NODES[k]), lam, b2, c)
            )
        s += 2 * half_step
    return min(max(total.imag / math.pi, 0.0), 1.0)
