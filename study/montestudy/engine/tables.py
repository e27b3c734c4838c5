"""Turn stored parts into replicates.parquet, a bounded number of rows at a time."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from montestudy.engine.calls import adapt
from montestudy.engine.outcomes import STATUSES
from montestudy.engine.parts import Part
from montestudy.engine.plan import Plan
from montestudy.engine.store import Store
from montestudy.engine.streams import Streams, borrowed_globals
from montestudy.errors import InputError

GROUP_ROWS = 2**16
_TEXT = pa.dictionary(pa.int8(), pa.string())  # read back as plain text
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: _TEXT}


def outcomes_of(parts: Sequence[Part], reps: int) -> list[str]:
    """The outcomes that a cell returned within its first `reps` replicates."""
    return in_order({name for part in parts for name, rep in part.first.items() if rep < reps})


def in_order(outcomes: set[str]) -> list[str]:
    """`estimate` and `se` first, then by name, with `coef_2` before `coef_10`."""

    def key(name: str) -> tuple[Any, ...]:
        return name != "estimate", name != "se", re.sub(r"\d+", lambda m: m[0].zfill(9), name), name

    return sorted(outcomes, key=key)


def rows(parts: Sequence[Part], start: int, stop: int) -> Iterator[tuple[slice, pa.RecordBatch]]:
    """The stored rows of a cell from `start` to `stop`, with their positions in that range."""
    done = start  # parts overlap where two stores were copied into one
    for part in parts:
        low, high = max(done, part.start), min(stop, part.stop)
        if low < high:
            done = high
            yield slice(low - start, high - start), part.read().slice(low - part.start, high - low)


def read(parts: Sequence[Part], names: Sequence[str], start: int, stop: int) -> dict[str, Any]:
    """Outcomes of a cell as arrays, with NaN where a replicate has none."""
    columns = {name: np.full(stop - start, np.nan) for name in names}
    for at, batch in rows(parts, start, stop):
        for name in columns.keys() & set(batch.schema.names):
            columns[name][at] = batch[name].to_numpy()
    return columns


def write_replicates(
    path: Path, plan: Plan, store: Store, reps: Sequence[int], threads: int
) -> None:
    """Write every cell in canonical order. No row group holds rows of two cells."""
    cells = [
        (scenario | {"method": method}, store.parts(keys[method]), count)
        for scenario, keys, count in zip(plan.scenarios, plan.keys, reps, strict=True)
        for method in keys
    ]
    outcomes = in_order({name for _, parts, count in cells for name in outcomes_of(parts, count)})
    labels = {name: _TYPES[type(value)] for name, value in cells[0][0].items()}
    always = labels | {"rep": pa.int64(), "status": _TEXT}
    optional = {"message": pa.string()} | dict.fromkeys(outcomes, pa.float64())
    schema = pa.schema(
        pa.field(name, kind, nullable=name in optional)
        for name, kind in (always | optional).items()
    )
    options = {
        "store_schema": False,
        "use_dictionary": [*labels, "status", "message"],
        "column_encoding": {"rep": "DELTA_BINARY_PACKED"},
        "write_statistics": [*labels, "status"],
        "write_batch_size": GROUP_ROWS,
    }
    with pq.ParquetWriter(path, schema, **options) as writer, ThreadPoolExecutor(1) as behind:
        writing = behind.submit(lambda: None)
        for columns in (group for cell in cells for group in _groups(*cell, outcomes)):
            writing.result()
            writing = behind.submit(writer.write_batch, pa.record_batch(columns, schema=schema))
            if threads == 1:  # otherwise the next group is gathered meanwhile
                writing.result()
        writing.result()


def write_exhibits(folder: Path, plan: Plan) -> None:
    study = plan.study
    for name, function in study.exhibits.items():
        rng = Streams(int(study.seed), study.name, "exhibit", name)()
        offered = {"rng": rng, "scenarios": [dict(scenario) for scenario in study.scenarios]}
        with borrowed_globals():
            table = adapt(function, offered, f"exhibit '{name}'")(offered)
        try:
            pd.DataFrame(table).to_parquet(folder / f"{name}.parquet", index=False)
        except (ValueError, TypeError) as error:
            raise InputError(f"Exhibit '{name}' must return a table: {error}") from error


def _groups(
    constants: dict[str, Any], parts: Sequence[Part], count: int, outcomes: Sequence[str]
) -> Iterator[list[pa.Array]]:
    """The columns of each of a cell's row groups."""
    returned = outcomes_of(parts, count)
    repeated = [_repeat(value, min(count, GROUP_ROWS)) for value in constants.values()]
    for start in range(0, count, GROUP_ROWS):
        stop = min(start + GROUP_ROWS, count)
        values = read(parts, returned, start, stop)
        columns = [column[: stop - start] for column in repeated]
        columns += [pa.array(np.arange(start, stop)), *_notes(parts, start, stop)]
        yield columns + [_floats(values.get(name), stop - start) for name in outcomes]


def _repeat(value: Any, count: int) -> pa.Array:
    if isinstance(value, str):
        return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), [value], safe=False)
    return pa.repeat(value, count)


def _floats(values: np.ndarray | None, count: int) -> pa.Array:
    if values is None:
        return pa.nulls(count, pa.float64())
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
