"""Checks against a published figure, which has an error and a rounding of its own."""

import math

import numpy as np
import pytest
from scipy import stats

import montestudy
from montereport.automatic.report import Report
from montereport.stats import formulas
from montereport.stats.columns import Column
from montestudy import Claims, Estimate, Study, equals, reproduces
from montestudy.cli import console


def estimate(value, mcse, n=10_000):
    x = stats.norm.ppf((np.arange(n) + 0.5) / n)
    return formulas.mean(Column.of(value + mcse * n**0.5 * x / x.std(ddof=1)))


@pytest.mark.parametrize(
    ("printed", "value", "rounding"),
    [
        ("0.130", 0.13, 0.0005),
        ("0.13", 0.13, 0.005),
        ("9.5%", 0.095, 0.0005),
        ("36 %", 0.36, 0.005),
        ("−10.00", -10, 0.005),
        ("-.5", -0.5, 0.05),
        ("530", 530, 0.5),
    ],
)
def test_the_digits_give_the_rounding(printed, value, rounding):
    check = reproduces(estimate(0, 1), printed, mcse=0, margin=0.9)
    assert (check.theory, check.allowance) == (value, rounding)


@pytest.mark.parametrize(
    ("printed", "options", "verdict"),
    [
        ("1.060", {"mcse": 0}, "contradicted"),
        ("1.060", {"mcse": 0.02}, "supported"),
        ("1.060", {"reps": 2_500}, "supported"),
        ("1.060", {"reps": 10**6}, "contradicted"),
        ("1.060", {"mcse": 0.1}, "inconclusive"),
        ("1.060", {"mcse": 0, "allowance": 0.03}, "supported"),
        ("1.08", {"mcse": 0}, "contradicted"),
        ("1.1", {"mcse": 0.01}, "supported"),
        ("1.10", {"mcse": 0.01}, "contradicted"),
    ],
)
def test_both_errors_and_the_rounding_count(printed, options, verdict):
    assert reproduces(estimate(1, 0.01), printed, margin=0.3, **options).verdict() == verdict


def test_the_error_of_a_truth_is_not_scaled_by_the_replicates():
    ours = estimate(1, 0.01) - Estimate.of(1, 0.5)
    assert reproduces(ours, "0.0", reps=100, margin=9).printed_mcse == pytest.approx(0.1)


def test_the_intervals_cover_a_true_figure_at_their_level():
    rng, trials, misses = np.random.default_rng(1), 200, 0
    for _ in range(trials):
        ours = formulas.mean(Column.of(rng.normal(size=1_000)))
        check = reproduces(ours, f"{rng.normal(size=250).mean():.4f}", reps=250, margin=9)
        misses += check.verdict(z=1) == "contradicted"
    expected = 2 * stats.norm.sf(1)  # without the published error it would be 0.65
    assert abs(misses / trials - expected) < 4 * math.sqrt(expected * (1 - expected) / trials)


@pytest.mark.parametrize(
    ("printed", "options", "message"),
    [
        (0.13, {"reps": 100}, "as text with all its digits"),
        ("1,234", {"reps": 100}, "as text with all its digits"),
        ("%", {"reps": 100}, "as text with all its digits"),
        ("0.13", {}, "either the reps or the mcse"),
        ("0.13", {"reps": 100, "mcse": 0.1}, "either the reps or the mcse"),
        ("0.13", {"reps": 0}, "1 replicate or more"),
        ("0.13", {"mcse": -1}, "0 or more"),
        ("13", {"mcse": 0}, "must exceed the allowance"),
    ],
)
def test_a_mistake_is_named(printed, options, message):
    with pytest.raises(ValueError, match=message):
        reproduces(estimate(0, 1), printed, margin=0.3, **options)


def test_both_figures_are_kept_and_shown(tmp_path, capsys):
    claims = Claims()

    @claims.add("It is as printed.")
    def printed(results):
        yield reproduces(results.at().share_below(0), "51.0%", reps=250, margin=0.3, what="share")
        yield equals(results.at().mean(), 0, margin=0.3)

    study = Study(name="z", draw=lambda rng: rng.normal(), methods={"x": float}, claims=claims)
    results = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    share, (row, other) = results.at().share_below(0), results.claims.itertuples()
    assert (row.printed, row.theory, row.estimate) == ("51.0%", 0.51, share.value)
    assert (row.mcse, row.printed_mcse) == pytest.approx((share.mcse, 2 * share.mcse))
    assert math.isnan(other.printed_mcse)
    ours, gap = f"{100 * share.value:.1f} ± 1.6%", f"{100 * share.value - 51:z.0f} ± 4%"
    page = Report(results).claims().replace("\\", "").replace("\N{NO-BREAK SPACE}", " ")
    assert f"| 51.0 ± 3% | {ours} | {gap} | 30% |".replace("-", "−") in page
    assert console.check([results], every=True, strict=True)
    assert f"{ours}, published 51.0 ± 3%; share" in capsys.readouterr().out


def test_a_margin_in_percentage_points_is_refused():
    with pytest.raises(ValueError, match="as shares"):
        reproduces(estimate(0.92, 0.01), "60.0%", mcse=0.3, margin=3)
