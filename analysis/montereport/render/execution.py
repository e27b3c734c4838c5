"""Run the Python of one of our Quarto sources, and give the Markdown that Quarto would.

Through Quarto and Jupyter this would take twice as long as the code itself. Our sources use little
of what those offer: a cell shows its last expression, which is a figure or Markdown.
"""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import yaml

from montereport.errors import RenderError
from montereport.present.markdown import join, text

_CODE = re.compile(
    r"^```\{python\}\n(?P<cell>.*?)^```$|`\{python\} (?P<inline>[^`]+)`", re.S | re.M
)


def execute(source: Path, results: Path, page: Path) -> None:
    """Write the `page`, and its figures in a folder beside it."""
    names: dict[str, Any] = {}
    figures = Path(f"{page.stem}_files", "figures")

    def output(found: re.Match[str]) -> str:
        try:
            value = _run(found["cell"] or found["inline"], names)
            if found["inline"]:
                return text(value)
            options = yaml.safe_load("\n".join(re.findall(r"^#\| (.*)", found["cell"], re.M)))
            return "" if value is None else _shown(value, options or {}, figures)
        except OSError:
            raise
        except Exception as error:
            line = found.string.count("\n", 0, found.start()) + 1
            cause = f"{type(error).__name__}: {error}"
            raise RenderError(f"{source.name}, line {line}, failed with {cause}") from error

    with _surroundings(results, page.parent):
        executed = _CODE.sub(output, source.read_text(encoding="utf-8"))
    page.write_text(executed, encoding="utf-8")


def _run(code: str, names: dict[str, Any]) -> Any:
    statements = ast.parse(code).body
    last = statements.pop() if isinstance(statements[-1], ast.Expr) else None
    exec(compile(ast.Module(statements, []), "<cell>", "exec"), names)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), "<cell>", "eval"), names)
    return None


def _shown(value: Any, options: dict[str, str], figures: Path) -> str:
    if options.get("output") == "asis":
        return f"\n{value}\n"
    label, attributes = options.get("label"), ".cell"
    if hasattr(value, "_repr_svg_"):
        figures.mkdir(parents=True, exist_ok=True)
        (path := figures / f"{label}.svg").write_text(value._repr_svg_(), encoding="utf-8")
        caption, alt = options.get("fig-cap", ""), _quoted(options["fig-alt"])
        value = f"![{caption}]({path.as_posix()}){{#{label} fig-alt={alt}}}"
    elif "tbl-cap" in options:
        attributes = f"#{label} .cell tbl-cap={_quoted(options['tbl-cap'])}"
    return join(f"::: {{{attributes}}}", f"::: {{.cell-output-display}}\n{value}\n:::\n:::\n")


def _quoted(words: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", words) + "'"


@contextmanager
def _surroundings(results: Path, folder: Path) -> Iterator[None]:
    """Those of a new process. The caller's own, such as a notebook's style, come back after."""
    import matplotlib

    os.environ["MONTESTUDY_RESULTS"] = str(results.absolute())
    try:
        with chdir(folder), matplotlib.rc_context(), warnings.catch_warnings(action="ignore"):
            matplotlib.rcdefaults()
            yield
    finally:
        del os.environ["MONTESTUDY_RESULTS"]
