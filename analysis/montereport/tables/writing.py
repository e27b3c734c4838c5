"""The columns of the tables that an analysis writes. data/README.md defines them."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from montereport.tables.manifest import PLAIN, Manifest

FAMILY = "method_family"
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_WHAT: dict[str, type] = {"method": str, "outcome": str, "measure": str}
_VALUE: dict[str, type] = {"value": float, "mcse": float, "n_reps": int, "n_failed": int}
COLUMNS: dict[str, dict[str, type]] = {
    "summary": _WHAT | _VALUE | {"theory": float, "n_warned": int, "note": str},
    "contrasts": _WHAT | {"versus_method": str, "versus_scenario": str} | _VALUE,
    "failures": {"method": str, "status": str, "n_reps": int, "rep": int, "message": str},
    "claims": {
        "claim": str,
        "statement": str,
        "control": bool,
        "check": str,
        "relation": str,
        "theory": float,
        "estimate": float,
        "mcse": float,
        "allowance": float,
        "margin": float,
        "critical_z": float,
        "verdict": str,
        "figure": str,
        "lower": float,
        "upper": float,
        "observation": bool,
        "what": str,
    },
}


def write_table(folder: Path, name: str, rows: list[dict[str, Any]], manifest: Manifest) -> None:
    pq.write_table(table(name, rows, manifest), folder / f"{name}.parquet")


def table(name: str, rows: list[dict[str, Any]], manifest: Manifest) -> pa.Table:
    if name == "claims":  # they belong to no scenario
        return _typed(rows, COLUMNS[name])
    bounds = dict.fromkeys(manifest.bounds, float) if name in ("summary", "contrasts") else {}
    plain = PLAIN if name == "summary" and manifest.controls else {}
    return labelled(rows, COLUMNS[name] | bounds | plain, manifest)


def labelled(rows: list[dict[str, Any]], columns: dict[str, type], manifest: Manifest) -> pa.Table:
    """The factors, the method and, if methods have them, their family and parameters come first."""
    first = {factor: type(level) for factor, level in manifest.scenarios[0].levels.items()}
    first["method"] = str
    if manifest.variants:
        first[FAMILY] = str
        for name, levels in manifest.parameters.items():
            first[name] = next((type(level) for level in levels if level is not None), str)
        variants = {method: manifest.variant(method) for method in manifest.methods}
        about = {method: {FAMILY: each.family} | each.levels for method, each in variants.items()}
        rows = [row | about[row["method"]] for row in rows]
    return _typed(rows, first | columns)


def _typed(rows: list[dict[str, Any]], columns: dict[str, type]) -> pa.Table:
    """With fixed column types, and with null for NaN."""
    return pa.table(
        {
            column: pa.array([row.get(column) for row in rows], _TYPES[kind], from_pandas=True)
            for column, kind in columns.items()
        }
    )
