"""Each measure and its MCSE against a direct computation, whole and in chunks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from analysis_helpers import cell_of, measured
from montereport.stats import columns, formulas
from montereport.stats.columns import Column

N, TRUTH, Z = 3000, 0.5, stats.norm.ppf(0.975)
rng = np.random.default_rng(1)
X = rng.gamma(3, 0.2, N)
SE = 0.25 + 0.1 * X + 0.05 * rng.random(N)
REFERENCE = X + rng.normal(0, 0.2, N)


@pytest.fixture(autouse=True, params=[2**16, 1100, 257], ids=["whole", "thirds", "small chunks"])
def chunk(request, monkeypatch):
    monkeypatch.setattr(columns, "CHUNK", request.param)
    monkeypatch.setattr(columns, "MOST_KEPT", request.param // 4)
    monkeypatch.setattr(columns, "FEWEST_IN_PILOT", request.param // 8)


def method(truth=TRUTH, settings=(), reference=None, of="estimate", **outcomes):
    settings = {"quantiles": [0.1, 0.5]} | dict(settings)
    return measured(cell_of(outcomes, reference, truth, **settings), of)


def pair(estimate):
    return estimate.value, estimate.mcse


def mean(values):
    return values.mean(), stats.sem(values)


def share(hits):
    return hits.mean(), np.sqrt(hits.mean() * (1 - hits.mean()) / len(hits))


def jackknife(statistic, *arrays):
    """A statistic and its standard error, from leaving out one replicate at a time."""
    left_out = [statistic(*(np.delete(a, k, axis=0) for a in arrays)) for k in range(N)]
    return statistic(*arrays), np.sqrt((N - 1) * np.var(left_out))


def variance(x):
    return x.var(ddof=1)


EXACT = {
    "mean": mean(X),
    "bias": mean(X - TRUTH),
    "relative_bias": mean((X - TRUTH) / TRUTH),
    "mse": mean((X - TRUTH) ** 2),
    "coverage": share(np.abs(X - TRUTH) <= Z * SE),
    "bias_eliminated_coverage": share(np.abs(X - X.mean()) <= Z * SE),
    "power": share(np.abs(X) > Z * SE),
    "interval_width": mean(2 * Z * SE),
    "failure_rate": (0, 0),
    "share_best": mean(1.0 * (np.abs(X - TRUTH) < np.abs(REFERENCE - TRUTH))),
}
SMOOTH = {
    "variance": jackknife(variance, X),
    "empirical_se": jackknife(lambda x: x.std(ddof=1), X),
    "rmse": jackknife(lambda x: np.sqrt(np.mean((x - TRUTH) ** 2)), X),
    "model_se": jackknife(lambda se: np.sqrt(np.mean(se**2)), SE),
    "relative_precision": jackknife(lambda x, r: 100 * (r.var() / x.var() - 1), X, REFERENCE),
    "relative_se_error": jackknife(
        lambda x, se: 100 * (np.sqrt(np.mean(se**2) / variance(x)) - 1), X, SE
    ),
}
MEDIANS = {"median_bias": X - TRUTH, "median_absolute_error": np.abs(X - TRUTH)}
VECTOR = np.column_stack([X, REFERENCE])
DECOMPOSED = {
    "variance": jackknife(lambda v: v.var(axis=0, ddof=1).mean(), VECTOR),
    "mse": jackknife(lambda v: np.mean((v - TRUTH) ** 2), VECTOR),
    "squared_bias": jackknife(
        lambda v: np.mean((v - TRUTH) ** 2) - v.var(axis=0, ddof=1).mean(), VECTOR
    ),
}


def everything():
    return method(estimate=X, se=SE, reference={"estimate": REFERENCE})


def test_no_measure_goes_untested():
    assert everything().keys() == {*EXACT, *SMOOTH, *MEDIANS, "q10", "q50"}


@pytest.mark.parametrize("name", EXACT)
def test_means_and_shares(name):
    assert everything()[name][:3] == pytest.approx((*EXACT[name], N), rel=1e-10)


@pytest.mark.parametrize("name", SMOOTH)
def test_the_delta_method_agrees_with_the_jackknife(name):
    measure, (value, mcse) = everything()[name], SMOOTH[name]
    assert measure.value == pytest.approx(value, rel=1e-10)
    assert measure.mcse == pytest.approx(mcse, rel=0.01)  # the two differ by terms of order 1/N


@pytest.mark.parametrize("name", DECOMPOSED)
def test_a_vector_is_decomposed(name):
    measure, (value, mcse) = method(of="v", v_1=X, v_2=REFERENCE)[name], DECOMPOSED[name]
    assert measure.value == pytest.approx(value, rel=1e-10)
    assert measure.mcse == pytest.approx(mcse, rel=0.01)


@pytest.mark.parametrize("order", [X, np.sort(X)], ids=["random", "sorted"])
@pytest.mark.parametrize("p", [0.1, 0.5, 0.99])
def test_quantiles(p, order):
    spread = 2 * np.sqrt(p * (1 - p) / N)
    low, value, high = np.quantile(X, [p - spread, p, p + spread])
    assert pair(formulas.quantile(Column.of(order), p)) == pytest.approx((value, (high - low) / 4))


@pytest.mark.parametrize("name", MEDIANS)
def test_medians(name):
    low, value, high = np.quantile(MEDIANS[name], 0.5 + np.array([-1, 0, 1]) / np.sqrt(N))
    assert everything()[name][:2] == pytest.approx((value, (high - low) / 4))


@settings(derandomize=True, database=None, max_examples=40, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([2, 7, 10**6]), st.sampled_from([-1, 0, 1]))
def test_order_statistics_are_exact_with_ties_gaps_and_any_order(seed, distinct, direction):
    rng = np.random.default_rng(seed)
    x = rng.integers(distinct, size=N).astype(float)
    x = np.sort(x)[::direction] if direction else x
    x[rng.random(N) < 0.2] = rng.choice([np.nan, np.inf])
    finite = np.sort(x[np.isfinite(x)])
    wanted = [0, *rng.integers(len(finite), size=3).tolist(), len(finite) - 1]
    assert columns.order_statistics(Column.of(x), wanted) == {k: finite[k] for k in wanted}


def test_an_extreme_quantile_of_few_replicates_has_no_mcse():
    assert np.isnan(formulas.quantile(Column.of(X[:50]), 0.99).mcse)


def test_degrees_of_freedom_level_and_null():
    measures = method(settings={"level": 0.8, "null": 0.2}, estimate=X, se=SE, df=np.full(N, 4))
    half = stats.t.ppf(0.9, 4) * SE
    assert measures["coverage"][:2] == pytest.approx(share(np.abs(X - TRUTH) <= half))
    assert measures["power"][:2] == pytest.approx(share(np.abs(X - 0.2) > half))


def test_own_bounds_and_p_values_come_before_the_standard_error():
    p = np.linspace(0, 1, N)
    measures = method(estimate=X, se=SE, lower=X / 2, upper=X * 1.1, p_value=p)
    assert measures["coverage"][:2] == pytest.approx(share((X / 2 <= TRUTH) & (X * 1.1 >= TRUTH)))
    assert measures["power"][:2] == pytest.approx(share(p <= 0.05))


def test_failed_replicates_are_left_out_and_pairs_stay_aligned():
    x, reference = X.copy(), REFERENCE.copy()
    x[:300], x[700], reference[1000:1200] = np.nan, np.inf, np.nan
    kept, both = np.isfinite(x), np.isfinite(x + reference)
    measures = method(estimate=x, reference={"estimate": reference})
    assert measures["mean"][:3] == pytest.approx((*mean(X[kept]), N - 301))
    assert measures["failure_rate"][:3] == pytest.approx((*share(~kept), N))
    assert measures["relative_precision"].n == N - 501
    gain = 100 * (REFERENCE[both].var() / X[both].var() - 1)
    assert measures["relative_precision"].value == pytest.approx(gain)


def test_a_large_offset_costs_no_precision():
    shifted = method(estimate=X + 1e8)["variance"]
    assert shifted[:2] == pytest.approx(everything()["variance"][:2], rel=1e-6)


def test_relative_bias_has_no_value_at_zero_and_a_positive_mcse_below():
    assert np.isnan(method(0.0, estimate=X)["relative_bias"].value)
    relative_bias = method(-2.0, estimate=X)["relative_bias"]
    assert relative_bias[:2] == pytest.approx(mean((X + 2) / -2))


def test_notes_mark_an_mcse_that_cannot_be_trusted():
    assert everything()["variance"].note is None
    wild = method(estimate=np.append(X, 100), se=np.full(N + 1, 1e3))
    assert wild["variance"].note == wild["mse"].note == formulas.DOMINATED
    assert wild["coverage"].note == formulas.NO_EVENTS


def test_a_mean_keeps_its_mcse_where_fourth_powers_overflow():
    x = np.append(X[:-1], 1e90)
    average, variance = formulas.mean_and_variance(Column.of(x))
    assert pair(average) == pytest.approx(mean(x))
    assert average.note == formulas.DOMINATED
    assert not np.isfinite(variance.mcse)
