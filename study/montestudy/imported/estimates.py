"""Check another tool's table of estimates, and put it in a form that no row order affects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from montestudy.declare.design import RESERVED, label
from montestudy.errors import InputError
from montestudy.imported.table import Table, tidy_text

OUTCOMES = ("estimate", "se", "df", "lower", "p_value", "upper")  # in the order of the tables
MAX_METHODS = 100
MAX_CELLS = 10_000  # scenarios × methods
_THOUSANDS = r"[1-9][0-9]{0,2}([., ][0-9]{3})+"  # as text, these would sort wrongly


@dataclass(frozen=True)
class Estimates:
    """Another tool's estimates, once they have been checked.

    Attributes
    ----------
    rows : DataFrame
        `scenario` (a position in `scenarios`), `method`, `rep`, the outcomes, and any `truth`.
    scenarios : list of dict
        The levels of each scenario, in sorted order.
    methods : list of str
        In sorted order.
    stored : list of str
        All the outcomes. The first is the estimate or, if there is none, the p-value.
    outcomes : dict
        The outcomes that each method has.
    paired : bool
        Whether rows of different methods with the same `rep` come from the same data set.
    columns : dict
        The column, or the number, that served in each role.
    """

    rows: pd.DataFrame
    scenarios: list[dict[str, Any]]
    methods: list[str]
    stored: list[str]
    outcomes: dict[str, list[str]]
    paired: bool
    columns: dict[str, Any]


def collect_estimates(table: Table, roles: Mapping[str, Any], by: Sequence[str]) -> Estimates:
    """Read and check the estimates in a table that has one in each row.

    `roles` has the column of each outcome and of the truth, and the lists of columns for `method`
    and `rep`. `by` names the factors.
    """
    roles = _check_roles(table, roles, by)
    numeric = [role for role in (*OUTCOMES, "variance", "truth") if role in roles]
    rows = pd.DataFrame({role: _numbers(table, roles[role]) for role in numeric}, table.cells.index)
    primary = "estimate" if "estimate" in roles else "p_value"
    _check_values(table, rows, roles, primary)
    if "variance" in rows:
        rows["se"] = np.sqrt(rows.pop("variance"))
    outcomes = [name for name in OUTCOMES if name in rows]
    rows.loc[rows[primary].isna(), outcomes] = np.nan
    if "method" in roles:
        rows["method"] = _method_names(table, roles["method"])
    else:
        rows["method"] = tidy_text(roles[primary])
    rows["scenario"], scenarios = _scenarios(table, by)
    methods = sorted(rows.method.unique())
    _check_design(rows, scenarios, methods)
    if "truth" in rows and (rows.groupby(["scenario", "method"]).truth.nunique() > 1).any():
        outcomes.append("truth")
        table.notes.append(
            f"'{roles['truth']}' varies within a scenario, so each row is judged by its own truth. "
            "If it is a factor, add it to --by."
        )
    if "rep" in roles:
        reps = pd.DataFrame({k: _levels(table, name) for k, name in enumerate(roles["rep"])})
        rows["rep"] = reps.groupby(list(reps)).ngroup()
        _check_reps(table, rows, roles["rep"][-1], scenarios)
    else:
        # Sort, so that the order of the rows has no effect. Then shuffle in a fixed way, since
        # figures show the first replicates, and sorted methods would look as if they were paired.
        rows = rows.sort_values(["scenario", "method", *outcomes]).sample(frac=1, random_state=0)
        rows["rep"] = rows.groupby(["scenario", "method"]).cumcount()
    paired = "rep" in roles or len(methods) == 1
    if not paired:
        table.notes.append("No column was named with --rep, so there are no paired differences.")
    counts = rows.groupby("method")[outcomes].count()
    returned = {
        method: [name for name in outcomes if counts[name][method] or name == primary]
        for method in methods
    }
    columns = {
        role: ",".join(source) if isinstance(source, list) else source
        for role, source in roles.items()
    }
    return Estimates(
        rows, scenarios, methods, outcomes, returned, paired, columns | {"by": list(by)}
    )


def _check_roles(table: Table, given: Mapping[str, Any], by: Sequence[str]) -> dict[str, Any]:
    """Check that the roles fit together, and add columns called `method` or `rep` to them."""
    roles = {role: value for role, value in given.items() if value is not None}
    if ("lower" in roles) != ("upper" in roles):
        raise InputError("An interval needs both --lower and --upper.")
    if "se" in roles and "variance" in roles:
        raise InputError("Give --se or --variance, and not both.")
    for role in sorted(roles.keys() & {"truth", "se", "variance", "lower"}):
        if "estimate" not in roles:
            raise InputError(f"--{role} needs --estimate.")
    if "df" in roles and roles.keys().isdisjoint({"se", "variance"}):
        raise InputError("--df needs --se: together they make a t interval.")
    for role in {"truth", "df"} & roles.keys():
        roles[role] = table.number_or_name(role, roles[role])
    named = [(role, v) for role, v in roles.items() if isinstance(v, str)]
    named += [(role, name) for role in ("method", "rep") for name in roles.get(role, ())]
    used: dict[int, str] = {}
    for role, name in (*named, *(("by", name) for name in by)):
        other = used.get(table.find(name))
        if other and (other, role) not in (("truth", "by"), ("df", "by")):
            raise InputError(f"The column '{name}' is given for both {other} and {role}.")
        used[table.find(name)] = role
    for role in ("method", "rep"):  # to overlook such a column would pool unlike rows
        if role not in roles and table.has(role) and table.find(role) not in used:
            roles[role], used[table.find(role)] = [role], role
            table.notes.append(f"The column '{role}' was taken for --{role}.")
    if unused := [name for k, name in enumerate(table.names) if k not in used]:
        table.notes.append(f"Columns not used: {', '.join(unused)}.")
    return roles


def _method_names(table: Table, names: Sequence[str]) -> pd.Series:
    """Several columns name a method together, as in `lasso, 0.1`. Some of them may be empty."""
    if len(names) == 1:
        return _labels(table, names[0])
    parts = pd.concat([_labels(table, names[0]), *map(table.labels, names[1:])], axis=1)
    joined = [", ".join(filter(None, row)) for row in parts.to_numpy()]
    if len(set(joined)) < len(parts.drop_duplicates()):
        raise InputError(
            f"Two different methods would get the same name if {' and '.join(names)} were joined."
        )
    return pd.Series(joined, parts.index)


def _numbers(table: Table, source: float | str) -> np.ndarray:
    return np.full(len(table.cells), source) if isinstance(source, float) else table.numbers(source)


def _labels(table: Table, name: str) -> pd.Series:
    """A column as text, in which no cell may be empty."""
    labels = table.labels(name)
    if (empty := labels == "").any():
        raise InputError(
            f"{table.locate(empty.idxmax(), name)} is empty. Fill it in, or remove the row."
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
    if table.cells[table.find(name)].dtype == np.float32:  # so that Stata's 0.1 is 0.1
        numbers = numbers.astype(np.float32).astype(str).astype(float)
    if np.abs(numbers).max() >= 2**53:  # such as seeds, which floats would run together
        return labels
    return pd.Series(numbers if np.any(numbers % 1) else numbers.astype(int), labels.index)


def _factor(table: Table, name: str) -> pd.Series:
    """A factor's levels. A missing value of R or Stata is the level NA, as in R's CSV files."""
    column = table.cells[table.find(name)]
    if column.isna().any() and (column.dtype.kind == "f" or column.dtype == "category"):
        table.notes.append(f"Where '{name}' is missing, its level is NA.")
        return column.astype(str).str.removesuffix(".0").where(column.notna(), "NA").map(tidy_text)
    return _levels(table, name)


def _scenarios(table: Table, by: Sequence[str]) -> tuple[Any, list[dict[str, Any]]]:
    """Each row's place among the scenarios, and their levels in canonical order."""
    if not by:
        return 0, [{}]
    levels = {}
    for name in map(tidy_text, by):
        factor = name
        while factor in RESERVED or factor in OUTCOMES or factor in levels:
            factor += "_"
        if factor != name:
            table.notes.append(
                f"The summary has its own column '{name}', so your factor is called '{factor}'."
            )
        levels[factor] = _factor(table, name)
    frame = pd.DataFrame(levels)
    scenarios = frame.drop_duplicates().sort_values(list(levels)).to_dict("records")
    return frame.groupby(list(levels)).ngroup(), scenarios


