"""Read one method in one scenario out of replicates.parquet, by its place in the row order."""

import itertools
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from montereport.tables import opening
from montereport.tables.manifest import Manifest, Place


class Replicates:
    """Keeps the file open, so that a later run in the same folder does not change what is read."""

    def __init__(self, folder: Path, manifest: Manifest):
        self._source = opening.held(folder / "replicates.parquet")
        file = pq.ParquetFile(self._source)
        self._metadata, self._own = file.metadata, threading.local()
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])
        self._positions = {name: k for k, name in enumerate(file.schema_arrow.names)}
        self._sizes = sizes = {
            (index, method): scenario.reps
            for index, scenario in enumerate(manifest.scenarios)
            for method in manifest.methods_in(scenario)
        }
        starts = itertools.accumulate(sizes.values(), initial=0)
        self._cell_starts = dict(zip(sizes, starts, strict=False))

    def whole(self, places: Sequence[Place] | None = None) -> pa.Table:
        """Every column, of these cells or of all. No row group holds rows of two."""
        file = pq.ParquetFile(self._source)
        if places is None:
            return file.read()
        groups: list[int] = []
        for place in places:
            start = self._cell_starts[place]
            groups += range(
                *np.searchsorted(self._group_starts, [start, start + self._sizes[place]])
            )
        return file.read_row_groups(groups)

    def copy_to(self, folder: Path) -> None:
        self._source.download(str(folder / "replicates.parquet"))

    def read(self, index: int, method: str, name: str, start: int, stop: int) -> np.ndarray:
        """Numbers with NaN for none, or texts with None."""
        found = self.arrow(index, method, name, start, stop)
        return (found.cast(pa.string()) if name == "status" else found).to_numpy()

    def arrow(self, index: int, method: str, name: str, start: int, stop: int) -> pa.ChunkedArray:
        offset = self._cell_starts[index, method]
        first, last = np.searchsorted(self._group_starts, [offset + start + 1, offset + stop]) - 1
        if not hasattr(self._own, "file"):  # threads cannot share a reader
            self._own.file = pq.ParquetFile(
                self._source, metadata=self._metadata, read_dictionary=["status"]
            )
        table = self._own.file.reader.read_row_groups(
            list(range(first, last + 1)), column_indices=[self._positions[name]], use_threads=False
        )
        return table.column(0).slice(offset + start - self._group_starts[first], stop - start)
