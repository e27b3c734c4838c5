"""Scenarios: grids of factor levels, their types, their identity and their order."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from montereport.io.ranges import Interval
from montestudy.declare.fingerprint import Fingerprint
from montestudy.declare.levels import Named, Whole
from montestudy.declare.signatures import Function, adapt
from montestudy.errors import InputError, unknown

Level = bool | int | float | str
Scenario = dict[str, Any]

MAX_SCENARIOS = 100_000
# Columns of the result tables, and arguments that the engine passes.
RESERVED = frozenset(
    {"method", "rep", "status", "message", "rng", "outcome", "measure", "value", "mcse"}
    | {"n_reps", "n_failed", "theory", "n_warned", "note", "versus_method", "versus_scenario"}
    | {"reference_method"}
)


class Grid(list[Scenario]):
    """The list of scenarios that `grid` or `space` returns. Each scenario is a dict of levels.

    Join two grids with `+`, and filter one with `where`.

    Parameters
    ----------
    scenarios : iterable of dict
        The scenarios.
    filters : sequence of callable
        The filters that they have passed.
    ranges : dict, optional
        The `interval` of each factor whose range they fill.

    Examples
    --------
    >>> from montestudy import grid
    >>> grid(n=10, d=2) + grid(n=1000, d=200)
    [{'n': 10, 'd': 2}, {'n': 1000, 'd': 200}]
    """

    def __init__(
        self,
        scenarios: Iterable[Scenario] = (),
        filters: Sequence[Function] = (),
        ranges: Mapping[str, Interval] | None = None,
    ):
        super().__init__(scenarios)
        self._filters, self._ranges = tuple(filters), dict(ranges or {})

    def __add__(self, other: Any) -> Any:
        """Both lists. A filter of one does not hold for the other, so neither is remembered."""
        return Grid([*self, *other], ranges=getattr(other, "_ranges", {}) | self._ranges)

    def __iadd__(self, other: Any) -> Any:
        return self + other

    def where(self, keep: Function) -> "Grid":
        """Keep the scenarios that pass a filter. The filter also applies to levels from `--set`.

        Parameters
        ----------
        keep : callable
            A function of some factors, which returns True for a scenario to keep.

        Returns
        -------
        Grid
            The scenarios that were kept.

        Examples
        --------
        >>> from montestudy import grid
        >>> grid(n=[10, 100], d=[2, 20]).where(lambda n, d: n > d)
        [{'n': 10, 'd': 2}, {'n': 100, 'd': 2}, {'n': 100, 'd': 20}]
        """
        if not self:
            return self
        test = adapt(keep, self[0], "the filter")
        return Grid(filter(test, self), (*self._filters, keep), self._ranges)


def grid(**factors: Any) -> Grid:
    """Make a scenario for every combination of the factors' levels.

    Parameters
    ----------
    **factors
        For each factor a list of levels, or a single level. The levels of one factor are all
        numbers, all booleans or all text. Use `named` for anything else. A function receives a
        number as it is written, so `[1, 0.5]` gives it the integer 1. A factor cannot have the
        name of a column of the result tables, such as `method` or `value`.

    Returns
    -------
    Grid
        A list of dicts, to pass to `Study` as `scenarios`. It may hold up to 100,000.

    Examples
    --------
    >>> from montestudy import grid
    >>> grid(n=[10, 100], law="normal")
    [{'n': 10, 'law': 'normal'}, {'n': 100, 'law': 'normal'}]
    """
    levels = [listed(name, values) for name, values in factors.items()]
    for name, values in zip(factors, levels, strict=True):
        _check_distinct(name, values)
    limit(math.prod(map(len, levels)))
    return Grid(dict(zip(factors, row, strict=True)) for row in itertools.product(*levels))


def normalise(scenarios: Iterable[Mapping[str, Any]]) -> Grid:
    """Check the scenarios, give each factor one type, and drop repeats."""
    rows = list(scenarios) if isinstance(scenarios, Iterable) else [scenarios]
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("scenarios must be a grid(...) or a list of dicts of factor levels.")
    if not rows:
        raise InputError("The design has no scenario.")
    limit(len(rows))
    for row in rows:
        if row.keys() != rows[0].keys():
            odd = ", ".join(sorted(map(str, row.keys() ^ rows[0].keys())))
            raise InputError(f"Every scenario needs the same factors, but some lack: {odd}.")
    for name in rows[0]:
        if not isinstance(name, str) or name in RESERVED:
            raise InputError(f"A factor cannot be called {name!r}: the result tables use it.")
    columns = {name: _in_one_type(name, [row[name] for row in rows]) for name in rows[0]}
    typed = [{name: levels[k] for name, levels in columns.items()} for k in range(len(rows))]
    distinct = {identity(row): row for row in typed}.values()
    return Grid(distinct, getattr(scenarios, "_filters", ()), getattr(scenarios, "_ranges", {}))


def ranges_of(scenarios: Sequence[Scenario]) -> dict[str, Interval]:
    """The ranges that a design fills, as far as a filter or joined scenarios have moved them."""
    ranges = {}
    for name, declared in getattr(scenarios, "_ranges", {}).items():
        levels = [scenario[name] for scenario in scenarios]
        are_numbers = all(isinstance(x, int | float) and math.isfinite(x) for x in levels)
        if are_numbers and len(distinct := set(levels)) > 1:
            ranges[name] = declared.holding(distinct).filled_by(distinct)
    return ranges


def override(scenarios: Sequence[Scenario], changes: Mapping[str, Any]) -> Grid:
    """Cross the new levels with each combination of the other factors that the design has."""
    levels = {name: convert(scenarios[0], name, values) for name, values in changes.items()}
    for name in levels:
        declared = {row[name]: row[name] for row in scenarios}
        given = rejoin(levels[name], set(declared))
        levels[name] = [_as_declared(name, level, declared) for level in given]
    others = {identity(row, without=levels): row for row in scenarios}
    new = grid(**{name: list(dict.fromkeys(values)) for name, values in levels.items()})
    limit(len(others) * len(new))
    ranges = {name: x for name, x in ranges_of(scenarios).items() if name not in levels}
    changed = Grid((row | change for row in others.values() for change in new), ranges=ranges)
    for keep in getattr(scenarios, "_filters", ()):
        changed = changed.where(keep)
    if not changed:
        raise InputError("The study's filter leaves no scenario with these levels.")
    return normalise(changed)


def with_level(scenarios: Sequence[Scenario], name: str, level: Level) -> Grid:
    """The same design, with one more factor."""
    rows = (scenario | {name: level} for scenario in scenarios)
    return Grid(rows, getattr(scenarios, "_filters", ()), getattr(scenarios, "_ranges", {}))


def convert(example: Scenario, name: str, values: Any) -> list[Level]:
    """Levels, perhaps typed as text, in the type that the factor has in `example`."""
    if name not in example:
        raise unknown("factor", name, example)
    return [_convert(name, value, type(example[name])) for value in listed(name, values)]


def identity(scenario: Mapping[str, Any], without: Iterable[str] = ()) -> str:
    """Text that is equal for equal scenarios, whatever the order of factors, and for 5 and 5.0."""
    whole = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in scenario.items()
        if name not in without
    }
    return json.dumps(whole, sort_keys=True)


def canonical(scenarios: Iterable[Scenario]) -> list[Scenario]:
    """The order of the tables' rows: by the levels of each factor in turn."""
    return sorted(scenarios, key=lambda scenario: tuple(scenario.values()))


