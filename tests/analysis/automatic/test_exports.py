import csv

import pandas as pd
import pytest

from montereport import ResultsError, export


def test_csv_keeps_every_digit(shaped, tmp_path):
    results = shaped("curves")
    read = pd.read_csv(export(results, tmp_path / "new" / "a.csv"), float_precision="round_trip")
    assert list(read) == list(results.summary)
    pd.testing.assert_frame_equal(read[["value", "mcse"]], results.summary[["value", "mcse"]])


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_a_spreadsheet_runs_no_label(formula, tmp_path):
    table = pd.DataFrame({formula: [formula, "-1.5", "a\r=1"], "value": [-1.0, 2.0, 3.0]})
    with export(table, tmp_path / "a.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert [row[0] for row in rows] == [f"'{formula}", f"'{formula}", "-1.5", "a\r=1"]
    assert rows[1][1] == "-1.0"


def test_markdown_rounds_to_the_mcse_and_escapes(tmp_path):
    table = pd.DataFrame({"method": ["a|<b>$"], "value": [0.12345], "mcse": [0.004], "note": None})
    header, _, row = export(table, tmp_path / "a.md").read_text("utf-8").splitlines()
    assert header.split() == ["|", "method", "|", "value", "±", "MCSE", "|"]
    assert row.split() == [r"|", r"a\|\<b\>\$", r"|", r"0.123", r"±", r"0.004", r"|"]


def test_latex_escapes_commands(tmp_path):
    table = pd.DataFrame({"m_1": [r"[\input{x}] 5% & $"], "value": [-1.234], "mcse": [0.05]})
    lines = export(table, tmp_path / "a.tex").read_text("utf-8").splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert lines[2] == r"m\_1 & value $\pm$ MCSE \\"
    assert lines[4] == r"{[}\textbackslash{}input\{x\}{]} 5\% \& \$ & $-$1.23 $\pm$ 0.05 \\"


def test_a_named_index_is_kept(shaped, tmp_path):
    table = shaped("curves").summary.groupby("method").n_reps.max().to_frame()
    assert export(table, tmp_path / "a.csv").read_text().startswith("method,n_reps\nshrink 0,40")


def test_an_empty_table_keeps_its_header(shaped, tmp_path):
    assert "status" in export(shaped("single").failures, tmp_path / "a.md").read_text()


def test_other_suffixes_are_refused(shaped, tmp_path):
    with pytest.raises(ResultsError, match=r"\.md, \.tex, \.csv"):
        export(shaped("single"), tmp_path / "a.docx")
