"""Type I error, power at several levels, size-adjusted power and the uniformity of p-values."""

import numpy as np
import pytest
from scipy import special, stats
from typer.testing import CliRunner

from analysis_helpers import cell_of
from engine_helpers import run
from montereport.errors import Missing
from montereport.io.manifest import Manifest, Scenario
from montereport.present.frames import worth_showing
from montereport.stats import hypothesis_tests
from montereport.stats.cells import Cell
from montereport.stats.dataset import View
from montereport.stats.measures import dataset
from montestudy import Study, grid
from montestudy.cli import app

STUDY = Study(
    name="tests",
    scenarios=grid(effect=[0.0, 2.0]),
    draw=lambda rng, size, effect: rng.normal(effect, 1, size),
    methods={
        "z": lambda x: {"estimate": x, "p_value": 2 * special.ndtr(-abs(x))},
        "liberal": lambda x: {"p_value": 2 * special.ndtr(-1.3 * abs(x))},
        "wald": lambda x: {"estimate": x, "se": np.ones(len(x))},
    },
    truth=lambda effect: effect,
    alpha=[0.01],
    batched=True,
    reps=20_000,
)


def exact(effect, alpha, scale=1.0):
    critical = stats.norm.isf(alpha / 2) / scale
    return stats.norm.sf(critical - effect) + stats.norm.cdf(-critical - effect)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(STUDY, tmp_path_factory.mktemp("tests"))


@pytest.mark.parametrize(("method", "scale"), [("z", 1), ("wald", 1), ("liberal", 1.3)])
@pytest.mark.parametrize(("suffix", "alpha"), [("", 0.05), ("_0.01", 0.01)])
def test_rejection_rates_match_the_normal_law(results, method, scale, suffix, alpha):
    for effect, measure, expected in [
        (0, "type_i_error", exact(0, alpha, scale)),
        (2, "power", exact(2, alpha, scale)),
        (2, "size_adjusted_power", exact(2, alpha)),
    ]:
        rate = results.at(method=method, effect=effect).measure(measure + suffix)
        assert abs(rate.value - expected) < 4 * rate.mcse


def test_each_scenario_is_shown_under_its_own_name(results):
    rows = worth_showing(results).query("measure in ['power', 'type_i_error']")
    assert set(zip(rows.effect, rows.measure, strict=True)) == {(0, "type_i_error"), (2, "power")}
    assert len(rows) == 6
    assert results.manifest["main"] == ["p_value", "power"]
    pairs = results.contrasts.query("measure == 'power' and outcome == 'p_value'")
    assert set(pairs.method + pairs.versus_method) == {"zliberal", "waldliberal", "zwald"}
    printed = CliRunner().invoke(app, ["summary", "tests", "--out", str(results.folder.parent)])
    assert printed.stdout.count("> 0.05") == 1


@pytest.mark.parametrize(("suffix", "alpha"), [("", None), ("_0.01", 0.01)])
def test_there_is_no_power_where_the_null_holds(results, suffix, alpha):
    for table in (results.summary, results.contrasts):
        assert set(table.effect[table.measure == f"power{suffix}"]) == {2}
        assert set(table.effect[table.measure == f"type_i_error{suffix}"]) == {0}
    null, alternative = results.cells(method="z")
    with pytest.raises(Missing, match=f"'type_i_error{suffix}'"):
        null.measure(f"power{suffix}")
    for cell, measure in ((null, "type_i_error"), (alternative, "power")):
        rate = hypothesis_tests.rejection_rate(alpha, cell, "estimate")
        assert rate.value == cell.measure(measure + suffix).value


def test_power_is_contrasted_with_the_type_i_error_of_a_null_baseline(out):
    results = run(STUDY.replace(baseline={"effect": 0.0}), out, reps=200, methods=["z"])
    (row,) = results.contrasts.query("measure == 'power' and outcome == 'estimate'").itertuples()
    gain = results.at(effect=2).measure("power") - results.at(effect=0).measure("type_i_error")
    assert row.value == gain.value


def test_a_study_may_say_where_the_null_holds(out):
    study = STUDY.replace(truth=None, null_holds=lambda effect, method: method == "z" or not effect)
    rows = run(study, out, reps=100).summary.query("measure == 'type_i_error' and effect == 2")
    assert set(rows.method) == {"z"}


