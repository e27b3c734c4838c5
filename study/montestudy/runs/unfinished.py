"""Analyse what a run has stored so far. Nothing in its folder changes."""

import tempfile
import weakref
from pathlib import Path
from shutil import rmtree

import msgspec

from montereport.io import manifest as manifests
from montereport.io.manifest import Manifest
from montereport.results import Results
from montestudy.declare.study import Study
from montestudy.engine.store import Store
from montestudy.errors import InputError
from montestudy.runs import describing, publishing

MARK = "PARTIAL:"


def results(store: Store, asked: Manifest, study: Study | None) -> Results:
    """In each scenario, the first replicates that all of its begun methods have.

    Without the `study` there is no theory, measure or exclusion of its own, and only a plain truth.
    """
    scenarios = []
    for scenario in asked.scenarios:
        stored = {m: _unbroken(store, key, scenario.reps) for m, key in scenario.keys.items()}
        if keys := {method: key for method, key in scenario.keys.items() if stored[method]}:
            reps = min(stored[method] for method in keys)
            scenarios.append(msgspec.structs.replace(scenario, keys=keys, reps=reps))
    if not scenarios:
        raise InputError(f"The unfinished run of '{asked.name}' has stored nothing yet.")
    done, total = (sum(s.reps * len(s.keys) for s in some) for some in (scenarios, asked.scenarios))
    remark = f"{MARK} the run has not finished, and this is {done:,} of its {total:,} rows."
    if study is None:
        remark += " Name the study's file to get all its measures."
        study = _stand_in(asked)
    start = describing.settings(study, asked)
    start.scenarios, start.warnings, start.as_declared = scenarios, [remark], False
    start.methods = [name for name in asked.methods if any(name in s.keys for s in scenarios)]
    start.reference = asked.reference if asked.reference in start.methods else None
    start.exhibits = []
    described = describing.describe(study, store, start, [each.reps for each in scenarios])
    folder = Path(tempfile.mkdtemp(prefix="montestudy-")) / asked.name
    folder.mkdir()
    publishing.write(folder, study.replace(claims=(), exhibits={}), described, threads=1)
    manifests.write(folder, described.manifest)
    found = Results(folder, described.manifest)
    weakref.finalize(found, rmtree, folder.parent, ignore_errors=True)
    return found


def _unbroken(store: Store, key: str, reps: int) -> int:
    gaps = store.missing(key, reps)
    return gaps[0][0] if gaps else reps


def _stand_in(asked: Manifest) -> Study:
    """All that the request says of the study. Its functions are never called."""
    return Study(
        name=asked.name,
        draw=lambda rng: None,
        methods=dict.fromkeys(asked.methods, lambda data: None),
        scenarios=[scenario.levels for scenario in asked.scenarios],
        aim=asked.aim,
        shared=asked.shared,
        truth=asked.declared_truth,
        level=asked.level,
        null=asked.null,
        alpha=asked.alpha,
        better=asked.better,
        baseline=asked.baseline,
        quantiles=asked.quantiles,
    )
