import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from montestudy.models import penalised_logistic, shrunken_lda, two_classes

quick = settings(derandomize=True, max_examples=20, deadline=None, database=None)


def sample(n, d, size=4, seed=0):
    rng = np.random.default_rng(seed)
    x, y, *_ = two_classes("correlated", d, prior=0.6).draw(rng, n, size)
    return x * rng.uniform(0.3, 3, d) + 2, y


def theirs(x, y, C):
    return LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12, max_iter=500).fit(x, y)


@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize(("n", "d"), [(200, 2), (30, 10), (20, 40)])
def test_penalised_logistic_agrees_with_scikit_learn(n, d, C):
    x, y = sample(n, d)
    rule = penalised_logistic(x, y, C=C)
    for k in range(len(x)):
        fit = theirs(x[k], y[k], C)
        np.testing.assert_allclose(rule.slope[k], fit.coef_[0], atol=1e-5)
        assert rule.intercept[k] == pytest.approx(fit.intercept_[0], abs=1e-4)


@pytest.mark.parametrize(("n", "d"), [(200, 2), (30, 10), (20, 40)])
def test_shrunken_lda_agrees_with_scikit_learn(n, d):
    x, y = sample(n, d)
    actual = shrunken_lda(x, y).posterior(x)
    for k in range(len(x)):
        fit = LinearDiscriminantAnalysis("lsqr", "auto").fit(x[k], y[k])
        np.testing.assert_allclose(actual[k], fit.predict_proba(x[k]), atol=1e-8)


def test_tuning_picks_the_penalty_that_real_refits_would():
    choices, (x, y) = [0.003, 0.3, 300], sample(40, 8, size=6)
    tuned = penalised_logistic(x, y, C=choices)
    others = np.array([np.delete(np.arange(40), i) for i in range(40)])
    for k in range(len(x)):
        refits = (penalised_logistic(x[k][others], y[k][others], C=C) for C in choices)
        scores = [np.sum(rule.slope * x[k], axis=1) + rule.intercept for rule in refits]
        best = choices[np.logaddexp(0, -y[k] * scores).sum(axis=1).argmin()]
        np.testing.assert_allclose(tuned.slope[k], theirs(x[k], y[k], best).coef_[0], atol=1e-5)


@quick
@given(st.integers(0, 2**32), st.sampled_from([penalised_logistic, shrunken_lda]))
def test_a_fit_ignores_its_batch_and_follows_a_swap_of_labels(seed, learner):
    x, y = sample(25, 6, seed=seed)
    slope = learner(x, y).boundary().slope
    np.testing.assert_allclose(learner(x[2:3], y[2:3]).boundary().slope, slope[2:3], atol=1e-10)
    np.testing.assert_allclose(learner(x, -y).boundary().slope, -slope, atol=1e-8)


@pytest.mark.parametrize("learner", [penalised_logistic, shrunken_lda])
def test_a_sample_of_one_class_is_flagged_and_predicts_it(learner):
    x, y = sample(12, 3)
    y[1] = -1
    rule = learner(x, y)
    assert list(rule.flags["missing_class"]) == [False, True, False, False]
    assert (rule.predict(x)[1] == -1).all()


@pytest.mark.parametrize("C", [0, -1, np.inf, np.nan, []])
def test_an_impossible_penalty_is_refused(C):
    with pytest.raises(ValueError, match="C must be a positive number"):
        penalised_logistic(*sample(12, 3), C=C)
