"""Write the tables that follow from replicates.parquet: summary, contrasts and failures.

The work goes scenario by scenario. Within a scenario, a batch holds all the measures of one outcome
for several methods, so that each column of replicates is read as few times as possible.
"""

import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from montereport.errors import Missing, ResultsError
from montereport.io import exclusions, tables
from montereport.io.manifest import PLAIN, Manifest, Place, Wild
from montereport.io.outcomes import in_order
from montereport.io.tables import Replicates
from montereport.stats import columns, hypothesis_tests, influence
from montereport.stats.cells import Cell
from montereport.stats.columns import Column, Origin, joined
from montereport.stats.dataset import Dataset, View
from montereport.stats.estimates import Estimate, Z, compute_errors
from montereport.stats.exclusions import SENSITIVE_TO_WILD, WILD_NOTE, describe_wild
from montereport.stats.formulas import DOMINATED
from montereport.stats.influence import Influence
from montereport.stats.measures import reference_of

Row = dict[str, Any]
MOST_IN_ALL_PAIRS = 10  # methods
MOST_AT_ONCE = 8  # methods in a batch, each of which holds some chunks in memory
MAX_THREADS = 4  # each holds some chunks in memory


class Contrast(NamedTuple):
    """`cell` minus `other`, which is of another method or else of the `baseline` scenario."""

    cell: Place
    other: Place
    baseline: str | None = None  # its levels, as text


class Task(NamedTuple):
    """The measures that one batch computes. With no outcome, they are measures of a whole cell."""

    places: list[Place]
    outcome: str | None
    measures: list[str]


def summarise(
    folder: Path, data: Dataset, replicates: Replicates, threads: int = 1
) -> dict[str, str]:
    """Write the tables, with that of claims left empty, and record wild values in the manifest.

    No value depends on the number of `threads`. Returns the study's own measures that have no row
    at all, each with the cause.
    """
    manifest, baselines = data.manifest, _baselines(data.manifest)
    rows: dict[str, list[Row]] = {"summary": [], "contrasts": [], "failures": [], "claims": []}
    why_missing: dict[str, str] = {}
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore", category=RuntimeWarning))
        pool = stack.enter_context(ThreadPoolExecutor(min(threads, MAX_THREADS)))
        if manifest.measures:
            write_pairing = stack.enter_context(tables.pairing_writer(folder))
        for index, scenario in enumerate(manifest.scenarios):
            places = [(index, method) for method in manifest.methods_in(scenario)]
            contrasts = _contrasts(manifest, index, baselines.get(index))
            if not manifest.built_in:  # the built-in studies have heavy tails on purpose
                scenario.wild = _wild_values(data, places)
            # Short columns gain nothing from threads, and a user's measure may not be thread-safe.
            use_threads = threads > 1 and scenario.reps > columns.CHUNK and not manifest.measures
            mapper: Callable[..., Iterable[Batch]] = pool.map if use_threads else map
            batches = list(mapper(partial(_compute, data, contrasts), _tasks(data, places)))

            for name, row in _scenario_rows(data, replicates, places, contrasts, batches):
                rows[name].append(scenario.levels | row)
            if manifest.measures:
                write_pairing([row for batch in batches for row in batch.pairing])
            for batch in batches:
                why_missing = batch.why_missing | why_missing
    for name in rows:
        tables.write_table(folder, name, rows[name], manifest)
    if manifest.exclusions:
        exclusions.write(folder, manifest, data.exclusion_codes)
    with_rows = {row["measure"] for row in rows["summary"]}
    return {name: why_missing.get(name, "") for name in manifest.measures if name not in with_rows}


def contradicted_controls(data: Dataset) -> dict[str, str]:
    """A warning for each control variate whose declared mean the replicates rule out."""
    messages: dict[str, str] = {}
    for place in data.find({}) if data.n_controls else ():
        cell = Cell(View(data), place)
        for name, control in cell.controls.items():
            if control.is_contradicted and name not in (*messages, *data.manifest.refuted):
                messages[name] = (
                    f"The replicates contradict the declared mean of the control variate '{name}', "
                    f"so no cell that has it is adjusted. At {cell} it is {cell.mean(name)!r}, and "
                    f"not {control.known:g}."
                )
    return messages


