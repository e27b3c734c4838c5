"""The built-in studies. Each uses only the public API and the models.

A study is declared in NAME.py or, if it is large, in NAME/design.py, with `_` for each `-` of its
name. That file assigns `study`, and the literals `CHAPTER` (its place in the book) and `TITLE`.
Beside design.py lie claims.py, and numerics.py with what both of them need.
"""

import ast
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from montestudy.errors import unknown

if TYPE_CHECKING:
    from montestudy import Study

__all__ = ["get"]

_FOLDER = Path(__file__).parent


def get(name: str) -> "Study":
    """A built-in study, to run as it is or to change.

    Parameters
    ----------
    name : str
        One of the names that `study list` prints, such as `"mean-variance"` or `"outliers"`.

    Returns
    -------
    Study

    Raises
    ------
    InputError
        If no built-in study has this name.

    Examples
    --------
    >>> from montestudy import catalog
    >>> study = catalog.get("mean-variance")
    >>> list(study.methods)
    ['mean', 'median']
    >>> study.with_methods("median").replace(name="my-medians").name
    'my-medians'
    """
    if name not in TITLES:
        raise unknown("study", name, TITLES)
    return import_module(_module(name)).study


def holds(study: "Study") -> bool:
    """Whether this is a built-in study itself, and not a changed copy or a namesake."""
    if study.name not in TITLES:
        return False
    return getattr(sys.modules.get(_module(study.name)), "study", None) is study


def code(name: str) -> str:
    """The source of a study. A folder gives each file under its name, with the design first."""
    declaration = _DECLARATIONS[name]
    if declaration.parent == _FOLDER:
        return declaration.read_text(encoding="utf-8")
    others = sorted(set(declaration.parent.glob("[a-z]*.py")) - {declaration})
    return "\n\n".join(
        f"# {file.relative_to(_FOLDER).as_posix()}\n\n{file.read_text(encoding='utf-8')}"
        for file in [declaration, *others]
    )


def _module(name: str) -> str:
    """The name of the module that declares a study."""
    path = _DECLARATIONS[name].relative_to(_FOLDER).with_suffix("")
    return ".".join([__name__, *path.parts])


def _declarations(folder: Path) -> dict[str, Path]:
    """The file that declares each study, by the study's name."""
    files = {file.stem: file for file in folder.glob("[a-z]*.py")}
    files |= {file.parent.name: file for file in folder.glob("[a-z]*/design.py")}
    return {stem.replace("_", "-"): file for stem, file in sorted(files.items())}


def _heading(declaration: Path) -> tuple[int, str]:
    """`CHAPTER` and `TITLE`. They are read and not imported, so that listing studies is quick."""
    constants = {}
    for statement in ast.parse(declaration.read_bytes(), declaration).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value)):
                constants[name] = value
    chapter, title = constants.get("CHAPTER"), constants.get("TITLE")
    if not (isinstance(chapter, int) and isinstance(title, str)):
        raise ImportError(f'{declaration} needs lines such as CHAPTER = 9 and TITLE = "Bagging".')
    return chapter, title


def _titles(declarations: dict[str, Path]) -> dict[str, str]:
    """Each study's title by its name, in the order of the chapters."""
    headings = {name: _heading(file) for name, file in declarations.items()}
    in_order = sorted(headings.items(), key=lambda item: item[1])
    return {name: title for name, (_, title) in in_order}


_DECLARATIONS = _declarations(_FOLDER)
TITLES = _titles(_DECLARATIONS)  # in the order of the book
