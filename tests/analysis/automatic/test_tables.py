"""`Results.table`, and its formats as other programs read them."""

import re
import subprocess

import docx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import montestudy
from montereport import ResultsError, export
from montereport.present.tables.layout import Rounding
from montestudy.cli import templates


def texts(table):
    return [[entry.text for entry in row] for row in table.layout.entries]


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"rows": ["n"], "columns": "method"},
        {"rows": ["method", "weight"], "columns": ["n", "measure"]},
        {"rows": "measure"},
        {"columns": ["weight", "sd"]},
    ],
)
def test_every_value_appears_once_in_any_layout(shaped, layout):
    results = shaped("tuned")
    entries = results.table(["bias", "mse"], **layout).layout.entries
    shown = [(entry.value, entry.mcse) for row in entries for entry in row if entry.text]
    rows = results.summary.query("measure in ['bias', 'mse']")
    assert sorted(shown) == sorted(zip(rows.value, rows.mcse, strict=True))


def test_values_stand_under_their_headings(shaped):
    results = shaped("tuned").where(sd=3)
    table = results.table(
        ["bias", "coverage"], rows=["method", "weight"], columns=["n", "measure"], percent=True
    )
    frame = table.to_frame().set_index(["Method", "weight"])
    cell = results.at(n=20, method="shrunk", weight=0.5)
    assert frame.loc["shrunk", "0.5"]["Size n = 20, Bias"] == cell.measure("bias").value
    assert frame.iloc[1]["Size n = 20, Coverage (%) MCSE"] == 100 * cell.measure("coverage").mcse
    assert "All values are for σ² = 3. Each scenario has 400 replicates." in repr(table)


def test_the_three_places_for_an_mcse(shaped):
    results = shaped("tuned").where(n=5, sd=1, weight=0.5)
    rows = results.summary.query("measure == 'bias'").set_index("method").loc[results.methods]
    value, mcse = f"{rows.value.iloc[0]:.3f}".replace("-", "−"), f"{rows.mcse.iloc[0]:.3f}"
    for style, expected in {
        "parens": f"{value} ({mcse})",
        "pm": f"{value} ± {mcse}",
        "footnote": value,
    }.items():
        assert texts(table := results.table("bias", mcse=style))[0][0] == expected
    assert f"at most {np.ceil(1000 * rows.mcse.max()) / 1000:.3f}." in repr(table)
    assert re.fullmatch(r"−0\.\d \(<0\.1\)", texts(results.table("bias", digits=1))[0][0])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(-99, 99), st.floats(0.001, 9)), min_size=1), st.integers(-9, 1))
def test_rounding_is_even_and_costs_less_than_the_usual_mcse(pairs, power):
    values, mcses = np.array(pairs).T * 10.0**power
    rounding = Rounding.following(values, mcses)
    shown = [rounding.value(value).replace("−", "-") for value in values]
    assert np.abs(np.array(shown, float) - values).max() <= np.median(mcses) / 2
    assert len({len(text.partition(".")[2]) for text in shown}) == 1
    assert all(float(rounding.error(mcse).lstrip("<").replace("−", "-")) > 0 for mcse in mcses)


def test_the_best_and_its_ties_are_marked():
    x, noise = np.random.default_rng(1).normal(size=(2, 300))
    columns = {"first": x + 0.1 * noise, "twin": x - 0.1 * noise, "worse": 1.1 * x}
    table = (
        pd.DataFrame(columns)
        .reset_index(names="rep")
        .melt("rep", var_name="method", value_name="b")
    )
    results = montestudy.summarise(table, estimate="b", truth=0)
    marked = results.table("mse", best=True).to_frame().filter(like="best").iloc[0]
    assert marked.to_dict() == {"first best": True, "twin best": True, "worse best": False}
    with pytest.raises(ResultsError, match="which way is better"):
        results.table("mean", best=True)


def test_differences_are_the_paired_ones(shaped):
    results = shaped("curves")
    for versus, query in (
        ("shrink 0", "versus_scenario.isna()"),
        ({"sd": 1}, "versus_scenario.notna()"),
    ):
        entries = results.table("mse", versus=versus).layout.entries
        rows = results.contrasts.query(f"measure == 'mse' and {query}")
        assert sorted(entry.mcse for row in entries for entry in row) == pytest.approx(
            sorted(rows.mcse)
        )


def test_what_needs_saying_is_marked(shaped):
    assert "so this is a type I error" in repr(shaped("effects").table("power"))
    assert "The table shows the type I error." in repr(shaped("single").table("power"))
    assert "have no value or were left out" in repr(shaped("part-failed").table("bias"))
    assert "the rule 'estimate > 0.5', it is left out" in repr(
        shaped("single").exclude("estimate > 0.5").table()
    )


def test_a_vector_gives_its_elements_and_the_default_is_the_main_one(shaped):
    results = shaped("vector")
    assert len(results.table("bias", outcome="beta").layout.headings) == 3
    assert results.table("mse").layout.entries[0][0].value == results.at().mse("beta_1").value


