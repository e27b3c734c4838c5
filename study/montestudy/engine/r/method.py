"""A function in an R file, as a method: what it takes, and what its results depend on."""

import inspect
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from montestudy.declare.fingerprint import Fingerprint, digest
from montestudy.engine.r import installation
from montestudy.errors import InputError, unknown


@dataclass(frozen=True)
class Script:
    """An R file as it was read. It holds all the code, so a worker needs no file."""

    texts: dict[str, str]  # by path, with the file's own first
    sourced: dict[str, str]  # the path behind each name that it gives to `source`
    functions: dict[str, list[str]]  # the arguments of each. One with a default ends in `=`
    packages: list[str]  # that it names
    libraries: list[str]  # R, those packages and what they need
    digest: str  # ignores comments and layout


class RMethod:
    def __init__(self, path: Path, name: str):
        self.path, self.name = path, name
        self.script = _survey(path)
        self._function: Any = None
        self._check()

    def __repr__(self) -> str:
        return f"r_method({self.path.name!r}, {self.name!r})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_function": None}

    @property
    def __signature__(self) -> inspect.Signature:
        """So it is given the factors that it names, and checked, as a Python function is."""
        kind = inspect.Parameter.KEYWORD_ONLY
        first = [_Argument("<data>", inspect.Parameter.POSITIONAL_ONLY), _Argument("rng", kind)]
        rest = [
            _Argument(name.rstrip("="), kind, default=None if "=" in name else _Argument.empty)
            for name in self.script.functions[self.name][1:]
            if name.rstrip("=") not in ("...", "rng")
        ]
        return inspect.Signature([*first, *rest])

    def __call__(self, data: Any, /, *, rng: np.random.Generator, **factors: Any) -> Any:
        from montestudy.engine.r import session  # which starts R

        if self._function is None:
            texts = self.script.texts
            sourced = {name: texts[path] for name, path in self.script.sourced.items()}
            code = texts[str(self.path)]
            self._function = session.load(code, sourced, self.script.packages, self.name)
        return session.call(self._function, data, factors, rng)

    def __fingerprint__(self, fingerprint: Fingerprint) -> object:
        """This also takes in any edit, and has the file run afresh at the next call."""
        if any(_text(Path(path)) != text for path, text in self.script.texts.items()):
            self.script = _survey(self.path)
            self._check()
        self._function = None
        fingerprint.scripts += self.script.texts
        fingerprint.libraries.update(self.script.libraries)
        fingerprint.has_state = True
        for code in self.script.texts.values():
            fingerprint.names.update(re.findall(r"getenv", code))
            for _, text in re.findall(r"""(["'])(.*?)\1""", code):
                fingerprint.note_text(text)
        return "R", self.name, self.script.digest

    def _check(self) -> None:
        functions = self.script.functions
        if self.name not in functions:
            raise InputError(
                f"{self.path.name} has no `{self.name} <- function(...)` at its top level. "
                f"{unknown('function', self.name, functions)}"
            )
        if not functions[self.name]:
            raise InputError(f"{self.name} in {self.path.name} must take the data first.")


def r_method(file: str | Path, function: str) -> RMethod:
    """Make a method of a function in an R file. It needs R and the extra `r`.

    The function takes the data first, and then any factors by name. It returns a number, or a
    named list of outcomes. R's random numbers are seeded from the method's own stream.

    Parameters
    ----------
    file : path
        A file whose name ends in `.R`. It lies beside the Python file that calls this, or else in
        the working folder.
    function : str
        The name of a function that the file defines at its top level.

    Returns
    -------
    callable
        An entry for the `methods` of a `Study`.

    Examples
    --------
    >>> from montestudy import r_method
    >>> methods = {"huber": r_method("robust.R", "huber")}  # doctest: +SKIP
    """
    if Path(file).suffix.lower() != ".r":
        raise InputError(f"r_method takes a file whose name ends in .R, unlike {file}.")
    caller = sys._getframe(1).f_globals.get("__file__")
    beside = Path(caller or ".").parent / file
    return RMethod((beside if beside.exists() else Path(file)).absolute(), function)


class _Argument(inspect.Parameter):
    """Its name may be one that Python's own cannot have, such as `lambda` or `max.iter`."""

    def __init__(self, name: str, kind: Any, **rest: Any):
        super().__init__("_", kind, **rest)
        self._name = name


def _survey(path: Path) -> Script:
    texts = {str(path): _text(path)}
    by_kind: dict[str, list[list[str]]] = {}
    for line in installation.ask(Path(__file__).with_name("survey.R"), path):
        kind, *fields = line.split("\t")
        by_kind.setdefault(kind, []).append(fields)
    sourced = {fields[0]: fields[1] for fields in by_kind.get("source", ())}
    return Script(
        texts | {file: _text(Path(file)) for file in sourced.values()},
        sourced,
        {name: [*filter(None, arguments)] for name, *arguments in by_kind.get("function", ())},
        [name for (name,) in by_kind.get("package", ())],
        ["R", *(installation.PACKAGE + name for (name,) in by_kind.get("uses", ()))],
        digest(by_kind.get("code")),
    )


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
