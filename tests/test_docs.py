"""The code in the guides and examples runs, and the reference leaves nothing out."""

import dataclasses
import inspect
import math
import re
from pathlib import Path

import nbclient
import nbformat
import pytest
import typer
from scipy.special import digamma

import montereport
import montestudy
from montestudy import cli, models
from montestudy.cli import starter

ROOT = Path(__file__).parent.parent


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(name):
    return re.findall(r"^```python\n(.*?)^```$", page(name), re.MULTILINE | re.DOTALL)


def run_blocks(name):
    names = {}
    for block in blocks(name):
        exec(block, names)
    return names


def example(name, tmp_path, **options):
    path = ROOT / "examples" / f"{name}.py"
    results = montestudy.run(path, out=tmp_path, jobs=1, quiet=True, **options)
    assert "error" not in set(results.failures.status)
    return results


def test_the_tutorial_runs_in_a_notebook(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, blocks("tutorial"))])
    nbclient.execute(notebook, cwd=tmp_path, kernel_name="python3")
    shown = [out.data for cell in notebook.cells for out in cell.outputs if "data" in out]
    ratio = next(data["text/plain"] for data in shown if "text/markdown" in data)
    value, mcse = map(float, ratio.split("±"))
    assert value == pytest.approx(2 / 3, abs=4 * mcse)
    assert sum("image/svg+xml" in data for data in shown) == 1
    results = montestudy.load("location", out=tmp_path / "data")
    assert list(results.verdicts.verdict) == ["supported"]
    assert "def trimmed" in results.manifest["code"]
    assert r"\textbf" in (tmp_path / "mse.tex").read_text(encoding="utf-8")


def test_the_guide_to_reports_writes_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    montestudy.run(starter.write("location"), reps=20, jobs=1, quiet=True)
    run_blocks("reports")
    written = {path.name for path in tmp_path.iterdir()}
    assert written >= {"coverage.pdf", "summary.csv", "contrasts.md", "mse.tex"}


def test_the_other_snippets_do_what_they_say(tmp_path):
    assert len(run_blocks("api")["joined"]) == 4
    own = run_blocks("measures")["study"]
    results = montestudy.run(own, out=tmp_path, jobs=1, quiet=True)
    assert results.at(method="median").measure("gain").value > 1
    exec(blocks("examples")[-1], names := {})
    assert {"lda", "tree"} <= set(names["study"].methods)


def test_the_bootstrap_t_covers_better_than_the_basic_interval(tmp_path):
    results = example("bootstrap_coverage", tmp_path, reps=200, set={"n": 15, "sigma": 1})
    best, basic = (results.at(method=m).measure("coverage") for m in ("bootstrap-t", "basic"))
    assert 0.75 < basic.value < best.value - 0.04


def test_only_the_svm_nears_the_bayes_loss_of_a_mixture(tmp_path):
    results = example("against_bayes", tmp_path, reps=5, set={"problem": "mixture", "n": 300})
    lda, qda, svm = (cell.mean("excess_risk").value for cell in results.cells())
    assert 0 < svm < 0.05 < 0.2 < min(lda, qda)


def test_a_tree_withstands_outliers(tmp_path):
    levels = {"kind": "wrong_side", "distance": 100}
    results = example("outliers_with_tree", tmp_path, reps=5, set=levels)
    risks = {cell["method"]: cell.mean("risk").value for cell in results.cells(eps=0.05)}
    assert risks["tree"] < 0.25 < min(risks["lda"], risks["logistic"])


def test_the_reference_has_every_name_argument_and_command():
    words = set(re.findall(r"\w+", " ".join(re.findall("`([^`\n]+)`", page("api")))))
    wanted = {*montestudy.__all__, *models.__all__, *montereport.__all__}
    wanted |= {field.name for field in dataclasses.fields(montestudy.Study)}
    wanted |= {*inspect.signature(montestudy.run).parameters}
    wanted |= {*typer.main.get_command(cli.app).commands}
    assert wanted - words == set()


@pytest.mark.parametrize("name", sorted(page.stem for page in ROOT.glob("docs/*.md")))
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page(name)):
        if file.startswith("https://"):
            continue
        target = ROOT / "docs" / (file or f"{name}.md")
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.filterwarnings("ignore")
def test_the_examples_give_their_tables_and_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("survival", "selection", "two_sample_tests"):
        example(name, tmp_path / "data", reps=10)
    for block in (*blocks("examples")[:3], "\n".join(blocks("tables-and-figures"))):
        exec(block, {"montestudy": montestudy})
    assert max(len(block.splitlines()) for block in blocks("examples")[:3]) == 3
    made = {"survival.tex", "survival.pdf", "lasso.docx", "lasso.pdf", "tests.tex", "tests.pdf"}
    assert {path.name for path in tmp_path.iterdir()} >= made | {"selection.tex"}


@pytest.mark.filterwarnings("ignore")
def test_the_guides_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert run_blocks("comparing-methods")["cell"].measure("share_best", "test_error").value > 0.25
    assert (
        run_blocks("hypothesis-tests")["results"].at(n=50, effect=0.5).measure("power").lower > 0.65
    )
    bias = run_blocks("precision")["summary"].query("measure == 'bias'").iloc[0]
    assert bias.value == pytest.approx(digamma(15) - math.log(15), abs=4 * bias.mcse)
    assert bias.precision_gain > 15
    names = run_blocks("failures")
    kept, mended = (
        results.at(n=25, method="logistic").measure("model_se").value
        for results in (names["results"].keep_all(), names["mended"])
    )
    assert mended < 2 < 100 < kept