def test_non_uniformity_is_kolmogorovs_distance(results):
    for method, is_uniform in {"z": True, "liberal": False}.items():
        cell = results.at(method=method, effect=0)
        distance, test = (
            cell.measure("non_uniformity"),
            stats.kstest(cell.values("p_value"), "uniform"),
        )
        assert distance.value == pytest.approx(test.statistic, abs=1.1e-4)
        assert (distance.lower == 0) == (test.pvalue > 0.05) == is_uniform


def test_the_interval_of_non_uniformity_seldom_rejects_uniform_p_values():
    rng = np.random.default_rng(1)
    cells = (cell_of({"estimate": p, "p_value": p}, truth=0) for p in rng.random((400, 300)))
    rate = np.mean([cell.measure("non_uniformity").lower > 0 for cell in cells])
    assert 0.01 < rate < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 400)


def adjusted(null, other):
    """The size-adjusted power from two samples of p-values, with no run behind them."""
    holds = [{"own": {"p_value": is_null}} for is_null in (True, False)]
    manifest = Manifest(
        name="roc",
        reps=len(null),
        methods=["own"],
        factors={"effect": [0, 1]},
        scenarios=[
            Scenario(levels={"effect": k}, reps=len(null), null_holds=holds[k]) for k in (0, 1)
        ],
        outcomes={"own": ["p_value"]},
    )
    manifest.infer_structures()
    data = dataset(manifest, lambda k, _, name, start, stop: [null, other][k][start:stop], {})
    return Cell(View(data), (1, "own")).measure("size_adjusted_power")


def test_the_mcse_of_size_adjusted_power_allows_for_the_critical_value():
    rng, truth, studies = np.random.default_rng(2), stats.norm.sf(stats.norm.isf(0.05) - 2), 600
    z = rng.standard_normal((studies, 2, 2000)) + np.array([[0], [2]])
    powers = [adjusted(*special.ndtr(-study)) for study in z]
    tolerance = 4 * np.sqrt(0.05 * 0.95 / studies)
    assert np.mean([x.lower <= truth <= x.upper for x in powers]) > 0.95 - tolerance
    assert np.mean([x.mcse for x in powers]) == pytest.approx(
        np.std([x.value for x in powers]), rel=0.12
    )
    binomial = 1.96 * np.sqrt(truth * (1 - truth) / 2000)
    assert np.mean([abs(x.value - truth) <= binomial for x in powers]) < 0.95 - tolerance


def test_the_interval_of_size_adjusted_power_ends_at_one():
    z = np.random.default_rng(2).standard_normal((2, 300)) + np.array([[0], [4]])
    power = adjusted(*special.ndtr(-z))
    assert 0.9 < power.lower < power.value <= power.upper <= 1
    assert (2 * power).upper > 1


def test_tied_p_values_are_adjusted_as_a_randomised_test_is():
    null, other = (np.repeat([0.01, 0.1, 1], counts) for counts in ([10, 80, 910], [200, 400, 400]))
    assert adjusted(null, other).value == pytest.approx(0.2 + 0.5 * 0.4)
    assert np.isnan(adjusted(null[::50], other[::50]).mcse)


def test_a_one_sided_test_is_adjusted_at_the_edge_of_its_null(out):
    study = STUDY.replace(
        methods={"upper": lambda x: {"p_value": special.ndtr(-1.3 * x)}},
        null_holds=lambda effect: effect <= 0,
    )
    results = run(study, out, set={"effect": [-1, 0, 2]})
    power = results.at(effect=2).measure("size_adjusted_power")
    assert abs(power.value - stats.norm.sf(stats.norm.isf(0.05) - 2)) < 4 * power.mcse
    assert results.manifest["warnings"] == []


@pytest.mark.parametrize("wrong", [lambda x: x, lambda x: x > 2])
def test_what_is_no_p_value_is_warned_of(wrong, out):
    with pytest.warns(UserWarning, match="p-values lie outside 0 to 1"):
        run(STUDY.replace(methods={"own": lambda x: {"p_value": wrong(x)}}), out, reps=50)
