"""Execute the Python of a chapter once, and keep the Markdown and figures for every format.

The result is the Markdown that Quarto would give, but through Quarto and Jupyter it would take
twice as long as the code itself. Our sources use little of what those offer: a cell shows its last
expression, which is a figure or Markdown.
"""

import ast
import gc
import json
import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import yaml
from joblib import Parallel, delayed

from montereport.errors import RenderError
from montereport.io.system import PACKAGE, SOURCES, available_cores
from montereport.present.markdown import join, text
from montereport.render import quarto
from montereport.render.cache import Cache, digest
from montereport.results import Results

MOST_WORKERS = 8
# The fields of a manifest that a report shows or is laid out by. `files` has the checksum of every
# table. The other fields say how the work was stored or how long it took, and a change to those
# alone renders nothing again.
SHOWN_FIELDS = {
    *("files", "name", "aim", "labels", "prose", "method_prose", "warnings", "imported"),
    *(
        "seed",
        "reps",
        "precision",
        "factors",
        "ranges",
        "methods",
        "variants",
        "scenarios",
        "shared",
    ),
    *(
        "setup",
        "stages",
        "protocol",
        "timeout",
        "batched",
        "declared_truth",
        "built_in",
        "as_declared",
    ),
    *("main", "measures", "outcomes", "structures", "exhibits", "exclusions", "shown", "refuted"),
    *("level", "null", "alpha", "better", "reference", "first_method", "baseline", "quantiles"),
    *("command", "code", "helpers", "montestudy", "libraries", "machine"),
}
_CODE = re.compile(
    r"^```\{python\}\n(?P<cell>.*?)^```$|`\{python\} (?P<inline>[^`]+)`", re.S | re.M
)


class BaseChapter:
    """A source in reports/, named by `template`, with the page and figures that it makes."""

    results: Results | None
    template: str
    cache: Cache

    @property
    def name(self) -> str:
        return self.template if self.results is None else self.results.name

    @property
    def is_of_book(self) -> bool:
        """Whether this is one of the book's own chapters, and not a report on any results."""
        return self.results is None or self.results.has_chapter

    @property
    def source(self) -> Path:
        return SOURCES / f"{self.template}.qmd"

    @property
    def module(self) -> str:
        """The name of the module in `montereport.chapters` that draws the figures."""
        return self.template.replace("-", "_")

    @property
    def page_file(self) -> Path:
        return self.cache.folder / self.name / f"{self.name}.md"

    @property
    def extras(self) -> Path:
        """The folder that has each figure's numbers and its layout for phones."""
        return self.page_file.with_name("extras")

    @cached_property
    def digest(self) -> str:
        """A digest of the results, the text and the code, less other chapters and the course."""
        code = [
            file
            for file in PACKAGE.rglob("*.py")
            if (file.parent.name != "chapters" or file.stem == self.module)
            and not file.is_relative_to(PACKAGE / "course")
        ]
        for suffix in ("js", "css", "html"):
            code += (PACKAGE / "present").rglob(f"*.{suffix}")
            code += (PACKAGE / "pages").rglob(f"*.{suffix}")
        shown = {} if self.results is None else _shown_fields(self.results)
        return digest([self.source, *code], json.dumps(shown))

    def page(self) -> str:
        """The executed chapter, as plain Markdown in which nothing runs."""
        return self.page_file.read_text(encoding="utf-8")

    def copy_figures(self, folder: Path) -> None:
        figures = self.page_file.with_name(f"{self.name}_files")
        if figures.exists():
            shutil.copytree(figures, folder / figures.name)


@dataclass(frozen=True)
class Chapter(BaseChapter):
    """A study's results, with the name of the source in reports/ that presents them."""

    results: Results
    template: str
    cache: Cache


@dataclass(frozen=True)
class Introduction(BaseChapter):
    """A chapter that has no study, and so no claims. Its figures are computed as it is executed."""

    template: str
    cache: Cache
    results: None = None


def execute(chapters: Iterable[BaseChapter]) -> None:
    """Execute the chapters that are out of date, in other processes if there are several."""
    calls = []
    for chapter in chapters:
        cache, page = chapter.cache, chapter.page_file
        if not cache.is_up_to_date(page, chapter.digest):
            folder = None if chapter.results is None else chapter.results.folder.absolute()
            build = partial(_execute, chapter.source, folder, page, chapter.extras)
            calls.append(delayed(cache.update)(page, chapter.digest, build))
    if calls:
        workers = min(available_cores(), len(calls), MOST_WORKERS)
        Parallel(workers, backend="loky", idle_worker_timeout=1)(calls)


