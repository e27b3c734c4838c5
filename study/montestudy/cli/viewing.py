"""The options by which a command narrows results, or leaves replicates out."""

import warnings
from typing import Any, NamedTuple

from montereport.errors import ResultsError
from montereport.results import Results
from montereport.stats.exclusions import STATUSES
from montestudy.declare import design
from montestudy.errors import InputError


class Viewing(NamedTuple):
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
        return design.rejoin(levels, set(known)) + [None] * (len(given) < len(self.where[name]))
