"""Check another tool's table of estimates, and put it in a form that no row order affects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from montestudy.engine.design import RESERVED, label
from montestudy.errors import InputError
from montestudy.imported.reading.table import Table, tidy

OUTCOMES = ("estimate", "se", "df", "lower", "p_value", "upper")  # in the order of the tables
MAX_METHODS = 100
MAX_CELLS = 10_000  # scenarios × methods
_THOUSANDS = r"[1-9][0-9]{0,2}([., ][0-9]{3})+"  # as text, these would sort wrongly


@dataclass(frozen=True)
class Estimates:
    """`rows` has a scenario's index, method, rep, truth and the outcomes."""

    rows: pd.DataFrame
    scenarios: list[dict[str, Any]]
    methods: list[str]
    outcomes: dict[str, list[str]]  # that each method has
    paired: bool
    columns: dict[str, Any]  # the column, or the number, that served in each role


def gather(table: Table, roles: Mapping[str, Any], by: Sequence[str]) -> Estimates:
    """`roles` names the column of each outcome, and of truth, method and rep."""
    roles = _complete(table, roles, by)
    outcomes = [name for name in OUTCOMES if name in roles]
    rows = pd.DataFrame(
        {role: _numbers(table, roles[role]) for role in (*outcomes, "truth")},
        table.cells.index,
    )
    _check_values(table, rows, roles)
    rows.loc[rows.estimate.isna(), outcomes] = np.nan
    rows["method"] = (
        _labels(table, roles["method"]) if "method" in roles else tidy(roles["estimate"])
    )
    rows["scenario"], scenarios = _scenarios(table, by)
    methods = sorted(rows.method.unique())
    _check_design(rows, scenarios, methods)
    _check_truth(table, rows, roles["truth"])
    if "rep" in roles:
        rows["rep"] = pd.factorize(_levels(table, roles["rep"]), sort=True)[0]
        _check_reps(table, rows, roles["rep"], scenarios)
    else:
        # A fixed shuffle: figures take the first replicates, and sorted methods would look paired.
        rows = rows.sort_values(["scenario", "method", *outcomes]).sample(frac=1, random_state=0)
        rows["rep"] = rows.groupby(["scenario", "method"]).cumcount()
    if not (paired := "rep" in roles or len(methods) == 1):
        table.notes.append("No column was named with --rep, so there are no paired differences.")
    has = rows.groupby("method")[outcomes].count()
    returned = {m: [o for o in outcomes if has[o][m] or o == "estimate"] for m in methods}
    return Estimates(rows, scenarios, methods, returned, paired, roles | {"by": list(by)})


def _complete(table: Table, given: Mapping[str, Any], by: Sequence[str]) -> dict[str, Any]:
    roles = {role: value for role, value in given.items() if value is not None}
    if ("lower" in roles) != ("upper" in roles):
        raise InputError("An interval needs both --lower and --upper.")
    if "df" in roles and "se" not in roles:
        raise InputError("--df needs --se: together they make a t interval.")
    for role in {"truth", "df"} & roles.keys():
        if not (isinstance(roles[role], str) and table.has(roles[role])):
            roles[role] = _number_or_name(role, roles[role])
    named = [(role, str(v)) for role, v in roles.items() if not isinstance(v, float)]
    used: dict[int, str] = {}
    for role, name in (*named, *(("by", name) for name in by)):
        other = used.get(table.find(name))
        if other and (other, role) not in (("truth", "by"), ("df", "by")):
            raise InputError(f"The column '{name}' is given for both {other} and {role}.")
        used[table.find(name)] = role
    for role in ("method", "rep"):  # to overlook such a column would pool unlike rows
        if role not in roles and table.has(role) and table.find(role) not in used:
            roles[role] = used[table.find(role)] = role
            table.notes.append(f"The column '{role}' was taken for --{role}.")
    if unused := [name for k, name in enumerate(table.names) if k not in used]:
        table.notes.append(f"Columns not used: {', '.join(unused)}.")
    return roles


def _number_or_name(role: str, value: Any) -> float | str:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return str(value)
    if not math.isfinite(number) or (role == "df" and number <= 0):
        kind = "positive" if role == "df" else "finite"
        raise InputError(f"--{role} is a {kind} number or a column, not {value}.")
    return number


def _numbers(table: Table, source: float | str) -> np.ndarray:
    return np.full(len(table.cells), source) if isinstance(source, float) else table.numbers(source)


