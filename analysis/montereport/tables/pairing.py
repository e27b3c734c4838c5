"""pairing.parquet: what the replicates contribute to the error of each of a study's own measures.

Results open without the study's code, so this is how such a measure stays paired in arithmetic.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from montereport.tables import opening

FILE = "pairing.parquet"
_SCHEMA = pa.schema(
    {
        "method": pa.string(),
        "outcome": pa.string(),
        "measure": pa.string(),
        "stream": pa.string(),  # null for the deviations of resamples
        "errors": pa.list_(pa.float64()),
    }
)


@contextmanager
def writer(folder: Path) -> Iterator[Any]:
    """Yield a function that takes the rows of each scenario in turn, and makes a row group."""
    with pq.ParquetWriter(folder / FILE, _SCHEMA, use_dictionary=False) as file:
        yield lambda rows: file.write_table(pa.Table.from_pylist(rows, _SCHEMA), 2**26)


class Pairing:
    """Keeps the file open, as `Replicates` does."""

    def __init__(self, folder: Path):
        self._source = opening.held(folder / FILE)
        self._file = pq.ParquetFile(self._source)
        self._last: tuple[int, dict[tuple[str, ...], Any]] = -1, {}

    def copy_to(self, folder: Path) -> None:
        self._source.download(str(folder / FILE))

    def read(self, index: int, method: str, outcome: str, measure: str) -> dict[str | None, Any]:
        """An array for each stream."""
        if self._last[0] != index:
            table = self._file.read_row_group(index)
            found: dict[tuple[str, ...], Any] = {}
            for k, row in enumerate(table.drop_columns("errors").to_pylist()):
                streams = found.setdefault((row["method"], row["outcome"], row["measure"]), {})
                streams[row["stream"]] = table["errors"][k].values.to_numpy()
            self._last = index, found
        return self._last[1].get((method, outcome, measure), {})
