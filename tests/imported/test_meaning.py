"""Which rows form a scenario, which have failed, and which a rule leaves out."""

import numpy as np
import pandas as pd
import pytest
import rdata
from typer.testing import CliRunner

from montestudy import InputError, summarise
from montestudy.cli import app
from montestudy.imported import formats, numerals


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def means(results, by):
    rows = results.summary.query("measure == 'mean' and outcome == 'estimate'")
    return rows.set_index(by).value.to_dict()


def counts(results):
    rows = results.summary.query("measure == 'mean' and outcome == 'estimate'")
    return rows.n_reps.sum(), rows.n_failed.sum()


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("1.1", "1.10", {"1.1": 1, "1.10": 5}),
        ("01", "1", {"01": 1, "1": 5}),
        (
            "12345678901234567",
            "12345678901234568",
            {"12345678901234567": 1, "12345678901234568": 5},
        ),
        ("0.3", "0.3000001", {0.3: 1, 0.3000001: 5}),
        ("1e-20", "1", {1e-20: 1, 1: 5}),
        ("0.3", "0.30000000000000004", {0.3: 3}),
        ("0.1", "0.10000000149011612", {0.1: 3}),
        ("0.333333333333333", "0.3333333333333333", {0.333333333333333: 3}),
        ("5.55111512312578e-17", "0.7999999999999999", {0: 1, 0.8: 5}),
        ("1", "1.0", {1: 3}),
        ("1e+05", "100000", {100000: 3}),
    ],
)
def test_two_spellings_are_one_level_only_if_they_mean_one(write, first, second, expected):
    path = write(f"s,b\n{first},0\n{first},2\n{second},4\n{second},6\n")
    assert means(summarise(path, estimate="b", by="s"), "s") == expected
    assert len(summarise(path, estimate="b", method="s").methods) == len(expected)