def label(scenario: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in scenario.items()) or "the only scenario"


def _as_declared(factor: str, level: Level, declared: Mapping[Level, Level]) -> Level:
    """A name stands for its declared value, and a whole number is an integer if others are."""
    if isinstance(level, Named):
        return level
    if level in declared:
        return declared[level]
    if any(isinstance(known, Named) for known in declared):
        raise unknown(f"level of {factor}", level, declared)
    has_integers = any(isinstance(known, Whole) for known in declared)
    return Whole(level) if has_integers and float(level).is_integer() else level


def _check_distinct(factor: str, levels: list[Any]) -> None:
    integers = {level for level in levels if type(level) is int}
    for level in levels:
        if type(level) is float and level in integers:
            raise InputError(
                f"The factor '{factor}' has both {int(level)} and {level}, which the tables cannot "
                "tell apart. Keep one, or give each a name, as in "
                f"named(count={int(level)}, share={level})."
            )


def rejoin(pieces: list[Level], declared: set[Level]) -> list[Level]:
    """Mend declared levels such as "N(0, 1)", which the command line splits and strips."""
    texts = (x for x in declared if isinstance(x, str) and ("," in x or x != x.strip()))
    for level in sorted(texts, reverse=True):
        split = pieces_of(level)
        for k in range(len(pieces)):
            if pieces[k : k + len(split)] == split and not declared.issuperset(split):
                pieces[k : k + len(split)] = [level]
    return pieces


