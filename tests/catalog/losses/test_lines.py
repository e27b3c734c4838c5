"""Fitted lines, and the exact risk of least squares."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, QuantileRegressor

from montestudy.catalog.losses import lines
from montestudy.models import (
    Absolute,
    Regression,
    scored,
)

# (n, d, intercept fitted): the expected risk of least squares, with normal features and σ = 1
LEAST_SQUARES_RISKS = {
    (20, 5, False): 1.35714286,
    (20, 5, True): 1.45384615,
    (50, 10, False): 1.25641026,
    (50, 10, True): 1.28842105,
}


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * values.std(ddof=1) / len(values) ** 0.5


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("n", "d", "intercept"), LEAST_SQUARES_RISKS)
def test_risk_of_least_squares(rng, n, d, intercept):
    expected = LEAST_SQUARES_RISKS[n, d, intercept]
    assert lines.least_squares_risk(n, d, intercept=intercept) == pytest.approx(expected)
    problem = Regression(lambda x: x.sum(axis=1), d=d, features="normal")
    method = scored(LinearRegression(fit_intercept=intercept), points=256)
    assert_mean(method(problem.draw(rng, n, 200))["risk"], expected)


def test_lines_agree_with_scikit_learn(rng):
    x, y, *_ = Regression(lambda x: 2 + x, noise="exponential", features="normal").draw(rng, 200)
    squares, median = LinearRegression().fit(x, y), QuantileRegressor(alpha=0).fit(x, y)
    found = lines.most_likely(x[:, 0], y)
    assert found == pytest.approx([squares.intercept_, *squares.coef_], abs=1e-6)
    found = lines.least_loss(x[:, 0], y, Absolute())
    assert found == pytest.approx([median.intercept_, *median.coef_], abs=0.005)
