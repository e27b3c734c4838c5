"""The public functions. Those that search over levels are in `searches`."""

import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import montereport
from montereport import Results, ResultsError
from montereport.io.manifest import Manifest
from montestudy import bundling, catalog, reporting, targets
from montestudy.declare.checks import whole
from montestudy.declare.study import Study
from montestudy.errors import InputError
from montestudy.runs import precision, protect, shards
from montestudy.runs.fill import Options
from montestudy.runs.pilot import run_pilot
from montestudy.runs.replay import (
    Replay,
    changed_parameters,
    choose_levels,
    numbered_levels,
    replay_one,
)
from montestudy.runs.request import analysis_code
from montestudy.runs.run import run_study
from montestudy.runs.setup import read_setup, run_setup
from montestudy.runs.verify import Verification, verify_tables
from montestudy.store.keys import Plan
from montestudy.store.status import ANALYSIS_CHANGED, Status, locate, staleness, status_of
from montestudy.store.store import SETUP, Store, study_names
from montestudy.targets import Target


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
    scheduler: Any = None,
    timeout: float | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Results:
    """Run a study, computing only the replicates that are not stored yet, and write its tables.

    The results never depend on `jobs`, on `scheduler`, or on how often the run was interrupted.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the name of a built-in one, or the path of a `.py` file that declares one.
    reps : int, optional
        The number of replicates in each scenario, in place of the study's own.
    seed : int, optional
        Replaces the study's own.
    jobs : int, optional
        The number of worker processes. The default is one for each core.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.
    set : dict, optional
        Other levels for some factors or parameters of `vary`, such as `{"n": [10, 20]}`.
    methods : list of str, optional
        Use only these methods.
    mcse : float, optional
        Add replicates to each scenario until the Monte Carlo standard error of the study's main
        measure is surely at most this. The run warns of a scenario that does not get there.
    max_reps : int, optional
        The most replicates that `mcse` may use in a scenario. The default is 1,000,000.
    scheduler : str or Dask cluster, optional
        A Dask cluster, or the address of its scheduler. Its workers then do the computing.
    timeout : float, optional
        The most seconds for one call of a method, in place of the study's own limit.
    force : bool, default False
        Compute the replicates again even if they are stored, and replace the folder's tables even
        if they are those of another study.
    quiet : bool, default False
        Show no progress. Warnings then become Python warnings.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        If the declaration, an option or a file is wrong.
    RunError
        If the run cannot be finished, as when a method fails every time. Finished work is kept.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
    >>> results = montestudy.run(study, reps=100, jobs=1, quiet=True)
    >>> len(results.replicates)
    100
    """
    source = targets.find(study)
    if reps is None and max_reps is not None and not callable(source.study.reps):
        reps = min(source.study.reps, whole("max_reps", max_reps, 1))
    source = source.configure(reps, seed, set, methods, timeout)
    goal = precision.goal(mcse, max_reps, 1 if callable(source.study.reps) else source.study.reps)
    return run_study(source, Options(Path(out), jobs, quiet, scheduler), goal, force)


