"""The `study` command. Heavy imports wait until a command needs them."""

import faulthandler
import gc
import io
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import montestudy
from montestudy import catalog
from montestudy.cli.options import (
    Across,
    By,
    Decimal,
    Encoding,
    Errors,
    Estimates,
    Fallback,
    Freedom,
    HeaderRow,
    Jobs,
    KeepAll,
    Level,
    Levels,
    Lower,
    MeasureName,
    MethodColumns,
    Methods,
    Null,
    Out,
    OutcomeName,
    Pool,
    PValues,
    Reference,
    RepColumns,
    Reps,
    Rules,
    Seed,
    Separator,
    Sheet,
    Targets,
    Timeout,
    To,
    Truths,
    Upper,
    Variances,
    Where,
    Wide,
    formula,
    split_levels,
    split_names,
    split_ranges,
    table_options,
)
from montestudy.errors import InputError, RunError, unknown

app = typer.Typer(
    help="Run Monte Carlo simulation studies, check their claims and report them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

DATA, OUTPUT = Path("data"), Path("output")


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, Option("--version", help="Print the version, and exit.")] = False,
) -> None:
    if version:
        print(f"montestudy {montestudy.__version__}")
        raise typer.Exit


@app.command("list")
def list_studies() -> None:
    """List the built-in studies."""
    for name, title in catalog.TITLES.items():
        print(f"{name:<27}{title}")


@app.command()
def run(
    targets: Targets = None,
    reps: Reps = None,
    seed: Seed = None,
    jobs: Jobs = None,
    out: Out = DATA,
    levels: Levels = None,
    methods: Methods = None,
    mcse: Annotated[
        float | None, Option(metavar="X", help="Add replicates until the main MCSE is at most X.")
    ] = None,
    max_reps: Annotated[
        int | None, Option(metavar="N", help="The cap for --mcse. Default: 1,000,000.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this dask.distributed scheduler.")
    ] = None,
    timeout: Timeout = None,
    force: Annotated[
        bool, Option("--force", help="Compute again what is stored, and replace any tables.")
    ] = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Compute only the I-th of N shares, for `merge`.")
    ] = None,
) -> None:
    """Run studies, computing only what is missing. With no name, every built-in one."""
    chosen = targets or list(catalog.TITLES)
    options: dict[str, Any] = {"reps": reps, "seed": seed, "timeout": timeout}
    options |= {"set": split_levels(levels), "methods": split_names(methods)}
    if shard is None:
        options |= {"mcse": mcse, "max_reps": max_reps, "scheduler": scheduler, "force": force}
        _check_all(chosen, options)
        for target in chosen:
            montestudy.run(target, out=out, jobs=jobs, **options)
        return
    if not (share := re.fullmatch(r"([0-9]+)/([0-9]+)", shard)):
        raise InputError(f"--shard takes I/N, such as 3/20, not '{shard}'.")
    if force or (mcse, max_reps, scheduler) != (None, None, None):
        raise InputError(
            "A shard has a fixed share, so it takes no --mcse, --force or --scheduler."
        )
    _check_all(chosen, options)
    for target in chosen:
        montestudy.shard(target, int(share[1]), int(share[2]), out=out, jobs=jobs, **options)


@app.command()
def plan(
    study: Annotated[str, Argument(metavar="NAME|FILE.py")],
    mcse: Annotated[
        float | None, Option(metavar="X", help="The MCSE that the main measure should have.")
    ] = None,
    to: Annotated[
        Path | None, Option(metavar="FILE", help="Write a protocol (.pdf, .html, .docx, .md).")
    ] = None,
    pilot_reps: Annotated[
        int | None, Option(metavar="N", help="The pilot's replicates. Default: about a fifth.")
    ] = None,
    reps: Reps = None,
    seed: Seed = None,
    jobs: Jobs = None,
    out: Out = DATA,
    levels: Levels = None,
    methods: Methods = None,
    timeout: Timeout = None,
) -> None:
    """Run a short pilot, and print the replicates, time and disk that the real run needs."""
    from montestudy.cli import console

    options: dict[str, Any] = {"reps": reps, "seed": seed, "jobs": jobs, "timeout": timeout}
    options |= {"out": out, "set": split_levels(levels), "methods": split_names(methods)}
    console.plan(montestudy.plan(study, mcse=mcse, to=to, pilot_reps=pilot_reps, **options), mcse)
    if to:
        print(to)


