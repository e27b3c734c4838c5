"""Nadaraya-Watson kernel smoothing, as scikit-learn estimators."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from montestudy.errors import InputError

_WEIGHTS_AT_ONCE = 2**16  # few enough to stay in the processor's cache


class _Smoother(BaseEstimator):
    def __init__(self, bandwidth: float = 1.0):
        self.bandwidth = bandwidth

    def _remember(self, x: np.ndarray, targets: np.ndarray) -> Self:
        if not self.bandwidth > 0:
            raise InputError(f"bandwidth must be positive, not {self.bandwidth}.")
        self.x_, self.targets_ = x, targets.astype(float)
        return self

    def _average(self, x: ArrayLike) -> np.ndarray:
        """Weights are relative to the nearest point's, so they never all underflow."""
        check_is_fitted(self)
        at = validate_data(self, x, reset=False)
        averages = np.empty((len(at), *self.targets_.shape[1:]))
        step = max(_WEIGHTS_AT_ONCE // len(self.x_), 1)
        for start in range(0, len(at), step):
            weights = cdist(at[start : start + step], self.x_, "sqeuclidean")
            weights -= weights.min(axis=1, keepdims=True)
            weights *= -0.5 / self.bandwidth**2
            np.exp(np.maximum(weights, -700, out=weights), out=weights)  # subnormals are slow
            averages[start : start + step] = ((weights @ self.targets_).T / weights.sum(axis=1)).T
        return averages


class NadarayaWatson(MultiOutputMixin, RegressorMixin, _Smoother):
    """The average of the responses, weighted by exp(−distance²/(2·bandwidth²))."""

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        return self._remember(*validate_data(self, x, y, multi_output=True, y_numeric=True))

    def predict(self, x: ArrayLike) -> np.ndarray:
        return self._average(x)


class NadarayaWatsonClassifier(ClassifierMixin, _Smoother):
    """The class with the largest share of those weights. A tie goes to the last class."""

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        features, labels = validate_data(self, x, y)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        return self._remember(features, labels[:, None] == self.classes_)

    def predict_proba(self, x: ArrayLike) -> np.ndarray:
        return self._average(x)

    def predict(self, x: ArrayLike) -> np.ndarray:
        from_last = self._average(x)[:, ::-1].argmax(axis=1)
        return self.classes_[::-1][from_last]
