"""The tables that follow from replicates.parquet: summary, contrasts and failures."""

import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from montereport.errors import Missing, ResultsError
from montereport.io import exclusions
from montereport.io import tables as pairing
from montereport.io import tables as writing
from montereport.io.manifest import PLAIN, Manifest, Place
from montereport.io.outcomes import in_order
from montereport.io.tables import Replicates
from montereport.stats import columns, hypothesis_tests, influence, wild
from montereport.stats.cells import Cell
from montereport.stats.columns import Column, Origin, joined
from montereport.stats.dataset import Dataset, View
from montereport.stats.estimates import Estimate, Z, prepare
from montereport.stats.formulas import DOMINATED
from montereport.stats.influence import Influence

Row = dict[str, Any]
MAX_THREADS = 4  # each holds some chunks in memory


class Pair(NamedTuple):
    """The `other` cell is subtracted. It is of the `baseline` scenario, or of another method."""

    cell: Place
    other: Place
    baseline: str | None = None


@dataclass
class Batch:
    """What comes of some measures in one scenario. They are worked out together, to share reads."""

    summary: dict[Place, list[Row]] = field(default_factory=lambda: defaultdict(list))
    contrasts: dict[Pair, list[Row]] = field(default_factory=lambda: defaultdict(list))
    pairing: list[Row] = field(default_factory=list)
    lacking: dict[str, str] = field(default_factory=dict)  # why a measure had no row


def summarise(
    folder: Path, data: Dataset, replicates: Replicates, threads: int = 1
) -> dict[str, str]:
    """Write the tables, with no claims, and note wild values in the manifest.

    No value depends on the `threads`.

    Returns the study's own measures that have no row at all, each with the cause.
    """
    manifest, baselines = data.manifest, _baselines(data.manifest)
    tables: dict[str, list[Row]] = {"summary": [], "contrasts": [], "failures": [], "claims": []}
    lacking: dict[str, str] = {}
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore", category=RuntimeWarning))
        pool = stack.enter_context(ThreadPoolExecutor(min(threads, MAX_THREADS)))
        keep_pairing = (
            stack.enter_context(pairing.pairing_writer(folder)) if manifest.measures else None
        )
        for index, scenario in enumerate(manifest.scenarios):
            places = [(index, method) for method in manifest.methods_in(scenario)]
            pairs = _pairs(manifest, index, baselines.get(index))
            if not manifest.built_in:  # their heavy tails are the point
                found = {place[1]: wild.describe(Cell(View(data), place)) for place in places}
                scenario.wild = {method: each for method, each in found.items() if each}
            # Short columns gain nothing from threads, and a user's code may not be fit for them.
            each: Any = pool.map if scenario.reps > columns.CHUNK and not manifest.measures else map
            batches = list(each(partial(_batch, data, places, pairs), _work(data, places)))
            for place in places:
                failures = list(_failures(replicates, place, scenario.reps))
                warned = sum(row["n_reps"] for row in failures if row["status"] == "warning")
                failures += _exclusions(data, place)
                for row in (row for batch in batches for row in batch.summary[place]):
                    theory = data.theory(*place, row["outcome"], row["measure"])
                    row |= {"theory": theory, "n_warned": warned}
                    tables["summary"].append(scenario.levels | row)
                tables["failures"] += [scenario.levels | row for row in failures]
            for pair in pairs:
                rows = [row for batch in batches for row in batch.contrasts[pair]]
                tables["contrasts"] += [scenario.levels | row for row in rows]
            if keep_pairing:
                keep_pairing([row for batch in batches for row in batch.pairing])
            for batch in batches:
                lacking = batch.lacking | lacking
    for name, rows in tables.items():
        writing.write_table(folder, name, rows, manifest)
    if manifest.exclusions:
        exclusions.write(folder, manifest, data.fates)
    seen = {row["measure"] for row in tables["summary"]}
    return {name: lacking.get(name, "") for name in manifest.measures if name not in seen}


def contradictions(data: Dataset) -> dict[str, str]:
    """A warning for each control variate whose declared mean the replicates rule out."""
    found: dict[str, str] = {}
    for place in data.find({}) if data.controls else ():
        cell = Cell(View(data), place)
        for name, control in cell.controls.items():
            if control.is_contradicted and name not in (*found, *data.manifest.refuted):
                found[name] = (
                    f"The replicates contradict the declared mean of the control variate '{name}', "
                    f"so no cell that has it is adjusted. At {cell} it is {cell.mean(name)!r}, and "
                    f"not {control.known:g}."
                )
    return found


