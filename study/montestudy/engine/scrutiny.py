"""A closer reading of the user's code than the keys of stored work make.

Keys must stay what they were in earlier versions, so that finished work is found. This digest is
kept beside them, and a cell whose digest has changed is computed again.
"""

import re
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from montestudy.declare.study import Study
from montestudy.engine import bytecode
from montestudy.engine.authors import is_users
from montestudy.engine.fingerprint import Fingerprint

_IN_FORMULA = re.compile(r"(?<![\w.])[^\W\d]\w*")
_IN_QUERY = re.compile(r"@([^\W\d]\w*)")


class Scrutiny(Fingerprint):
    """Also follows names in formulas and queries, and tells apart things that only look alike."""

    def __init__(self, scopes: Iterable[dict[str, Any]] = (), /, **roots: Any):
        """Names in texts are looked up in the `scopes`, and in those of the functions reached."""
        self._mentioned: set[str] = set()
        self._scopes = {id(scope): scope for scope in scopes}
        self._blanks = 0
        super().__init__(**roots)
        followed: set[tuple[int, str]] = set()
        while waiting := [at for at in self._mentions() if (id(at[0]), at[1]) not in followed]:
            for scope, name in waiting:
                followed.add((id(scope), name))
                self._name(scope, name, scope[name])

    def _mentions(self) -> list[tuple[dict[str, Any], str]]:
        names = sorted(self._mentioned)
        return [(scope, name) for scope in self._scopes.values() for name in names if name in scope]

    def _of(self, value: Any) -> str:
        if isinstance(value, str):
            self._notice(value)
        return super()._of(value)

    def _notice(self, text: str) -> None:
        if may_be_code(text):
            self._mentioned.update(_IN_FORMULA.findall(text))
        elif "@" in text:
            self._mentioned.update(_IN_QUERY.findall(text))

    def _describe(self, value: Any) -> object:
        if isinstance(value, Study):  # reached through its module, and no input to a method
            return "a study"
        found = super()._describe(value)
        if type(value).__module__.startswith("numba"):
            declared = not getattr(value, "_can_compile", True) or getattr(value, "_frozen", False)
            signatures = getattr(value, "signatures", None) or getattr(value, "types", ())
            return found, str(signatures) if declared else None, str(getattr(value, "locals", ""))
        return found

    def _class(self, kind: type) -> object:
        return super()._class(kind), kind.__qualname__

    def _instance(self, value: Any) -> object:
        """An object with no state, such as a sentinel, is known by when it was first met."""
        found = super()._instance(value)
        if type(value) is object or (is_users(type(value).__module__) and not _state(value)):
            self._blanks += 1
            return found, self._blanks
        return found

    def _function(self, function: FunctionType) -> object:
        found = super()._function(function)
        if function not in self.functions:
            return found
        reading, scope = bytecode.read(function.__code__), function.__globals__
        self._scopes[id(scope)] = scope
        for text in reading.texts:
            self._notice(text)
        return found, self._everything(scope) if bytecode.finds_its_module(reading) else None


class Sweep(Scrutiny):
    """Takes every word of every text for a name, in place of the files that a notebook lacks."""

    def _notice(self, text: str) -> None:
        self._mentioned.update(_IN_FORMULA.findall(text))


def may_be_code(text: str) -> bool:
    """A formula, or a piece from which one is built."""
    return any(sign in text for sign in "~()")


def _state(value: Any) -> bool:
    return bool(getattr(value, "__dict__", None) or getattr(value, "__slots__", None))
