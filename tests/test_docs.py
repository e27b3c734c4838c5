"""The manual's examples run and print what the pages show, and the reference is complete.

A page's `python` blocks run in order, in an empty folder. What one prints stands in the `output`
block after it. In a `console` block, each `$ study ...` line is run and followed by what it prints.
A `bash` block is not run. After a change to what is printed or drawn, `python tests/test_docs.py
[PAGE]...` writes the new outputs and pictures into the pages. Then check the prose around them.
"""

import contextlib
import doctest
import importlib.util
import inspect
import io
import math
import os
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path

import nbclient
import nbformat
import pytest
from scipy.special import digamma

import montereport
import montestudy
from montestudy import catalog, cli, models

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
EXAMPLE = re.compile(
    r"^```python\n(?P<python>.*?)^```\n(?:\n```output\n.*?^```\n)?|^```console\n(?P<console>.*?)^```\n",
    re.MULTILINE | re.DOTALL,
)
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

spec = importlib.util.spec_from_file_location("make_reference", DOCS / "make_reference.py")
reference = importlib.util.module_from_spec(spec)
spec.loader.exec_module(reference)
ENTRIES = [entry for topic in reference.topics().values() for entry in topic.entries]


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


def blocks(name):
    return [match["python"] for match in EXAMPLE.finditer(page(name)) if match["python"]]


def printed(function, *arguments, **options):
    """What a call prints, with long lines wrapped to fit a page."""
    with contextlib.redirect_stdout(io.StringIO()) as stream:
        function(*arguments, **options)
    lines = [line.rstrip() for line in stream.getvalue().rstrip().splitlines()]
    return "".join(f"{textwrap.fill(line, 100, break_on_hyphens=False)}\n" for line in lines)


def run_command(line):
    program, *arguments = shlex.split(line.removeprefix("$ "))
    output = printed(cli.app, arguments, prog_name=program, standalone_mode=False)
    only_sets_up = arguments[0] in ("new", "run")  # so the page leaves out what it prints
    return f"{line}\n" if only_sets_up else f"{line}\n{output}"


def run_page(name):
    """Run a page's examples. Returns the page with their actual outputs, and their variables."""
    variables = {}

    def run(match):
        if match["console"]:
            lines = re.findall(r"^\$ .*", match["console"], re.MULTILINE)
            return f"```console\n{''.join(map(run_command, lines))}```\n"
        code = f"```python\n{match['python']}```\n"
        output = printed(exec, match["python"], variables)
        return f"{code}\n```output\n{output}```\n" if output else code

    with warnings.catch_warnings(action="ignore"):
        return EXAMPLE.sub(run, page(name)), variables


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # so that a run starts no workers
    # `study new location` is refused while another test's location.py can be imported.
    monkeypatch.delitem(sys.modules, "location", raising=False)
    monkeypatch.setattr(sys, "path", [p for p in sys.path if not Path(p, "location.py").exists()])


@pytest.fixture
def guide(in_empty_folder):
    """Run a page, check that it shows what it prints, and return its variables."""

    def check(name):
        text, variables = run_page(name)
        assert text == page(name), f"To update the page: python tests/test_docs.py {name}"
        return variables

    return check


def files():
    return {path.name for path in Path().iterdir()}


# The guides


@pytest.mark.parametrize(
    "name",
    [
        "../README",
        "bayesian",
        "comparing-classifiers",
        "external-results",
        "models",
        "planning",
        "reading-files",
        "results",
        "setup",
        "testing",
        "tutorial",
        "verdicts",
    ],
)
def test_a_guide_shows_what_it_prints(name, guide):
    guide(name)


def test_the_tutorial_runs_in_a_notebook(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, blocks("tutorial"))])
    nbclient.execute(notebook, cwd=tmp_path, kernel_name="python3")
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    text = "".join(output.text for output in outputs if output.get("name") == "stdout")
    value, mcse = map(float, re.search(r"^(\S+) ± (\S+)$", text, re.MULTILINE).groups())
    assert value == pytest.approx(2 / 3, abs=4 * mcse)
    assert sum("image/svg+xml" in output.get("data", ()) for output in outputs) == 1
    results = montestudy.load("location", out=tmp_path / "data")
    assert list(results.verdicts.verdict) == ["supported"]
    assert "def trimmed" in results.manifest["code"]
    assert r"\textbf" in (tmp_path / "mse.tex").read_text(encoding="utf-8")


def test_the_guide_to_declaring(guide):
    (warning,) = guide("declaring")["results"].manifest["warnings"]
    assert "'coverage'" in warning


def test_the_guide_to_comparing_methods(guide):
    assert guide("comparing-methods")["cell"].measure("share_best", "test_error").value > 0.25


def test_the_guide_to_hypothesis_tests(guide):
    assert guide("hypothesis-tests")["results"].at(n=50, effect=0.5).measure("power").lower > 0.65


