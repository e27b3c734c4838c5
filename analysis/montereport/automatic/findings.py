"""What a study found, in sentences: missed targets, winners and failures.

Every sentence is computed from the tables, so a rerun cannot make it false. All are words, as
`wording` defines them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from montereport.automatic.outline import Outline
from montereport.io.manifest import Better
from montereport.present import remarks
from montereport.present.naming import Quantity
from montereport.present.wording import count, joined, sentences
from montereport.stats import comparisons
from montereport.stats.estimates import ROUNDING
from montereport.stats.rounding import plain, with_mcse
from montereport.stats.variation import crossed_factors

MOST_WINNERS = 3  # that are named for one quantity
MOST_METHODS = 6  # in a sentence about a target
MOST_FAILING = 4  # methods in a sentence about failures


class Win(NamedTuple):
    """The rows of the clearly best method in one scenario, and of the next best."""

    best: Any
    second: Any


class Findings:
    """The range of each quantity, where it misses its target, and which method does best."""

    def __init__(self, outline: Outline):
        self._outline, self._names = outline, outline.names
        self._winners: dict[tuple[Quantity, Better], str] = {}  # they are slow to find

    def about(self, quantity: Quantity) -> str:
        """What a reader should notice in the figure of one quantity."""
        first = self.departure(quantity) if quantity in self.departures else self.extent(quantity)
        can_rank = self._names.target(quantity) is None or self.departures.get(quantity)
        return sentences(first, self.wins(quantity) if can_rank else "", self._theory(quantity))

    def extent(self, quantity: Quantity) -> str:
        """The least and the greatest value."""
        rows, subject = self.rows(quantity), f"The {self._names.quantity(quantity)}"
        low, high = (rows.iloc[k] for k in (rows.value.argmin(), rows.value.argmax()))
        if len(rows) == 1:
            return f"{subject} is {self._value(low)}."
        if low.value == high.value:
            return f"{subject} is {plain(low.value)} throughout."
        return f"{subject} runs from {self._value(low)} to {self._value(high)}."

    @cached_property
    def departures(self) -> dict[Quantity, list[Any]]:
        """For each quantity with a target, the rows that clearly miss it, the clearest first."""
        outline = self._outline
        rows_of = {
            quantity: self.rows(quantity).dropna(subset="mcse")
            for quantity in outline.featured
            if self._names.target(quantity) is not None
        }
        z = comparisons.critical(sum(map(len, rows_of.values())))
        judge, departures = comparisons.Judge(outline.results, z), {}
        for quantity, rows in rows_of.items():
            if len(rows):
                target = self._target(quantity)
                misses = [row for row in rows.itertuples() if judge.departs(row, target)]
                departures[quantity] = sorted(misses, key=lambda row: -_clearness(row, target))
        return departures

    def off_target(self) -> list[Quantity]:
        """The quantities that clearly miss their target somewhere, the clearest first."""
        missed = [quantity for quantity, misses in self.departures.items() if misses]
        return sorted(missed, key=lambda x: -_clearness(self.departures[x][0], self._target(x)))

    def departure(self, quantity: Quantity) -> str:
        """Which methods miss the target, where, and by how much at worst."""
        rows, target, names = self.rows(quantity), self._target(quantity), self._names
        subject, misses = f"The {names.quantity(quantity)}", self.departures[quantity]
        if not misses:
            farthest = rows.iloc[(rows.value - target).abs().argmax()]
            size = "It is" if len(rows) == 1 else "The value farthest from the target is"
            return (
                f"{subject} does not clearly differ from its target of {plain(target)}. "
                f"{size} {self._value(farthest)}."
            )
        by_method = defaultdict(list)
        for row in misses:
            by_method[row.method].append(row)
        clauses = []
        for method, its_misses in by_method.items():
            sides = {"above" if row.value > target else "below" for row in its_misses}
            side = sides.pop() if len(sides) == 1 else "above or below"
            scenarios = {row.scenario for row in its_misses}
            where = self.where(scenarios, set(rows.scenario[rows.method == method]), quantity)
            clauses.append(
                sentences(f"{side} {plain(target)} for", self._outline.method(method), where)
            )
        if len(clauses) > MOST_METHODS:
            rest = len(clauses) - MOST_METHODS + 1
            clauses[MOST_METHODS - 1 :] = [f"off target for {rest} other methods"]
        if len(clauses) > 1:
            clauses[-1] = f"and {clauses[-1]}"
        separator = "; " if len(clauses) > 2 else ", "  # a clause may hold commas of its own
        parts = [f"{subject} is clearly {separator.join(clauses)}."]
        worst = max(misses, key=lambda row: abs(row.value - target))
        if len(misses) == 1:
            parts.append(f"That value is {with_mcse(worst.value, worst.mcse)}.")
        else:
            parts.append(f"The worst value is {self._value(worst)}.")
        others = set(rows.method) - by_method.keys()
        if 0 < len(others) <= MOST_METHODS:
            named = [
                self._outline.method(method) for method in self._outline.methods if method in others
            ]
            parts.append(f"It never clearly misses the target for {joined(named, 'or')}.")
        return sentences(*parts)

    def wins(self, quantity: Quantity) -> str:
        """Which methods do clearly best, where, and by how much.

        If it is not known which way is better, a main quantity gets its lowest and its highest.
        """
        rows, better = self.rows(quantity), self._names.better(quantity)
        if not rows.scenario.duplicated().any() or rows.value.nunique() == 1:
            return ""
        directions: list[Better] = [better]
        if better is None:
            directions = ["lower", "higher"] if quantity in self._outline.main else []
        for direction in directions:
            if (quantity, direction) not in self._winners:
                self._winners[quantity, direction] = self._describe_winners(quantity, direction)
        return sentences(*(self._winners[quantity, direction] for direction in directions))

    def compared(self, quantity: Quantity) -> dict[int, list[Any]]:
        """The rows of each scenario in which several methods have a value."""
        by_scenario = defaultdict(list)
        for row in self.rows(quantity).itertuples():
            by_scenario[row.scenario].append(row)
        return {scenario: rows for scenario, rows in by_scenario.items() if len(rows) > 1}

    def superlative(self, quantity: Quantity, better: Better) -> str:
        """What the best method has, such as `the lowest MSE`."""
        name = self._names.quantity(quantity)
        if quantity[1] == "mean":
            name = name.replace("mean of ", "mean ", 1)
        if isinstance(better, str):
            return f"the {'lowest' if better == 'lower' else 'highest'} {name}"
        return f"the {name} closest to {plain(better or 0)}"

    def _describe_winners(self, quantity: Quantity, better: Better) -> str:
        compared = self.compared(quantity)
        wins: dict[str, list[Win]] = defaultdict(list)
        judge = self._outline.judge
        for rows in compared.values():
            leaders = judge.leaders(rows, better)
            best = next(leaders)
            if next(leaders, None) is None:
                wins[best.method].append(Win(*judge.ranked(rows, better)[:2]))
        have_failures = any(judge.failed_share(row) for rows in compared.values() for row in rows)
        basis = remarks.ON_SHARED_DATA if have_failures and self._outline.manifest.is_paired else ""
        title = self.superlative(quantity, better)
        if not wins:
            anywhere = " in any scenario" if len(compared) > 1 else ""
            return sentences(f"No method clearly has {title}{anywhere}.", basis)
        parts = []
        for method in sorted(wins, key=lambda method: -len(wins[method]))[:MOST_WINNERS]:
            where = self.where({win.best.scenario for win in wins[method]}, compared, quantity)
            parts.append(sentences(f"{self._outline.method(method)} has {title}", where))
            parts[-1] += "."
            parts.append(self._lead(wins[method], better))
            parts.append(self.caveats(quantity, [win.best for win in wins[method]]))
        if (unnamed := len(wins) - MOST_WINNERS) > 0:
            subject = "One other method leads" if unnamed == 1 else f"{unnamed} other methods lead"
            parts.append(f"{subject} in at least one scenario.")
        if ties := len(compared) - sum(map(len, wins.values())):
            rest = "scenario" if ties == 1 else count(ties, "scenario")
            parts.append(f"In the other {rest}, no method is clearly ahead.")
        return sentences(*parts, basis)

    def _lead(self, wins: list[Win], better: Better) -> str:
        """A winner's largest lead over the next best method."""

        judge = self._outline.judge

        def compared(win: Win) -> tuple[Any, ...]:
            return judge.sides(*win) if any(map(judge.failed_share, win)) else win

        def margin(win: Win) -> float:
            best, second = (comparisons.loss(side.value, better) for side in compared(win))
            return second - best

        best, second = win = max(wins, key=margin)
        ours, theirs = compared(win)
        other, subject = self._outline.method(second.method), "Its value"
        if len(wins) > 1:
            scenario = self._names.scenario(best.scenario)
            subject = f"Its lead is largest at {scenario}, where its value"
        if not isinstance(better, str):
            ours, theirs = (with_mcse(side.value, side.mcse) for side in (ours, theirs))
            return f"{subject} is {ours}, against {theirs} for the next method, {other}."
        gap = abs(judge.gap(second, best))
        size = f"{gap}"
        is_share = self._names.is_share((best.outcome, best.measure))
        is_their_gap = np.isclose(gap.value, abs(ours.value - theirs.value), rtol=1e-6, atol=0)
        if ours.value * theirs.value > 0 and is_their_gap and not is_share:
            size += f" ({plain(100 * gap.value / abs(theirs.value), 2)}%)"
        side = "below" if better == "lower" else "above"
        return f"{subject} is {size} {side} that of the next method, {other}."

    def caveats(self, quantity: Quantity, wins: list[Any]) -> str:
        """A method may win by being biased, by covering too seldom or by rejecting too often."""
        method, won = wins[0].method, {row.scenario for row in wins}
        caveats = []
        for (outcome, measure), misses in self.departures.items():
            if outcome != quantity[0] or measure == quantity[1]:
                continue
            target = self._target((outcome, measure))
            misses = [row for row in misses if row.method == method]
            if measure == "type_i_error":
                if quantity[1] == "power" and any(row.value > target for row in misses):
                    caveats.append("rejects too often in some scenarios where the null holds")
            elif measure in ("bias", "coverage"):
                flawed = {row.scenario for row in misses if measure == "bias" or row.value < target}
                if affected := len(won & flawed):
                    flaw = "is biased" if measure == "bias" else "has too low a coverage"
                    some = f"in {affected:,} of those scenarios"
                    caveats.append(f"{flaw} {'there' if affected == len(won) else some}")
        return f"However, {self._outline.method(method)} {joined(caveats)}." if caveats else ""

    def where(
        self, chosen: set[int], among: Collection[int], quantity: Quantity, is_brief: bool = False
    ) -> str:
        """Name one scenario, or count several, with the levels of a factor that pick just those.

        `among` are the scenarios that have the quantity.
        """
        scenarios = self._outline.manifest.scenarios
        if len(scenarios) == 1:
            return ""
        if len(chosen) == 1:
            return f"at {self._names.scenario(min(chosen))}"
        kind = "" if len(among) == len(scenarios) else f" {self._kind_of(among, quantity)}"
        if chosen == set(among):
            if is_brief:
                return f"in every scenario{kind}"
            return f"in {'both' if len(among) == 2 else f'all {len(among):,}'} scenarios{kind}"
        share = f"in {len(chosen):,} of the {len(among):,} scenarios{kind}"
        design = pd.DataFrame([scenarios[k].levels for k in among])
        for name in crossed_factors(design):  # the levels of another might be a coincidence
            levels = self._outline.manifest.factors[name]
            used = {scenarios[k].levels[name] for k in chosen}
            if len(used) <= 4 and chosen == {k for k in among if scenarios[k].levels[name] in used}:
                texts = [self._names.level(level) for level in levels if level in used]
                setting = f"{self._names.of(name)} = {joined(texts, 'or')}"
                return f"when {setting}" if is_brief else f"{share} (those with {setting})"
        return share

    def _kind_of(self, among: Collection[int], quantity: Quantity) -> str:
        """What sets apart the scenarios that have a quantity, if not all do."""
        rows, measure = self._outline.quantities[quantity], quantity[1]
        if set(among) == set(rows.scenario):
            if measure.startswith("type_i_error"):
                return "where the null hypothesis holds"
            if self._names.is_of_test(measure) and "power" in measure:
                return "where the null hypothesis is false"
        return "where this can be judged"

    def _value(self, row: Any) -> str:
        """A value with its MCSE, its method and its scenario."""
        method = f"for {self._outline.method(row.method)}" if len(self._outline.methods) > 1 else ""
        scenario = self._names.scenario(row.scenario)
        where = sentences(method, scenario and f"at {scenario}")
        return with_mcse(row.value, row.mcse) + (f" ({where})" if where else "")

    def _theory(self, quantity: Quantity) -> str:
        rows = self.rows(quantity).dropna(subset=["theory", "mcse"])
        if rows.empty:
            return ""
        slack = ROUNDING * (1 + rows.theory.abs())
        inside = int(rows.theory.between(rows.lower - slack, rows.upper + slack).sum())
        if len(rows) == 1:
            verb = "lies" if inside else "does not lie"
            return f"The one value that theory predicts {verb} within its 95% Monte Carlo interval."
        return (
            f"The 95% Monte Carlo intervals contain {'all' if inside == len(rows) else inside} of "
            f"the {len(rows):,} values that theory predicts."
        )

    def rows(self, quantity: Quantity) -> pd.DataFrame:
        return self._outline.quantities[quantity].dropna(subset="value")

    def _target(self, quantity: Quantity) -> float:
        """That of a quantity which is known to have one."""
        return self._names.target(quantity) or 0.0


