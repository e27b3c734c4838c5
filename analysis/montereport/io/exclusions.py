"""exclusions.parquet: the replicates that an analysis leaves out, or takes from another method.

replicates.parquet always holds what the methods returned. In memory, each replicate has an
exclusion code that says what the analysis reads in its place.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from montereport.io.manifest import Manifest, Place
from montereport.io.tables import read_table

FILE = "exclusions.parquet"

# The exclusion codes. A code above 0 means that the replicate is taken from the method of that
# number, counted from 1 in alphabetical order.
KEPT = 0
EXCLUDED = -1  # a rule picked it
DROPPED = -2  # it is left out because another method lost this replicate
CODE_COLUMN = "(exclusion code)"  # the name under which the codes can be read as a column

Read = Callable[[int, str, str, int, int], np.ndarray]  # scenario, method, column, start and stop
Codes = dict[Place, np.ndarray]  # for the cells in which not every replicate is KEPT

_SCHEMA = pa.schema(
    {
        "scenario": pa.int64(),
        "method": pa.string(),
        "rep": pa.int64(),
        "status": pa.string(),
        "source": pa.string(),
    }
)


def fallback_code(manifest: Manifest, method: str) -> int:
    """The code of a replicate that is taken from this method."""
    return sorted(manifest.methods).index(method) + 1


def by_status(
    manifest: Manifest, codes: np.ndarray
) -> Iterator[tuple[str, str | None, np.ndarray]]:
    """For each code but KEPT in a cell: its status, its fallback method if any, and its reps."""
    for code in np.unique(codes[codes != KEPT]).tolist():
        status = {EXCLUDED: "excluded", DROPPED: "dropped"}.get(code, "replaced")
        source = sorted(manifest.methods)[code - 1] if code > 0 else None
        yield status, source, np.flatnonzero(codes == code)


def reason(status: str, source: str | None) -> str:
    """The `message` of a replicate that was left out or replaced."""
    if source:
        return f"taken from {source}"
    if status == "excluded":
        return "left out by the rule"
    return "left out because another method lost this replicate"


def reader(manifest: Manifest, read_raw: Read, codes: Codes) -> Read:
    """A function that reads the replicates with the exclusions applied."""
    columns = [
        {outcome.name for outcome in structure if outcome.is_column} | {"status", "message"}
        for structure in manifest.structures
    ]
    truths = {
        outcome.companions.get("truth")
        for structure in manifest.structures
        for outcome in structure
    }

    def read(index: int, method: str, name: str, start: int, stop: int) -> np.ndarray:
        row_codes = codes[index, method][start:stop] if (index, method) in codes else None
        if name == CODE_COLUMN:
            return np.zeros(stop - start) if row_codes is None else row_codes.astype(float)
        raw = read_raw(index, method, name, start, stop)
        if row_codes is None:
            return raw
        blank: Any = None if raw.dtype == object else np.nan
        values = np.where(row_codes == KEPT, raw, blank)
        for _, source, rows in by_status(manifest, row_codes):
            if source and name in columns[manifest.scenarios[index].structure[source]]:
                values[rows] = read_raw(index, source, name, start, stop)[rows]
        if name in truths:  # a fallback is judged against the truth of the method that it replaces
            return np.where((row_codes > KEPT) & np.isfinite(raw), raw, values)
        return values

    return read


def write(folder: Path, manifest: Manifest, codes: Codes) -> None:
    with pq.ParquetWriter(folder / FILE, _SCHEMA) as file:
        for index, method in sorted(codes):
            for status, source, reps in by_status(manifest, codes[index, method]):
                constants = {
                    "scenario": index,
                    "method": method,
                    "status": status,
                    "source": source,
                }
                columns = {
                    name: pa.repeat(pa.scalar(value, _SCHEMA.field(name).type), len(reps))
                    for name, value in constants.items()
                }
                file.write_table(pa.table(columns | {"rep": reps}, _SCHEMA))


def read(folder: Path, manifest: Manifest) -> Codes:
    codes: Codes = {}
    if manifest.exclusions:
        rows = read_table(folder, "exclusions").to_pandas().fillna({"source": ""})
        groups: Any = rows.groupby(["scenario", "method", "status", "source"])
        for (index, method, status, source), group in groups:
            cell_codes = codes.setdefault(
                (int(index), method), all_kept(manifest.scenarios[index].reps)
            )
            left_out = EXCLUDED if status == "excluded" else DROPPED
            cell_codes[group.rep.to_numpy()] = (
                fallback_code(manifest, source) if source else left_out
            )
    return codes


def all_kept(reps: int) -> np.ndarray:
    return np.full(reps, KEPT, np.int16)
