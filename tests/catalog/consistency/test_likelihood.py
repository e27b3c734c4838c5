import numpy as np
import pytest
from scipy import optimize, stats

from montestudy.catalog.consistency import likelihood
from montestudy.catalog.consistency.likelihood import Gamma


@pytest.mark.parametrize("law", [Gamma(1, 1), Gamma(4, 2)])
def test_divergence_and_closest_model_match_numerical_answers(law):
    true, model = stats.gamma(law.shape, scale=1 / law.rate), stats.expon(scale=1 / 0.7)
    integral = true.expect(lambda x: true.logpdf(x) - model.logpdf(x))
    assert law.divergence(0.7) == pytest.approx(integral)
    found = optimize.minimize_scalar(law.divergence, bounds=(0.01, 10)).x
    assert law.closest == pytest.approx(found, abs=1e-4)


def test_moments_of_the_mle_match_simulation():
    law, reps = Gamma(4, 2), 100_000
    estimates = 1 / law.draw(np.random.default_rng(1), 5 * reps).reshape(reps, 5).mean(axis=1)
    for measure, values in (("mean", estimates), ("mse", (estimates - 0.5) ** 2)):
        assert abs(values.mean() - law.mle_moments(5)[measure]) < 4 * stats.sem(values)


@pytest.mark.parametrize("n", [5, 30])
def test_the_absolute_error_of_the_mle_is_that_of_an_inverse_gamma_law(n):
    law = stats.invgamma(4 * n, scale=2 * n)
    exact = law.expect(lambda x: x - 0.5, lb=0.5) - law.expect(lambda x: x - 0.5, ub=0.5)
    assert Gamma(4, 2).mle_absolute_error(n) == pytest.approx(exact)


def test_path_holds_the_mle_of_each_prefix():
    x = np.array([0.5, 2.0, 1.0])
    expected = [1 / stats.expon.fit(x[:n], floc=0)[1] for n in (1, 2, 3)]
    assert likelihood.path(x) == pytest.approx(expected)
