"""The exact bias and variance of linear smoothers."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from montestudy.catalog.prediction_bias_variance import hat_matrices
from montestudy.models import NadarayaWatson

X = (np.arange(50) + 0.5) / 50
# Average squared bias and variance at X, for sin(2πx) and σ = 0.5
EXACT = [
    (hat_matrices.polynomial, [1], 0.19551434, 0.01),
    (hat_matrices.polynomial, [3], 0.00431312, 0.02),
    (hat_matrices.polynomial, [5], 0.00001758, 0.03),
    (hat_matrices.polynomial, [5, 0.1], 0.01070890, 0.02148106),
    (hat_matrices.polynomial, [5, 1], 0.05463972, 0.01561999),
    (hat_matrices.neighbours, [1], 0, 0.25),
    (hat_matrices.neighbours, [5], 0.00299902, 0.05),
    (hat_matrices.neighbours, [15], 0.04505186, 0.01666667),
    (hat_matrices.kernel, [0.05], 0.00363039, 0.03036139),
    (hat_matrices.kernel, [0.1], 0.02511838, 0.01627363),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("smoother", "settings", "squared_bias", "variance"), EXACT)
def test_exact_values(smoother, settings, squared_bias, variance):
    found = hat_matrices.bias_and_variance(smoother(X, *settings), np.sin(2 * np.pi * X), 0.5)
    assert np.mean(found[0] ** 2) == pytest.approx(squared_bias, abs=1e-8)
    assert np.mean(found[1]) == pytest.approx(variance, abs=1e-8)


def test_the_matrices_are_those_of_the_estimators(rng):
    y, powers = rng.standard_normal(50), hat_matrices.powers(X, 5)
    for matrix, model, x in [
        (hat_matrices.polynomial(X, 5, 0.1), Ridge(0.1), powers),
        (hat_matrices.neighbours(X, 5), KNeighborsRegressor(5), X[:, None]),
        (hat_matrices.kernel(X, 0.1), NadarayaWatson(0.1), X[:, None]),
    ]:
        assert model.fit(x, y).predict(x) == pytest.approx(matrix @ y)