def redraw(
    source: Path, results: Path | None, folder: Path, save: Callable[[str, Any], None]
) -> None:
    """Draw a chapter's numbered figures again, in `folder`, and `save` each with its label."""
    cells = [code["cell"] for code in _CODE.finditer(source.read_text(encoding="utf-8"))]
    namespace: dict[str, Any] = {}
    with _fresh_state(results, folder, folder):
        for cell in filter(None, cells):
            if label := re.search(r"^#\| label: (fig-\S+)", cell, re.M):
                save(label[1], _evaluate(cell, namespace))
            elif not isinstance(ast.parse(cell).body[0], ast.Expr):  # it does not only show a thing
                _evaluate(cell, namespace)


def _shown_fields(results: Results) -> dict[str, Any]:
    fields = {name: value for name, value in results.manifest.items() if name in SHOWN_FIELDS}
    fields["scenarios"] = [
        {name: value for name, value in scenario.items() if name != "keys"}  # of the stored work
        for scenario in fields["scenarios"]
    ]
    return fields


def _execute(source: Path, results: Path | None, page: Path, extras: Path) -> None:
    """Write the `page`, its figures in a folder beside it, and their `extras`."""
    shutil.rmtree(page.parent, ignore_errors=True)
    extras.mkdir(parents=True, exist_ok=True)
    namespace: dict[str, Any] = {}
    figures = Path(f"{page.stem}_files", "figures")

    def output(code: re.Match[str]) -> str:
        try:
            value = _evaluate(code["cell"] or code["inline"], namespace)
            if code["inline"]:
                return text(value)
            if value is None:
                return ""
            options = yaml.safe_load("\n".join(re.findall(r"^#\| (.*)", code["cell"], re.M)))
            return _cell_output(value, options or {}, figures, extras)
        except OSError:
            raise
        except Exception as error:
            line = code.string.count("\n", 0, code.start()) + 1
            cause = f"{type(error).__name__}: {error}"
            raise RenderError(f"{source.name}, line {line}, failed with {cause}") from error

    with _fresh_state(results, extras, page.parent):
        executed = _CODE.sub(output, source.read_text(encoding="utf-8"))
    quarto.write_source(page, executed)


def _evaluate(code: str, namespace: dict[str, Any]) -> Any:
    """Run some statements, and return the value of the last one if it is an expression."""
    statements = ast.parse(code).body
    last = statements.pop() if isinstance(statements[-1], ast.Expr) else None
    exec(compile(ast.Module(statements, []), "<cell>", "exec"), namespace)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), "<cell>", "eval"), namespace)
    return None


def _cell_output(value: Any, options: dict[str, str], figures: Path, extras: Path) -> str:
    """The Markdown that shows a cell's value. A figure is saved in the folder `figures`."""
    if options.get("output") == "asis":
        return f"\n{value}\n"
    label, attributes = options.get("label"), ".cell"
    if hasattr(value, "_repr_svg_"):
        path = figures / f"{label}.svg"
        figures.mkdir(parents=True, exist_ok=True)
        quarto.write_source(path, value._repr_svg_())
        if hasattr(value, "save_extras"):
            value.save_extras(numbers=extras / f"{label}.csv", narrow=extras / path.name)
        caption, alt = options.get("fig-cap", ""), _quoted(options["fig-alt"])
        value = f"![{caption}]({path.as_posix()}){{#{label} fig-alt={alt}}}"
    elif "tbl-cap" in options:
        attributes = f"#{label} .cell tbl-cap={_quoted(options['tbl-cap'])}"
    return join(f"::: {{{attributes}}}", f"::: {{.cell-output-display}}\n{value}\n:::\n:::\n")


def _quoted(words: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", words) + "'"


@contextmanager
def _fresh_state(results: Path | None, extras: Path, folder: Path) -> Iterator[None]:
    """Work in `folder` as a new process would. A caller's own plot style comes back afterwards."""
    import matplotlib  # slow to import, and not needed while everything is up to date

    os.environ["MONTESTUDY_RESULTS"] = str(results or "")  # which `sections.begin` reads
    os.environ["MONTESTUDY_EXTRAS"] = str(extras.absolute())  # which `Report` reads
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)  # figures hold so many objects that frequent collections are slow
    try:
        with chdir(folder), matplotlib.rc_context(), warnings.catch_warnings(action="ignore"):
            matplotlib.rcdefaults()
            yield
    finally:
        gc.set_threshold(*thresholds)
        del os.environ["MONTESTUDY_RESULTS"], os.environ["MONTESTUDY_EXTRAS"]
