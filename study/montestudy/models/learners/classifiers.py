"""Batched classifiers, fitted by maximum likelihood.

Each takes x of shape (size, n, d) and labels y of shape (size, n). Where the estimate does not
exist it returns a stated rule, and says so in the rule's `flags`:

- `missing_class`: a class that the sample lacks is never predicted.
- `singular`: a feature that is a linear function of earlier ones is ignored. In QDA and naive
  Bayes, if a class's own covariance is singular, all classes use the pooled one.
- `separated`: the logistic rule is Newton's iterate once the deviance has all but stopped falling.
  It separates the sample.
"""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from montestudy.models.kernels import fitting
from montestudy.models.learners.rules import BINARY, Boundary, Generative


def lda(x: np.ndarray, y: np.ndarray, classes: ArrayLike = BINARY) -> Generative:
    """Linear discriminant analysis: normal classes with one covariance (divisor n)."""
    return from_moments(*_moments(x, y, classes, pooled=True))


def qda(x: np.ndarray, y: np.ndarray, classes: ArrayLike = BINARY) -> Generative:
    """Quadratic discriminant analysis: a covariance for each class."""
    return from_moments(*_moments(x, y, classes, pooled=False))


def naive_bayes(x: np.ndarray, y: np.ndarray, classes: ArrayLike = BINARY) -> Generative:
    """Gaussian naive Bayes: a diagonal covariance for each class."""
    labels, counts, means, scatters = _moments(x, y, classes, pooled=False)
    return from_moments(labels, counts, means, scatters * np.eye(x.shape[-1]))


def logistic(x: np.ndarray, y: np.ndarray, classes: ArrayLike = BINARY) -> Boundary:
    """Unpenalised logistic regression with an intercept, by Newton's method from the LDA rule."""
    if not np.array_equal(classes, BINARY):
        raise ValueError("logistic takes two classes, −1 and +1. For more, use scikit-learn's.")
    rule = lda(x, y).boundary()
    found = fitting.logistic(by_feature(x), as_labels(y), rule.slope, rule.intercept)
    if np.any(found & fitting.UNFINISHED):
        warnings.warn("Newton's method did not converge", RuntimeWarning, stacklevel=2)
    flags = {
        "separated": found & fitting.SEPARATED > 0,
        "singular": found & fitting.SINGULAR > 0,
        "missing_class": rule.flags["missing_class"],
    }
    return Boundary(rule.slope, rule.intercept, flags=flags)


def from_moments(
    classes: np.ndarray, counts: np.ndarray, means: np.ndarray, scatters: np.ndarray
) -> Generative:
    """The model with these class weights, means and scatters (one for each class, or their sum)."""
    size, kept, d, _ = scatters.shape
    total = counts.sum(axis=1)
    pooled = fitting.invert(scatters.sum(axis=1) / total[:, None, None])
    precisions, log_dets, ranks = (part[:, None] for part in pooled)
    singular = ranks[:, 0] < d
    if kept > 1:
        covariances = scatters / np.where(counts > 0, counts, 1)[..., None, None]
        own_precisions, own_log_dets, own_ranks = fitting.invert(covariances.reshape(-1, d, d))
        short = own_ranks.reshape(size, kept) < ranks
        pool = (short & (counts > 0)).any(axis=1, keepdims=True)
        own_precisions = own_precisions.reshape(scatters.shape)
        precisions = np.where(pool[..., None, None], precisions, own_precisions)
        log_dets = np.where(pool, log_dets, own_log_dets.reshape(size, kept))
        singular |= short.any(axis=1)
    flags = {"singular": singular, "missing_class": (counts == 0).any(axis=1)}
    return Generative(classes, counts / total[:, None], means, precisions, log_dets, flags)


def by_feature(x: np.ndarray) -> np.ndarray:
    """The layout that the kernels take. Our problems draw in it, so for them this is a view."""
    return np.require(x.swapaxes(1, 2), float, ["C", "W"])


def as_labels(y: ArrayLike) -> np.ndarray:
    return np.require(y, np.int8, ["C", "W"])


def _moments(
    x: np.ndarray, y: np.ndarray, classes: ArrayLike, pooled: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    if x.ndim != 3 or y.shape != x.shape[:2] or not x.size:
        raise ValueError(f"Expected x (size, n, d) and y (size, n), not {x.shape} and {y.shape}.")
    labels = as_labels(classes)
    counts, means, scatters = fitting.class_moments(by_feature(x), as_labels(y), labels, pooled)
    if counts.sum() != y.size or (y.dtype != np.int8 and np.any(as_labels(y) != y)):
        raise ValueError(f"Every label must be one of the classes {labels.tolist()}.")
    if not np.isfinite(scatters).all():
        raise ValueError("The features must be finite.")
    return labels, counts, means, scatters
