"""Vectors, labels, missing values and text, from what a method returns to its measures."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import montestudy
from engine_helpers import run, tables, toy
from montestudy import InputError, Study, grid
from montestudy.engine import outcomes, pacing
from montestudy.store import structure

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def one(method, batched=False, truth=None, **more):
    methods = method if isinstance(method, dict) else {"m": method}
    return toy(batched, scenarios=grid(n=4), methods=methods, truth=truth, reps=200, **more)


def rows(results, outcome, method="m"):
    own = results.summary.query("outcome == @outcome and method == @method")
    return own.set_index("measure")[["value", "mcse", "n_reps", "n_failed"]]


def same(first, second):
    measures = second.index.drop("relative_precision", errors="ignore")
    assert len(measures) >= 3
    pd.testing.assert_frame_equal(first.loc[measures], second.loc[measures])


COMPANIONS = {
    "se": lambda x: {"se": np.abs(x[..., 2:]) + 0.3},
    "t": lambda x: {"se": np.abs(x[..., 2:]) + 0.3, "df": np.ones_like(x[..., 2:]) * [9, 2]},
    "bounds": lambda x: {"lower": x[..., :2] - [1, 2], "upper": x[..., :2] + 1},
    "p": lambda x: {"p_value": np.abs(x[..., 2:]) % 1},
}


@pytest.mark.parametrize("kind", COMPANIONS)
@pytest.mark.parametrize(("name", "prefix"), [("beta", "beta_"), ("estimate", "")])
def test_an_element_has_the_measures_of_a_number(kind, name, prefix, batched, out):
    def method(x):
        vectors = COMPANIONS[kind](x)
        found = {name: x[..., :2], "b": x[..., 1]}
        found |= {prefix + role: values for role, values in vectors.items()}
        return found | {f"b_{role}": values[..., 1] for role, values in vectors.items()}

    results = run(one(method, batched, {name: [0, 0.5], "b": 0.5}), out)
    same(rows(results, f"{name}_2"), rows(results, "b"))
    assert "power" in rows(results, f"{name}_2").index


def test_one_df_serves_all_elements_and_one_p_value_tests_the_whole(out):
    def method(x):
        vector = {"v": x[:2], "v_se": [1, 1], "v_df": 2, "v_p_value": abs(x[3]) % 1}
        return vector | {"b": x[1], "b_se": 1, "b_df": 2}

    results = run(one(method, truth={"v": 0, "b": 0}), out)
    same(rows(results, "v_2"), rows(results, "b"))
    assert rows(results, "v").value["type_i_error"] == (results.replicates.v_p_value <= 0.05).mean()


def test_a_regression_with_statsmodels_covers_each_coefficient(out):
    def draw(rng):
        x = rng.normal(size=30)
        return pd.DataFrame({"x": x, "y": 1 + 2 * x + rng.normal(size=30)})

    def ols(data):
        fit = smf.ols("y ~ x", data).fit()
        lower, upper = fit.conf_int().loc["x"]
        return {
            "beta": fit.params,
            "beta_se": fit.bse[::-1],
            "beta_df": fit.df_resid,
            "covers": lower <= 2 <= upper,
        }

    truth = {"beta": {"x": 2, "Intercept": 1}}
    study = Study(name="ols", draw=draw, methods={"m": ols}, truth=truth, reps=150)
    cell = run(study, out).at()
    assert cell.measure("coverage", "beta[x]").value == pytest.approx(cell.mean("covers").value)
    assert cell.measure("bias", "beta[Intercept]").value == pytest.approx(0, abs=0.07)
    np.testing.assert_array_equal(cell.values("beta")[:, 1], cell.values("beta[x]"))
    assert "beta_2" not in cell.outcomes


def selected(x):
    """`a` is left out half the time."""
    beta = pd.Series([x[0], x[1] + 5], ["a", "b"])
    return {"beta": beta if x[2] > 0 else beta[["b"]], "a": x[0] if x[2] > 0 else None}


def shuffled(x):
    beta = pd.Series([x[0], x[1] + 5], ["a", "b"])
    return {"beta": beta if x[2] > 0 else beta[::-1], "a": x[0]}


@pytest.mark.parametrize(
    ("method", "truth"),
    [
        (selected, [0.1, 5]),
        (selected, {"b": 5, "a": 0.1}),
        (shuffled, {"b": 5, "a": lambda n: 0.1}),
        (shuffled, pd.Series({"b": 5, "a": 0.1})),
        (shuffled, lambda n: {"b": 5, "a": 0.1}),
        (lambda x: {"beta": {"b": x[1], "a": x[0]}, "a": x[0]}, {"a": 0.1}),
    ],
)
def test_elements_are_matched_by_label(method, truth, out):
    results = run(one(method, truth={"beta": truth, "a": 0.1}), out)
    same(rows(results, "beta[a]"), rows(results, "a"))
    assert "bias" in rows(results, "beta[a]").index


def test_a_batch_is_labelled_by_the_columns_of_a_frame(out):
    def method(x):
        return {"beta": pd.DataFrame(x[:, :2], columns=["b", "a"]), "a": x[:, 1]}

    results = run(one(method, True, {"beta": {"a": 1, "b": 2}, "a": 1}), out)
    same(rows(results, "beta[a]"), rows(results, "a"))


def test_elements_are_matched_by_label_in_companions_and_contrasts(out):
    def forward(x):
        return {"beta": pd.Series(x[:2], ["a", "b"]), "beta_se": pd.Series({"b": 9, "a": 1})}

    def backward(x):
        return {name: values[::-1] for name, values in forward(x).items()}

    results = run(one({"m": forward, "z": backward}, truth={"a": 0, "b": 0}), out)
    assert rows(results, "beta[a]").value["model_se"] == 1
    assert set(results.contrasts.query("outcome == 'beta[a]'").value.dropna()) == {0}
    assert [cell.labels("beta") for cell in results.cells()] == [["a", "b"], ["b", "a"]]
    with pytest.warns(UserWarning, match="a list cannot say which truth is whose"):
        results = run(one({"m": forward, "z": backward}, truth={"beta": [0, 1]}), out)
    assert "bias" not in set(results.summary.measure)


def test_a_selection_may_be_empty_and_its_size_can_be_counted(out, monkeypatch):
    def method(x):
        return {"beta": {name: value for name, value in zip("abcd", x, strict=True) if value > 1}}

    monkeypatch.setattr(pacing, "MAX_VALUES", 1)  # so that some parts hold nothing
    cell = run(one(method), out).at()
    sizes = np.isfinite(cell.values("beta")).sum(axis=1)
    assert 0 in sizes
    found = cell.mean(lambda beta: np.isfinite(beta).sum(axis=1))
    assert found.value == pytest.approx(sizes[sizes > 0].mean())


def test_labels_that_vary_have_no_positions(out):
    assert "beta_1" not in run(one(selected), out).replicates


@pytest.mark.parametrize(
    ("method", "truth", "words"),
    [
        (shuffled, [0, 5], "by label"),
        (shuffled, {"a": 0, "bb": 5}, "label 'bb', which no method returned. Did you mean 'b'"),
        (lambda x: {"beta": x[:2]}, {"a": 0, "b": 5}, "given by label, but m returned no labels"),
    ],
)
def test_a_truth_that_cannot_be_matched_is_named_and_not_guessed(method, truth, words, out):
    with pytest.warns(UserWarning, match=f"{words}|by label") as caught:
        results = run(one(method, truth={"beta": truth}), out)
    assert any(words in str(each.message) for each in caught)
    assert not {"beta[b]", "beta_2"} & set(results.summary.query("measure == 'bias'").outcome)


def test_an_unlabelled_companion_or_fallback_follows_the_labels(out):
    def method(x):
        beta = pd.Series(x[:2], ["a", "b"]) if x[2] > 0 else x[:2]
        return {"beta": beta, "beta_se": np.array([1, 9]), "a": x[0], "a_se": 1}

    results = run(one(method, truth={"beta": [0, 0], "a": 0}), out)
    same(rows(results, "beta[a]"), rows(results, "a"))


def test_tables_do_not_depend_on_how_the_replicates_were_divided(out, fresh, monkeypatch):
    def method(x):
        labels = [name for name, value in zip("abcd", x, strict=True) if value > 0]
        return {"beta": pd.Series(x[x > 0], labels), "model": "+".join(labels) or None}

    run(one(method), fresh, reps=9)
    monkeypatch.setattr(pacing, "MAX_VALUES", 10)
    run(one(method), out)
    run(one(method), out, reps=9)
    assert tables(out) == tables(fresh)


def test_labels_without_end_are_refused(out, monkeypatch):
    monkeypatch.setattr(outcomes, "MAX_LABELS", 50)
    with pytest.raises(InputError, match="to_numpy"):
        run(one(lambda x: {"top": pd.Series(x, x)}), out)


@settings(derandomize=True, database=None)
@given(st.lists(st.sets(st.sampled_from("abcde")), min_size=1), st.permutations("abcde"))
def test_the_common_order_agrees_with_every_replicate(subsets, true):
    lists = [[label for label in true if label in subset] for subset in subsets]
    found = structure.common_order(enumerate(lists))
    assert all([label for label in found.labels if label in own] == own for own in lists)
    if found.is_certain:
        assert found.labels == [label for label in true if label in found.labels]
    assert found.is_steady == (len({tuple(own) for own in lists}) == 1)


@pytest.mark.parametrize(
    "hide",
    [
        lambda x: np.ma.masked_less(x[:2], 0),
        lambda x: [np.ma.masked_less(x[:1], 0).mean(), 1],
        lambda x: [x[0] if x[0] >= 0 else None, 1],
        lambda x: pd.Series([x[0] if x[0] >= 0 else pd.NA, 1], dtype="Float64"),
        lambda x: x[:2] if x[0] >= 0 else np.nan,
        lambda x: x[:2] if x[0] >= 0 else None,
        lambda x: x[:2] if x[0] >= 0 else np.ma.masked,
        lambda x: pd.Series(x[:2], ["a", "b"]) if x[0] >= 0 else np.full(2, np.nan),
    ],
)
def test_what_is_masked_or_absent_is_missing(hide, out):
    def method(x):
        return {"v": hide(x), "a": x[0] if x[0] >= 0 else np.nan}

    results = run(one(method, truth={"v": [0, 0], "a": 0}), out)
    same(rows(results, results.at().structure("v").parts[0]), rows(results, "a"))
    assert 70 < rows(results, "a").n_failed["mean"] < 130
    assert "mse" in rows(results, "v").index
    assert "v" not in results.replicates
    assert montestudy.figures(results)


def test_a_masked_number_is_missing(batched, out):
    methods = {
        "m": lambda x: np.ma.masked_less(x, 1).mean(axis=-1),
        "top": lambda x: x.max(axis=-1),
    }
    results = run(one(methods, batched), out)
    found, top = (results.at(method=name).values() for name in methods)
    np.testing.assert_array_equal(np.isnan(found), top < 1)
    assert np.nanmin(found) >= 1


def test_a_cell_of_lone_nans_is_a_cell_of_missing_vectors(out):
    study = toy(methods={"m": lambda x, n: {"v": x[:2] if n == 5 else np.nan}}, truth={"v": 0})
    assert run(study, out).at(n=3).measure("failure_rate", "v_2").value == 1


def test_a_name_that_starts_like_a_vector_is_no_element(out):
    def method(x):
        return {"beta": x[:2], "beta_norm": 9.0, "beta_3": 9.0}

    cell = run(one(method, truth={"beta": [0, 0]}), out).at()
    assert cell.values("beta").shape == (200, 2)
    assert cell.measure("mse", "beta").value == pytest.approx(np.mean(cell.values("beta") ** 2))


def test_an_infinite_bound_is_a_one_sided_interval(batched, out):
    def method(x):
        return {"estimate": x[..., 0], "lower": x[..., 0] - 1, "upper": x[..., 0] + np.inf}

    results = run(one(method, batched, 0), out)
    assert results.failures.empty
    found = rows(results, "estimate")
    assert found.value["coverage"] == (results.replicates.estimate <= 1).mean()
    assert np.isnan(found.value["interval_width"])
    assert "unbounded" in results.at().measure("interval_width").note


def test_text_is_summarised_by_shares(batched, out):
    methods = {
        "m": lambda x: {"model": np.where(x[..., 0] > 1, "big", "small"), "x": x[..., 0]},
        "timid": lambda x: {"model": np.where(x[..., 0] > 99, "big", "small")},
    }
    results = run(one(methods, batched, main=("model", "share")), out)
    cell = results.at(method="m")
    big = cell.values("x") > 1
    np.testing.assert_array_equal(cell.values("model") == "big", big)
    found = cell.measure("share", "model[big]")
    assert (found.value, found.mcse) == pytest.approx((big.mean(), big.std() / 200**0.5))
    assert cell.mean(lambda model: model == "big").value == pytest.approx(big.mean())
    assert rows(results, "model[big]", "timid").value["share"] == 0
    (gap,) = results.contrasts.query("outcome == 'model[big]'").value
    assert gap == pytest.approx(-big.mean())
    assert {"share", "model[small]:share"} <= montestudy.figures(results).keys()
    assert montestudy.replay(one(methods, batched), 0, out=out).outcomes["timid"] == {
        "model": "small"
    }


def test_text_in_place_of_a_number_is_missing_and_named(out):
    with pytest.warns(UserWarning, match="returns text as 'estimate', which is a number"):
        results = run(one(lambda x: x[0] if x[0] > 0 else "failed"), out)
    assert results.at().minimum().value > 0


def regression_data(rng, n):
    x = rng.normal(size=10 * n)
    return pd.DataFrame({"x": x, "y": 1 + 0.5 * x + rng.normal(size=10 * n)})


def broom_table(data):
    fit = smf.ols("y ~ x", data).fit()
    low, high = fit.conf_int().to_numpy().T
    columns = {"term": fit.params.index, "estimate": fit.params.array, "std.error": fit.bse.array}
    columns |= {"p.value": fit.pvalues.array, "conf.low": low, "conf.high": high, "method": "OLS"}
    return pd.DataFrame(columns).sample(frac=1, random_state=int(data.x[0] > 0))


def test_a_method_may_return_a_table_of_brooms(out):
    def by_hand(data):
        fit = smf.ols("y ~ x", data).fit()
        bounds = {"lower": fit.conf_int()[0], "upper": fit.conf_int()[1]}
        return {"estimate": fit.params, "se": fit.bse, "p_value": fit.pvalues} | bounds

    methods = {"m": by_hand, "table": broom_table}
    methods["columns"] = lambda data: broom_table(data).to_dict("list")
    methods["row"] = lambda data: broom_table(data).query("term == 'x'").drop(columns="term")
    truth = {"estimate": {"Intercept": 1, "x": 0.5}, "row": 0.5}
    results = run(one(methods, truth=truth, draw=regression_data).replace(reps=20), out)
    expected = rows(results, "estimate[x]").drop("share_best", errors="ignore")
    assert {"bias", "coverage", "power", "model_se"} <= set(expected.index)
    same(rows(results, "estimate[x]", "table"), expected)
    same(rows(results, "estimate[x]", "columns"), expected)
    same(rows(results, "estimate", "row"), expected)


def test_the_rows_of_a_table_of_brooms_must_have_different_names():
    table = pd.DataFrame({"term": ["x", "x"], "estimate": [1.0, 2.0]})
    with pytest.raises(outcomes.ShapeError, match="several rows for the term 'x'"):
        outcomes.read(table, ())
    by_level = outcomes.read(table.assign(**{"y.level": ["b", "c"]}), ())
    assert by_level["estimate"].labels == ("b, x", "c, x")
