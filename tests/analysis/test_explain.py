"""Shares of variation, and the curves of a space."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

import montestudy
from montereport import ResultsError
from montereport.stats import smoothing
from montereport.stats.bases import covariates
from montereport.stats.variation import split_variation
from montestudy import Study, grid, interval, space

UNIT = interval(0, 1)


def simulated(scenarios, mean, out, sd=1.0, **more):
    usual = {"methods": {"y": lambda y: y}, "reps": 50, "block": 50}
    study = Study(
        name="toy",
        scenarios=scenarios,
        draw=lambda rng, size, **at: rng.normal(mean(**at), sd, size),
        batched=True,
        **usual | more,
    )
    return montestudy.run(study, out=out, jobs=1, quiet=True)


def assert_shares(table, exact, most_mcse):
    """Any term that is not listed has none."""
    assert set(exact) <= set(table.term)
    for row in table.itertuples():
        assert row.share == pytest.approx(exact.get(row.term, 0), abs=4 * row.mcse + 1e-4)
        assert row.mcse < most_mcse


def test_ishigamis_function(out):
    def ishigami(x1, x2, x3):
        return np.sin(x1) + 7 * np.sin(x2) ** 2 + 0.1 * x3**4 * np.sin(x1)

    ranges = dict.fromkeys(["x1", "x2", "x3"], interval(-np.pi, np.pi))
    table = simulated(space(256, **ranges), ishigami, out, sd=7).explain("mean")
    assert_shares(table, {"x1": 0.3139, "x2": 0.4424, "x1:x3": 0.2437}, 0.025)
    assert list(table.term[:3]) == ["x2", "x1", "x1:x3"] and table.note.isna().all()


def test_a_grid_has_the_sums_of_squares_of_an_analysis_of_variance(out):
    import statsmodels.formula.api as smf
    from statsmodels.stats.anova import anova_lm

    design = grid(a=[1, 2, 9], b=["x", "y"], c=range(4))
    results = simulated(design, lambda a, b, c: a * c + (b == "x") * (a - c**2) * c, out, sd=0)
    rows = results.summary.query("measure == 'mean'")
    squares = anova_lm(smf.ols("value ~ (C(a) + b + C(c)) ** 2", rows).fit()).sum_sq
    terms = squares.index.str.replace(r"C\((.)\)", r"\1", regex=True)
    exact = dict(
        zip(terms.str.replace("Residual", "(three or more)"), squares / squares.sum(), strict=True)
    )
    assert dict(results.explain("mean")[["term", "share"]].values) == pytest.approx(exact)


def test_noise_is_taken_out_and_the_mcse_is_the_spread_over_runs():
    """The noise has as much variance as the factors, so plain shares would be half of these."""
    levels, rng = pd.DataFrame(grid(a=range(8), b=range(8), c=range(4))), np.random.default_rng(1)
    means = (levels.a + 0.5 * levels.b).to_numpy()
    sd = means.std() * np.linspace(0.4, 1.4, len(means))
    runs = []
    for _ in range(150):
        errors = sd[:, None] * rng.normal(size=(len(sd), 200))
        shares = split_variation(levels, {}, rng.normal(means, sd), errors).shares
        runs.append(next(x[1:] for x in shares if x.term == (("b",),)))
    shares, mcses = np.transpose(runs)
    assert shares.mean() == pytest.approx(0.2, abs=4 * shares.std() / np.sqrt(150))
    assert mcses.mean() / shares.std() == pytest.approx(1, abs=4 / np.sqrt(2 * 150))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(2, 4), min_size=2, max_size=3), st.floats(1e-3, 1e3), st.integers(0, 99)
)
def test_shares_add_up_and_ignore_units_and_order(sizes, scale, seed):
    rng = np.random.default_rng(seed)
    levels = pd.DataFrame(grid(**{f"x{k}": range(size) for k, size in enumerate(sizes)}))
    values, none, order = (
        rng.normal(size=len(levels)),
        np.zeros((len(levels), 2)),
        rng.permutation(len(levels)),
    )
    first = {x.term: x.share for x in split_variation(levels, {}, values, none).shares}
    other = split_variation(levels.iloc[order], {}, 7 + scale * values[order], none).shares
    assert {x.term: x.share for x in other} == pytest.approx(first, abs=1e-8)
    assert 0.99 <= sum(first.values()) <= 1 + 1e-9


def test_shared_random_numbers_are_not_taken_for_an_effect(out):
    """All of b's levels have one error, which would pass for a clear effect of a."""
    design = grid(a=range(12), b=range(8))
    table = simulated(design, lambda a, b: 0.07 * b, out, shared=["b"]).explain("mean")
    assert_shares(table, {"b": 1}, 0.5)


