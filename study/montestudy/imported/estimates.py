"""Check another tool's table of estimates, and put it in a form that no row order affects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from montestudy.declare.design import RESERVED, label
from montestudy.errors import InputError
from montestudy.imported import levels
from montestudy.imported.reshape import values_of
from montestudy.imported.table import Table, alike, tidy_text
from montestudy.imported.unnamed_factors import check_no_factor_is_forgotten

OUTCOMES = ("estimate", "se", "df", "lower", "p_value", "upper")  # in the order of the tables
MAX_METHODS = 100
MAX_CELLS = 10_000  # scenarios × methods


@dataclass(frozen=True)
class Estimates:
    """Another tool's estimates, once they have been checked.

    Attributes
    ----------
    rows : DataFrame
        `scenario` (a position in `scenarios`), `method`, `rep`, the outcomes, and any `truth`.
        Its index is the position of each row in the table.
    scenarios : list of dict
        The levels of each scenario, in order.
    factors : dict
        The levels of each factor, in the order that the table declares or else in sorted order.
    methods : list of str
        In order, likewise.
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
    factors: dict[str, list[Any]]
    methods: list[str]
    stored: list[str]
    outcomes: dict[str, list[str]]
    paired: bool
    columns: dict[str, Any]


def collect_estimates(
    table: Table, roles: Mapping[str, Any], by: Sequence[str], pooled: Sequence[str]
) -> Estimates:
    """Read and check the estimates in a table that has one in each row.

    `roles` has the column of each outcome and of the truth, and the lists of columns for `method`
    and `rep`. `by` names the factors, and `pooled` the columns that are known not to be factors.
    """
    roles, by, unused = _check_roles(table, roles, by, pooled)
    numeric = [role for role in (*OUTCOMES, "variance", "truth") if role in roles]
    rows = pd.DataFrame({role: values_of(table, role, roles[role]) for role in numeric})
    primary = next(role for role in ("estimate", "lower", "p_value") if role in roles)
    _check_rows_are_identified(table, rows[primary].isna(), roles, by)
    _check_values(table, rows, roles, primary)
    if "variance" in rows:
        rows["se"] = np.sqrt(rows.pop("variance"))
    outcomes = [name for name in OUTCOMES if name in rows]
    rows.loc[rows[primary].isna(), outcomes] = np.nan
    if "method" in roles:
        rows["method"] = levels.method_names(table, roles["method"])
    else:
        rows["method"] = pd.Categorical([tidy_text(roles[primary])] * len(rows))
    rows["scenario"], scenarios, factors = _scenarios(table, by)
    methods = list(rows.method.cat.categories)
    _check_design(rows, scenarios, methods)
    check_no_factor_is_forgotten(table, rows, unused)
    if "truth" in rows and _truth_varies(table, rows, roles["truth"], primary):
        outcomes.append("truth")
        table.notes.append(
            f"'{roles['truth']}' varies within a scenario, so each row is judged by its own truth."
        )
    if "rep" in roles:
        reps = pd.DataFrame(
            {k: levels.typed_levels(table, name).codes for k, name in enumerate(roles["rep"])}
        )
        rows["rep"] = reps.groupby(list(reps)).ngroup()
        _check_reps(table, rows, roles["rep"][-1], scenarios)
    else:
        # Sort, so that the order of the rows has no effect. Then shuffle in a fixed way, since
        # figures show the first replicates, and sorted methods would look as if they were paired.
        rows = rows.sort_values(["scenario", "method", *outcomes]).sample(frac=1, random_state=0)
        rows["rep"] = rows.groupby(["scenario", "method"], observed=True).cumcount()
    paired = "rep" in roles or len(methods) == 1
    if not paired:
        table.notes.append("No column was named with --rep, so there are no paired differences.")
    counts = rows.groupby("method", observed=True)[outcomes].count()
    returned = {
        method: [name for name in outcomes if counts[name][method] or name == primary]
        for method in methods
    }
    columns = {
        role: ",".join(source) if isinstance(source, list) else source
        for role, source in roles.items()
    }
    return Estimates(
        rows, scenarios, factors, methods, outcomes, returned, paired, columns | {"by": list(by)}
    )


def _check_roles(
    table: Table, given: Mapping[str, Any], by: Sequence[str], pooled: Sequence[str]
) -> tuple[dict[str, Any], list[str], list[str]]:
    """Check that the roles fit together, and add columns called `method`, `rep` or `term`.

    Returns the roles, the factors, and the columns whose levels would be pooled unawares.
    """
    roles = {role: value for role, value in given.items() if value is not None}
    if ("lower" in roles) != ("upper" in roles):
        raise InputError("An interval needs both --lower and --upper.")
    if "se" in roles and "variance" in roles:
        raise InputError("Give --se or --variance, and not both.")
    for role in sorted(roles.keys() & {"truth", "se", "variance"}):
        if "estimate" not in roles and not (role == "truth" and "lower" in roles):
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
    accounted_for = {*used, *map(table.find, pooled)}
    for role in ("method", "rep"):  # to overlook such a column would pool unlike rows
        if role not in roles and table.has(role) and table.find(role) not in accounted_for:
            roles[role], used[table.find(role)] = [role], role
            table.notes.append(f"The column '{role}' was taken for --{role}.")
    is_term_free = table.has("term") and table.find("term") not in accounted_for
    if is_term_free and table.labels("term")[~table.is_missing("term")].nunique() > 1:
        by, used[table.find("term")] = [*by, "term"], "by"
        table.notes.append("The column 'term' was taken for --by.")
    if unused := [name for k, name in enumerate(table.names) if k not in used]:
        table.notes.append(f"Columns not used: {', '.join(unused)}.")
    unused += [table.names[k] for k, role in used.items() if role == "truth"]
    pooled = [table.names[table.find(name)] for name in pooled]
    return roles, list(by), [x for x in unused if x not in pooled and table.names.count(x) == 1]