def difference(
    cell: Cell, other: Cell, measure: str, outcome: str = "estimate"
) -> tuple[Estimate, int]:
    """A measure in one cell minus another, over the replicates that both have. Also their number.

    A statistic with no formula does not say which replicates it uses, so it keeps all of its own.
    Power is compared with the type I error of another scenario where the null hypothesis holds.
    """
    if cell.view.data.measures[measure].of_each_outcome:
        outcome = cell.counterpart(outcome, other)
    their_measure = measure
    if other.place[0] != cell.place[0]:
        their_measure = hypothesis_tests.name_at(other, measure, outcome)
    ours, theirs = cell.measure(measure, outcome), other.measure(their_measure, outcome)
    reps, terms = min(cell.reps, other.reps), (*ours.terms, *theirs.terms)
    if not (ours.terms and theirs.terms and all(each.form == "each" for _, each in terms)):
        return ours - theirs, reps
    if not ours.n == theirs.n == cell.reps == other.reps:
        both = joined(np.logical_and, _used(ours), _used(theirs))
        ours = cell.only(both).measure(measure, outcome)
        theirs = other.only(both).measure(their_measure, outcome)
    return _joined_on_rep(ours - theirs), reps


def _joined_on_rep(estimate: Estimate) -> Estimate:
    """A contrast is taken within replicates, also between scenarios that share no data."""
    if len({each.column.origin.stream for _, each in estimate.terms}) == 1:
        return estimate

    def in_one_stream(each: Influence) -> Influence:
        return replace(each, column=Column(each.column.length, each.column.read, Origin()))

    return estimate.with_influences(in_one_stream)


def _used(estimate: Estimate) -> Column:
    contributions = (each.column for _, each in estimate.terms)
    return joined(lambda *chunks: np.isfinite(chunks).any(axis=0), *contributions)


def _work(data: Dataset, places: list[Place]) -> list[tuple[str | None, list[str]]]:
    """Each outcome with the measures that it may have, and then each measure of a whole cell."""
    every = (each for place in places for each in Cell(View(data), place).outcomes.values())
    outcomes = in_order({each.name: each for each in every}.values())
    general = [name for name, measure in data.measures.items() if measure.of_each_outcome]
    work: list[tuple[str | None, list[str]]] = [(each.name, general) for each in outcomes]
    return work + [(None, [name]) for name in data.measures if name not in general]


def _batch(
    data: Dataset, places: list[Place], pairs: list[Pair], work: tuple[str | None, list[str]]
) -> Batch:
    (outcome, measures), view, batch = work, View(data), Batch()
    cells = {place: Cell(view, place) for place in (*places, *(pair.other for pair in pairs))}
    plain = View(data.without_controls())
    estimates: list[tuple[Row, Estimate]] = []
    outcome_of: dict[tuple[Place, str], str] = {}  # of each row of the summary
    for place, measure in itertools.product(places, measures):
        cell = cells[place]
        if outcome is not None and outcome not in cell.outcomes:
            continue
        with blaming(measure, cell, batch.lacking):
            estimate = cell.measure(measure, outcome or "")
            name = outcome_of[place, measure] = outcome or view.first_read or data.manifest.main[0]
            row = _row(cell, name, measure, estimate, cell.reps) | {
                "note": _note(cell, name, measure, estimate)
            }
            if cell.controls:
                row |= _gain(Cell(plain, place), measure, outcome or "", estimate)
            batch.summary[place].append(row)
            estimates.append((row, estimate))
            if measure in data.manifest.measures:
                for stream, errors in influence.folded(estimate.terms).items():
                    batch.pairing.append(row | {"stream": stream, "errors": errors})
    for pair, measure in itertools.product(pairs, measures):
        cell, other = cells[pair.cell], cells[pair.other]
        if (pair.cell, measure) not in outcome_of or (outcome and outcome not in other.outcomes):
            continue
        with blaming(measure, cell, batch.lacking):
            gap, reps = difference(cell, other, measure, outcome or "")
            row = _row(cell, outcome_of[pair.cell, measure], measure, gap, reps)
            row |= {"versus_method": pair.other[1], "versus_scenario": pair.baseline}
            batch.contrasts[pair].append(row)
            estimates.append((row, gap))
    prepare([estimate for _, estimate in estimates])
    lower, upper = data.manifest.bounds
    for row, estimate in estimates:
        if row["value"] is not None:
            row["mcse"] = estimate.mcse if math.isfinite(estimate.mcse) else None
            row[lower], row[upper] = estimate.interval(Z)
    return batch


