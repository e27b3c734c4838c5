"""Complete a request with what the stored replicates hold: their outcomes and their truths."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from montereport.io import manifest as manifests
from montereport.io.manifest import Manifest, Place, Scenario
from montereport.io.outcomes import Outcome, by_label, in_order, linked
from montereport.results import Code
from montereport.stats import exclusions, measures
from montereport.stats.columns import CHUNK
from montereport.stats.dataset import Dataset
from montereport.stats.estimates import simulated
from montestudy.declare.fingerprint import digest
from montestudy.declare.levels import as_declared
from montestudy.declare.source import Source
from montestudy.engine import setup_values
from montestudy.engine.outcomes import MAX_LABELS, TOO_MANY_LABELS, merged
from montestudy.errors import InputError
from montestudy.runs import main_measure, mistakes, theory
from montestudy.runs.request import analysis_code
from montestudy.runs.theory import Predictions
from montestudy.runs.truth import Truth
from montestudy.store import structure
from montestudy.store.assembly import StoredCell
from montestudy.store.store import Store

MAX_CATEGORIES = 100  # of one text outcome, that get a share


@dataclass(frozen=True)
class Description:
    """All that is needed to analyse a run, before any table is written."""

    manifest: Manifest
    cells: dict[Place, StoredCell]
    code: Code
    predictions: Predictions

    def dataset(self) -> Dataset:
        """The replicates, straight from the store."""

        def read(index: int, method: str, name: str, start: int, stop: int) -> np.ndarray:
            return self.cells[index, method].column(name, start, stop)

        data = measures.dataset(self.manifest, read, self.code.measures, self.predictions)
        return exclusions.apply(data, self.code.rules)


def describe(source: Source, store: Store, request: Manifest, reps: Sequence[int]) -> Description:
    """Each scenario must have its number of `reps` in the store."""
    study = source.study
    cells = _cells(request, store, reps)
    structures = {place: cell.structure for place, cell in cells.items()}
    warnings = [f"The method {at[1]} {text}" for at, x in structures.items() for text in x.warnings]
    warnings += _add_categories(cells)
    for cell_structure in structures.values():
        cell_structure.outcomes |= {x.name: x for x in linked(cell_structure.outcomes.values())}
    theory.mark_tests([x.outcomes for x in structures.values()])
    declared = as_declared([scenario.levels for scenario in request.scenarios], study.scenarios)
    with_errors = [at | _setup(source, at, simulated) for at in declared]
    declared = [at | _setup(source, at) for at in declared]
    truth = Truth(study, with_errors, structures)
    if request.as_declared:
        truth.check_keys()
    scenarios = []
    for index, (asked, count) in enumerate(zip(request.scenarios, reps, strict=True)):
        skips = [method for method in sorted(request.methods) if method not in asked.keys]
        scenario = Scenario(
            levels=asked.levels,
            number=asked.number,
            reps=count,
            block=asked.block,
            keys=asked.keys,
            skips=skips,
        )
        for method in asked.keys:
            at, outcomes = declared[index] | study.about(method), structures[index, method].outcomes
            if truths := truth((index, method)):
                scenario.truth[method] = {x: known.value for x, known in truths.items()}
            if errors := {
                x: known.errors_by_source() for x, known in truths.items() if known.terms
            }:
                scenario.truth_errors[method] = errors
            if nulls := theory.null_holds(study, at, outcomes, truth, (index, method)):
                scenario.null_holds[method] = nulls
            if means := theory.control_means(study, at | with_errors[index], outcomes):
                scenario.controls[method] = means
            warnings += mistakes.stray_companions(method, outcomes, truths)
        scenarios.append(scenario)
    manifest = msgspec.structs.replace(request, scenarios=scenarios)
    manifest.set_structures(
        [
            {method: in_order(structures[index, method].outcomes.values()) for method in x.keys}
            for index, x in enumerate(scenarios)
        ]
    )
    manifest.main = main_measure.declared(study, manifest)
    warnings += truth.warnings(request.as_declared) + mistakes.unknown_outcomes(study, manifest)
    manifest.warnings = list(dict.fromkeys(request.warnings + warnings))
    _add_dependencies(manifest, store, cells.values())
    predictions = Predictions(study, declared, structures)
    return Description(manifest, cells, analysis_code(study), predictions)


def _setup(source: Source, scenario: Mapping[str, Any], *estimate: Any) -> dict[str, Any]:
    result = source.setup_at(scenario)
    return (
        {x: setup_values.decode(text, *estimate) for x, text in result.values.items()}
        if result
        else {}
    )


def _add_dependencies(manifest: Manifest, store: Store, cells: Iterable[StoredCell]) -> None:
    """The files that the replicates read, and a digest of all that goes into the tables."""
    assert store.files is not None
    used = [part for cell in cells for part in cell.parts if part.start < cell.reps]
    by_name = dict(pair for part in used for pair in part.reads.items())
    reads = {str(store.files.folders.path(name)): by_name[name] for name in sorted(by_name)}
    dependencies = msgspec.structs.replace(manifest.dependencies, tables="")
    dependencies.reads = dependencies.reads | reads
    manifest.dependencies = dependencies
    names = [part.source.name for part in used if isinstance(part.source, Path)]
    dependencies.tables = digest(manifests.encode(manifest), sorted(names))


def _cells(request: Manifest, store: Store, reps: Sequence[int]) -> dict[Place, StoredCell]:
    """In the order of the tables' rows."""
    parts = {
        (index, method): store.parts(key)
        for index, scenario in enumerate(request.scenarios)
        for method, key in scenario.keys.items()
    }
    returned = {at: merged((part.returned for part in parts[at]), reps[at[0]]) for at in parts}
    if len({name for record in returned.values() for name in record.elements}) > MAX_LABELS:
        raise InputError(TOO_MANY_LABELS)
    return {
        (index, method): StoredCell(
            request.scenarios[index].levels | {"method": method},
            parts[index, method],
            reps[index],
            cell_structure,
        )
        for (index, method), cell_structure in structure.of_cells(returned).items()
    }


def _add_categories(cells: Mapping[Place, StoredCell]) -> list[str]:
    """Every cell with a text outcome gets the same categories, so that a share of 0 shows."""
    holders: dict[str, list[StoredCell]] = {}
    for cell in cells.values():
        for name in (name for name, o in cell.structure.outcomes.items() if o.kind == "text"):
            holders.setdefault(name, []).append(cell)
    warnings = []
    for name, some in holders.items():
        counts = _count(name, some)
        labels = sorted(label for label, _ in counts.most_common(MAX_CATEGORIES))
        for cell in some:
            parts = [Outcome(by_label(name, x), "category", whole=name, label=x) for x in labels]
            cell.structure.outcomes[name].parts = [part.name for part in parts]
            cell.structure.outcomes |= {part.name: part for part in parts}
        if len(counts) > MAX_CATEGORIES:
            warnings.append(
                f"'{name}' takes over {MAX_CATEGORIES} values. Only the most common get a share "
                "in the summary, and replicates.parquet has all."
            )
    return warnings


def _count(name: str, cells: Sequence[StoredCell]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell in cells:
        for start in range(0, cell.reps, CHUNK):
            texts = cell.read([name], start, min(start + CHUNK, cell.reps))[name]
            counts.update(text for text in texts if text is not None)
            if len(counts) > CHUNK:  # such texts are all but unique, and memory is bounded
                counts = Counter(dict(counts.most_common(CHUNK // 2)))
    return counts