@app.command()
def merge(
    study: Annotated[str, Argument(metavar="NAME|FILE.py")],
    folders: Annotated[list[Path] | None, Argument(metavar="[DIR]...", show_default=False)] = None,
    reps: Reps = None,
    seed: Seed = None,
    jobs: Jobs = None,
    out: Out = DATA,
    levels: Levels = None,
    methods: Methods = None,
    timeout: Timeout = None,
) -> None:
    """Join the work of shards and of other results folders. Give it the options that they had."""
    options: dict[str, Any] = {"reps": reps, "seed": seed, "jobs": jobs, "timeout": timeout}
    options |= {"out": out, "set": split_levels(levels), "methods": split_names(methods)}
    montestudy.merge(study, *folders or (), **options)


@app.command()
def sbatch(
    study: Annotated[str, Argument(metavar="NAME|FILE.py")],
    shards: Annotated[int, Option(metavar="N", min=1, help="The jobs of the array.")],
    reps: Reps = None,
    seed: Seed = None,
    out: Out = DATA,
    levels: Levels = None,
    methods: Methods = None,
    timeout: Timeout = None,
) -> None:
    """Print a SLURM script that runs a study as a job array."""
    from montestudy.cli import templates
    from montestudy.targets import find

    source = find(study).configure(reps, seed, split_levels(levels), split_names(methods), timeout)
    print(templates.slurm_script(source, shards, out))


@app.command()
def solve(
    study: Annotated[str, Argument(metavar="NAME|FILE.py")],
    factor: Annotated[str, Argument(metavar="FACTOR[,FACTOR]")],
    between: Annotated[
        list[str],
        Option(metavar="LOW,HIGH", help="The range to search, or FACTOR=LOW,HIGH for each factor."),
    ],
    measure: Annotated[str, Option(metavar="NAME", help="A monotone measure, such as power.")],
    target: Annotated[float, Option(metavar="X", help="The value that it should have.")],
    cost: Annotated[
        str | None,
        Option(metavar="FORMULA", help="Find the cheapest design by this, such as '200*k + k*n'."),
    ] = None,
    outcome: OutcomeName = None,
    reps: Annotated[
        int | None,
        Option(metavar="N", help="The most for each row. Default: 20,000, or 100,000 with a cost."),
    ] = None,
    seed: Seed = None,
    jobs: Jobs = None,
    out: Out = DATA,
    levels: Levels = None,
    methods: Methods = None,
) -> None:
    """Find the level of a factor at which a measure meets a target, such as n for 80% power."""
    from montestudy.cli import console

    factors = split_names(factor) or []
    named = [x if "=" in x else f"{factors[0]}={x}" for x in between]
    options: dict[str, Any] = {"outcome": outcome, "reps": reps, "seed": seed, "jobs": jobs}
    options |= {"out": out, "set": split_levels(levels), "methods": split_names(methods)}
    options |= {"between": split_ranges(named, "--between"), "cost": cost and formula(cost)}
    table = montestudy.solve(study, factors, measure=measure, target=target, **options)
    console.found(table, measure) if cost else console.solutions(table, factors[0])


@app.command()
def worst(
    study: Annotated[str, Argument(metavar="NAME|FILE.py")],
    measure: Annotated[str, Option(metavar="NAME", help="Such as coverage or mse.")],
    over: Annotated[
        list[str] | None,
        Option(metavar="FACTOR=LOW,HIGH", help="May be repeated. Default: the study's ranges."),
    ] = None,
    direction: Annotated[
        str | None,
        Option(metavar="highest|lowest|farthest", help="Which is worse. Default: by the measure."),
    ] = None,
    outcome: OutcomeName = None,
    reps: Annotated[int, Option(metavar="N", help="The most replicates for each row.")] = 100_000,
    seed: Seed = None,
    jobs: Jobs = None,
    out: Out = DATA,
    levels: Levels = None,
    methods: Methods = None,
) -> None:
    """Search ranges of factors for the scenario in which a measure is worst."""
    from montestudy.cli import console

    options: dict[str, Any] = {"outcome": outcome, "reps": reps, "seed": seed, "jobs": jobs}
    options |= {"out": out, "set": split_levels(levels), "methods": split_names(methods)}
    options |= {"over": split_ranges(over, "--over") if over else None, "direction": direction}
    console.found(montestudy.worst(study, measure, **options), measure)
    print("These are the worst scenarios that the search found. Worse ones may exist.")