def pieces_of(text: str) -> list[str]:
    """What is left of a level on the command line."""
    return [piece.strip() for piece in text.split(",") if piece.strip()]


def limit(count: int) -> None:
    if count > MAX_SCENARIOS:
        raise InputError(f"The design has {count:,} scenarios. The limit is {MAX_SCENARIOS:,}.")


def listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, Interval):
        raise InputError(
            f"'{name}' needs levels here, and not a range. To fill a range, declare the scenarios "
            f"with space(256, {name}={values!r})."
        )
    levels = [values] if isinstance(values, str) or not np.iterable(values) else list(values)
    if not levels:
        raise InputError(f"'{name}' has no level.")
    return levels


def _type(name: str, value: Any, what: str) -> type:
    if isinstance(value, bool | np.bool_):
        return bool
    if isinstance(value, str):
        return str
    if isinstance(value, Integral):
        return int if abs(int(value)) < 2**63 else float
    if isinstance(value, Real) and not math.isnan(value):
        return float
    raise InputError(
        f"The {what} '{name}' has the level {value!r}. A level is a number, text, True or False: "
        f"give anything else a name, as in {name}=named(weak=..., strong=...)."
    )


def _in_one_type(factor: str, levels: list[Any]) -> list[Level]:
    levels = [x[0] if isinstance(x, list) and [*map(type, x)] == [Named] else x for x in levels]
    kind, by_name = common_type(factor, levels), dict[str, Named]()
    for level in {id(x): x for x in levels if isinstance(x, Named)}.values():
        first = by_name.setdefault(level, level)
        if first.value is not level.value and _digests(first) != _digests(level):
            raise InputError(f"The level '{level}' of '{factor}' stands for two different values.")
    typed: dict[Level, Level] = {}  # the first form of a level serves the whole factor
    for level in levels:
        is_whole = kind is float and isinstance(level, Integral | Whole) and abs(int(level)) < 2**53
        typed.setdefault(level, Whole(level) if is_whole else by_name.get(level) or kind(level))
    return [typed[level] for level in levels]


def _digests(level: Named) -> dict[str, str]:
    return Fingerprint(value=level.value).parts


def common_type(name: str, values: list[Any], what: str = "factor") -> type:
    types = {_type(name, value, what) for value in values}
    if types == {int, float}:
        return float
    if len(types) > 1:
        kinds = " and ".join(sorted(kind.__name__ for kind in types))
        raise InputError(
            f"The levels of the {what} '{name}' mix {kinds}. Use one type, or give each level a "
            "name with named(...)."
        )
    return types.pop()


def _convert(name: str, value: Any, kind: type) -> Level:
    if isinstance(value, Named):
        return value
    text = str(value).strip()
    if issubclass(kind, str):
        return text
    if kind is bool:
        if text.lower() not in ("true", "false"):
            raise InputError(f"The factor '{name}' is true or false, not '{text}'.")
        return text.lower() == "true"
    try:
        number = float(text)
    except ValueError:
        raise InputError(f"The factor '{name}' takes numbers, not '{text}'.") from None
    if kind is int and number.is_integer():
        return int(text) if text.isdigit() else int(number)
    return number
