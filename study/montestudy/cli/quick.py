"""`study run`, which passes over the built-in studies that are sealed as up to date."""

import sys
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


def check(chosen: list[str], options: dict[str, Any]) -> None:
    """Find every mistake before the first of several runs."""
    for target in chosen if len(chosen) > 1 else ():
        from montestudy.targets import find

        try:
            find(target).configure(*(options[name] for name in ("reps", "seed", "set", "methods")))
        except InputError as error:
            raise InputError(f"{target}: {error}") from None
