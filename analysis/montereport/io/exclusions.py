"""exclusions.parquet: the replicates that an analysis leaves out, or takes from another method.

replicates.parquet always holds what the methods returned. These fates are laid over it.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from montereport.io.manifest import Manifest, Place

FILE = "exclusions.parquet"
KEPT, EXCLUDED, DROPPED = 0, -1, -2  # a fate above 0 is the number of a method, from 1
FATE = "(fate)"  # reads as a column

Read = Callable[[int, str, str, int, int], np.ndarray]  # a place, a column, start and stop
Fates = dict[Place, np.ndarray]  # one for each replicate, in the cells that have any but KEPT

_SCHEMA = pa.schema(
    {
        "scenario": pa.int64(),
        "method": pa.string(),
        "rep": pa.int64(),
        "status": pa.string(),
        "source": pa.string(),
    }
)


def fate_from(manifest: Manifest, method: str) -> int:
    return sorted(manifest.methods).index(method) + 1


def kinds(manifest: Manifest, fates: np.ndarray) -> Iterator[tuple[str, str | None, np.ndarray]]:
    """Each status that some replicates of a cell have, the method that stands in, and which."""
    for fate in np.unique(fates[fates != KEPT]).tolist():
        status = {EXCLUDED: "excluded", DROPPED: "dropped"}.get(fate, "replaced")
        source = sorted(manifest.methods)[fate - 1] if fate > 0 else None
        yield status, source, np.flatnonzero(fates == fate)


def reason(status: str, source: str | None) -> str:
    if source:
        return f"taken from {source}"
    return "left out by the rule" if status == "excluded" else "left out with another method's"


def applied(manifest: Manifest, raw: Read, fates: Fates) -> Read:
    """Read the replicates as the analysis sees them."""
    columns = [
        {each.name for each in found if each.is_column} | {"status", "message"}
        for found in manifest.structures
    ]
    truths = {each.companions.get("truth") for found in manifest.structures for each in found}

    def read(index: int, method: str, name: str, start: int, stop: int) -> np.ndarray:
        own = fates[index, method][start:stop] if (index, method) in fates else None
        if name == FATE:
            return np.zeros(stop - start) if own is None else own.astype(float)
        values = raw(index, method, name, start, stop)
        if own is None:
            return values
        blank: Any = None if values.dtype == object else np.nan
        found = np.where(own == KEPT, values, blank)
        for _, source, rows in kinds(manifest, own):
            if source and name in columns[manifest.scenarios[index].structure[source]]:
                found[rows] = raw(index, source, name, start, stop)[rows]
        if name in truths:  # a method that stands in is judged against the other's estimand
            return np.where((own > 0) & np.isfinite(values), values, found)
        return found

    return read


def write(folder: Path, manifest: Manifest, fates: Fates) -> None:
    with pq.ParquetWriter(folder / FILE, _SCHEMA) as file:
        for index, method in sorted(fates):
            for status, source, reps in kinds(manifest, fates[index, method]):
                same = {"scenario": index, "method": method, "status": status, "source": source}
                columns = {
                    name: pa.repeat(pa.scalar(value, _SCHEMA.field(name).type), len(reps))
                    for name, value in same.items()
                }
                file.write_table(pa.table(columns | {"rep": reps}, _SCHEMA))


def read(folder: Path, manifest: Manifest) -> Fates:
    fates: Fates = {}
    if manifest.exclusions:
        rows = pq.read_table(folder / FILE).to_pandas().fillna({"source": ""})
        groups: Any = rows.groupby(["scenario", "method", "status", "source"])
        for (index, method, status, source), some in groups:
            own = fates.setdefault((int(index), method), kept(manifest.scenarios[index].reps))
            left_out = EXCLUDED if status == "excluded" else DROPPED
            own[some.rep.to_numpy()] = fate_from(manifest, source) if source else left_out
    return fates


def kept(reps: int) -> np.ndarray:
    return np.full(reps, KEPT, np.int16)
