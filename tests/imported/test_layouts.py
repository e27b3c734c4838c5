"""Results as people hold them: other formats, several files, and other shapes."""

import bz2
import gzip
import lzma
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from pandas.testing import assert_frame_equal
from scipy import stats
from typer.testing import CliRunner

from montestudy import InputError, summarise
from montestudy.cli import app
from montestudy.imported import read

LONG = {"estimate": "b", "se": "se", "truth": 0.5, "method": "how", "rep": "k", "by": "n"}


@pytest.fixture(scope="module")
def table():
    rng, keys = np.random.default_rng(1), [[20, 100], ["new", "old"], range(1, 41)]
    frame = pd.MultiIndex.from_product(keys, names=["n", "how", "k"]).to_frame(index=False)
    return frame.assign(b=rng.normal(0.5, 0.2, 160), se=rng.uniform(0.1, 0.3, 160))


@pytest.fixture(scope="module")
def assert_same(table):
    expected = summarise(table, **LONG)

    def assert_same(results):
        for name in ("summary", "contrasts"):
            assert_frame_equal(getattr(results, name), getattr(expected, name), rtol=1e-12)

    return assert_same


def value(results, measure, outcome="estimate", **where):
    return results.at(**where).measure(measure, outcome).value


WRITERS = {
    "csv.gz": lambda t, path: t.to_csv(path),
    "CSV.bz2": lambda t, path: t.to_csv(path, sep=";", decimal=","),
    "tsv.xz": lambda t, path: t.to_csv(path, sep="\t"),
    "csv.zip": lambda t, path: t.to_csv(path),
    "feather": lambda t, path: t.to_feather(path),
    "dta": lambda t, path: t.astype({"how": "category"}).to_stata(path, write_index=False),
    "rds": lambda t, path: rdata.write_rds(path, t.astype({"how": object})),
    "RData": lambda t, path: rdata.write_rda(path, {"seed": 1, "t": t.astype({"how": object})}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_gives_the_same_summary_and_says_when_it_is_cut_short(
    table, assert_same, tmp_path, suffix
):
    WRITERS[suffix](table, path := tmp_path / f"results.{suffix}")
    assert_same(summarise(path, **LONG))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"not a readable|cannot be decompressed"):
        summarise(path, **LONG)


def test_statas_missing_codes_are_missing_and_its_floats_are_tidy_levels(table, tmp_path):
    marked = table.assign(n=np.float32(0.1), b=np.where(table.k == 7, 12345.678, table.b))[:80]
    marked.to_stata(path := tmp_path / "a.dta", write_index=False)
    dot_a = bytes.fromhex("000000000001e07f")
    path.write_bytes(path.read_bytes().replace(np.float64(12345.678).tobytes(), dot_a))
    row = summarise(path, **LONG).summary.query("measure == 'bias' and method == 'new'").iloc[0]
    assert (row.n, row.n_failed) == (0.1, 1)
    assert row.value == pytest.approx(table[:40].query("k != 7").b.mean() - 0.5)


def test_one_of_several_data_frames_must_be_named(table, assert_same, tmp_path):
    frames = {"a": table[:9].astype({"how": object}), "b": table.astype({"how": object})}
    rdata.write_rda(path := tmp_path / "two.rda", frames)
    with pytest.raises(InputError, match="--sheet: a, b"):
        summarise(path, **LONG)
    assert_same(summarise(path, sheet="b", **LONG))


@pytest.mark.parametrize(("name", "module"), [("a.csv.gz", gzip), ("a.rds", bz2), ("a.rda", lzma)])
def test_the_limit_holds_after_decompression(tmp_path, monkeypatch, name, module):
    monkeypatch.setattr(read, "MEGABYTES", dict.fromkeys(read.MEGABYTES, 1))
    (tmp_path / name).write_bytes(module.compress(bytes(2_000_000)))
    with pytest.raises(InputError, match="limit of 1 MB once it is decompressed"):
        summarise(tmp_path / name, **LONG)


def test_a_folder_of_jobs_is_one_table(table, assert_same, tmp_path):
    early, late = table.query("k <= 20"), table.query("k > 20").assign(k=lambda t: t.k - 20)
    early.to_csv(tmp_path / "job1.csv")
    late.iloc[:, ::-1].rename(columns=str.upper).to_parquet(tmp_path / "job2.parquet")
    (tmp_path / "job1.log").write_text("done")
    assert_same(results := summarise(tmp_path, **LONG | {"rep": "file,k"}))
    assert "job1.log" in results.record.imported.notes[0]
    with pytest.raises(InputError, match=r"of job2\.parquet.*--by file.*--rep file,k"):
        summarise(tmp_path, **LONG)
    early.to_csv(tmp_path / "job3.csv")
    with pytest.raises(InputError, match="count twice"):
        summarise(tmp_path, **LONG)
    early.drop(columns="se").to_csv(tmp_path / "job3.csv")
    with pytest.raises(InputError, match=r"has a column 'se', and .*job3\.csv has none"):
        summarise([tmp_path / "job1.csv", tmp_path / "job3.csv"], **LONG)


@pytest.mark.parametrize("rep", ["k", None])
def test_a_wide_table_is_the_long_one(table, assert_same, rep):
    wide = table.pivot(index=["n", "k"], columns="how")
    wide = wide.set_axis(["_".join(pair) for pair in wide], axis=1).reset_index()
    options = LONG | {"method": None, "rep": rep, "wide": True}
    assert_same(summarise(wide, **options))
    assert_same(summarise(wide.assign(seed=1), **options | {"se": "se_"}))
    for truth in ("beta", "b_true"):
        more = wide.assign(seed=1, batch=2, **{truth: 0.5})
        assert_same(results := summarise(more, **options | {"truth": truth}))
        assert truth not in " ".join(results.record.imported.notes)
    with pytest.raises(InputError, match=r"'seed' starts with 'se'.*longer prefix"):
        summarise(wide.assign(seed=1).rename(columns=lambda x: x.replace("_", "")), **options)


def test_a_factor_that_does_not_apply_has_the_level_na(table, tmp_path):
    table = table.assign(n=np.where(table.n == 20, np.float32(0.1), np.float32("nan")))
    table.to_stata(tmp_path / "a.dta", write_index=False)
    table.to_csv(tmp_path / "a.csv", na_rep="NA")
    typed, text = (summarise(tmp_path / name, **LONG) for name in ("a.dta", "a.csv"))
    assert typed.factors == text.factors == {"n": ["0.1", "NA"]}
    assert typed.summary.value.tolist() == pytest.approx(text.summary.value.tolist(), nan_ok=True)


def test_a_variance_serves_for_a_standard_error(table, assert_same):
    assert_same(summarise(table.assign(v=table.se**2), **LONG | {"se": None, "variance": "v"}))


def test_two_columns_name_a_method(table):
    tuned = table.assign(penalty=np.where(table.how == "new", table.n / 100, np.nan))
    results = summarise(tuned, estimate="b", method=["how", "penalty"], pool="n")
    assert results.methods == ["new, 0.2", "new, 1", "old"]
    assert value(results, "mean", method="new, 0.2") == pytest.approx(table.b[:40].mean())
    assert "bias" not in set(results.summary.measure)


def test_each_estimand_has_its_own_truth(table):
    two = table.assign(c=3 * table.b, c_se=table.se / 2)
    results = summarise(two, **LONG | {"estimate": "b,c", "se": "se,c_se", "truth": [0.5, 2]})
    rows = two[:40]
    assert value(results, "bias", n=20, method="new", estimand="c") == pytest.approx(
        rows.c.mean() - 2
    )
    covered = abs(rows.b - 0.5) <= stats.norm.ppf(0.975) * rows.se
    assert value(results, "coverage", n=20, method="new", estimand="b") == covered.mean()
    with pytest.raises(InputError, match="--se has 1 entries, for 2 estimands"):
        summarise(two, **LONG | {"estimate": "b,c"})


def test_each_row_may_have_its_own_truth(table):
    shift = np.random.default_rng(2).normal(size=160)
    moved = summarise(table.assign(b=table.b + shift, t=0.5 + shift), **LONG | {"truth": "t"})
    fixed = summarise(table, **LONG)
    for measure in ("bias", "mse", "coverage", "empirical_se"):
        actual, expected = (
            value(results, measure, n=20, method="old") for results in (moved, fixed)
        )
        assert actual == pytest.approx(expected)


def test_a_number_is_not_taken_for_a_column_of_that_name(table):
    unnamed = pd.DataFrame(table[["se", "b"]].to_numpy())
    assert value(summarise(unnamed, estimate="1", truth=0), "bias") == pytest.approx(table.b.mean())


def test_p_values_alone_give_rejection_rates(table):
    tests = table.assign(p=np.where(table.k == 1, np.nan, table.k / 200))
    results = summarise(tests, p_value="p", method="how", by="n")
    assert value(results, "power", "p_value", n=20, method="new") == pytest.approx(9 / 39)
    with pytest.raises(InputError, match="--se needs --estimate"):
        summarise(tests, p_value="p", se="se")


def test_a_repeated_option_adds_up(table, tmp_path):
    table.to_csv(path := tmp_path / "a.csv")
    start = ["summary", str(path), "--estimate", "b", "--truth", "0"]
    once, twice = (
        CliRunner().invoke(app, start + options, catch_exceptions=False).stdout
        for options in (["--by", "n,how"], ["--by", "n", "--by", "how"])
    )
    assert "old" in once
    assert twice == once


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("estimateslabels.dta", {"by": "dgm", "rep": "idrep"}),
        ("estimates.rds", {"by": "dgmgamma", "wide": True}),
    ],
)
def test_the_files_of_morris_white_and_crowther(name, options):
    if not (folder := os.environ.get("MONTESTUDY_SIMTUTORIAL")):
        pytest.skip("MONTESTUDY_SIMTUTORIAL does not name a folder with their files")
    results = summarise(Path(folder) / name, estimate="theta", se="se", truth=-0.5, **options)
    expected = pd.read_csv(Path(folder) / "expected.csv", dtype={"method": str}).query(
        "file == @name"
    )
    cells = {(str(cell[options["by"]]), cell["method"]): cell for cell in results.cells()}
    assert len(cells) == len(expected) == 6
    for row in expected.itertuples():
        cell = cells[row.scenario, row.method]
        assert (cell.reps, cell.measure("bias").mcse) == pytest.approx(
            (1600, row.bias_mcse), abs=6e-7
        )
        for measure in ("bias", "empirical_se", "model_se", "coverage"):
            assert cell.measure(measure).value == pytest.approx(getattr(row, measure), abs=6e-7)
