"""The numerical methods of this study, and the levels that its design and its claims share."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from numpy.polynomial import legendre
from scipy import stats
from scipy.special import ndtr

# Levels and constants


SIGMA = 0.5  # of the noise around the wave
BINS = [1, 2, 4, 8, 16, 32, 64]
SIZES = [30, 100, 300, 1000, 3000, 10_000]
TUNING_SIZES = [30, 100, 300, 1000]
FOLDS = 5
GAP = 1.0  # between the classes, in the one feature that tells them apart
KEPT = 100  # the number of features that screening keeps
TABLE_SIZES = [10, 20, 50, 100, 200]


# Two ways to fit the wave sin(2πx) at uniform x, with the exact risk of each fit.
#
# Both fit coefficients of orthonormal functions. So the excess risk is what the best coefficients
# leave (`approximation`), plus the squared distance from them (`estimation`).


ENERGY = 0.5  # E sin²(2πX)


def wave(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * x)


def best_steps(bins: int) -> np.ndarray:
    """The mean of the wave in each of some equal bins."""
    return -np.diff(np.cos(2 * np.pi * np.arange(bins + 1) / bins)) * bins / (2 * np.pi)


def fit_steps(x: np.ndarray, y: np.ndarray, bins: int) -> np.ndarray:
    """The mean response in each bin, or 0 if it is empty."""
    size = len(x)
    place = (np.arange(size)[:, None] * bins + (x * bins).astype(int)).ravel()
    sums, counts = (np.bincount(place, weights, size * bins) for weights in (y.ravel(), None))
    return (sums / np.maximum(counts, 1)).reshape(size, bins)


def steps_approximation(bins: int) -> float:
    return float(ENERGY - np.mean(best_steps(bins) ** 2))


def steps_theory(bins: int, n: int) -> dict[str, float]:
    """The expected outcomes. A bin's count is binomial, and its mean has the variance s²/count."""
    approximation, count = steps_approximation(bins), np.arange(1, n + 1)
    within, empty = SIGMA**2 + approximation, (1 - 1 / bins) ** n
    estimation = within * np.sum(stats.binom.pmf(count, n, 1 / bins) / count)
    estimation += empty * (ENERGY - approximation)
    return {
        "estimation": estimation,
        "excess_risk": approximation + estimation,
        "risk": within + estimation,
        "train_loss": within * (1 - bins * (1 - empty) / n),
    }


def cubic_basis(x: np.ndarray) -> np.ndarray:
    """The first four Legendre polynomials, scaled to a mean square of 1 on [0, 1]."""
    return legendre.legvander(2 * x - 1, 3) * np.sqrt([1, 3, 5, 7])


@cache
def best_cubic() -> np.ndarray:
    nodes, weights = legendre.leggauss(30)
    x = (nodes + 1) / 2
    return (weights / 2 * wave(x)) @ cubic_basis(x)


