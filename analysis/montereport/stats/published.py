"""The tables and cells of a completed run, or of some of its scenarios and methods."""

import copy
import itertools
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from montereport.io import exclusions
from montereport.io import manifest as manifests
from montereport.io.manifest import Manifest, Place
from montereport.io.tables import COLUMNS, Pairing, Replicates, labelled
from montereport.stats import measures
from montereport.stats.cells import Cell
from montereport.stats.claims import CONTRADICTED, SUPPORTED, overall
from montereport.stats.dataset import Dataset, Measure, View
from montereport.stats.estimates import Z
from montereport.stats.stored import Stored


class Published:
    """The tables in a study's folder, as DataFrames. data/README.md defines their columns.

    `record` is the manifest with its types, and `manifest` the plain contents of its file. A run
    gives the functions of its `own` measures, which otherwise come from the files.

    In a view the record has only the scenarios and methods that are shown. `data` has all, so a
    cell still reaches its reference method or its null scenario.
    """

    def __init__(
        self,
        folder: Path,
        record: Manifest,
        contents: dict[str, Any] | None = None,
        own: Mapping[str, Measure] | None = None,
        replicates: Replicates | None = None,
    ):
        self.folder, self.name, self._contents = folder, record.name, contents
        self._tables = {name: pd.read_parquet(folder / f"{name}.parquet") for name in COLUMNS}
        if "observation" not in (claims := self._tables["claims"]):
            self._tables["claims"] = claims.assign(observation=False, what=claims.check)
        self.exhibits = {
            name: pd.read_parquet(folder / "exhibits" / f"{name}.parquet")
            for name in record.exhibits
        }
        self._replicates = replicates or Replicates(folder, record)
        self._pairing = Pairing(folder) if record.measures else None
        stored = Stored(record, self._tables["summary"], self._pairing)
        self.measures = measures.for_run(record) | stored.own_measures() | dict(own or {})
        raw = Dataset(record, self._replicates.read, self.measures, stored.theory)
        self.data = raw.with_fates(exclusions.read(folder, record))
        self._show(record.shown)

    def _show(self, places: list[Place] | None) -> None:
        whole = self.data.manifest
        self._places = dict.fromkeys(self.data.find({}) if places is None else places)
        self._indices = sorted({index for index, _ in self._places})
        self.record = whole if places is None else whole.narrowed(places)
        self.factors, self.methods = self.record.factors, self.record.methods
        self.summary, self.contrasts, self.failures = (
            self._rows_shown(self._tables[name]) for name in ("summary", "contrasts", "failures")
        )
        if places is not None:
            versus = self.contrasts.versus_method.isin([*self.methods, whole.reference])
            self.contrasts = self.contrasts[versus].reset_index(drop=True)

    def _narrowed(self, places: list[Place]) -> Self:
        view = copy.copy(self)
        for kept in ("manifest", "replicates", "claims", "verdicts", "timing"):
            vars(view).pop(kept, None)
        view._contents = None
        view._show(places)
        return view

    def _rows_shown(self, table: pd.DataFrame) -> pd.DataFrame:
        if not self.is_view:
            return table.copy(deep=False)
        scenarios = self.data.manifest.scenarios
        shown = {(*scenarios[index].levels.values(), method) for index, method in self._places}
        cells = table[[*self.factors, "method"]].itertuples(index=False, name=None)
        return table.loc[[cell in shown for cell in cells]].reset_index(drop=True)

    def __repr__(self) -> str:
        size = f"{len(self.record.scenarios)} scenarios, methods {', '.join(self.methods)}"
        return f"<Results of {self.name}: {'. '.join([size, *self.record.exclusions])}>"

    @property
    def is_view(self) -> bool:
        return self.record.shown is not None

    @property
    def has_chapter(self) -> bool:
        """A chapter of the book describes one design. Any other gets the automatic report."""
        is_current = self.record.as_declared and self.record.edition == manifests.EDITION
        return self.record.built_in and is_current and not self.is_view

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return self._contents or manifests.contents(self.record)

    @cached_property
    def claims(self) -> pd.DataFrame:
        return self._tables["claims"]

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """As the analysis sees them. They are read on first use, since they can be many."""
        manifest, places = self.data.manifest, sorted(self._places)
        rows = self._replicates.whole(places if self.is_view else None).to_pandas()
        starts = itertools.accumulate((manifest.scenarios[k].reps for k, _ in places), initial=0)
        for place, start in zip(places, starts, strict=False):
            if (fates := self.data.fates.get(place)) is not None:
                cell = Cell(View(self.data), place)
                for name in (name for name, each in cell.outcomes.items() if each.is_column):
                    rows.loc[start : start + cell.reps - 1, name] = cell.values(name)
                for status, source, reps in exclusions.kinds(manifest, fates):
                    rows.loc[start + reps, "status"] = status
                    rows.loc[start + reps, "message"] = exclusions.reason(status, source)
        return rows

    @cached_property
    def timing(self) -> pd.DataFrame:
        """Each method's own seconds for a replicate. Unlike all else, they differ between runs."""
        manifest, rows = self.data.manifest, []
        known = manifest.timing.get("cells")
        for index, method in sorted(self._places):
            seconds, mcse, reps = known[index][method] if known else (np.nan, np.nan, 0)
            row = {"method": method, "seconds": seconds, "mcse": mcse, "n_reps": reps}
            rows.append(manifest.scenarios[index].levels | row)
        columns = {"method": str, "seconds": float, "mcse": float, "n_reps": int}
        return labelled(rows, columns, manifest).to_pandas()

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
        return [Cell(View(self.data), place) for place in self._find(where)]

    def at(self, **where: Any) -> Cell:
        """The one cell with the given levels and method."""
        return Cell(View(self.data), self.data.one(where, self._places))

    def cell(self, place: Place) -> Cell:
        """By the index of its scenario in the `record`."""
        return Cell(View(self.data), (self._indices[place[0]], place[1]))

    def numbered(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a column `scenario`, for `cell`, in place of factors and parameters.

        So no name of a user's is among its columns, and intervals are always `lower` and `upper`.
        """
        factors, scenarios = list(self.factors), enumerate(self.record.scenarios)
        index = {tuple(each.levels[name] for name in factors): k for k, each in scenarios}
        levels = zip(*(table[name].tolist() for name in factors), strict=True)
        table = table.drop(columns=[*factors, *self.data.manifest.parameters])
        table = table.assign(scenario=[index[each] for each in levels] if factors else 0)
        table = table.rename(columns=dict(zip(self.record.bounds, ("lower", "upper"), strict=True)))
        if "mcse" in table and "lower" not in table:  # times, and format 1, have no intervals
            return table.assign(
                lower=table.value - Z * table.mcse, upper=table.value + Z * table.mcse
            )
        return table

    def _find(self, where: Mapping[str, Any]) -> list[Place]:
        return [place for place in self.data.find(where) if place in self._places]
