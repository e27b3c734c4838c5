import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB

from montestudy.models import GaussianClasses, lda, logistic, naive_bayes, qda, two_classes
from montestudy.models.gaussian import contaminated

quick = settings(derandomize=True, max_examples=25, deadline=None, database=None)
seeds = st.integers(0, 2**32)


def sample(d, n=120, size=5, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    labels = [-1, 1] if classes == 2 else range(classes)
    roots = rng.normal(size=(classes, d, d)) * 0.3 + np.eye(d)
    shares = np.arange(2, classes + 2) / np.arange(2, classes + 2).sum()
    parts = zip(labels, shares, rng.normal(size=(classes, d)) / d**0.5, roots, strict=True)
    problem = GaussianClasses((y, w, m, r @ r.T + 0.2 * np.eye(d)) for y, w, m, r in parts)
    return problem.draw(rng, n, size)


def unpenalised(x, y):
    return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-14, max_iter=500).fit(x, y)


def qda_by_scikit_learn(x, y):
    """From one-component mixtures, whose covariance has divisor n in every release."""
    fits = [(GaussianMixture(reg_covar=0).fit(x[y == k]), np.mean(y == k)) for k in np.unique(y)]
    return special.softmax([fit.score_samples(x) + np.log(prior) for fit, prior in fits], 0).T


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("d", [1, 2, 7])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lda, lambda x, y: LinearDiscriminantAnalysis("lsqr").fit(x, y).predict_proba(x)),
        (naive_bayes, lambda x, y: GaussianNB(var_smoothing=0).fit(x, y).predict_proba(x)),
        (qda, qda_by_scikit_learn),
    ],
)
def test_generative_posteriors_agree_with_scikit_learn(ours, theirs, d, classes):
    x, y, _, problem = sample(d, classes=classes)
    rule = ours(x, y, problem.classes)
    expected = np.array([theirs(*one) for one in zip(x, y, strict=True)])
    np.testing.assert_allclose(rule.posterior(x), expected, atol=1e-6)
    np.testing.assert_array_equal(rule.predict(x), problem.classes[expected.argmax(axis=2)])
    if classes == 2:
        np.testing.assert_allclose(rule.boundary().posterior(x), expected, atol=1e-6)


@pytest.mark.parametrize("d", [1, 2, 7])
def test_logistic_agrees_with_scikit_learn(d):
    x, y, *_ = sample(d, size=20)
    rule = logistic(x, y)
    fits = [unpenalised(*one) for one in zip(x, y, strict=True)]
    np.testing.assert_allclose(rule.slope, [fit.coef_[0] for fit in fits], atol=1e-6)
    np.testing.assert_allclose(rule.intercept, [fit.intercept_[0] for fit in fits], atol=1e-6)
    assert not rule.flags["separated"].any()


@pytest.mark.parametrize("kind", ["correct_side", "wrong_side", "orthogonal", "inflated"])
@pytest.mark.parametrize("distance", [50, 100_000])
def test_logistic_is_at_its_maximum_under_far_outliers(kind, distance):
    x, y, *_ = contaminated(kind, 0.05, distance).draw(np.random.default_rng(1), 200, 200)
    rule = logistic(x, y)
    p, z = special.expit(rule.score(x))[..., None], np.dstack([x, np.ones(y.shape)])
    step = np.linalg.solve(z.mT @ (p * (1 - p) * z), z.mT @ ((y > 0)[..., None] - p))
    assert np.abs(step).max() < 1e-6
    assert not rule.flags["separated"].any()


@pytest.mark.parametrize(("n", "d"), [(6, 1), (10, 2), (20, 5), (30, 10)])
def test_separation_is_what_linear_programming_finds(n, d):
    x, y, *_ = two_classes(d=d).draw(np.random.default_rng(2), n, 100)
    rule = logistic(x, y)
    signed = y[..., None] * np.dstack([x, np.ones(y.shape)])
    programs = [
        optimize.linprog(np.zeros(d + 1), -z, -np.ones(n), bounds=(None, None)) for z in signed
    ]
    separable = np.array([program.success for program in programs])
    assert 0 < separable.mean() < 1
    np.testing.assert_array_equal(rule.flags["separated"], separable)
    np.testing.assert_array_equal(rule.predict(x)[separable], y[separable])


