import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import montestudy
from montereport.stats import formulas
from montereport.stats.columns import Column, Origin
from montereport.stats.rounding import with_mcse
from montestudy import Claims, Study, above, below, equals, grid, slope


def estimate(value, mcse, n=1000, stream=""):
    return formulas.statistic(value, n, Column.of(np.array([mcse]), Origin(stream)), mcse)


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        (equals(estimate(1.02, 0.01), 1, margin=0.1), "supported"),
        (equals(estimate(1.06, 0.01), 1, margin=0.1), "contradicted"),
        (equals(estimate(1.06, 0.01), 1, margin=0.2, allowance=0.02), "supported"),
        (equals(estimate(1.0, 0.05), 1, margin=0.1), "inconclusive"),
        (equals(estimate(1.3, 0.05), 1, margin=0.1), "inconclusive"),
        (equals(estimate(3.0, 0.05), 1, margin=0.1), "contradicted"),
        (equals(estimate(3.0, 0.01, n=20), 1, margin=0.1), "inconclusive"),
        (equals(estimate(math.nan, math.nan), 1, margin=0.1), "inconclusive"),
        (equals(estimate(1, 0, n=100), 0.977, margin=0.02), "inconclusive"),
        (equals(estimate(1, 0), 0.5, margin=0.1), "contradicted"),
        (equals(estimate(0, 0), 0, margin=1e-6), "supported"),
        (above(estimate(0.06, 0.01)), "supported"),
        (above(estimate(0.04, 0.01)), "inconclusive"),
        (above(estimate(-0.06, 0.01)), "contradicted"),
        (below(estimate(0.06, 0.01)), "contradicted"),
        (below(estimate(0.06, 0.01), 0.2), "supported"),
    ],
)
def test_verdicts(check, verdict):
    assert check.verdict(z=5) == verdict


def test_a_skewed_variance_that_falls_short_is_no_false_alarm(tmp_path):
    """A squared exponential value has variance 20 and kurtosis 88. Each trial is a whole study."""
    trials = Study(
        name="skewed",
        scenarios=grid(trial=range(150)),
        draw=lambda rng, size: rng.exponential(size=size) ** 2,
        methods={"value": lambda x: x},
        batched=True,
        reps=100,
    )
    cells = montestudy.run(trials, out=tmp_path, jobs=1, quiet=True).cells()

    def contradicted(estimates, theory):
        checks = (equals(each, theory, margin=theory / 2) for each in estimates)
        return sum(check.verdict(z=5) == "contradicted" for check in checks)

    for found in ([c.measure("variance") for c in cells], [c.variance() for c in cells]):
        assert contradicted(found, 20) == 0
        assert contradicted([1 * each for each in found], 20) > 0  # as they would be unguarded


def test_a_precise_variance_still_contradicts_a_larger_theory():
    found = dataclasses.replace(estimate(0.2, 0.002), is_spread=True)
    assert equals(found, 0.25, margin=0.05).verdict(z=5) == "contradicted"


def study(**more):
    return Study(
        name="pairs",
        scenarios=grid(scale=[1, 2]),
        draw=lambda rng, size, scale: scale * rng.exponential(size=(size, 4)),
        batched=True,
        methods={"mean": lambda x: x.mean(axis=1), "first": lambda x: x[:, 0]},
        **more,
    )


def test_claims_are_judged_from_the_tables(tmp_path):
    claims = Claims()

    @claims.add("True")
    def true(results):
        for cell in results.cells():
            yield equals(cell.mean(), cell["scale"], margin=0.3)

    @claims.add("False")
    def false(results):
        yield equals(results.at(scale=1, method="mean").variance(), 1, margin=0.5)

    @claims.control("A control that passes")
    def weak(results):
        yield above(results.at(scale=1, method="mean").mean())

    @claims.add("Needs another design")
    def absent(results):
        yield above(results.at(scale=3, method="mean").mean())

    results = montestudy.run(study(claims=claims), reps=5000, out=tmp_path, jobs=1, quiet=True)
    found = results.verdicts[["verdict", "fails", "n_checks"]].to_numpy().tolist()
    assert found == [
        ["supported", False, 4],
        ["contradicted", True, 1],
        ["supported", True, 1],
        ["inconclusive", False, 1],
    ]


def test_arithmetic_pairs_only_what_shares_a_stream(tmp_path):
    for shared in ((), ("scale",)):
        results = montestudy.run(study(shared=shared), out=tmp_path, jobs=1, quiet=True)
        a, b, c = (
            results.at(scale=s, method=m) for s, m in ((1, "mean"), (1, "first"), (2, "mean"))
        )
        ratio = a.mean() / b.mean()
        linear = (a.values() - ratio.value * b.values()) / b.values().mean()
        assert ratio.mcse == pytest.approx(linear.std(ddof=1) / math.sqrt(1000))
        expected = 0 if shared else math.hypot(c.mean().mcse, 2 * a.mean().mcse)
        assert (c.mean() - 2 * a.mean()).mcse == pytest.approx(expected, abs=1e-12)


def test_slope_has_the_least_squares_error():
    y = [estimate(1 + 2 * x, 0.1, stream=str(x)) for x in range(5)]
    assert (slope(range(5), y).value, slope(range(5), y).mcse) == pytest.approx((2, 0.1 / 10**0.5))


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [
        (0.160234, 0.00034, "0.1602 ± 0.0003"),
        (0.160234, 0.00012, "0.16023 ± 0.00012"),
        (-0.00001, 0.004, "0.000 ± 0.004"),
        (12345, 456, "12300 ± 500"),
        (-6.42e-6, 6e-7, "(−6.4 ± 0.6)e−6"),
        (0.25, 0, "0.25"),
        (math.nan, math.nan, "n/a"),
    ],
)
def test_rounding(value, mcse, text):
    assert with_mcse(value, mcse) == text


@settings(derandomize=True, database=None)
@given(st.floats(-1e4, 1e4), st.floats(1e-4, 1e3))
def test_rounding_moves_a_value_by_a_small_part_of_its_mcse(value, mcse):
    shown = float(with_mcse(value, mcse).split(" ± ")[0].replace("−", "-"))
    assert abs(shown - value) <= 0.17 * mcse
