"""Failures with a message meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real
from typing import Any


class ResultsError(ValueError):
    """Results are absent or damaged, or lack what was asked of them.

    It is a `ValueError`, and its message says what is wrong.

    Examples
    --------
    >>> import montereport
    >>> try:
    ...     montereport.load("never-run")
    ... except montereport.ResultsError as error:
    ...     print(error)
    There are no results of 'never-run' in data. Run it first.
    """


class Missing(ResultsError):
    """The run has no such scenario, method, outcome or measure."""


class RenderError(RuntimeError):
    """A report could not be rendered, because Quarto is absent or failed.

    It is a `RuntimeError`. `montestudy.report` turns it into `RunError`.

    Examples
    --------
    >>> from montereport import RenderError
    >>> issubclass(RenderError, RuntimeError)
    True
    """


def hint(wanted: Any, known: Iterable[Any]) -> str:
    """A sentence that suggests the nearest name or number, with a space before it, or nothing."""
    known = list(known)
    if known and all(isinstance(x, Real) for x in (wanted, *known)):
        return f" The nearest is {min(known, key=lambda x: abs(x - wanted))!r}."
    names = {str(name).lower(): name for name in known}
    nearest = get_close_matches(str(wanted).lower(), names, n=1, cutoff=0.5)
    return f" Did you mean '{names[nearest[0]]}'?" if nearest else ""
