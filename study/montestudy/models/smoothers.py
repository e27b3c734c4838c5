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

    def _store(self, x: np.ndarray, targets: np.ndarray) -> Self:
        if not self.bandwidth > 0:
            raise InputError(f"bandwidth must be positive, not {self.bandwidth}.")
        self.x_, self.targets_ = x, targets.astype(float)
        return self

    def _average(self, x: ArrayLike) -> np.ndarray:
        """Weights are relative to the nearest point's, so they never all underflow."""
        check_is_fitted(self)
        points = validate_data(self, x, reset=False)
        averages = np.empty((len(points), *self.targets_.shape[1:]))
        step = max(_WEIGHTS_AT_ONCE // len(self.x_), 1)
        for start in range(0, len(points), step):
            weights = cdist(points[start : start + step], self.x_, "sqeuclidean")
            weights -= weights.min(axis=1, keepdims=True)
            weights *= -0.5 / self.bandwidth**2
            np.exp(np.maximum(weights, -700, out=weights), out=weights)  # subnormals are slow
            averages[start : start + step] = ((weights @ self.targets_).T / weights.sum(axis=1)).T
        return averages


class NadarayaWatson(MultiOutputMixin, RegressorMixin, _Smoother):
    """Kernel regression: the average of the responses, weighted by exp(−distance²/(2·bandwidth²)).

    Far from all the data, the nearest point decides. This is a scikit-learn estimator, so it works
    in pipelines and searches.

    Parameters
    ----------
    bandwidth : float, default 1.0
        The standard deviation of the normal kernel, in the features' units. It must be positive.

    Examples
    --------
    >>> from montestudy.models import NadarayaWatson
    >>> model = NadarayaWatson(bandwidth=0.5).fit([[0], [1]], [10, 20])
    >>> model.predict([[0.5], [100]]).tolist()
    [15.0, 20.0]
    """

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Keep the training data.

        Parameters
        ----------
        x : array of shape (n, d)
            The features.
        y : array of shape (n,) or (n, k)
            The responses. Each column is smoothed separately.

        Returns
        -------
        NadarayaWatson
            This estimator.

        Examples
        --------
        >>> from montestudy.models import NadarayaWatson
        >>> model = NadarayaWatson(bandwidth=0.5).fit([[0], [1]], [10, 20])
        >>> model.n_features_in_
        1
        """
        return self._store(*validate_data(self, x, y, multi_output=True, y_numeric=True))

    def predict(self, x: ArrayLike) -> np.ndarray:
        """The weighted average of the training responses at each point.

        Parameters
        ----------
        x : array of shape (m, d)
            The points at which to predict.

        Returns
        -------
        array of shape (m,) or (m, k)

        Examples
        --------
        >>> from montestudy.models import NadarayaWatson
        >>> model = NadarayaWatson(bandwidth=0.5).fit([[0], [1]], [10, 20])
        >>> model.predict([[0.5]]).tolist()
        [15.0]
        """
        return self._average(x)


class NadarayaWatsonClassifier(ClassifierMixin, _Smoother):
    """A vote of the training labels, weighted by exp(−distance²/(2·bandwidth²)).

    Far from all the data, the nearest point decides. This is a scikit-learn estimator, so it works
    in pipelines and searches.

    Parameters
    ----------
    bandwidth : float, default 1.0
        The standard deviation of the normal kernel, in the features' units. It must be positive.

    Examples
    --------
    >>> from montestudy.models import NadarayaWatsonClassifier
    >>> model = NadarayaWatsonClassifier(bandwidth=0.5).fit([[0], [1]], ["a", "b"])
    >>> model.predict([[0.2], [100]]).tolist()
    ['a', 'b']
    """

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Keep the training data.

        Parameters
        ----------
        x : array of shape (n, d)
            The features.
        y : array of shape (n,)
            The class labels.

        Returns
        -------
        NadarayaWatsonClassifier
            This estimator.

        Examples
        --------
        >>> from montestudy.models import NadarayaWatsonClassifier
        >>> model = NadarayaWatsonClassifier(bandwidth=0.5).fit([[0], [1]], ["a", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        features, labels = validate_data(self, x, y)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        return self._store(features, labels[:, None] == self.classes_)

    def predict_proba(self, x: ArrayLike) -> np.ndarray:
        """Each class's share of the weights at each point.

        Parameters
        ----------
        x : array of shape (m, d)
            The points at which to predict.

        Returns
        -------
        array of shape (m, number of classes)
            The columns are in the order of `classes_`.

        Examples
        --------
        >>> from montestudy.models import NadarayaWatsonClassifier
        >>> model = NadarayaWatsonClassifier(bandwidth=0.5).fit([[0], [1]], ["a", "b"])
        >>> model.predict_proba([[0.5]]).tolist()
        [[0.5, 0.5]]
        """
        return self._average(x)

    def predict(self, x: ArrayLike) -> np.ndarray:
        """The class with the largest share of the weights. A tie goes to the last class.

        Parameters
        ----------
        x : array of shape (m, d)
            The points at which to predict.

        Returns
        -------
        array of shape (m,)

        Examples
        --------
        >>> from montestudy.models import NadarayaWatsonClassifier
        >>> model = NadarayaWatsonClassifier(bandwidth=0.5).fit([[0], [1]], ["a", "b"])
        >>> model.predict([[0.2], [0.5]]).tolist()
        ['a', 'b']
        """
        from_last = self._average(x)[:, ::-1].argmax(axis=1)
        return self.classes_[::-1][from_last]
