"""The functions behind the commands. docs/api.md is their reference."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from montereport import results as _results
from montereport.errors import RenderError, ResultsError
from montereport.results import Results
from montestudy import catalog, precision, running, sources, states
from montestudy.engine import replay as _replay
from montestudy.engine.plan import Plan
from montestudy.engine.store import Store
from montestudy.engine.study import Study, check_name, whole
from montestudy.errors import InputError, RunError, unknown
from montestudy.sources import Target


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
    force: bool = False,
    quiet: bool = False,
) -> Results:
    """Run a Study, a built-in study's name or a file, computing only what `out` lacks."""
    source = sources.find(study)
    if reps is None and max_reps is not None:
        reps = min(source.study.reps, whole("max_reps", max_reps, 1))
    configured = source.configure(reps, seed, set, methods)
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


def load(study: Target, *, out: str | Path = "data") -> Results:
    """The tables of the last completed run. Given a name, this runs no code."""
    name = _name(study, Path(out))
    try:
        Store(Path(out) / name).recover()
        return _results.load(name, out)
    except ResultsError as error:
        raise InputError(str(error)) from None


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
    source = sources.find(study)
    store = Store(Path(out) / source.study.name)
    last = store.request() or store.manifest()
    if seed is None and last.get("declared_seed") == source.study.seed:
        seed = last["seed"]
    changed = {} if last.get("as_declared", True) else last["factors"]
    levels = {name: changed[name] for name in source.study.factors if name in changed}
    return _replay.replay(
        Plan(source.configure(None, seed, levels | dict(set or {}), methods)), rep
    )


def status(*studies: Target, out: str | Path = "data") -> list[states.Status]:
    """Whether results are complete, partial or stale. With no study, all that are in `out`."""
    found = []
    for target in studies or dict.fromkeys([*catalog.TITLES, *states.names_in(Path(out))]):
        given = isinstance(target, Study) or sources.is_file(target)
        study = sources.find(target).study if given else None
        found.append(states.status(_name(study or target, Path(out)), Path(out), study))
    return found


def prune(*studies: Target, out: str | Path = "data") -> int:
    """Delete the stored work that neither the tables nor an unfinished run use. Returns bytes."""
    freed, stored = 0, states.names_in(Path(out))
    for name in [_name(study, Path(out)) for study in studies] if studies else stored:
        if name in stored:
            with Store(Path(out) / name).locked() as store:
                records = store.manifest(), store.request()
                scenarios = [s for record in records for s in record.get("scenarios", ())]
                freed += store.prune({key for s in scenarios for key in s["keys"].values()})
    return freed


def report(
    *studies: Target | Results,
    format: str | None = None,
    out: str | Path = "data",
    to: str | Path = "output",
) -> list[Path]:
    """Render a report for each study or, with none named, the book. Returns the files."""
    from montereport import render

    if format not in (None, *render.FORMATS):
        raise unknown("format", format, render.FORMATS)
    formats = [format] if format else render.FORMATS
    results = [s if isinstance(s, Results) else load(s, out=out) for s in studies or catalog.TITLES]
    try:
        if not studies:
            return render.book(results, formats, Path(to))
        return [path for one in results for path in render.report(one, formats, Path(to))]
    except RenderError as error:
        raise RunError(str(error)) from None
    except OSError as error:
        raise InputError(f"Cannot write the report to {to}: {error.strerror}.") from None


def _name(study: Target, out: Path) -> str:
    if isinstance(study, Study) or sources.is_file(study):
        return sources.find(study).study.name
    check_name(str(study))
    known = dict.fromkeys([*catalog.TITLES, *states.names_in(out)])
    if str(study) not in known:
        raise InputError(
            f"There are no results of '{study}' in {out}. {unknown('study', study, known)}"
        )
    return str(study)
