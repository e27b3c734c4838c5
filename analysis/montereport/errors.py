"""Failures with a message meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real
from typing import Any


class ResultsError(ValueError):
    """Results are absent or unreadable, or lack what was asked of them."""


class Missing(ResultsError):
    """The run has no such scenario, method or outcome."""


class NoScenario(Missing):
    """A measure needs another scenario, which the run lacks."""


class RenderError(RuntimeError):
    """Quarto is absent, or failed."""


def hint(wanted: Any, known: Iterable[Any]) -> str:
    """A sentence that suggests the nearest name or number, with a space before it, or nothing."""
    known = list(known)
    if known and all(isinstance(each, Real) for each in (wanted, *known)):
        return f" The nearest is {min(known, key=lambda each: abs(each - wanted))!r}."
    names = {str(name).lower(): name for name in known}
    nearest = get_close_matches(str(wanted).lower(), names, n=1, cutoff=0.5)
    return f" Did you mean '{names[nearest[0]]}'?" if nearest else ""
