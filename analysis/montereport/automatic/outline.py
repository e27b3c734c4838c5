"""The shape of a study's results: which outcomes and measures matter, and their rows."""

from functools import cached_property
from typing import Any

import pandas as pd

from montereport.present.frames import Frame, is_type_i_error, worth_showing
from montereport.present.naming import Names, Quantity
from montereport.results import Results
from montereport.stats import comparisons, hypothesis_tests

FEW_FIRST = 3  # of the headline's quantities come before the rest
MOST_OWN = 8  # figures of the study's own measures
FEW_PARTS = 8  # a vector or a text with no more has figures of its parts


class Outline:
    """Its tables are as `Results.numbered` gives them."""

    def __init__(self, results: Results):
        self.results, self.manifest, self.methods = results, results.record, results.methods
        self.measures, self.names = results.measures, Names(results)
        self.summary = results.numbered(worth_showing(results))
        self.contrasts = results.numbered(worth_showing(results, results.contrasts))
        self.failures = results.numbered(results.failures)

    @cached_property
    def quantities(self) -> dict[Quantity, pd.DataFrame]:
        """The rows of each quantity that has a value somewhere, the main outcome's first."""
        groups: Any = self.summary.groupby(["outcome", "measure"], sort=False)
        found = {key: rows for key, rows in groups if rows.value.notna().any()}
        outcomes = sorted(dict.fromkeys(outcome for outcome, _ in found), key=self._importance)
        place = {outcome: k for k, outcome in enumerate(outcomes)}
        order = sorted(found, key=lambda key: (place[key[0]], self.rank(key[1])))
        idle = {
            (name, "variance") for name in outcomes[1:] if self.names.structure(name).accompanies
        }
        idle |= {key for key in order if key[1] == "variance" and not found[key].value.any()}
        if len(self.methods) == 1:
            idle |= {(outcome, "relative_precision") for outcome in outcomes}
        return {key: found[key] for key in order if key not in idle}

    @cached_property
    def outcomes(self) -> list[str]:
        """Those of interest in themselves: not a standard error, say, or one part of a vector."""
        every = list(dict.fromkeys(outcome for outcome, _ in self.quantities))
        return every[:1] + [name for name in every[1:] if not any(self._importance(name)[1:])]

    @cached_property
    def headline(self) -> list[Quantity]:
        """The main quantity and, if it is of one part of a vector or a text, its like."""
        outcome, measure = self.manifest.main
        parts = [name for name in self.few_parts if self.whole_of(name) == self.whole_of(outcome)]
        measures = filter(None, [hypothesis_tests.names(self.manifest).get(measure), measure])
        found = [(name, m) for m in measures for name in dict.fromkeys([outcome, *parts])]
        return [quantity for quantity in found if quantity in self.quantities]

    @cached_property
    def featured(self) -> list[Quantity]:
        """What deserves a figure, in order of importance. It is empty if everything failed."""
        own = [key for key in self.quantities if key[1] in self.manifest.measures]
        wanted = self.headline[:FEW_FIRST] + own[:MOST_OWN]
        for outcome in self.outcomes + self.few_parts:
            first = ("bias", "squared_bias", "mean", "share", "variance")
            measures = [m for m in first if (outcome, m) in self.quantities][:1]
            measures.append("coverage")
            if outcome == self.outcomes[0] or outcome == "estimate":
                measures += ["mse", "empirical_se", "relative_se_error", "type_i_error", "power"]
            if self.names.structure(outcome).kind == "vector":
                measures += ["variance", "mse"]
            wanted += [(outcome, measure) for measure in (*measures, "type_i_error")]
        if self.manifest.main[1].startswith("power"):
            wanted.insert(
                len(self.headline[:FEW_FIRST]),
                (self.manifest.main[0], f"size_adjusted_{self.manifest.main[1]}"),
            )
        found = [key for key in dict.fromkeys(wanted) if key in self.quantities]
        return found[:1] + [key for key in found[1:] if self.quantities[key].value.any()]

    @cached_property
    def few_parts(self) -> list[str]:
        """The elements of each short vector, and the categories of each text that has few."""
        parts: dict[str, list[str]] = {}
        for name in dict.fromkeys(outcome for outcome, _ in self.quantities):
            if (found := self.names.structure(name)).whole and not found.accompanies:
                parts.setdefault(found.whole, []).append(name)
        return [name for names in parts.values() if len(names) <= FEW_PARTS for name in names]

    @cached_property
    def measures_shown(self) -> list[str]:
        return sorted({measure for _, measure in self.quantities}, key=self.rank)

    @cached_property
    def judge(self) -> comparisons.Judge:
        """One critical value for every comparison of methods that the report makes."""
        pairs = sum(comparisons.pairs_in(self.quantities[each]) for each in self.featured)
        return comparisons.Judge(self.results, comparisons.critical(2 * pairs))

    def frame(self, *quantities: Quantity) -> Frame:
        return Frame(self.names, pd.concat([self.quantities[each] for each in quantities]))

    def curve(self, quantity: Quantity) -> Frame:
        """The same, but that a power curve starts where the null hypothesis holds."""
        summary = self.results.summary
        rows = summary[(summary.outcome == quantity[0]) & (summary.measure == quantity[1])]
        is_null = is_type_i_error(self.results, rows)
        return Frame(self.names, self.results.numbered(rows).assign(is_null=is_null))

    def is_constant(self, quantity: Quantity) -> bool:
        """It has one value, and no error, in every cell."""
        rows = self.quantities[quantity].dropna(subset="value")
        return rows.value.nunique() == 1 and not (rows.mcse > 0).any()

    def whole_of(self, outcome: str) -> str:
        return self.names.structure(outcome).whole or outcome

    def rank(self, measure: str) -> int:
        return list(self.measures).index(measure)

    def _importance(self, outcome: str) -> tuple[bool, bool, bool]:
        """Sorts the main outcome first, and companions and then parts of a whole last."""
        found = self.names.structure(outcome)
        return outcome != self.manifest.main[0], bool(found.whole), bool(found.accompanies)
