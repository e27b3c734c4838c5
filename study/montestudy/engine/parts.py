"""A part is the work of one cell over a range of replicates, as one Arrow IPC file."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from montereport.io.files import mapped
from montereport.io.outcomes import NEXT_WARNING
from montestudy.engine.outcomes import ERROR, WARNING, OutcomeBuffer, Returned, merged
from montestudy.engine.reads import Reads

MOST_JOINED = 2**22  # bytes


@dataclass
class Timing:
    """The time that the calls of one function take.

    Its first call in a process is kept apart, since that may import or compile.
    """

    calls: int = 0
    seconds: float = 0.0
    squares: float = 0.0
    first: float | None = None

    def add(self, seconds: float) -> None:
        self.calls += 1
        self.seconds += seconds
        self.squares += seconds * seconds


def _pooled(timings: Iterable[Timing]) -> Timing:
    """First calls count only as a last resort."""
    timings = list(timings)
    if not any(timing.calls for timing in timings):
        timings = [Timing(1, x.first, x.first**2) for x in timings if x.first is not None]
    calls, seconds = sum(x.calls for x in timings), sum(x.seconds for x in timings)
    return Timing(calls, seconds, sum(x.squares for x in timings))


def mean_time(timings: Iterable[Timing]) -> tuple[float, float, int]:
    """The seconds of a call, their standard error, and the number of calls."""
    total = _pooled(timings)
    if not (n := total.calls):
        return math.nan, math.nan, 0
    mean = total.seconds / n
    spread = max(total.squares / n - mean**2, 0)
    return mean, math.sqrt(spread / (n - 1)) if n > 1 else math.nan, n


@dataclass(frozen=True)
class Part:
    """Where a part is, and what its header says."""

    source: Path | bytes  # its file or, if it is not stored, its content
    start: int
    stop: int
    errors: int
    seconds: float
    timing: Timing
    retry_above: float | None  # if a call was cut short, the time limit above which to try again
    returned: Returned
    reads: Reads
    shared: dict[str, Timing] = field(default_factory=dict)  # of stages, and under "" of `draw`

    @property
    def width(self) -> int:
        return len(self.returned.first) + len(self.returned.texts)

    @property
    def size(self) -> int:
        return self.source.stat().st_size if isinstance(self.source, Path) else len(self.source)

    def read(self) -> pa.RecordBatch:
        """The outcomes, and `status` and `message` if any replicate is not ok."""
        return _open(self.source).read_next_batch()

    def content(self) -> bytes:
        return self.source.read_bytes() if isinstance(self.source, Path) else self.source


def header(start: int, stop: int, timing: Timing, reads: Reads) -> dict[str, Any]:
    """That of a part with no outcomes."""
    fields = {"start": start, "stop": stop, "errors": 0, "seconds": 0.0, "timing": vars(timing)}
    return fields | {"retry_above": None, "returned": {}, "reads": dict(reads)}


def encode(
    buffer: OutcomeBuffer,
    stop: int,
    seconds: float,
    timing: Timing,
    reads: Reads,
    shared: Mapping[str, Timing],
) -> bytes:
    columns, returned = buffer.finish(stop)
    if buffer.errors or buffer.warnings or not columns:  # with no column, the rows would be lost
        status = columns["status"] = np.zeros(stop - buffer.start, np.int8)
        messages = columns["message"] = np.full(len(status), None)
        for rep, warnings in buffer.warnings.items():
            status[rep - buffer.start] = WARNING
            messages[rep - buffer.start] = NEXT_WARNING.join(warnings)
        for rep, error in buffer.errors.items():
            status[rep - buffer.start], messages[rep - buffer.start] = ERROR, error
    fields = header(buffer.start, stop, timing, reads) | {
        "errors": len(buffer.errors),
        "seconds": seconds,
        "retry_above": buffer.retry_above,
        "returned": vars(returned),
        "shared": {name: vars(each) for name, each in shared.items()},
    }
    return to_bytes(fields, {name: _array(values) for name, values in columns.items()})


def joined(contents: Iterable[bytes]) -> Iterator[bytes]:
    """The same work of one cell in fewer parts. One that may be tried again stays on its own."""
    run: list[Part] = []
    size = 0
    for part in map(decode, contents):
        if run and (size + part.size > MOST_JOINED or not _follows(part, run[-1])):
            yield _join(run)
            run, size = [], 0
        run.append(part)
        size += part.size
    if run:
        yield _join(run)


def _follows(part: Part, last: Part) -> bool:
    is_final = part.retry_above is None and last.retry_above is None
    return is_final and part.start == last.stop and part.reads == last.reads


def _join(run: Sequence[Part]) -> bytes:
    if len(run) == 1:
        return run[0].content()
    tables = [pa.Table.from_batches([part.read()]) for part in run]
    table, columns = pa.concat_tables(tables, promote_options="default"), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and column.type != pa.string():  # some part lacks the column
            column = column.fill_null(0 if name == "status" else math.nan)
        columns[name] = column.combine_chunks()
    timing = _pooled(part.timing for part in run)
    shared = dict.fromkeys(name for part in run for name in part.shared)
    fields = header(run[0].start, run[-1].stop, timing, run[0].reads) | {
        "errors": sum(part.errors for part in run),
        "seconds": sum(part.seconds for part in run),
        "returned": vars(merged(part.returned for part in run)),
        "shared": {
            name: vars(_pooled(part.shared[name] for part in run if name in part.shared))
            for name in shared
        },
    }
    return to_bytes(fields, columns)


def to_bytes(header: dict[str, Any], columns: dict[str, pa.Array]) -> bytes:
    metadata = {"part": json.dumps(header)}
    batch = pa.record_batch(list(columns.values()), list(columns), metadata=metadata)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def _open(source: Path | bytes) -> pa.RecordBatchStreamReader:
    """An IPC file holds a stream after its first 8 bytes. `open_file` would wait on a thread."""
    file = mapped(source) if isinstance(source, Path) else pa.BufferReader(source)
    file.seek(8)
    return pa.ipc.open_stream(file)


def header_of(content: bytes) -> dict[str, Any]:
    return json.loads(_open(content).schema.metadata[b"part"])


def decode(content: bytes) -> Part:
    fields = header_of(content)
    fields |= {"timing": Timing(**fields["timing"]), "returned": Returned(**fields["returned"])}
    fields["shared"] = {name: Timing(**each) for name, each in fields.get("shared", {}).items()}
    return Part(content, **fields)


def _array(values: np.ndarray) -> pa.Array:
    """Wrap a NumPy array. For numbers, `pa.array` would import pandas in every worker."""
    if values.dtype == object:  # lone surrogates are not UTF-8
        return pa.array([text and text.encode(errors="replace") for text in values], pa.string())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])
