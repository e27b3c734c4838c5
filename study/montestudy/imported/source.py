"""The columns of an imported table, lined up with its replicates for a rule to exclude."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from montereport.io.manifest import Place
from montestudy.imported.estimates import Estimates
from montestudy.imported.table import Table, tidy_text


class Source:
    """Reads a column only when a rule names it."""

    def __init__(self, table: Table, estimates: Estimates):
        self._table, self._rows = table, estimates.rows[["scenario", "method", "rep"]]
        self._others = {"method", "status", "message", *estimates.stored}
        self._factors = {"method", *estimates.factors}
        self._columns: dict[str, np.ndarray] = {}

    @property
    def names(self) -> Sequence[str]:
        return self._table.names

    def has(self, name: str) -> bool:
        """A name of the summary's own gives way only to a column that is spelt just like it."""
        if name in self._factors:
            return False
        return tidy_text(name) in self.names or (name not in self._others and self._table.has(name))

    def read(self, place: Place, name: str) -> np.ndarray:
        """A value for each replicate, with NaN or "" where the table has no row for it."""
        if name not in self._columns:
            self._columns[name] = self._column(name)
        column, positions = self._columns[name], self._positions(place)
        values = column[positions % len(column)]  # a wide table's row serves several methods
        if (positions >= 0).all():
            return values
        return np.where(positions >= 0, values, "" if column.dtype == object else np.nan)

    def _column(self, name: str) -> np.ndarray:
        """Booleans, numbers or text. Booleans with missing values are 0, 1 and NaN."""
        table = self._table
        if table.cells[table.find(name)].dtype.kind != "b" and table.is_numeric(name):
            return table.numbers(name)
        labels, is_missing = table.labels(name), table.is_missing(name)
        if not labels[~is_missing].str.lower().isin(["true", "false"]).all():
            is_mistyped = table.looks_numeric(name) and not table.declared_order(name)
            return table.numbers(name) if is_mistyped else labels.to_numpy(object)
        is_true = (labels.str.lower() == "true").to_numpy()
        return np.where(is_missing, np.nan, is_true) if is_missing.any() else is_true

    def _positions(self, place: Place) -> np.ndarray:
        """The row of each replicate in the long form of the table, or −1."""
        rows = self._rows.iloc[self._scenarios[place[0]]]
        reps, own = np.unique(rows.rep), rows[rows.method == place[1]]
        positions = np.full(len(reps), -1)
        positions[np.searchsorted(reps, own.rep)] = own.index
        return positions

    @cached_property
    def _scenarios(self) -> dict[object, np.ndarray]:
        return dict(self._rows.groupby("scenario").indices)
