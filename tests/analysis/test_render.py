"""A chapter through Quarto. CI renders the whole book."""

import json
import re
import subprocess
import sys

import pytest

import montereport
import montestudy
from engine_helpers import write
from montereport.errors import RenderError
from montereport.render import quarto, template_for
from montestudy import InputError, RunError


def has_quarto():
    try:
        return bool(quarto.find())
    except RenderError:
        return False


@pytest.fixture
def out(tmp_path):
    montestudy.run("variance-bias", reps=3, seed=5, out=tmp_path / "data", jobs=1, quiet=True)
    return tmp_path / "data"


@pytest.mark.skipif(not has_quarto(), reason="needs Quarto")
@pytest.mark.slow
def test_a_chapter_renders_offline_and_only_when_something_changed(out, tmp_path, monkeypatch):
    def report():
        return montestudy.report("variance-bias", out=out, to=tmp_path / "output")

    for name in ("python3", "another"):  # as `ipykernel install --user` leaves them
        kernel = {"argv": ["false"], "language": "python", "display_name": name}
        write(tmp_path / "jupyter" / "kernels" / name / "kernel.json", json.dumps(kernel))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    html, pdf = report()
    page = html.read_text(encoding="utf-8")
    assert pdf.read_bytes().startswith(b"%PDF")
    assert page.count("<img") == len(re.findall(r'<img[^>]* alt="[^"]{20}', page)) == 6
    assert page.count("<summary>") == 5  # four solutions, and the source
    assert not re.search(r'<(script|link|img)[^>]*(src|href)="(https?:)?//', page)
    assert "--seed 5" in re.sub("<[^>]*>", "", page)

    def refuse(*arguments, **options):
        raise RenderError("Quarto was started")

    monkeypatch.setattr(quarto, "render", refuse)
    assert report() == [html, pdf]
    montestudy.run("variance-bias", reps=4, seed=5, out=out, jobs=1, quiet=True)
    with pytest.raises(RunError, match="Quarto was started"):
        report()
    assert html.read_text(encoding="utf-8") == page


def test_results_of_an_earlier_edition_get_the_automatic_report(out):
    assert template_for(montestudy.load("variance-bias", out=out)) == "variance-bias"
    path = out / "variance-bias" / "manifest.json"
    manifest = json.loads(path.read_bytes())
    del manifest["edition"]
    path.write_text(json.dumps(manifest))
    assert template_for(montereport.load("variance-bias", out=out)) == "automatic"


def test_a_missing_quarto_is_named(out, tmp_path, monkeypatch):
    monkeypatch.setenv("QUARTO_PATH", str(tmp_path / "absent"))
    with pytest.raises(RunError, match="Quarto was not found"):
        montestudy.report("variance-bias", out=out, to=tmp_path / "output")


def test_an_old_quarto_is_named(tmp_path, monkeypatch):
    (old := write(tmp_path / "quarto", "#!/bin/sh\necho 1.8.27")).chmod(0o755)
    monkeypatch.setenv("QUARTO_PATH", str(old))
    with pytest.raises(RenderError, match=r"needs Quarto 1\.9 or later.*is 1\.8\.27"):
        quarto.require_recent(tmp_path)


def test_the_book_names_the_results_that_it_lacks(out, tmp_path):
    with pytest.raises(InputError, match="no results of 'mean-variance'"):
        montestudy.report(out=out, to=tmp_path / "output")


def test_a_chapter_draws_from_the_tables_alone(out):
    script = (
        "import sys, montereport; from montereport.chapters import variance_bias as chapter;"
        f"chapter.divisors(montereport.load('variance-bias', {str(out)!r}));"
        "print('montestudy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
