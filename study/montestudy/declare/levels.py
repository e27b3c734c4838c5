"""Levels that appear one way in the tables, and reach the user's functions in another."""

from collections.abc import Iterable, Mapping
from typing import Any

from montestudy.errors import InputError


class Named(str):
    """A name in the tables, and any `value` in the code.

    It is text, so that it passes through grids, dicts and comparisons as any other level does.
    """

    value: Any


class Whole(float):
    """An integer among levels with decimals, such as the 1 in `max_features=[1, 0.5]`.

    Its column of the tables holds floats, and functions receive the integer that was written.
    """

    @property
    def value(self) -> int:
        return int(self)


def named(levels: Mapping[str, Any] | None = None, /, **more: Any) -> list[Named]:
    """Make levels that stand for any value, such as a matrix, a distribution or a function.

    Every function that names the factor receives the value, and must not alter it. The tables,
    `--set`, `baseline`, `results.at` and the random streams use the name. When a value changes,
    the cells that receive it are computed again.

    Parameters
    ----------
    levels : dict, optional
        Values by name, for names that cannot be keywords, such as `"t(3)"`.
    **more
        Values by name.

    Returns
    -------
    list
        The levels, to pass to `grid` or `vary`. Each is text, with its value in `.value`.

    Examples
    --------
    >>> from montestudy import grid, named
    >>> scenarios = grid(weights=named(equal=[1, 1], unequal=[1, 9]))
    >>> scenarios
    [{'weights': 'equal'}, {'weights': 'unequal'}]
    >>> scenarios[1]["weights"].value
    [1, 9]
    """
    if not isinstance(levels, Mapping | None):
        raise InputError(f"named takes a dict or keywords, as in named(a=1), not {levels!r:.60}.")
    named_levels = []
    for name, value in {**(levels or {}), **more}.items():
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"The name of a level must be text, and not empty, unlike {name!r}.")
        level = Named(name)
        level.value = value
        named_levels.append(level)
    return named_levels


def value_of(level: Any) -> Any:
    """A level as the user's functions receive it."""
    return level.value if isinstance(level, Named | Whole) else level


def in_tables(scenario: Mapping[str, Any]) -> dict[str, Any]:
    """A scenario as the tables have it."""
    plain: dict[type, type] = {Named: str, Whole: float}
    return {name: plain.get(type(level), type(level))(level) for name, level in scenario.items()}


def as_declared(
    scenarios: Iterable[Mapping[str, Any]], declared: Iterable[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """Undo `in_tables`, with the levels of the `declared` scenarios."""
    known = {pair: pair[1] for row in declared for pair in row.items()}
    return [{name: known.get((name, x), x) for name, x in row.items()} for row in scenarios]