def test_a_slip_in_a_label_makes_no_new_method():
    table = pd.DataFrame({"rep": range(8), "b": np.arange(8.0) % 3})
    with pytest.raises(InputError, match=r"Row 8 .* holds 'OLS', and most such rows hold 'ols'"):
        summarise(table.assign(method=["ols"] * 7 + ["OLS"]), estimate="b")
    with pytest.raises(InputError, match="'OLS' and 'ols' never share a replicate"):
        summarise(table.assign(method=["ols", "OLS"] * 4), estimate="b")
    both = table.assign(rep=table.rep // 2, method=["t", "T"] * 4)
    assert summarise(both, estimate="b").methods == ["T", "t"]


def test_a_logarithmic_grid_has_no_noise():
    grid = np.logspace(-20, 0, 41)
    np.testing.assert_allclose(numerals.without_noise(grid), grid, rtol=1e-13)


def test_noise_in_a_truth_or_beside_a_missing_level():
    table = pd.DataFrame({"rho": [0.3, 0.1 + 0.2, None, None], "b": [1, 2, 3, 5]})
    results = summarise(table.assign(t=[0.3, 0.1 + 0.2] * 2), estimate="b", by="rho", truth="t")
    assert means(results, "rho") == {"0.3": 1.5, "NA": 4}
    assert results.record.scenarios[0].truth == {"b": {"estimate": 0.3}}


FAILING = pd.DataFrame({"b": [1, None, 2, 6, None], "se": [1, None, 1, 1, None]}, dtype=float)
WRITERS = {
    "empty.csv": lambda path: FAILING.to_csv(path, index=False),
    "numbered.csv": FAILING.to_csv,
    "na.tsv": lambda path: FAILING.to_csv(path, sep="\t", index=False, na_rep="NA"),
    "empty.tsv": lambda path: FAILING.to_csv(path, sep="\t", index=False),
    "alone.csv": lambda path: FAILING[["b"]].to_csv(path, index=False),
    "a.dta": lambda path: FAILING.to_stata(path, write_index=False),
    "a.rds": lambda path: rdata.write_rds(path, FAILING),
    "a.parquet": FAILING.to_parquet,
    "a.xlsx": lambda path: FAILING.iloc[[0, 1, 4, 2, 3]].to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_row_of_missing_values_is_a_failure(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert counts(summarise(tmp_path / name, estimate="b")) == (3, 2)


def test_an_empty_row_is_no_failure_if_rows_say_what_they_are(write):
    assert counts(summarise(write("rep,b\n1,1\n,\n2,\n\n3,2\n,\n"), estimate="b")) == (2, 1)
    assert counts(summarise(write("b,se\n1,1\n\n2,1\n\n"), estimate="b")) == (2, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("b,se\n1,1\n2,1\n,\n,\n", "Row 4 .* may be a replicate that failed"),
        ("b\n1\n\n2\n", "Row 3 .* may be a replicate that failed"),
        ("method,b\na,1\nNA,NA\na,2\n", "Row 3 .* fill in method"),
        ("term,b\nx,1\nz,1\n,\nx,2\nz,2\nNA,NA\n", "Row 7 .* fill in term"),
    ],
)
def test_a_failure_that_cannot_be_counted_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        summarise(write(text), estimate="b")


def test_a_job_that_wrote_nothing_is_named(write, tmp_path):
    for name, text in {"a.csv": "b\n1\n2\n", "b.csv": "", "c.csv": "b\n", "d.csv": "b\n"}.items():
        write(text, name)
    write("", "e.rds")
    results = summarise(tmp_path, estimate="b")
    assert counts(results) == (2, 0)
    assert "4 had no rows" in results.record.imported.notes[0]
    assert "b.csv, c.csv, d.csv, e.rds" in results.record.imported.notes[0]


def test_an_estimand_without_a_truth_gets_the_measures_that_need_none(write):
    text = "term,t,b\nslope,1,1\nslope,1,2\nsigma,,3\nsigma,NA,5\n"
    long = summarise(write(text), estimate="b", truth="t")
    wide = pd.DataFrame({"slope": [1, 2], "sigma": [3, 5]})
    side_by_side = summarise(wide, estimate="slope,sigma", truth="1,NA")
    for results, factor in (long, "term"), (side_by_side, "estimand"):
        assert means(results, factor) == {"sigma": 4, "slope": 1.5}
        biases = results.summary.query("measure == 'bias'")
        assert biases.set_index(factor).value.to_dict() == {"slope": 0.5}
    with pytest.raises(InputError, match=r"Row 3 .* has no truth"):
        summarise(write(text.replace("slope,1,2", "slope,,2")), estimate="b", truth="t")


def two_sizes(first, second, seed=1):
    n = np.repeat([10, 1000], [first, second])
    return pd.DataFrame({"n": n, "b": np.random.default_rng(seed).normal(0, n**-0.5)})


@pytest.mark.parametrize(
    "table",
    [
        two_sizes(20, 20),
        two_sizes(20, 20).sample(frac=1, random_state=1),
        two_sizes(50, 10),
        two_sizes(100, 40).sample(frac=1, random_state=1),
        two_sizes(20, 20).assign(n=["a", "b"] * 20, rep=range(40)),
        two_sizes(20, 20).assign(rep=[*range(20)] * 2),
    ],
)
def test_a_forgotten_factor_is_refused(table):
    with pytest.raises(InputError, match=r"'n' looks like a factor.*--by n.*--pool n"):
        summarise(table, estimate="b")


def test_outcomes_and_batches_are_no_factors():
    table, rng = two_sizes(400, 0), np.random.default_rng(2)
    table = table.assign(
        converged=table.b < 0.4, steps=rng.poisson(3, 400), job=np.arange(400) // 50
    )
    table["model"] = np.where(table.b > 0.2, "full", "null")
    assert counts(summarise(table, estimate="b")) == (400, 0)
    with pytest.raises(InputError, match="--by job"):
        summarise(table.assign(b=table.b + table.job), estimate="b")
    assert counts(summarise(two_sizes(20, 20), estimate="b", pool="n")) == (40, 0)


RULED = """rep,method,b,std.error,ok,status,why
3,new,1,1,TRUE,0,
1,new,2,1,FALSE,0,
2,new,6,9,TRUE,2,slow
1,old,3,1,NA,0,
3,old,5,1,TRUE,0,
"""


@pytest.mark.parametrize(
    ("rule", "new", "old"),
    [
        ("ok == False", 3.5, 4),
        ("not OK", 3.5, 4),
        ("status != 0", 1.5, 4),
        ("why == 'slow'", 1.5, 4),
        ("`std.error` > 5", 1.5, 4),
        ("rep == 3", 4, 3),
        ("b > 4 and method == 'old'", 3, 3),
    ],
)
def test_a_rule_may_name_any_column(write, rule, new, old):
    results = summarise(write(RULED), estimate="b", se="std.error")
    assert means(results.exclude(rule), "method") == {"new": new, "old": old}
    assert counts(results.exclude(rule))[1] == 2 + (rule == "rep == 3")


def test_a_rule_on_a_wide_table_and_on_a_view():
    table = pd.DataFrame({"b_x": [1, 2, 6, 7], "b_y": [2, 4, 9, 9], "steps": [3, 4, 99, 50]})
    view = summarise(table, estimate="b", wide=True).exclude("steps > 90").exclude("steps > 9")
    assert means(view, "method") == {"x": 1.5, "y": 3}


def test_the_commands_take_a_table(write, tmp_path, monkeypatch):
    def study(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout.strip()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs").mkdir()
    write(RULED.replace(",b,", ",estimate,"), "jobs/a.csv")
    assert "1.5 ± 0.5" in study("summary", "jobs", "--exclude", "std.error > 5")
    pages = [study("explore", "jobs/a.csv", "--truth", truth) for truth in "010"]
    assert pages[0] == pages[2] != pages[1]
    assert "coverage" in (tmp_path / pages[1]).read_text(encoding="utf-8")


def test_a_table_that_does_not_fit_in_memory(write, monkeypatch):
    monkeypatch.setattr(formats, "split_text", lambda *_: np.empty(2**58))
    with pytest.raises(InputError, match="not enough memory"):
        summarise(write("b\n1\n"), estimate="b")
