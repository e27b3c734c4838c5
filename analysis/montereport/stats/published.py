"""The tables and cells of a completed run, or of some of its scenarios and methods."""

import copy
import itertools
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from montereport.errors import Missing, hint
from montereport.io import exclusions
from montereport.io import manifest as manifests
from montereport.io.manifest import Manifest, Place
from montereport.io.migrate import has_power_under_null, upgrade_table
from montereport.io.outcomes import NEXT_WARNING, RANK
from montereport.io.tables import COLUMNS, Pairing, Replicates, read_table, with_factor_columns
from montereport.stats import hypothesis_tests, measures, ranks
from montereport.stats.cells import Cell
from montereport.stats.claims import CONTRADICTED, SUPPORTED, overall
from montereport.stats.columns import CHUNK, Column, Origin
from montereport.stats.dataset import Dataset, Measure, View
from montereport.stats.estimates import Estimate, Z
from montereport.stats.influence import Form, Influence
from montereport.stats.summary import MOST_IN_ALL_PAIRS, difference


class Published:
    """The tables in a study's folder, as DataFrames. `Results` adds views and presentation.

    `record` is the manifest with its types, and `manifest` is the plain contents of its file. A run
    passes the functions of the study's own measures. Without them, those are read from the tables.

    In a view, `record` has only the scenarios and methods that are shown. `data` has them all, so
    that a cell still reaches its reference method or its null scenario.
    """

    def __init__(
        self,
        folder: Path,
        record: Manifest,
        contents: dict[str, Any] | None = None,
        own_measures: Mapping[str, Measure] | None = None,
        replicates: Replicates | None = None,
    ):
        self.folder, self.name, self._contents = folder, record.name, contents
        self._stored_tables = {
            name: upgrade_table(name, read_table(folder, name).to_pandas(), record)
            for name in COLUMNS
        }
        self.exhibits = {
            name: read_table(folder, f"exhibits/{name}").to_pandas() for name in record.exhibits
        }
        self._replicates = replicates or Replicates(folder, record)
        self._pairing = Pairing(folder) if record.measures else None
        stored = _StoredValues(record, self._stored_tables["summary"], self._pairing)
        self.measures = measures.for_run(record) | stored.own_measures() | dict(own_measures or {})
        raw = Dataset(record, self._replicates.read, self.measures, stored.theory)
        self.data = raw.with_exclusions(exclusions.read(folder, record))
        self._show(record.shown)

    def _show(self, places: list[Place] | None) -> None:
        """Limit the tables to these cells, or show all cells if there is no list."""
        whole = self.data.manifest
        self._places = dict.fromkeys(self.data.find({}) if places is None else places)
        self._indices = sorted({index for index, _ in self._places})
        self.record = whole if places is None else whole.narrowed(places)
        self.factors, self.methods = self.record.factors, self.record.methods
        self.failures = self._rows_shown(self._stored_tables["failures"])

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each scenario, method, outcome and measure."""
        return self._rows_shown(self._tables["summary"])

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """One row for each paired difference between two methods, or from a baseline scenario."""
        rows = self._rows_shown(self._tables["contrasts"])
        if not self.is_view:
            return rows
        whole = self.data.manifest
        has_one = whole.reference or len(whole.methods) > MOST_IN_ALL_PAIRS
        is_of_reference = rows.versus_method == (whole.reference_method if has_one else None)
        is_of_reference &= rows.measure != "share_best"  # a hidden method has no share
        return rows[rows.versus_method.isin(self.methods) | is_of_reference].reset_index(drop=True)

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        """The stored tables, with `share_best` among the methods that are shown."""
        manifest, stored = self.data.manifest, self._stored_tables
        if {method for _, method in manifest.shown or self.data.find({})} == {*self.methods}:
            return stored
        return stored | {
            name: self._with_new_shares(stored[name]) for name in ("summary", "contrasts")
        }

    def _with_new_shares(self, table: pd.DataFrame) -> pd.DataFrame:
        """Compute `share_best` again. A method with no rival left has none."""
        manifest, table, lost = self.data.manifest, table.copy(), []
        shares = table[table.measure == "share_best"]
        for label, row in zip(shares.index, shares.to_dict("records"), strict=True):
            place = self.data.one({name: row[name] for name in (*manifest.factors, "method")})
            if place not in self._places:
                continue
            try:
                estimate, reps = self._share_best(Cell(View(self.data), place), row)
            except Missing:
                lost.append(label)
                continue
            n = int(min(estimate.n, reps))
            new = {
                "value": estimate.value,
                "mcse": estimate.mcse,
                "n_reps": n,
                "n_failed": reps - n,
            }
            new |= dict(zip(manifest.bounds, estimate.interval(Z), strict=True))
            if "theory" in row:  # it was declared for all methods
                new["theory"] = np.nan
            for column, value in new.items():
                table.at[label, column] = value
        return table.drop(lost).reset_index(drop=True)

    def _share_best(self, cell: Cell, row: Mapping[Any, Any]) -> tuple[Estimate, int]:
        """A row of the summary or of the contrasts, and the replicates that it could use."""
        if "versus_method" not in row:
            return cell.measure("share_best", row["outcome"]), cell.reps
        baseline = self.data.manifest.baseline if pd.notna(row["versus_scenario"]) else None
        other = cell.but(**baseline or {"method": row["versus_method"]})
        return difference(cell, other, "share_best", row["outcome"])

    def _narrowed(self, places: list[Place]) -> Self:
        view = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(view)[name]
        view._contents, view.data = None, self.data.showing(places)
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
        """Whether a chapter of the book describes this design. Others get the automatic report."""
        is_current = self.record.as_declared and self.record.edition == manifests.EDITION
        return self.record.built_in and is_current and not self.is_view

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The contents of `manifest.json`, which describes the run, as a dict."""
        return self._contents or manifests.contents(self.record)

    @cached_property
    def claims(self) -> pd.DataFrame:
        return self._stored_tables["claims"]

    @cached_property
    def scenarios(self) -> pd.DataFrame:
        """The levels of each scenario. The index has its number, which `replay` takes."""
        numbers = pd.Index(self.record.numbers(), name="scenario")
        return pd.DataFrame([x.levels for x in self.record.scenarios], numbers).sort_index()

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """The table of single replicates, with any exclusions applied. It is read on first use.

        Returns
        -------
        pandas.DataFrame
            One row for each scenario, method and replicate, with `rep`, `status`, `message` and
            the outcomes.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> list(results.replicates.columns), len(results.replicates)
        (['n', 'method', 'rep', 'status', 'message', 'estimate'], 4000)
        """
        manifest, places = self.data.manifest, sorted(self._places)
        rows = self._replicates.whole(places if self.is_view else None).to_pandas()
        starts = itertools.accumulate((manifest.scenarios[k].reps for k, _ in places), initial=0)
        for place, start in zip(places, starts, strict=False):
            if (codes := self.data.exclusion_codes.get(place)) is None:
                continue
            cell = Cell(View(self.data), place)
            for name, outcome in cell.outcomes.items():
                if outcome.is_column:
                    rows.loc[start : start + cell.reps - 1, name] = cell.values(name)
            for status, source, reps in exclusions.by_status(manifest, codes):
                rows.loc[start + reps, "status"] = status
                rows.loc[start + reps, "message"] = exclusions.reason(status, source)
        return rows

    @cached_property
    def warnings(self) -> pd.DataFrame:
        """Each distinct warning of each cell, and how many replicates gave it.

        A replicate that gave several warnings counts for each of them, up to ten. One that a rule
        excludes still counts.

        Returns
        -------
        pandas.DataFrame
            One row for each scenario, method and `message`, the commonest of a cell first.
            `n_reps` counts the replicates that gave it, and `rep` is the first of them.

        Examples
        --------
        >>> import warnings
        >>> from montestudy import Study, run
        >>> def fit(x):
        ...     warnings.warn("rescaled")
        ...     if x > 1:
        ...         warnings.warn("did not converge")
        ...     return x
        >>> study = Study(name="warns", draw=lambda rng: rng.normal(), methods={"fit": fit})
        >>> list(run(study, jobs=1, quiet=True).warnings.message)
        ['UserWarning: rescaled', 'UserWarning: did not converge']
        """
        manifest, rows = self.data.manifest, []
        warned = self.with_scenario_index(self.failures[self.failures.status == "warning"])
        for position, method in zip(warned.scenario, warned.method, strict=True):
            index = self._indices[position]
            scenario = manifest.scenarios[index]
            counted = _count_warnings(self._replicates, (index, method), scenario.reps)
            rows += [scenario.levels | {"method": method} | row for row in counted]
        columns = {"method": str, "message": str, "n_reps": int, "rep": int}
        return with_factor_columns(rows, columns, manifest).to_pandas()

    def failures_by_message(self) -> pd.DataFrame:
        """`failures`, with a row for each distinct warning in place of one for all of a cell's."""
        others = self.failures[self.failures.status != "warning"]
        parts = [rows for rows in (others, self.warnings.assign(status="warning")) if len(rows)]
        return pd.concat(parts, ignore_index=True) if parts else self.failures

    @cached_property
    def timing(self) -> pd.DataFrame:
        """Each function's seconds for a replicate. Unlike the other tables, it varies by run.

        Returns
        -------
        pandas.DataFrame
            One row for each scenario and method, with `seconds`, their `mcse`, and `n_reps` for
            the number of replicates that were timed. After a scenario's methods come its stages
            and `draw`, with their names under `method`.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> list(results.timing.columns)
        ['n', 'method', 'seconds', 'mcse', 'n_reps']
        """
        manifest, rows = self.data.manifest, []
        known = manifest.timing.get("cells")
        draw = "(draw)" if "draw" in manifest.methods else "draw"
        for index, places in itertools.groupby(sorted(self._places), lambda place: place[0]):
            times = known[index] if known else {}
            shared = [name for name in (*manifest.stages, "") if name in times]
            for name in (*(method for _, method in places), *shared):
                seconds, mcse, reps = times.get(name, (np.nan, np.nan, 0))
                row = {"method": name or draw, "seconds": seconds, "mcse": mcse, "n_reps": reps}
                rows.append(manifest.scenarios[index].levels | row)
        columns = {"method": str, "seconds": float, "mcse": float, "n_reps": int}
        return with_factor_columns(rows, columns, manifest).to_pandas()

    @cached_property
    def setup(self) -> pd.DataFrame:
        """The numbers that the study's `setup` returned.

        Returns
        -------
        pandas.DataFrame
            One row for each number, with the factors that `setup` names, its `name`, its `value`
            and, for an `Estimate`, its `mcse`. A vector or dict of up to 20 has a row for each.

        Examples
        --------
        >>> from montestudy import Study, grid, run
        >>> study = Study(
        ...     name="scaled", scenarios=grid(variance=[1, 4]),
        ...     setup=lambda variance: {"sd": variance**0.5},
        ...     draw=lambda rng, sd: rng.normal(0, sd), methods={"x": float})
        >>> run(study, jobs=1, quiet=True).setup
           variance name  value  mcse
        0         1   sd    1.0   NaN
        1         4   sd    2.0   NaN
        """
        values = [x for x in self.record.setup if x.value is not None]
        rows = [x.levels | {"name": x.name, "value": x.value, "mcse": x.mcse} for x in values]
        table = pd.DataFrame(rows or None, columns=None if rows else ["name", "value", "mcse"])
        return table.astype({"value": float, "mcse": float})

    @cached_property
    def rank_tests(self) -> pd.DataFrame:
        """Simulation-based calibration: is the truth's rank among a posterior's draws uniform?

        It is, if the method computes the posterior correctly and `draw` takes the truth from the
        prior. The test is that of Säilynoja, Bürkner and Vehtari (2022).

        Returns
        -------
        pandas.DataFrame
            One row for each scenario, method and `outcome` that has ranks, with `n_reps` and the
            `p_value`. `is_uniform` is false where that is below 0.05 over the number of rows, and
            `note` then says how the posterior seems to err.

        Examples
        --------
        >>> from montestudy import Study, posterior, run
        >>> study = Study(
        ...     name="narrow", draw=lambda rng: rng.normal(), truth=lambda data: data,
        ...     methods={"prior": lambda _, rng: posterior(rng.normal(0, 0.8, 99))})
        >>> run(study, jobs=1, quiet=True).rank_tests[["is_uniform", "note"]]
           is_uniform        note
        0       False  too narrow
        """
        rows: list[dict[str, Any]] = [
            cell.levels | {"outcome": name} | ranks.test(cell, name)._asdict()
            for cell in self.cells()
            for name, outcome in cell.outcomes.items()
            if RANK in outcome.companions
        ]
        for row in rows:
            row["is_uniform"] = not row["p_value"] < ranks.FALSE_ALARM / len(rows)
            row["note"] = None if row["is_uniform"] else row["note"]
        columns = {"outcome": str, "n_reps": int, "p_value": float, "is_uniform": bool, "note": str}
        return with_factor_columns(rows, columns, self.data.manifest).to_pandas()

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """One row for each claim: its overall verdict, and the check that is closest to failing.

        Returns
        -------
        pandas.DataFrame
            The columns of `claims`, with `n_checks` and `fails`. A claim fails if it is
            contradicted, and a control if it is supported.

        Examples
        --------
        >>> from montestudy import Claims, Study, above, run
        >>> claims = Claims()
        >>> @claims.add("The mean is positive.")
        ... def positive(results):
        ...     yield above(results.at().mean())
        >>> study = Study(name="up", draw=lambda rng: rng.random(), methods={"x": float})
        >>> results = run(study.replace(claims=claims), jobs=1, quiet=True)
        >>> results.verdicts[["claim", "verdict", "fails"]]
              claim    verdict  fails
        0  positive  supported  False
        """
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
        """The cells with the given levels. A cell is one method in one scenario.

        Parameters
        ----------
        **where
            Levels of factors, `method`, and the parameters of `vary`. A list or tuple allows any
            of its items, and the name of a family stands for its members.

        Returns
        -------
        list of Cell
            The matching cells, scenario by scenario. With no arguments, they are all cells.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> results.cells(n=10)
        [n=10, method=mean, n=10, method=median]
        """
        return [Cell(View(self.data), place) for place in self._find(where)]

    def at(self, **where: Any) -> Cell:
        """The one cell with the given levels.

        Parameters
        ----------
        **where
            Levels of factors, `method`, and the parameters of `vary`. They must single out one
            cell.

        Returns
        -------
        Cell
            That cell. If none or several match, a `ResultsError` says so.

        Examples
        --------
        >>> import montestudy, numpy as np
        >>> study = montestudy.Study(
        ...     name="centre", scenarios=montestudy.grid(n=[10, 40]), truth=0,
        ...     draw=lambda rng, n: rng.normal(size=n),
        ...     methods={"mean": np.mean, "median": np.median})
        >>> results = montestudy.run(study, jobs=1, quiet=True)
        >>> results.at(n=10, method="mean").measure("bias")
        −0.001 ± 0.010
        """
        return Cell(View(self.data), self.data.one(where, self._places))

    def cell(self, place: Place) -> Cell:
        """The cell of a method, in the scenario that has this index in `record`."""
        return Cell(View(self.data), (self._indices[place[0]], place[1]))

    def difference(
        self, cell: Cell, other: Cell, measure: str, outcome: str
    ) -> tuple[Estimate, int]:
        """As `summary.difference`, which needs the study's code to narrow one of its own measures.

        Without the code, the table of contrasts may have that difference.
        """
        gap, reps = difference(cell, other, measure, outcome)
        is_stored = any(term.form == "folded" for _, term in gap.terms)
        is_stored |= all(term.form == "resampled" for _, term in gap.terms)
        if not (is_stored and gap.has_failures and cell.place[0] == other.place[0]):
            return gap, reps
        rows = self._stored_tables["contrasts"]
        rows = rows[(rows.measure == measure) & rows.versus_scenario.isna() & (rows.n_failed > 0)]
        if self.measures[measure].of_each_outcome:
            rows = rows[rows.outcome == outcome]
        for name in self.factors:
            rows = rows[rows[name] == cell[name]]
        for first, second, sign in ((cell, other, 1), (other, cell, -1)):
            is_pair = (rows.method == first["method"]) & (rows.versus_method == second["method"])
            for row in rows[is_pair].to_dict("records"):
                return sign * _stored_estimate(row, self.record.bounds), reps
        return gap, reps

    def with_scenario_index(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a column `scenario`, for `cell`, in place of factors and parameters.

        No column of the result has a name that a user chose, and its intervals are always `lower`
        and `upper`.
        """
        factors, scenarios = list(self.factors), enumerate(self.record.scenarios)
        index = {tuple(scenario.levels[name] for name in factors): k for k, scenario in scenarios}
        levels = zip(*(table[name].tolist() for name in factors), strict=True)
        table = table.drop(columns=[*factors, *self.data.manifest.parameters])
        table = table.assign(scenario=[index[key] for key in levels] if factors else 0)
        table = table.rename(columns=dict(zip(self.record.bounds, ("lower", "upper"), strict=True)))
        if has_power_under_null(self.record) and "measure" in table:
            table = self._with_type_i_errors(table)
        if "mcse" in table and "lower" not in table:  # times have no stored interval
            return table.assign(
                lower=table.value - Z * table.mcse, upper=table.value + Z * table.mcse
            )
        return table

    def _with_type_i_errors(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each power under its true name, which is the type I error where the null holds."""
        cells = map(self.cell, zip(rows.scenario, rows.method, strict=True))
        names = list(map(hypothesis_tests.name_at, cells, rows.measure, rows.outcome))
        keys = ["scenario", "method", "outcome", "measure", "versus_method", "versus_scenario"]
        return rows.assign(measure=names).drop_duplicates([key for key in keys if key in rows])

    def _find(self, where: Mapping[str, Any]) -> list[Place]:
        return [place for place in self.data.find(where) if place in self._places]


def _stored_estimate(row: Mapping[Any, Any], bounds: tuple[str, str]) -> Estimate:
    """A row of the contrasts. Its 95% interval is stretched generously to any other level."""
    value, (lower, upper) = row["value"], (row[name] for name in bounds)

    def interval(z: float) -> tuple[float, float]:
        stretch = max(z / Z, (z / Z) ** 2)
        return value - stretch * (value - lower), value + stretch * (upper - value)

    term = Influence(Column.of(np.empty(0)), value, row["mcse"], "folded", exact=interval)
    return Estimate(value, ((1.0, term),), row["n_reps"])


def _count_warnings(replicates: Replicates, place: Place, reps: int) -> list[dict[str, Any]]:
    """Each distinct warning of a cell, with its count and its first replicate."""
    rows: dict[str, dict[str, Any]] = {}
    for start in range(0, reps, CHUNK):
        stop = min(start + CHUNK, reps)
        warned = np.flatnonzero(replicates.read(*place, "status", start, stop) == "warning")
        texts = replicates.read(*place, "message", start, stop)[warned]
        for rep, text in zip((start + warned).tolist(), texts, strict=True):
            for message in dict.fromkeys((text or "").split(NEXT_WARNING)):
                row = rows.setdefault(message, {"message": message, "n_reps": 0, "rep": rep})
                row["n_reps"] += 1
    return sorted(rows.values(), key=lambda row: -row["n_reps"])


class _StoredValues:
    """What only the study's code could compute again, read from its tables: theory and measures."""

    def __init__(self, record: Manifest, summary: pd.DataFrame, pairing: Pairing | None):
        self._record, self._summary, self._pairing = record, summary, pairing

    def own_measures(self) -> dict[str, Measure]:
        by_name = {}
        for name, declared in self._record.measures.items():
            function = self._of_outcome if declared.of_each_outcome else self._of_cell
            by_name[name] = Measure(
                partial(function, name),
                label=declared.label,
                better=declared.better,
                meaning=declared.meaning,
            )
        return by_name

    def theory(self, index: int, method: str, outcome: str, measure: str) -> float:
        return float(self._row((index, method), outcome, measure).theory)

    def _of_cell(self, measure: str, cell: Cell) -> Estimate:
        return self._of_outcome(measure, cell, "")

    def _of_outcome(self, measure: str, cell: Cell, outcome: str) -> Estimate:
        row = self._row(cell.place, outcome, measure)
        assert self._pairing is not None
        errors = self._pairing.read(*cell.place, row.outcome, measure)
        note = row.note if isinstance(row.note, str) else None
        n_failed = cell.reps - row.n_reps
        if None in errors and row.outcome in cell.outcomes:  # it was given all replicates
            n_failed = cell.reps - cell.presence(row.outcome).count
        terms = []
        for stream, values in errors.items():
            column = Column.of(values, Origin(stream or "", cell.levels))
            mcse = np.std(values, ddof=1) if stream is None else np.sqrt(np.square(values).sum())
            if len(errors) == 1 or np.isnan(row.mcse):
                mcse = row.mcse
            form: Form = "resampled" if stream is None else "folded"
            term = Influence(column, row.value, float(mcse), form, note, n_failed=n_failed)
            terms.append((1.0, term))
        return Estimate(row.value, tuple(terms), row.n_reps)

    def _row(self, place: Place, outcome: str, measure: str) -> Any:
        declared = self._record.measures.get(measure)
        rows = self._rows.get((*self._record.scenarios[place[0]].levels.values(), place[1]), {})
        if measure not in rows:
            raise Missing(f"The summary has no {measure} of '{outcome}'.{hint(measure, rows)}")
        if declared and not declared.of_each_outcome:
            return next(iter(rows[measure].values()))
        if outcome not in rows[measure]:
            nearest = hint(outcome, rows[measure])
            raise Missing(f"The summary has no {measure} of '{outcome}'.{nearest}")
        return rows[measure][outcome]

    @cached_property
    def _rows(self) -> dict[tuple[Any, ...], dict[str, dict[str, Any]]]:
        """The rows of the summary by cell, measure and outcome."""
        cells = self._summary[[*self._record.factors, "method"]].itertuples(index=False, name=None)
        wanted = ["measure", "outcome", "value", "mcse", "n_reps", "theory", "note"]
        rows: dict[tuple[Any, ...], dict[str, dict[str, Any]]] = {}
        for cell, row in zip(cells, self._summary[wanted].itertuples(index=False), strict=True):
            rows.setdefault(cell, {}).setdefault(row.measure, {})[row.outcome] = row
        return rows