def test_a_wild_method_is_not_bold_and_keeps_its_own_digits():
    x = np.random.default_rng(1).normal(size=300)
    columns = {"best": x, "beaten": 1.2 * x, "wild": np.where(np.arange(300) == 0, 900, x)}
    table = (
        pd.DataFrame(columns)
        .reset_index(names="rep")
        .melt("rep", var_name="method", value_name="b")
    )
    marked = montestudy.summarise(table, estimate="b", truth=0).table("mse", best=True)
    entries = dict(zip(marked.layout.headings, marked.layout.entries[0], strict=True))
    assert [name for (name,), entry in entries.items() if entry.is_best] == ["best"]
    assert re.fullmatch(r"27\d\d \(2700\)", entries["wild",].text)
    assert "too uncertain to be called worse" in repr(marked)


def test_a_test_that_rejects_too_often_is_not_the_most_powerful(tmp_path):
    def test(x, scale):
        return {"p_value": 2 * special.ndtr(-scale * abs(x))}

    study = montestudy.Study(
        name="sized",
        scenarios=montestudy.grid(effect=[0, 2]),
        draw=lambda rng, effect: rng.normal(effect),
        methods={"z": montestudy.vary(test, scale=[1, 1.5])},
        truth=lambda effect: effect,
    )
    results = montestudy.run(study, out=tmp_path, jobs=1, quiet=True)
    table = results.where(effect=2).table("power", best=True)
    assert [entry.is_best for entry in table.layout.entries[0]] == [True, False]
    assert "rejects too often" in repr(table)


def test_a_wider_page_needs_no_split(shaped, tmp_path):
    table = shaped("tuned").table(["bias", "mse"], columns=["measure", "method"])
    narrow, wide = (table.save(tmp_path / "t.tex", width=x).read_text("utf-8") for x in (4, 12))
    assert narrow.count("toprule") > wide.count("toprule") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"measures": "bais"}, "Did you mean 'bias'"),
        ({"rows": "m"}, "'m' is not a factor"),
        ({"rows": "n", "columns": "n"}, "named twice"),
        ({"mcse": "brackets"}, "mcse must be"),
        ({"measures": "coverage", "outcome": "se"}, "'se' has no coverage"),
        ({"versus": "plane"}, "Did you mean 'plain'"),
    ],
)
def test_a_mistake_is_named(shaped, arguments, message):
    with pytest.raises(ResultsError, match=message):
        shaped("tuned").table(**arguments)


def test_word_has_the_same_cells(shaped, tmp_path):
    table = shaped("tuned").table("mse", rows=["n", "method"], columns=["measure", "sd"], best=True)
    (word,) = docx.Document(table.save(tmp_path / "t.docx")).tables
    assert [cell.text for cell in word.rows[1].cells] == ["Size n", "Method", "σ² = 1", "σ² = 3"]
    assert [[cell.text for cell in row.cells[2:]] for row in word.rows[2:]] == texts(table)
    bold = [[cell.paragraphs[0].runs[0].bold for cell in row.cells[2:]] for row in word.rows[2:]]
    assert bold == [[entry.is_best for entry in row] for row in table.layout.entries]


def test_text_stays_text(shaped, hostile, tmp_path):
    table = shaped("hostile").table("bias", rows=["method"], labels={"n": "=1+1"})
    page = table.save(tmp_path / "t.html").read_text(encoding="utf-8")
    assert "<b>bold" not in page and "&lt;b&gt;bold" in page
    assert "$x^$" not in table.save(tmp_path / "t.md").read_text(encoding="utf-8")
    assert "'=1+1" in shaped("hostile").table(labels={"n": "=1+1"}).save(
        tmp_path / "t.csv"
    ).read_text("utf-8")


def test_results_show_themselves_in_a_notebook(any_results):
    assert ("<table" in any_results._repr_html_()) == (any_results.name != "nested")


@pytest.mark.slow
def test_pdflatex_compiles_every_export_within_the_page(shaped, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tuned, every = shaped("tuned"), ["bias", "empirical_se", "model_se", "coverage", "mse"]
    tables = {
        "short": tuned.where(n=5).table("mse", best=True, caption=r"For σ, α² and $\hat\beta$"),
        "wide": tuned.table(every, columns=["measure", "method"], best=True, percent=True),
        "long": shaped("nested").table(every[:2], caption="Many rows"),
        "bare": shaped("nested").table(
            "power", mcse="footnote", rows=["n", "sd", "law", "rho", "method"]
        ),
        "hostile": shaped("hostile").table("bias", rows="method", columns="n"),
    }
    for name, table in tables.items():
        table.save(f"{name}.tex")
    export(
        montestudy.run(templates.write_starter("located"), reps=50, jobs=1, quiet=True),
        "starter.tex",
    )
    export(pd.DataFrame({"σ": ["θ̂₁ ≥ é"], "value": [0.5], "mcse": [0.1]}), "frame.tex")

    def compiled(packages, names):
        body = "\n".join(rf"\input{{{name}}}\par" for name in names)
        start = rf"\documentclass{{article}}{packages}\begin{{document}}"
        (tmp_path / "paper.tex").write_text(rf"{start}{body}\end{{document}}")
        command = [
            program("pdflatex"),
            "-interaction=nonstopmode",
            "-no-shell-escape",
            "-draftmode",
            "paper",
        ]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    packages = r"\usepackage{booktabs,longtable}"
    assert "Overfull" not in compiled(packages, ["short", "wide", "long", "bare"])
    assert "Overfull" not in compiled("", ["starter", "frame"])
    compiled(packages, ["hostile"])
    assert r"\endhead" in (tmp_path / "long.tex").read_text(encoding="utf-8")
    assert r"$\sigma^2$" in (tmp_path / "wide.tex").read_text(encoding="utf-8")
