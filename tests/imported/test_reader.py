"""A messy file gives the clean file's values, or a message that names the cause."""

import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

from montestudy import InputError
from montestudy.imported import formats
from montestudy.imported import read as reader
from montestudy.imported.read import Layout

CLEAN = "method,b,n\nnaïve,0.25,10\nfull model,-1.5,20\nnaïve,,30\nfull model,1e-3,2000\n"
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, *LINES = CLEAN.splitlines()


def numbered(header, separator=","):
    lines = [header, *(f'"{k}",{line}' for k, line in enumerate(LINES, 1))]
    return "\n".join(lines).replace(",", separator)


def read(folder, text, name="table.csv", **layout):
    (path := folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return reader.read(path, ["b", "method"], Layout(**layout))


def assert_clean(table):
    assert list(table.labels("method")) == ["naïve", "full model"] * 2
    np.testing.assert_array_equal(table.numbers("b"), [0.25, -1.5, np.nan, 0.001])
    np.testing.assert_array_equal(table.numbers("n"), [10, 20, 30, 2000])
    assert len(table.names) == 3


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal comma": SEMICOLONS.replace(".", ","),
    "quoted decimal comma": CLEAN.replace("0.25", '"0,25"').replace("-1.5", '"-1,5"'),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Results for b\n\n" + CLEAN.replace("\n", ",,\n"),
    "two header rows": "what,result,design\n" + CLEAN,
    "title and decimal comma": "Results\n\n" + SEMICOLONS.replace(".", ","),
    "excel's separator line": "sep=;\n" + SEMICOLONS,
    "NA": CLEAN.replace(",,", ",NA,"),
    "capitals": CLEAN.replace(HEADER, "Method ,B, N"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "write.csv": numbered('"",' + HEADER),
    "write.table": numbered(HEADER),
    "write.table with tabs": numbered(HEADER, "\t"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "true minus": CLEAN.replace("-1.5", "−1.5"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_same_values(tmp_path, text):
    assert_clean(read(tmp_path, text))


REFUSED = {
    "": "is empty",
    HEADER: "no rows of data",
    CLEAN.replace("0.25", "about 0.25"): "Row 2 .* column 'b', holds 'about 0.25'",
    CLEAN.replace("0.25", "#DIV/0!"): "holds '#DIV/0!'",
    CLEAN.replace("-1.5", "(1.5)"): "leading minus",
    CLEAN.replace("2000", '"2,000"'): "Row 5 .* thousands separator",
    SEMICOLONS.replace(".", ",").replace("2000", "2.000"): "thousands separator",
    SEMICOLONS.replace("0.25", "0,25"): "--decimal",
    "method;b;n\na;950;1\na;1.200;2\n": "Row 3 .* --decimal",
    "method;b;n\na;950;1\na;1,200;2\n": "Row 3 .* --decimal",
    "method,n,b\na,1,0,5\nc,2,0,7\n": "Row 2 .* has 4 fields",
    CLEAN + "naïve,0.3": "Row 6 .* has 2 fields",
    CLEAN + CLEAN: "Row 6 .* holds 'b'",
    CLEAN.replace("naïve,,", '"naïve,,'): "Row 4 .* quotation marks|--separator",
    CLEAN.replace(HEADER, "method,b,b"): "2 columns called 'b'",
    CLEAN.replace(HEADER, "method,beta,n"): "Unknown column 'b'.* method, beta, n",
    "\n".join(LINES): "Unknown column 'b'.* --header-row",
    "x,y,z\na,1,2\nb,3,4\nc,5,6": "Unknown column 'b'.* x, y, z",
    CLEAN.replace(",", "~"): "--separator",
    CLEAN.encode("cp1252"): "--encoding",
    CLEAN.encode("utf-16"): "--encoding",
    "method,b\na,1".encode("utf-16-le"): "--encoding",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_a_message_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        table = read(tmp_path, text)
        table.numbers("b"), table.numbers("n")


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.replace(",", "~"), {"separator": "~"}),
        (CLEAN.replace(",", "\t"), {"separator": "tab"}),
        ('"x,y,z\n\n' + CLEAN, {"header_row": 3}),
    ],
)
def test_flags_settle_what_is_not_detected(tmp_path, text, layout):
    assert_clean(read(tmp_path, text, **layout))


@pytest.mark.parametrize("mark", ".,")
def test_the_decimal_flag_settles_three_digits(tmp_path, mark):
    assert read(tmp_path, f"method;b\na;1{mark}200\n", decimal=mark).numbers("b") == [1.2]


def test_no_digit_is_lost(tmp_path):
    values = np.random.default_rng(1).normal(size=500)
    text = "b\n" + "\n".join(map(repr, values.tolist()))
    np.testing.assert_array_equal(read(tmp_path, text).numbers("b"), values)


def test_parquet_and_dataframes(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN, encoding="utf-8")
    frame = pd.read_csv(tmp_path / "clean.csv")
    for form in frame, frame.convert_dtypes(), frame.astype("category"), frame.set_index("method"):
        assert_clean(reader.read(form, ["b"], Layout()))
        assert_clean(read(tmp_path, form.to_parquet(), "table.parquet"))


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.XLSX"
    book.active.append(["Notes on the data"])
    sheet = book.create_sheet("Data")
    data = ["naïve", 0.25, 10], ["full model", "-1.5", 20], ["naïve", None, 30]
    for row in ["Title"], [], ["method", "b", "n"], *data, [], ["full model", 0.001, 2000]:
        sheet.append([None, *row])
    book.save(path)
    assert_clean(reader.read(path, ["b"], Layout()))
    book.copy_worksheet(sheet)["C4"] = "#DIV/0!"
    book.save(path)
    assert_clean(reader.read(path, ["b"], Layout(sheet="data")))
    with pytest.raises(InputError, match="--sheet: Data, Data Copy"):
        reader.read(path, ["b"], Layout())
    with pytest.raises(InputError, match=r"Row 4 .* '#DIV/0!'"):
        reader.read(path, ["b"], Layout(sheet="Data Copy")).numbers("b")


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.sav"])
def test_a_file_of_another_kind(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read(tmp_path, CLEAN, name)


def test_size_limits(tmp_path, monkeypatch):
    monkeypatch.setitem(reader.MEGABYTES, ".csv", 1e-5)
    with pytest.raises(InputError, match=r"over the limit .* parquet"):
        read(tmp_path, CLEAN)
    monkeypatch.setattr(formats, "MAX_CELLS", 2)
    with pytest.raises(InputError, match="more than 2 cells"):
        read(tmp_path, pd.DataFrame({"b": [1, 2, 3]}).to_parquet(), "table.parquet")
