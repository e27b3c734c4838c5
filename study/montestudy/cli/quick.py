"""`study run` and `study report`, which pass over what is sealed as up to date."""

import io
import json
import sys
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import Any

import montestudy
from montestudy import catalog
from montestudy.errors import InputError
from montestudy.runs import seals


def run(chosen: list[str], out: Path, jobs: int | None, options: dict[str, Any]) -> None:
    seals.code()
    due = []
    for target in chosen:
        may_pass = target in catalog.TITLES and not options["force"] and (jobs is None or jobs > 0)
        if (said := seals.remarks(out / target, options) if may_pass else None) is None:
            due.append(target)
        for line in said or ():
            print(f"{target}: {line}", file=sys.stderr)
    check(due, options)
    for target in due:
        results = montestudy.run(target, out=out, jobs=jobs, **options)
        if target in catalog.TITLES:
            from montestudy.runs import running

            record = results.record
            rows = sum(each.reps * len(each.keys) for each in record.scenarios)
            said = [f"{rows:,} rows in {results.folder} (up to date)"]
            said += running.problems(results, out)
            said += [f"warning: {doubt}" for doubt in record.warnings]
            seals.write(results.folder, record.description, options, said)


def book(out: Path, to: Path, format: str | None) -> list[str]:
    """The book's files. Warnings about its results are given again each time."""
    names, seal = list(catalog.TITLES), to / "_cache" / "seal.json"
    given = [format, str(to), seals.behind_book(out / name for name in names)]
    with suppress(OSError, ValueError, TypeError):
        *state, said, paths = json.loads(seal.read_bytes())
        if state == [given, seals.of_book(to)]:
            sys.stderr.write(said)
            return paths
    from montestudy import reporting
    from montestudy.cli import console

    with redirect_stderr(io.StringIO()) as heard:
        results = [console.load(name, out) for name in names]
    sys.stderr.write(said := heard.getvalue())
    paths = list(map(str, reporting.render(results, reporting.formats(format), to, as_book=True)))
    with suppress(OSError):
        seal.write_text(json.dumps([given, seals.of_book(to), said, paths]), encoding="utf-8")
    return paths


def check(chosen: list[str], options: dict[str, Any]) -> None:
    """Find every mistake before the first of several runs."""
    for target in chosen if len(chosen) > 1 else ():
        from montestudy.targets import find

        try:
            find(target).configure(*(options[name] for name in ("reps", "seed", "set", "methods")))
        except InputError as error:
            raise InputError(f"{target}: {error}") from None
