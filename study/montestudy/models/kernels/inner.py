"""Compiled steps that several kernels share."""

import math

import numpy as np
from numpy import ndarray

from montestudy.models.kernels.compiled import helper

ALIASED = 1e-13  # a feature is aliased if the earlier ones leave less of its variance than this


@helper
def dot(a: ndarray, b: ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def cholesky(a: ndarray) -> int:
    """Overwrite the lower triangle with its factor, skipping aliased columns. Returns the rank."""
    rank = 0
    for j in range(len(a)):
        pivot = a[j, j]
        for k in range(j):
            pivot -= a[j, k] ** 2
        keep = pivot > ALIASED * a[j, j]
        rank += keep
        a[j, j] = math.sqrt(pivot) if keep else 0.0
        for i in range(j + 1, len(a)):
            entry = a[i, j]
            for k in range(j):
                entry -= a[i, k] * a[j, k]
            a[i, j] = entry / a[j, j] if keep else 0.0
    return rank


@helper
def solve(factor: ndarray, b: ndarray) -> float:
    """Overwrite b with x, where factor·factor'·x = b and aliased columns get 0. Returns b'x."""
    for j in range(len(b)):
        for k in range(j):
            b[j] -= factor[j, k] * b[k]
        b[j] = b[j] / factor[j, j] if factor[j, j] else 0.0
    product = dot(b, b)
    for j in range(len(b) - 1, -1, -1):
        for k in range(j + 1, len(b)):
            b[j] -= factor[k, j] * b[k]
        b[j] = b[j] / factor[j, j] if factor[j, j] else 0.0
    return product


@helper
def combine(rows: ndarray, weights: ndarray, constant: float, out: ndarray) -> None:
    """Fill in constant + Σ weight·row, three rows at a time."""
    for i in range(len(out)):
        out[i] = constant
    for j in range(0, len(weights) - 2, 3):
        a, b, c = rows[j], rows[j + 1], rows[j + 2]
        u, v, w = weights[j], weights[j + 1], weights[j + 2]
        for i in range(len(out)):
            out[i] += u * a[i] + v * b[i] + w * c[i]
    for j in range(len(weights) // 3 * 3, len(weights)):
        row, weight = rows[j], weights[j]
        for i in range(len(out)):
            out[i] += weight * row[i]


@helper
def exp_of_minus(a: float) -> tuple[float, float]:
    """exp(−a) for a ≥ 0, as a numerator and a denominator, since each caller divides anyway.

    It is 2⁻ᵏ times the Padé approximant of order 6 at what is left of a. Unlike the library's
    exponential, this vectorises.
    """
    a = a if a < 500.0 else 500.0
    k = np.int32(a * (1 / math.log(2)) + 0.5)
    r = k * math.log(2) - a
    square = r * r
    even = 1 + square * (5 / 44 + square * (1 / 792 + square * (1 / 665280)))
    odd = r * (1 / 2 + square * (1 / 66 + square * (1 / 15840)))
    return (even + odd) * np.int64(np.int64(1023 - k) << 52).view(np.float64), even - odd


@helper
def cross_products(z: ndarray, weight: ndarray, out: ndarray) -> None:
    """Fill in Σ weight·zz' over points, in 3 × 3 tiles so that each read serves three sums."""
    last = len(z) - 1
    for j in range(0, len(z), 3):
        for k in range(0, j + 1, 3):
            a, b, c = z[j], z[min(j + 1, last)], z[min(j + 2, last)]
            u, v, w = z[k], z[min(k + 1, last)], z[min(k + 2, last)]
            au = av = aw = bu = bv = bw = cu = cv = cw = 0.0
            for i in range(len(weight)):
                ai, bi, ci = weight[i] * a[i], weight[i] * b[i], weight[i] * c[i]
                au, av, aw = au + ai * u[i], av + ai * v[i], aw + ai * w[i]
                bu, bv, bw = bu + bi * u[i], bv + bi * v[i], bw + bi * w[i]
                cu, cv, cw = cu + ci * u[i], cv + ci * v[i], cw + ci * w[i]
            tile = (au, av, aw), (bu, bv, bw), (cu, cv, cw)
            for row in range(j, min(j + 3, len(z))):
                for column in range(k, min(k + 3, row + 1)):
                    out[row, column] = out[column, row] = tile[row - j][column - k]


@helper
def newton_step(
    z: ndarray, pull: ndarray, weight: ndarray, hessian: ndarray, step: ndarray
) -> tuple[float, int]:
    """Solve (Σ weight·zz') step = Σ pull·z. Returns the Newton decrement, and the rank."""
    cross_products(z, weight, hessian)
    rank = cholesky(hessian)
    for j in range(len(z)):
        step[j] = dot(pull, z[j])
    return solve(hessian, step), rank


@helper
def signed(x: ndarray, y: ndarray, z: ndarray, centre: ndarray) -> bool:
    """Fill in z = y·(1, x − centre), so that θ'z is a margin. Says if y has one class only."""
    d, n = x.shape
    sign, total = z[0], 0.0
    for i in range(n):
        sign[i] = y[i]
        total += y[i]
    for j in range(d):  # centre on a typical value: a far outlier would drag the mean away
        values, row = x[j], z[j + 1]
        low, high = min(values[0], values[n // 2]), max(values[0], values[n // 2])
        middle = centre[j] = max(low, min(high, values[n - 1]))
        for i in range(n):
            row[i] = sign[i] * (values[i] - middle)
    return abs(total) == n


@helper
def to_centre(slope: ndarray, intercept: float, centre: ndarray, theta: ndarray) -> None:
    """Fill in θ, the same rule for features less their centre."""
    theta[0] = intercept + dot(slope, centre)
    for j in range(len(slope)):  # assigning a slice would take seconds to compile
        theta[j + 1] = slope[j]


@helper
def from_centre(theta: ndarray, centre: ndarray, slope: ndarray) -> float:
    """Fill in the slope of θ, and return its intercept for the features as given."""
    for j in range(len(slope)):
        slope[j] = theta[j + 1]
    return theta[0] - dot(slope, centre)
