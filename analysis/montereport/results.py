"""The tables of a completed run."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from montereport.cells import Cell
from montereport.claims import CONTRADICTED, SUPPORTED, overall
from montereport.errors import Missing, ResultsError
from montereport.replicates import Replicates

FORMAT = 1


class Results:
    """The tables in a study's folder, as DataFrames. data/README.md defines their columns."""

    def __init__(self, folder: Path, manifest: Mapping[str, Any]):
        self.folder, self.manifest = folder, manifest
        self.name: str = manifest["name"]
        self.factors: dict[str, list[Any]] = manifest["factors"]
        self.methods: list[str] = manifest["methods"]
        self.summary, self.contrasts, self.claims, self.failures = (
            pd.read_parquet(folder / f"{table}.parquet")
            for table in ("summary", "contrasts", "claims", "failures")
        )
        self.exhibits = {
            name: pd.read_parquet(folder / "exhibits" / f"{name}.parquet")
            for name in manifest["exhibits"]
        }
        self._replicates = Replicates(folder / "replicates.parquet", manifest)

    def __repr__(self) -> str:
        scenarios = len(self.manifest["scenarios"])
        return f"<Results of {self.name}: {scenarios} scenarios, methods {', '.join(self.methods)}>"

    @property
    def has_chapter(self) -> bool:
        """A chapter of the book describes one design. Any other gets the automatic report."""
        return bool(self.manifest.get("built_in") and self.manifest["as_declared"])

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
        for name in where.keys() - {*self.factors, "method"}:
            raise ResultsError(f"'{name}' is not a factor of {self.name}.")
        allowed = {k: v if isinstance(v, list | tuple) else [v] for k, v in where.items()}
        methods = allowed.pop("method", self.methods)
        return [
            Cell(self, index, method)
            for index, scenario in enumerate(self.manifest["scenarios"])
            if all(scenario["levels"][name] in levels for name, levels in allowed.items())
            for method in self.methods
            if method in methods and method not in scenario.get("skips", ())
        ]

    def at(self, **where: Any) -> Cell:
        """The one cell with the given levels and method."""
        cells = self.cells(**where)
        asked = ", ".join(f"{name}={level}" for name, level in where.items())
        if len(cells) != 1:
            found = f"{len(cells)} cells, not one," if cells else "no results"
            raise Missing(f"The run has {found} at {asked}.")
        return cells[0]

    def _summary_row(self, levels: Mapping[str, Any], outcome: str, measure: str) -> Any:
        try:
            return self._summary_rows[*levels.values(), outcome, measure]
        except KeyError:
            raise Missing(f"The summary has no {measure} of '{outcome}'.") from None

    @cached_property
    def _summary_rows(self) -> dict[tuple[Any, ...], Any]:
        keys = self.summary[[*self.factors, "method", "outcome", "measure"]]
        values = self.summary[["value", "mcse", "n_reps", "theory"]].itertuples(index=False)
        return dict(zip(keys.itertuples(index=False, name=None), values, strict=True))


def load(name: str, out: str | Path = "data") -> Results:
    """Open the last completed run of a study. This runs none of the study's code."""
    folder = Path(out) / name
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        if manifest["format"] != FORMAT:
            raise ResultsError(
                f"{folder} has results format {manifest['format']}, and this version of "
                f"montestudy reads format {FORMAT}. Upgrade montestudy."
            )
        return Results(folder, manifest)
    except ResultsError:
        raise
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        if not (folder / "manifest.json").exists():
            raise ResultsError(
                f"There are no results of '{name}' in {out}. Run it first."
            ) from None
        raise ResultsError(
            f"The results in {folder} are damaged ({error}). Run the study again to rebuild them."
        ) from None
