"""Levels that stand for any value: a name in the tables, and the value in the code."""

from collections.abc import Iterable, Mapping
from typing import Any

from montestudy.errors import InputError


class Named(str):
    """Text, so that it passes through grids, dicts and comparisons as any other level does."""

    value: Any


def named(levels: Mapping[str, Any] | None = None, /, **more: Any) -> list[Named]:
    """Levels for `grid`, such as `named(weak=ar1(0.1), strong=ar1(0.9))` or `named({"t(3)": law})`.

    Functions receive the value. Tables, `--set` and the random streams use the name.
    """
    if not isinstance(levels, Mapping | None):
        raise InputError(f"named takes a dict or keywords, as in named(a=1), not {levels!r:.60}.")
    found = []
    for name, value in {**(levels or {}), **more}.items():
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"The name of a level must be text, and not empty, unlike {name!r}.")
        found.append(Named(name))
        found[-1].value = value
    return found


def value_of(level: Any) -> Any:
    return level.value if isinstance(level, Named) else level


def with_values(
    scenarios: Iterable[Mapping[str, Any]], declared: Iterable[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """Scenarios as the tables have them, with the named levels of the `declared` ones put back."""
    known = {
        pair: pair[1] for row in declared for pair in row.items() if isinstance(pair[1], Named)
    }
    return [{name: known.get((name, x), x) for name, x in row.items()} for row in scenarios]


def names_of(scenario: Mapping[str, Any]) -> dict[str, Any]:
    """A scenario as the tables have it."""
    return {name: str(x) if isinstance(x, Named) else x for name, x in scenario.items()}
