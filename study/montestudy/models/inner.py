"""Compiled steps that several kernels share."""

import math

import numpy as np
from numpy import ndarray

from montestudy.models.compiled import helper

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
def solve(factor: ndarray, b: ndarray) -> None:
    """Overwrite b with the solution of factor·factor'·x = b, with 0 for aliased columns."""
    for j in range(len(b)):
        for k in range(j):
            b[j] -= factor[j, k] * b[k]
        b[j] = b[j] / factor[j, j] if factor[j, j] else 0.0
    for j in range(len(b) - 1, -1, -1):
        for k in range(j + 1, len(b)):
            b[j] -= factor[k, j] * b[k]
        b[j] = b[j] / factor[j, j] if factor[j, j] else 0.0


@helper
def combine(rows: ndarray, weights: ndarray, constant: float, out: ndarray) -> None:
    for i in range(len(out)):
        out[i] = constant
    for j in range(len(weights)):
        row, weight = rows[j], weights[j]
        for i in range(len(out)):
            out[i] += weight * row[i]


_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


@helper
def exp_of_minus(a: float) -> float:
    """exp(−a) for a ≥ 0, as 2⁻ᵏ times a Taylor series. Unlike the library's, it vectorises."""
    a = a if a < 500.0 else 500.0
    k = np.int32(a * (1 / math.log(2)) + 0.5)
    r, series = k * math.log(2) - a, 0.0
    for coefficient in _TAYLOR:
        series = series * r + coefficient
    return series * np.int64(np.int64(1023 - k) << 52).view(np.float64)


@helper
def score_equations(
    z: ndarray, pull: ndarray, weight: ndarray, spare: ndarray, gradient: ndarray, hessian: ndarray
) -> None:
    """Fill in Σ pull·z and the lower triangle of Σ weight·zz', summing over points."""
    for j in range(len(z)):
        row = z[j]
        for i in range(len(row)):
            spare[i] = weight[i] * row[i]
        gradient[j] = dot(pull, row)
        for k in range(j + 1):
            hessian[j, k] = dot(spare, z[k])