@contextmanager
def measure_errors(measure: str, cell: Cell, why_missing: dict[str, str]) -> Iterator[None]:
    """Handle the errors of a measure in a cell.

    If the cell lacks what the measure needs, the first such cause is kept in `why_missing`. Any
    other error stops the run, and names the measure if it is the study's own.
    """
    try:
        yield
    except Missing as error:
        why_missing.setdefault(measure, str(error))
    except Exception as error:
        if measure not in cell.manifest.measures:
            raise
        raise ResultsError(
            f"The measure '{measure}' failed at {cell}: {type(error).__name__}: {error}"
        ) from error


# What to compute in a scenario


def _tasks(data: Dataset, places: list[Place]) -> list[Task]:
    """Tasks for each outcome, and then for each measure of a whole cell."""
    outcomes = {name: x for place in places for name, x in data.outcomes_at(place).items()}
    of_outcomes = [name for name, measure in data.measures.items() if measure.of_each_outcome]
    work: list[tuple[str | None, list[str]]]
    work = [(outcome.name, of_outcomes) for outcome in in_order(outcomes.values())]
    work += [(None, [name]) for name in data.measures if name not in of_outcomes]
    starts = range(0, len(places), MOST_AT_ONCE)
    return [Task(places[k : k + MOST_AT_ONCE], *each) for each in work for k in starts]


def _contrasts(manifest: Manifest, index: int, baseline: int | None) -> list[Contrast]:
    """Each method against the reference or else each earlier method, and against the baseline.

    The pairs of many methods would be too many, so there the first method stands in as reference.
    """
    if not manifest.is_paired:
        return []
    methods = manifest.methods_in(manifest.scenarios[index])
    versus: Iterable[tuple[Any, str]] = itertools.combinations(methods, 2)
    if manifest.reference in methods or len(methods) > MOST_IN_ALL_PAIRS:
        first = manifest.reference_method if manifest.reference_method in methods else methods[0]
        versus = [(first, name) for name in methods if name != first]
    contrasts = [Contrast((index, name), (index, other)) for other, name in versus]
    if baseline is not None and manifest.baseline:
        levels = ", ".join(f"{name}={level}" for name, level in manifest.baseline.items())
        both = [name for name in methods if name not in manifest.scenarios[baseline].skips]
        contrasts += [Contrast((index, name), (baseline, name), levels) for name in both]
    return contrasts


def _baselines(manifest: Manifest) -> Mapping[int, int]:
    """For each scenario, the one that differs only in having the baseline's levels."""
    levels = [scenario.levels for scenario in manifest.scenarios]
    index = {tuple(row.values()): k for k, row in enumerate(levels)}
    bases = (index.get(tuple((row | (manifest.baseline or {})).values())) for row in levels)
    return {k: base for k, base in enumerate(bases) if base is not None and base != k}


# Rows


class Batch(NamedTuple):
    """The rows that one task gave in one scenario."""

    summary: dict[Place, list[Row]]
    contrasts: dict[Contrast, list[Row]]
    pairing: list[Row]
    why_missing: dict[str, str]  # the first cause for which each measure had no row