def _clearness(row: Any, target: float) -> float:
    """The distance from the target, in lengths of the interval's nearer arm."""
    arm = row.value - row.lower if row.value > target else row.upper - row.value
    return abs(row.value - target) / arm if arm > 0 else float("inf")


def describe_failures(outline: Outline) -> Iterator[str]:
    """The failures that could change a conclusion, and then a count of the others."""
    results = outline.results
    if exclusions := remarks.on_exclusions(results, outline.method):
        yield exclusions
    minor = []
    for what_happened, rows in _failures_by_kind(outline).items():
        rows = rows[rows.n_reps > 0.5]
        reps = np.array([outline.manifest.scenarios[k].reps for k in rows.scenario], int)
        rows = rows.assign(reps=reps, share=rows.n_reps / reps)
        # Had they lain two standard deviations out, they would move a mean by more than its MCSE.
        if len(serious := rows[rows.n_reps > np.sqrt(reps) / 2]):
            yield f"Many replicates {what_happened}: {_worst_failures(outline, serious)}."
        elif len(rows):
            minor.append(f"Some replicates {what_happened}: {round(rows.n_reps.sum()):,} in all.")
    advice = 'To see the results without them, use results.exclude("wild").'
    if wild := remarks.on_wild_values(results, outline.method, advice):
        yield wild
    if minor and wild:  # those may be the wild ones, and then even a few matter
        yield sentences(*minor)
    elif minor:
        total = sum(cell.reps for cell in results.cells())
        yield sentences(
            *minor,
            f"Out of {total:,} replicates over all methods and scenarios, that is too few to move "
            "a mean by as much as its MCSE, unless their values are extreme.",
        )


