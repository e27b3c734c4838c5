"""The request of a run: its manifest, as far as that is known before any replicate is."""

import inspect
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

import montestudy
from montereport import Measure
from montereport.errors import ResultsError
from montereport.io import credentials
from montereport.io.manifest import (
    EDITION,
    Manifest,
    OwnMeasure,
    Precision,
    Protocol,
    Scenario,
    SetupValue,
    Variant,
)
from montereport.io.outcomes import by_label, by_position
from montereport.io.protocol import read_protocol
from montereport.results import Code
from montereport.stats import measures
from montereport.stats.estimates import Estimate, simulated
from montereport.stats.exclusions import as_rules
from montestudy.declare import design
from montestudy.declare.levels import in_tables
from montestudy.declare.module_origin import is_users
from montestudy.declare.source import SetupResult, join_command, short_path
from montestudy.declare.study import Study
from montestudy.engine import setup_values
from montestudy.errors import InputError
from montestudy.runs import mistakes
from montestudy.runs.used_code import used_code
from montestudy.store import status
from montestudy.store.keys import Plan, cells

MOST_SETUP_PARTS = 20  # of a vector or a dict whose numbers are listed


def make_request(plan: Plan, folder: Path, precision: Precision | None = None) -> Manifest:
    study, source = plan.study, plan.source
    kept = set(map(design.identity, plan.scenarios))
    declared_order = [in_tables(x) for x in study.scenarios if design.identity(x) in kept]
    code, helpers = used_code(plan)
    setups = list({id(x): x for x in map(source.setup_at, plan.scenarios) if x}.values())
    request = Manifest(
        name=study.name,
        seed=int(study.seed),
        reps=max(plan.reps),
        precision=precision,
        methods=[name for name in study.methods if name in plan.methods],
        variants={
            name: Variant(family, {p: x[name] for p, x in study.parameters.items() if name in x})
            for name, family in study.families.items()
            if name in plan.methods and name != family
        },
        factors={f: list(dict.fromkeys(x[f] for x in declared_order)) for f in study.factors},
        ranges=design.ranges_of(study.scenarios),
        scenarios=scenarios_of(plan, plan.reps),
        stages={
            stage: [name for name in plan.methods if stage in plan.program.stages_of[name]]
            for stage in plan.program.stages
        },
        setup=[value for result in setups for value in _described(result)],
        protocol=_protocol(folder),
        batched=bool(study.batched),
        shared=list(study.shared),
        timeout=study.timeout and float(study.timeout),
        as_declared=cells(source.declared) == cells(study),
        file=source.file,
        folder=str(folder.absolute()),
        built_in=source.built_in,
        command=source.to_precision(precision).command,
        code=code,
        helpers=helpers,
        libraries=plan.libraries,
        montestudy=montestudy.__version__,
        edition=EDITION,
        dependencies=status.dependencies(plan),
    )
    in_order = [*source.declared.methods, *request.methods]
    request.first_method = next(name for name in in_order if name in request.methods)
    add_analysis(request, study)
    request.warnings += mistakes.borrowed_name(source) + mistakes.unused_stages(source.declared)
    for text in dict.fromkeys(text for result in setups for text in result.warnings):
        request.warnings.append(f"setup gave a warning. {text}")
    return request


def scenarios_of(plan: Plan, reps: Sequence[int]) -> list[Scenario]:
    number = {tuple(at.values()): k for k, at in enumerate(plan.study.scenarios)}.get
    return [
        Scenario(
            levels=levels, number=number((*levels.values(),)), reps=count, block=block, keys=keys
        )
        for levels, count, block, keys in zip(
            plan.scenarios, reps, plan.blocks, plan.keys, strict=True
        )
    ]


def _protocol(folder: Path) -> Protocol | None:
    try:
        return read_protocol(folder)
    except ResultsError as error:
        raise InputError(str(error)) from None


