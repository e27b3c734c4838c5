"""A label is shown as it was written, in any script, even if it looks like markup."""

import html
import re
import subprocess

import pandas as pd
import pytest
from matplotlib import pyplot

import montestudy
from montereport import RenderError
from montereport.present.plots.canvas import fit
from montereport.present.wording import as_latex, as_markdown
from montereport.render import quarto

EASTERN = ["最小二乘估计", "ブートストラップ法", "한국어"]
SIGNS = "+-=/*_#@$<>[](){}~^`'\"\\|:;.,!?%&"
MARKUP = [form.format(x) for x in SIGNS for form in ("{}", "{} a", "{}a", "a{}", "{0}{0} a")]
MARKUP += ["1. a", "12.", "1) a", "a. b", "(a) b", "/ a: b", "a...", "a---b", "a-?b", "a/*b*/"]
MARKUP += ["[x] a", "http://a.b", "a@b.c", "&amp;", ":smile:", "Table: a", *EASTERN]
PLACES = ["{}", "**{}**", "[{}]{{.where}}", "- {}", "| k |\n|---|\n| {} |", "k\n: {}", "k\\\n{}"]


@pytest.mark.slow
def test_no_label_is_markup_in_any_place_of_a_page(tmp_path, program):
    try:
        quarto.find()
    except RenderError:
        pytest.skip("Quarto is not installed")
    blocks = [f"QQ\n\n{place.format(as_markdown(x))}" for x in MARKUP for place in PLACES]
    quarto.write_source(tmp_path / "page.md", "\n\n".join(blocks))
    typst, web = (
        quarto.call(tmp_path, "pandoc", "page.md", "--wrap=none", "-t", format)
        for format in ("typst", "html")
    )
    lists = "#show list.item: it => [L #it.body]\n#show enum.item: it => [N #it.body]\n"
    quarto.write_source(tmp_path / "page.typ", lists + typst)
    quarto.call(tmp_path, "typst", "compile", "page.typ")
    pdf = [program("pdftotext"), "-raw", tmp_path / "page.pdf", "-"]
    for page in (
        subprocess.check_output(pdf, encoding="utf-8"),
        html.unescape(re.sub("<[^>]*>", "", web.replace("<li>", "L"))),
    ):
        shown = re.sub(r"[\s\u2060]", "", page).split("QQ")[1:]
        starts = ["", "", "", "L", "k", "k", "k"]
        assert shown == [start + x.replace(" ", "") for x in MARKUP for start in starts]
    embedded = [program("pdffonts"), tmp_path / "page.pdf"]
    assert "DroidSansFallback" in subprocess.check_output(embedded, encoding="utf-8")


def test_latex_joins_no_signs():
    assert as_latex("f'' a--b ,,") == "f'{}' a-{}-b ,{},"


@pytest.mark.filterwarnings("error:Glyph")  # matplotlib warns of each that it cannot draw
@pytest.mark.parametrize("kind", ["line", "lollipop", "heat", "nested_loop", "distribution", "own"])
def test_figures_have_every_glyph(kind, tmp_path, caplog):
    cells = pd.MultiIndex.from_product([EASTERN, [1, 2], ["甲", "乙"], range(3)])
    table = cells.to_frame(index=False, name=["method", "n", "群", "b"])
    results = montestudy.summarise(table, estimate="b", truth=0, by=["n", "群"])
    options = {"kind": kind, "labels": {"n": "样本量 $n^2$", "bias": "偏差"}}
    if kind == "heat":
        options |= {"col": "群"}
    if kind == "own":
        options |= {"kind": "line", "ax": pyplot.subplots(1, 2)[1]}
    figure = results.plot(**options)
    for suffix in ("png", "pdf"):
        figure.savefig(tmp_path / f"figure.{suffix}")
    pyplot.close(figure)
    assert not caplog.records  # which is where it complains of a glyph in a formula


def test_a_wide_character_takes_the_room_of_two():
    assert fit("最小二乘估计", 6, 2) == "最小二\n乘估计"
