"""Say whether the results in a folder are complete, partial or stale, and why."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from montereport.tables.manifest import Request
from montestudy.engine.fingerprint import version
from montestudy.engine.plan import Plan, file_digest
from montestudy.engine.store import Store
from montestudy.engine.study import Study
from montestudy.errors import InputError
from montestudy.runs import request
from montestudy.runs.source import near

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
    return sorted({mark.relative_to(out).parts[0] for mark in marks})


def status(name: str, out: Path, declared: Callable[[Request], Study | None]) -> Status:
    """`declared` gives the study to compare a run with. Without one, its files are only read."""
    store = Store(out / name)
    store.check_format()
    published, asked = store.manifest(), store.request()
    if not (record := asked or published):
        if store.manifest_is_damaged():
            return Status(name, "damaged", "manifest.json: the next run repairs this")
        return Status(name, "not run")
    if reasons := staleness(record, declared(record)):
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


def staleness(record: Request, study: Study | None = None) -> list[str]:
    """Why a stored run no longer matches its code, data and libraries."""
    return _compare(record, study) if study else _inspect(record)


def _compare(record: Request, study: Study) -> list[str]:
    same_seed = study.seed == record.declared_seed  # then --seed was an option, not a change
    plan = Plan(study.replace(seed=record.seed) if same_seed else study)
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


def _inspect(record: Request) -> list[str]:
    reasons = []
    for file, stated in record.sources.items():
        if Path(file).exists() and request.source_digest(Path(file)) != stated:
            reasons.append(f"the code in {near(Path(file))} changed")
    for file, stated in record.inputs.items():
        try:
            reasons += [f"{near(Path(file))} changed"] if file_digest(file) != stated else []
        except InputError:
            reasons.append(f"{near(Path(file))} is gone")
    for library, stated in record.libraries.items():
        if library in NUMERICAL and (found := version(library)) != stated:
            reasons.append(f"{library} was {stated} and is {found}")
    return reasons