def test_the_guide_to_spaces(guide):
    variables = guide("spaces")
    assert variables["found"].value[0] == pytest.approx(0.6, abs=0.02)
    assert variables["shares"].term[0] == "rho"


def test_the_guide_to_precision(guide):
    bias = guide("precision")["bias"].query("n == 15").iloc[0]
    assert bias.value == pytest.approx(digamma(15) - math.log(15), abs=4 * bias.mcse)
    assert bias.precision_gain > 15


def test_the_guide_to_failures(guide):
    variables = guide("failures")
    kept, replaced = (
        results.at(n=25, method="logistic").measure("model_se").value
        for results in (variables["results"].keep_all(), variables["replaced"])
    )
    assert replaced < 2 < 100 < kept


def test_the_guide_to_measures(guide):
    assert guide("measures")["results"].at(method="median").measure("gain").value > 1


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("reports", {"coverage.pdf"}),
        ("sharing", {"location.zip"}),
        ("tables-and-figures", {"location.tex", "empirical-se.png", "summary.csv", "contrasts.md"}),
    ],
)
def test_a_guide_writes_its_files(name, written, guide):
    guide(name)
    assert files() >= written


def anchors(path):
    """The anchors of a page's headings, as GitHub makes them."""
    text = re.sub(r"^```.*?^```+$", "", path.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    names = set()
    for heading in re.findall("^#+ (.*)", text, re.MULTILINE):
        name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        names.add(f"{name}-1" if name in names else name)
    return names


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
        if file.startswith("https://"):
            continue
        target = path.parent / file if file else path
        assert target.exists()
        assert not anchor or anchor in anchors(target)


# The worked examples


def example(name, out, **options):
    results = montestudy.run(
        ROOT / "examples" / f"{name}.py", out=out, jobs=1, quiet=True, **options
    )
    assert "error" not in set(results.failures.status)
    return results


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


def test_a_built_in_study_takes_another_method():
    exec(blocks("examples")[-1], variables := {})
    assert {"lda", "tree"} <= set(variables["study"].methods)


@pytest.mark.filterwarnings("ignore")
def test_the_examples_give_their_tables_and_figures(in_empty_folder):
    for name in ("survival", "selection", "two_sample_tests"):
        example(name, "data", reps=10)
    for block in blocks("examples")[:3]:
        exec(block, {"montestudy": montestudy})
    assert max(len(block.splitlines()) for block in blocks("examples")[:3]) == 3
    made = {"survival.tex", "survival.pdf", "lasso.docx", "lasso.pdf", "tests.tex", "tests.pdf"}
    assert files() >= made


# The reference


def test_the_reference_is_current():
    committed = [DOCS / "api.md", DOCS / "commands.md", *DOCS.glob("api/*.md")]
    texts = {path: path.read_text(encoding="utf-8") for path in committed}
    assert texts == reference.pages(), "To update the reference: make docs"


@pytest.mark.parametrize("module", [montestudy, montereport, models, catalog])
def test_the_reference_has_every_public_name(module):
    listed = [catalog, *(entry.value for entry in ENTRIES)]
    assert [name for name in module.__all__ if getattr(module, name) not in listed] == []


def undocumented_arguments(value):
    described = reference.sections(value)
    text = described.get("Parameters", "")
    if inspect.isclass(value) and issubclass(value, tuple):  # its arguments are its attributes
        text += "\n" + described.get("Attributes", "")
    arguments = {parameter.name for parameter in reference.parameters(value)}
    return arguments - reference.names_in(reference.items(text))


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_public_name_documents_its_arguments_and_members(entry):
    methods = entry.methods()
    callables = {entry.name: entry.value} if reference.is_called_by_users(entry) else {}
    for name, value in (callables | methods).items():
        assert reference.sections(value)[""], f"{name} has no docstring"
        assert not undocumented_arguments(value), name
    assert set(entry.members) - set(methods) <= reference.names_in(entry.attributes())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_public_name_has_an_example_that_passes(entry, in_empty_folder):
    """The example of a class may serve its methods, and that of a function the class it returns."""
    if entry.is_importable:
        assert ">>>" in reference.sections(entry.value).get("Examples", "")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for name, value in {entry.heading: entry.value, **entry.methods()}.items():
        test = doctest.DocTestParser().get_doctest(inspect.getdoc(value), {}, name, None, None)
        with contextlib.chdir(tempfile.mkdtemp(dir=Path.cwd())):
            assert runner.run(test).failed == 0


def refresh(name):
    """Write the actual outputs of a page's examples into it, and copy its pictures."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text, _ = run_page(name)
        for picture in re.findall(r"\]\(images/(.*?)\)", text):
            shutil.copy(picture, DOCS / "images")
    (DOCS / f"{name}.md").write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    guides = [
        path.stem for path in DOCS.glob("*.md") if re.search("```(output|console)", page(path.stem))
    ]
    for name in sys.argv[1:] or ["../README", *guides]:
        refresh(name)