def _described(result: SetupResult) -> Iterator[SetupValue]:
    """Each number that setup gave, also in a short vector or dict, and words for anything else."""
    for name, text in result.values.items():
        value, parts = setup_values.decode(text, simulated), {}
        if isinstance(value, Mapping | pd.Series):
            parts = {by_label(name, str(label)): part for label, part in value.items()}
        elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
            parts = {by_position(name, k): x for k, x in enumerate(value[: MOST_SETUP_PARTS + 1])}
        is_short = 0 < len(parts) <= MOST_SETUP_PARTS
        if not (is_short and all(isinstance(x, Real | Estimate) for x in parts.values())):
            parts = {name: value}
        for part, x in parts.items():
            if isinstance(x, Estimate):
                yield SetupValue(result.levels, part, x.value, x.mcse)
            elif isinstance(x, Real):
                yield SetupValue(result.levels, part, float(x))
            elif isinstance(x, str | None):
                yield SetupValue(result.levels, part, text=credentials.hide(str(x))[:80])
            else:
                size = " × ".join(map(str, getattr(x, "shape", None) or [len(x)]))
                yield SetupValue(result.levels, part, text=f"{type(x).__name__} of size {size}")


def add_analysis(request: Manifest, study: Study) -> None:
    """Set how the replicates are to be analysed, and warn of likely mistakes in that."""
    baseline, warnings = mistakes.baseline(study)
    code = analysis_code(study)
    request.aim, request.labels = str(study.aim), dict(study.labels)
    request.prose = _prose({"draw": study.draw, "evaluate": study.evaluate, "setup": study.setup})
    request.method_prose = _prose({study.families[x]: study.methods[x] for x in request.methods})
    request.method_prose |= _prose(study.stages)
    request.declared_truth = _if_plain(study.truth)
    request.level, request.null = float(study.level), float(study.null)
    request.alpha = sorted({float(alpha) for alpha in study.alpha})
    request.better = {k: float(x) if isinstance(x, Real) else x for k, x in study.better.items()}
    request.exclusions = [str(rule) for rule in code.rules]
    request.reference, request.baseline = study.reference, baseline or None
    request.quantiles = [float(p) for p in study.quantiles]
    request.exhibits, request.measures = list(study.exhibits), {}
    built_in = measures.for_run(request)
    for name, measure in code.measures.items():
        if name in built_in:
            raise InputError(f"'{name}' is a built-in measure. Give yours another name.")
        better = measure.better if measure.target is None else measure.target
        request.measures[name] = OwnMeasure(
            measure.label or name, better, measure.meaning, measure.of_each_outcome
        )
    wrong_main = mistakes.main_measure(study, [*built_in, *study.measures])
    if wrong_main and request.precision:
        raise InputError(wrong_main[0])
    request.warnings = warnings + wrong_main + mistakes.unpaired_factors(study)
    for rule in code.rules:
        try:
            rule.check_methods(study.families, request.as_declared)
        except ResultsError as error:
            raise InputError(str(error)) from None


def analysis_code(study: Study) -> Code:
    """What a study declares that its results cannot hold."""
    measures = {
        name: x if isinstance(x, Measure) else Measure(x) for name, x in study.measures.items()
    }
    try:
        return Code(measures, study.claims, rules=as_rules(study.exclude))
    except ResultsError as error:
        raise InputError(str(error)) from None


def replay_command(request: Manifest, out: Path, levels: Mapping[str, Any], rep: int) -> str:
    """The command, or in a notebook the call, that rebuilds one replicate."""
    if not request.file and not request.built_in:
        typed = {name: str(x) if x in (math.inf, -math.inf) else x for name, x in levels.items()}
        return f"montestudy.replay(study, rep={rep}, set={typed}, seed={request.seed})"
    target = request.name if request.built_in else short_path(Path(str(request.file)))
    words = ["study", "replay", target, "--rep", str(rep)]
    for name, level in levels.items():
        words += ["--set", f"{name}={level}"]
    words += ["--seed", str(request.seed)]
    return join_command(words if out == Path("data") else [*words, "--out", out])


def _prose(functions: Mapping[str, Any]) -> dict[str, str]:
    """The first paragraph of each docstring that the user wrote."""
    prose = {}
    for name, function in functions.items():
        while isinstance(function, partial):
            function = function.func
        if is_users(getattr(function, "__module__", None)) and function.__doc__:
            paragraph = inspect.cleandoc(function.__doc__).split("\n\n")[0]
            prose[name] = " ".join(credentials.hide(paragraph).split())
    return prose


def _if_plain(truth: Any) -> Any:
    try:
        return json.loads(json.dumps(truth))
    except (TypeError, ValueError):
        return None