def _check_rows_are_identified(
    table: Table, has_failed: pd.Series, roles: Mapping[str, Any], by: Sequence[str]
) -> None:
    """Refuse a failed row that does not say whose failure it is."""
    names = [*roles.get("method", ()), *roles.get("rep", ()), *by]
    for name in names if has_failed.any() else ():
        if (is_missing := table.is_missing(name)).any() and has_failed[is_missing].all():
            raise InputError(
                f"{table.locate(table.cells.index[is_missing.argmax()], name)} is missing, and the "
                f"row has no result. If it is a replicate that failed, fill in {', '.join(names)}, "
                "so that it can be counted. Otherwise remove the row."
            )


def _scenarios(
    table: Table, by: Sequence[str]
) -> tuple[Any, list[dict[str, Any]], dict[str, list[Any]]]:
    """Each row's place among the scenarios, those scenarios in order, and each factor's levels."""
    if not by:
        return 0, [{}], {}
    columns: dict[str, pd.Categorical] = {}
    for name in map(tidy_text, by):
        factor = name
        while factor in RESERVED or factor in OUTCOMES or factor in columns:
            factor += "_"
        if factor != name:
            table.notes.append(
                f"The summary has its own column '{name}', so your factor is called '{factor}'."
            )
        columns[factor] = levels.factor(table, name)
    factors = {name: column.categories.tolist() for name, column in columns.items()}
    codes = pd.DataFrame({name: column.codes for name, column in columns.items()})
    distinct = codes.drop_duplicates().sort_values(list(codes)).to_dict("records")
    scenarios = [{name: factors[name][row[name]] for name in factors} for row in distinct]
    return codes.groupby(list(codes)).ngroup(), scenarios, factors


def _truth_varies(table: Table, rows: pd.DataFrame, name: str, primary: str) -> bool:
    """Whether it differs between replicates. A method may lack it, in the whole of a scenario."""
    truths = rows.groupby(["scenario", "method"], observed=True).truth
    if (
        is_gap := rows.truth.isna() & rows[primary].notna() & (truths.transform("count") > 0)
    ).any():
        raise InputError(
            f"{table.locate(table.cells.index[is_gap.argmax()], name)} has no truth, though other "
            "rows of its method and scenario have one. Fill it in or, if the rows are of different "
            "estimands, name the column that tells them apart with --by."
        )
    return bool((truths.nunique() > 1).any())


def _check_values(table: Table, rows: pd.DataFrame, roles: Mapping[str, Any], primary: str) -> None:
    """Refuse the first impossible value, such as a negative standard error."""
    for role in (primary, "truth"):
        if role in rows and not np.isfinite(rows[role]).any():
            raise InputError(f"The column '{roles[role]}' of {table.title} holds no number.")
    rules = {
        "se": (lambda: rows.se < 0, "a standard error cannot be negative"),
        "variance": (lambda: rows.variance < 0, "a variance cannot be negative"),
        "df": (lambda: rows.df <= 0, "degrees of freedom must be positive"),
        "p_value": (
            lambda: (rows.p_value < 0) | (rows.p_value > 1),
            "a p-value must lie in [0, 1]",
        ),
        "lower": (lambda: rows.lower > rows.upper, "a lower bound cannot exceed the upper one"),
        "truth": (lambda: np.isinf(rows.truth) & rows[primary].notna(), "a truth must be finite"),
    }
    for role, (is_broken, rule) in rules.items():
        if role in roles and is_broken().any():
            row = is_broken().idxmax()
            where = table.locate(table.cells.index[row], roles[role])
            raise InputError(f"{where} holds {rows[role][row]:g}: {rule}.")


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
        row = int(is_repeat.argmax())
        message = (
            f"{table.locate(table.cells.index[row], name)} repeats replicate "
            f"{table.labels(name).iloc[row]} of '{rows.method[row]}' in "
            f"{label(scenarios[rows.scenario[row]])}. Name the columns "
            "that tell such rows apart with --method and --by, or remove the duplicate."
        )
        if table.files:
            message += (
                " If each file is a scenario, add --by file. If the files are parts of the same "
                f"scenarios, and each numbers its replicates from the start, use --rep file,{name}."
            )
        raise InputError(message)
    for spellings in alike(rows.method.cat.categories):
        if not rows[rows.method.isin(spellings)].duplicated(["scenario", "rep"]).any():
            raise InputError(
                f"The methods '{spellings[0]}' and '{spellings[1]}' never share a replicate, so "
                "they may be one. Spell them alike or, if they differ, rename one."
            )
    has_several_methods = rows.groupby("scenario").method.nunique().max() > 1
    if has_several_methods and not rows.duplicated(["scenario", "rep"]).any():
        raise InputError(
            f"No two methods share a value of '{name}'. --rep names the column that says which "
            "simulated data set a row comes from."
        )
