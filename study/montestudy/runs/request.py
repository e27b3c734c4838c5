"""What a run is asked for, with the digests by which its results are later found to be stale."""

import ast
import inspect
import shlex
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import montereport
from montereport.io.manifest import Precision, Request, Scenario, Variant
from montestudy.declare import design
from montestudy.declare.study import Study
from montestudy.engine.bytecode import digest
from montestudy.engine.fingerprint import Fingerprint
from montestudy.engine.levels import names_of
from montestudy.engine.plan import Plan, blocks, cells, named_values
from montestudy.runs.source import Source, near

LARGEST_HELPER = 200_000  # bytes of a file that a report prints
_ANALYSIS, _STUDY = Path(montereport.__file__).parent, Path(__file__).parent.parent
# All code that shapes the tables. Reports and figures only read them.
SHAPES_TABLES = (
    *(_ANALYSIS / name for name in ("tables", "stats", "results.py")),
    *(_STUDY / name for name in ("runs", "engine")),
)


def make(plan: Plan, source: Source, precision: Precision | None, folder: Path) -> Request:
    study, reps = plan.study, int(plan.study.reps)
    kept = set(map(design.identity, plan.scenarios))
    levels = [names_of(each) for each in study.scenarios if design.identity(each) in kept]
    files = sources(plan, source)
    return Request(
        name=study.name,
        seed=int(study.seed),
        reps=reps,
        precision=precision,
        methods=[name for name in study.methods if name in plan.methods],
        variants={
            name: Variant(family, {p: x[name] for p, x in study.parameters.items() if name in x})
            for name, family in study.families.items()
            if name in plan.methods and name != family
        },
        factors={f: list(dict.fromkeys(each[f] for each in levels)) for f in study.factors},
        file=source.file,
        folder=str(folder.absolute()),
        built_in=source.built_in,
        as_declared=cells(source.study) == cells(study),
        declared_seed=int(source.study.seed),
        declared_design=design_digest(source.study),
        command=source.command,
        code=source.text or _code(plan),
        helpers=_helpers(files, source),
        sources=files,
        inputs=plan.inputs,
        libraries=plan.libraries,
        depends=plan.depends,
        details=plan.details,
        named=plan.named,
        analysis=analysis_digest(study),  # taken now, since a run may fill the user's caches
        scenarios=[
            Scenario(levels=levels, reps=reps, block=block, keys=keys)
            for levels, block, keys in zip(plan.scenarios, plan.blocks, plan.keys, strict=True)
        ],
    )


def sources(plan: Plan, source: Source) -> dict[str, str | None]:
    """A digest of each of the user's files that the study comes from."""
    modules = [module for found in plan.reached for module in found.modules.values()]
    files = [source.file, *(getattr(module, "__file__", None) for module in modules)]
    files += [script for found in plan.reached for script in found.scripts]
    return {file: source_digest(Path(file)) for file in dict.fromkeys(files) if file}


def design_digest(study: Study) -> str:
    wanted = [(design.identity(scenario), names) for scenario, names in cells(study)]
    return digest(wanted, blocks(study, design.canonical(study.scenarios)), int(study.reps))


def analysis_digest(study: Study) -> str:
    """Changes when stored replicates must be analysed again."""
    settings = study.level, study.null, study.reference, study.baseline, study.main, study.quantiles
    code = study.truth, study.theory, list(study.claims), study.exhibits, study.measures
    more = study.null_holds, study.alpha, study.exclude, study.better, study.control_variates
    reached = Fingerprint(
        study=(study.aim, study.labels, settings, code, more, named_values(study))
    )
    return digest(reached.digest(), _our_analysis())


def source_digest(path: Path) -> str | None:
    """For a Python file it ignores comments, layout and docstrings. It runs nothing."""
    try:
        if path.suffix.lower() == ".r":
            return digest(path.read_bytes())
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None
    for node in ast.walk(tree):
        holders = (ast.Module, ast.ClassDef, ast.FunctionDef)
        if isinstance(node, holders) and ast.get_docstring(node) is not None:
            del node.body[0]
    return digest(ast.dump(tree))


def replay_command(asked: Request, out: Path, levels: Mapping[str, Any], rep: int) -> str:
    """The command, or in a notebook the call, that rebuilds one replicate."""
    if not asked.file and not asked.built_in:
        return f"montestudy.replay(study, rep={rep}, set={dict(levels)}, seed={asked.seed})"
    target = asked.name if asked.built_in else near(Path(str(asked.file)))
    words = ["study", "replay", target, "--rep", str(rep)]
    for name, level in levels.items():
        words += ["--set", f"{name}={level}"]
    words += ["--seed", str(asked.seed)]
    return shlex.join(words if out == Path("data") else [*words, "--out", str(out)])


def _code(plan: Plan) -> str:
    """The functions that a study reaches, for one that has no file."""
    texts = []
    for function in (function for found in plan.reached for function in found.functions):
        try:
            texts.append(inspect.getsource(function).rstrip())
        except (OSError, TypeError, SyntaxError):
            continue
    return "\n\n\n".join(dict.fromkeys(texts))


def _helpers(files: Iterable[str], source: Source) -> dict[str, str]:
    """The other files that a study's file uses, by their path from it."""
    found = {}
    for path in (Path(file) for file in files if source.file and file != source.file):
        home = Path(str(source.file)).parent
        is_code = path.suffix.lower() in (".py", ".r") and path.is_file()
        if is_code and path.stat().st_size <= LARGEST_HELPER:
            name = path.relative_to(home).as_posix() if path.is_relative_to(home) else path.name
            found[name] = path.read_text(encoding="utf-8-sig", errors="replace")
    return found


@cache
def _our_analysis() -> str:
    files = [file for path in SHAPES_TABLES for file in sorted(path.rglob("*.py")) or [path]]
    return digest([file.read_bytes() for file in files])
