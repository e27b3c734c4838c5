import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from montestudy.models import Costs, GaussianClasses, logistic, qda, scored, two_classes
from montestudy.models.gaussian import PROBLEMS, contaminated
from montestudy.models.quadratic import probability_positive
from montestudy.models.rules import Boundary

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.mark.parametrize(
    ("minus", "plus", "expected"),
    [
        ((0, 1), (0, 4), 0.33866272),
        ((-1, 1), (1, 4), 0.22669407),
        (([0, 0], np.eye(2)), ([0, 0], 4 * np.eye(2)), 0.26376480),
        (([-1, 0], np.eye(2)), ([1, 0], np.diag([4, 0.25])), 0.20606119),
        (([-1, 0], np.eye(2)), ([1, 0], [[2, 0.8], [0.8, 1]]), 0.19128710),
    ],
)
def test_bayes_loss_with_unequal_covariances(minus, plus, expected):
    problem = GaussianClasses([(-1, 0.5, *minus), (1, 0.5, *plus)])
    assert problem.bayes_loss() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (0.5, 0.15865525),
        (0.7, 0.13874853),
        (0.75, 0.12701683),
        (0.9, 0.07006069),
        (0.99, 0.00951057),
    ],
)
def test_bayes_loss_with_unequal_priors(prior, expected):
    for problem in ("spherical", "correlated"):
        assert two_classes(problem, prior=prior).bayes_loss() == pytest.approx(expected, abs=1e-8)


@quick
@given(st.integers(1, 12), st.floats(0, 6), st.floats(0.001, 80), st.sampled_from([-1, 1]))
def test_quadratic_probability_is_noncentral_chi_squared(d, shift, bound, sign):
    rule = Boundary(np.zeros((1, d)), np.array([-sign * bound]), sign * np.eye(d)[None])
    tail = stats.ncx2.sf(bound, d, max(shift**2, 1e-12))
    actual = probability_positive(rule, shift * np.eye(d)[0], np.eye(d))[0]
    assert actual == pytest.approx(tail if sign > 0 else 1 - tail, abs=1e-8)


@quick
@given(st.integers(0, 2**32))
def test_quadratic_probability_of_any_form_matches_conditioning(seed):
    """Given z₁, the chance is that of z₂ falling between the roots of a parabola."""
    rng = np.random.default_rng(seed)
    lam, b = rng.normal(size=(2, 2)) * 10 ** rng.uniform(-4, 0, (2, 2))
    order = np.argsort(np.abs(lam) + np.abs(b))
    lam, b, c = lam[order], b[order], rng.normal() * np.abs([lam, b]).max()
    z = np.linspace(-6, 6, 60_001)
    root = np.sqrt(np.maximum(b[1] ** 2 - 4 * lam[1] * (lam[0] * z**2 + b[0] * z + c), 0))
    between = np.abs(np.subtract(*special.ndtr((-b[1] + [[1], [-1]] * root) / (2 * lam[1]))))
    expected = np.average(1 - between if lam[1] > 0 else between, weights=np.exp(-(z**2) / 2))
    rule = Boundary(b[None], np.array([c]), np.diag(lam)[None])
    assert probability_positive(rule, np.zeros(2), np.eye(2))[0] == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("learner", [logistic, qda])
def test_exact_risk_matches_a_large_test_set(name, learner):
    rng, problem = np.random.default_rng(3), two_classes(name, d=4, prior=0.6)
    train, test = problem.draw(rng, 40, 3), problem.draw(rng, 200_000)
    rule = learner(train.x, train.y).boundary()
    risk = problem.risk(rule)
    counted = np.mean(rule.predict(test.x) != test.y, axis=1)
    assert np.all(np.abs(counted - risk) < 4 * np.sqrt(risk * (1 - risk) / 200_000))
    assert np.all(risk > problem.bayes_loss())


def test_bayes_loss_of_the_mixture_matches_a_fine_grid():
    problem, axis = two_classes("mixture"), np.arange(-11, 11, 0.02)
    x = np.stack(np.meshgrid(axis, axis), axis=-1)
    density = {-1: 0, 1: 0}
    for part in problem.components:
        density[part.label] += part.weight * stats.multivariate_normal(part.mean).pdf(x)
    expected = np.minimum(density[-1], density[1]).sum() * 0.02**2
    assert problem.bayes_loss() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", PROBLEMS)
def test_fixed_sampling_gives_exact_class_sizes(name):
    sample = two_classes(name, prior=0.3).draw(np.random.default_rng(4), 50, 100, fixed=True)
    assert set((sample.y > 0).sum(axis=1)) == {15}


@pytest.mark.parametrize(("classes", "share"), [("one", 0.05), ("both", 0.1)])
def test_outliers_replace_points_of_the_clean_sample(classes, share):
    clean, spoiled = (
        contaminated("wrong_side", eps, 50, classes).draw(np.random.default_rng(5), 40_000)
        for eps in (0, 0.1)
    )
    moved = (clean.x != spoiled.x).any(axis=1)
    assert moved.mean() == pytest.approx(share, abs=4 * np.sqrt(share * (1 - share) / 40_000))
    np.testing.assert_allclose((spoiled.x - clean.x)[moved, 0], -51.0 * clean.y[moved])
    np.testing.assert_array_equal(clean.y, spoiled.y)


def test_an_estimator_is_scored_like_our_own_learner():
    sample = two_classes("mixture").draw(np.random.default_rng(6), 100, 40)
    estimator = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    ours, exact = scored(logistic)(sample), scored(estimator)(sample)
    on_points = scored(make_pipeline(StandardScaler(), estimator))(sample)
    np.testing.assert_allclose(exact["risk"], ours["risk"], atol=1e-6)
    np.testing.assert_array_equal(on_points["train_loss"], ours["train_loss"])
    error = on_points["risk"] - ours["risk"]
    assert abs(error.mean()) < 4 * error.std() / np.sqrt(40)
    assert error.std() < 0.1 * ours["risk"].std()


@pytest.mark.parametrize("d", [2, 7])
def test_the_training_loss_of_a_quadratic_rule_counts_its_wrong_predictions(d):
    sample = two_classes("unequal_covariance", d).draw(np.random.default_rng(6), 60, 20)
    wrong = qda(sample.x, sample.y).predict(sample.x) != sample.y
    np.testing.assert_allclose(scored(qda)(sample)["train_loss"], wrong.mean(axis=1))


def test_a_randomised_estimator_is_seeded_by_its_replicate():
    sample = two_classes().draw(np.random.default_rng(7), 30)
    method = scored(RandomForestClassifier(3))
    assert method(sample) == method(sample)
    assert method(sample)["train_loss"] < method(sample)["risk"]


@pytest.mark.parametrize("learner", [logistic, LogisticRegression(), RandomForestClassifier(3)])
def test_the_training_loss_can_be_left_out(learner):
    sample = two_classes().draw(np.random.default_rng(7), 30)
    full = scored(learner)(sample)
    del full["train_loss"]
    assert scored(learner, train_loss=False)(sample) == full


def test_a_learner_acts_on_the_costs():
    sample = two_classes().draw(np.random.default_rng(8), 20_000)
    actual = scored(logistic, Costs([[0, 1], [100, 0]]))(sample)
    assert actual["risk"] == pytest.approx(0.47577039, abs=0.002)
