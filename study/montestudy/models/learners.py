"""Batched classifiers: by maximum likelihood, and with shrinkage or a penalty.

Each takes x of shape (size, n, d) and labels y of shape (size, n), and fits one rule to each
sample. Where an estimate does not exist, no sample is dropped. The learner returns a stated rule,
and sets one of the rule's `flags`.
"""

import warnings
from collections.abc import Callable

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from montestudy.models import kernels
from montestudy.models.kernels import as_labels, by_feature
from montestudy.models.margin import take_ridge_limit
from montestudy.models.penalised import fit_best_penalty
from montestudy.models.rules import BINARY, Boundary, Generative

# Maximum likelihood


def lda(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Generative:
    """Fit linear discriminant analysis: normal classes that share one covariance.

    The fit is by maximum likelihood: the covariance divides by n, and the priors are the
    classes' shares of the sample.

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
    >>> from montestudy.models import lda, two_classes
    >>> sample = two_classes().draw(np.random.default_rng(1), n=2000, size=3)
    >>> rule = lda(sample.x, sample.y)
    >>> rule.predict(np.array([[-3.0, 0.0], [3.0, 0.0]])).tolist()
    [[-1, 1], [-1, 1], [-1, 1]]
    >>> rule.boundary().slope[:, 0].round().tolist()  # the true slope is 2
    [2.0, 2.0, 2.0]
    """
    return from_moments(*_moments(x, y, classes, pooled=True))


def qda(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Generative:
    """Fit quadratic discriminant analysis: normal classes, each with its own covariance.

    The fit is by maximum likelihood: each covariance divides by the size of its class, and the
    priors are the classes' shares of the sample.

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

        - `singular`: a covariance is singular. If it is a class's own, all classes use the pooled
          one. A feature that is a linear function of earlier ones is ignored.
        - `missing_class`: the sample lacks a class. That class is never predicted.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import qda, two_classes
    >>> sample = two_classes("unequal_covariance").draw(np.random.default_rng(1), n=2000, size=3)
    >>> qda(sample.x, sample.y).boundary().quadratic.shape
    (3, 2, 2)
    """
    return from_moments(*_moments(x, y, classes, pooled=False))


def naive_bayes(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Generative:
    """Fit Gaussian naive Bayes: normal classes, each with its own diagonal covariance.

    The fit is by maximum likelihood: each variance divides by the size of its class, and the
    priors are the classes' shares of the sample.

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

        - `singular`: a covariance is singular. If it is a class's own, all classes use the pooled
          one. A feature that is a linear function of earlier ones is ignored.
        - `missing_class`: the sample lacks a class. That class is never predicted.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import naive_bayes, two_classes
    >>> sample = two_classes().draw(np.random.default_rng(1), n=2000, size=3)
    >>> naive_bayes(sample.x, sample.y).posterior(np.zeros((1, 2)))[0].round(1).tolist()
    [[0.5, 0.5]]
    """
    labels, counts, means, scatters = _moments(x, y, classes, pooled=False)
    return from_moments(labels, counts, means, scatters * np.eye(x.shape[-1]), _invert_diagonal)


def logistic(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Boundary:
    """Fit logistic regression for two classes, with an intercept and no penalty.

    The fit is by maximum likelihood, with Newton's method started from the LDA rule. Note that
    scikit-learn's `LogisticRegression` is penalised by default, and this is not.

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

        - `separated`: a hyperplane separates the classes, at least weakly, so the estimate is
          infinite. The rule is the hyperplane that is furthest from the nearest points, which is
          the limit of `penalised_logistic` as C grows. Like that penalty, it depends on the
          features' units. The nearest points get log-odds of ±20, so its probabilities are
          nearly 0 or 1. Points that lie on every such hyperplane keep their own finite fit.
        - `singular`: a feature is a linear function of earlier ones. That feature is ignored,
          unless the sample is separated.
        - `missing_class`: the sample lacks a class. That class is never predicted.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import logistic, two_classes
    >>> sample = two_classes().draw(np.random.default_rng(1), n=2000, size=3)
    >>> rule = logistic(sample.x, sample.y)
    >>> rule.slope[:, 0].round().tolist()  # the true slope is 2
    [2.0, 2.0, 2.0]
    >>> rule.flags["separated"].tolist()
    [False, False, False]
    """
    if not np.array_equal(classes, BINARY):
        raise ValueError(
            "logistic takes two classes, labelled −1 and +1. For more classes, use "
            "scikit-learn's LogisticRegression."
        )
    rule = lda(x, y).boundary()
    bits = kernels.fit_logistic(by_feature(x), as_labels(y), rule.slope, rule.intercept)
    if np.any(bits & kernels.UNFINISHED):
        warnings.warn("Newton's method did not converge", RuntimeWarning, stacklevel=2)
    flags = {
        "separated": bits & kernels.SEPARATED > 0,
        "singular": bits & kernels.SINGULAR > 0,
        "missing_class": rule.flags["missing_class"],
    }
    take_ridge_limit(x, y, rule, flags["separated"] & ~flags["missing_class"])
    return Boundary(rule.slope, rule.intercept, flags=flags)


def from_moments(
    classes: ndarray,
    counts: ndarray,
    means: ndarray,
    scatters: ndarray,
    invert: Callable[[ndarray], tuple[ndarray, ndarray, ndarray]] = kernels.invert,
) -> Generative:
    """The model with these class weights, means and scatters (one for each class, or their sum)."""
    size, count, d, _ = scatters.shape
    total = counts.sum(axis=1)
    pooled = invert(scatters.sum(axis=1) / total[:, None, None])
    precisions, log_dets, ranks = (part[:, None] for part in pooled)
    singular = ranks[:, 0] < d
    if count > 1:
        covariances = scatters / np.where(counts > 0, counts, 1)[..., None, None]
        class_precisions, class_log_dets, class_ranks = invert(covariances.reshape(-1, d, d))
        is_deficient = class_ranks.reshape(size, count) < ranks
        use_pooled = (is_deficient & (counts > 0)).any(axis=1, keepdims=True)
        class_precisions = class_precisions.reshape(scatters.shape)
        precisions = np.where(use_pooled[..., None, None], precisions, class_precisions)
        log_dets = np.where(use_pooled, log_dets, class_log_dets.reshape(size, count))
        singular |= is_deficient.any(axis=1)
    flags = {"singular": singular, "missing_class": (counts == 0).any(axis=1)}
    return Generative(classes, counts / total[:, None], means, precisions, log_dets, flags)


def _invert_diagonal(covariances: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """What `kernels.invert` gives, for diagonal matrices."""
    variances, inverses = np.einsum("bjj->bj", covariances), np.zeros_like(covariances)
    is_kept = variances > 0
    kept = np.where(is_kept, variances, 1)
    np.einsum("bjj->bj", inverses)[:] = is_kept / kept
    return inverses, np.log(kept).sum(axis=1), is_kept.sum(axis=1)


def _moments(
    x: ndarray, y: ndarray, classes: ArrayLike, pooled: bool
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Check the data, and return the classes with their counts, means and scatter matrices."""
    if x.ndim != 3 or y.shape != x.shape[:2] or not x.size:
        raise ValueError(
            "A batched learner needs x of shape (size, n, d) and y of shape (size, n), but their "
            f"shapes are {x.shape} and {y.shape}."
        )
    labels = as_labels(classes)
    counts, means, scatters = kernels.class_moments(by_feature(x), as_labels(y), labels, pooled)
    if counts.sum() != y.size or (y.dtype != np.int8 and np.any(as_labels(y) != y)):
        raise ValueError(f"Every label must be one of the classes {labels.tolist()}.")
    if not np.isfinite(scatters).all():
        raise ValueError("The features must be finite.")
    return labels, counts, means, scatters


# Shrinkage and penalties


def shrunken_lda(x: ndarray, y: ndarray, classes: ArrayLike = BINARY) -> Generative:
    """Fit LDA with each class's correlations shrunk towards 0, for many features and few cases.

    The amount of shrinkage is Ledoit and Wolf's (2004). The fit is that of scikit-learn's
    `LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")`, except that a feature which is
    constant in a class has no variance there, whatever its unit.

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
    >>> from montestudy.models import shrunken_lda, two_classes
    >>> sample = two_classes(d=30).draw(np.random.default_rng(1), n=20, size=3)
    >>> shrunken_lda(sample.x, sample.y).flags["singular"].tolist()  # although d > n
    [False, False, False]
    """
    labels, counts, means, pooled = _moments(x, y, classes, pooled=True)
    scatter = np.zeros_like(pooled[:, 0])
    for k, label in enumerate(labels):
        centred = (x - means[:, k, None]) * (y == label)[..., None]
        scatter += _shrunk_scatter(centred, np.maximum(counts[:, k], 1))
    return from_moments(labels, counts, means, scatter[:, None])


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
    """Fit logistic regression for two classes with a ridge penalty, as scikit-learn does.

    The fit minimises the summed logistic loss plus |slope|²/(2C). That penalty depends on the
    features' units, so scale them first.

    Parameters
    ----------
    x : array of shape (size, n, d)
        A batch of `size` samples, each of n points with d features.
    y : array of shape (size, n)
        The labels, which are −1 and +1.
    classes : array, default (-1, 1)
        Only (−1, +1) is allowed. It is here so that all learners are called alike.
    C : float or list of floats, default 1.0
        The inverse of the penalty's strength. Given a list, each sample takes the C with the least
        approximate leave-one-out log loss, in which one Newton step stands in for each refit
        (Rahnama Rad and Maleki, 2020). In a study, write `partial(penalised_logistic, C=[...])`.

    Returns
    -------
    Boundary
        One rule for each sample, for points of shape (m, d) or (size, m, d). It has
        `predict(x)`, `posterior(x)`, `slope` and `intercept`. A score of exactly 0 predicts +1.
        Where the estimate does not exist, the rule is as follows, and its `flags` say so.

        - `missing_class`: the sample lacks a class. That class is never predicted.

    Examples
    --------
    >>> import numpy as np
    >>> from montestudy.models import penalised_logistic, two_classes
    >>> sample = two_classes(d=30).draw(np.random.default_rng(1), n=20, size=3)
    >>> penalised_logistic(sample.x, sample.y, C=[0.1, 1, 10]).slope.shape
    (3, 30)
    """
    if not np.array_equal(classes, BINARY):
        raise ValueError("penalised_logistic takes two classes, labelled −1 and +1.")
    c_values = np.sort(np.ravel(C).astype(float))
    if not (len(c_values) and 0 < c_values[0] <= c_values[-1] < np.inf):
        raise ValueError(f"C must be a positive number, or a list of them, not {C!r}.")
    counts = _moments(x, y, classes, pooled=True)[1]  # which checks the data
    has_both = counts.all(axis=1)
    centre = x[has_both].mean(axis=1, keepdims=True)
    signed = y[has_both, :, None] * np.insert(x[has_both] - centre, 0, 1, axis=2)
    theta, has_converged = fit_best_penalty(by_feature(signed), c_values)
    if not has_converged:
        warnings.warn("Newton's method did not converge", RuntimeWarning, stacklevel=2)
    slope, intercept = np.zeros(x.shape[::2]), np.sign(counts[:, 1] - counts[:, 0])
    slope[has_both] = theta[:, 1:]
    intercept[has_both] = theta[:, 0] - np.sum(centre[:, 0] * theta[:, 1:], axis=1)
    return Boundary(slope, intercept, flags={"missing_class": ~has_both})
