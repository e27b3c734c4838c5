"""Fit a scikit-learn estimator on one replicate, and read its predictions."""

from typing import Any

import numpy as np

from montestudy.models.learners.rules import Boundary


def fit(estimator: Any, x: np.ndarray, y: np.ndarray, seed: int) -> Any:
    """Fit a fresh copy. Each `random_state` that is not set is seeded from the replicate."""
    from sklearn.base import clone

    copy = clone(estimator)
    settings = copy.get_params()
    unset = [n for n in sorted(settings) if n.endswith("random_state") and settings[n] is None]
    if unset:
        seeds = np.random.SeedSequence([seed, 1]).generate_state(len(unset)).tolist()
        copy.set_params(**dict(zip(unset, seeds, strict=True)))
    copy.fit(np.ascontiguousarray(x), y)
    return copy


def line(fitted: Any) -> Boundary | None:
    """The boundary of a two-class estimator, if scikit-learn's own linear `predict` applies it."""
    predict = type(fitted).predict
    is_linear = getattr(predict, "__qualname__", "") == "LinearClassifierMixin.predict"
    is_linear |= type(fitted).__name__ == "SVC" and fitted.kernel == "linear"
    if not is_linear or len(fitted.classes_) != 2:
        return None
    return Boundary(np.array(fitted.coef_).reshape(1, -1), np.array(fitted.intercept_).reshape(1))


def predicted_class(fitted: Any, x: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The position of each predicted label among the classes."""
    matches = np.asarray(fitted.predict(x))[:, None] == classes
    if not matches.any(axis=1).all():
        raise ValueError(
            f"The estimator must predict one of {classes.tolist()}. Is it a regressor?"
        )
    return matches.argmax(axis=1)


def posterior(fitted: Any, x: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Predicted probabilities, with 0 for a class that the sample lacked."""
    return fitted.predict_proba(x) @ (fitted.classes_[:, None] == classes)
