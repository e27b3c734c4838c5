"""The functions behind the commands. docs/api.md is their reference."""

import math
import shlex
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from montereport import results as _results
from montereport.errors import ResultsError
from montereport.io.manifest import Manifest
from montereport.results import Results
from montestudy import bundling, catalog, reporting, targets
from montestudy.declare.study import Study, check_name, whole
from montestudy.engine import replay as _replay
from montestudy.engine.plan import Plan
from montestudy.engine.store import Store
from montestudy.errors import InputError, unknown
from montestudy.imported import features as _features
from montestudy.imported import read, reshape, summary
from montestudy.runs import describing, precision, running, sharding, solving, states, verifying
from montestudy.targets import Target

Columns = str | Sequence[str] | None
Values = float | str | Sequence[float | str] | None


def run(
    study: Target,
    *,
    reps: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    out: str | Path = "data",
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    mcse: float | None = None,
    max_reps: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Results:
    """Run a Study, a built-in study's name or a file, computing only what `out` lacks."""
    source = targets.find(study)
    if reps is None and max_reps is not None:
        reps = min(source.study.reps, whole("max_reps", max_reps, 1))
    configured = source.configure(reps, seed, set, methods, timeout)
    goal = precision.goal(mcse, max_reps, configured.reps)
    source = source.run_with(configured, set or (), goal)
    return running.run(
        source,
        configured,
        Path(out),
        goal=goal,
        jobs=jobs,
        scheduler=scheduler,
        force=force,
        quiet=quiet,
    )


def shard(
    study: Target,
    number: int,
    count: int,
    *,
    reps: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    out: str | Path = "data",
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    timeout: float | None = None,
    quiet: bool = False,
) -> None:
    """Compute one of `count` shares of what `out` lacks, numbered from 1, and publish nothing."""
    if whole("A shard's number", number, 1) > whole("The number of shards", count, 1):
        raise InputError(f"There is no shard {number} among {count}.")
    source = targets.find(study)
    configured = source.configure(reps, seed, set, methods, timeout)
    source = source.run_with(configured, set or (), None)
    sharding.run(source, configured, Path(out), int(number), int(count), jobs, quiet)


def merge(
    study: Target,
    *folders: str | Path,
    reps: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    out: str | Path = "data",
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    timeout: float | None = None,
    quiet: bool = False,
) -> Results:
    """Take into `out` the work of its shards and of other results folders, and publish it."""
    source = targets.find(study)
    configured = source.configure(reps, seed, set, methods, timeout)
    return running.run(
        source.run_with(configured, set or (), None),
        configured,
        Path(out),
        goal=None,
        jobs=jobs,
        scheduler=None,
        force=False,
        quiet=quiet,
        merged=[Path(folder) for folder in folders],
    )


def solve(
    study: Target,
    factor: str,
    *,
    between: Sequence[float],
    measure: str,
    target: float,
    outcome: str | None = None,
    reps: int = solving.REPS,
    seed: int | None = None,
    jobs: int | None = None,
    out: str | Path = "data",
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """The level of a numeric factor at which a monotone measure meets a target, with its interval.

    There is a row for each method and each combination of the other factors, and each row uses at
    most `reps` replicates. They are stored, and the study's tables stay as they are.
    """
    source = targets.find(study)
    question = solving.Question(factor, between, measure, target, outcome, reps)
    configured = source.configure(None, seed, set, methods)
    return solving.solve(source, configured, question, Path(out), jobs, quiet)


def load(study: Target, *, out: str | Path = "data") -> Results:
    """The tables of the last completed run. Given a name, this runs no code."""
    if targets.is_file(study):
        study = targets.find(study).study
    name = _name(study, Path(out))
    try:
        Store(Path(out) / name).recover()
        results = _results.load(name, out)
    except ResultsError as error:
        raise InputError(str(error)) from None
    if isinstance(study, Study):
        results.code = describing.code(study)
    return results


def replay(
    study: Target,
    rep: int,
    *,
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    seed: int | None = None,
    out: str | Path = "data",
) -> _replay.Replay:
    """Rebuild one replicate and run the methods on it here.

    The seed, and levels that are not given, are those of the last run in `out`.
    """
    source = targets.find(study)
    store = Store(Path(out) / source.study.name)
    last = store.request() or store.manifest()
    if seed is None and last and last.declared_seed == source.study.seed:
        seed = last.seed
    levels = _changed_levels(source.study, last) | dict(set or {})
    return _replay.replay(Plan(source.configure(None, seed, levels, methods)), rep)


def bundle(
    study: Target, to: str | Path, *, format: str | None = None, out: str | Path = "data"
) -> Path:
    """Write a zip file of a study's code, inputs, versions, tables and report."""
    if Path(to).suffix.lower() != ".zip":
        raise InputError(f"A bundle's name ends in .zip, unlike {to}.")
    formats, results = () if format == "none" else reporting.formats(format), load(study, out=out)
    (found,) = status(study, out=out)
    if found.state != "complete":
        raise InputError(f"{found.name} is {found.state}: {found.detail}. Run it, then bundle it.")
    for doubt in bundling.write(results, formats, Path(to)):
        warnings.warn(doubt, stacklevel=2)
    return Path(to)


def verify(
    study: Target,
    *,
    all: bool = False,
    jobs: int | None = None,
    out: str | Path = "data",
    quiet: bool = False,
) -> verifying.Verification:
    """Compute a sample of the published replicates again, or all, and compare. It runs the code."""
    given = isinstance(study, Study) or targets.is_file(study)
    source = targets.find(study) if given else None
    results = load(source.study.name if source else study, out=out)
    record = results.record
    if not (source or record.built_in or record.file):
        raise InputError(f"{record.name} was run from Python, so hand its Study to verify().")
    source = source or targets.find(record.file or record.name)
    levels = _changed_levels(source.study, record)
    configured = source.configure(None, record.seed, levels, record.methods, record.timeout)
    return verifying.verify(configured, results.folder, all, jobs, quiet)


def status(*studies: Target, out: str | Path = "data") -> list[states.Status]:
    """Whether results are complete, partial or stale. With no study, all that are in `out`."""
    found = []
    for target in studies or dict.fromkeys([*catalog.TITLES, *states.names_in(Path(out))]):
        given = isinstance(target, Study) or targets.is_file(target)
        source = targets.find(target) if given else None
        name = source.study.name if source else _name(target, Path(out))
        found.append(states.status(name, Path(out), partial(targets.behind, given=source)))
    return found


def prune(*studies: Target, out: str | Path = "data") -> int:
    """Delete the stored work that neither the tables nor an unfinished run use. Returns bytes."""
    freed, stored = 0, states.names_in(Path(out))
    for name in [_name(study, Path(out)) for study in studies] if studies else stored:
        if name in stored:
            with Store(Path(out) / name).locked() as store:
                records = filter(None, [store.manifest(), store.request()])
                scenarios = [scenario for record in records for scenario in record.scenarios]
                freed += store.prune({key for each in scenarios for key in each.keys.values()})
    return freed


def report(
    *studies: Target | Results,
    format: str | None = None,
    out: str | Path = "data",
    to: str | Path = "output",
) -> list[Path]:
    """Render a report for each study or, with none named, the book. Returns the files."""
    formats = reporting.formats(format)
    chosen = studies or list(catalog.TITLES)
    results = [s if isinstance(s, Results) else load(s, out=out) for s in chosen]
    return reporting.render(results, formats, Path(to), as_book=not studies)


def summarise(
    table: read.Sources,
    *,
    estimate: Columns = None,
    truth: Values = None,
    se: Columns = None,
    variance: Columns = None,
    df: Values = None,
    lower: Columns = None,
    upper: Columns = None,
    p_value: Columns = None,
    method: Columns = None,
    rep: Columns = None,
    by: Columns = (),
    wide: bool = False,
    reference: str | None = None,
    level: float = 0.95,
    null: float = 0.0,
    to: str | Path | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> Results:
    """Analyse estimates that another tool made. docs/own-results.md describes each argument."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"The level lies between 0 and 1, such as 0.95, unlike {level!r}.")
    if not (isinstance(null, Real) and math.isfinite(null)):
        raise InputError(f"The null value must be a finite number, not {null!r}.")
    if to is not None:
        reporting.check(Path(to), *(table if isinstance(table, list | tuple) else [table]))
    layout = read.Layout(separator, decimal, encoding, header_row, sheet)
    given = {"estimate": estimate, "truth": truth, "se": se, "variance": variance, "df": df}
    given |= {"method": method, "lower": lower, "upper": upper, "p_value": p_value, "rep": rep}
    lists = {role: _listed(value) for role, value in (given | {"by": by}).items()}
    lists |= {"truth": _each(truth), "df": _each(df)}  # the number 0 is never the column "0"
    if not (lists["estimate"] or lists["p_value"]):
        raise InputError("A table needs --estimate COL, or for tests alone --p-value COL.")
    settings = {"reference": reference, "level": float(level), "null": float(null)}
    whole_names = ["rep", "by"] if wide else ["estimate", "se", "p_value", "method", "rep", "by"]
    wanted = [name for role in whole_names for names in lists[role] for name in names.split(",")]
    found = read.read_several(table, wanted, layout)
    command = _command("summary", table, lists | {"wide": wide} | settings | vars(layout))
    long, roles, factors = reshape.lengthened(found, lists, lists.pop("by"), wide)
    results = summary.summarise(long, summary.gather(long, roles, factors), settings, command)
    if to is not None:
        reporting.save(results, Path(to))
    return results


def compare(
    table: str | Path | pd.DataFrame,
    *,
    target: str,
    features: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    group: str | None = None,
    sizes: Sequence[int] = (),
    reps: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    name: str = "compare",
    out: str | Path = "data",
    quiet: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> Results:
    """Compare six classifiers on a table of data. docs/own-data.md describes each argument."""
    from montestudy.imported import comparison

    if name in catalog.TITLES:
        raise InputError(f"'{name}' is a built-in study, whose results these would replace.")
    features, categorical, exclude = _listed(features), _listed(categorical), _listed(exclude)
    sizes = [whole("A training size", n, 1) for n in sizes]
    layout = read.Layout(separator, decimal, encoding, header_row, sheet)
    found = read.read(table, _listed([target, *features, *categorical]), layout)
    data, exhibits = _features.prepare(found, target, features, categorical, exclude, group)
    options: dict[str, Any] = {"target": target, "features": features, "categorical": categorical}
    options |= {
        "exclude": exclude,
        "group": group,
        "sizes": sizes,
        "reps": reps,
        "seed": seed,
        "name": None if name == "compare" else name,
    }
    command = _command("compare", table, options | vars(layout))
    study = comparison.declare(data, name, sizes, found, target, command, exhibits)
    return run(study, reps=reps, seed=seed, jobs=jobs, out=out, quiet=quiet)


def _changed_levels(study: Study, last: Manifest | None) -> dict[str, Any]:
    """The levels that a run had, if it departed from the declared design."""
    if not last or last.as_declared:
        return {}
    levels = {name: last.factors[name] for name in study.factors if name in last.factors}
    return levels | {p: x for p, x in last.parameters.items() if _differs(study, p, x)}


def _differs(study: Study, parameter: str, levels: list[Any]) -> bool:
    """Whether a run gave a parameter of `vary` levels that the study does not declare."""
    declared = study.parameters.get(parameter)
    return declared is not None and any(level not in declared.values() for level in levels)


def _each(given: Any) -> list[Any]:
    given = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    return [one for one in given if one is not None]


def _listed(names: Any) -> list[str]:
    return [str(name) for name in _each(names)]


def _command(verb: str, table: read.Sources, options: Mapping[str, Any]) -> str | None:
    """The command that repeats a call, if its table is in files."""
    if isinstance(table, pd.DataFrame):
        return None
    words = ["study", verb, *(Path(file).absolute().name for file in _listed(table))]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            words += [flag] * value
        elif text := ",".join(_listed(value)):
            words += [flag, text]
    return shlex.join(words)


def _name(study: Target, out: Path) -> str:
    if isinstance(study, Study) or targets.is_file(study):
        return targets.find(study).study.name
    check_name(str(study))
    known = dict.fromkeys([*catalog.TITLES, *states.names_in(out)])
    if str(study) not in known:
        raise InputError(
            f"There are no results of '{study}' in {out}. {unknown('study', study, known)}"
        )
    return str(study)
