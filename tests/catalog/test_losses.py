"""The study of losses, held to independent values and shown to catch faults."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, QuantileRegressor

import montestudy
from montestudy import InputError
from montestudy.catalog.losses import (
    COSTS,
    PROBLEMS,
    REGRESSIONS,
    least_loss_line,
    least_squares_risk,
    maximum_likelihood_line,
    study,
)
from montestudy.models import (
    Absolute,
    Costs,
    Regression,
    Squared,
    problems,
    scored,
)

# The Bayes loss for N(±1, 1). Under `costs` a miss costs 100 and a false alarm 1.
BAYES_LOSSES = {
    ("balanced", "zero_one"): 0.15865525,
    ("rare", "zero_one"): 0.07006069,
    ("balanced", "costs"): 0.47577039,
    ("rare", "costs"): 0.66036265,
}


@pytest.fixture
def run(tmp_path):
    def run(methods=("bayes", "rivals"), **levels):
        changed = study.replace(exhibits={}).with_methods(*methods)
        levels = {"n": 500} | levels
        return montestudy.run(changed, reps=100, set=levels, out=tmp_path, jobs=1, quiet=True)

    return run


def assert_near(estimate, expected):
    assert abs(estimate.value - expected) < 4 * estimate.mcse


def verdict(results, claim):
    return results.verdicts.set_index("claim").verdict[claim]


def test_two_classes_have_their_exact_risks(run):
    results = run(problem=["balanced", "rare"], loss=["zero_one", "costs"])
    for (problem, loss), expected in BAYES_LOSSES.items():
        cell = results.at(method="bayes", problem=problem, loss=loss)
        assert cell.theory("mean", "test_loss") == pytest.approx(expected)
        assert_near(cell.mean("test_loss"), expected)
    blind = results.at(method="rivals", problem="balanced", loss="costs")
    assert blind.theory("mean", "blind") == pytest.approx(8.01209032)
    assert_near(blind.mean("blind"), 8.01209032)
    assert verdict(results, "costs_are_moot") == "contradicted"
    assert not results.verdicts.fails.any()


def test_costs_that_vary_have_their_exact_risks(run):
    cell = run(["varying_costs"], problem="balanced", loss="costs").at(method="varying_costs")
    own = (BAYES_LOSSES["balanced", "zero_one"] + BAYES_LOSSES["balanced", "costs"]) / 2
    assert cell.theory("mean", "own_cost") == pytest.approx(own)
    for outcome in ("own_cost", "mean_cost"):
        assert_near(cell.mean(outcome), cell.theory("mean", outcome))


def test_each_loss_has_its_own_location(run):
    results = run(["bayes", "rivals", "fitted"], problem="skewed_noise")
    for claim in ("mean_is_best", "median_is_best", "huber_is_best", "training_loss"):
        assert verdict(results, claim) == "supported"
    assert verdict(results, "mean_is_always_best") == "contradicted"


def test_a_swapped_cost_matrix_is_caught(run, monkeypatch):
    monkeypatch.setitem(COSTS, 2, np.transpose(COSTS[2]).tolist())
    results = run(problem="balanced", loss="costs")
    assert verdict(results, "costly_miss") == "contradicted"


@pytest.fixture
def fresh_bayes_losses(monkeypatch):
    """A Bayes loss that was worked out under a planted fault must not reach other tests."""
    monkeypatch.setattr(PROBLEMS["three_classes"], "_bayes_losses", {})
    yield
    problems._bayes_loss.cache_clear()


def test_a_rule_that_reads_costs_by_column_is_caught(run, monkeypatch, fresh_bayes_losses):
    def best(self, law):
        return (law @ self.table(law.shape[-1]).T).argmin(axis=-1)

    monkeypatch.setattr(Costs, "best", best)
    assert verdict(run(problem="three_classes", loss="costs"), "cost_matrix") == "contradicted"


def test_the_mean_in_place_of_the_median_is_caught(run, monkeypatch, fresh_bayes_losses):
    monkeypatch.setattr(Absolute, "best", Squared.best)
    assert verdict(run(problem="skewed_noise", loss="absolute"), "median_is_best") == "contradicted"


def test_a_loss_keeps_the_problems_that_it_suits():
    scenarios = study.with_levels(loss="huber").scenarios
    assert {scenario["problem"] for scenario in scenarios} == set(REGRESSIONS)


@pytest.mark.parametrize(
    "levels", [{"problem": "x"}, {"loss": "hinge"}, {"n": 3}, {"problem": "rare", "loss": "huber"}]
)
def test_impossible_levels_are_refused(levels):
    with pytest.raises(InputError):
        study.with_levels(**levels)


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
    assert least_squares_risk(n, d, intercept=intercept) == pytest.approx(expected)
    problem = Regression(lambda x: x.sum(axis=1), d=d, features="normal")
    method = scored(LinearRegression(fit_intercept=intercept), points=256)
    assert_mean(method(problem.draw(rng, n, 200))["risk"], expected)


def test_lines_agree_with_scikit_learn(rng):
    x, y, *_ = Regression(lambda x: 2 + x, noise="exponential", features="normal").draw(rng, 200)
    squares, median = LinearRegression().fit(x, y), QuantileRegressor(alpha=0).fit(x, y)
    actual = maximum_likelihood_line(x[:, 0], y)
    assert actual == pytest.approx([squares.intercept_, *squares.coef_], abs=1e-6)
    actual = least_loss_line(x[:, 0], y, Absolute())
    assert actual == pytest.approx([median.intercept_, *median.coef_], abs=0.005)
