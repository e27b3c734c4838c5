"""Complete a request with what the stored replicates hold, and how they are to be analysed."""

import inspect
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import msgspec
import numpy as np

import montestudy
from montereport.errors import ResultsError, hint
from montereport.io import manifest as manifests
from montereport.io.manifest import Manifest, OwnMeasure, Place, Request, Scenario
from montereport.io.outcomes import Outcome, by_label, in_order, linked
from montereport.results import Code
from montereport.stats import exclusions as excluding
from montereport.stats import measures as built_in
from montereport.stats.columns import CHUNK
from montereport.stats.dataset import Dataset, Measure
from montereport.stats.exclusions import as_rules
from montestudy.declare.study import Study
from montestudy.engine import structure
from montestudy.engine.assembly import StoredCell
from montestudy.engine.authors import is_users
from montestudy.engine.bytecode import digest
from montestudy.engine.levels import with_values
from montestudy.engine.sheets import MAX_LABELS, TOO_MANY_LABELS, merged
from montestudy.engine.store import Store
from montestudy.errors import InputError
from montestudy.runs import aims, companions, hypotheses, mistakes, variates
from montestudy.runs.predictions import Predictions
from montestudy.runs.truth import Truth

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

        data = built_in.dataset(self.manifest, read, self.code.measures, self.predictions)
        return excluding.apply(data, self.code.rules)


def settings(study: Study, asked: Request) -> Manifest:
    """What is known before any replicate is, with warnings about the declaration."""
    baseline, doubts = mistakes.baseline(study)
    declared = code(study)
    manifest = Manifest(
        **{name: getattr(asked, name) for name in Request.__struct_fields__},
        timeout=study.timeout and float(study.timeout),
        declared_truth=_if_plain(study.truth),
        aim=str(study.aim),
        labels=dict(study.labels),
        prose=_prose({"draw": study.draw, "evaluate": study.evaluate}),
        method_prose=_prose({study.families[name]: study.methods[name] for name in asked.methods}),
        batched=bool(study.batched),
        shared=list(study.shared),
        level=float(study.level),
        null=float(study.null),
        alpha=sorted({float(alpha) for alpha in study.alpha}),
        better={name: float(x) if isinstance(x, Real) else x for name, x in study.better.items()},
        exclusions=[str(rule) for rule in declared.rules],
        reference=study.reference,
        baseline=baseline or None,
        quantiles=[float(p) for p in study.quantiles],
        exhibits=list(study.exhibits),
        montestudy=montestudy.__version__,
        edition=manifests.EDITION,
    )
    ours = built_in.for_run(manifest)
    for name, own in declared.measures.items():
        if name in ours:
            raise InputError(f"'{name}' is a built-in measure. Give yours another name.")
        better = own.better if own.target is None else own.target
        stated = OwnMeasure(own.label or name, better, own.meaning, own.of_each_outcome)
        manifest.measures[name] = stated
    wrong_main = mistakes.main_measure(study, [*ours, *study.measures])
    if wrong_main and asked.precision:
        raise InputError(wrong_main[0])
    manifest.warnings = doubts + wrong_main + mistakes.unpaired_factors(study)
    for rule in declared.rules:
        try:
            rule.check_methods(study.families, asked.as_declared)
        except ResultsError as error:
            raise InputError(str(error)) from None
    return manifest


def _prose(functions: Mapping[str, Any]) -> dict[str, str]:
    """The first paragraph of each docstring that the user wrote."""
    found = {}
    for name, function in functions.items():
        while isinstance(function, partial):
            function = function.func
        if is_users(getattr(function, "__module__", None)) and function.__doc__:
            found[name] = " ".join(inspect.cleandoc(function.__doc__).split("\n\n")[0].split())
    return found


def _if_plain(truth: Any) -> Any:
    try:
        return json.loads(json.dumps(truth))
    except (TypeError, ValueError):
        return None


def code(study: Study) -> Code:
    measures = {
        name: x if isinstance(x, Measure) else Measure(x) for name, x in study.measures.items()
    }
    try:
        return Code(measures, study.claims, rules=as_rules(study.exclude))
    except ResultsError as error:
        raise InputError(str(error)) from None


