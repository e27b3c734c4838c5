"""Nadaraya-Watson, and the exact bias and variance of linear smoothers."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from montestudy import InputError
from montestudy.models import NadarayaWatson, NadarayaWatsonClassifier, hat_matrices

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


def test_agrees_with_kernel_weighted_neighbours(rng):
    x, at = rng.standard_normal((2, 400, 3))  # enough points for several chunks
    y, labels = rng.standard_normal((400, 2)), rng.choice(["a", "b", "c"], 400)
    weighted = {"n_neighbors": 400, "weights": lambda distance: np.exp(-(distance**2) / 0.5)}
    expected = KNeighborsRegressor(**weighted).fit(x, y).predict(at)
    assert NadarayaWatson(0.5).fit(x, y).predict(at) == pytest.approx(expected)
    ours, theirs = NadarayaWatsonClassifier(0.5), KNeighborsClassifier(**weighted)
    expected = theirs.fit(x, labels).predict_proba(at)
    assert ours.fit(x, labels).predict_proba(at) == pytest.approx(expected)
    assert (ours.predict(at) == theirs.predict(at)).all()


def test_far_from_the_data_the_nearest_point_decides():
    model = NadarayaWatson(1e-3).fit([[0], [1]], [3, 7])
    assert model.predict([[-1e3], [0.4], [1e3]]) == pytest.approx([3, 3, 7])


def test_ties_and_a_missing_class():
    assert NadarayaWatsonClassifier().fit([[-1], [1]], [1, -1]).predict([[0]]) == [1]
    assert NadarayaWatsonClassifier().fit([[-1], [1]], [-1, -1]).predict([[0]]) == [-1]


def test_scikit_learn_can_tune_the_bandwidth(rng):
    x = rng.random((200, 1))
    y = np.sin(2 * np.pi * x[:, 0]) + 0.5 * rng.standard_normal(200)
    search = GridSearchCV(NadarayaWatson(), {"bandwidth": [1e-4, 0.05, 10]}).fit(x, y)
    assert search.best_params_ == {"bandwidth": 0.05}


def test_the_bandwidth_must_be_positive():
    with pytest.raises(InputError, match="bandwidth"):
        NadarayaWatson(0).fit([[0]], [0])
