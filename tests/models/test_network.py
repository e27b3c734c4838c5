import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

from montestudy.models import two_classes
from montestudy.models.network import Network

THEIRS = {"activation": "tanh", "solver": "lbfgs"}


@pytest.mark.parametrize("units", [1, 2, 16])
def test_a_regression_is_that_of_scikit_learn_from_the_same_seed(units):
    x = np.linspace(-3, 3, 50)[:, None]
    y = np.sin(x[:, 0]) + 0.5 * np.random.default_rng(0).standard_normal(50)
    settings = {"alpha": 0.03, "tol": 0.01, "max_iter": 2000, "random_state": 5}
    theirs = MLPRegressor(hidden_layer_sizes=[units], **THEIRS, **settings).fit(x, y)
    ours = Network(units, **settings).fit(x, y)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-7)


@pytest.mark.parametrize(("n", "d", "units"), [(30, 2, 3), (200, 5, 6)])
def test_a_classifier_is_that_of_scikit_learn_from_the_same_seed(n, d, units):
    x, y, *_ = two_classes("mixture", d).draw(np.random.default_rng(1), n)
    settings = {"alpha": 1, "tol": 0.01, "max_iter": 1000, "random_state": 7}
    theirs = MLPClassifier([units], **THEIRS, **settings).fit(x, y)
    ours = Network(units, classifies=True, **settings).fit(x, y)
    log_odds = np.diff(theirs.predict_log_proba(x))[:, 0]
    np.testing.assert_allclose(ours.decision_function(x), log_odds, atol=1e-7)
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))


def test_a_fit_that_is_cut_short_warns():
    x = np.linspace(-3, 3, 50)[:, None]
    with pytest.warns(RuntimeWarning, match="did not converge"):
        Network(4, alpha=0.03, tol=1e-6, max_iter=2, random_state=0).fit(x, np.sin(x[:, 0]))
