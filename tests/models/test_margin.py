"""The rule that stands in for a logistic fit on separated data."""

import numpy as np
import pytest
from scipy import optimize
from sklearn.datasets import load_breast_cancer
from sklearn.svm import SVC

from montestudy.models import logistic, penalised_logistic, robust_logistic, two_classes


def separated(n, d, size=30):
    x, y, *_ = two_classes(d=d, delta=3.0).draw(np.random.default_rng(0), n, size, fixed=True)
    chosen = logistic(x, y).flags["separated"]
    assert chosen.sum() > 5
    return x[chosen], y[chosen]


def binary(n, d, size):
    rng = np.random.default_rng(0)
    y = np.tile([-1, 1], (size, n // 2))
    return (rng.random((size, n, d)) < 0.5 + 0.25 * y[..., None]).astype(float), y


def assert_widest(x, y, slope, intercept):
    """The conditions of Karush, Kuhn and Tucker, which only the optimum meets."""
    margins = y * (x @ slope + intercept)
    assert margins.min() == pytest.approx(20, rel=1e-6)
    nearest = (y[:, None] * np.column_stack([x, np.ones(len(y))]))[margins < 20.0001]
    assert optimize.nnls(nearest.T, np.append(slope, 0))[1] < 1e-7 * np.linalg.norm(slope)


@pytest.mark.parametrize(("n", "d"), [(2, 1), (8, 1), (10, 2), (50, 30), (10, 40)])
def test_it_is_the_support_vector_machine_with_a_hard_margin(n, d):
    x, y = separated(n, d)
    rule = logistic(x, y)
    for b in range(len(x)):
        assert_widest(x[b], y[b], rule.slope[b], rule.intercept[b])
        theirs = SVC(kernel="linear", C=1e10, tol=1e-9).fit(x[b], y[b]).decision_function(x[b])
        np.testing.assert_allclose(rule.score(x)[b] / 20, theirs, rtol=0.01, atol=0.01)


def test_ties_copies_and_constant_features():
    x, y = binary(12, 8, 200)
    x = np.dstack([x, x[..., :1], np.ones(y.shape)])
    rule = logistic(x, y)
    complete = np.flatnonzero((y * rule.score(x)).min(axis=1) > 1)
    assert len(complete) > 100
    for b in complete:
        assert_widest(x[b], y[b], rule.slope[b], rule.intercept[b])
    chosen = rule.slope[rule.flags["separated"]]
    np.testing.assert_allclose(chosen[:, 0], chosen[:, -2], atol=1e-7)
    np.testing.assert_allclose(chosen[:, -1], 0, atol=1e-7)


@pytest.mark.parametrize(("unit", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e6)])
def test_a_common_unit_and_the_origin_do_not_matter(unit, shift):
    x, y = separated(20, 6)
    moved = x * unit + shift
    np.testing.assert_allclose(logistic(moved, y).score(moved), logistic(x, y).score(x), rtol=1e-5)


def test_features_of_very_different_sizes():
    x, y = separated(20, 6)
    x = x * np.geomspace(1e-4, 1e4, 6)
    np.testing.assert_allclose((y * logistic(x, y).score(x)).min(axis=1), 20, rtol=1e-5)


def test_a_category_with_one_class_leaves_the_other_rows_their_own_fit():
    x, y, *_ = two_classes().draw(np.random.default_rng(0), 100, 1, fixed=True)
    is_in = (y > 0) & (np.arange(100) % 5 == 0)
    wide = np.dstack([x, is_in])
    rule, others = logistic(wide, y), logistic(x[~is_in][None], y[~is_in][None])
    assert rule.flags["separated"].all()
    np.testing.assert_allclose(rule.score(wide)[~is_in], others.score(x)[~is_in], atol=1e-6)
    assert rule.score(wide)[is_in].min() > 20 - 1e-6


def test_classes_that_touch_get_a_rule_that_does_not_depend_on_the_order_of_the_data():
    x, y = binary(30, 8, 300)
    rule, turned = logistic(x, y), logistic(x[:, ::-1, ::-1], y[:, ::-1])
    touching = rule.flags["separated"] & ((y * rule.score(x)).min(axis=1) < 1)
    assert touching.sum() > 30
    np.testing.assert_allclose(rule.slope[touching], turned.slope[touching, ::-1], atol=1e-4)


def test_it_is_the_limit_of_a_vanishing_penalty():
    x, y = separated(20, 10)

    def angle(C):
        a, b = logistic(x, y).slope, penalised_logistic(x, y, C=C).slope
        cosines = np.sum(a * b, axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
        return np.arccos(cosines).mean()

    assert angle(1e8) < 0.6 * angle(1e3) < 0.6 * angle(1)  # it falls only as 1/log C


def test_the_robust_fit_has_the_widest_margin_from_the_points_that_it_keeps():
    x, y = separated(20, 2, size=60)
    x[:, 0] = -50 * y[:, :1] * [1, 0]
    rule = robust_logistic(x, y)
    is_right = rule.predict(x) == y
    assert (rule.flags["separated"] & ~is_right[:, 0]).sum() > 5
    for b in np.flatnonzero(rule.flags["separated"]):
        assert_widest(x[b, is_right[b]], y[b, is_right[b]], rule.slope[b], rule.intercept[b])


def test_fifty_cases_of_the_breast_cancer_table_give_a_good_rule():
    x, y = load_breast_cancer(return_X_y=True)
    x, y = (x - x.mean(axis=0)) / x.std(axis=0), 2 * y - 1
    rows = np.random.default_rng(0).permuted(np.tile(np.arange(len(y)), (100, 1)), axis=1)
    rule = logistic(x[rows[:, :50]], y[rows[:, :50]])
    assert np.mean(rule.predict(x[rows[:, 50:]]) != y[rows[:, 50:]]) < 0.07
