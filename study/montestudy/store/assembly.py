"""Put stored parts together as columns, and as replicates.parquet, a bounded piece at a time."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from montereport.io.outcomes import in_order
from montestudy.engine.outcomes import STATUSES
from montestudy.engine.parts import Part
from montestudy.store.structure import Structure

GROUP_ROWS, GROUP_VALUES, FEWEST_ROWS = 2**16, 2**20, 2**10  # which bound the memory of a row group
_TEXT = pa.dictionary(pa.int8(), pa.string())  # read back as plain text
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: _TEXT}


class StoredCell(NamedTuple):
    levels: dict[str, Any]  # with the method
    parts: Sequence[Part]
    reps: int
    structure: Structure

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        """Outcomes as arrays, with NaN or None where a replicate has none."""
        columns = {}
        for name in names:
            is_text = self.structure.outcomes[name].kind == "text"
            columns[name] = np.full(stop - start, None if is_text else np.nan)
        for at, batch in rows(self.parts, start, stop):
            present = set(batch.schema.names)
            for name, column in columns.items():
                sources = [source for source in self.structure.stored[name] if source in present]
                for k, source in enumerate(sources):
                    values = batch[source].to_numpy(zero_copy_only=False)
                    column[at] = np.where(np.isnan(values), column[at], values) if k else values
        return columns

    def column(self, name: str, start: int, stop: int) -> np.ndarray:
        """An outcome, or `status` or `message`, as replicates.parquet will have it."""
        if name in ("status", "message"):
            return _notes(self.parts, start, stop)[name == "message"].to_numpy(zero_copy_only=False)
        return self.read([name], start, stop)[name]


def rows(parts: Sequence[Part], start: int, stop: int) -> Iterator[tuple[slice, pa.RecordBatch]]:
    """The stored rows of a cell from `start` to `stop`, with their positions in that range."""
    done = start  # parts overlap where two stores were copied into one
    for part in parts:
        low, high = max(done, part.start), min(stop, part.stop)
        if low < high:
            done = high
            yield slice(low - start, high - start), part.read().slice(low - part.start, high - low)


def write_replicates(path: Path, cells: Sequence[StoredCell], threads: int) -> None:
    """Write the cells in the order given. No row group holds rows of two."""
    columns = {
        name: cell.structure.outcomes[name] for cell in cells for name in cell.structure.stored
    }
    outcomes = {
        outcome.name: pa.string() if outcome.kind == "text" else pa.float64()
        for outcome in in_order(columns.values())
    }
    labels = {name: _TYPES[type(value)] for name, value in cells[0].levels.items()}
    always = labels | {"rep": pa.int64(), "status": _TEXT}
    optional = {"message": pa.string()} | outcomes
    schema = pa.schema(
        pa.field(name, kind, nullable=name in optional)
        for name, kind in (always | optional).items()
    )
    texts = [name for name, kind in optional.items() if kind == pa.string()]
    booleans = [name for name, outcome in columns.items() if outcome.is_boolean]
    options = {
        "store_schema": False,
        "use_dictionary": [*labels, "status", *texts, *booleans],
        "column_encoding": {"rep": "DELTA_BINARY_PACKED"},
        "write_statistics": [*labels, "status"],
        "write_batch_size": GROUP_ROWS,
    }
    with pq.ParquetWriter(path, schema, **options) as writer, ThreadPoolExecutor(1) as behind:
        writing = behind.submit(lambda: None)
        for group in (group for cell in cells for group in _groups(cell, outcomes)):
            writing.result()
            writing = behind.submit(writer.write_batch, pa.record_batch(group, schema=schema))
            if threads == 1:  # otherwise the next group is gathered meanwhile
                writing.result()
        writing.result()


def _groups(cell: StoredCell, outcomes: Mapping[str, pa.DataType]) -> Iterator[list[pa.Array]]:
    """The columns of each of a cell's row groups."""
    size = GROUP_ROWS
    while size * len(cell.structure.stored) > GROUP_VALUES and size > FEWEST_ROWS:
        size //= 2
    repeated = [_repeat(value, min(cell.reps, size)) for value in cell.levels.values()]
    for start in range(0, cell.reps, size):
        stop = min(start + size, cell.reps)
        values = cell.read(list(cell.structure.stored), start, stop)
        columns = [column[: stop - start] for column in repeated]
        columns += [pa.array(np.arange(start, stop)), *_notes(cell.parts, start, stop)]
        for name, kind in outcomes.items():
            columns.append(
                _nullable(values[name]) if name in values else pa.nulls(stop - start, kind)
            )
        yield columns


def _repeat(value: Any, count: int) -> pa.Array:
    if isinstance(value, str):
        return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), [value], safe=False)
    return pa.repeat(value, count)


def _nullable(values: np.ndarray) -> pa.Array:
    if values.dtype == object:
        return pa.array(values, pa.string())
    return pa.array(values, from_pandas=np.isnan(values).any())  # NaN becomes null


def _notes(parts: Sequence[Part], start: int, stop: int) -> tuple[pa.Array, pa.Array]:
    status, messages = np.zeros(stop - start, np.int8), []
    for at, batch in rows(parts, start, stop):
        if "status" in batch.schema.names:
            status[at] = batch["status"].to_numpy()
            messages.append(batch["message"])
        else:
            messages.append(pa.nulls(batch.num_rows, pa.string()))
    return pa.DictionaryArray.from_arrays(status, STATUSES, safe=False), pa.concat_arrays(messages)
