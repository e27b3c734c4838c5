"""Versions of LDA and logistic regression for many features and few cases. Both are batched."""

import warnings

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from scipy import special

from montestudy.models.learners import classifiers as learners
from montestudy.models.learners.rules import BINARY, Boundary, Generative

DECREMENT = 1e-9  # Newton's method stops when it expects the objective to fall by less
MAX_STEPS = 100


def shrunken_lda(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Generative:
    """LDA with each class's correlations shrunk towards 0, as far as Ledoit and Wolf (2004) advise.

    This is scikit-learn's `LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")`, except
    that a feature which is constant in a class has no variance there, whatever its unit.
    """
    labels, counts, means, pooled = learners._moments(x, y, classes, pooled=True)
    scatter = np.zeros_like(pooled[:, 0])
    for k, label in enumerate(labels):
        centred = (x - means[:, k, None]) * (y == label)[..., None]
        scatter += _shrunk_scatter(centred, np.maximum(counts[:, k], 1))
    return learners.from_moments(labels, counts, means, scatter[:, None])


def _shrunk_scatter(centred: ndarray, count: ndarray) -> ndarray:
    """The weight of the diagonal is the noise in the correlations, over their sum of squares."""
    scatter = centred.swapaxes(1, 2) @ centred
    diagonal = np.einsum("bjj->bj", scatter)
    precision = np.divide(count[:, None], diagonal, where=diagonal > 0, out=np.zeros_like(diagonal))
    squares = np.einsum("bij,bi,bj->b", scatter**2, precision, precision) / count**2
    lengths = np.einsum("bnj,bj->bn", centred**2, precision)
    noise = (np.sum(lengths**2, axis=1) / count - squares) / count
    distance = squares - np.sum(diagonal > 0, axis=1)
    weight = np.divide(noise, distance, where=distance > 1e-12, out=np.zeros_like(noise)).clip(0, 1)
    return scatter * (1 - weight[:, None, None] * (1 - np.eye(scatter.shape[1])))


def penalised_logistic(
    x: ndarray, y: ndarray, classes: ArrayLike = BINARY, *, C: ArrayLike = 1.0
) -> Boundary:
    """Minimises the summed logistic loss plus |slope|²/(2C), as scikit-learn does.

    Given several values of C, each sample takes the one with the least leave-one-out loss. One
    Newton step stands in for each refit (Rahnama Rad and Maleki, 2020).
    """
    if not np.array_equal(classes, BINARY):
        raise ValueError("penalised_logistic takes two classes, −1 and +1.")
    choices = np.sort(np.ravel(C).astype(float))
    if not (len(choices) and 0 < choices[0] <= choices[-1] < np.inf):
        raise ValueError(f"C must be a positive number, or a list of them, not {C!r}.")
    counts = learners._moments(x, y, classes, pooled=True)[1]  # which checks the data
    has_both = counts.all(axis=1)
    centre = x[has_both].mean(axis=1, keepdims=True)
    signed = y[has_both, :, None] * np.insert(x[has_both] - centre, 0, 1, axis=2)
    theta = _best_of(signed, choices)
    slope, intercept = np.zeros(x.shape[::2]), np.sign(counts[:, 1] - counts[:, 0])
    slope[has_both] = theta[:, 1:]
    intercept[has_both] = theta[:, 0] - np.sum(centre[:, 0] * theta[:, 1:], axis=1)
    return Boundary(slope, intercept, flags={"missing_class": ~has_both})


def _best_of(z: ndarray, choices: ndarray) -> ndarray:
    """z holds y·(1, x), so that z·θ is positive for a point on its own side."""
    size, _, columns = z.shape
    theta = best = np.zeros((size, columns))
    least = np.full(size, np.inf)
    for C in choices:  # each fit starts from the one before
        penalty = np.append(0, np.full(columns - 1, 1 / C))
        theta = _minimise(z, penalty, theta)
        loss = _left_out_loss(z, penalty, theta) if len(choices) > 1 else np.zeros(size)
        best, least = np.where((loss >= least)[:, None], best, theta), np.fmin(loss, least)
    return best


def _minimise(z: ndarray, penalty: ndarray, start: ndarray) -> ndarray:
    """Newton's method. A sample leaves when it has converged, so none depends on the others."""
    theta, left = start.copy(), np.arange(len(z))
    for _ in range(MAX_STEPS):
        miss = special.expit(-np.einsum("bnj,bj->bn", z, theta[left]))
        pull = np.einsum("bn,bnj->bj", miss, z) - penalty * theta[left]
        step = np.linalg.solve(_hessian(z, miss, penalty), pull[..., None])[..., 0]
        decrement = np.sum(pull * step, axis=1)
        theta[left] += _length(z, penalty, theta[left], step, decrement)[:, None] * step
        if (is_done := decrement < DECREMENT).all():
            return theta
        if is_done.any():
            z, left = z[~is_done], left[~is_done]
    warnings.warn("Newton's method did not converge", RuntimeWarning, stacklevel=4)
    return theta


def _length(
    z: ndarray, penalty: ndarray, theta: ndarray, step: ndarray, decrement: ndarray
) -> ndarray:
    """Halve each step until the objective falls. One that moves no score by 1 is sure to do so."""
    length, moves = np.ones(len(z)), np.einsum("bnj,bj->bn", z, step)
    far = np.flatnonzero(abs(moves).max(axis=1) > 1)
    score = np.einsum("bnj,bj->bn", z[far], theta[far])

    def objective(by: ndarray) -> ndarray:
        losses = np.logaddexp(0, -score - by[:, None] * moves[far])
        return losses.sum(axis=1) + (theta[far] + by[:, None] * step[far]) ** 2 @ penalty / 2

    before = objective(np.zeros(len(far)))
    for _ in range(50):
        is_short = objective(length[far]) <= before - 0.1 * length[far] * decrement[far]
        if is_short.all():
            break
        length[far[~is_short]] /= 2
    return length


def _hessian(z: ndarray, miss: ndarray, penalty: ndarray) -> ndarray:
    return (z * (miss * (1 - miss))[..., None]).swapaxes(1, 2) @ z + np.diag(penalty)


def _left_out_loss(z: ndarray, penalty: ndarray, theta: ndarray) -> ndarray:
    score = np.einsum("bnj,bj->bn", z, theta)
    miss = special.expit(-score)
    reach = np.einsum("bnj,bnj->bn", z @ np.linalg.inv(_hessian(z, miss, penalty)), z)
    left_out = score - miss * reach / (1 - miss * (1 - miss) * reach)
    return np.logaddexp(0, -left_out).sum(axis=1)
