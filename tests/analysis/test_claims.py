import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import montestudy
from montereport.stats import formulas
from montereport.stats.columns import Column, Origin
from montereport.stats.rounding import plain, with_mcse
from montestudy import Claims, Study, above, below, equals, grid, slope
from montestudy.cli import main
from montestudy.runs.verify import Verification


def estimate(value, mcse, n=10_000, stream=""):
    """The mean of a sample with the shape of a normal law."""
    x = stats.norm.ppf((np.arange(n) + 0.5) / n)
    return formulas.mean(Column.of(value + mcse * n**0.5 * x / x.std(ddof=1), Origin(stream)))


def share(events, n):
    return formulas.share(Column.of(1.0 * (np.arange(n) < events)))


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        (equals(estimate(1.02, 0.01), 1, margin=0.1), "supported"),
        (equals(estimate(1.06, 0.01), 1, margin=0.1), "contradicted"),
        (equals(estimate(1.06, 0.01), 1, margin=0.2, allowance=0.02), "supported"),
        (equals(estimate(1.0, 0.05), 1, margin=0.1), "inconclusive"),
        (equals(estimate(1.3, 0.05), 1, margin=0.1), "contradicted"),
        (equals(estimate(3.0, 0.01, n=20), 1, margin=0.1), "inconclusive"),
        (equals(estimate(math.nan, math.nan), 1, margin=0.1), "inconclusive"),
        (above(estimate(0.06, 0.01)), "supported"),
        (above(estimate(0.04, 0.01)), "inconclusive"),
        (above(estimate(-0.06, 0.01)), "contradicted"),
        (below(estimate(0.06, 0.01)), "contradicted"),
        (below(estimate(0.06, 0.01), 0.2), "supported"),
        # Divisors
        (above(1 / estimate(-0.02, 0.01)), "inconclusive"),
        (above(estimate(0.02, 0.01) ** -1), "inconclusive"),
        (above(2 + estimate(0.001, 0.01, stream="y") / estimate(0.02, 0.01), -99), "inconclusive"),
        (above(1 / (share(500, 1000) - 0.49)), "inconclusive"),
        (above(1 / estimate(-0.2, 0.01)), "contradicted"),
        (above(1 / share(3, 1000), 10), "supported"),
        # Shares
        (equals(share(100, 100), 0.977, margin=0.02), "inconclusive"),
        (equals(share(1000, 1000), 0.5, margin=0.1), "contradicted"),
        (equals(share(20, 20), 0.1, margin=0.1), "contradicted"),
        (below(share(0, 200), 1e-6), "inconclusive"),
        (equals(share(0, 200), 0, margin=1e-6), "inconclusive"),
        (below(share(0, 200) - share(0, 200), 1e-6), "inconclusive"),
        (below(share(0, 200), 0.1), "supported"),
        # Identities and rounding
        (equals(estimate(0, 0), 0, margin=1e-6), "supported"),
        (equals(estimate(5, 0), 5.0001, margin=0.1), "inconclusive"),
        (equals(estimate(5, 0), 6, margin=0.1), "contradicted"),
        (equals(estimate(0.1, 0) + estimate(0.2, 0), 0.3, margin=1e-9), "supported"),
        (equals(estimate(1e9, 3e-5), 1e9, margin=0.01), "supported"),
        (equals(estimate(1e9, 3e-5), 1e9 + 0.5, margin=5), "contradicted"),
    ],
)
def test_verdicts(check, verdict):
    assert check.verdict(z=5) == verdict


@pytest.mark.parametrize(("events", "n"), [(0, 200), (1, 50), (190, 200), (30, 30)])
def test_a_share_has_the_exact_interval(events, n):
    estimated, exact = share(events, n), stats.binomtest(events, n).proportion_ci(method="exact")
    assert (estimated.lower, estimated.upper) == pytest.approx(exact, abs=1e-12)
    assert ((1 - estimated).upper, (1 - estimated).lower) == pytest.approx(
        1 - np.array(exact), abs=1e-12
    )


