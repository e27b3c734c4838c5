"""Say whether the results in a folder are complete, partial or stale, and why."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from montereport.io.manifest import Request
from montestudy.declare.study import Study
from montestudy.engine.fingerprint import version
from montestudy.engine.plan import Plan, file_digest
from montestudy.engine.rlang.installation import is_of_r
from montestudy.engine.store import SHARDS, Store, shards_in
from montestudy.runs import request
from montestudy.runs.source import Source, near

# Safe to import by name: they are our own dependencies, whatever a stored manifest says.
NUMERICAL = ("python", "numpy", "scipy", "pandas", "sklearn", "numba")


@dataclass(frozen=True)
class Status:
    name: str
    state: str  # complete, partial, stale, damaged or not run
    detail: str = ""


def names_in(out: Path) -> list[str]:
    """The studies that have results or stored work in a folder."""
    marks = [*out.glob("*/replicates.parquet"), *out.glob("*/store/parts")]
    marks += out.glob(f"*/{SHARDS}/*/store")
    return sorted({mark.relative_to(out).parts[0] for mark in marks})


def status(name: str, out: Path, declared: Callable[[Request], Source | None]) -> Status:
    """`declared` gives the study to compare a run with. Without one, its files are only read."""
    store = Store(out / name)
    store.check_format()
    published, asked = store.manifest(), store.request()
    if not (record := asked or published):
        if store.manifest_is_damaged():
            return Status(name, "damaged", "manifest.json: the next run repairs this")
        if shards := shards_in(store.folder):
            return Status(name, "partial", f"shards wait for `study merge`: {len(shards)}")
        return Status(name, "not run")
    if reasons := staleness(record, store.folder, declared(record)):
        return Status(name, "stale", "; ".join(reasons))
    cells = [(key, each.reps) for each in record.scenarios for key in each.keys.values()]
    total = sum(reps for _, reps in cells)
    lacking = sum(stop - start for key, reps in cells for start, stop in store.missing(key, reps))
    if asked:
        tables = (
            "the tables are those of the run before" if published else "there are no tables yet"
        )
        done = f"{total - lacking:,} of {total:,} rows are stored"
        return Status(name, "partial", f"a run has not finished: {done}, and {tables}")
    if damaged := store.damaged_tables() + [f"store/parts/{path.name}" for path in store.damaged]:
        return Status(name, "damaged", f"{', '.join(damaged)}: the next run repairs this")
    design = "" if record.as_declared else ", on a changed design"
    return Status(name, "complete", f"{total:,} rows, seed {record.seed}{design}")


def staleness(record: Request, folder: Path, source: Source | None = None) -> list[str]:
    """Why the run stored in `folder` no longer matches its code, data and libraries."""
    if source is None:
        return _edited_files(record, folder) + _inspect(record, folder)
    study = source.study
    same_seed = study.seed == record.declared_seed  # then --seed was an option, not a change
    plan = Plan(study.replace(seed=record.seed) if same_seed else study)
    in_use = request.sources(plan, source)
    return _compare(record, plan, study) or _edited_files(record, folder, in_use)


def _compare(record: Request, plan: Plan, study: Study) -> list[str]:
    methods: dict[str, list[str]] = {}
    for method, names in plan.changes(record).items():
        methods.setdefault(", ".join(names), []).append(method)
    reasons = [f"{names} changed, for {', '.join(some)}" for names, some in methods.items()]
    if request.design_digest(study) != record.declared_design:
        reasons.append("the declared scenarios, methods, blocks or replicates changed")
    elif not reasons:
        kept = [name for name in record.methods if name in study.methods]
        if request.analysis_digest(study.with_methods(*kept)) != record.analysis:
            reasons.append("the analysis changed, so the summary must be made again")
    return reasons


def _edited_files(
    record: Request, folder: Path, in_use: Mapping[str, str | None] | None = None
) -> list[str]:
    """Any edit counts, since only a run can show that it changes nothing.

    The files `in_use` by a study that was handed in replace those of the same name or content.
    """
    by_name = {Path(file).name: Path(file) for file in in_use or ()}
    reasons = []
    for file, stated in record.sources.items():
        if stated is None or stated in (in_use or {}).values():
            continue
        path = by_name.get(Path(file).name) or _whereabouts(file, record, folder)
        if not path.exists():
            reasons.append(f"{near(path)} is not there, so its code cannot be checked")
        elif request.source_digest(path) == stated:
            continue
        elif path.suffix.lower() == ".r":
            reasons.append(f"{near(path)} changed")
        elif record.libraries["python"] == version("python"):  # each parses in its own way
            reasons.append(f"the code in {near(path)} changed")
        else:
            reasons.append(f"edits to {near(path)} cannot be checked under another Python")
    return reasons


def _inspect(record: Request, folder: Path) -> list[str]:
    reasons = []
    for file, stated in record.inputs.items():
        path = _whereabouts(file, record, folder)
        try:
            reasons += [f"{near(path)} changed"] if file_digest(path) != stated else []
        except OSError:
            reasons.append(f"{near(path)} is gone")
    for library, stated in record.libraries.items():
        if (library in NUMERICAL or is_of_r(library)) and (found := version(library)) != stated:
            reasons.append(f"{library} was {stated} and is {found}")
    return reasons


def _whereabouts(file: str, record: Request, folder: Path) -> Path:
    """Where a file is now. If the results were copied or moved, it may have gone with them."""
    first = Path(record.file or next(iter(record.sources), file))
    was = record.folder or first.parent / "data" / record.name  # format 1 does not say
    moved = Path(os.path.normpath(folder.absolute() / os.path.relpath(file, was)))
    return moved if moved.exists() else Path(file)
