"""What a study of a space found. All sentences are words, as `wording` defines them.

One scenario of a space has few replicates, and proves little. So these findings rest on the
averages along each factor, at the levels that the tables show.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from montereport.automatic.findings import MOST_METHODS, MOST_WINNERS, Findings
from montereport.automatic.outline import Outline
from montereport.errors import Missing
from montereport.io.manifest import Better
from montereport.present import averages, frames
from montereport.present.averages import Along, AveragedFrame
from montereport.present.frames import Frame
from montereport.present.naming import Quantity
from montereport.present.wording import joined, sentences
from montereport.stats import comparisons
from montereport.stats.estimates import ROUNDING
from montereport.stats.rounding import plain, with_mcse


class SpaceFindings(Findings):
    def __init__(self, outline: Outline):
        super().__init__(outline)
        factors, ranges = outline.manifest.factors, outline.manifest.ranges
        levels = sum(averages.TABLE_LEVELS if x in ranges else len(factors[x]) for x in factors)
        self._z = comparisons.critical(levels * len(outline.methods) * len(outline.featured))
        has_others = len(self._names.varying_factors) > 1
        self._basis = "Averaged over the other factors" if has_others else "Along its curve"
        self._leads: dict[Quantity, str] = {}

    def extent(self, quantity: Quantity) -> str:
        if (rows := self._averages(self._outline.frame(quantity))).empty:
            return super().extent(quantity)
        low, high = (rows.iloc[k] for k in (rows.value.argmin(), rows.value.argmax()))
        subject = f"{self._basis}, the {self._names.quantity(quantity)}"
        return f"{subject} runs from {self._average(low)} to {self._average(high)}."

    def off_target(self) -> list[Quantity]:
        return [x for x, rows in self._misses.items() if len(rows) or self.departures[x]]

    def departure(self, quantity: Quantity) -> str:
        """Where the averages miss the target, and how many single scenarios do."""
        target, name = self._target(quantity), self._names.quantity(quantity)
        misses, singles = self._misses[quantity], self.departures[quantity]
        surely = np.maximum(misses.lower - target, target - misses.upper)  # the least it misses by
        worst = misses.iloc[np.argsort(-surely)].drop_duplicates("method")
        clauses = [
            f"{self._outline.method(row.method)} (as with {self._average(row, False)})"
            for row in worst.head(MOST_METHODS).itertuples()
        ]
        clauses += [f"{len(worst) - MOST_METHODS} more"] if len(worst) > MOST_METHODS else []
        if clauses:
            verdict = f"clearly misses its target of {plain(target)} for {joined(clauses)}"
        else:
            verdict = f"does not clearly miss its target of {plain(target)}"
        parts, missing = [f"{self._basis}, the {name} {verdict}."], set(worst.method)
        farthest: dict[str, Any] = {}
        for row in sorted(singles, key=lambda row: -abs(row.value - target)):
            farthest.setdefault(row.method, row)
        if farthest:
            values = [self._value(row) for row in [*farthest.values()][:MOST_WINNERS]]
            parts.append(f"In single scenarios it reaches {joined(values)}.")
        missing |= {row.method for row in singles}
        others = [x for x in self.rows(quantity).method.unique() if x not in missing]
        if missing and 0 < len(others) <= MOST_METHODS:
            named = joined([*map(self._outline.method, others)], "or")
            parts.append(f"There is no clear sign of that for {named}.")
        return sentences(*parts)

    def wins(self, quantity: Quantity) -> str:
        """The best method on average, and where another is clearly better."""
        better, rows = self._names.better(quantity), self.rows(quantity)
        if not isinstance(better, str) or rows.method.nunique() < 2 or rows.value.nunique() == 1:
            return ""
        if quantity not in self._leads:
            self._leads[quantity] = ""
            with suppress(Missing):  # no scenario has two methods
                self._leads[quantity] = self._describe_lead(quantity, better)
        return self._leads[quantity]

    def _describe_lead(self, quantity: Quantity, better: Better) -> str:
        rows, method = self.rows(quantity), self._outline.method
        centred = rows.value - rows.groupby("scenario").value.transform("mean")
        best = str(comparisons.loss(centred.groupby(rows.method).mean(), better).idxmin())
        gaps = frames.select(self._names, [quantity], versus=best)
        title, side = self.superlative(quantity, better), 1 if better == "lower" else -1
        alongs = (Along(gaps, own) for _, own in gaps.rows.groupby("method"))
        means = [own.overall(self._z) for own in alongs if len(own.rows)]
        if all(min(side * x.lower, side * x.upper) > 0 for x in means):
            parts = [f"On average over all scenarios, {method(best)} has {title}."]
            if flaws := [self._names.quantity(x) for x in self._missed_by(best, quantity[0])]:
                parts.append(f"However, it is off target in its {joined(flaws)}.")
        else:
            parts = [f"On average over all scenarios, no method clearly has {title}."]
        along = self._averages(gaps)
        ahead = along[(side * along.lower < 0) & (side * along.upper < 0)]
        ahead = ahead.iloc[(side * ahead.value).argsort()].drop_duplicates("method")
        for row in ahead.head(MOST_WINNERS).to_dict("records"):
            parts.append(
                f"{method(row['method'])} does clearly better than {method(best)} at "
                f"{self._names.settings({row['factor']: row['level']})}, by "
                f"{with_mcse(abs(row['value']), row['mcse'])}."
            )
        return sentences(*parts)

    def _missed_by(self, method: str, outcome: str) -> Iterator[Quantity]:
        for quantity, rows in self._misses.items():
            missing = {*rows.method, *(row.method for row in self.departures[quantity])}
            if quantity[0] == outcome and method in missing:
                yield quantity

    @cached_property
    def _misses(self) -> dict[Quantity, pd.DataFrame]:
        """For each quantity with a target, the averages that clearly miss it."""
        misses = {}
        for quantity in self.departures:
            rows, target = self._averages(self._outline.frame(quantity)), self._target(quantity)
            slack = ROUNDING * (1 + abs(target))
            misses[quantity] = rows[(rows.lower > target + slack) | (rows.upper < target - slack)]
        return misses

    def _averages(self, frame: Frame) -> pd.DataFrame:
        try:
            return AveragedFrame(frame, z=self._z).rows
        except Missing:
            return frame.rows[:0]

    def _average(self, row: Any, names_method: bool = True) -> str:
        value = (
            f"{with_mcse(row.value, row.mcse)} at {self._names.settings({row.factor: row.level})}"
        )
        if names_method and len(self._outline.methods) > 1:
            return f"{value} for {self._outline.method(row.method)}"
        return value
