"""Read one method in one scenario out of replicates.parquet, by its place in the row order."""

import itertools
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from montereport.columns import Column
from montereport.performance import Performance


class Replicates:
    """Keeps the file open, so that a later run in the same folder does not change what is read."""

    def __init__(self, path: Path, manifest: Mapping[str, Any]):
        self.manifest = manifest
        self.scenarios: list[dict[str, Any]] = manifest["scenarios"]
        self.methods: list[list[str]] = [  # of each scenario, in the order of the rows
            [name for name in sorted(manifest["methods"]) if name not in scenario.get("skips", ())]
            for scenario in self.scenarios
        ]
        self._source = pa.OSFile(str(path))
        file = pq.ParquetFile(self._source)
        self._metadata, self._own = file.metadata, threading.local()
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])
        sizes = (s["reps"] * len(m) for s, m in zip(self.scenarios, self.methods, strict=True))
        self._scenario_starts = list(itertools.accumulate(sizes, initial=0))
        self._positions = {name: k for k, name in enumerate(file.schema_arrow.names)}

    def whole(self) -> pa.Table:
        return pq.ParquetFile(self._source).read()

    def read(self, index: int, method: str, name: str, start: int, stop: int) -> pa.ChunkedArray:
        reps = self.scenarios[index]["reps"]
        offset = self._scenario_starts[index] + self.methods[index].index(method) * reps
        first, last = np.searchsorted(self._group_starts, [offset + start + 1, offset + stop]) - 1
        if not hasattr(self._own, "file"):  # threads cannot share a reader
            self._own.file = pq.ParquetFile(
                self._source, metadata=self._metadata, read_dictionary=["status"]
            )
        table = self._own.file.reader.read_row_groups(
            list(range(first, last + 1)), column_indices=[self._positions[name]], use_threads=False
        )
        return table.column(0).slice(offset + start - self._group_starts[first], stop - start)

    def performance(self, index: int, method: str) -> Performance:
        scenario = self.scenarios[index]
        lacks = scenario.get("lacks", {}).get(method, ())
        columns = {
            name: Column(scenario["reps"], partial(self._floats, index, method, name))
            for name in self.manifest["outcomes"][method]
            if name not in lacks
        }
        return Performance(columns, scenario.get("truth", {}).get(method, {}), self.manifest)

    def _floats(self, index: int, method: str, name: str, start: int, stop: int) -> np.ndarray:
        return self.read(index, method, name, start, stop).to_numpy()
