"""Files that R, Stata and spreadsheets wrote are read as they were meant. See files/make.R."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from montestudy import InputError, summarise
from montestudy.imported import features
from montestudy.imported.read import Layout, read

FILES = Path(__file__).parent / "files"
PLAIN = pd.read_csv(FILES / "plain.csv")
OPTIONS = {"estimate": "b", "se": "se", "truth": 0.5, "rep": "k", "by": "size"}
SIZES = ["small", "medium", "large"]


def measure(results, name, by):
    rows = results.summary.query("measure == @name and outcome == 'estimate'")
    return rows.set_index(by).value.to_dict()


def assert_plain(results, factor="size"):
    expected = (PLAIN.groupby(["size", "method"]).b.mean() - 0.5).to_dict()
    assert measure(results, "bias", [factor, "method"]) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["workspace.RData", "labelled.dta", "labelled.rds"])
def test_the_order_of_factors_and_value_labels_is_kept(name):
    assert_plain(results := summarise(FILES / name, **OPTIONS, pool="truth" * ("lab" in name)))
    assert (results.factors, results.methods) == ({"size": SIZES}, ["old", "new"])
    assert list(results.summary["size"].unique()) == SIZES


def test_the_order_is_kept_with_a_missing_value_and_over_files(tmp_path):
    assert summarise(FILES / "odd.rds", **OPTIONS).factors == {"size": ["small", "large", "NA"]}
    ordered = PLAIN.assign(size=pd.Categorical(PLAIN["size"], SIZES, ordered=True))
    ordered[24:].assign(size=pd.Categorical(["large"] * 12)).to_parquet(tmp_path / "a.parquet")
    ordered[:24].to_parquet(tmp_path / "b.parquet")
    assert summarise(tmp_path, **OPTIONS).factors == {"size": SIZES}
    for declared, expected in ([5, 100, 20], [5, 100, 20]), (["100", "20", "5"], [5, 20, 100]):
        numbered = ordered.assign(size=ordered["size"].cat.rename_categories(declared))
        assert summarise(numbered, **OPTIONS).factors == {"size": expected}


def test_the_output_of_write_table(tmp_path):
    assert_plain(summarise(FILES / "write-table.txt", **OPTIONS))
    assert read(FILES / "write-table.txt", ["b"], Layout()).labels("note")[2] == 'said "no", twice'
    for text in '"b"\n"1" 0.5\n"2" 1.5\n', "k b\n1 0.5\n2 1.5\n", '"k" "b"\n"1" 1 0,5\n"1" 2 1,5\n':
        (tmp_path / "a.txt").write_text(text)
        assert list(read(tmp_path / "a.txt", ["b"], Layout()).numbers("b")) == [0.5, 1.5]


def test_every_kind_of_column_of_r():
    table = read(FILES / "odd.rds", ["b"], Layout())
    for name, expected in {"k": PLAIN.k, "id": PLAIN.k, "ci.upper": PLAIN.b + 0.2}.items():
        np.testing.assert_allclose(table.numbers(name), expected)
    for name in "scaled", "inner.b":
        np.testing.assert_array_equal(table.numbers(name), PLAIN.b)
    np.testing.assert_array_equal(table.numbers("listed"), [np.nan, *PLAIN.b[1:]])
    np.testing.assert_array_equal(table.numbers("n")[::12], [20, 5e9, np.nan])
    assert set(table.labels("day")) == {"2024-01-31", "2024-02-01"}
    with pytest.raises(InputError, match="2 columns called 'again'"):
        table.numbers("again")
    with pytest.raises(InputError, match="'draws' holds lists"):
        table.numbers("draws")
    matrix = read(FILES / "matrix.rds", ["b"], Layout())
    np.testing.assert_array_equal(matrix.numbers("se"), PLAIN.se)


def test_a_column_of_lists_is_no_feature():
    frame = PLAIN[["method", "b"]].assign(draws=[np.arange(k) for k in PLAIN.k])
    _, exhibits = features.prepare(read(frame, [], Layout()), "method", [], [])
    assert exhibits["columns"].set_index("column").use["draws"] == "it holds lists"


@pytest.mark.parametrize(
    ("name", "advice"), [("simdesign-summary.rds", "store_results = TRUE"), ("list.rds", "rbind")]
)
def test_an_object_without_replicates_says_what_to_save(name, advice):
    with pytest.raises(InputError, match=advice):
        summarise(FILES / name, estimate="b")


def test_a_result_of_simdesign_gives_its_replicates():
    options = {"estimate": "b", "wide": True, "by": "n", "truth": 0}
    ours, theirs = (summarise(FILES / f"simdesign.{x}", **options) for x in ("rds", "csv"))
    assert_frame_equal(ours.summary, theirs.summary)
    assert set(ours.summary.n_reps) == {6}


def test_a_diagnosis_of_declaredesign_needs_no_options():
    assert_plain(results := summarise(FILES / "diagnosis.rds"), "design")
    assert len(results.contrasts)


def test_brooms_columns_need_no_options():
    table = pd.read_csv(FILES / "broom.csv").query("term == 'x'")
    assert summarise(FILES / "broom.csv").factors == {"term": ["(Intercept)", "x"]}
    cell = summarise(FILES / "broom.csv", truth=0.5).at(term="x")
    expected = {
        "bias": table.estimate.mean() - 0.5,
        "model_se": (table["std.error"] ** 2).mean() ** 0.5,
        "coverage": ((table["conf.low"] <= 0.5) & (table["conf.high"] >= 0.5)).mean(),
        "power": (table["p.value"] <= 0.05).mean(),
    }
    assert {name: cell.measure(name).value for name in expected} == pytest.approx(expected)
    with pytest.raises(InputError, match="--estimate COL"):
        summarise(FILES / "plain.csv")


@pytest.mark.parametrize("name", ["labelled.dta", "labelled.rds"])
def test_a_truth_with_value_labels_is_its_numbers(name):
    results = summarise(FILES / name, estimate="b", truth="truth", by=["size", "truth"])
    assert results.factors["truth"] == ["null", "effect"]
    rows = PLAIN.query("size == 'large' and method == 'old'")
    assert results.at(size="large", method="old").measure("bias").value == pytest.approx(
        rows.b.mean() - 2
    )


def test_value_labels_that_repeat_or_are_other_numbers(tmp_path):
    table = PLAIN.assign(t=np.repeat([1, 2, 3], 12))
    labels = {"t": {1: "0.5", 2: "other", 3: "other"}}
    table.to_stata(path := tmp_path / "a.dta", write_index=False, value_labels=labels)
    assert summarise(path, estimate="b", by="t").factors == {"t": ["0.5", "other (2)", "other (3)"]}
    with pytest.raises(InputError, match=r"'0\.5' may mean 1 or 0\.5"):
        summarise(path, estimate="b", by="size", truth="t")


@pytest.mark.parametrize("stored", ["float32", "Float32", "float64"])
def test_a_p_value_of_five_percent_in_single_precision_rejects(stored, tmp_path):
    table = pd.DataFrame({"p": np.float32([0.05, 0.01, 0.051, 0.7])})
    table.to_stata(tmp_path / "a.dta", write_index=False)
    for source in tmp_path / "a.dta", table.astype(stored):
        assert summarise(source, p_value="p").at().measure("power", "p_value").value == 0.5


def workbook(path, cell, is_recalculated):
    """One whose cell B3 has this XML."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in ["k", "b"], [1, 1.0], [2, "=B2*3"], [3, 2.0]:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            xml = re.sub('<c r="B3".*?</c>', cell, source.read(name).decode())
            target.writestr(name, xml.replace('fullCalcOnLoad="1"', "") if is_recalculated else xml)
    return read(path, ["b"], Layout())


@pytest.mark.parametrize("value", ["", "<v/>", "<v>0</v>"])
def test_a_formula_that_was_never_calculated_is_refused(tmp_path, value):
    table = workbook(tmp_path / "a.xlsx", f'<c r="B3"><f>B2*3</f>{value}</c>', False)
    assert list(table.numbers("k")) == [1, 2, 3]
    with pytest.raises(InputError, match=r"Row 3 .* 'b', holds a formula that has never been"):
        table.numbers("b")


@pytest.mark.parametrize(
    ("kind", "saved", "value"), [("n", 3, 3), ("n", 0, 0), ("str", "", np.nan)]
)
def test_a_formula_gives_its_saved_value(tmp_path, kind, saved, value):
    cell = f'<c r="B3" t="{kind}"><f>B2*3</f><v>{saved}</v></c>'
    np.testing.assert_array_equal(
        workbook(tmp_path / "a.xlsx", cell, True).numbers("b"), [1, value, 2]
    )
