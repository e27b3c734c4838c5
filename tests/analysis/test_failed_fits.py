"""No method wins, and no claim is supported, because a method failed on the hard data sets."""

import pickle

import numpy as np
import pandas as pd
import pytest

import montestudy
from analysis_helpers import cell_of
from engine_helpers import run
from montereport.automatic import Report
from montereport.chapters import compare
from montestudy import Claims, Measure, Study, above, below, equals, grid, slope, vary

EASY = 1.25  # a data set is hard if |x| is above this, as 21% are


def gives_up(x):
    if abs(x) > EASY:
        raise RuntimeError("did not converge")
    return x


def shrunk(factor):
    return lambda x: factor * gives_up(x)


claims = Claims()


@claims.add("The method that gives up has the smaller MSE.")
def smaller(results):
    yield below(results.at(method="gives_up").mse() - results.at(method="plain").mse())


@claims.add("Its MSE is under 0.9.")
def small(results):
    yield below(results.at(method="gives_up").mse(), 0.9)


MEASURES = {
    "formula": Measure(lambda cell: 2 * cell.mse(), better="lower"),
    "resampled": Measure(lambda cell: np.nanmean(cell.values() ** 2), better="lower"),
    "blind": Measure(lambda cell: np.mean(abs(cell.values()) > 1), better="lower"),
    "gain": Measure(lambda cell: cell.but(method="plain").mse() / cell.mse(), better="higher"),
}
STUDY = Study(
    name="gives-up",
    draw=lambda rng: rng.normal(),
    methods={"plain": float, "gives_up": gives_up},
    truth=0.0,
    main="mse",
    reps=2000,
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(STUDY.replace(claims=claims, measures=MEASURES), tmp_path_factory.mktemp("fails"))


def bold(results, measure):
    table = results.table(measure, best=True, rows="method")
    lines = [line for line in table._repr_markdown_().splitlines() if line.startswith("|")]
    return {line.split("|")[1].strip().replace("\\", "") for line in lines if "**" in line}


def test_the_claims_are_undecided_and_say_why(results):
    compared, alone = results.claims.itertuples()
    assert (compared.estimate, compared.verdict) == (0, "inconclusive")
    assert "on the replicates that all of these have" in compared.check
    assert alone.verdict == "inconclusive" and "failed could change" in alone.check
    assert below(results.at(method="gives_up").mse(), 0.9, ignore_failures=True)


@pytest.mark.parametrize("has_code", [True, False])
@pytest.mark.parametrize("measure", ["mse", "empirical_se", "median_absolute_error", *MEASURES])
def test_giving_up_is_not_marked_best(results, measure, has_code):
    opened = results if has_code else montestudy.load("gives-up", out=results.folder.parent)
    assert bold(opened, measure) == {"plain"}


def test_the_report_names_no_winner(results):
    report = Report(montestudy.load("gives-up", out=results.folder.parent))
    assert "No method clearly has the lowest MSE" in report.opening()
    assert "** has the " not in report.opening()


@pytest.mark.parametrize("has_code", [True, False])
@pytest.mark.parametrize("measure", ["mse", "relative_precision", "formula", "resampled", "gain"])
def test_differences_are_on_the_shared_data(results, measure, has_code):
    opened = results if has_code else montestudy.load("gives-up", out=results.folder.parent)
    easy = (abs(results.at(method="plain").values()) <= EASY).sum()
    stored = opened.contrasts.query("measure == @measure").iloc[0]
    assert (stored.value, stored.n_reps) == (pytest.approx(0, abs=1e-12), easy)
    assert opened.table(measure, versus="plain").to_frame().iloc[0].tolist().count(0) >= 1


def test_a_relative_measure_is_on_the_shared_data(results):
    assert results.at(method="gives_up").measure("gain").value == pytest.approx(1)


def test_no_verdict_rests_on_a_share_that_was_won_by_default(results):
    plain, fragile = (results.at(method=name).share_best() for name in ("plain", "gives_up"))
    hard = np.mean(abs(results.at(method="plain").values()) > EASY)
    assert (plain.value, fragile.value) == pytest.approx(((1 + hard) / 2, (1 - hard) / 2))
    assert above(plain, 0.35)
    for check in (above(plain, 0.5), below(fragile, 0.5), above(plain - fragile)):
        assert check.verdict() == "inconclusive"
    report = Report(run(STUDY.replace(main="share_best"), results.folder.parent / "shares"))
    assert "No method clearly has the highest share best" in report.opening()


@pytest.mark.parametrize(
    ("method", "rule"),
    [
        (lambda x: x if abs(x) <= EASY else np.nan, None),
        (float, "method == 'b' and abs(estimate) > 1"),
    ],
)
def test_missing_values_and_exclusions_count_as_errors_do(method, rule, out):
    study = STUDY.replace(methods={"plain": float, "b": method}, exclude=rule)
    with np.errstate(all="ignore"):
        results = run(study, out)
    plain, b = results.at(method="plain"), results.at(method="b")
    assert bold(results, "mse") == {"plain"}
    assert not below(b.mse() / plain.mse(), 1) and not below(b.mse(), 0.9)


def test_the_ranking_is_that_on_the_shared_data(out):
    """`worse` has the lowest MSE in the summary, and `better` is better wherever it has a value."""
    worse = run(STUDY.replace(methods={"plain": float, "worse": shrunk(1.2)}), out)
    assert worse.at(method="worse").mse().value < 0.7 * worse.at(method="plain").mse().value
    assert bold(worse, "mse") == {"plain"}
    x = worse.at(method="plain").values()
    lead = 0.44 * np.mean(x[abs(x) <= EASY] ** 2)
    opening = Report(worse).opening().replace("\\", "")
    assert f"**plain** has the lowest MSE. Its value is {lead:.3f}" in opening
    stated = float(opening.partition("Its value is ")[2].split()[0])
    assert stated == pytest.approx(np.mean(x[abs(x) <= EASY] ** 2), abs=0.001)
    assert f"which is {1 - 1 / 1.2**2:.2%} lower than that of **worse**" in opening
    better = run(STUDY.replace(methods={"plain": float, "better": shrunk(0.8)}), out)
    assert bold(better, "mse") == {"better"}
    assert below(better.at(method="better").mse() - better.at(method="plain").mse())


def test_a_tuning_value_does_not_win_by_failing(out):
    def capped(x, cap):
        return x if abs(x) < cap else 1 / 0

    results = run(STUDY.replace(methods={"fit": vary(capped, cap=[0.5, 1.0, 99.0])}), out)
    assert bold(results, "mse") == {"fit (cap = 99)"}


def test_a_target_is_not_met_by_failing(out):
    """Both have the bias 0.3 on the whole, and one fails where the estimate is high."""
    methods = {"plain": lambda x: x + 0.3, "lucky": lambda x: x + 0.3 if x < 0.95 else 1 / 0}
    results = run(STUDY.replace(methods=methods), out)
    assert abs(results.at(method="lucky").mean().value) < 0.06
    assert bold(results, "bias") == {"plain"}


def test_unmatched_replicates_leave_it_undecided():
    x, y = np.random.default_rng(0).normal(size=(2, 2000))
    y[abs(y) > EASY] = np.nan
    table = pd.DataFrame({"b": [*x, *y], "how": ["plain"] * 2000 + ["gives_up"] * 2000})
    results = montestudy.summarise(table, estimate="b", method="how", truth=0)
    assert not results.record.is_paired
    assert bold(results, "mse") == {"plain"}
    assert "**gives_up** has the lowest" not in Report(results).opening().replace("\\", "")


def test_scenarios_are_compared_on_shared_data_or_not_at_all(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where the report saves its figures

    def fit(x, hard):
        return gives_up(x) if hard else x

    study = STUDY.replace(methods={"fit": fit}, scenarios=grid(hard=[0, 1]), baseline={"hard": 0})
    for shared in (["hard"], []):
        results = run(study.replace(draw=lambda rng, hard: rng.normal(), shared=shared), out)
        errors = [cell.mse() for cell in results.cells()]
        assert not below(errors[1] - errors[0]) and not below(slope([0, 1], errors))
        assert ((errors[1] - errors[0]).value == 0) == bool(shared)
        table = str(results.table("mse", versus={"hard": 0}))
        assert ("failed could explain" in " ".join(table.split())) != bool(shared)
        lines = [line for line in Report(results).comparisons().splitlines() if "| MSE" in line]
        assert all([x.strip() for x in line.split("|")[3:6]] == ["0", "1", "0"] for line in lines)
        assert lines or shared


def test_arithmetic_is_redone_on_the_replicates_that_both_sides_have():
    x, y = np.random.default_rng(1).normal(1, size=(2, 500))
    x[x > 2], y[y < 0] = np.nan, np.nan
    both = np.isfinite(x + y)

    def expression(a):
        b = a.but(method="reference")
        return (2 * a.mse() ** 0.5 + a.quantile(0.5)).log() - abs(b.variance()) / b.mean().exp()

    gapped = expression(cell_of({"estimate": x}, {"estimate": y}, truth=1))
    complete = expression(cell_of({"estimate": x[both]}, {"estimate": y[both]}, truth=1))
    assert (gapped.value, gapped.mcse, gapped.n) == pytest.approx(
        (complete.value, complete.mcse, both.sum())
    )
    assert not gapped.has_failures
    assert pickle.loads(pickle.dumps(gapped)).mcse == gapped.mcse
    a = cell_of({"estimate": x}, {"estimate": y})
    b = a.but(method="reference")
    total = a.mean() + b.mean()  # which compares nothing
    assert total.value == pytest.approx(np.nanmean(x) + np.nanmean(y)) and total.has_failures
    rates = a.measure("failure_rate") - b.measure("failure_rate")
    assert rates.value == pytest.approx(np.isnan(x).mean() - np.isnan(y).mean())


def test_a_share_is_bounded_by_the_worst_that_the_failures_could_do():
    hits = np.r_[np.ones(7200), np.zeros(800), np.full(2000, np.nan)]  # from 72% to 92% of all
    share = cell_of({"estimate": hits}).mean()
    assert above(share, 0.69) and below(share, 0.94)
    for check in (above(share, 0.73), below(share, 0.91), equals(share, 0.9, margin=0.05)):
        assert check.verdict() == "inconclusive"
    assert equals(share, 0.75, margin=0.5).verdict() == "inconclusive"


@pytest.mark.parametrize("lost", [0.001, 0.01, 0.04, 0.2])
@pytest.mark.parametrize(
    ("law", "truth"), [("normal", 0), ("exponential", 1), ("lognormal", 1.6487)]
)
def test_losing_the_largest_values_does_not_decide_a_claim(law, truth, lost):
    x = getattr(np.random.default_rng(2), law)(size=200_000)
    x[x > np.quantile(x, 1 - lost)] = np.nan
    mean = cell_of({"estimate": x}).mean()
    assert not below(mean, truth) and equals(mean, truth, margin=1).verdict() != "contradicted"
    assert lost < 0.01 or below(mean, truth, ignore_failures=True)


def test_a_few_failures_leave_a_clear_claim_supported():
    x = np.random.default_rng(3).normal(size=2000)
    x[:4] = np.nan
    assert equals(cell_of({"estimate": x}).mean(), 0, margin=0.2)


def test_a_value_that_is_left_out_on_purpose_is_no_failure(out):
    methods = {"select": lambda x: {"beta": {"a": x} | ({"b": x} if x > 0 else {})}}
    cell = run(STUDY.replace(methods=methods, truth=None, main=None), out).at()
    assert above(cell.mean("beta[b]"), 0.5)
    x = np.random.default_rng(4).normal(size=1000)
    positive = cell_of({"estimate": x}).mean(
        lambda estimate: np.where(estimate > 0, estimate, np.nan)
    )
    assert above(positive, 0.5)


def test_compare_ranks_classifiers_on_the_training_sets_that_all_could_fit(out):
    methods = {
        "lda": lambda u: {"test_error": u},
        "logistic": lambda u: {"test_error": u + 0.01 if u < 0.5 else 1 / 0},
    }
    scenarios = grid(contamination=["none"], n=[10])
    study = Study(name="c", scenarios=scenarios, draw=lambda rng: rng.random(), methods=methods)
    results = run(study, out)
    assert "LDA has the lowest error" in compare.ranking(results)
    assert "LDA is clearly ahead" in compare.duel(results)


def test_failures_under_the_null_do_not_buy_adjusted_power(out):
    """The test that fails on extreme null data gets a milder critical value."""

    def plain(x):
        return {"estimate": x, "se": 1.0}

    study = STUDY.replace(
        scenarios=grid(mu=[0, 1]),
        draw=lambda rng, mu: rng.normal(mu),
        methods={"plain": plain, "fragile": lambda x: plain(x) if x > -1.5 else 1 / 0},
        truth=lambda mu: mu,
        shared=["mu"],
    )
    cells = run(study, out).cells(mu=1)
    plain_power, fragile_power = (cell.measure("size_adjusted_power") for cell in cells)
    assert above(fragile_power - plain_power, ignore_failures=True)
    assert not above(fragile_power - plain_power)