def describe(study: Study, store: Store, start: Manifest, reps: Sequence[int]) -> Description:
    """`start` has the settings, and each scenario has its number of `reps` in the store."""
    cells = _cells(start, store, reps)
    structures = {place: cell.structure for place, cell in cells.items()}
    doubts = [f"The method {place[1]} {d}" for place, s in structures.items() for d in s.doubts]
    doubts += _add_categories(cells)
    for found in structures.values():
        linked(found.outcomes.values())
    hypotheses.align([found.outcomes for found in structures.values()])
    declared = with_values([scenario.levels for scenario in start.scenarios], study.scenarios)
    truth = Truth(study, declared, structures)
    if start.as_declared:
        truth.check_keys()
    scenarios = []
    for index, (asked, count) in enumerate(zip(start.scenarios, reps, strict=True)):
        truths = {method: truth((index, method)) for method in asked.keys}
        nulls, controls = {}, {}
        for method, known in truths.items():
            outcomes, at = structures[index, method].outcomes, declared[index] | study.about(method)
            with_truth = [x.name for x in outcomes.values() if "truth" in x.companions] + [*known]
            doubts += [
                f"The method {method} {slip}" for slip in companions.doubts(outcomes, with_truth)
            ]
            nulls[method] = hypotheses.declared(study, at, outcomes, truth, (index, method))
            controls[method] = variates.means(study, at, outcomes)
        scenarios.append(
            Scenario(
                levels=asked.levels,
                reps=count,
                block=asked.block,
                keys=asked.keys,
                skips=[method for method in sorted(start.methods) if method not in asked.keys],
                truth={method: values for method, values in truths.items() if values},
                null_holds={method: values for method, values in nulls.items() if values},
                controls={method: values for method, values in controls.items() if values},
            )
        )
    manifest = msgspec.structs.replace(start, scenarios=scenarios)
    manifest.set_structures(
        [
            {method: in_order(structures[index, method].outcomes.values()) for method in each.keys}
            for index, each in enumerate(scenarios)
        ]
    )
    manifest.main = aims.declared(study, manifest)
    doubts += truth.doubts(start.as_declared)
    doubts += variates.doubts(study, manifest)
    every = aims.outcomes_of(manifest)
    for name in (name for name in study.better if name not in every and start.as_declared):
        doubts.append(f"better names '{name}', which no method returned.{hint(name, every)}")
    manifest.warnings = list(dict.fromkeys(start.warnings + doubts))
    manifest.description = digest(manifests.encode(manifest))
    return Description(manifest, cells, code(study), Predictions(study, declared, structures))


def _cells(asked: Request, store: Store, reps: Sequence[int]) -> dict[Place, StoredCell]:
    """In the order of the tables' rows."""
    parts = {
        (index, method): store.parts(key)
        for index, scenario in enumerate(asked.scenarios)
        for method, key in scenario.keys.items()
    }
    returned = {at: merged((part.returned for part in parts[at]), reps[at[0]]) for at in parts}
    if len({name for each in returned.values() for name in each.elements}) > MAX_LABELS:
        raise InputError(TOO_MANY_LABELS)
    return {
        (index, method): StoredCell(
            asked.scenarios[index].levels | {"method": method},
            parts[index, method],
            reps[index],
            found,
        )
        for (index, method), found in structure.of_cells(returned).items()
    }


def _add_categories(cells: Mapping[Place, StoredCell]) -> list[str]:
    """Every cell with a text outcome gets the same categories, so that a share of 0 shows."""
    holders: dict[str, list[StoredCell]] = {}
    for cell in cells.values():
        for name in (name for name, o in cell.structure.outcomes.items() if o.kind == "text"):
            holders.setdefault(name, []).append(cell)
    doubts = []
    for name, some in holders.items():
        counts = _count(name, some)
        labels = sorted(label for label, _ in counts.most_common(MAX_CATEGORIES))
        for cell in some:
            parts = [Outcome(by_label(name, x), "category", whole=name, label=x) for x in labels]
            cell.structure.outcomes[name].parts = [part.name for part in parts]
            cell.structure.outcomes |= {part.name: part for part in parts}
        if len(counts) > MAX_CATEGORIES:
            doubts.append(
                f"'{name}' takes over {MAX_CATEGORIES} values. Only the most common get a share "
                "in the summary, and replicates.parquet has all."
            )
    return doubts


def _count(name: str, cells: Sequence[StoredCell]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell in cells:
        for start in range(0, cell.reps, CHUNK):
            texts = cell.read([name], start, min(start + CHUNK, cell.reps))[name]
            counts.update(text for text in texts if text is not None)
            if len(counts) > CHUNK:  # such texts are all but unique, and memory is bounded
                counts = Counter(dict(counts.most_common(CHUNK // 2)))
    return counts
