"""The numerical methods of the study of generative and discriminative classifiers."""

import itertools

import numpy as np
import pytest
from scipy import special, stats
from scipy.optimize import linprog
from scipy.stats import binom
from sklearn.linear_model import Perceptron
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from montestudy.catalog.generative_discriminative import numerics
from montestudy.catalog.generative_discriminative.numerics import (
    BinaryFeatures,
    bernoulli_bayes,
    fewest_errors,
    separable_share,
)
from montestudy.models import GaussianClasses, lda, logistic, naive_bayes, qda, two_classes
from montestudy.models.risk import fit_estimator
from montestudy.models.rules import Boundary


@pytest.mark.parametrize("learner", [lda, qda, naive_bayes])
def test_divergence_is_the_mean_log_ratio_of_densities(learner):
    problem, rng = two_classes("unequal_covariance", prior=0.3), np.random.default_rng(1)
    rule = learner(*problem.draw(rng, 30, 1)[:2])
    x, y, *_ = problem.draw(rng, 50_000)
    ratios = []
    for label, _, mean, covariance in problem.components:
        k, members = int(label > 0), x[y == label]
        fitted = rule.means[0, k], np.linalg.inv(rule.precisions[0, -k])
        logpdf = stats.multivariate_normal.logpdf
        ratios.extend(logpdf(members, mean, covariance) - logpdf(members, *fitted))
    assert abs(np.mean(ratios) - numerics.kl_divergence(problem, rule)[0]) < 4 * stats.sem(ratios)


@pytest.mark.parametrize("factor", [0.5, 1, 1.6])
def test_scaled_log_odds_are_as_overconfident_as_quadrature_says(factor):
    sample = two_classes().draw(np.random.default_rng(1), 2, 1)
    rule = Boundary(np.array([[2 * factor, 0]]), np.zeros(1))
    actual = numerics.calibration_of(rule, sample, 2**14)
    confidence = stats.norm(2, 2).expect(lambda odds: special.expit(factor * abs(odds)))
    assert actual["overconfidence"] == pytest.approx(confidence - special.ndtr(1), abs=1e-4)
    assert actual["cases"].sum() == pytest.approx(1)
    assert actual["right"].sum() == pytest.approx(special.ndtr(1), abs=1e-4)
    bins = (actual["stated"] / actual["cases"])[0] // 0.1
    assert bins.tolist() == [5, 6, 7, 8, 9]


STUMP = DecisionTreeClassifier(max_depth=1)


@pytest.mark.parametrize("estimator", [Perceptron(), SVC(kernel="linear"), STUMP])
def test_the_line_predicts_as_the_estimator_does(estimator):
    rng = np.random.default_rng(1)
    at = rng.standard_normal((200, 2))
    for _ in range(12):  # with no signal, stumps face both ways and some are constant
        sample = two_classes(delta=0, prior=0.3).draw(rng, 61)
        predicted = fit_estimator(estimator, *sample[:2], int(sample.seed)).predict(at)
        rule, score = numerics.fit_line(estimator, sample, at)
        is_tied = score == 0  # scikit-learn gives a tie to −1
        assert np.all((rule.predict(at)[0] == predicted) | is_tied)


def test_examine_tells_linear_scores_from_bent_ones():
    batch = two_classes("correlated").draw(np.random.default_rng(1), 40, 5, fixed=True)
    svm, logit = (
        numerics.examine_line(learner, batch) for learner in (SVC(kernel="linear"), logistic)
    )
    assert svm["nonlinearity"].max() < 1e-12 < 0.01 < logit["nonlinearity"].min()
    assert svm["disagreement"].sum() > logit["disagreement"].sum() == 0


def test_examine_sees_a_score_that_leaves_its_line():
    class Bent(Perceptron):
        def decision_function(self, x):
            return super().decision_function(x) + 10 * x[:, 1] ** 2

    batch = two_classes().draw(np.random.default_rng(1), 40, 3, fixed=True)
    assert numerics.examine_line(Bent(), batch)["off_line"].min() > 0.01


COVER = [
    (10, 2, 0.08984375),
    (10, 4, 0.5),
    (20, 5, 0.03178406),
    (20, 10, 0.67619705),
    (30, 10, 0.06802297),
    (50, 20, 0.12643487),
]


@pytest.mark.parametrize(("n", "d", "share"), COVER)
def test_count_and_logistic_fits_match_the_reference(n, d, share):
    assert separable_share(n, d) == pytest.approx(share, abs=1e-8)
    x, y, *_ = two_classes("spherical", d, 0).draw(np.random.default_rng(1), n, 3000)
    actual = logistic(x, y).flags["separated"].mean()
    assert abs(actual - share) < 4 * np.sqrt(share * (1 - share) / 3000)


