"""Nadaraya-Watson smoothing, as a regressor and as a classifier."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from montestudy import InputError
from montestudy.models import NadarayaWatson, NadarayaWatsonClassifier


@pytest.fixture
def rng():
    return np.random.default_rng(0)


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
