"""Slips that leave a study able to run are named, with the nearest right name."""

import pytest

from engine_helpers import run, toy
from montestudy import Claims, above, grid


def claiming(checks):
    claims = Claims()
    claims.add("It holds.")(checks)
    return {"claims": claims}


def returning(**outcomes):
    return {"methods": {"m": lambda x: {"b": x[0]} | outcomes}, "truth": {"b": 0}}


SLIPS = {
    "'biass', which is no measure. Did you mean 'bias'": {"main": "biass"},
    "outcome 'estimat', .* Did you mean 'estimate'": {"main": ("estimat", "bias")},
    "'share', which 'estimate' does not have": {"main": "share"},
    "'varience', which is no measure. Did you mean 'variance'": {"theory": lambda: {"varience": 1}},
    "'squared_bias', but only for outcomes that lack": {"theory": lambda: {"squared_bias": 1}},
    "n=4.5, which the design lacks, .* The nearest is 5": {"baseline": {"n": 4.5}},
    "No scenario has the baseline's n=3, a=2": {
        "scenarios": [{"n": 3, "a": 1}, {"n": 5, "a": 2}],
        "baseline": {"n": 3, "a": 2},
    },
    "no outcome 'estimat' .* Did you mean 'estimate'": claiming(
        lambda results: [above(results.cells()[0].mean("estimat"))]
    ),
    "no measure 'mes'. Did you mean 'mse'": claiming(
        lambda results: [above(results.cells()[0].measure("mes"))]
    ),
    "only in part. There is no method 'frist'. Did you mean 'first'": claiming(
        lambda results: [above(cell.mse()) for cell in results.cells(method=["mean", "frist"])]
    ),
    "returns 'b_pvalue'. If that goes with 'b', call it 'b_p_value'": returning(b_pvalue=0.5),
    "returns 'df'. If that goes with 'b', call it 'b_df'": returning(b_se=1, df=3),
    "returns 'se_b'": returning(se_b=1),
    "one bound for 'b', which is ignored": returning(b_se=1, b_lower=0),
    "'b_se' with other elements than 'b' has": returning(b=[0, 0], b_se=[1, 1, 1]),
    "some intervals run backwards": returning(b_lower=1, b_upper=0),
    "The truth applies to no outcome": {"methods": {"m": lambda x: {"a": x[0], "b": x[1]}}},
}


@pytest.mark.parametrize("words", SLIPS)
def test_a_slip_is_named_in_each_run_and_in_the_results(words, out):
    for _ in range(2):
        with pytest.warns(UserWarning, match=words) as caught:
            results = run(toy(**SLIPS[words]), out)
        assert [str(each.message) for each in caught] == results.manifest["warnings"]
        assert len(caught) == 1
    assert results.manifest["main"][1] in set(results.summary.measure)


def test_a_baseline_that_differs_by_rounding_is_used(out):
    study = toy(scenarios=grid(n=3, eps=[0.1 + 0.2, 1.0]), baseline={"eps": 0.3})
    with pytest.warns(UserWarning, match="taken to mean 0.30000000000000004"):
        assert run(study, out).contrasts.versus_scenario.notna().any()


@pytest.mark.filterwarnings("error::UserWarning")
def test_what_a_narrower_run_lacks_is_no_slip(out):
    claims = claiming(lambda results: [above(results.at(method="mean", n=3).mean("se"))])
    study = toy(main="coverage", theory=lambda: {"coverage": 0.95}, **claims)
    assert run(study, out, methods=["first"]).manifest["warnings"] == []
