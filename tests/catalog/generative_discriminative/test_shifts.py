import numpy as np
import pytest
from scipy import stats

from montestudy.catalog.generative_discriminative import shifts
from montestudy.models import GaussianClasses, lda, qda, two_classes


@pytest.mark.parametrize("floor", [0, 0.02, 1])
def test_selection_is_rejection_by_x(floor):
    problem, rng = two_classes("unequal_covariance", prior=0.3), np.random.default_rng(1)
    law = shifts.selected(problem, centre=1, floor=floor)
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
    moved = shifts.with_prior(lda(x, y).boundary(), y, 0.1)
    assert moved.intercept == pytest.approx(lda(x, y).with_priors([0.9, 0.1]).boundary().intercept)


def test_an_added_class_gives_the_full_fit():
    problem = GaussianClasses([(0, 0.5, [0, 0]), (1, 0.3, [2, 0]), (2, 0.2, [0, 2])])
    x, y, *_ = problem.draw(np.random.default_rng(1), 50, 5, fixed=True)
    grown = shifts.with_class(qda(x[:, :40], y[:, :40], [0, 1]), x[:, 40:], 0.2)
    assert grown.posterior(x) == pytest.approx(qda(x, y, [0, 1, 2]).posterior(x))
