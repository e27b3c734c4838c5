"""Give a table one row for each estimate, where a row holds several methods or estimands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from montestudy.errors import InputError
from montestudy.imported.table import Table, tidy

VALUES = ("estimate", "se", "variance", "df", "lower", "upper", "p_value", "truth")
SHARED = ("df", "truth")  # of which one number or column may serve a whole row
SEPARATORS = "_. -"

Roles = dict[str, Any]


def lengthened(
    table: Table, given: Mapping[str, Sequence[Any]], by: list[str], is_wide: bool
) -> tuple[Table, Roles, list[str]]:
    """The table, with one source for each role, and its factors."""
    lists = {role: _split(table, values) for role, values in given.items() if values}
    roles: Roles = {role: lists[role] for role in ("method", "rep") if role in lists}
    values = {role: lists[role] for role in VALUES if role in lists}
    leads = values.get("estimate") or values["p_value"]
    for role, sources in values.items():
        if len(sources) != len(leads) and not (role in SHARED and len(sources) == 1):
            raise InputError(
                f"--{role.replace('_', '-')} has {len(sources)} entries, for {len(leads)} "
                "estimands. Give one for each, in the same order."
            )
    if len(leads) == 1 and not is_wide:
        return (
            table,
            roles | {role: sources[0] for role, sources in values.items()},
            _split(table, by),
        )
    if is_wide and "method" in roles:
        raise InputError("With --wide the columns' names give the methods, so leave out --method.")
    layers, by = [], _split(table, by)
    others = [*by, *roles.get("rep", ()), *(x for role in SHARED for x in values.get(role, ()))]
    taken = {table.find(name) for name in others if isinstance(name, str) and table.has(name)}
    for k, lead in enumerate(leads):
        own = {role: sources[k % len(sources)] for role, sources in values.items()}
        keys = {"estimand": tidy(lead).strip(SEPARATORS)} if len(leads) > 1 else {}
        methods = _by_method(table, own, lead, values, taken) if is_wide else {None: own}
        layers += [(keys | ({"method": m} if m else {}), found) for m, found in methods.items()]
    table, names = _stacked(table, layers, by, has_rep="rep" in roles or table.has("rep"))
    roles |= {role: [name] for role, name in names.items() if role in ("method", "rep")}
    roles |= {role: names[role] for role in values}
    return table, roles, [*by, *([names["estimand"]] if len(leads) > 1 else [])]


def _split(table: Table, values: Sequence[Any]) -> list[Any]:
    """At commas, unless the whole is a column's name."""
    found = []
    for value in values:
        is_list = isinstance(value, str) and not table.has(value)
        found += (
            [piece.strip() for piece in value.split(",") if piece.strip()] if is_list else [value]
        )
    return found


def _by_method(
    table: Table, prefixes: Roles, lead: str, every: Roles, taken: set[int]
) -> dict[Any, Roles]:
    """Each method's columns, of those not `taken`. A column goes to its longest prefix.

    If some have a separator after the prefix, as `se_ols` has, then `seed` is not among them.
    """
    known = [tidy(x).casefold() for role, xs in every.items() if role not in SHARED for x in xs]

    def columns(prefix: Any) -> dict[str, str]:
        start = tidy(prefix).casefold()
        found: dict[str, str] = {}
        free = [name for k, name in enumerate(table.names) if k not in taken]
        apart = tuple(start + separator for separator in SEPARATORS)
        for name in [name for name in free if name.casefold().startswith(apart)] or free:
            fitting = [each for each in (*known, start) if name.casefold().startswith(each)]
            rest = name[len(start) :].strip(SEPARATORS)
            is_own = rest and max(fitting, key=len, default=None) == start
            if is_own and found.setdefault(rest, name) != name:
                raise InputError(f"'{found[rest]}' and '{name}' both name the method '{rest}'.")
        return found

    methods: dict[Any, Roles] = {method: {} for method in columns(lead)}
    for role, prefix in prefixes.items():
        found: dict[str, Any] = columns(prefix) if isinstance(prefix, str) else {}
        if role in SHARED and (not found or table.has(prefix)):
            found = dict.fromkeys(methods, prefix)
        if not found:
            names = ", ".join(table.names[:12])
            raise InputError(
                f"No column's name starts with '{prefix}' and goes on. They are: {names}."
            )
        for method, name in found.items():
            if method not in methods:
                raise InputError(
                    f"The column '{name}' starts with '{prefix}', but there is no '{lead}' for the "
                    f"method '{method}'. Give a longer prefix, such as '{prefix}_', or rename it."
                )
            methods[method][role] = name
    table.notes.append(
        f"The methods are the endings of the columns '{lead}': {', '.join(methods)}."
    )
    return methods


def _stacked(
    table: Table, layers: list[tuple[dict[str, str], Roles]], by: list[str], has_rep: bool
) -> tuple[Table, dict[str, str]]:
    """A copy of the rows for each layer of keys and sources. Gives the new columns' names too."""
    blocks, used = [], set()
    for keys, sources in layers:
        block = pd.DataFrame(keys, table.cells.index)
        for role, source in sources.items():
            if role in SHARED:
                source = table.number_or_name(role, source)
            block[role] = source if isinstance(source, float) else table.numbers(source)
            if not isinstance(source, float):
                used.add(table.find(source))
        if not has_rep and "method" in keys:  # the methods of one row saw one data set
            block["rep"] = range(len(block))
        blocks.append(
            block.set_axis([f"{row} ({', '.join(keys.values())})" for row in block.index])
        )
    new = pd.concat(blocks)
    used -= set(map(table.find, by))
    kept = [k for k in table.cells if k not in used]
    names = [table.names[k] for k in kept]
    for name in map(str, new):
        while name in map(str.casefold, names):
            name += "_"
        names.append(name)
    old = pd.concat([table.cells[kept]] * len(layers)).set_axis(new.index)
    cells = pd.concat([old, new], axis=1).set_axis(range(len(names)), axis=1)
    return replace(table, names=names, cells=cells), dict(zip(new, names[len(kept) :], strict=True))