@app.command()
def summary(
    targets: Annotated[
        list[str] | None, Argument(metavar="[NAME|TABLE|DIR]...", show_default=False)
    ] = None,
    out: Out = DATA,
    to: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write the summary (.parquet, .csv, .md, .tex) or report (.html, .pdf, .docx).",
        ),
    ] = None,
    partial: Annotated[
        bool, Option("--partial", help="Summarise what an unfinished run has stored.")
    ] = False,
    measures: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Print only these. 'seconds' is each method's time."),
    ] = None,
    where: Where = None,
    rules: Rules = None,
    across_methods: Across = False,
    fallback: Fallback = None,
    keep_all: KeepAll = False,
    estimate: Estimates = None,
    truth: Truths = None,
    se: Errors = None,
    variance: Variances = None,
    df: Freedom = None,
    lower: Lower = None,
    upper: Upper = None,
    p_value: PValues = None,
    method: MethodColumns = None,
    rep: RepColumns = None,
    by: By = None,
    pool: Pool = None,
    wide: Wide = False,
    reference: Reference = None,
    level: Level = None,
    null: Null = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header_row: HeaderRow = None,
    sheet: Sheet = None,
) -> None:
    """Print the performance measures of a run, or of a table that another tool made."""
    options = table_options(locals())
    from montestudy import reporting
    from montestudy.cli import console, loading

    view = _view(where, rules, across_methods, fallback, keep_all)
    if measures and to:
        raise InputError("--measures chooses what is printed, and --to writes every measure.")
    if paths := loading.tables_among(targets or (), out, options):
        if to:
            reporting.check(to, *paths)
        results = loading.load_table(paths, options, view)
        if to:
            reporting.save(results, to)
        print(to) if to else console.summary(results, split_names(measures))
    elif to:
        if not targets or len(targets) > 1:
            raise InputError("--to writes the results of one study, so name one.")
        reporting.save(loading.load(targets[0], out, partial, view), to)
        print(to)
    else:
        for name in targets or list(catalog.TITLES):
            console.summary(loading.load(name, out, partial or None, view), split_names(measures))


@app.command()
def explain(
    study: Annotated[str, Argument(metavar="NAME|FILE.py")],
    measure: MeasureName = None,
    outcome: OutcomeName = None,
    method: Annotated[str | None, Option(metavar="NAME", help="Default: each in turn.")] = None,
    versus: Annotated[
        str | None, Option(metavar="METHOD", help="Explain the paired difference from this one.")
    ] = None,
    log: Annotated[bool, Option("--log", help="Explain the measure's logarithm.")] = False,
    out: Out = DATA,
    where: Where = None,
    rules: Rules = None,
    across_methods: Across = False,
    fallback: Fallback = None,
    keep_all: KeepAll = False,
) -> None:
    """Print how much of a measure's variation is due to each factor, and to each pair."""
    from montereport import ResultsError
    from montestudy.cli import console, loading

    results = loading.load(study, out, view=_view(where, rules, across_methods, fallback, keep_all))
    try:
        shares = results.explain(measure, outcome=outcome, method=method, versus=versus, log=log)
        title = f"{'log ' if log else ''}{measure or results.record.main[1]}"
        console.shares(shares, f"{title} minus that of {versus}" if versus else title)
        if versus:  # which shows where each method wins
            view = results.where(method=method) if method else results
            print(f"\n{view.table(measure, outcome=outcome, versus=versus, mcse='pm')}")
    except ResultsError as error:
        raise InputError(str(error)) from None


@app.command()
def compare(
    table: Annotated[Path, Argument(metavar="TABLE")],
    target: Annotated[str, Option(metavar="COL", help="The class labels.")],
    features: Annotated[
        list[str] | None, Option(metavar="COL,COL", help="Default: all other columns.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COL,COL", help="Features whose values are categories.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="COL,COL", help="Columns that are not features.")
    ] = None,
    group: Annotated[
        str | None,
        Option(metavar="COL", help="Keep the rows of each group on one side of a split."),
    ] = None,
    sizes: Annotated[
        list[str] | None,
        Option(metavar="N,N", help="Training sizes. Default: five that suit the table."),
    ] = None,
    reps: Reps = None,
    seed: Seed = None,
    jobs: Jobs = None,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="Of the results. Default: compare, compare-2, …"),
    ] = None,
    out: Out = DATA,
    to: To = OUTPUT,
    format: Annotated[
        str | None, Option(metavar="html|pdf|none", help="Of the report. Default: both.")
    ] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header_row: HeaderRow = None,
    sheet: Sheet = None,
) -> None:
    """Compare six classifiers, such as LDA and logistic regression, on your own data."""
    from montestudy.cli import console
    from montestudy.imported.comparison import declare_comparison, with_own_name

    if format not in (formats := (None, "html", "pdf", "none")):
        raise unknown("format", format, formats[1:])
    if not all(n.isdecimal() for n in split_names(sizes) or ()):
        raise InputError(
            f"--sizes takes whole numbers, such as 50,100, not {','.join(sizes or ())}."
        )
    study = declare_comparison(
        table,
        target=target,
        features=split_names(features) or (),
        categorical=split_names(categorical) or (),
        exclude=split_names(exclude) or (),
        group=group,
        sizes=[int(n) for n in split_names(sizes) or ()],
        reps=reps,
        seed=seed,
        name=name,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header_row=header_row,
        sheet=sheet,
    )
    results = montestudy.run(with_own_name(study, out, to), jobs=jobs, out=out)
    console.comparison(results)
    for path in montestudy.report(results, format=format, to=to) if format != "none" else ():
        print(path)


