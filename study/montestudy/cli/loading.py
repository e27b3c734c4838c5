"""Open results for a command: warn if they are out of date, and apply the options for a view."""

import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import montestudy
from montereport.errors import ResultsError
from montereport.io import manifest
from montereport.io.ranges import Interval
from montereport.present import remarks
from montereport.results import Results
from montereport.stats.exclusions import STATUSES
from montestudy import api, catalog, targets
from montestudy.cli import console
from montestudy.cli.options import ends
from montestudy.declare import design
from montestudy.declare.space import interval
from montestudy.errors import InputError
from montestudy.runs.publish import partial_results
from montestudy.runs.request import analysis_code
from montestudy.store.status import staleness
from montestudy.store.store import Store


class ViewOptions(NamedTuple):
    where: dict[str, list[str]]
    rules: list[str]
    across_methods: bool
    fallback: str | None
    keep_all: bool

    def of(self, results: Results) -> Results:
        try:
            if self.keep_all:
                results = results.keep_all()
            if self.where:
                results = results.where(
                    **{name: self._levels(results, name) for name in self.where}
                )
            if not (self.rules or self.across_methods or self.fallback):
                return results
            conditions = [rule for rule in self.rules if rule not in STATUSES]
            with warnings.catch_warnings(action="ignore"):  # the commands print the counts
                return results.exclude(
                    " or ".join(f"({x})" if len(conditions) > 1 else x for x in conditions) or None,
                    status=[rule for rule in self.rules if rule in STATUSES],
                    across_methods=self.across_methods,
                    fallback=self.fallback,
                )
        except ResultsError as error:
            raise InputError(str(error)) from None

    def _levels(self, results: Results, name: str) -> list[Any] | Interval:
        """Typed as the factor or parameter is, or a range that is written `low..high`."""
        every = results.factors | results.record.parameters | {"method": results.methods}
        known = every.get(name, [""])
        example = next((level for level in known if level is not None), "")
        if not isinstance(example, str) and any(".." in text for text in self.where[name]):
            return interval(*ends(",".join(self.where[name]), "--where"))
        given = [text for text in self.where[name] if not (text == "None" and None in known)]
        levels = design.convert({name: example}, name, given) if given else []
        return design.rejoin(levels, set(known)) + (
            [None] if len(given) < len(self.where[name]) else []
        )


def load(
    target: str,
    out: Path,
    partial: bool | None = False,
    view: ViewOptions | None = None,
    must_be_current: bool = False,
) -> Results:
    """Results, with a warning if they are not those of today's code or of the last command.

    `partial` asks for what an unfinished run has stored. None does so if there is nothing else.
    """
    name, source = targets.identify(target, out)
    store = Store(out / name)
    if source and not store.folder.exists():
        raise InputError(f"There are no results of '{name}' in {out}. Run {target} first.")
    request = store.request()
    is_partial = request and (partial or (partial is None and not store.manifest()))
    results = None if is_partial else api.load(name, out=out)
    record = results.record if results else request
    assert record is not None
    reasons = staleness(record, store.folder, source)
    if (
        not source
        and record.built_in
        and name in catalog.TITLES
        and (is_partial or any(view or ()))
    ):
        source = targets.find(name)  # for its own measures and claims
    if results is None:
        results = partial_results(store, record, source)
    elif request:
        reasons.append("a later run has not finished, which `study summary --partial` shows")
    if reasons and must_be_current:
        raise InputError(f"{name} is out of date: {'; '.join(reasons)}. Run it, then check it.")
    if reasons:
        print(f"warning: {name} is out of date: {'; '.join(reasons)}.", file=sys.stderr)
    if source:
        results.code = analysis_code(source.study)
    return warned(view.of(results) if view else results)


def tables_among(names: Sequence[str], out: Path, options: Mapping[str, Any]) -> list[Path]:
    """The files and folders of tables that a command names, if it names no study."""
    paths = [Path(name) for name in names if not targets.has_code(name)]

    def is_table(path: Path) -> bool:
        is_study = str(path) in catalog.TITLES or (out / path / manifest.FILE).exists()
        return bool(path.suffix or (path.is_dir() and (options or not is_study)))

    if any(map(is_table, paths)):
        return paths
    for name in options:
        flag = f"--{name.replace('_', '-')}"
        raise InputError(f"{flag} describes a table, so name one, such as results.csv.")
    return []


def load_table(paths: list[Path], options: Mapping[str, Any], view: ViewOptions) -> Results:
    """The results in another tool's table, with notes of how it was read."""
    results = montestudy.summarise(paths, **options)
    console.notes(results.record.imported.notes if results.record.imported else ())

    def quoted(word: re.Match[str]) -> str:
        """A name such as std.error needs backticks, which a shell would take for its own."""
        return f"`{word[1]}`" if word[1] and source and source.has(word[1]) else word[0]

    source, words = results.data.source, r"""`[^`]*`|'[^']*'|"[^"]*"|(\w+(\.\w+)+)"""
    return warned(view._replace(rules=[re.sub(words, quoted, x) for x in view.rules]).of(results))


def warned(results: Results) -> Results:
    for warning in filter(None, [*results.record.warnings, remarks.on_wild_values(results)]):
        print(f"warning: {results.name}: {warning}", file=sys.stderr)
    return results
