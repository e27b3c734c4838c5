import numpy as np
import pytest
from scipy import optimize, special

from montestudy.models import robust, two_classes
from montestudy.models.gaussian import contaminated
from montestudy.models.robust import robust_lda, robust_logistic


def spoiled(d):
    return contaminated("wrong_side", 0.1, 6, d=d).draw(np.random.default_rng(0), 300, 4)


@pytest.mark.parametrize("d", [1, 3])
def test_robust_lda_solves_campbells_equations(d):
    x, y, *_ = spoiled(d)
    rule, t0 = robust_lda(x, y), np.sqrt(d) + np.sqrt(2)
    for b in range(len(x)):
        centred = x[b] - rule.means[b, (y[b] > 0).astype(int)]
        t = np.sqrt(np.sum(centred @ rule.precisions[b, 0] * centred, axis=1))
        w = np.where(t <= t0, 1, t0 / t * np.exp(-0.5 * ((t - t0) / 1.25) ** 2))
        for label in (-1, 1):
            own = y[b] == label
            np.testing.assert_allclose(np.average(centred[own], 0, w[own]), 0, atol=1e-4)
        covariance = (centred.T * w**2) @ centred / (np.sum(w**2) - 2)
        np.testing.assert_allclose(covariance @ rule.precisions[b, 0], np.eye(d), atol=1e-3)


@pytest.mark.parametrize("d", [1, 3])
def test_robust_logistic_minimises_the_divergence(d):
    x, y, *_ = spoiled(d)
    rule = robust_logistic(x, y)

    def divergence(theta, x, y):
        p = special.expit(y * (x @ theta[1:] + theta[0]))
        return np.sum(p**1.5 + (1 - p) ** 1.5 - 3 * p**0.5)

    for b in range(len(x)):
        best = optimize.minimize(divergence, np.eye(d + 1)[1], (x[b], y[b])).x
        np.testing.assert_allclose([rule.intercept[b], *rule.slope[b]], best, atol=2e-3)


@pytest.mark.parametrize("learner", [robust_lda, robust_logistic])
def test_far_outliers_do_not_reverse_the_rule(learner):
    x, y, *_ = contaminated("wrong_side", 0.1, 1000).draw(np.random.default_rng(1), 500, 50)
    assert two_classes().risk(learner(x, y).boundary()).max() < 0.17


@pytest.mark.parametrize("learner", [robust_lda, robust_logistic])
@pytest.mark.parametrize("n", [2, 3, 8])
def test_tiny_samples_give_a_rule(learner, n):
    x, y, _, problem = two_classes().draw(np.random.default_rng(2), n, 200)
    assert np.isfinite(problem.risk(learner(x, y).boundary())).all()


def test_the_last_robust_fit_is_reused_only_for_the_same_data(monkeypatch):
    calls, campbell = [], robust._campbell
    monkeypatch.setattr(robust, "_campbell", lambda *data: calls.append(1) or campbell(*data))
    robust._cached_campbell.cache_clear()
    x, y, *_ = two_classes().draw(np.random.default_rng(1), 40, 2)
    means = robust_lda(x, y).means.copy()
    robust_lda(x, y).means[:] = -1
    np.testing.assert_array_equal(robust_lda(x.copy(), y.copy()).means, means)
    robust_logistic(x, y)
    assert len(calls) == 1
    x += 5  # in the array that the cache was given
    np.testing.assert_allclose(robust_lda(x, y).means, means + 5)
    np.testing.assert_allclose(robust_lda(x, -y).means[:, ::-1], means + 5)
    assert len(calls) == 3


def test_the_same_bytes_in_another_shape_are_fitted_anew():
    x, y, *_ = two_classes(d=1).draw(np.random.default_rng(1), 40, 2)
    assert robust_lda(x, y).means.shape == (2, 2, 1)
    assert robust_lda(x.reshape(1, 80, 1), y.reshape(1, 80)).means.shape == (1, 2, 1)
