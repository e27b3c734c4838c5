"""A function in an R file, as a method: what it takes, and what its results depend on."""

import inspect
import sys
from pathlib import Path
from typing import Any

import numpy as np

from montestudy.declare.fingerprint import Fingerprint
from montestudy.engine.r.script import read_script
from montestudy.engine.r.session import Session, end_session, session_of
from montestudy.errors import InputError, unknown

HARNESS = 2  # raise this with any change to how R is run that alters a result


class RMethod:
    def __init__(self, path: Path, name: str):
        self.path, self.name = path, name
        self.script = read_script(path)
        self._session: Session | None = None
        self._check()

    def __repr__(self) -> str:
        return f"r_method({self.path.name!r}, {self.name!r})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_session": None}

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
        self._session = session_of(self.script)  # which lasts while a method holds it
        return self._session.call(self.name, data, factors, rng)

    def __fingerprint__(self, fingerprint: Fingerprint) -> object:
        """This also takes in any edit, and has the file run afresh at the next call."""
        end_session(self.script)
        if self.script.is_edited():
            self.script = read_script(self.path)
            self._check()
        for file, lines in self.script.lines_used(self.name).items():
            fingerprint.scripts.setdefault(file, set()).update(lines)
        fingerprint.libraries.update(self.script.libraries)
        fingerprint.has_state = True
        if self.script.reads_variables:
            fingerprint.names.add("getenv")
        for text in self.script.literals:
            fingerprint.note_text(text)
        return "R", HARNESS, self.name, self.script.digest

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
    """Make a method of a function in an R file. It needs R, and nothing else.

    The function takes the data first, and then any factors by name. It returns a number, or a
    named list of outcomes. R's random numbers are seeded from the method's own stream. Each file
    runs in an R process of its own, which has the same settings on every machine.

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