def _failures_by_kind(outline: Outline) -> dict[str, pd.DataFrame]:
    """By what happened to some replicates, a row for each cell with their number in `n_reps`."""
    summary, failures = outline.summary, outline.failures
    converged = summary[(summary.outcome == "converged") & (summary.measure == "mean")]
    unconverged = converged.assign(n_reps=(1 - converged.value) * converged.n_reps)
    kinds = {"did not converge, and are kept": unconverged}
    if outline.manifest.exclusions:  # the sentence about those says what became of the replicates
        kinds["raised an error"] = failures[failures.status == "error"]
        kinds["gave a warning"] = failures[failures.status == "warning"]
    else:
        main = outline.whole_of(outline.manifest.main[0])
        rates = summary[(summary.measure == "failure_rate") & (summary.outcome == main)]
        kinds["have no value, and are left out"] = rates.assign(n_reps=rates.value * rates.n_reps)
        kinds["gave a warning, and are kept"] = failures[failures.status == "warning"]
    return kinds


def _worst_failures(outline: Outline, rows: pd.DataFrame) -> str:
    """For each method, the scenario in which the largest share of replicates failed."""
    worst = rows.sort_values("share", ascending=False, kind="stable").drop_duplicates("method")
    clauses = []
    for row in worst.head(MOST_FAILING).to_dict("records"):
        clause = f"{round(row['n_reps']):,} of {row['reps']:,}"
        if (rows.method == row["method"]).sum() > 1:
            clause = f"up to {clause}"
        clause += f" for {outline.method(row['method'])}"
        if scenario := outline.names.scenario(row["scenario"]):
            clause += f" ({scenario})"
        clauses.append(clause)
    if len(worst) > MOST_FAILING:
        clauses.append("and some for other methods")
    return ", ".join(clauses)
