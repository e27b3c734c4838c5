"""The columns of the tables that an analysis writes. data/README.md defines them."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from montereport.tables.manifest import Manifest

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
    },
}


def write_table(folder: Path, name: str, rows: list[dict[str, Any]], manifest: Manifest) -> None:
    """Write rows with fixed column types, and with null for NaN. Claims belong to no scenario."""
    levels = {} if name == "claims" else manifest.scenarios[0].levels
    columns = {factor: type(level) for factor, level in levels.items()} | COLUMNS[name]
    if name in ("summary", "contrasts"):
        columns |= dict.fromkeys(manifest.bounds, float)
    arrays = {
        column: pa.array([row.get(column) for row in rows], _TYPES[kind], from_pandas=True)
        for column, kind in columns.items()
    }
    pq.write_table(pa.table(arrays), folder / f"{name}.parquet")