def test_separation_with_ties_on_the_boundary_is_detected():
    x, y, *_ = sample(2, size=10)
    x[..., 1] = (np.arange(120) < 20) & (y > 0)  # a category that holds only class +1
    assert logistic(x, y).flags["separated"].all()


@pytest.mark.parametrize("learner", [lda, qda, naive_bayes, logistic])
@pytest.mark.parametrize("label", [-1, 1])
def test_a_missing_class_is_flagged_and_never_predicted(learner, label):
    x, y, _, problem = sample(2)
    y[0] = label
    rule = learner(x, y).boundary()
    assert rule.flags["missing_class"].tolist() == [True, False, False, False, False]
    assert problem.risk(rule)[0] == pytest.approx(problem.priors[int(label < 0)])


@pytest.mark.parametrize("learner", [lda, qda, naive_bayes, logistic])
def test_a_constant_feature_is_flagged_and_ignored(learner):
    x, y, *_ = sample(2)
    wide = np.dstack([x, np.full(y.shape, 0.1)])
    rule = learner(wide, y)
    assert rule.flags["singular"].all()
    np.testing.assert_allclose(rule.posterior(wide), learner(x, y).posterior(x), atol=1e-8)


def test_one_singular_class_makes_qda_equal_lda():
    x, y, *_ = sample(3, size=2)
    y[0] = np.where(np.arange(y.shape[1]) < 3, -1, 1)
    rule = qda(x, y)
    assert rule.flags["singular"].tolist() == [True, False]
    gaps = abs(rule.posterior(x) - lda(x, y).posterior(x)).max(axis=(1, 2))
    assert gaps[0] < 1e-12
    assert gaps[1] > 0.01


@pytest.mark.parametrize("d", [3, 10, 30])
def test_a_class_with_no_more_points_than_features_is_always_singular(d):
    """Rounding leaves such a covariance a small pivot, which must not pass for a real one."""
    problem, rng = two_classes(d=d), np.random.default_rng(0)
    few, enough = (problem.draw(rng, n, 3000, fixed=True) for n in (2 * d, 2 * d + 10))
    assert qda(few.x, few.y).flags["singular"].all()
    assert not qda(enough.x, enough.y).flags["singular"].any()


def test_a_missing_class_leaves_the_others_their_own_covariances():
    x, y, *_ = sample(2)
    np.testing.assert_allclose(qda(x, y, [-1, 1, 2]).posterior(x)[..., :2], qda(x, y).posterior(x))


def test_labels_outside_the_classes_are_refused():
    x, y, *_ = sample(2)
    with pytest.raises(ValueError, match="one of the classes"):
        lda(x, y > 0)


@quick
@given(seeds, st.sampled_from([lda, qda, naive_bayes, logistic]), st.integers(3, 40))
def test_a_fit_does_not_depend_on_its_neighbours(seed, learner, n):
    x, y, _, problem = sample(2, n, size=7, seed=seed)
    alone = [problem.risk(learner(x[[k]], y[[k]]).boundary())[0] for k in range(7)]
    assert problem.risk(learner(x, y).boundary()).tolist() == alone


@quick
@given(seeds, st.sampled_from([lda, qda, logistic]), st.floats(-6, 6))
def test_fits_follow_an_affine_change_of_features(seed, learner, power):
    x, y, *_ = sample(3, seed=seed)
    moved = (x @ np.triu(np.ones((3, 3))) + 1000) * 10**power
    np.testing.assert_allclose(
        learner(moved, y).posterior(moved), learner(x, y).posterior(x), atol=1e-5
    )