@contextmanager
def blaming(measure: str, cell: Cell, lacking: dict[str, str]) -> Iterator[None]:
    """A measure that needs what a cell lacks has no row there. Any other failure stops the run."""
    try:
        yield
    except Missing as error:
        lacking.setdefault(measure, str(error))
    except Exception as error:
        if measure not in cell.manifest.measures:
            raise
        raise ResultsError(
            f"The measure '{measure}' failed at {cell}: {type(error).__name__}: {error}"
        ) from error


def _row(cell: Cell, outcome: str, measure: str, estimate: Estimate, reps: int) -> Row:
    n = int(min(estimate.n, reps))
    return {
        "method": cell["method"],
        "outcome": outcome,
        "measure": measure,
        "value": estimate.value if math.isfinite(estimate.value) else None,
        "n_reps": n,
        "n_failed": reps - n,
    }


def _gain(cell: Cell, measure: str, outcome: str, adjusted: Estimate) -> Row:
    """What a measure is without the control variates, if they changed it."""
    plain = cell.measure(measure, outcome)
    if plain.value == adjusted.value or not plain.mcse > 0:
        return {}
    gain = (plain.mcse / adjusted.mcse) ** 2 if adjusted.mcse else math.inf
    return dict(zip(PLAIN, (plain.value, plain.mcse, gain), strict=True))


def _note(cell: Cell, outcome: str, measure: str, estimate: Estimate) -> str | None:
    """That a few replicates dominate is worth saying only of what the study is about."""
    manifest = cell.manifest
    is_main = outcome == manifest.main[0] and measure == manifest.main[1]
    parts = cell.outcomes[outcome].parts if outcome in cell.outcomes else []
    found = manifest.scenarios[cell.place[0]].wild.get(cell.place[1])
    if found and outcome in found.outcomes and measure in wild.SENSITIVE:
        return estimate.note or wild.NOTE
    has_truth = not cell.centred().truths.keys().isdisjoint([outcome, *parts])
    matters = is_main or has_truth or measure in manifest.measures
    return estimate.note if matters or estimate.note != DOMINATED else None


def _pairs(manifest: Manifest, index: int, baseline: int | None) -> list[Pair]:
    """Each method is set against the declared reference or, without one, each earlier method."""
    if not manifest.is_paired:
        return []
    methods = manifest.methods_in(manifest.scenarios[index])
    versus: Iterable[tuple[Any, str]] = itertools.combinations(methods, 2)
    if manifest.reference in methods:
        versus = [(manifest.reference, name) for name in methods if name != manifest.reference]
    pairs = [Pair((index, name), (index, other)) for other, name in versus]
    if baseline is not None and manifest.baseline:
        levels = ", ".join(f"{name}={level}" for name, level in manifest.baseline.items())
        both = [name for name in methods if name not in manifest.scenarios[baseline].skips]
        pairs += [Pair((index, name), (baseline, name), levels) for name in both]
    return pairs


def _baselines(manifest: Manifest) -> Mapping[int, int]:
    """For each scenario, the one that differs only in having the baseline's levels."""
    levels = [scenario.levels for scenario in manifest.scenarios]
    index = {tuple(row.values()): k for k, row in enumerate(levels)}
    bases = (index.get(tuple((row | (manifest.baseline or {})).values())) for row in levels)
    return {k: base for k, base in enumerate(bases) if base is not None and base != k}


def _exclusions(data: Dataset, place: Place) -> Iterator[Row]:
    for status, source, reps in exclusions.kinds(data.manifest, data.fates.get(place, np.empty(0))):
        yield {
            "method": place[1],
            "status": status,
            "n_reps": len(reps),
            "rep": int(reps[0]),
            "message": exclusions.reason(status, source),
        }


def _failures(replicates: Replicates, place: Place, reps: int) -> Iterator[Row]:
    """How many replicates of a cell failed or warned, and the first of each kind."""
    found = {}
    for start in range(0, reps, columns.CHUNK):
        stop = min(start + columns.CHUNK, reps)
        coded = replicates.arrow(*place, "status", start, stop).combine_chunks()
        for code, status in enumerate(coded.dictionary.to_pylist()):
            if status == "ok" or not len(hits := np.flatnonzero(coded.indices.to_numpy() == code)):
                continue
            if status not in found:
                rep = start + int(hits[0])
                message = replicates.arrow(*place, "message", rep, rep + 1)[0].as_py()
                found[status] = {"status": status, "n_reps": 0, "rep": rep, "message": message}
            found[status]["n_reps"] += len(hits)
    return ({"method": place[1]} | found[status] for status in sorted(found))
