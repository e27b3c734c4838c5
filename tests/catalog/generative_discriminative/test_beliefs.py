import numpy as np
import pytest
from scipy import special, stats

from montestudy.catalog.generative_discriminative import beliefs
from montestudy.models import lda, naive_bayes, qda, two_classes
from montestudy.models.learners.rules import Boundary


@pytest.mark.parametrize("learner", [lda, qda, naive_bayes])
def test_divergence_is_the_mean_log_ratio_of_densities(learner):
    problem, rng = two_classes("unequal_covariance", prior=0.3), np.random.default_rng(1)
    rule = learner(*problem.draw(rng, 30, 1)[:2])
    x, y, *_ = problem.draw(rng, 50_000)
    ratios = []
    for label, _, mean, covariance in problem.components:
        k, own = int(label > 0), x[y == label]
        fitted = rule.means[0, k], np.linalg.inv(rule.precisions[0, -k])
        logpdf = stats.multivariate_normal.logpdf
        ratios.extend(logpdf(own, mean, covariance) - logpdf(own, *fitted))
    assert abs(np.mean(ratios) - beliefs.divergence(problem, rule)[0]) < 4 * stats.sem(ratios)


@pytest.mark.parametrize("factor", [0.5, 1, 1.6])
def test_scaled_log_odds_are_as_overconfident_as_quadrature_says(factor):
    sample = two_classes().draw(np.random.default_rng(1), 2, 1)
    rule = Boundary(np.array([[2 * factor, 0]]), np.zeros(1))
    found = beliefs.calibration(rule, sample, 2**14)
    confidence = stats.norm(2, 2).expect(lambda odds: special.expit(factor * abs(odds)))
    assert found["overconfidence"] == pytest.approx(confidence - special.ndtr(1), abs=1e-4)
    assert found["cases"].sum() == pytest.approx(1)
    assert found["right"].sum() == pytest.approx(special.ndtr(1), abs=1e-4)
    bins = (found["stated"] / found["cases"])[0] // 0.1
    assert bins.tolist() == [5, 6, 7, 8, 9]
