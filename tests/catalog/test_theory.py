"""Our closed forms and limits, against values computed apart from this project."""

import numpy as np
import pytest

from expected import EFFICIENCY, LDA_RISK, OUTLIER_LIMITS
from montestudy.catalog.bayes_convergence import efron_efficiency, lda_expected_risk
from montestudy.catalog.mean_variance import median_moments
from montestudy.catalog.outliers import risk_under_outliers
from montestudy.models import two_classes
from montestudy.models.risk import best_in_class
from montestudy.models.rules import Boundary


@pytest.mark.parametrize(("d", "m"), LDA_RISK)
def test_expected_risk_of_lda(d, m):
    assert lda_expected_risk(m, d, 2) == pytest.approx(LDA_RISK[d, m], abs=1e-8)


@pytest.mark.parametrize("delta", EFFICIENCY)
def test_efron_efficiency(delta):
    assert efron_efficiency(delta) == pytest.approx(EFFICIENCY[delta], abs=1e-8)


@pytest.mark.parametrize(("kind", "r"), OUTLIER_LIMITS)
def test_limits_under_outliers(kind, r):
    actual = [risk_under_outliers(method, kind, 0.05, r) for method in ("lda", "logistic")]
    assert actual == pytest.approx(OUTLIER_LIMITS[kind, r], abs=1e-7)


@pytest.mark.parametrize("method", ["lda", "logistic"])
def test_both_rules_reverse_at_39(method):
    before, after = (risk_under_outliers(method, "wrong_side", 0.05, r) for r in (38.9, 39.1))
    assert before < 0.5 < after


def test_best_line_matches_a_grid_of_lines():
    problem = two_classes("mixture")
    angle, intercept = (
        g.ravel() for g in np.meshgrid(np.arange(0, 6.3, 0.01), np.arange(-6, 6, 0.02))
    )
    lines = Boundary(np.column_stack([np.cos(angle), np.sin(angle)]), intercept)
    assert problem.risk(best_in_class("lda", problem))[0] == pytest.approx(
        problem.risk(lines).min(), abs=1e-4
    )


def test_best_quadratic_is_the_bayes_rule_for_normal_classes():
    problem = two_classes("unequal_covariance")
    assert problem.risk(best_in_class("qda", problem))[0] == pytest.approx(
        problem.bayes_loss(), abs=1e-6
    )


@pytest.mark.parametrize("n", [1, 2, 9, 10, 1000])
def test_moments_of_the_median(n):
    uniform = 3 / (n + 2) if n % 2 else 3 * n / (n + 1) / (n + 2)
    assert median_moments("uniform", n)[1] == pytest.approx(uniform, rel=1e-6)
    weights = np.ones(n // 2 + 1)  # exponential order statistics are sums of scaled exponentials
    weights[-1] = 1 if n % 2 else 0.5
    steps = weights / (n - np.arange(len(weights)))
    assert median_moments("exponential", n) == pytest.approx([steps.sum(), steps @ steps], rel=1e-6)
