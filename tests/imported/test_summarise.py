import csv
import gc
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import montestudy
from montestudy import InputError, Study, grid
from montestudy.imported.summary import summarise

OPTIONS = {"estimate": "b", "truth": 0.5, "se": "s", "method": "how", "rep": "k", "by": "n"}


@pytest.fixture
def table():
    rng, keys = np.random.default_rng(1), [[100, 20], ["new", "old"], range(1, 41)]
    frame = pd.MultiIndex.from_product(keys, names=["n", "how", "k"]).to_frame(index=False)
    return frame.assign(b=rng.normal(0.5, 0.2, 160), s=rng.uniform(0.1, 0.3, 160))


def value(results, measure, **where):
    return results.at(**where).measure(measure).value


def test_a_table_of_ours_gives_the_summary_of_its_run(tmp_path):
    study = Study(
        name="location",
        scenarios=grid(n=[5, 20], law=["a", "b"]),
        draw=lambda rng, n: rng.normal(size=n),
        methods={
            "mean": lambda x: {"estimate": x.mean(), "se": x.std() / len(x) ** 0.5},
            "median": np.median,
        },
        truth=0.0,
        reps=50,
    )
    ran = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    path = ran.folder / "replicates.parquet"
    actual = summarise(path, estimate="estimate", se="se", truth=0, by=["n", "law"])
    for name in ("summary", "contrasts", "replicates"):
        assert_frame_equal(getattr(actual, name), getattr(ran, name), check_exact=True)


@pytest.mark.parametrize("rep", ["k", None])
def test_row_order_changes_nothing(table, rep):
    table = table.drop([3, 50])
    one, other = (
        summarise(rows, **OPTIONS | {"rep": rep})
        for rows in (table, table.sample(frac=1, random_state=1))
    )
    for name in ("summary", "contrasts", "replicates", "failures"):
        assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)


def test_absent_and_failed_rows_are_counted_and_pairs_stay_aligned(table):
    table.loc[45, "b"], table.loc[46, "s"] = np.nan, np.nan
    results = summarise(table := table.drop(3), **OPTIONS, reference="OLD")
    wide = table[table.n == 100].pivot(index="k", columns="how", values="b")
    gaps = (wide.new - wide.old).dropna()
    row = results.contrasts.query("n == 100 and outcome == 'estimate' and measure == 'mean'")
    actual = row[["value", "mcse", "n_reps", "n_failed"]].iloc[0]
    assert list(actual) == pytest.approx([gaps.mean(), stats.sem(gaps), 38, 2])
    assert list(results.failures.message) == [
        "the table has no row for this replicate",
        "the estimate is missing",
        "se is missing",
    ]


def test_without_replicate_numbers_nothing_is_paired(table):
    results = summarise(table, **OPTIONS | {"rep": None})
    assert results.contrasts.empty
    assert not results.manifest["imported"]["paired"]
    new, old = (results.at(n=20, method=name).measure("variance") for name in ("new", "old"))
    gain = results.at(n=20, method="old").measure("relative_precision")
    ratio = new.value / old.value
    mcse = ratio * np.hypot(new.mcse / new.value, old.mcse / old.value)
    assert (gain.value, gain.mcse) == pytest.approx((100 * (ratio - 1), 100 * mcse))


def test_truth_df_level_and_null(table):
    table["theta"] = np.where(table.how == "new", 0.4, 0.6)
    results = summarise(table, **OPTIONS | {"truth": "theta"}, df=3, level=0.6, null=0.3)
    rows, at = table.query("n == 20 and how == 'old'"), {"n": 20, "method": "old"}
    half = stats.t.ppf(0.8, 3) * rows.s
    assert value(results, "bias", **at) == pytest.approx(rows.b.mean() - 0.6)
    assert value(results, "coverage", **at) == pytest.approx(np.mean(abs(rows.b - 0.6) <= half))
    assert value(results, "power", **at) == pytest.approx(np.mean(abs(rows.b - 0.3) > half))


def test_own_intervals_and_p_values(table):
    table = table.assign(lo=table.b - 0.1, hi=table.b + 0.3, p=table.k / 100)
    results = summarise(table, **OPTIONS, lower="lo", upper="hi", p_value="p")
    covered = table.query("n == 20 and how == 'old'").eval("lo <= 0.5 <= hi").mean()
    assert value(results, "coverage", n=20, method="old") == pytest.approx(covered)
    assert value(results, "power", n=20, method="old") == pytest.approx(5 / 40)


