"""The exact bias and variance of linear smoothers."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from montestudy.catalog.prediction_bias_variance import (
    bias_and_variance,
    kernel_hat,
    knn_hat,
    polynomial_hat,
    powers,
)
from montestudy.models import NadarayaWatson

X = (np.arange(50) + 0.5) / 50
# Average squared bias and variance at X, for sin(2πx) and σ = 0.5
EXACT = [
    (polynomial_hat, [1], 0.19551434, 0.01),
    (polynomial_hat, [3], 0.00431312, 0.02),
    (polynomial_hat, [5], 0.00001758, 0.03),
    (polynomial_hat, [5, 0.1], 0.01070890, 0.02148106),
    (polynomial_hat, [5, 1], 0.05463972, 0.01561999),
    (knn_hat, [1], 0, 0.25),
    (knn_hat, [5], 0.00299902, 0.05),
    (knn_hat, [15], 0.04505186, 0.01666667),
    (kernel_hat, [0.05], 0.00363039, 0.03036139),
    (kernel_hat, [0.1], 0.02511838, 0.01627363),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("smoother", "settings", "squared_bias", "variance"), EXACT)
def test_exact_values(smoother, settings, squared_bias, variance):
    actual = bias_and_variance(smoother(X, *settings), np.sin(2 * np.pi * X), 0.5)
    assert np.mean(actual[0] ** 2) == pytest.approx(squared_bias, abs=1e-8)
    assert np.mean(actual[1]) == pytest.approx(variance, abs=1e-8)


def test_the_matrices_are_those_of_the_estimators(rng):
    y, features = rng.standard_normal(50), powers(X, 5)
    for matrix, model, x in [
        (polynomial_hat(X, 5, 0.1), Ridge(0.1), features),
        (knn_hat(X, 5), KNeighborsRegressor(5), X[:, None]),
        (kernel_hat(X, 0.1), NadarayaWatson(0.1), X[:, None]),
    ]:
        assert model.fit(x, y).predict(x) == pytest.approx(matrix @ y)
