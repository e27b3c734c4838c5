"""Give a table one row for each estimate, where a row holds several methods or estimands.

A role is what an option makes of a column, such as `estimate`, `se` or `method`. A role's source
is the name of its column or, for `truth` and `df`, perhaps a number. With `--wide` it is a prefix,
and the rest of each column's name is the method.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from montestudy.errors import InputError
from montestudy.imported import numerals
from montestudy.imported.table import Table, tidy_text

VALUE_ROLES = ("estimate", "se", "variance", "df", "lower", "upper", "p_value", "truth")
SHARED_ROLES = ("df", "truth")  # of which one number or column may serve a whole row
SEPARATORS = "_. -"  # between a prefix and a method

Roles = dict[str, Any]  # the source of each role
Layer = tuple[dict[str, str], Roles]  # a method, an estimand or both, with its sources


def to_long_form(
    table: Table, options: Mapping[str, Sequence[Any]], by: Sequence[str], is_wide: bool
) -> tuple[Table, Roles, list[str]]:
    """The table with one estimate in each row, the source of each role in it, and its factors.

    `options` has the sources that the user gave for each role: one for each estimand.
    """
    given = {role: split(table, sources) for role, sources in options.items() if sources}
    factors = split(table, by)
    identifiers: Roles = {role: given[role] for role in ("method", "rep") if role in given}
    values = {role: given[role] for role in VALUE_ROLES if role in given}
    estimands = values.get("estimate") or values.get("lower") or values["p_value"]
    for role, sources in values.items():
        if len(sources) != len(estimands) and not (role in SHARED_ROLES and len(sources) == 1):
            raise InputError(
                f"--{role.replace('_', '-')} has {len(sources)} entries, for {len(estimands)} "
                "estimands. Give one for each, in the same order. For a value that differs between "
                "rows, such as the truth of each term, name a column that holds it."
            )
    if len(estimands) == 1 and not is_wide:
        return table, identifiers | {role: sources[0] for role, sources in values.items()}, factors
    if is_wide and "method" in identifiers:
        raise InputError("With --wide the columns' names give the methods, so leave out --method.")

    named = [*factors, *identifiers.get("rep", ())]
    named += [source for role in SHARED_ROLES for source in values.get(role, ())]
    taken = {table.find(name) for name in named if isinstance(name, str) and table.has(name)}
    layers: list[Layer] = []
    for k, estimand in enumerate(estimands):
        roles = {role: sources[k % len(sources)] for role, sources in values.items()}
        keys = {"estimand": tidy_text(estimand).strip(SEPARATORS)} if len(estimands) > 1 else {}
        if is_wide:
            by_method = _by_method(table, roles, estimand, values, taken)
            layers += [(keys | {"method": name}, columns) for name, columns in by_method.items()]
        else:
            layers.append((keys, roles))

    table, names = _stack(table, layers, factors, has_rep="rep" in identifiers or table.has("rep"))
    identifiers |= {role: [name] for role, name in names.items() if role in ("method", "rep")}
    if len(estimands) > 1:
        factors.append(names["estimand"])
    return table, identifiers | {role: names[role] for role in values}, factors


def values_of(table: Table, role: str, source: float | str) -> np.ndarray:
    """The number that each row has in a role."""
    if isinstance(source, float):
        return np.full(len(table.cells), source)
    values = table.coded_numbers(source) if role in SHARED_ROLES else table.numbers(source)
    if role == "p_value" and numerals.were_single(values):  # a Stata float that went through R
        return numerals.from_single(values.astype(np.float32))
    return numerals.without_noise(values) if role == "truth" else values


def split(table: Table, sources: Sequence[Any]) -> list[Any]:
    """Split each source at its commas, unless the whole of it is a column's name."""
    pieces = []
    for source in sources:
        if isinstance(source, str) and not table.has(source):
            pieces += [piece.strip() for piece in source.split(",") if piece.strip()]
        else:
            pieces.append(source)
    return pieces


def _by_method(
    table: Table, prefixes: Roles, estimand: str, all_sources: Roles, taken: set[int]
) -> dict[str, Roles]:
    """The source of each role for each method of a wide table, for one estimand.

    Columns that are `taken` by other options are passed over, and a column belongs to the longest
    prefix that it starts with. If some names have a separator after the prefix, as `se_ols` has,
    then those without one, such as `seed`, are passed over too.
    """
    all_prefixes = [
        tidy_text(source).casefold()
        for role, sources in all_sources.items()
        if role not in SHARED_ROLES
        for source in sources
    ]

    def columns(prefix: Any) -> dict[str, str]:
        start = tidy_text(prefix).casefold()
        by_method: dict[str, str] = {}
        free = [name for k, name in enumerate(table.names) if k not in taken]
        with_separator = tuple(start + separator for separator in SEPARATORS)
        for name in [name for name in free if name.casefold().startswith(with_separator)] or free:
            matching = [
                other for other in (*all_prefixes, start) if name.casefold().startswith(other)
            ]
            method = name[len(start) :].strip(SEPARATORS)
            has_this_prefix = method and max(matching, key=len, default=None) == start
            if has_this_prefix and by_method.setdefault(method, name) != name:
                raise InputError(
                    f"'{by_method[method]}' and '{name}' both name the method '{method}'."
                )
        return by_method

    methods: dict[str, Roles] = {method: {} for method in columns(estimand)}
    for role, prefix in prefixes.items():
        by_method: dict[str, Any] = columns(prefix) if isinstance(prefix, str) else {}
        if role in SHARED_ROLES and (not by_method or table.has(prefix)):
            by_method = dict.fromkeys(methods, prefix)
        if not by_method:
            names = ", ".join(table.names[:12])
            raise InputError(
                f"With --wide, '{prefix}' is a prefix, but no column's name has a method after it. "
                f"The columns are: {names}."
            )
        for method, name in by_method.items():
            if method not in methods:
                raise InputError(
                    f"The column '{name}' starts with '{prefix}', but there is no '{estimand}' "
                    f"for the method '{method}'. Give a longer prefix, such as '{prefix}_', or "
                    "rename the column."
                )
            methods[method][role] = name
    table.notes.append(
        f"The methods are the endings of the columns '{estimand}': {', '.join(methods)}."
    )
    return methods


def _stack(
    table: Table, layers: list[Layer], factors: list[str], has_rep: bool
) -> tuple[Table, dict[str, str]]:
    """Stack a copy of the rows for each layer. Also returns the names of the added columns."""
    blocks, used = [], set()
    for keys, sources in layers:
        block = pd.DataFrame(keys, table.cells.index)
        for role, source in sources.items():
            if role in SHARED_ROLES:
                source = table.number_or_name(role, source)
            block[role] = values_of(table, role, source)
            if not isinstance(source, float):
                used.add(table.find(source))
        if not has_rep and "method" in keys:  # the methods of one row saw one data set
            block["rep"] = range(len(block))
        blocks.append(
            block.set_axis([f"{row} ({', '.join(keys.values())})" for row in block.index])
        )
    added = pd.concat(blocks)
    used -= set(map(table.find, factors))
    kept = [k for k in table.cells if k not in used]
    names = [table.names[k] for k in kept]
    for name in map(str, added):
        while name in map(str.casefold, names):
            name += "_"
        names.append(name)
    repeated = pd.concat([table.cells[kept]] * len(layers)).set_axis(added.index)
    cells = pd.concat([repeated, added], axis=1).set_axis(range(len(names)), axis=1)
    return replace(table, names=names, cells=cells), dict(
        zip(added, names[len(kept) :], strict=True)
    )