def test_a_method_may_skip_a_scenario_and_a_factor_may_have_a_name_of_ours(table):
    table = table.query("n == 20 or how == 'old'").rename(columns={"n": "value"})
    results = summarise(table, **OPTIONS | {"by": "value"})
    assert results.factors == {"value_": [20, 100]}
    assert np.isnan(value(results, "bias", value_=100, method="new"))


@pytest.mark.parametrize(
    ("cell", "options", "cause"),
    [
        (("s", -1.0), {}, "Row 3 .* cannot be negative"),
        (("k", 1), {}, "Row 3 .* repeats replicate 1 of 'new' in n=100"),
        (("how", None), {}, "Row 3 .* 'how', is empty"),
        (None, {"by": ()}, "--by"),
        (None, {"by": ["n", "k"], "rep": None}, "several replicates"),
        (None, {"truth": "nan"}, "finite number"),
        (None, {"truth": "theta"}, "Unknown column 'theta'"),
        (None, {"se": "b"}, "both estimate and se"),
        (None, {"rep": "s", "se": None}, "No two methods share"),
        (None, {"p_value": "k", "rep": None}, "a p-value must lie in"),
        (None, {"lower": "s"}, "both --lower and --upper"),
        (None, {"se": None, "df": 3}, "--df needs --se"),
        (None, {"reference": "olde"}, "Did you mean 'old'"),
        (None, {"level": 95}, "between 0 and 1"),
        (None, {"to": "summary.odt"}, "must end in"),
    ],
)
def test_mistakes(table, cell, options, cause):
    if cell:
        table.loc[2, cell[0]] = cell[1]
    with pytest.raises(InputError, match=cause):
        summarise(table, **OPTIONS | options)


def test_levels_with_thousands_separators_are_not_taken_for_text(table):
    with pytest.raises(InputError, match="thousands separator"):
        summarise(table.assign(n=table.n.map({20: "20", 100: "1,000"})), **OPTIONS)


def test_labels_stay_text_in_every_table_format(table, tmp_path):
    table["how"] = table.how.map({"new": "=1+1", "old": "a|$b$<i>"})
    for suffix in ("parquet", "csv", "md", "tex"):
        results = summarise(table, **OPTIONS, to=tmp_path / f"summary.{suffix}")
    assert_frame_equal(pd.read_parquet(tmp_path / "summary.parquet"), results.summary)
    with (tmp_path / "summary.csv").open(encoding="utf-8") as file:
        assert {row["method"] for row in csv.DictReader(file)} == {"'=1+1", "a|$b$<i>"}
    assert r"a\|\$b\$\<i\>" in (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert r"a\textbar{}\$b\$" in (tmp_path / "summary.tex").read_text(encoding="utf-8")


def test_the_table_is_never_replaced(table, tmp_path):
    table.to_csv(path := tmp_path / "table.csv")
    with pytest.raises(InputError, match="would replace"):
        summarise(path, **OPTIONS, to=path)


def test_the_folder_goes_with_the_results(table):
    folder = summarise(table, **OPTIONS).folder
    gc.collect()
    assert not folder.parent.exists()


@pytest.mark.skipif(not os.environ.get("MONTESTUDY_RSIMSUM"), reason="needs MONTESTUDY_RSIMSUM")
@pytest.mark.parametrize("shuffled", [False, True])
def test_rsimsum(shuffled):
    """The folder holds rsimsum's MIsim.csv, and its summary to four decimals."""
    folder = Path(os.environ["MONTESTUDY_RSIMSUM"])
    source = folder / "MIsim.csv"
    source = pd.read_csv(source).sample(frac=1, random_state=1) if shuffled else source
    results = summarise(source, estimate="b", se="se", truth=0.5, rep="dataset", reference="CC")
    published = pd.read_csv(folder / "MIsim-published.csv")
    assert len(published) == 30
    for row in published.itertuples():
        actual = results.at(method=row.method).measure(row.measure)
        assert actual.value == pytest.approx(row.value, abs=0.5e-4)
        if row.measure in ("empirical_se", "relative_precision", "relative_se_error"):
            assert actual.mcse == pytest.approx(row.mcse, rel=0.2)  # theirs assumes normality
        else:
            assert actual.mcse == pytest.approx(row.mcse, abs=0.5e-4)
