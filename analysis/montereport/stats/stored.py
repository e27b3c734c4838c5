"""What only a study's code could compute again, read from its tables: theory and own measures."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from montereport.errors import Missing, hint
from montereport.io.manifest import Manifest, Place
from montereport.io.tables import Pairing
from montereport.stats import influence
from montereport.stats.cells import Cell
from montereport.stats.columns import Column, Origin
from montereport.stats.dataset import Measure
from montereport.stats.estimates import Estimate
from montereport.stats.influence import Influence


class Stored:
    def __init__(self, record: Manifest, summary: pd.DataFrame, pairing: Pairing | None):
        self._record, self._summary, self._pairing = record, summary, pairing

    def own_measures(self) -> dict[str, Measure]:
        found = {}
        for name, own in self._record.measures.items():
            function = self._of_outcome if own.of_each_outcome else self._of_cell
            found[name] = Measure(
                partial(function, name), label=own.label, better=own.better, meaning=own.meaning
            )
        return found

    def theory(self, index: int, method: str, outcome: str, measure: str) -> float:
        return float(self._row((index, method), outcome, measure).theory)

    def _of_cell(self, measure: str, cell: Cell) -> Estimate:
        return self._of_outcome(measure, cell, "")

    def _of_outcome(self, measure: str, cell: Cell, outcome: str) -> Estimate:
        row = self._row(cell.place, outcome, measure)
        assert self._pairing is not None
        errors = self._pairing.read(*cell.place, row.outcome, measure)
        note = row.note if isinstance(row.note, str) else None
        terms = []
        for stream, values in errors.items():
            column = Column.of(values, Origin(stream or "", cell.levels))
            mcse = np.std(values, ddof=1) if stream is None else np.sqrt(np.square(values).sum())
            if len(errors) == 1 or np.isnan(row.mcse):
                mcse = row.mcse
            form: influence.Form = "resampled" if stream is None else "folded"
            terms.append((1.0, Influence(column, row.value, float(mcse), form, note)))
        return Estimate(row.value, tuple(terms), row.n_reps)

    def _row(self, place: Place, outcome: str, measure: str) -> Any:
        own = self._record.measures.get(measure)
        rows = self._rows.get((*self._record.scenarios[place[0]].levels.values(), place[1]), {})
        if measure not in rows:
            raise Missing(f"The summary has no {measure} of '{outcome}'.{hint(measure, rows)}")
        if own and not own.of_each_outcome:
            return next(iter(rows[measure].values()))
        if outcome not in rows[measure]:
            nearest = hint(outcome, rows[measure])
            raise Missing(f"The summary has no {measure} of '{outcome}'.{nearest}")
        return rows[measure][outcome]

    @cached_property
    def _rows(self) -> dict[tuple[Any, ...], dict[str, dict[str, Any]]]:
        """By cell, measure and outcome."""
        cells = self._summary[[*self._record.factors, "method"]].itertuples(index=False, name=None)
        wanted = ["measure", "outcome", "value", "mcse", "n_reps", "theory", "note"]
        found: dict[tuple[Any, ...], dict[str, dict[str, Any]]] = {}
        for cell, row in zip(cells, self._summary[wanted].itertuples(index=False), strict=True):
            found.setdefault(cell, {}).setdefault(row.measure, {})[row.outcome] = row
        return found