def _compute(data: Dataset, contrasts: list[Contrast], task: Task) -> Batch:
    """Find every value first, and then all their errors in one more pass over the replicates."""
    batch, places = Batch(defaultdict(list), defaultdict(list), [], {}), task.places
    contrasts = [contrast for contrast in contrasts if contrast.cell in places]
    view, unadjusted_view, outcome = View(data), View(data.without_controls()), task.outcome or ""
    cells = {place: Cell(view, place) for place in (*places, *(c.other for c in contrasts))}
    if task.outcome is not None:
        cells = {place: cell for place, cell in cells.items() if outcome in cell.outcomes}
    measured = cache(Cell.measure)  # a cell's estimate serves in all of its contrasts
    estimates: list[tuple[Row, Estimate]] = []
    outcome_of: dict[Place, dict[str, str]] = defaultdict(dict)  # of each row, by its measure

    for place, measure in itertools.product([p for p in places if p in cells], task.measures):
        cell = cells[place]
        with measure_errors(measure, cell, batch.why_missing):
            estimate = measured(cell, measure, outcome)
            name = outcome or view.first_outcome_read or data.manifest.main[0]
            outcome_of[place][measure] = name
            row = _row(cell, name, measure, estimate, cell.reps)
            row["note"] = _note(cell, name, measure, estimate)
            if cell.controls:
                row |= _unadjusted(Cell(unadjusted_view, place), measure, outcome, estimate)
            batch.summary[place].append(row)
            estimates.append((row, estimate))
            if measure in data.manifest.measures:
                for stream, errors in influence.folded(estimate.terms).items():
                    batch.pairing.append(row | {"stream": stream, "errors": errors})

    for contrast in (contrast for contrast in contrasts if contrast.other in cells):
        for measure, name in outcome_of[contrast.cell].items():
            cell = cells[contrast.cell]
            with measure_errors(measure, cell, batch.why_missing):
                estimate, reps = difference(cell, cells[contrast.other], measure, outcome, measured)
                row = _row(cell, name, measure, estimate, reps)
                row |= {"versus_method": contrast.other[1], "versus_scenario": contrast.baseline}
                batch.contrasts[contrast].append(row)
                estimates.append((row, estimate))

    _add_errors(estimates, data.manifest)
    view.clear()
    unadjusted_view.clear()
    return batch


def _scenario_rows(
    data: Dataset,
    replicates: Replicates,
    places: list[Place],
    contrasts: list[Contrast],
    batches: list[Batch],
) -> Iterator[tuple[str, Row]]:
    """The rows of one scenario in their final order, each with the name of its table."""
    for place in places:
        failures = _failure_rows(replicates, place, data.manifest.scenarios[place[0]].reps)
        n_warned = sum(row["n_reps"] for row in failures if row["status"] == "warning")
        for row in (*failures, *_exclusion_rows(data, replicates, place)):
            yield "failures", row
        for row in (row for batch in batches for row in batch.summary[place]):
            theory = data.theory(*place, row["outcome"], row["measure"])
            yield "summary", row | {"theory": theory, "n_warned": n_warned}
    for contrast, batch in itertools.product(contrasts, batches):
        for row in batch.contrasts[contrast]:
            yield "contrasts", row


def _row(cell: Cell, outcome: str, measure: str, estimate: Estimate, reps: int) -> Row:
    n = int(min(estimate.n, reps))
    return {
        "method": cell["method"],
        "outcome": outcome,
        "measure": measure,
        "value": estimate.value if math.isfinite(estimate.value) else None,
        "n_reps": n,
        "n_failed": reps - n,
        "reference_method": reference_of(measure, cell.manifest),
    }


def _add_errors(estimates: list[tuple[Row, Estimate]], manifest: Manifest) -> None:
    """Give each row its MCSE and its interval."""
    compute_errors([estimate for _, estimate in estimates])
    lower, upper = manifest.bounds
    for row, estimate in estimates:
        if row["value"] is not None:
            row["mcse"] = estimate.mcse if math.isfinite(estimate.mcse) else None
            row[lower], row[upper] = estimate.interval(Z)


def _unadjusted(cell: Cell, measure: str, outcome: str, adjusted: Estimate) -> Row:
    """The columns that give a measure without the control variates, if they changed it."""
    plain = cell.measure(measure, outcome)
    if plain.value == adjusted.value or not plain.mcse > 0:
        return {}
    gain = (plain.mcse / adjusted.mcse) ** 2 if adjusted.mcse else math.inf
    return dict(zip(PLAIN, (plain.value, plain.mcse, gain), strict=True))


def _note(cell: Cell, outcome: str, measure: str, estimate: Estimate) -> str | None:
    """The note of a row of the summary.

    That a few replicates dominate is noted only for the main measure, the study's own measures,
    and outcomes that have a truth.
    """
    manifest = cell.manifest
    wild = manifest.scenarios[cell.place[0]].wild.get(cell.place[1])
    if wild and outcome in wild.outcomes and measure in SENSITIVE_TO_WILD:
        return estimate.note or WILD_NOTE
    if estimate.note != DOMINATED:
        return estimate.note
    is_main = outcome == manifest.main[0] and measure == manifest.main[1]
    parts = cell.outcomes[outcome].parts if outcome in cell.outcomes else []
    has_truth = not cell.centred().truths.keys().isdisjoint([outcome, *parts])
    return DOMINATED if is_main or has_truth or measure in manifest.measures else None


