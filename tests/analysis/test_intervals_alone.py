"""A method that gives an interval and no estimate has every measure that needs no estimate."""

import numpy as np
import pandas as pd
import pytest

import montestudy
from montereport import ResultsError
from montereport.automatic import Report

pytestmark = pytest.mark.filterwarnings("error")


def run(out, methods, truth=0.0, draw=lambda rng: rng.normal(), **more):
    study = montestudy.Study(name="z", draw=draw, methods=methods, truth=truth, reps=200, **more)
    return montestudy.run(study, out=out, jobs=1, quiet=True)


def bounds(z):
    return {"lower": z - 1, "upper": z + 1}


def value(results, measure, outcome="estimate", method="m"):
    rows = results.summary.set_index(["method", "outcome", "measure"])
    return rows.value[method, outcome, measure]


def test_it_has_the_measures_that_it_would_have_beside_an_estimate(out):
    results = run(out, {"m": bounds, "full": lambda z: bounds(z) | {"estimate": z}})
    z = results.at(method="full").values()
    rows = results.summary.query("method == 'm' and outcome == 'estimate'")
    assert dict(zip(rows.measure, rows.value, strict=True)) == pytest.approx(
        {
            "coverage": np.mean(abs(z) <= 1),
            "interval_width": 2,
            "type_i_error": np.mean(abs(z) > 1),
            "failure_rate": 0,
        }
    )
    assert results.record.main == ("estimate", "coverage")
    assert results.contrasts.query("measure == 'coverage'").value.item() == 0
    with pytest.raises(ResultsError, match="no point estimate"):
        results.at(method="m").measure("bias")
    assert {"coverage", "zip"} <= montestudy.figures(results).keys()


def test_alone_it_is_reported_and_stored_as_it_was_returned(out):
    results = run(out, {"m": bounds})
    assert list(results.replicates.columns[-2:]) == ["lower", "upper"]
    assert "estimate" not in results.replicates
    report = Report(results)
    assert "coverage is clearly below" in report.opening()
    assert "The true value is 0" in report.design()
    assert "Interval width" in report.tables()
    assert {"coverage", "zip"} <= montestudy.figures(results).keys()


@pytest.mark.parametrize(
    ("shape", "truth", "outcome"),
    [
        (lambda x: x, 0.5, "b"),
        (lambda x: x, {"b": 0.5}, "b"),
        (lambda x: np.array([0, x]), {"b": [9, 0.5]}, "b_2"),
        (lambda x: pd.Series({"age": 0, "dose": x}), {"b": [9, 0.5]}, "b[dose]"),
        (lambda x: {"age": 0, "dose": x}, {"dose": 0.5, "age": 9}, "b[dose]"),
    ],
)
@pytest.mark.parametrize("is_one_sided", [False, True])
def test_named_outcomes_and_vectors(shape, truth, outcome, is_one_sided, out):
    def method(z):
        return {"b_lower": -np.inf if is_one_sided else shape(z - 1), "b_upper": shape(z + 1)}

    results = run(out, {"m": method, "z": lambda z: {"b": shape(z)}}, truth)
    z = results.at(method="z").values(outcome)
    covers = (z + 1 >= 0.5) & (is_one_sided | (z - 1 <= 0.5))
    assert value(results, "coverage", outcome) == pytest.approx(covers.mean())
    assert value(results, "failure_rate", "b") == 0
    alone = run(out, {"m": method}, truth)
    assert value(alone, "coverage", outcome) == pytest.approx(covers.mean())
    assert "coverage" in Report(alone).opening()


def test_a_truth_of_the_wrong_length_is_refused(out):
    with pytest.raises(montestudy.InputError, match="must be 2 numbers"):
        run(out, {"m": lambda z: bounds(np.array([z, z]))}, [0, 0, 0])


def test_with_a_truth_for_each_replicate(out):
    results = run(out, {"m": lambda z: bounds(z / 2)}, lambda data: data)
    z = 2 * (results.at().values("lower") + 1)
    assert value(results, "coverage") == pytest.approx(np.mean(abs(z) <= 2))


def test_with_a_standard_error_and_a_p_value(out):
    results = run(out, {"m": lambda z: bounds(z) | {"se": 3, "p_value": 0.01 if z > 0 else 0.5}})
    rejects = np.mean(results.at().values("lower") > -1)
    assert value(results, "type_i_error") == pytest.approx(rejects)
    assert value(results, "type_i_error", "p_value") == pytest.approx(rejects)
    assert value(results, "model_se") == 3


def test_failures_are_counted_and_can_be_replaced(out):
    def fragile(z):
        return bounds(z) | ({"upper": np.nan} if z > 1 else {})

    results = run(out, {"m": fragile, "wide": lambda z: {"estimate": z, "se": 100}})
    z = results.at(method="wide").values()
    assert value(results, "failure_rate") == pytest.approx(np.mean(z > 1))
    assert value(results, "coverage") == pytest.approx(np.mean(z[z <= 1] >= -1))
    assert value(results.exclude(fallback="wide"), "coverage") == pytest.approx(np.mean(z >= -1))
    assert value(results.exclude("estimate > 0"), "coverage") == value(results, "coverage")


TRUE_BOUNDS = {"lower": -1, "upper": 1}


@pytest.mark.parametrize("truth", [TRUE_BOUNDS, lambda outcome: TRUE_BOUNDS.get(outcome)])
def test_bounds_that_are_themselves_estimates_keep_their_truths(truth, out):
    results = run(out, {"m": bounds}, truth)
    assert results.record.main == ("lower", "bias")
    assert value(results, "bias", "lower") == pytest.approx(value(results, "bias", "upper"))


def test_bounds_that_were_meant_for_another_outcome_earn_a_warning(out):
    with pytest.warns(UserWarning, match="If that goes with 'slope'"):
        run(out, {"m": lambda z: bounds(z) | {"slope": z}}, {"slope": 0})


@pytest.mark.parametrize("truth", [0.5, "theta"])
@pytest.mark.parametrize("is_wide", [False, True])
def test_in_another_tools_table(truth, is_wide):
    z, theta = np.random.default_rng(1).normal(size=(2, 50))
    ending = "_m" if is_wide else ""
    table = pd.DataFrame({f"lo{ending}": z - 1, f"hi{ending}": z + 1, "theta": theta})
    table.loc[0, f"lo{ending}"] = np.nan
    results = montestudy.summarise(table, lower="lo", upper="hi", truth=truth, wide=is_wide)
    covers = abs(z - (theta if truth == "theta" else truth))[1:] <= 1
    method = results.methods[0]
    assert results.record.main == ("estimate", "coverage")
    assert value(results, "coverage", method=method) == pytest.approx(covers.mean())
    assert value(results, "failure_rate", method=method) == pytest.approx(1 / 50)