def _labels(table: Table, name: str) -> pd.Series:
    labels = table.labels(name)
    if (empty := labels == "").any():
        raise InputError(
            f"{table.at(empty.idxmax(), name)} is empty. Fill it in, or remove the row."
        )
    table.note_spellings(name, labels.unique())
    return labels


def _levels(table: Table, name: str) -> pd.Series:
    """A column in one type: booleans, whole numbers, numbers or text."""
    labels = _labels(table, name)
    if {text.lower() for text in labels.unique()} <= {"true", "false"}:
        return labels.str.lower() == "true"
    if not table.is_numeric(name) and not labels.str.fullmatch(_THOUSANDS).any():
        if table.looks_numeric(name):
            table.notes.append(f"Some values of '{name}' are not numbers, so all are read as text.")
        return labels
    if np.isnan(numbers := table.numbers(name)).any():
        return labels
    if np.abs(numbers).max() >= 2**53:  # such as seeds, which floats would run together
        return labels
    return pd.Series(numbers if np.any(numbers % 1) else numbers.astype(int), labels.index)


def _scenarios(table: Table, by: Sequence[str]) -> tuple[Any, list[dict[str, Any]]]:
    """Each row's place among the scenarios, and their levels in canonical order."""
    if not by:
        return 0, [{}]
    levels = {}
    for name in map(tidy, by):
        factor = name
        while factor in RESERVED or factor in OUTCOMES or factor in levels:
            factor += "_"
        if factor != name:
            table.notes.append(f"The summary has its own '{name}', so yours is called '{factor}'.")
        levels[factor] = _levels(table, name)
    frame = pd.DataFrame(levels)
    scenarios = frame.drop_duplicates().sort_values(list(levels)).to_dict("records")
    return frame.groupby(list(levels)).ngroup(), scenarios


def _check_values(table: Table, rows: pd.DataFrame, roles: Mapping[str, Any]) -> None:
    if not np.isfinite(rows.estimate).any():
        raise InputError(f"The column '{roles['estimate']}' of {table.title} holds no number.")
    rules = {
        "se": (lambda: rows.se < 0, "a standard error cannot be negative"),
        "df": (lambda: rows.df <= 0, "degrees of freedom must be positive"),
        "p_value": (lambda: (rows.p_value < 0) | (rows.p_value > 1), "a p-value lies in [0, 1]"),
        "lower": (lambda: rows.lower > rows.upper, "a lower bound cannot exceed the upper one"),
        "truth": (
            lambda: ~np.isfinite(rows.truth) & rows.estimate.notna(),
            "every estimate needs a finite truth",
        ),
    }
    for role, (broken, rule) in rules.items():
        if role in roles and broken().any():
            row = broken().idxmax()
            raise InputError(f"{table.at(row, roles[role])} holds {rows[role][row]:g}: {rule}.")


def _check_design(rows: pd.DataFrame, scenarios: list[Any], methods: list[str]) -> None:
    if len(methods) > MAX_METHODS or len(methods) * len(scenarios) > MAX_CELLS:
        raise InputError(
            f"The table has {len(methods):,} methods in {len(scenarios):,} scenarios. The limits "
            f"are {MAX_METHODS} methods and {MAX_CELLS:,} pairs of them. Check --method and --by."
        )
    if not rows.duplicated(["scenario", "method"]).any():
        raise InputError(
            "Each method has one row in each scenario, and a summary needs several replicates. "
            "Check --method and --by."
        )


def _check_truth(table: Table, rows: pd.DataFrame, name: Any) -> None:
    first = rows.groupby(["scenario", "method"]).truth.transform("first")
    if (differs := rows.truth.notna() & (rows.truth != first)).any():
        row = differs.idxmax()
        raise InputError(
            f"{table.at(row, name)} holds {rows.truth[row]}, and an earlier row of the same method "
            f"and scenario holds {first[row]}. Add the column to --by."
        )


def _check_reps(table: Table, rows: pd.DataFrame, name: str, scenarios: list[Any]) -> None:
    if (again := rows.duplicated(["scenario", "method", "rep"])).any():
        row = again.idxmax()
        raise InputError(
            f"{table.at(row, name)} repeats replicate {table.labels(name)[row]} of "
            f"'{rows.method[row]}' in {label(scenarios[rows.scenario[row]])}. Name the columns "
            "that tell such rows apart with --method and --by, or remove the duplicate."
        )
    several = rows.groupby("scenario").method.nunique().max() > 1
    if several and not rows.duplicated(["scenario", "rep"]).any():
        raise InputError(
            f"No two methods share a value of '{name}'. --rep names the column that says which "
            "simulated data set a row comes from."
        )
