"""The report sources that release 0.1.0 handed out, which users have edited, still render."""

import ast
import html
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import montestudy
from release.support import HERE

HANDED_OUT = HERE / "handed_out"
# For each built-in chapter and for `compare`: its imports, and each distinct call of their names.
CHAPTERS = json.loads((HANDED_OUT / "chapters.json").read_bytes())
EDITS = """
```{python}
#| label: fig-coverage
#| fig-cap: "Coverage of the t interval."
from montereport import figures

figure = figures(results)["coverage"]
figure.axes[0].set_ylim(0.9, 1)
figure
```

The bias is `{python} results.at(method="mean", n=10, nu=5).measure("bias")`.
"""
# conda-forge's Quarto finds its tools through the variables that activation sets.
ACTIVATED = 'for file in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$file"; done; exec "$@"'


def render(quarto, source):
    """Run `quarto render` as in an activated environment, and return the page's content."""
    command = [quarto, "render", source.name, "--to", "html", "--no-execute-daemon"]
    environment = os.environ | {"QUARTO_PYTHON": sys.executable}
    if ((prefix := quarto.parent.parent) / "etc/conda/activate.d/quarto.sh").exists():
        environment["CONDA_PREFIX"] = str(prefix)
        command = ["bash", "-c", ACTIVATED, "bash", *command]
    done = subprocess.run(command, cwd=source.parent, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return content(source.with_suffix(".html"))


def content(path):
    page = path.read_text(encoding="utf-8")
    return page[page.index("<body") : page.rindex('<script id="quarto-html-after-body"')]


def visible(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>|\u2060|\u200b", "", markup)).split())


@pytest.fixture(scope="module")
def quarto():
    places = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if not (found := shutil.which(os.environ.get("QUARTO_PATH") or "quarto", path=places)):
        pytest.skip("Quarto is not installed")
    return Path(found).resolve()


@pytest.mark.slow
def test_an_edited_source_renders_and_is_kept(quarto, tmp_path):
    data, output = tmp_path / "data", tmp_path / "output"
    results = montestudy.run(HANDED_OUT / "location.py", reps=100, jobs=1, out=data, quiet=True)
    text = (HANDED_OUT / "location.qmd").read_text(encoding="utf-8")
    text = text.replace("report.figures()", 'report.figures("bias", "zip")') + EDITS
    output.mkdir()
    for name in ("location.qmd", "edited.qmd"):
        (output / name).write_text(text, encoding="utf-8")

    with ThreadPoolExecutor() as pool:
        edited = pool.submit(render, quarto, output / "edited.qmd")
        paths = montestudy.report("location", out=data, to=output)
    assert paths == [output / "location.html", output / "location.pdf"]
    assert paths[1].read_bytes().startswith(b"%PDF")
    assert (output / "location.qmd").read_text(encoding="utf-8") == text

    bias = results.at(method="mean", n=10, nu=5).measure("bias")
    shown = visible(edited.result())
    assert f"The bias is {bias}." in shown
    assert "Coverage of the t interval." in shown
    assert edited.result().count("<img") == 4  # the two named, the differences, and the user's
    for page in (shown, visible(content(paths[0]))):
        assert "Which estimate of the centre holds up under heavy tails?" in page
        assert "study run location.py --reps 100 --seed 1" in page
        assert "return rng.standard_t(nu, n)" in page
        assert str(bias) in page


def test_the_calls_of_the_unedited_source_still_fit():
    from montereport.automatic import Report

    calls = re.findall(r"^report\.(\w+)\(\)$", (HANDED_OUT / "location.qmd").read_text(), re.M)
    assert len(calls) == 10
    assert [name for name in calls if not accepts(getattr(Report, name, None), 1, [])] == []


def accepts(function, positional, keywords):
    try:
        inspect.signature(function).bind(*[None] * positional, **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


@pytest.mark.parametrize("name", CHAPTERS)
def test_the_calls_of_a_chapter_still_fit(name):
    scope, broken = {}, []
    exec("\n".join(CHAPTERS[name]["imports"]), scope)
    for text in CHAPTERS[name]["calls"]:
        call = ast.parse(text, mode="eval").body
        function = getattr(scope[call.func.value.id], call.func.attr, None)
        if not accepts(function, len(call.args), [keyword.arg for keyword in call.keywords]):
            broken.append(text)
    assert broken == []


def test_the_constants_that_the_compare_source_quotes(project):
    from montereport.chapters import compare as chapter

    results = montestudy.compare("cases.csv", target="kind", sizes=[30], reps=2, jobs=1, quiet=True)
    about = chapter.about(results)
    assert f"{about.share:.0%} {about.spread:g} {about.max_test:,}" == "5% 5 2,000"