def _wild_values(data: Dataset, places: list[Place]) -> dict[str, Wild]:
    by_method = {place[1]: describe_wild(Cell(View(data), place)) for place in places}
    return {method: wild for method, wild in by_method.items() if wild}


def _failure_rows(replicates: Replicates, place: Place, reps: int) -> list[Row]:
    """How many replicates of a cell failed or warned, and the first of each kind."""
    rows: dict[str, Row] = {}
    for start in range(0, reps, columns.CHUNK):
        stop = min(start + columns.CHUNK, reps)
        statuses = replicates.arrow(*place, "status", start, stop).combine_chunks()
        for code, status in enumerate(statuses.dictionary.to_pylist()):
            if status == "ok":
                continue
            matches = np.flatnonzero(statuses.indices.to_numpy() == code)
            if status in rows:
                rows[status]["n_reps"] += len(matches)
            elif len(matches):
                rep = start + int(matches[0])
                message = replicates.arrow(*place, "message", rep, rep + 1)[0].as_py()
                rows[status] = {"n_reps": len(matches), "rep": rep, "message": message}
    return [{"method": place[1], "status": status} | rows[status] for status in sorted(rows)]


def _exclusion_rows(data: Dataset, replicates: Replicates, place: Place) -> Iterator[Row]:
    codes = data.exclusion_codes.get(place, np.empty(0))
    for status, source, reps in exclusions.by_status(data.manifest, codes):
        if status == "excluded":  # one that raised an error is counted as that
            reps = reps[replicates.read(*place, "status", 0, len(codes))[reps] != "error"]
        if not len(reps):
            continue
        yield {
            "method": place[1],
            "status": status,
            "n_reps": len(reps),
            "rep": int(reps[0]),
            "message": exclusions.reason(status, source),
        }


# Paired differences


def difference(
    cell: Cell,
    other: Cell,
    measure: str,
    outcome: str = "estimate",
    measured: Callable[[Cell, str, str], Estimate] = Cell.measure,
) -> tuple[Estimate, int]:
    """A measure in one cell minus that in another, and the replicates that the shorter cell has.

    The difference is over the replicates in which both have a value. Subtraction sees to that for
    cells that saw the same data, and others are joined by the number of the replicate. Power is
    compared with the type I error of another scenario in which the null hypothesis holds.
    """
    their_measure = measure
    if other.place[0] != cell.place[0]:
        their_measure = hypothesis_tests.name_at(other, measure, outcome)
    ours, theirs = measured(cell, measure, outcome), measured(other, their_measure, outcome)
    reps, terms = min(cell.reps, other.reps), (*ours.terms, *theirs.terms)
    terms = tuple(pair for pair in terms if pair[1].form != "outside")
    if not (ours.terms and theirs.terms and all(term.form == "each" for _, term in terms)):
        return ours - theirs, reps
    streams = {side.view.origin(side.place).stream for side in (cell, other)}
    if cell.reps != other.reps or (len(streams) > 1 and not ours.n == theirs.n == reps):
        both = joined(np.logical_and, _replicates_used(ours), _replicates_used(theirs))
        ours = cell.only(both).measure(measure, outcome)
        theirs = other.only(both).measure(their_measure, outcome)
    return _joined_on_rep(ours - theirs), reps


def _joined_on_rep(estimate: Estimate) -> Estimate:
    """A contrast is taken within replicates, also between scenarios that share no data."""
    if len({term.column.origin.stream for _, term in estimate.terms}) == 1:
        return estimate

    def in_one_stream(term: Influence) -> Influence:
        if term.form == "outside":
            return term
        return replace(term, column=Column(term.column.length, term.column.read, Origin()))

    return estimate.with_influences(in_one_stream)


def _replicates_used(estimate: Estimate) -> Column:
    contributions = (term.column for _, term in estimate.of_replicates().terms)
    return joined(lambda *chunks: np.isfinite(chunks).any(axis=0), *contributions)
