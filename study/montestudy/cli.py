"""The `study` command. Heavy imports wait until a command needs them."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import montestudy
from montestudy import catalog
from montestudy.errors import InputError, RunError

app = typer.Typer(
    help="Run Monte Carlo simulation studies, check their claims and report them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Targets = Annotated[list[str] | None, Argument(metavar="[NAME|FILE.py]...", show_default=False)]
Out = Annotated[Path, Option(metavar="DIR", help="The results folder.")]
Seed = Annotated[int | None, Option(metavar="S", help="The root seed.")]
Reps = Annotated[int | None, Option(metavar="N", help="Replicates for each scenario.")]
Jobs = Annotated[int | None, Option(metavar="J", help="Worker processes. Default: one a core.")]
Methods = Annotated[str | None, Option(metavar="A,B", help="Use only these methods.")]
Levels = Annotated[
    list[str] | None,
    Option("--set", metavar="FACTOR=V1,V2", help="Replace a factor's levels. May be repeated."),
]
DATA, OUTPUT = Path("data"), Path("output")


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
    force: Annotated[bool, Option("--force", help="Recompute what is already stored.")] = False,
) -> None:
    """Run studies, computing only what is missing. With no name, every built-in one."""
    from montestudy import sources

    chosen, changes, some = targets or list(catalog.TITLES), _levels(levels), _names(methods)
    for target in chosen if len(chosen) > 1 else ():  # find every mistake before the first run
        try:
            sources.find(target).configure(reps, seed, changes, some)
        except InputError as error:
            raise InputError(f"{target}: {error}") from None
    for target in chosen:
        montestudy.run(
            target,
            reps=reps,
            seed=seed,
            jobs=jobs,
            out=out,
            set=changes,
            methods=some,
            mcse=mcse,
            max_reps=max_reps,
            scheduler=scheduler,
            force=force,
        )


@app.command()
def summary(
    target: Annotated[str | None, Argument(metavar="[NAME]", show_default=False)] = None,
    out: Out = DATA,
    to: Annotated[Path | None, Option(metavar="FILE", help="Write to a file, by suffix.")] = None,
) -> None:
    """Print the performance measures of a run, each with its Monte Carlo standard error."""
    from montestudy import console

    for name in [target] if target else catalog.TITLES:
        console.summary(console.load(name, out))


@app.command()
def check(
    targets: Targets = None,
    out: Out = DATA,
    every: Annotated[bool, Option("--all", help="Show every check of each claim.")] = False,
) -> None:
    """Print the verdict on each claim. Fails if one is contradicted or a control is supported."""
    from montestudy import console

    if not console.check([console.load(name, out) for name in targets or catalog.TITLES], every):
        raise typer.Exit(1)


@app.command()
def report(
    targets: Targets = None,
    format: Annotated[str | None, Option(metavar="html|pdf", help="Default: both.")] = None,
    out: Out = DATA,
    to: Annotated[Path, Option(metavar="DIR", help="Where the report goes.")] = OUTPUT,
) -> None:
    """Render a report for each study or, with no name, the book of the built-in studies."""
    from montestudy import console

    results = [console.load(name, out) for name in targets or catalog.TITLES]
    for path in montestudy.report(*(results if targets else ()), format=format, out=out, to=to):
        print(path)


@app.command()
def replay(
    target: Annotated[str, Argument(metavar="NAME|FILE.py")],
    rep: Annotated[int, Option(metavar="K", help="The replicate, from 0.")],
    levels: Levels = None,
    methods: Methods = None,
    seed: Seed = None,
    out: Out = DATA,
) -> None:
    """Rebuild the data of one replicate, and run the methods on it in the foreground."""
    from montestudy import console

    changes, some = _levels(levels), _names(methods)
    found = montestudy.replay(target, rep, set=changes, methods=some, seed=seed, out=out)
    console.replay(found)
    if found.errors:
        raise typer.Exit(1)


@app.command()
def status(targets: Targets = None, out: Out = DATA) -> None:
    """Show which results are complete, partial or stale, and why."""
    for found in montestudy.status(*targets or (), out=out):
        print(f"{found.name:<26} {found.state:<9} {found.detail}".rstrip())


@app.command()
def prune(targets: Targets = None, out: Out = DATA) -> None:
    """Delete stored work that the current tables do not use."""
    print(f"Freed {montestudy.prune(*targets or (), out=out) / 1e6:,.1f} MB.")


def main() -> None:
    try:
        app(prog_name="study")
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _names(text: str | None) -> list[str] | None:
    if text is None:
        return None
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise InputError(f"Expected names with commas between them, not '{text}'.")
    return names


def _levels(settings: list[str] | None) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {}
    for setting in settings or ():
        name, _, values = setting.partition("=")
        if not values.strip(" ,"):
            raise InputError(f"--set takes FACTOR=V1,V2, such as n=10,100, not '{setting}'.")
        levels.setdefault(name.strip(), []).extend(_names(values) or ())
    return levels
