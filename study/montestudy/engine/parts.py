"""A part is the stored work of one cell over a range of replicates, as one Arrow IPC file."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from montereport.io import files
from montereport.io.outcomes import positions_of
from montestudy.engine.clock import Clock
from montestudy.engine.sheets import ERROR, WARNING, Returned, Sheet, is_usable


@dataclass(frozen=True)
class Part:
    """Where a part is, and what its header says."""

    source: Path | bytes  # its file or, if it is not stored, its content
    start: int
    stop: int
    returned: Returned
    errors: int
    seconds: float
    format: int
    retry_above: float | None  # if a call was halted, the time limit above which to try again
    clock: Clock

    @property
    def width(self) -> int:
        return len(self.returned.first) + len(self.returned.texts)

    def read(self) -> pa.RecordBatch:
        """The outcomes, and `status` and `message` if any replicate is not ok."""
        file = files.mapped(self.source) if isinstance(self.source, Path) else self.source
        batch = pa.ipc.open_file(file).get_batch(0)
        return _without_open_ends(batch, self.returned) if self.format == 1 else batch


def encode(sheet: Sheet, stop: int, seconds: float, clock: Clock) -> bytes:
    columns, returned = sheet.finish(stop)
    arrays = {name: _array(values) for name, values in columns.items()}
    status = np.zeros(stop - sheet.start, np.int8)
    if sheet.notes or not arrays:  # with no column at all, the rows would be lost
        messages = np.full(len(status), None)
        for rep, note in sheet.notes.items():
            status[rep - sheet.start], messages[rep - sheet.start] = note
        arrays |= {"status": _array(status), "message": _array(messages)}
    header = {
        "start": sheet.start,
        "stop": stop,
        "errors": int(np.count_nonzero(status == ERROR)),
        "seconds": seconds,
        "clock": vars(clock),
        "retry_above": sheet.retry_above,
        "returned": vars(returned),
    }
    batch = pa.record_batch(
        list(arrays.values()), list(arrays), metadata={"part": json.dumps(header)}
    )
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def decode(content: bytes) -> Part:
    file = pa.ipc.open_file(content)
    header = json.loads(file.schema.metadata[b"part"])
    if "returned" in header:
        returned, format = Returned(**header["returned"]), 2
    else:
        returned, format = _returned_in_format_1(header, file.get_batch(0)), 1
    start, stop, errors, seconds = map(header.get, ("start", "stop", "errors", "seconds"))
    retry_above, clock = header.get("retry_above"), Clock(**header.get("clock", {}))
    return Part(content, start, stop, returned, errors, seconds, format, retry_above, clock)


def file_name(key: str, part: Part, content: bytes) -> str:
    """It holds the cell's key, and a checksum of the key and the content."""
    return f"{key}-{part.start}-{part.stop}-{checksum(key, content)}.arrow"


def key_of(path: Path) -> str:
    return path.name.partition("-")[0]


def checksum(key: str, content: bytes) -> str:
    return f"{zlib.crc32(content, zlib.crc32(key.encode())):08x}"


def _array(values: np.ndarray) -> pa.Array:
    """Wrap a NumPy array. For numbers, `pa.array` would import pandas in every worker."""
    if values.dtype == object:  # lone surrogates are not UTF-8
        return pa.array([text and text.encode(errors="replace") for text in values], pa.string())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def _returned_in_format_1(header: dict[str, Any], batch: pa.RecordBatch) -> Returned:
    """Its header has no labels or texts, and names only the vectors and each column's start."""
    returned = Returned(header["first"])
    for vector in header["vectors"]:
        returned.elements |= {name: [vector, None] for name in positions_of(vector, returned.first)}
    for name in returned.first:
        if len(valued := np.flatnonzero(~np.isnan(batch[name].to_numpy()))):
            returned.valued[name] = header["start"] + int(valued[0])
    return returned


def _without_open_ends(batch: pa.RecordBatch, returned: Returned) -> pa.RecordBatch:
    """Format 1 has a warning for the infinite bound of a one-sided interval."""
    if "status" not in batch.schema.names:
        return batch
    status = batch["status"].to_numpy().copy()
    messages = batch["message"].to_numpy(zero_copy_only=False).copy()
    is_blamed, is_sound = np.zeros(len(status), bool), status == WARNING
    for name in returned.first:
        is_blamed |= messages == f"{name} is not finite"
        is_sound &= is_usable(returned.elements.get(name, [name])[0], batch[name].to_numpy())
    status[is_blamed & is_sound], messages[is_blamed & is_sound] = 0, None
    columns = {name: batch[name] for name in returned.first}
    return pa.record_batch(columns | {"status": _array(status), "message": _array(messages)})
