"""A part is the stored work of one cell over a range of replicates, as one Arrow IPC file."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from montestudy.engine.outcomes import ERROR, Sheet


@dataclass(frozen=True)
class Part:
    """Where a part is, and what its header says."""

    path: Path
    start: int
    stop: int
    first: dict[str, int]  # the replicate at which each outcome is first returned
    vectors: list[str]
    errors: int
    seconds: float

    def read(self) -> pa.RecordBatch:
        """The outcomes, and `status` and `message` if any replicate is not ok."""
        return pa.ipc.open_file(pa.memory_map(str(self.path))).get_batch(0)


def encode(sheet: Sheet, stop: int, seconds: float) -> bytes:
    columns, first = sheet.finish(stop)
    arrays = {name: _array(values) for name, values in columns.items()}
    status = np.zeros(stop - sheet.start, np.int8)
    if sheet.notes:
        messages: list[str | None] = [None] * len(status)
        for rep, note in sheet.notes.items():
            status[rep - sheet.start], messages[rep - sheet.start] = note
        text = [m and m.encode(errors="replace") for m in messages]  # lone surrogates are not UTF-8
        arrays |= {"status": _array(status), "message": pa.array(text, pa.string())}
    header = {
        "start": sheet.start,
        "stop": stop,
        "first": first,
        "vectors": sorted(sheet.vectors),
        "errors": int(np.count_nonzero(status == ERROR)),
        "seconds": seconds,
    }
    batch = pa.record_batch(
        list(arrays.values()), list(arrays), metadata={"part": json.dumps(header)}
    )
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def locate(folder: Path, key: str, content: bytes) -> Part:
    """The part with this content. Its file name holds the cell's key and a checksum of both."""
    header = json.loads(pa.ipc.open_file(content).schema.metadata[b"part"])
    name = f"{key}-{header['start']}-{header['stop']}-{_checksum(key, content)}.arrow"
    return Part(folder / name, **header)


def verify(path: Path) -> Part | None:
    """The part in a file, or None if the file is damaged."""
    key, content = key_of(path), path.read_bytes()
    if not path.stem.endswith(f"-{_checksum(key, content)}"):
        return None
    part = locate(path.parent, key, content)
    return part if part.path == path else None


def key_of(path: Path) -> str:
    return path.name.partition("-")[0]


def _checksum(key: str, content: bytes) -> str:
    return f"{zlib.crc32(content, zlib.crc32(key.encode())):08x}"


def _array(values: np.ndarray) -> pa.Array:
    """Wrap a NumPy array. `pa.array` would import pandas, in every worker."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])
