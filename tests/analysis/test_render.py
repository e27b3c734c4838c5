"""A chapter through Quarto. CI renders the whole book."""

import json
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.colors import to_hex

import montereport
import montestudy
from engine_helpers import write
from montereport.errors import RenderError
from montereport.io.manifest import Manifest
from montereport.io.system import PACKAGE
from montereport.pages import style
from montereport.render import quarto, template_for
from montereport.render.cache import Cache, open_cache
from montereport.render.chapters import SHOWN_FIELDS, Chapter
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
    assert page.count("<summary>") == 7  # six solutions, and the source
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


def test_an_output_is_built_again_after_a_change_a_loss_or_a_failed_build(tmp_path):
    output, builds = tmp_path / "report.html", []

    def build():
        builds.append(write(output, "whole"))

    def fail():
        write(output, "half")
        raise RenderError

    with open_cache(tmp_path) as cache:
        for inputs, count in (("a", 1), ("a", 1), ("b", 2)):
            cache.update(output, inputs, build)
            assert len(builds) == count
        with pytest.raises(RenderError):
            cache.update(output, "c", fail)
        assert not cache.is_up_to_date(output, "b")
        cache.update(output, "b", build)
        output.unlink()
        assert not cache.is_up_to_date(output, "b")


def test_a_chapter_depends_on_its_tables_and_on_what_it_shows_of_the_manifest(out, tmp_path):
    path = out / "variance-bias" / "manifest.json"
    manifest = json.loads(path.read_bytes())

    def digest(**changes):
        path.write_text(json.dumps(manifest | changes), encoding="utf-8")
        results = montereport.load("variance-bias", out=out)
        return Chapter(results, "variance-bias", Cache(tmp_path)).digest

    assert digest(timing={}, folder="elsewhere") == digest()
    assert digest(seed=6) != digest()
    assert digest(files=manifest["files"] | {"summary.parquet": "0"}) != digest()


def test_every_field_of_the_manifest_that_a_report_reads_is_in_its_digest():
    folders = ("automatic", "chapters", "pages", "present")
    files = [file for folder in folders for file in (PACKAGE / folder).rglob("*.py")]
    code = "".join(file.read_text(encoding="utf-8") for file in files)
    read = set(re.findall(r"(?:record|manifest)\.(\w+)", code))
    assert read.intersection(Manifest.__struct_fields__) - SHOWN_FIELDS == set()


@pytest.mark.parametrize("count", [3, 25])  # beyond 20 levels, `Results.plot` draws bands
def test_the_book_saves_the_numbers_that_a_public_plot_draws(count, tmp_path):
    sizes, methods = list(range(2, 2 + count)), ["mle", "unbiased", "min_mse"]
    design = {"law": "normal", "sigma": 1, "n": sizes}
    results = montestudy.run("variance-bias", reps=5, set=design, out=tmp_path, jobs=1, quiet=True)
    figure, ax = style.panels()
    style.plot(ax, results, "estimate", measure="mse", theory={})
    handles, labels = ax.get_legend_handles_labels()
    assert labels == [style.label(method) for method in methods]
    assert set(figure.numbers().kind) == {"simulated", "line"}
    series = figure.numbers().groupby("name", sort=False)
    assert "MLE, divisor n" in series.groups
    for method, handle, (_, saved) in zip(methods, handles, series, strict=True):
        drawn = handle[0] if isinstance(handle, tuple) else handle
        cells = [results.at(method=method, n=n) for n in sizes]
        expected = np.array([(cell["n"], cell.mse().value, cell.mse().mcse) for cell in cells])
        points = saved.query("kind == 'simulated'")[["x", "y", "mcse"]].to_numpy()
        assert points == pytest.approx(expected)
        assert np.asarray(drawn.get_ydata(), float) == pytest.approx(expected[:, 1])
        assert to_hex(drawn.get_color()) == to_hex(style.colour(method))
        exact = [cell.theory("mse") for cell in cells]
        assert saved.query("kind == 'line'").y.tolist() == pytest.approx(exact)


@pytest.mark.parametrize("place", ["Library/bin/quarto.cmd", "Scripts/quarto.exe"])
def test_quarto_is_found_in_the_layout_of_a_windows_environment(place, tmp_path, monkeypatch):
    (program := write(tmp_path / place, "")).chmod(0o755)
    monkeypatch.delenv("QUARTO_PATH", raising=False)
    system = SimpleNamespace(platform="win32", executable=str(tmp_path / "python.exe"))
    monkeypatch.setattr(quarto, "sys", system)
    assert quarto.find() == program.resolve()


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
