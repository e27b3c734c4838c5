"""Analyse estimates that another tool made."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import montestudy
from montereport.io import manifest as manifests
from montereport.io.files import file_digest
from montereport.io.manifest import Imported, Manifest, Scenario
from montereport.results import Results, analyse
from montestudy.declare.design import RESERVED, label
from montestudy.errors import InputError, unknown
from montestudy.imported.table import Table, tidy

# Check another tool's table of estimates, and put it in a form that no row order affects.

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
    stored: list[str]  # the outcomes, of which the first is the estimate, or else the p-value
    outcomes: dict[str, list[str]]  # that each method has
    paired: bool
    columns: dict[str, Any]  # the column, or the number, that served in each role


def gather(table: Table, roles: Mapping[str, Any], by: Sequence[str]) -> Estimates:
    """`roles` names the column of each outcome and of truth, and the columns of method and rep."""
    roles = _complete(table, roles, by)
    numeric = [role for role in (*OUTCOMES, "variance", "truth") if role in roles]
    rows = pd.DataFrame({role: _numbers(table, roles[role]) for role in numeric}, table.cells.index)
    lead = "estimate" if "estimate" in roles else "p_value"
    _check_values(table, rows, roles, lead)
    if "variance" in rows:
        rows["se"] = np.sqrt(rows.pop("variance"))
    outcomes = [name for name in OUTCOMES if name in rows]
    rows.loc[rows[lead].isna(), outcomes] = np.nan
    rows["method"] = _methods(table, roles["method"]) if "method" in roles else tidy(roles[lead])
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
        # A fixed shuffle: figures take the first replicates, and sorted methods would look paired.
        rows = rows.sort_values(["scenario", "method", *outcomes]).sample(frac=1, random_state=0)
        rows["rep"] = rows.groupby(["scenario", "method"]).cumcount()
    if not (paired := "rep" in roles or len(methods) == 1):
        table.notes.append("No column was named with --rep, so there are no paired differences.")
    has = rows.groupby("method")[outcomes].count()
    returned = {m: [o for o in outcomes if has[o][m] or o == lead] for m in methods}
    columns = {role: ",".join(x) if isinstance(x, list) else x for role, x in roles.items()}
    return Estimates(
        rows, scenarios, methods, outcomes, returned, paired, columns | {"by": list(by)}
    )


def _complete(table: Table, given: Mapping[str, Any], by: Sequence[str]) -> dict[str, Any]:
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


def _methods(table: Table, names: Sequence[str]) -> pd.Series:
    """Several columns name a method together, as in `lasso, 0.1`. Some of them may be empty."""
    if len(names) == 1:
        return _labels(table, names[0])
    parts = pd.concat([_labels(table, names[0]), *map(table.labels, names[1:])], axis=1)
    joined = [", ".join(filter(None, row)) for row in parts.to_numpy()]
    if len(set(joined)) < len(parts.drop_duplicates()):
        raise InputError(f"Two methods get one name when {' and '.join(names)} are joined.")
    return pd.Series(joined, parts.index)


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
    if table.cells[table.find(name)].dtype == np.float32:  # so that Stata's 0.1 is 0.1
        numbers = numbers.astype(np.float32).astype(str).astype(float)
    if np.abs(numbers).max() >= 2**53:  # such as seeds, which floats would run together
        return labels
    return pd.Series(numbers if np.any(numbers % 1) else numbers.astype(int), labels.index)


def _factor(table: Table, name: str) -> pd.Series:
    """A missing value of R or Stata is the level NA, as it is in a CSV file that R wrote."""
    column = table.cells[table.find(name)]
    if column.isna().any() and (column.dtype.kind == "f" or column.dtype == "category"):
        table.notes.append(f"Where '{name}' is missing, its level is NA.")
        return column.astype(str).str.removesuffix(".0").where(column.notna(), "NA").map(tidy)
    return _levels(table, name)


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
        levels[factor] = _factor(table, name)
    frame = pd.DataFrame(levels)
    scenarios = frame.drop_duplicates().sort_values(list(levels)).to_dict("records")
    return frame.groupby(list(levels)).ngroup(), scenarios


def _check_values(table: Table, rows: pd.DataFrame, roles: Mapping[str, Any], lead: str) -> None:
    if not np.isfinite(rows[lead]).any():
        raise InputError(f"The column '{roles[lead]}' of {table.title} holds no number.")
    rules = {
        "se": (lambda: rows.se < 0, "a standard error cannot be negative"),
        "variance": (lambda: rows.variance < 0, "a variance cannot be negative"),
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


def _check_reps(table: Table, rows: pd.DataFrame, name: str, scenarios: list[Any]) -> None:
    if (again := rows.duplicated(["scenario", "method", "rep"])).any():
        row = again.idxmax()
        jobs = (
            " If each file is a scenario, add --by file. If files are parts of the same scenarios "
            f"and each counts from the start, use --rep file,{name}."
        ) * bool(table.files)
        raise InputError(
            f"{table.at(row, name)} repeats replicate {table.labels(name)[row]} of "
            f"'{rows.method[row]}' in {label(scenarios[rows.scenario[row]])}. Name the columns "
            "that tell such rows apart with --method and --by, or remove the duplicate." + jobs
        )
    several = rows.groupby("scenario").method.nunique().max() > 1
    if several and not rows.duplicated(["scenario", "rep"]).any():
        raise InputError(
            f"No two methods share a value of '{name}'. --rep names the column that says which "
            "simulated data set a row comes from."
        )


# Turn another tool's results into a results folder of ours, and analyse that.


def summarise(
    table: Table, estimates: Estimates, settings: dict[str, Any], command: str | None
) -> Results:
    """The folder is temporary, and lasts as long as the Results."""
    if settings["reference"] is not None:
        settings = settings | {"reference": _method(settings["reference"], estimates.methods)}
    root = Path(tempfile.mkdtemp(prefix="montestudy-"))
    try:
        folder = root / _name(table)
        folder.mkdir()
        scenarios = _write_replicates(folder / "replicates.parquet", estimates)
        manifest = _manifest(table, estimates, scenarios, folder, command=command, **settings)
        analyse(folder, manifest)
        manifests.write(folder, manifest)
        results = Results(folder, manifest)
    except BaseException:
        shutil.rmtree(root, ignore_errors=True)
        raise
    weakref.finalize(results, shutil.rmtree, root, ignore_errors=True)
    return results


def _method(name: object, methods: list[str]) -> str:
    found = [method for method in methods if method == tidy(name)]
    found = found or [method for method in methods if method.casefold() == tidy(name).casefold()]
    if len(found) != 1:
        raise unknown("reference method", name, methods)
    return found[0]


def _name(table: Table) -> str:
    stem = table.path.stem.removesuffix(".csv") if table.path else ""
    return re.sub(r"[^A-Za-z0-9]+", "-", stem).strip("-")[:100] or "results"


def _write_replicates(path: Path, estimates: Estimates) -> list[Scenario]:
    """Give every method a row for each replicate of its scenario. Returns the scenarios."""
    outcomes, scenarios = estimates.stored, []
    schema = pa.schema(
        {name: pa.scalar(level).type for name, level in estimates.scenarios[0].items()}
        | {"method": pa.string(), "rep": pa.int64(), "status": pa.string(), "message": pa.string()}
        | dict.fromkeys(outcomes, pa.float64())
    )
    with pq.ParquetWriter(path, schema) as writer:
        for index, rows in estimates.rows.groupby("scenario"):
            levels, reps = estimates.scenarios[index], np.unique(rows.rep)
            lacks, truth = {}, {}
            for method in estimates.methods:
                cell = rows[rows.method == method].set_index("rep").reindex(reps)
                given = [name for name in estimates.outcomes[method] if cell[name].notna().any()]
                if given and given != estimates.outcomes[method]:
                    lacks[method] = [o for o in estimates.outcomes[method] if o not in given]
                if "truth" in cell and "truth" not in outcomes:
                    known = (cell if cell.truth.notna().any() else rows).truth.dropna().unique()
                    if len(known) == 1:
                        truth[method] = {"estimate": float(known[0])}
                columns = {"method": method, "rep": np.arange(len(reps))}
                columns |= _statuses(cell, outcomes[0], given)
                frame = cell[outcomes].assign(**columns)
                for name, level in levels.items():
                    frame[name] = level
                batch = pa.Table.from_pandas(frame, schema, preserve_index=False)
                writer.write_table(batch, row_group_size=2**16)
            scenarios.append(Scenario(levels=levels, reps=len(reps), lacks=lacks, truth=truth))
    return scenarios


def _statuses(cell: pd.DataFrame, lead: str, outcomes: list[str]) -> dict[str, np.ndarray]:
    status, message = np.full(len(cell), "ok", object), np.full(len(cell), None, object)
    odd = {f"{name} is missing": cell[name].isna() for name in outcomes[1:]}
    odd |= {f"{name} is not finite": np.isinf(cell[name]) for name in outcomes[:2] if name != "df"}
    for text, rows in odd.items():
        status[rows], message[rows] = "warning", text
    status[cell[lead].isna()] = "error"
    message[cell[lead].isna()] = f"the {lead.replace('_', '-')} is missing"
    message[cell.method.isna()] = "the table has no row for this replicate"
    return {"status": status, "message": message}


def _manifest(
    table: Table, estimates: Estimates, scenarios: list[Scenario], folder: Path, **settings: Any
) -> Manifest:
    imported = Imported(
        source=table.title,
        digest=file_digest(table.path) if table.path else None,
        rows=len(table.cells),
        columns=estimates.columns,
        paired=estimates.paired,
        notes=table.notes,
        content=file_digest(folder / "replicates.parquet"),
    )
    manifest = Manifest(
        name=_name(table),
        imported=imported,
        methods=estimates.methods,
        factors={
            name: sorted({levels[name] for levels in estimates.scenarios})
            for name in estimates.scenarios[0]
        },
        scenarios=scenarios,
        reps=max(scenario.reps for scenario in scenarios),
        outcomes=estimates.outcomes,
        main=_main(estimates),
        montestudy=montestudy.__version__,
        **settings,
    )
    manifest.infer_structures()
    for outcomes in ({each.name: each for each in found} for found in manifest.structures):
        if {"estimate", "truth"} <= outcomes.keys():
            outcomes["estimate"].companions["truth"] = "truth"
            outcomes["truth"].accompanies = "estimate"
    return manifest


def _main(estimates: Estimates) -> tuple[str, str]:
    if "estimate" not in estimates.stored:
        return "p_value", "power"
    return "estimate", "bias" if "truth" in estimates.rows else "mean"
