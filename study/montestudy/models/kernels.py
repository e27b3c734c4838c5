"""Inner loops that numba compiles, and the steps that they share.

Data come as x[replicate, feature, point], so that loops over points vectorise. Replicates are
fitted one at a time, and none depends on the others in its batch.

numba's cache notices edits only to a kernel's own file. So a kernel in another file may call
compiled code of its own file or of this one, and no other. The cache folder is named after this
file's content, so that an edit here compiles every kernel again.
"""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.compiler import Compiler
from numpy import ndarray
from numpy.typing import ArrayLike
from platformdirs import user_cache_dir

# Compiling


# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_OPTIONS["no_cfunc_wrapper"] = True  # nothing is called from C, and that saves compiling
_CACHE_FOLDER = f"{zlib.crc32(Path(__file__).read_bytes()):08x}"


class _SelfContained(Compiler):
    """Makes a kernel call its own copies of the helpers, as it does when loaded from the cache.

    The process that compiles it would otherwise call the first copies that it made. Those are
    optimised apart from the kernel, and so their sums may round differently.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any):
        library = target.codegen().create_library("kernel")
        library.enable_object_caching()
        optimise = library._optimize_final_module

        def optimise_and_internalise() -> None:
            optimise()
            for function in library._final_module.functions:
                if not function.is_declaration and function.linkage.name == "linkonce_odr":
                    function.linkage = "internal"

        library._optimize_final_module = optimise_and_internalise
        super().__init__(typing, target, library, *rest)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep the result in the user's cache folder."""
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    config.CACHE_DIR = str(Path(users_folder or user_cache_dir("montestudy"), _CACHE_FOLDER))
    try:
        return numba.njit(cache=True, pipeline_class=_SelfContained, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable, so compile in each process
        return numba.njit(pipeline_class=_SelfContained, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = users_folder


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. It is cached as a part of each of them."""
    return numba.njit(**_OPTIONS)(function)


# The layout of the data


def by_feature(x: np.ndarray) -> np.ndarray:
    """x as [replicate, feature, point]. `GaussianClasses` draws it so, and then this is a view."""
    return np.require(x.swapaxes(1, 2), float, ["C", "W"])


def as_labels(y: ArrayLike) -> np.ndarray:
    """Labels in the type that the kernels take."""
    return np.require(y, np.int8, ["C", "W"])


# Steps that several kernels share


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
def linear_combination(rows: ndarray, weights: ndarray, constant: float, out: ndarray) -> None:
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
    k = np.rint(a * (1 / math.log(2)))
    r = k * math.log(2) - a
    square = r * r
    even = 1 + square * (5 / 44 + square * (1 / 792 + square * (1 / 665280)))
    odd = r * (1 / 2 + square * (1 / 66 + square * (1 / 15840)))
    exponent = np.float64(2.0**52 + 1023 - k).view(np.int64)  # its last bits are 1023 − k
    return (even + odd) * np.int64(exponent << 52).view(np.float64), even - odd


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
    z: ndarray, residual: ndarray, weight: ndarray, hessian: ndarray, step: ndarray
) -> tuple[float, int]:
    """Solve (Σ weight·zz') step = Σ residual·z. Returns the Newton decrement, and the rank."""
    cross_products(z, weight, hessian)
    rank = cholesky(hessian)
    return _step_by_factor(z, residual, hessian, step), rank


@helper
def _step_by_factor(z: ndarray, residual: ndarray, factor: ndarray, step: ndarray) -> float:
    """As `newton_step`, with a Hessian that is already factorised."""
    for j in range(len(z)):
        step[j] = dot(residual, z[j])
    return solve(factor, step)


@helper
def signed_features(x: ndarray, y: ndarray, z: ndarray, centre: ndarray) -> bool:
    """Fill in z = y·(1, x − centre), so that θ'z is a margin. True if y has only one class."""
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


# The kernels of LDA, QDA and logistic regression


DECREMENT = 1e-9  # Newton's method stops when it expects the deviance to fall by less
MAX_STEPS = 300
SEPARATED, SINGULAR, UNFINISHED = 1, 2, 4  # the bits of the flags that `fit_logistic` returns


@helper
def _inverse_of_factor(factor: ndarray, out: ndarray) -> None:
    """Fill in the inverse of factor·factor'. This is `solve`, for all unit vectors at once."""
    d = len(factor)
    for j in range(d):
        for i in range(d):
            out[j, i] = i == j
        for k in range(j):
            for i in range(k + 1):
                out[j, i] -= factor[j, k] * out[k, i]
        for i in range(j + 1):
            out[j, i] = out[j, i] / factor[j, j] if factor[j, j] else 0.0
    for j in range(d - 1, -1, -1):
        for k in range(j + 1, d):
            for i in range(j + 1):
                out[j, i] -= factor[k, j] * out[k, i]
        for i in range(j + 1):
            out[i, j] = out[j, i] = out[j, i] / factor[j, j] if factor[j, j] else 0.0


@kernel
def invert(covariances: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The inverse, log determinant and rank of each matrix, leaving aliased features out.

    The factorisation compares each feature with the earlier ones. If those are nearly collinear,
    rounding can hide that the feature is aliased. The diagonal of the inverse still shows it, and
    such a matrix is inverted again without that feature.
    """
    size, d, _ = covariances.shape
    inverses, log_dets, ranks = np.empty((size, d, d)), np.zeros(size), np.empty(size, np.int64)
    factor, is_kept = np.empty((d, d)), np.empty(d, np.bool_)
    for b in range(size):
        is_kept[:] = True
        while True:
            for j in range(d):
                for k in range(j + 1):
                    factor[j, k] = covariances[b, j, k] if is_kept[j] and is_kept[k] else 0.0
            ranks[b] = cholesky(factor)
            _inverse_of_factor(factor, inverses[b])
            last = d - 1
            while (
                last >= 0 and not inverses[b, last, last] * covariances[b, last, last] * ALIASED > 1
            ):
                last -= 1
            if last < 0:
                break
            is_kept[last] = False
        for j in range(d):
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
    members, firsts = np.empty((len(classes), n)), np.empty(len(classes), np.int64)
    ones, centred = np.ones(n), np.empty((d, n))
    for b in range(size):
        for k in range(len(classes)):
            labels, label, member, first = y[b], classes[k], members[k], 0
            for i in range(n):
                member[i] = labels[i] == label
            while first < n - 1 and not member[first]:
                first += 1
            counts[b, k], firsts[k] = dot(member, member), first
        # The usual case takes half as many passes. It rounds differently, and with few points
        # rounding can decide which feature is aliased.
        if pooled and len(classes) == 2 and n > 2 * (d + 1):
            is_low, is_high = members[0], members[1]
            for j in range(d):
                values, row = x[b, j], centred[j]
                low, high, low_total, high_total = values[firsts[0]], values[firsts[1]], 0.0, 0.0
                for i in range(n):
                    low_total += is_low[i] * (values[i] - low)
                    high_total += is_high[i] * (values[i] - high)
                low = means[b, 0, j] = low + low_total / max(counts[b, 0], 1.0)
                high = means[b, 1, j] = high + high_total / max(counts[b, 1], 1.0)
                for i in range(n):
                    row[i] = values[i] - (low if is_low[i] else high)
            cross_products(centred, ones, scatters[b, 0])
            continue
        for k in range(len(classes)):
            member = members[k]
            for j in range(d):
                # Summing about a member makes a constant feature's scatter exactly zero.
                values, row, origin, total = x[b, j], centred[j], x[b, j, firsts[k]], 0.0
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
                cross_products(centred, ones, scatters[b, 0 if pooled else k])
    return counts, means, scatters


@kernel
def training_errors(x: ndarray, y: ndarray, slope: ndarray, intercept: ndarray) -> ndarray:
    """The share of each sample that its linear rule gets wrong."""
    size, _, n = x.shape
    shares, score = np.empty(size), np.empty(n)
    for b in range(size):
        linear_combination(x[b], slope[b], intercept[b], score)
        labels, wrong = y[b], 0
        for i in range(n):
            wrong += (score[i] >= 0) != (labels[i] > 0)
        shares[b] = wrong / n
    return shares


@helper
def _logistic_loss(margin: ndarray, p_wrong: ndarray, weight: ndarray) -> float:
    """Σ log(1 + exp(−margin)). Also fills in each point's P(wrong label) and its Hessian weight."""
    loss = 0.0
    for start in range(0, len(margin), 512):  # one logarithm serves 512 factors of at least 1/2
        m, p, w = margin[start : start + 512], p_wrong[start:], weight[start:]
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
def _newton(z: ndarray, theta: ndarray, work: ndarray, scratch: ndarray) -> int:
    """Minimise the logistic loss of the margins θ'z from `theta`, in place. Returns the flags.

    Near a minimum the Newton decrement falls quadratically. If there is no minimum, because the
    sample is separated at least weakly, it falls by only a factor of e at each step.
    """
    p, n = z.shape
    margin, p_wrong, weight = work[0], work[1], work[2]
    hessian, step, trial = scratch[:p], scratch[p], scratch[p + 1]
    linear_combination(z, theta, 0.0, margin)
    loss = _logistic_loss(margin, p_wrong, weight)
    if not loss < n * math.log(2):  # the start is worse than no rule at all
        theta[:] = 0.0
        margin[:] = 0.0
        loss = _logistic_loss(margin, p_wrong, weight)
    previous, rank, best_rank = math.inf, 0, 0
    for _ in range(MAX_STEPS):
        # After a very short step the last Hessian may do. To keep it moves θ by about
        # decrement/√previous standard errors, which must be no more than rounding.
        may_keep = previous < 1e-6 and rank == p
        decrement = _step_by_factor(z, p_wrong, hessian, step) if may_keep else math.inf
        if not decrement < 1e-12 * math.sqrt(previous):
            decrement, rank = newton_step(z, p_wrong, weight, hessian, step)
        best_rank = max(rank, best_rank)
        if decrement < DECREMENT:
            if loss < 0.5 or decrement > 0.1 * previous or rank < best_rank:
                # A loss below log 2 proves that every point is on its own side.
                return SEPARATED + SINGULAR * (best_rank < p)
            for j in range(p):
                theta[j] += step[j]
            return SINGULAR * (best_rank < p)
        previous, length = decrement, 1.0
        for _ in range(2000):  # halve the step until the loss falls
            for j in range(p):
                trial[j] = theta[j] + length * step[j]
            linear_combination(z, trial, 0.0, margin)
            trial_loss = _logistic_loss(margin, p_wrong, weight)
            if trial_loss <= loss * (1 + 1e-13) + 1e-12 - 0.1 * length * decrement:
                break
            length /= 2
        loss = trial_loss
        for j in range(p):
            theta[j] = trial[j]
    return UNFINISHED


@kernel
def fit_logistic(x: ndarray, y: ndarray, slope: ndarray, intercept: ndarray) -> ndarray:
    """Maximum likelihood for labels ±1, overwriting the starting rules. Returns their flags."""
    size, d, n = x.shape
    flags = np.zeros(size, np.int8)
    z, theta, centre = np.empty((d + 1, n)), np.empty(d + 1), np.empty(d)
    work, scratch = np.empty((3, n)), np.empty((d + 3, d + 1))
    for b in range(size):
        if signed_features(x[b], y[b], z, centre):  # the starting rule already predicts that class
            flags[b] = SEPARATED
            continue
        to_centre(slope[b], intercept[b], centre, theta)
        flags[b] = _newton(z, theta, work, scratch)
        intercept[b] = from_centre(theta, centre, slope[b])
    return flags
