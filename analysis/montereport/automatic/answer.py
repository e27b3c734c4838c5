"""The few plain sentences with which a report answers its aim.

They make no test of their own: whatever they call clear, `findings` and the outline's judge do too.
All are words, as `wording` defines them.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from montereport.automatic.findings import Findings
from montereport.automatic.outline import Outline
from montereport.io.manifest import Better
from montereport.present import remarks
from montereport.present.naming import Quantity
from montereport.present.wording import capital, joined, percent, sentences
from montereport.stats.estimates import Estimate
from montereport.stats.rounding import plain, with_mcse

MOST_QUANTITIES = 4
MOST_NAMED = 3  # methods that get a clause of their own


class Lead(NamedTuple):
    """In one scenario, the row of the best method and that of the one it is measured against."""

    best: Any
    rival: Any


class Answer:
    def __init__(self, outline: Outline, findings: Findings):
        self._outline, self._findings, self._names = outline, findings, outline.names
        self._method = outline.method
        families = {x: outline.manifest.variant(x).family for x in outline.methods}
        is_one_family = len(set(families.values())) == 1
        # Whether a penalty helps comes before which penalty is best, so a family wins as a whole.
        self._entrant = {x: x for x in families} if is_one_family else families

    def points(self) -> list[str]:
        """One or a few sentences for each thing that a reader should know."""
        quantities = list(dict.fromkeys(self._quantities()))[:MOST_QUANTITIES]
        if not quantities:
            return []
        parts = [self._from_baseline(), *map(self._about, quantities)]
        results, names = self._outline.results, self._outline.names
        parts.insert(0, remarks.on_ranks(results, self._method, names.outcome))
        return list(filter(None, [*parts, self._failures(quantities[0])]))

    def _quantities(self) -> Iterator[Quantity]:
        """The main ones, those that the study gives a direction or a formula, and the usual."""
        outline = self._outline
        yield from outline.main
        for quantity in outline.featured:
            outcome, measure = quantity
            has_direction = measure in ("mean", "share") and outcome in outline.manifest.better
            is_usual = outcome == outline.outcomes[0] and measure in ("bias", "coverage", "mse")
            is_of_tests = self._names.is_of_test(outline.manifest.main[1])
            if has_direction or outline.is_declared(quantity) or (is_usual and not is_of_tests):
                yield quantity

    def _about(self, quantity: Quantity) -> str:
        findings, is_main = self._findings, quantity in self._outline.main
        better = self._names.better(quantity)
        if self._outline.is_space:
            if quantity in findings.departures:
                return findings.departure(quantity)
            return findings.wins(quantity) or (findings.extent(quantity) if is_main else "")
        if quantity not in findings.departures:
            winners = self._winners(quantity, better) if isinstance(better, str) else ""
            if winners or not is_main:
                return winners
            return sentences(findings.extent(quantity), findings.wins(quantity))
        if quantity[1].startswith("type_i_error"):
            return self._level(quantity)
        target = {"bias": self._bias, "coverage": self._coverage}.get(quantity[1])
        missing = {row.method for row in findings.departures[quantity]}
        all_miss = len(missing) == findings.rows(quantity).method.nunique()
        closest = self._winners(quantity, better) if is_main and all_miss else ""
        return sentences((target or findings.departure)(quantity), closest)

    # Targets

    def _level(self, quantity: Quantity) -> str:
        level = self._names.target(quantity) or 0.0
        departures = self._findings.departures[quantity]
        misses = [row for row in departures if row.value > level]
        of_what, below = self._of_outcome(quantity, " about"), ""
        if low := [row for row in departures if row.value < level]:
            below = f"The rate is below the level for {self._worst(low, level, 'down to ', True)}."
        if not misses:
            count = self._findings.rows(quantity).method.nunique()
            subject = {1: "The test does not reject", 2: "Neither test rejects"}
            return sentences(
                f"{subject.get(count, 'No test rejects')} a true null hypothesis{of_what} clearly "
                f"more often than the {plain(100 * level)}% that its level allows.",
                self._extreme(quantity, [], "highest", "rate"),
                below,
            )
        rates = self._worst(misses, level, "up to ", is_share=True)
        return sentences(
            f"At a level of {plain(100 * level)}%, a true null hypothesis{of_what} is rejected too "
            f"often by {rates}.",
            self._others(quantity, misses),
            self._extreme(quantity, misses, "highest", "rate"),
            below,
        )

    def _bias(self, quantity: Quantity) -> str:
        misses, rows = self._findings.departures[quantity], self._findings.rows(quantity)
        count, of_what = rows.method.nunique(), self._of_outcome(quantity, " for")
        if not misses:
            subjects = {1: f"{self._method(rows.method.iloc[0])} is not", 2: "Neither method is"}
            return f"{subjects.get(count, 'No method is')} clearly biased{of_what}."
        if count == 1:
            where = self._where({row.scenario for row in misses}, set(rows.scenario), quantity)
            subject = sentences(f"{self._method(misses[0].method)} is biased{of_what}", where)
            return f"{subject}. {self._findings.extent(quantity)}"
        return sentences(
            f"There is a clear bias{of_what} in {self._worst(misses, 0, 'at worst ')}.",
            self._others(quantity, misses),
        )

    def _coverage(self, quantity: Quantity) -> str:
        level = self._names.target(quantity) or 0.0
        intervals = f"{plain(100 * level)}% intervals{self._of_outcome(quantity, ' for')}"
        misses = self._findings.departures[quantity]
        if not misses:
            return sentences(
                f"There is no clear sign that the {intervals} cover the truth too seldom.",
                self._extreme(quantity, [], "lowest", "coverage"),
            )
        low = [row for row in misses if row.value < level]
        clause = "too seldom for" if low else "more often than they need to for"
        rates = self._worst(low or misses, level, "down to " if low else "up to ", is_share=True)
        return sentences(
            f"The {intervals} cover the truth {clause} {rates}.",
            self._others(quantity, low) if low else "",
            self._extreme(quantity, low, "lowest", "coverage"),
        )

    def _worst(self, misses: list[Any], target: float, bound: str, is_share: bool = False) -> str:
        """The methods that miss a target, the worst first, each with its worst value."""
        by_method = defaultdict(list)
        for row in sorted(misses, key=lambda row: -abs(row.value - target)):
            by_method[row.method].append(row)
        clauses = []
        for method, (row, *others) in list(by_method.items())[:MOST_NAMED]:
            value = percent(row.value, row.mcse) if is_share else with_mcse(row.value, row.mcse)
            scenario = self._names.scenario(row.scenario)
            value = (bound if others else "") + value + (f", at {scenario}" if scenario else "")
            clauses.append(f"{self._method(method)} ({value})")
        if rest := list(by_method)[MOST_NAMED:]:
            clauses.append(self._methods(rest) if len(rest) == 1 else f"{len(rest)} other methods")
        return joined(clauses)

    def _others(self, quantity: Quantity, misses: list[Any]) -> str:
        """A sentence about the methods that have none of the misses."""
        missing = {row.method for row in misses}
        others = [x for x in self._findings.rows(quantity).method.unique() if x not in missing]
        if not others:
            return ""
        whom = self._methods(others) if len(others) <= MOST_NAMED else "the other methods"
        return f"There is no clear sign of that for {whom}."

    def _extreme(self, quantity: Quantity, misses: list[Any], end: str, noun: str) -> str:
        """The worst share among methods with none of the misses: a short run proves little."""
        rows = self._findings.rows(quantity).dropna(subset="value")
        rows = rows[~rows.method.isin([row.method for row in misses])]
        if rows.empty:
            return ""
        row: Any = (max if end == "highest" else min)(rows.itertuples(), key=lambda x: x.value)
        whose = f", for {self._method(row.method)}" if rows.method.nunique() > 1 else ""
        subject = "The" if not misses else "Their" if whose else "Its"
        return f"{subject} {end} {noun} is {percent(row.value, row.mcse)}{whose}."

    # Winners

    def _winners(self, quantity: Quantity, better: Better) -> str:
        compared = self._findings.compared(quantity)
        if all(len({row.value for row in rows}) == 1 for rows in compared.values()):
            return ""
        leads: dict[str, list[Lead]] = defaultdict(list)
        for rows in compared.values():
            if lead := self._lead(rows, better):
                leads[self._entrant[lead.best.method]].append(lead)
        title = self._findings.superlative(quantity, better)
        if not leads:
            return f"No method clearly has {title}."
        parts = []
        for entrant in sorted(leads, key=lambda entrant: -len(leads[entrant]))[:MOST_NAMED]:
            won = leads[entrant]
            where = self._where({lead.best.scenario for lead in won}, set(compared), quantity)
            name = self._method(entrant)
            if entrant not in self._outline.methods:
                parameters = self._outline.manifest.variant(won[0].best.method).levels
                name += f", at its best {joined([self._names.of(x) for x in parameters])},"
            parts.append(sentences(name, f"has {title}", where) + ".")
            if isinstance(better, str):
                parts.append(self._size(quantity, won, better, is_alone=len(leads) == 1))
            parts.append(self._findings.caveats(quantity, [lead.best for lead in won]))
        if len(leads) > MOST_NAMED:
            parts.append("Other methods lead in some scenarios.")
        elif tied := set(compared) - {x.best.scenario for won in leads.values() for x in won}:
            where = self._where(tied, set(compared), quantity)
            if 2 * len(tied) > len(compared):  # the rule comes before its exceptions
                parts.insert(0, f"No method clearly has {title} {where}.")
            else:
                parts.append(f"No method is clearly ahead {where}.")
        return sentences(*parts)

    def _lead(self, rows: list[Any], better: Better) -> Lead | None:
        """The rival is the study's reference at its best or, if that wins, the next best."""
        judge = self._outline.judge
        leaders = judge.leaders(rows, better)
        best = next(leaders)

        def is_rival(row: Any) -> bool:
            return self._entrant[row.method] != self._entrant[best.method]

        if any(map(is_rival, leaders)) or not any(map(is_rival, rows)):
            return None
        rivals = list(filter(is_rival, judge.ranked(rows, better)))
        reference = self._entrant.get(self._outline.manifest.reference_method or "")
        usual = (row for row in rivals if self._entrant[row.method] == reference)
        return Lead(best, next(usual, rivals[0]))

    def _size(self, quantity: Quantity, leads: list[Lead], better: str, is_alone: bool) -> str:
        """The largest lead. A winner that `is_alone` also gets its smallest over that rival."""
        sides = [self._outline.judge.sides(*lead) for lead in leads]
        is_share = self._names.is_share(quantity)
        is_relative = not is_share and all(side.value > 0 for pair in sides for side in pair)
        gaps = [abs(ours / theirs - 1 if is_relative else ours - theirs) for ours, theirs in sides]
        ranked = sorted(zip(gaps, leads, strict=True), key=lambda pair: -pair[0].value)

        def amount(gap: Estimate) -> str:
            if is_share:
                return f"{100 * gap!r} percentage points"
            return percent(gap.value, gap.mcse) if is_relative else repr(gap)

        def place(lead: Lead) -> str:
            scenario = self._names.scenario(lead.best.scenario) if len(leads) > 1 else ""
            levels = self._outline.manifest.variant(lead.best.method).levels
            is_tuned = self._entrant[lead.best.method] != lead.best.method
            tuning = f"with {self._names.settings(levels)}" if is_tuned else ""
            return sentences(scenario and f"at {scenario}", tuning)

        (most, first), (least, last) = ranked[0], ranked[-1]
        words = f"{amount(most)} {better} than that of {self._method(first.rival.method)}"
        ours, _ = self._outline.judge.sides(*first)  # on the data sets that the gap is from
        words = f"{(percent if is_share else with_mcse)(ours.value, ours.mcse)}, which is {words}"
        subject = f"{capital(place(first))}, its value is" if place(first) else "Its value is"
        if is_alone and first is not last and first.rival.method == last.rival.method:
            words += f". The gap is smallest {place(last)}, where it is {amount(least)}"
        return f"{subject} {words}."

    # The baseline, and failures

    def _from_baseline(self) -> str:
        """How far each method moves from the baseline scenario, at most."""
        outline = self._outline
        comparison = next((x for x in outline.comparisons if x.is_baseline), None)
        if comparison is None or len(outline.methods) > 2 * MOST_NAMED:
            return ""
        clauses = []
        for method in outline.methods:
            rows = comparison.plotted[comparison.plotted.method == method]
            clear = [row for row in rows.itertuples() if outline.judge.sign_of_contrast(row)]
            if clear:
                row: Any = max(clear, key=lambda row: abs(row.value))
                change = "rises" if row.value > 0 else "falls"
                size = f"{'up to ' if len(rows) > 1 else ''}{with_mcse(abs(row.value), row.mcse)}"
                clauses.append(f"{change} by {size} for {self._method(method)}")
            elif len(rows):
                clauses.append(f"does not clearly change for {self._method(method)}")
        name = self._names.quantity(comparison.quantity)
        return f"Compared with its value {comparison.versus}, the {name} {joined(clauses)}."

    def _failures(self, quantity: Quantity) -> str:
        """Those that could move a mean by more than its MCSE."""
        outline, worst = self._outline, dict[str, float]()
        for row in outline.quantities[quantity].itertuples():
            share: float = outline.judge.failed_share(row)
            if share > 0.5 / outline.manifest.scenarios[row.scenario].reps ** 0.5:
                worst[str(row.method)] = max(share, worst.get(str(row.method), 0))
        if not worst:
            return ""
        whose = self._methods(list(worst)) if len(worst) <= MOST_NAMED else "Several methods"
        bound = "up to " if len(worst) > 1 or len(outline.manifest.scenarios) > 1 else ""
        return (
            f"{whose} failed or {'was' if len(worst) == 1 else 'were'} excluded on "
            f"{bound}{plain(100 * max(worst.values()), 2)}% of the data sets, which these findings "
            "leave out."
        )

    def _where(self, chosen: set[int], among: set[int], quantity: Quantity) -> str:
        return self._findings.where(chosen, among, quantity, is_brief=True)

    def _of_outcome(self, quantity: Quantity, preposition: str) -> str:
        """The outcome's name, unless it goes without saying."""
        is_obvious = self._names.quantity(quantity) == self._names.measure(quantity[1])
        return "" if is_obvious else f"{preposition} {self._names.outcome(quantity[0])}"

    def _methods(self, methods: Any) -> str:
        return joined([self._method(method) for method in methods])