def test_count_is_the_number_of_labellings_that_a_line_can_fit():
    points = np.column_stack([np.random.default_rng(1).standard_normal((6, 2)), np.ones(6)])
    fits = [
        linprog(np.zeros(3), -np.array(y)[:, None] * points, -np.ones(6), bounds=(None, None))
        for y in itertools.product([-1, 1], repeat=6)
    ]
    assert np.mean([fit.success for fit in fits]) == separable_share(6, 2)


def test_few_points_are_always_separable():
    assert separable_share(2, 5) == separable_share(6, 5) == 1 > separable_share(7, 5)


@pytest.mark.parametrize("floor", [0, 0.02, 1])
def test_selection_is_rejection_by_x(floor):
    problem, rng = two_classes("unequal_covariance", prior=0.3), np.random.default_rng(1)
    law = numerics.selected_by_x(problem, centre=1, floor=floor)
    x, y, *_ = problem.draw(rng, 100_000)
    kept = rng.random(len(y)) < floor + (1 - floor) * np.exp(-((x[:, 0] - 1) ** 2) / 2)
    direct = law.draw(rng, 50_000)

    def moments(x, y):
        return np.column_stack([y, x, x**2, x.prod(axis=1), y[:, None] * x])

    test = stats.ttest_ind(moments(x[kept], y[kept]), moments(*direct[:2]), equal_var=False)
    assert abs(test.statistic).max() < 4
    assert law.conditional(x[:50]) == pytest.approx(problem.conditional(x[:50]))


def test_moving_the_intercept_is_replacing_the_priors():
    x, y, *_ = two_classes(prior=0.7).draw(np.random.default_rng(1), 60, 5)
    moved = numerics.with_prior(lda(x, y).boundary(), y, 0.1)
    assert moved.intercept == pytest.approx(lda(x, y).with_priors([0.9, 0.1]).boundary().intercept)


def test_an_added_class_gives_the_full_fit():
    problem = GaussianClasses([(0, 0.5, [0, 0]), (1, 0.3, [2, 0]), (2, 0.2, [0, 2])])
    x, y, *_ = problem.draw(np.random.default_rng(1), 50, 5, fixed=True)
    grown = numerics.with_class(qda(x[:, :40], y[:, :40], [0, 1]), x[:, 40:], 0.2)
    assert grown.posterior(x) == pytest.approx(qda(x, y, [0, 1, 2]).posterior(x))


def test_counting_agrees_with_scikit_learn():
    x, y, *_ = BinaryFeatures(12).draw(np.random.default_rng(0), 25, 5)
    actual = bernoulli_bayes(x, y).posterior(x)
    for k in range(5):
        np.testing.assert_allclose(actual[k], BernoulliNB().fit(x[k], y[k]).predict_proba(x[k]))


def test_the_exact_risk_is_the_error_rate_on_new_cases():
    problem, rng = BinaryFeatures(12), np.random.default_rng(0)
    rule = bernoulli_bayes(*problem.draw(rng, 15, 3)[:2])
    x, y, *_ = problem.draw(rng, 100_000, 3)
    wrong = rule.predict(x) != y
    mcse = wrong.std(axis=1) / 100_000**0.5
    assert (abs(wrong.mean(axis=1) - problem.risk(rule)) < 4 * mcse).all()


def test_copies_add_nothing_to_the_bayes_rule_and_mislead_naive_bayes():
    problem = BinaryFeatures(12)
    assert problem.bayes_loss() == pytest.approx(binom.cdf(4, 9, 0.7))  # a vote of the nine
    assert problem.risk(problem.naive_limit())[0] > problem.bayes_loss() + 0.03


def least_errors(x, y):
    """Some best line passes through two of the points, which a nudge puts on their own sides."""
    counts = []
    for i, j in itertools.permutations(range(len(x)), 2):
        side = np.sign((x - x[i]) @ ((x[j] - x[i])[::-1] * [1, -1]))
        counts.append(np.delete(side != y, [i, j]).sum())
    return min(counts)


def test_the_grid_of_directions_nearly_always_finds_the_fewest_errors():
    x, y, *_ = two_classes("unequal_covariance").draw(np.random.default_rng(0), 20, 40)
    actual = np.sum(fewest_errors(x, y).predict(x) != y, axis=1)
    extra = actual - [least_errors(*sample) for sample in zip(x, y, strict=True)]
    assert set(extra) <= {0, 1}
    assert extra.mean() <= 0.1
