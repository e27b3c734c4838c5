"""Describe a run in manifest.json: all that analysis and reports know about the study."""

import ast
import inspect
import platform
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import montereport
import montestudy
from montestudy.engine import design, tables
from montestudy.engine.fingerprint import Fingerprint, digest
from montestudy.engine.plan import Plan, blocks, cells
from montestudy.engine.store import FORMAT, Store
from montestudy.engine.study import Study
from montestudy.sources import Source, near
from montestudy.truth import Truth


def request(plan: Plan, source: Source, precision: dict[str, float] | None) -> dict[str, Any]:
    """What was asked for. It is known before the run, and `study status` compares it later."""
    study, reps = plan.study, int(plan.study.reps)
    kept = set(map(design.identity, plan.scenarios))
    levels = [scenario for scenario in study.scenarios if design.identity(scenario) in kept]
    modules = {name: m for f in plan.fingerprints.values() for name, m in f.modules.items()}
    files = [source.file, *(getattr(module, "__file__", None) for module in modules.values())]
    return {
        "format": FORMAT,
        "name": study.name,
        "seed": int(study.seed),
        "reps": reps,
        "precision": precision,
        "methods": [name for name in study.methods if name in plan.methods],
        "factors": {f: list(dict.fromkeys(s[f] for s in levels)) for f in study.factors},
        "file": source.file,
        "built_in": source.built_in,
        "as_declared": cells(source.study) == cells(study),
        "declared_seed": int(source.study.seed),
        "declared_design": design_digest(source.study),
        "command": source.command,
        "code": source.text or _code(plan),
        "sources": {file: source_digest(Path(file)) for file in files if file},
        "inputs": plan.inputs,
        "libraries": plan.libraries,
        "depends": plan.depends,
        "analysis": analysis_digest(study),  # taken now, since a run may fill the user's caches
        "scenarios": [
            {"levels": levels, "reps": reps, "block": block, "keys": keys}
            for levels, block, keys in zip(plan.scenarios, plan.blocks, plan.keys, strict=True)
        ],
    }


def describe(
    plan: Plan, store: Store, asked: dict[str, Any], reps: Sequence[int]
) -> dict[str, Any]:
    """The request, completed with what the run found and how it is to be analysed."""
    study = plan.study
    returned = [
        {name: tables.outcomes_of(store.parts(key), count) for name, key in keys.items()}
        for keys, count in zip(plan.keys, reps, strict=True)
    ]
    outcomes = {
        m: tables.in_order({o for row in returned for o in row.get(m, ())}) for m in plan.methods
    }
    parts = [part for keys in plan.keys for key in keys.values() for part in store.parts(key)]
    vectors = sorted(
        {v for p in parts for v in p.vectors if any(f"{v}_1" in o for o in outcomes.values())}
    )
    truth = Truth(study, outcomes, vectors)
    if asked["as_declared"]:
        truth.check_keys()
    scenarios = []
    for scenario, count, row in zip(asked["scenarios"], reps, returned, strict=True):
        lacks = {m: [o for o in outcomes[m] if o not in row[m]] for m in row if row[m]}
        truths = {m: truth(scenario["levels"], m, row[m] or outcomes[m]) for m in row}
        found = {"reps": count, "skips": [m for m in plan.methods if m not in row]}
        scenarios.append(scenario | found | {"lacks": _some(lacks), "truth": _some(truths)})
    baseline = {
        name: design.convert(study.scenarios[0], name, level)[0]
        for name, level in (study.baseline or {}).items()
    }
    return asked | {
        "aim": str(study.aim),
        "batched": bool(study.batched),
        "shared": list(study.shared),
        "level": float(study.level),
        "null": float(study.null),
        "reference": study.reference,
        "baseline": baseline or None,
        "quantiles": [float(p) for p in study.quantiles],
        "main": _main(study, outcomes, scenarios),
        "outcomes": outcomes,
        "vectors": vectors,
        "exhibits": list(study.exhibits),
        **made_by(),
        "scenarios": scenarios,
    }


def made_by() -> dict[str, str]:
    machine = f"{platform.system()} {platform.machine()}"
    return {"montestudy": montestudy.__version__, "machine": machine}


def design_digest(study: Study) -> str:
    wanted = [(design.identity(scenario), names) for scenario, names in cells(study)]
    return digest(wanted, blocks(study, design.canonical(study.scenarios)), int(study.reps))


def analysis_digest(study: Study) -> str:
    """Changes when stored replicates must be analysed again."""
    settings = study.level, study.null, study.reference, study.baseline, study.main, study.quantiles
    code = study.truth, study.theory, list(study.claims), study.exhibits
    reached = Fingerprint(study=(study.aim, settings, code))
    return digest(sorted(reached.parts.items()), sorted(reached.libraries.items()), _our_analysis())


def source_digest(path: Path) -> str | None:
    """A digest of a Python file that ignores comments, layout and docstrings. Runs nothing."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None
    for node in ast.walk(tree):
        holders = (ast.Module, ast.ClassDef, ast.FunctionDef)
        if isinstance(node, holders) and ast.get_docstring(node) is not None:
            del node.body[0]
    return digest(ast.dump(tree))


def replay_command(asked: Mapping[str, Any], out: Path, levels: Mapping[str, Any], rep: int) -> str:
    """The command, or in a notebook the call, that rebuilds one replicate."""
    if not asked["file"] and not asked["built_in"]:
        arguments = f"rep={rep}, set={dict(levels)}, seed={asked['seed']}"
        return f"montestudy.replay(study, {arguments})"
    target = asked["name"] if asked["built_in"] else near(Path(asked["file"]))
    words = ["study", "replay", target, "--rep", str(rep)]
    for name, level in levels.items():
        words += ["--set", f"{name}={level}"]
    words += ["--seed", str(asked["seed"])]
    return shlex.join(words if out == Path("data") else [*words, "--out", str(out)])


def _main(study: Study, outcomes: Mapping[str, list[str]], scenarios: list[Any]) -> list[str]:
    """The outcome and measure that --mcse aims at and a report opens with."""
    every = tables.in_order({name for names in outcomes.values() for name in names}) or ["estimate"]
    with_truth = [o for s in scenarios for truths in s["truth"].values() for o in truths]
    outcome = tables.in_order(set(with_truth))[0] if with_truth else every[0]
    if study.main is None:
        return [outcome, "bias" if with_truth else "power" if every == ["p_value"] else "mean"]
    return [outcome, study.main] if isinstance(study.main, str) else list(study.main)


def _some(rows: dict[str, Any]) -> dict[str, Any]:
    return {name: row for name, row in rows.items() if row}


def _code(plan: Plan) -> str:
    """The functions that a study reaches, for one that has no file."""
    texts = []
    for function in (f for found in plan.fingerprints.values() for f in found.functions):
        try:
            texts.append(inspect.getsource(function).rstrip())
        except (OSError, TypeError, SyntaxError):
            continue
    return "\n\n\n".join(dict.fromkeys(texts))


@cache
def _our_analysis() -> str:
    """Reports and figures are left out: they read the tables and do not shape them."""
    files = [*Path(montereport.__file__).parent.glob("*.py"), Path(tables.__file__)]
    return digest([file.read_bytes() for file in sorted(files)])