@app.command()
def new(
    name: Annotated[str, Argument(metavar="NAME")],
    kind: Annotated[
        str, Option(metavar="estimation|testing|prediction", help="What its methods do.")
    ] = "estimation",
) -> None:
    """Write NAME.py, a short working study to edit."""
    from montestudy.cli import templates

    path = templates.write_starter(name, kind)
    print(f"Wrote {path}. Edit it, and then:\n  study run {path}\n  study report {path}")


@app.command()
def check(
    targets: Targets = None,
    out: Out = DATA,
    every: Annotated[bool, Option("--all", help="Show every check of each claim.")] = False,
    strict: Annotated[
        bool, Option("--strict", help="Also fail if one is inconclusive or out of date.")
    ] = False,
    where: Where = None,
    rules: Rules = None,
    across_methods: Across = False,
    fallback: Fallback = None,
    keep_all: KeepAll = False,
) -> None:
    """Print the verdict on each claim. Fails if one is contradicted or a control is supported."""
    from montestudy.cli import console, loading

    view = _view(where, rules, across_methods, fallback, keep_all)
    names = targets or list(catalog.TITLES)
    studies = [loading.load(name, out, view=view, must_be_current=strict) for name in names]
    if not console.check(studies, every, strict):
        raise typer.Exit(1)


@app.command()
def report(
    targets: Targets = None,
    format: Annotated[
        str | None, Option(metavar="html|pdf|docx", help="Default: html and pdf.")
    ] = None,
    out: Out = DATA,
    to: To = OUTPUT,
    where: Where = None,
    rules: Rules = None,
    across_methods: Across = False,
    fallback: Fallback = None,
    keep_all: KeepAll = False,
) -> None:
    """Render a report for each study or, with no name, the book of the built-in studies."""
    from montestudy import reporting
    from montestudy.cli import loading

    view = _view(where, rules, across_methods, fallback, keep_all)
    if any(view) and not targets:
        raise InputError("The book shows whole studies. To narrow or exclude, name a study.")
    formats = reporting.formats(format)
    results = [loading.load(name, out, view=view) for name in targets or catalog.TITLES]
    print(*reporting.render(results, formats, to, as_book=not targets), sep="\n")


