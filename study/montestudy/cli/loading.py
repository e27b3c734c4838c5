"""Open results for a command: warn if they are out of date, and apply the options for a view."""

import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from montereport.errors import ResultsError
from montereport.present import remarks
from montereport.results import Results
from montereport.stats.exclusions import STATUSES
from montestudy import api, catalog, targets
from montestudy.declare import design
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

    def _levels(self, results: Results, name: str) -> list[Any]:
        """Typed as the factor or parameter is."""
        every = results.factors | results.record.parameters | {"method": results.methods}
        known = every.get(name, [""])
        example = next((level for level in known if level is not None), "")
        given = [text for text in self.where[name] if not (text == "None" and None in known)]
        levels = design.convert({name: example}, name, given) if given else []
        return design.rejoin(levels, set(known)) + (
            [None] if len(given) < len(self.where[name]) else []
        )


def load(
    target: str, out: Path, partial: bool | None = False, view: ViewOptions | None = None
) -> Results:
    """Results, with a warning if they are not those of today's code or of the last command.

    `partial` asks for what an unfinished run has stored. None does so if there is nothing else.
    """
    name, source = targets.identify(target, out)
    store = Store(out / name)
    request = store.request()
    is_partial = request and (partial or (partial is None and not store.manifest()))
    results = None if is_partial else api.load(name, out=out)
    record = results.record if results else request
    assert record is not None
    reasons = staleness(record, store.folder, source)
    study = source.study if source else None
    if not study and record.built_in and name in catalog.TITLES and (is_partial or any(view or ())):
        study = catalog.get(name)  # for its own measures and claims
    if results is None:
        results = partial_results(store, record, study)
    elif request:
        reasons.append("a later run has not finished, which `study summary --partial` shows")
    if reasons:
        print(f"warning: {name} is out of date: {'; '.join(reasons)}.", file=sys.stderr)
    if study:
        results.code = analysis_code(study)
    return warned(view.of(results) if view else results)


def warned(results: Results) -> Results:
    for warning in filter(None, [*results.record.warnings, remarks.on_wild_values(results)]):
        print(f"warning: {results.name}: {warning}", file=sys.stderr)
    return results
