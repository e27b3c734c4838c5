"""The shape of a study's results: what varies, which outcomes matter, and their rows."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from montereport.automatic import glossary
from montereport.cells import Cell
from montereport.performance import reference_of
from montereport.results import Results
from montereport.rounding import shown

Quantity = tuple[str, str]  # an outcome and a measure

_COMPANION = re.compile(r"(?:(.+)_)?(?:se|df|lower|upper|p_value)", re.DOTALL)


class Outline:
    """Its tables number the scenarios in a column `scenario`, and have no column for a factor."""

    def __init__(self, results: Results):
        self.results, self.manifest, self.methods = results, results.manifest, results.methods
        self.factors = {
            name: levels if isinstance(levels[0], str) else sorted(levels)
            for name, levels in results.factors.items()
        }
        self.varying = [name for name, levels in self.factors.items() if len(levels) > 1]
        levels = [scenario["levels"] for scenario in self.manifest["scenarios"]]
        places = [[self.factors[f].index(row[f]) for f in self.factors] for row in levels]
        self._stored = sorted(range(len(levels)), key=places.__getitem__)
        self.scenarios: list[dict[str, Any]] = [levels[k] for k in self._stored]
        self.summary, self.contrasts, self.failures = map(
            self._numbered, (results.summary, results.contrasts, results.failures)
        )

    @cached_property
    def quantities(self) -> dict[Quantity, pd.DataFrame]:
        """The rows of each quantity that has a value somewhere, the main outcome's first."""
        groups: Any = self.summary.groupby(["outcome", "measure"], sort=False)
        found = {key: rows for key, rows in groups if rows.value.notna().any()}
        outcomes = list(dict.fromkeys(outcome for outcome, _ in found))
        main = self.manifest["main"][0]
        outcomes.sort(key=lambda o: (o != main, self._is_element(o), self._is_companion(o)))
        place = {outcome: k for k, outcome in enumerate(outcomes)}
        order = sorted(found, key=lambda key: (place[key[0]], glossary.rank(key[1])))
        idle = {(outcome, "variance") for outcome in outcomes[1:] if self._is_companion(outcome)}
        idle |= {key for key in order if key[1] == "variance" and not found[key].value.any()}
        if len(self.methods) == 1:
            idle |= {(outcome, "relative_precision") for outcome in outcomes}
        return {key: found[key] for key in order if key not in idle}

    @cached_property
    def outcomes(self) -> list[str]:
        """Those of interest in themselves: not a standard error, say, or one part of a vector."""
        every = list(dict.fromkeys(outcome for outcome, _ in self.quantities))
        minor = {o for o in every[1:] if self._is_element(o) or self._is_companion(o)}
        return [outcome for outcome in every if outcome not in minor]

    @cached_property
    def featured(self) -> list[Quantity]:
        """What deserves a figure, in order of importance. It is empty if everything failed."""
        wanted = [tuple(self.manifest["main"])]
        for outcome in self.outcomes:
            first = ("bias", "squared_bias", "mean", "variance")
            measures = [m for m in first if (outcome, m) in self.quantities][:1]
            if outcome == self.outcomes[0]:
                measures += ["coverage", "mse", "empirical_se", "relative_se_error", "power"]
            else:
                measures.append("coverage")
            measures += ["variance", "mse"] * (outcome in self.manifest["vectors"])
            wanted += [(outcome, measure) for measure in measures]
        found = [key for key in dict.fromkeys(wanted) if key in self.quantities]
        return found[:1] + [key for key in found[1:] if self.quantities[key].value.any()]

    @property
    def reference(self) -> str:
        return reference_of(self.manifest)

    def cell(self, scenario: int, method: str) -> Cell:
        return Cell(self.results, self._stored[scenario], method)

    def label(self, scenario: int, factors: Sequence[str] | None = None) -> str:
        """`n = 10, nu = 5`."""
        levels = self.scenarios[scenario]
        names = self.varying if factors is None else factors
        return ", ".join(f"{name} = {shown(levels[name])}" for name in names)

    def title(self, quantity: Quantity) -> str:
        """`bias of slope`, or just `bias` if the outcome is the usual `estimate`."""
        outcome, measure = quantity
        is_usual = outcome == self.outcomes[0] == "estimate"
        return glossary.name(measure) + f" of {outcome}" * (not is_usual)

    def _numbered(self, table: pd.DataFrame) -> pd.DataFrame:
        names = list(self.factors)
        number = {tuple(row[f] for f in names): k for k, row in enumerate(self.scenarios)}
        keys = zip(*(table[name].tolist() for name in names), strict=True)
        table = table.drop(columns=names).assign(scenario=[number[k] for k in keys] if names else 0)
        place = table.method.map({method: k for k, method in enumerate(self.methods)})
        return table.assign(place=place).sort_values(["scenario", "place"], kind="stable")

    def _is_element(self, outcome: str) -> bool:
        vector, _, index = outcome.rpartition("_")
        return index.isdigit() and vector in self.manifest["vectors"]

    def _is_companion(self, outcome: str) -> bool:
        match = _COMPANION.fullmatch(outcome)
        returned = self.manifest["outcomes"].values()
        return match is not None and any((match[1] or "estimate") in names for names in returned)


def listed(levels: Sequence[Any], most: int = 12) -> str:
    """`1, 2, 3, …, 500`."""
    words = [shown(level) for level in levels]
    return ", ".join(words if len(words) <= most else [*words[:3], "…", words[-1]])