def plan(
    study: Target,
    *,
    mcse: float | None = None,
    to: str | Path | None = None,
    pilot_reps: int | None = None,
    reps: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    out: str | Path = "data",
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    timeout: float | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Run a short pilot, and say what the real run will need. It can also write a protocol.

    The pilot has a seed of its own, so it reveals nothing of the study's replicates, and it is
    not stored. What `setup` returns is stored, and the run will use it.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the name of a built-in one, or the path of a `.py` file that declares one.
    mcse : float, optional
        The Monte Carlo standard error that the main measure should have, for every method.
    to : path, optional
        Write a protocol for preregistration, as `.pdf`, `.html`, `.docx` or `.md`. All but the last
        need Quarto. The report of a later run lists each way in which it departs from the protocol.
    pilot_reps : int, optional
        The pilot's replicates in each scenario. By default it has a fifth of the study's, from 20
        to 200, or else a twentieth if that is more, up to 5,000.
    reps, seed, jobs, out, set, methods, timeout
        Those of the run that is planned.
    quiet : bool, default False
        Do not say which methods fail, or repeat the pilot's warnings.

    Returns
    -------
    DataFrame
        A row for each scenario. It has the planned `reps` and the `mcse` that they will give. Then
        come the `reps_needed` for the `mcse` that was asked for, or else the planned ones, with
        their own standard error in `reps_needed_mcse`. `seconds` and `bytes` are what those take
        on this machine, so their sums are those of the whole run. `failures` names each method
        that failed and how often, and `note` says why a number is missing.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(
    ...     name="z", draw=lambda rng: rng.normal(), truth=0, main="coverage",
    ...     methods={"z": lambda x: {"estimate": x, "se": 1}})
    >>> montestudy.plan(study, mcse=0.005, jobs=1).reps_needed.item()
    1900
    """
    from montestudy import planning  # which imports the plots

    source = targets.find(study).configure(reps, seed, set, methods, timeout)
    if to is not None:
        planning.check_destination(Path(to), Path(out) / source.study.name)
    with tempfile.TemporaryDirectory(prefix="montestudy-", ignore_cleanup_errors=True) as scratch:
        pilot = run_pilot(source, mcse, pilot_reps, Options(Path(out), jobs, quiet), Path(scratch))
        for line in () if quiet else (*pilot.failures, *pilot.results.record.warnings):
            print(f"{source.study.name}: {line}", file=sys.stderr)
        if to is not None:
            planning.write_protocol(pilot, mcse, Path(out) / source.study.name, Path(to))
    return pilot.table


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
    """Compute one share of a run, as one job of a job array does. `merge` joins the shares.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the name of a built-in one, or the path of a `.py` file that declares one.
    number : int
        Which share to compute, from 1 to `count`.
    count : int
        The number of shares. Each has about the same part of every scenario.
    reps, seed, jobs, out, set, methods, timeout, quiet
        As for `run`. Give every shard and the merge the same `reps`, `seed`, `set` and `methods`.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
    >>> for number in (1, 2):
    ...     montestudy.shard(study, number, 2, reps=100, jobs=1, quiet=True)
    >>> len(montestudy.merge(study, reps=100, jobs=1, quiet=True).replicates)
    100
    """
    if whole("A shard's number", number, 1) > whole("The number of shards", count, 1):
        raise InputError(f"There is no shard {number} among {count}.")
    source = targets.find(study).configure(reps, seed, set, methods, timeout)
    shards.run_shard(source, int(number), int(count), Options(Path(out), jobs, quiet))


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
    """Join the work of shards and of other results folders, and write the tables.

    If any replicate is missing, it writes no table, and names the shards to run again.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the name of a built-in one, or the path of a `.py` file that declares one.
    *folders : path
        Other results folders that hold work of this study. They are only read. The shards in
        `out` are found without being named.
    reps, seed, jobs, out, set, methods, timeout, quiet
        As for `run`. Give every shard and the merge the same `reps`, `seed`, `set` and `methods`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
    >>> montestudy.shard(study, 1, 2, out="here", jobs=1, quiet=True)
    >>> montestudy.shard(study, 2, 2, out="there", jobs=1, quiet=True)
    >>> len(montestudy.merge(study, "there", out="here", jobs=1, quiet=True).replicates)
    1000
    """
    source = targets.find(study).configure(reps, seed, set, methods, timeout)
    return run_study(source, Options(Path(out), jobs, quiet), merged=[*map(Path, folders)])


def load(study: Target, *, out: str | Path = "data") -> Results:
    """Open the results of a study's last completed run.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the path of its `.py` file, or the name of a study that has results.
        Given a name, this runs none of the study's code. Views of the results then lack the
        study's own measures and claims.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.

    Returns
    -------
    Results

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
    >>> results = montestudy.run(study, reps=100, jobs=1, quiet=True)
    >>> montestudy.load("u").methods
    ['u']
    """
    name, source = targets.identify(study, Path(out))
    try:
        Store(Path(out) / name).recover()
        results = montereport.load(name, out)
    except ResultsError as error:
        raise InputError(str(error)) from None
    if source:
        results.code = analysis_code(source.study)
        if reasons := staleness(results.record, results.folder, source):
            warnings.warn(f"{name} is out of date: {'; '.join(reasons)}.", stacklevel=2)
    return results


def replay(
    study: Target,
    rep: int,
    *,
    scenario: int | None = None,
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    seed: int | None = None,
    out: str | Path = "data",
) -> Replay:
    """Draw one replicate again and run the methods on it, in this process, to look at a failure.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the name of a built-in one, or the path of a `.py` file that declares one.
    rep : int
        The number of the replicate, from 0.
    scenario : int, optional
        The number of the scenario, as in `results.scenarios`, in place of its levels.
    set : dict, optional
        Levels that single out one scenario of the last run. A long decimal may be given as the
        tables print it, such as 0.333333 for 1/3.
    methods : list of str, optional
        Use only these methods.
    seed : int, optional
        The default is the seed of the last run.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.

    Returns
    -------
    Replay
        The data, and each method's outcomes, warnings or exception.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
    >>> results = montestudy.run(study, reps=100, jobs=1, quiet=True)
    >>> print(montestudy.replay(study, rep=7).data == results.replicates.estimate[7])
    True
    """
    source = targets.find(study)
    store = Store(Path(out) / source.study.name)
    last = store.request() or store.manifest()
    if seed is None and last and last.dependencies.declared_seed == source.study.seed:
        seed = last.seed
    numbered = {} if scenario is None else numbered_levels(source.study, last, scenario)
    levels = choose_levels(source.study, last, numbered | dict(set or {}))
    chosen = source.configure(None, seed, levels, methods)
    read_setup(chosen, store.folder)
    with tempfile.TemporaryDirectory(prefix="montestudy-") as scratch:
        run_setup(chosen, Options(Path(scratch), 1, quiet=True))
    replayed = replay_one(Plan(chosen), rep, last)
    reasons = staleness(last, store.folder, source) if last and replayed.is_in_last_run else []
    if reasons and reasons != [ANALYSIS_CHANGED]:
        message = f"This uses the study as it is now, and since its last run {'; '.join(reasons)}."
        warnings.warn(message, stacklevel=2)
    return replayed


def bundle(
    study: Target,
    to: str | Path,
    *,
    format: str | None = None,
    allow: Sequence[str | Path] = (),
    out: str | Path = "data",
    quiet: bool = False,
) -> Path:
    """Write a zip file with which a reviewer can read a study and verify it.

    It holds the study's files and declared inputs, the tables, the report and the versions of the
    libraries. The results must be complete, and the files must lie inside the working folder.
    It lists your files as it hands them over, and refuses one that appears to hold a credential.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the path of its `.py` file, or the name of a study that has results.
    to : path
        The file to write. Its name ends in `.zip`.
    format : str, optional
        The format of the report: `"html"`, `"pdf"`, `"docx"` or `"none"`. The default is the
        first two.
    allow : list of paths, optional
        Files to include although they appear to hold a password or a key.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.
    quiet : bool, default False
        Do not list the files.

    Returns
    -------
    Path
        The zip file.

    Examples
    --------
    >>> import montestudy
    >>> montestudy.bundle("location", "location.zip")  # doctest: +SKIP
    """
    if Path(to).suffix.lower() != ".zip":
        raise InputError(f"A bundle's name ends in .zip, unlike {to}.")
    formats, results = () if format == "none" else reporting.formats(format), load(study, out=out)
    (now,) = status(study, out=out)
    if now.state != "complete":
        raise InputError(f"{now.name} is {now.state}: {now.detail}. Run it, then bundle it.")
    allowed = [Path(file) for file in ([allow] if isinstance(allow, str | Path) else allow)]
    contents = bundling.write(results, formats, Path(to), allowed)
    if contents.own_files and not quiet:
        listed = "".join(f"\n  {name}" for name in contents.own_files)
        print(f"The bundle holds the whole of these files of yours:{listed}", file=sys.stderr)
    for warning in contents.warnings:
        warnings.warn(warning, stacklevel=2)
    return Path(to)


def verify(
    study: Target,
    *,
    all: bool = False,
    jobs: int | None = None,
    out: str | Path = "data",
    quiet: bool = False,
) -> Verification:
    """Compute some of a study's published replicates again, and compare them with its table.

    This runs the study's code, so read a stranger's code first. It stores nothing.

    Parameters
    ----------
    study : Study, str or path
        A `Study`, the path of its `.py` file, or the name of a study that has results.
        For a name, the file that is run is the one beside the results.
    all : bool, default False
        Compute every replicate. The default is a random 2% of each scenario, from 3 to 20.
    jobs : int, optional
        The number of worker processes. The default is one for each core.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.
    quiet : bool, default False
        Show no progress. Warnings then become Python warnings.

    Returns
    -------
    Verification
        Its `verdict` is `"same bits"`, `"same within rounding"` or `"different"`.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
    >>> results = montestudy.run(study, reps=100, jobs=1, quiet=True)
    >>> montestudy.verify(study, jobs=1, quiet=True).verdict
    'same bits'
    """
    name, source = targets.identify(study, Path(out))
    results = load(name, out=out)
    record = results.record
    if not (source or record.built_in or record.file):
        raise InputError(f"{name} was run from Python, so pass its Study to verify().")
    if source is None:
        source = targets.find(locate(record.file, record, results.folder) if record.file else name)
    levels = _changed_levels(source.study, record)
    source = source.configure(None, record.seed, levels, record.methods, record.timeout)
    return verify_tables(source, results, all, Options(Path(out), jobs, quiet))


def status(*studies: Target, out: str | Path = "data") -> list[Status]:
    """Say whether results are complete, partial, stale or damaged, and why.

    Parameters
    ----------
    *studies : Study, str or path
        The default is every built-in study, and all others in `out`. Given a name, this runs none
        of the study's code, and any edit to that code counts as a change.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.

    Returns
    -------
    list of Status

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
    >>> results = montestudy.run(study, reps=100, jobs=1, quiet=True)
    >>> montestudy.status(study)
    [Status(name='u', state='complete', detail='100 rows, seed 1')]
    """
    chosen = studies or dict.fromkeys([*catalog.TITLES, *study_names(Path(out))])
    identified = (targets.identify(target, Path(out)) for target in chosen)
    return [status_of(name, Path(out), source) for name, source in identified]


def prune(*studies: Target, out: str | Path = "data") -> int:
    """Delete the stored work of earlier code, and of trials with other seeds or levels.

    It keeps the work behind the current tables, the declared design, an unfinished run and `solve`.

    Parameters
    ----------
    *studies : Study, str or path
        The default is every study in `out`.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.

    Returns
    -------
    int
        The number of bytes that were freed.

    Examples
    --------
    >>> import montestudy
    >>> study = montestudy.Study(name="u", draw=lambda rng: rng.random(), methods={"u": float})
    >>> trial = montestudy.run(study, seed=2, reps=100, jobs=1, quiet=True)
    >>> results = montestudy.run(study, reps=100, jobs=1, quiet=True)
    >>> montestudy.prune(study) > 0
    True
    """
    freed, stored = 0, study_names(Path(out))
    for name in [targets.identify(study, Path(out))[0] for study in studies] or stored:
        if name in stored:
            for folder in filter(Path.is_dir, [Path(out) / name, Path(out) / name / SETUP]):
                with Store(folder).locked(only_deletes=True) as store:
                    freed += protect.prune(store)
    return freed


def report(
    *studies: Target | Results,
    format: str | None = None,
    out: str | Path = "data",
    to: str | Path = "output",
) -> list[Path]:
    """Render a report for each study or, if none is named, the book. This needs Quarto.

    A report is made from the tables, and never runs the study.

    Parameters
    ----------
    *studies : Study, str, path or Results
        The studies, or their results. A view of results may be given too.
    format : str, optional
        `"html"`, `"pdf"` or `"docx"`. The default is the first two.
    out : path, default "data"
        The results folder. Each study has a folder inside it, named after the study.
    to : path, default "output"
        The folder for the reports.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> import montestudy
    >>> montestudy.report("outliers", format="html")  # doctest: +SKIP
    """
    formats = reporting.formats(format)
    chosen = studies or catalog.TITLES
    results = [x if isinstance(x, Results) else load(x, out=out) for x in chosen]
    return reporting.render(results, formats, Path(to), as_book=not studies)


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
    name: str | None = None,
    out: str | Path = "data",
    quiet: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> Results:
    """Compare six classifiers on a table of your own data.

    The classifiers are LDA, QDA, naive Bayes, logistic regression, shrunken LDA and penalised
    logistic regression. None is tuned. Each replicate puts the rows in a random order, stratified
    by class, trains on the first n, and tests on the next 2,000 or all that remain. It does so
    again with outliers, and with flipped labels, in 5% of the training rows. All methods and
    scenarios share that order, so all differences are paired.

    The results are conditional on the table. An MCSE covers the random choice of training rows,
    and not the chance that gave you this table. This is an ordinary study, so a rerun computes
    only what is missing, and `montestudy.report(results)` writes its report.

    Parameters
    ----------
    table : path or DataFrame
        A file's name ends in `.csv`, `.tsv` or `.txt` (perhaps followed by `.gz`, `.bz2`, `.xz` or
        `.zip`), `.xlsx`, `.parquet`, `.feather`, `.dta`, `.rds`, `.rda` or `.RData`.
        The table needs 20 rows and 2 to 20 classes. It may give up to 200 features, counting
        indicators, and 5 million values.
    target : str
        The column of class labels, as text or numbers. Rows without a label, and classes with
        fewer than 5 rows, are left out.
    features : str or list of str, optional
        The columns to use. The default is all others, except those that identify rows, hold codes,
        have one value, or hold text with more than 20 values. Numbers are standardised by the
        training rows, and a missing number gets their median. Text becomes indicators.
    categorical : str or list of str, optional
        Features to treat as categories, although they hold numbers or many values.
    exclude : str or list of str, optional
        Columns that are not features.
    group : str, optional
        A column that says which rows are related, such as those of one patient. No group is both
        trained and tested on, and training sets are then not stratified.
    sizes : list of int, optional
        The training sizes. The default is five in geometric steps, from about twice the number of
        features to 80% of the rows or 2,000.
    reps : int, optional
        The number of training sets of each size. The default is 200.
    seed : int, optional
        The seed. The default is 1. The order of the table's rows and columns has no effect.
    jobs : int, optional
        The number of worker processes, as for `run`.
    name : str, optional
        The name of the results and of the report, which replace any of that name. It is part of
        the seed, and may not be that of a built-in study. The default is `compare`. If that holds
        a comparison of another table or with other options, it is `compare-2`, and so on. Such a
        number does not change the random splits.
    out : path, default "data"
        The folder for results. The tables go into `out/name`.
    quiet : bool, default False
        Show no progress.
    separator : str, optional
        The character between the fields of a text file, or `"tab"` or `"space"`. A comma,
        semicolon, tab or bar is detected.
    decimal : str, optional
        The decimal mark, `"."` or `","`. It is detected if the numbers show it beyond doubt.
    encoding : str, optional
        The encoding of a text file, such as `"cp1252"`. The default is UTF-8, and no other is
        guessed.
    header_row : int, optional
        The row with the columns' names, counted from 1 with blank rows included. By default it is
        the row among the first 50 that holds the names that you gave.
    sheet : str, optional
        The sheet of a workbook, or the data frame of an R file. The default is the one
        that holds the names that you gave.

    Returns
    -------
    Results
        Its factors are `n` and `contamination` (`"none"`, `"outliers"` if a feature is numeric,
        and `"flipped labels"`). Its outcomes are:

        - `test_error`: the share of test rows that are misclassified.
        - `balanced_error`: the average of the classes' own error rates.
        - `singular`: 1 if a covariance was singular.
        - `separated`: 1 if the training rows were separable, so that no logistic estimate exists.
        - `unconverged`: 1 if the logistic fit for three or more classes took all its 1,000 steps.

    Raises
    ------
    InputError
        If an option is wrong, the table is too small or too large, or it can be read in more than
        one way.

    Examples
    --------
    >>> import pandas as pd
    >>> import montestudy
    >>> table = pd.DataFrame({"x": [k / 7 for k in range(40)], "y": ["a"] * 20 + ["b"] * 20})
    >>> results = montestudy.compare(table, target="y", sizes=[20], reps=5, jobs=1, quiet=True)
    >>> results.at(method="lda", contamination="none").mean("test_error").value < 0.2
    True
    """
    from montestudy.imported.comparison import declare_comparison, with_own_name  # slow to import

    study = declare_comparison(
        table,
        target=target,
        features=features,
        categorical=categorical,
        exclude=exclude,
        group=group,
        sizes=sizes,
        reps=reps,
        seed=seed,
        name=name,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header_row=header_row,
        sheet=sheet,
    )
    return run(with_own_name(study, Path(out)), jobs=jobs, out=out, quiet=quiet)


def _changed_levels(study: Study, last: Manifest) -> dict[str, Any]:
    """The levels that a run had, if it departed from the declared design."""
    if last.as_declared:
        return {}
    levels = {name: last.factors[name] for name in study.factors if name in last.factors}
    return levels | changed_parameters(study, last)