def test_the_difference_between_two_methods(out):
    methods = {
        "y": lambda y: y,
        "tilted": lambda y, rng, b: y + b - 0.5 + rng.normal(0, 0.1, len(y)),
    }
    results = simulated(space(32, a=UNIT, b=UNIT), lambda a, b: 9 * a, out, methods=methods)
    assert set(results.explain("mean").method) == {"y", "tilted"}
    assert_shares(results.explain("mean", method="tilted"), {"a": 81 / 82, "b": 1 / 82}, 0.01)
    assert_shares(results.explain("mean", method="tilted", versus="y"), {"b": 1}, 0.01)


def test_a_view_is_explained_over_its_own_ranges_and_on_a_log_scale(out):
    design = space(128, a=UNIT, b=UNIT, law=["x", "y"])
    results = simulated(design, lambda a, b, law: np.exp(2 * a + b + (law == "x")), out, sd=0.3)
    assert_shares(results.explain("mean", log=True), {"a": 0.5, "b": 0.125, "law": 0.375}, 0.01)
    table = results.where(a=interval(0, 0.5), law="y").explain("mean", log=True)
    assert table.share[:2].tolist() == pytest.approx([0.5, 0.5], abs=0.04)


@pytest.mark.parametrize(
    ("design", "mean", "term", "note"),
    [
        (
            space(128, a=UNIT, b=UNIT).where(lambda a, b: a > b),
            lambda a, b: a,
            "a+b",
            "cannot separate the effects of a and b",
        ),
        (
            grid(a=range(3), b=range(3)).where(lambda a, b: a <= b),
            lambda a, b: a,
            "a+b",
            "cannot separate",
        ),
        (
            space(64, a=UNIT, b=UNIT),
            lambda a, b: np.sin(200 * a * b),
            "(unexplained)",
            "does not fit",
        ),
        (space(64, a=UNIT, b=UNIT), lambda a, b: 0, "a", "no more than Monte Carlo error"),
        (space(8, a=UNIT, b=UNIT), lambda a, b: a, "(unexplained)", "8 scenarios are too few"),
    ],
    ids=["filtered space", "filtered grid", "jagged", "flat", "small"],
)
def test_it_says_what_limits_the_shares(design, mean, term, note, out):
    first = simulated(design, mean, out, sd=0.2).explain("mean").iloc[0]
    assert first.term == term and note in first.note
    assert np.isnan(first.share) == ("no more" in note or "few" in note)


def test_a_grid_with_one_scenario_that_failed_keeps_its_shares(out):
    def mean(a, b):
        return np.nan if a == b == 0 else 2 * a + b

    table = simulated(grid(a=range(6), b=range(6)), mean, out).explain("mean")
    assert_shares(table, {"a": 0.8, "b": 0.2}, 0.01)
    assert table.note[0] == "It has no value in 1 of the 36 scenarios."


def test_one_scenario_has_nothing_to_explain(out):
    with pytest.raises(ResultsError, match="only one scenario"):
        simulated(grid(a=1), lambda a: a, out).explain()


@pytest.mark.parametrize(
    ("truth", "is_log"), [(lambda x: ndtr(10 * x - 3), False), (lambda x: np.exp(-5 * x), True)]
)
def test_the_band_of_a_curve_covers_as_often_as_it_should(truth, is_log):
    x, at, rng = (
        pd.DataFrame(space(64, x=UNIT)).x.to_numpy(),
        np.linspace(0.01, 0.99, 9),
        np.random.default_rng(1),
    )
    mcse, hits = 0.1 * truth(x) if is_log else np.full(64, 0.01), []
    for _ in range(300):
        values = smoothing.Values(rng.normal(truth(x), mcse), mcse)
        lower, upper = (
            smoothing.Smoother(x, np.empty((64, 0)), True)
            .averages(values, at, is_log)
            .interval(1.96)
        )
        hits.append(np.mean((lower <= truth(at)) & (truth(at) <= upper)))
    assert 0.95 - 4 * np.std(hits) / np.sqrt(300) < np.mean(hits) < 0.99


@pytest.mark.parametrize("points", [32, 256, 1024])
def test_the_other_factors_neither_bend_a_curve_nor_widen_its_band(points):
    ranges, at = {"a": UNIT, "b": UNIT}, np.linspace(0.01, 0.99, 9)
    levels = pd.DataFrame(space(points, **ranges))
    y = np.random.default_rng(1).normal(ndtr(10 * levels.a - 3) + 5 * levels.a * levels.b, 0.02)
    smoother = smoothing.Smoother(levels.a.to_numpy(), covariates(levels, ranges, "a"), True)
    curve = smoother.averages(smoothing.Values(y, np.full(points, 0.02)), at)
    assert all(abs(curve.value - ndtr(10 * at - 3) - 2.5 * at) < 4 * curve.mcse)
    assert np.median(curve.mcse) < 0.02  # the scatter of b alone would give 0.1 to 0.5


def test_a_curve_keeps_the_error_that_all_scenarios_share(out):
    results = simulated(space(32, a=UNIT), lambda a: a, out, shared=["a"])
    own = results.summary.query("measure == 'mean'").mcse.mean()
    assert np.allclose(results.table("mean").to_frame().iloc[:, -1], own, rtol=0.15)
