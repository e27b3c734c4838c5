import numpy as np
import pytest

from montestudy.catalog.consistency import thresholds
from montestudy.models import two_classes
from montestudy.models.learners.rules import Boundary


def test_losses_are_those_of_the_rules_written_out():
    problem = two_classes("unequal_covariance", 3, prior=0.3)
    x, y, *_ = problem.draw(np.random.default_rng(1), 40)
    rules = [(s * e, -s * cut) for s in (1, -1) for e in np.eye(3) for cut in thresholds.CUTS]
    rule = Boundary(*map(np.array, zip(*rules, strict=True)))
    assert len(rules) == thresholds.count(3)
    assert thresholds.risks(problem).ravel() == pytest.approx(problem.risk(rule))
    errors = np.mean(rule.predict(x) != y, axis=1)
    assert thresholds.train_losses(x, y).ravel() == pytest.approx(errors)


def test_the_bound_spends_exactly_its_chance_of_failure():
    gap = thresholds.hoeffding(n=400, rules=840, alpha=0.1)
    assert 840 * 2 * np.exp(-2 * 400 * gap**2) == pytest.approx(0.1)
