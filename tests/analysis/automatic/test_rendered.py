"""Quarto really runs here, on a study whose every name looks like markup or code."""

import html
import json
import re
import shutil
import subprocess
import zipfile

import pytest

import montereport
from browser_helpers import Page
from montereport import render
from montereport.render import quarto


def visible(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>|\u2060|\u200b", "", markup)).split())


def body(path):
    page = path.read_text(encoding="utf-8")
    return page[page.index("<body") : page.rindex('<script id="quarto-html-after-body"')]


@pytest.fixture
def results(shaped, hostile, tmp_path):
    folder = shutil.copytree(shaped("hostile").folder, tmp_path / "data" / "hostile")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"code": hostile[1]}))
    return montereport.load("hostile", folder.parent)


@pytest.mark.slow
def test_text_stays_text_and_the_source_renders_alone(results, hostile, tmp_path):
    try:
        quarto.find()
    except montereport.RenderError:
        pytest.skip("Quarto is not installed")
    labels, source = hostile
    page, pdf, word = render.report(results, ["html", "pdf", "docx"], tmp_path / "output")
    assert "<title>hostile</title>" in page.read_text(encoding="utf-8")
    assert 'href="hostile-explore.html"' in body(page)
    assert page.with_name("hostile-explore.html").exists()
    with zipfile.ZipFile(word) as archive:
        media = [name[-4:] for name in archive.namelist() if "media/" in name]
    assert media == [".png"] * 9
    alone = tmp_path / "output" / "edited.qmd"
    edited = page.with_suffix(".qmd").read_text(encoding="utf-8")
    alone.write_text(edited.replace("report.figures()", 'report.figures("bias")'), "utf-8")
    quarto.render(alone.parent, alone.name, "--to", "html", "--no-execute-daemon")

    for path, figures in ((page, 9), (alone.with_suffix(".html"), 2)):
        shown = body(path)
        assert shown.count('src="data:image/svg') == figures
        assert not re.search(r'<b>|<script|<math|href="y"|callout-note[ "]', shown)
        for words in (*labels, source):
            assert " ".join(words.split()) in visible(shown)
    assert not list(tmp_path.rglob("executed"))
    assert pdf.read_bytes().startswith(b"%PDF")
    if shutil.which("pdftotext"):
        printed = subprocess.check_output(["pdftotext", "-raw", pdf, "-"], encoding="utf-8")
        for words in (*labels, *source.splitlines()):
            assert "".join(words.split()) in re.sub(r"[\s\u2060\u200b]", "", printed)


@pytest.fixture(scope="module")
def web_page(shaped, tmp_path_factory):
    return render.report(shaped("curves"), ["html"], tmp_path_factory.mktemp("report"))[0]


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 640])
def test_a_report_fits_a_narrow_screen(browser, web_page, width):
    page = Page(browser, web_page, width)
    assert page.cut_off() == []
    for row in page.all("#appendix-all-measures table.stacked:has(.repeated) tbody tr")[:6]:
        assert re.match(r"n\s+(5|20|100)\s+sd\s+[13]\s+Method\s+shrink", row.text)
    scales = page.run("return [...document.images].map((x) => x.width / x.naturalWidth)")
    assert min(scales) > 0.85  # of lettering that is about 11 pixels high
    page.press("Contents")
    page.all(".page-contents a[href='#failures']")[0].click()
    assert page.address.endswith("#failures")
