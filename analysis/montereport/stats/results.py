"""The tables of a completed run."""

import json
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from montereport.stats import built_in, influence
from montereport.stats.cells import Cell
from montereport.stats.claims import CONTRADICTED, SUPPORTED, overall
from montereport.stats.columns import Column, Origin
from montereport.stats.dataset import Dataset, View
from montereport.stats.estimates import Estimate
from montereport.stats.influence import Influence
from montereport.stats.measures import Measure
from montereport.tables import manifest as manifests
from montereport.tables.exceptions import Missing, ResultsError, hint
from montereport.tables.manifest import Manifest, Place
from montereport.tables.pairing import Pairing
from montereport.tables.replicates import Replicates


class Results:
    """The tables in a study's folder, as DataFrames. data/README.md defines their columns.

    `record` is the manifest with its types, and `manifest` the plain contents of its file. A run
    gives the functions of its `own` measures, which otherwise come from the files.
    """

    def __init__(
        self,
        folder: Path,
        record: Manifest,
        contents: dict[str, Any] | None = None,
        own: Mapping[str, Measure] | None = None,
    ):
        self.folder, self.record, self._contents = folder, record, contents
        self.name, self.factors, self.methods = record.name, record.factors, record.methods
        self.summary, self.contrasts, self.claims, self.failures = (
            pd.read_parquet(folder / f"{table}.parquet")
            for table in ("summary", "contrasts", "claims", "failures")
        )
        self.exhibits = {
            name: pd.read_parquet(folder / "exhibits" / f"{name}.parquet")
            for name in record.exhibits
        }
        self._replicates = Replicates(folder, record)
        stored = _Stored(folder, record, self.summary)
        self.measures = built_in.for_run(record) | stored.own_measures() | dict(own or {})
        self.data = Dataset(record, self._replicates.read, self.measures, stored.theory)

    def __repr__(self) -> str:
        scenarios = len(self.record.scenarios)
        return f"<Results of {self.name}: {scenarios} scenarios, methods {', '.join(self.methods)}>"

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return self._contents or manifests.contents(self.record)

    @property
    def has_chapter(self) -> bool:
        """A chapter of the book describes one design. Any other gets the automatic report."""
        return self.record.built_in and self.record.as_declared

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """Read on first use, since it can be large."""
        return self._replicates.whole().to_pandas()

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """One row for each claim: its overall verdict, and the check that is closest to failing."""
        rows = []
        for _, checks in self.claims.groupby("statement", sort=False):
            verdict = overall(checks.verdict)
            deciding = checks[checks.verdict == verdict]
            gap = (deciding.estimate - deciding.theory).abs()
            closeness = (gap / deciding.margin).fillna(deciding.mcse / gap).fillna(0)
            row = deciding.loc[closeness.idxmax()].to_dict()
            fails = verdict == (SUPPORTED if row["control"] else CONTRADICTED)
            rows.append(row | {"n_checks": len(checks), "fails": fails})
        return pd.DataFrame(rows, columns=[*self.claims.columns, "n_checks", "fails"])

    def cells(self, **where: Any) -> list[Cell]:
        """The cells with the given levels and method. A list or tuple allows any of its items."""
        return [self.cell(place) for place in self.data.find(where)]

    def at(self, **where: Any) -> Cell:
        """The one cell with the given levels and method."""
        return self.cell(self.data.one(where))

    def cell(self, place: Place) -> Cell:
        return Cell(View(self.data), place)


class _Stored:
    """What only the study's code could compute again: its theory, and its own measures."""

    def __init__(self, folder: Path, record: Manifest, summary: pd.DataFrame):
        self._record, self._summary = record, summary.copy(deep=False)
        self._pairing = Pairing(folder) if record.measures else None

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


def load(name: str, out: str | Path = "data") -> Results:
    """Open the last completed run of a study. This runs none of the study's code."""
    folder = Path(out) / name
    try:
        contents = json.loads((folder / manifests.FILE).read_bytes())
        manifests.check_format(contents, folder)
        return Results(folder, manifests.decode(contents), contents)
    except ResultsError:
        raise
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        if not (folder / manifests.FILE).exists():
            raise ResultsError(
                f"There are no results of '{name}' in {out}. Run it first."
            ) from None
        raise ResultsError(
            f"The results in {folder} are damaged ({error}). Run the study again to rebuild them."
        ) from None