@pytest.mark.parametrize(("p", "n"), [(0.5, 100), (0.9, 333), (0.05, 1000)])
def test_a_quantile_has_the_distribution_free_interval(p, n):
    x = np.random.default_rng(0).lognormal(size=n)
    quantile = formulas.quantile(Column.of(x), p)
    assert (quantile.lower, quantile.upper) == tuple(
        stats.quantile_test(x, p=p).confidence_interval()
    )


def test_a_skewed_variance_keeps_its_error_rate_through_arithmetic():
    """A lognormal value has kurtosis 114. Each trial is a whole study."""
    trials, variance = 1000, (math.e - 1) * math.e
    samples = np.random.default_rng(0).lognormal(size=(trials, 1000))
    variances = [formulas.mean_and_variance(Column.of(x))[1] for x in samples]
    covered = np.mean([s2.lower <= variance <= s2.upper for s2 in variances])
    naive = np.mean([abs(s2.value - variance) <= 1.96 * s2.mcse for s2 in variances])
    mcse = math.sqrt(0.95 * 0.05 / trials)
    assert naive < 0.95 - 10 * mcse and covered > 0.95 - 4 * mcse

    for change in (lambda v: v, lambda v: 3 - 2 * v, lambda v: v**0.5, lambda v: 1 / v):
        checks = [equals(change(s2), change(variance), margin=1) for s2 in variances]
        assert sum(check.verdict(z=4.4) == "contradicted" for check in checks) <= 1


def test_a_small_squared_bias_is_covered_although_its_mcse_shrinks_with_it():
    samples = np.random.default_rng(0).normal(0.1, size=(1000, 2, 400))
    decompositions = [
        formulas.vector_decomposition([*map(Column.of, x)], np.zeros(2)) for x in samples
    ]
    covered = np.mean(
        [e["squared_bias"].lower <= 0.01 <= e["squared_bias"].upper for e in decompositions]
    )
    assert covered > 0.95 - 3 * math.sqrt(0.95 * 0.05 / 1000)


def test_quantiles_that_move_by_jumps_keep_their_error_rate():
    """Each probability is beside a step of the Poisson law, whose quantiles there are 4 and 2."""
    samples = map(Column.of, np.random.default_rng(0).poisson(3, (500, 1000)).astype(float))
    gaps = (formulas.quantile(x, 0.65) - formulas.quantile(x, 0.42) for x in samples)
    assert {equals(gap, 2, margin=5).verdict(z=4.4) for gap in gaps} == {"supported"}


def test_a_function_of_events_that_were_never_seen_is_not_bounded(tmp_path):
    rare = Study(
        name="rare", draw=lambda rng: rng.random(), methods={"m": lambda u: {"hit": u < 0}}
    )
    cell = montestudy.run(rare, out=tmp_path, jobs=1, quiet=True).at(method="m")
    cost = cell.mean(lambda hit: 1000 * hit)
    for check in (below(cost, 50), equals(cost, 0, margin=1), below(cost - cell.mean("hit"), 50)):
        assert check.verdict(z=4) == "inconclusive"
    assert below(1000 * cell.mean("hit"), 50).verdict(z=4) == "supported"


def test_a_precise_variance_contradicts_a_larger_theory():
    x = np.random.default_rng(0).normal(scale=0.2**0.5, size=20_000)
    _, variance = formulas.mean_and_variance(Column.of(x))
    assert equals(variance, 0.25, margin=0.05).verdict(z=5) == "contradicted"
    assert equals(variance, 0.2, margin=0.05).verdict(z=5) == "supported"