def _check_values(table: Table, rows: pd.DataFrame, roles: Mapping[str, Any], primary: str) -> None:
    """Refuse the first impossible value, such as a negative standard error."""
    if not np.isfinite(rows[primary]).any():
        raise InputError(f"The column '{roles[primary]}' of {table.title} holds no number.")
    rules = {
        "se": (lambda: rows.se < 0, "a standard error cannot be negative"),
        "variance": (lambda: rows.variance < 0, "a variance cannot be negative"),
        "df": (lambda: rows.df <= 0, "degrees of freedom must be positive"),
        "p_value": (
            lambda: (rows.p_value < 0) | (rows.p_value > 1),
            "a p-value must lie in [0, 1]",
        ),
        "lower": (lambda: rows.lower > rows.upper, "a lower bound cannot exceed the upper one"),
        "truth": (
            lambda: ~np.isfinite(rows.truth) & rows.estimate.notna(),
            "every estimate needs a finite truth",
        ),
    }
    for role, (is_broken, rule) in rules.items():
        if role in roles and is_broken().any():
            row = is_broken().idxmax()
            raise InputError(f"{table.locate(row, roles[role])} holds {rows[role][row]:g}: {rule}.")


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


def _check_reps(table: Table, rows: pd.DataFrame, name: str, scenarios: list[Any]) -> None:
    """Check that the column of replicates tells a method's rows apart, and pairs the methods."""
    if (is_repeat := rows.duplicated(["scenario", "method", "rep"])).any():
        row = is_repeat.idxmax()
        message = (
            f"{table.locate(row, name)} repeats replicate {table.labels(name)[row]} of "
            f"'{rows.method[row]}' in {label(scenarios[rows.scenario[row]])}. Name the columns "
            "that tell such rows apart with --method and --by, or remove the duplicate."
        )
        if table.files:
            message += (
                " If each file is a scenario, add --by file. If the files are parts of the same "
                f"scenarios, and each numbers its replicates from the start, use --rep file,{name}."
            )
        raise InputError(message)
    has_several_methods = rows.groupby("scenario").method.nunique().max() > 1
    if has_several_methods and not rows.duplicated(["scenario", "rep"]).any():
        raise InputError(
            f"No two methods share a value of '{name}'. --rep names the column that says which "
            "simulated data set a row comes from."
        )