def fit_cubic(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    basis = cubic_basis(x).swapaxes(1, 2)
    return np.linalg.solve(basis @ basis.swapaxes(1, 2), basis @ y[..., None])[..., 0]


def cubic_approximation() -> float:
    return float(ENERGY - best_cubic() @ best_cubic())


def growing_bins(n: int) -> int:
    """The number of bins at which the two parts of the excess risk balance best, for large n."""
    return round((np.pi**2 / 3 * n / SIGMA**2) ** (1 / 3))


# Cross-validation of several procedures, for a batch of samples at once.
#
# Where there are classes, the labels alternate, so that every fold has as many of each.


# From training features and responses, and new features, to predictions for those.
Procedure = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def fold_masks(n: int) -> Iterator[np.ndarray]:
    """Which cases each fold holds out. They are dealt in pairs."""
    return (np.arange(n) // 2 % FOLDS == fold for fold in range(FOLDS))


def cross_validated(procedure: Procedure, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each case's prediction, by the whole procedure run without that case's fold."""
    held = list(fold_masks(x.shape[1]))
    by_fold = [procedure(x[:, ~out], y[:, ~out], x[:, out]) for out in held]
    order = np.concatenate([np.flatnonzero(out) for out in held])
    return np.concatenate(by_fold, axis=1)[:, order.argsort()]


def predict_steps(x: np.ndarray, y: np.ndarray, new: np.ndarray, bins: int) -> np.ndarray:
    return np.take_along_axis(fit_steps(x, y, bins), (new * bins).astype(int), 1)


def fit_slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Least squares with no intercept."""
    transposed = x.swapaxes(1, 2)
    return np.linalg.solve(transposed @ x, transposed @ y[..., None])[..., 0]


def predict_least_squares(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.einsum("bmj,bj->bm", new, fit_slopes(x, y))


def mean_thresholds(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each feature alone, the side that predicts +1, and the cut between the class means."""
    plus, minus = (x[:, y[0] == label].mean(axis=1) for label in (1, -1))
    return np.sign(plus - minus), (plus + minus) / 2


def predict_each_feature(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    side, cut = mean_thresholds(x, y)
    return np.sign(side[:, None] * (new - cut[:, None]))


def choose_feature(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The feature with the least cross-validated error, and that error."""
    errors = np.mean(cross_validated(predict_each_feature, x, y) != y[..., None], axis=1)
    return errors.argmin(axis=1), errors.min(axis=1)


def predict_best_feature(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return predict_each_feature(x, y, new)[np.arange(len(x)), :, choose_feature(x, y)[0]]


def risk_of_feature(
    x: np.ndarray, y: np.ndarray, chosen: np.ndarray, informative: np.ndarray
) -> np.ndarray:
    side, cut = (array[np.arange(len(x)), chosen] for array in mean_thresholds(x, y))
    errors = ndtr(side * (cut - GAP / 2)) + ndtr(-side * (cut + GAP / 2))
    return np.where(chosen == informative, errors / 2, 0.5)


def screen(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The positions of the features that are the most correlated with the label."""
    centred = (y - y.mean(axis=1, keepdims=True))[:, None].astype(x.dtype)
    spread = np.einsum("bnj,bnj->bj", x, x) - x.sum(axis=1) ** 2 / x.shape[1]
    return np.argpartition(-((centred @ x)[:, 0] ** 2) / spread, KEPT)[:, None, :KEPT]


def predict_nearest(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    distances = np.sum(x**2, axis=2)[:, None] - 2 * new @ x.swapaxes(1, 2)
    return np.take_along_axis(y, distances.argmin(axis=2), 1)


def predict_screened_nearest(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    kept = screen(x, y)
    return predict_nearest(np.take_along_axis(x, kept, 2), y, np.take_along_axis(new, kept, 2))


# Naive Bayes for a table in which a feature may be constant within a class


def predict_naive_bayes(
    x: np.ndarray, y: np.ndarray, new: np.ndarray, floor: float, pooled: bool
) -> np.ndarray:
    """Normal naive Bayes, with `floor` added to every variance. A missing class is not predicted.

    Each class has its own variances unless they are `pooled`.
    """
    members = (y[:, None] == np.array([[1], [-1]])).astype(float)  # sample, class, case
    counts = members.sum(axis=2, keepdims=True)
    weights, priors = members / np.maximum(counts, 1), counts / y.shape[1]
    means = weights @ x
    variances = weights @ (x - members.swapaxes(1, 2) @ means) ** 2
    if pooled:
        variances[:] = np.sum(priors * variances, axis=1, keepdims=True)
    variances += floor
    with np.errstate(divide="ignore"):
        constants = np.log(priors[..., 0]) - np.sum(means**2 / variances + np.log(variances), 2) / 2
    slopes, squares = (part[:, 0] - part[:, 1] for part in (means / variances, -0.5 / variances))
    log_odds = (new @ slopes[..., None] + new**2 @ squares[..., None])[..., 0]
    return np.where(log_odds + constants[:, :1] - constants[:, 1:] >= 0, 1, -1)
