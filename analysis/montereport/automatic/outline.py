"""Decide what a report covers: which outcomes, measures and comparisons, and in what order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from montereport.present import averages
from montereport.present.frames import Frame, subtracted, with_null_points, worth_showing
from montereport.present.naming import Names, Quantity
from montereport.present.wording import set_apart
from montereport.results import Results
from montereport.stats import comparisons

MOST_MAIN = 3  # of the main quantities come before all others
MOST_DECLARED = 8  # of the study's own measures are featured
FEW_PARTS = 8  # a vector or a text with no more parts than this has figures of its parts
MOST_ALL_PAIRS = 4  # with more methods than this, each is compared with one other only
_ALSO_COMPARED = ("coverage", "type_i_error", "power", "share")


@dataclass(frozen=True)
class Comparison:
    """Paired differences between the methods, or from the baseline scenario.

    `rows` has the differences in several measures, for the tables. `plotted` has those in the one
    `quantity`, and `versus` says what they subtract, as `frames.subtracted` words it.
    """

    is_baseline: bool
    quantity: Quantity
    versus: str
    rows: pd.DataFrame
    plotted: pd.DataFrame


class Outline:
    """What the report of some results covers. Its tables are as `Results.numbered` gives them."""

    def __init__(self, results: Results):
        self.results, self.manifest, self.methods = results, results.record, results.methods
        self.measures, self.names = results.measures, Names(results)
        summary = with_null_points(results, results.with_scenario_index(worth_showing(results)))
        self.summary = summary[~summary.is_null]  # null points belong to `curve` alone
        contrasts = results.with_scenario_index(worth_showing(results, results.contrasts))
        baselines = [
            self.manifest.baseline if x else None for x in contrasts.versus_scenario.notna()
        ]
        self.contrasts = contrasts.assign(baseline=baselines)
        self.is_space = averages.is_space(self.names)
        self.failures = results.with_scenario_index(results.failures)

    @cached_property
    def quantities(self) -> dict[Quantity, pd.DataFrame]:
        """The rows of each quantity that has a value somewhere, the main outcome's first."""
        groups: Any = self.summary.groupby(["outcome", "measure"], sort=False)
        rows_of = {quantity: rows for quantity, rows in groups if rows.value.notna().any()}
        outcomes = sorted(dict.fromkeys(outcome for outcome, _ in rows_of), key=self._importance)
        position = {outcome: k for k, outcome in enumerate(outcomes)}

        def is_informative(outcome: str, measure: str) -> bool:
            if measure == "variance":  # not if it is always 0, or is that of an SE or a p-value
                is_companion = position[outcome] > 0 and self.names.structure(outcome).accompanies
                return not is_companion and rows_of[outcome, measure].value.any()
            return measure != "relative_precision" or len(self.methods) > 1

        order = sorted(rows_of, key=lambda key: (position[key[0]], self.rank(key[1])))
        return {quantity: rows_of[quantity] for quantity in order if is_informative(*quantity)}

    @cached_property
    def outcomes(self) -> list[str]:
        """Those of interest in themselves, unlike a standard error or one element of a vector."""
        names = list(dict.fromkeys(outcome for outcome, _ in self.quantities))
        others = map(self.names.structure, names[1:])
        return names[:1] + [x.name for x in others if not (x.whole or x.accompanies)]

    @cached_property
    def few_parts(self) -> list[str]:
        """The elements of each short vector, and the categories of each text that has few."""
        parts: dict[str, list[str]] = {}
        for name in dict.fromkeys(outcome for outcome, _ in self.quantities):
            outcome = self.names.structure(name)
            if outcome.whole and not outcome.accompanies:
                parts.setdefault(outcome.whole, []).append(name)
        return [name for names in parts.values() if len(names) <= FEW_PARTS for name in names]

    @cached_property
    def main(self) -> list[Quantity]:
        """The study's main quantity, and the same measure of the other parts of a short vector.

        If the main measure is power, the type I error comes before it.
        """
        outcome, measure = self.manifest.main
        parts = [name for name in self.few_parts if self.whole_of(name) == self.whole_of(outcome)]
        wanted = [(name, measure) for name in (outcome, *parts)]
        wanted = [*map(self.names.under_null, wanted), *wanted]
        return [quantity for quantity in dict.fromkeys(wanted) if quantity in self.quantities]

    @cached_property
    def featured(self) -> list[Quantity]:
        """What deserves a figure, in order of importance. It is empty if everything failed."""
        wanted = self.main[:MOST_MAIN]
        main_outcome, main_measure = self.manifest.main
        if main_measure.startswith("power"):
            wanted.append((main_outcome, f"size_adjusted_{main_measure}"))
        wanted += [key for key in self.quantities if self.is_declared(key)][:MOST_DECLARED]
        for outcome in self.outcomes + self.few_parts:
            basic = ("bias", "squared_bias", "mean", "share", "variance")
            measures = [name for name in basic if (outcome, name) in self.quantities][:1]
            measures.append("coverage")
            if outcome in (self.outcomes[0], "estimate"):
                measures += ["mse", "empirical_se", "relative_se_error", "type_i_error", "power"]
            if self.names.structure(outcome).kind == "vector":
                measures += ["variance", "mse"]
            wanted += [(outcome, measure) for measure in (*measures, "type_i_error")]
        present = [key for key in dict.fromkeys(wanted) if key in self.quantities]
        return present[:1] + [key for key in present[1:] if self.quantities[key].value.any()]

    @cached_property
    def measures_shown(self) -> list[str]:
        return sorted({measure for _, measure in self.quantities}, key=self.rank)

    @cached_property
    def judge(self) -> comparisons.Judge:
        """It has one critical value for every comparison of methods that the report makes."""
        pairs = sum(comparisons.pairs_in(self.quantities[key]) for key in self.featured)
        return comparisons.Judge(self.results, comparisons.critical(2 * pairs))

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The differences between methods, and those from the baseline, unless all are 0."""
        main, declared = self.manifest.main, list(self.manifest.measures)
        preferred = ["mse", "mean"]  # for the figure
        if main[1] != "bias":  # a difference in bias is one in the mean
            preferred = [main[1], self.names.under_null(main)[1], *preferred]
        rows = self.contrasts.dropna(subset="value")
        rows = rows[rows.measure.isin([*preferred, *_ALSO_COMPARED, *declared])]
        groups = [rows.outcome, rows.measure, rows.versus_scenario.notna()]
        rows = rows[(rows.value != 0).groupby(groups).transform("any").astype(bool)]
        candidates = (
            self._comparison(group, bool(is_baseline), preferred)
            for is_baseline, group in rows.groupby(rows.versus_scenario.notna())
        )
        return [comparison for comparison in candidates if comparison]

    def _comparison(
        self, rows: pd.DataFrame, is_baseline: bool, preferred: list[str]
    ) -> Comparison | None:
        """That of the most important outcome which the rows have."""
        compared = set(rows.outcome)
        outcome = next((x for x in self.outcomes + self.few_parts if x in compared), None)
        if outcome is None:
            return None
        measures = list(rows.measure[rows.outcome == outcome])
        measure = next((name for name in preferred if name in measures), measures[0])
        of_whole_cell = [x for x in self.manifest.measures if not self.measures[x].of_each_outcome]
        rows = rows[(rows.outcome == outcome) | rows.measure.isin(of_whole_cell)]
        plotted = rows[rows.measure == measure]
        if is_baseline:
            versus = subtracted(self.names, self.manifest.baseline or {})
        else:
            method = str(plotted.versus_method.value_counts(sort=False).idxmax())
            plotted = plotted[plotted.versus_method == method]
            versus = subtracted(self.names, method)
            if len(self.methods) > MOST_ALL_PAIRS:
                rows = rows[rows.versus_method == method]
        return Comparison(is_baseline, (outcome, measure), versus, rows, plotted)

    def frame(self, *quantities: Quantity) -> Frame:
        return Frame(self.names, pd.concat([self.quantities[key] for key in quantities]))

    def curve(self, quantity: Quantity) -> Frame:
        """The frame to plot. A power curve starts where the null hypothesis holds."""
        summary, (outcome, measure) = self.results.summary, quantity
        rows = self.results.with_scenario_index(summary[summary.outcome == outcome])
        rows = with_null_points(self.results, rows)
        return Frame(self.names, rows[rows.measure == measure])

    def method(self, method: str) -> str:
        """A method's name, as it stands in a sentence."""
        return set_apart(self.names.method(method))

    def is_declared(self, quantity: Quantity) -> bool:
        """Whether the measure is one that the study defines itself."""
        return quantity[1] in self.manifest.measures

    def is_constant(self, quantity: Quantity) -> bool:
        """Whether it has the same value, and no Monte Carlo error, in every cell."""
        rows = self.quantities[quantity].dropna(subset="value")
        return rows.value.nunique() == 1 and not (rows.mcse > 0).any()

    def whole_of(self, outcome: str) -> str:
        """The vector or text of which the outcome is a part, or else the outcome itself."""
        return self.names.structure(outcome).whole or outcome

    def rank(self, measure: str) -> int:
        """The position of a measure in the summary's order."""
        return list(self.measures).index(measure)

    def _importance(self, name: str) -> tuple[bool, bool, bool]:
        """Sorts the main outcome first, and companions and then parts of a whole last."""
        outcome = self.names.structure(name)
        return name != self.manifest.main[0], bool(outcome.whole), bool(outcome.accompanies)