@app.command()
def course(
    students: Annotated[
        Path | None, Option(metavar="FILE", help="A name on each line. Each gets a problem set.")
    ] = None,
    versions: Annotated[
        int | None, Option(metavar="N", help="Numbered problem sets, in place of named ones.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="S", help="Of the problems. Default: a secret one, kept.")
    ] = None,
    out: Out = DATA,
    to: Annotated[Path, Option(metavar="DIR", help="The kit goes in DIR/course.")] = OUTPUT,
) -> None:
    """Write the course kit: a book without solutions, labs, slides, problems, keys and a guide."""
    from montestudy import reporting
    from montestudy.cli import loading

    studies = (loading.load(name, out) for name in catalog.TITLES)
    for_students, for_teacher = reporting.course(studies, to, students, versions, seed)
    print(f"Hand out {for_students}.\nKeep {for_teacher}, which has the guide and the keys.")


@app.command()
def explore(
    targets: Annotated[list[str], Argument(metavar="NAME|FILE.py|TABLE...")],
    to: Annotated[
        Path | None, Option(metavar="FILE.html", help="Default: output/NAME-explore.html.")
    ] = None,
    out: Out = DATA,
    where: Where = None,
    rules: Rules = None,
    across_methods: Across = False,
    fallback: Fallback = None,
    keep_all: KeepAll = False,
    estimate: Estimates = None,
    truth: Truths = None,
    se: Errors = None,
    variance: Variances = None,
    df: Freedom = None,
    lower: Lower = None,
    upper: Upper = None,
    p_value: PValues = None,
    method: MethodColumns = None,
    rep: RepColumns = None,
    by: By = None,
    pool: Pool = None,
    wide: Wide = False,
    reference: Reference = None,
    level: Level = None,
    null: Null = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header_row: HeaderRow = None,
    sheet: Sheet = None,
) -> None:
    """Write one offline page for plotting and filtering all the measures of a run or a table."""
    options = table_options(locals())
    from montereport import ResultsError
    from montereport.present.naming import file_stem
    from montestudy import reporting
    from montestudy.cli import loading

    view = _view(where, rules, across_methods, fallback, keep_all)
    if paths := loading.tables_among(targets, out, options):
        results = loading.load_table(paths, options, view)
    elif len(targets) > 1:
        raise InputError("The page shows the results of one study, so name one.")
    else:
        results = loading.load(targets[0], out, view=view)
    try:
        if paths and not to:
            print(reporting.explore_apart(results, OUTPUT))
        else:
            print(results.explore(to or OUTPUT / f"{file_stem(results)}-explore.html"))
    except ResultsError as error:
        raise InputError(str(error)) from None


@app.command()
def replay(
    target: Annotated[str, Argument(metavar="NAME|FILE.py")],
    rep: Annotated[int, Option(metavar="K", help="The replicate, from 0.")],
    scenario: Annotated[
        int | None, Option(metavar="K", help="The scenario's number, in place of its levels.")
    ] = None,
    levels: Levels = None,
    methods: Methods = None,
    seed: Seed = None,
    out: Out = DATA,
) -> None:
    """Rebuild the data of one replicate, and run the methods on it in the foreground."""
    from montestudy.cli import console

    changes, some = split_levels(levels), split_names(methods)
    faulthandler.enable(2, all_threads=False)  # so that a crash shows its line
    with warnings.catch_warnings(record=True) as caught:
        replayed = montestudy.replay(
            target, rep, scenario=scenario, set=changes, methods=some, seed=seed, out=out
        )
    console.notes([str(warning.message) for warning in caught if warning.category is UserWarning])
    console.replay(replayed)
    if replayed.errors:
        raise typer.Exit(1)


@app.command()
def bundle(
    target: Annotated[str, Argument(metavar="NAME|FILE.py")],
    to: Annotated[Path, Option(metavar="FILE.zip", help="The archive to write.")],
    format: Annotated[
        str | None, Option(metavar="html|pdf|none", help="Of the report. Default: both.")
    ] = None,
    allow: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Include a file although it appears to hold a credential."),
    ] = None,
    out: Out = DATA,
) -> None:
    """Write one archive of a study's code, inputs, versions, tables and report."""
    from montestudy.cli import console

    with warnings.catch_warnings(record=True) as caught:
        print(montestudy.bundle(target, to, format=format, allow=allow or (), out=out))
    console.notes([str(warning.message) for warning in caught if warning.category is UserWarning])


@app.command()
def verify(
    target: Annotated[str, Argument(metavar="NAME|FILE.py")],
    every: Annotated[bool, Option("--all", help="Every replicate, and not a sample.")] = False,
    jobs: Jobs = None,
    out: Out = DATA,
) -> None:
    """Run a study's code again, and compare with its tables. Fails if they differ."""
    from montestudy.cli import console

    verification = montestudy.verify(target, all=every, jobs=jobs, out=out)
    console.verification(verification)
    if verification.differences:
        raise typer.Exit(1)


@app.command()
def status(targets: Targets = None, out: Out = DATA) -> None:
    """Show which results are complete, partial or stale, and why."""
    for state in montestudy.status(*targets or (), out=out):
        print(f"{state.name:<26} {state.state:<9} {state.detail}".rstrip())


@app.command()
def prune(targets: Targets = None, out: Out = DATA) -> None:
    """Delete the stored work of earlier code, and of trials with other seeds or levels."""
    print(f"Freed {montestudy.prune(*targets or (), out=out) / 1e6:,.1f} MB.")


def main() -> None:
    # Arrow's own allocator reserves 1 GB at once, which counts against a cluster's `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a label may be one that the terminal lacks
            encoding = None if stream.isatty() else "utf-8"  # Windows would write files in cp1252
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name="study")
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # or Python spends half a second on tidying up the libraries before it exits


def _check_all(chosen: list[str], options: dict[str, Any]) -> None:
    """Find every mistake in the options before the first of several runs."""
    from montestudy.targets import find

    for target in chosen if len(chosen) > 1 else ():
        try:
            find(target).configure(*(options[name] for name in ("reps", "seed", "set", "methods")))
        except InputError as error:
            raise InputError(f"{target}: {error}") from None


def _view(where: list[str] | None, rules: list[str] | None, *how: Any) -> Any:
    from montestudy.cli.loading import ViewOptions

    return ViewOptions(split_levels(where, "--where"), rules or [], *how)