@pytest.mark.parametrize(("reps", "strictly"), [(20, 1), (2000, 0)])
def test_a_strict_check_fails_on_what_is_inconclusive(
    tmp_path, monkeypatch, capsys, reps, strictly
):
    file, out = tmp_path / "mine.py", ["--out", str(tmp_path / "data")]
    file.write_text(
        "from montestudy import Claims, Study, equals\n"
        "claims = Claims()\n"
        "@claims.add('The mean is 0.')\n"
        "def centred(results): yield equals(results.at(method='m').mean(), 0, margin=0.5)\n"
        "study = Study(name='mine', draw=lambda rng: rng.normal(), methods={'m': float},"
        " claims=claims)\n"
    )

    def status(*arguments):
        monkeypatch.setattr("sys.argv", ["study", *arguments, *out])
        try:
            return main() or 0
        except SystemExit as stop:
            return stop.code or 0

    assert status("run", str(file), "--reps", str(reps), "--jobs", "1") == 0
    assert (status("check", "mine"), status("check", "mine", "--strict")) == (0, strictly)
    assert ("Most checks need 100" in capsys.readouterr().out) == strictly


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

    @claims.observe("Needs another design")
    def absent(results):
        yield above(results.at(scale=3, method="mean").mean())

    results = montestudy.run(study(claims=claims), reps=5000, out=tmp_path, jobs=1, quiet=True)
    verdicts = results.verdicts[["verdict", "fails", "n_checks"]].to_numpy().tolist()
    assert verdicts == [
        ["supported", False, 4],
        ["contradicted", True, 1],
        ["supported", True, 1],
        ["inconclusive", False, 1],
    ]
    assert list(results.verdicts.observation) == [False, False, False, True]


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


def test_a_function_of_no_outcome_is_paired_with_its_cell(tmp_path):
    cell = montestudy.run(study(), out=tmp_path, jobs=1, quiet=True).at(scale=1, method="mean")
    gap = cell.mean(lambda: cell.values() + 1) - cell.mean()
    assert (gap.value, gap.mcse) == pytest.approx((1, 0), abs=1e-9)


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


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (99.4, 2, "99"),
        (99.5, 2, "100"),
        (99.7, 2, "100"),
        (-99.7, 2, "−100"),
        (9.6, 1, "10"),
        (9.97, 2, "10"),
        (9999.7, 4, "10,000"),
        (12345.6, 2, "12,346"),
        (0.0000999, 2, "0.0001"),
    ],
)
def test_a_number_that_rounds_up_to_a_power_of_ten_is_written_out(value, digits, text):
    assert plain(value, digits) == text


@settings(derandomize=True, database=None)
@given(st.floats(-1e4, 1e4), st.floats(1e-4, 1e3))
def test_rounding_moves_a_value_by_a_small_part_of_its_mcse(value, mcse):
    shown = float(with_mcse(value, mcse).split(" ± ")[0].replace("−", "-"))
    assert abs(shown - value) <= 0.17 * mcse


def test_a_check_is_true_only_if_it_is_supported():
    zero = estimate(0, 0.01)
    true, false = equals(zero, 0, margin=0.5), equals(zero, 5, margin=0.5)
    undecided = above(zero)
    assert [bool(check) for check in (true, false, undecided)] == [True, False, False]
    assert [bool(check.verdict(z=4)) for check in (true, false, undecided)] == [True, False, False]
    assert not (true and false) and not (false or undecided) and not all([true, undecided])
    assert false == "contradicted" and false in ["contradicted"] and false != "supported"
    assert (false != "contradicted", false != False, true != True) == (False,) * 3  # noqa: E712
    assert repr(false).endswith("= 5: contradicted>")


@pytest.mark.parametrize(
    "use",
    [
        bool,
        lambda x: x == 5,
        lambda x: x != 0,
        lambda x: x != pytest.approx(0),
        lambda x: np.float64(0) != x,
        lambda x: -1 < x < 1,
        lambda x: x >= x + 1,
        lambda x: x not in [0, 1],
        lambda x: x - 5 or 1,
        lambda x: max(x, 2 * x),
    ],
)
def test_an_estimate_is_neither_compared_nor_a_condition(use):
    with pytest.raises(TypeError, match="is uncertain"):
        use(estimate(0, 0.01))


def test_a_claim_cannot_rest_on_a_plain_number(tmp_path):
    with pytest.raises(TypeError, match="takes an Estimate"):
        above(0.3)
    claims = Claims()

    @claims.add("Positive")
    def positive(results):
        yield results.at(scale=1, method="mean").mean().value > 0

    with pytest.raises(montestudy.InputError, match="must yield equals, above or below"):
        montestudy.run(study(claims=claims), out=tmp_path, jobs=1, quiet=True)


def test_a_verification_with_a_difference_is_false():
    assert Verification() and Verification(rounding=1e-9)
    assert not Verification(differences=["summary.parquet has changed"])
