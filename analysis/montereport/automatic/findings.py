"""Sentences that are computed from the tables, so that a rerun cannot make them false.

They are words, as `wording` defines them.
"""

from collections import defaultdict
from functools import cached_property
from typing import Any

import pandas as pd

from montereport.automatic.outline import Outline
from montereport.io.manifest import Better
from montereport.present.naming import Quantity
from montereport.present.wording import count, listed, sentences
from montereport.stats import comparisons
from montereport.stats.estimates import ROUNDING
from montereport.stats.rounding import plain, with_mcse

MOST_NAMED = 3  # winners, and sentences of a kind
MOST_LISTED = 6  # methods in a sentence
_FLAWS = {
    "bias": "is biased",
    "coverage": "covers too seldom",
    "type_i_error": "rejects too often in some null scenarios",
}


class Findings:
    def __init__(self, outline: Outline):
        self._outline, self._names = outline, outline.names
        self._wins: dict[tuple[Quantity, Better], str] = {}

    def about(self, quantity: Quantity) -> str:
        """What a reader should notice in one quantity."""
        target = self._names.target(quantity)
        first = (
            self.extent(quantity) if quantity not in self.departures else self.departure(quantity)
        )
        leader = self.wins(quantity) if target is None or self.departures.get(quantity) else ""
        return sentences(first, leader, self._theory(quantity))

    def extent(self, quantity: Quantity) -> str:
        rows, subject = self._rows(quantity), f"The {self._names.quantity(quantity)}"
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
        targets = {each: self._names.target(each) for each in outline.featured}
        rows = {
            each: self._rows(each).dropna(subset="mcse")
            for each in targets
            if targets[each] is not None
        }
        judge = comparisons.Judge(
            outline.results, comparisons.critical(sum(map(len, rows.values())))
        )
        found = {}
        for quantity, some in ((quantity, some) for quantity, some in rows.items() if len(some)):
            target: Any = targets[quantity]
            missing = [row for row in some.itertuples() if judge.departs(row, target)]
            found[quantity] = sorted(missing, key=lambda row: -_clearness(row, target))
        return found

    def by_clearness(self) -> list[Quantity]:
        def clearness(quantity: Quantity) -> float:
            return _clearness(self.departures[quantity][0], self._names.target(quantity))

        return sorted(
            (each for each in self.departures if self.departures[each]), key=clearness, reverse=True
        )

    def departure(self, quantity: Quantity) -> str:
        rows, target = self._rows(quantity), self._names.target(quantity) or 0.0
        subject, missing = f"The {self._names.quantity(quantity)}", self.departures[quantity]
        if not missing:
            farthest = rows.iloc[(rows.value - target).abs().argmax()]
            size = f"The farthest is {self._value(farthest)}."
            return f"{subject} is nowhere clearly off {plain(target)}. {size}"
        by_method = defaultdict(list)
        for row in missing:
            by_method[row.method].append(row.scenario)
        named = []
        for method, scenarios in by_method.items():
            where = self._where(scenarios, rows.scenario[rows.method == method])
            sides = {row.value > target for row in missing if row.method == method}
            side = "either side of" if len(sides) > 1 else "above" if True in sides else "below"
            named.append(
                sentences(f"{side} {plain(target)} for", self._names.method(method), where)
            )
        if len(named) > MOST_LISTED:
            named[MOST_LISTED - 1 :] = [f"off it for {len(named) - MOST_LISTED + 1} other methods"]
        sound = [
            self._names.method(m)
            for m in self._outline.methods
            if m not in by_method and m in set(rows.method)
        ]
        keeps = (
            f"It is nowhere clearly off for {_joined(sound, 'or')}."
            if 0 < len(sound) <= MOST_LISTED
            else ""
        )
        worst = max(missing, key=lambda row: abs(row.value - target))
        size = (
            f"It is {with_mcse(worst.value, worst.mcse)}."
            if len(missing) == 1
            else f"The worst is {self._value(worst)}."
        )
        return sentences(f"{subject} is clearly {_joined(named)}.", size, keeps)

    def wins(self, quantity: Quantity) -> str:
        """Who leads, where and by how much. With no known direction, at either end."""
        rows, better = self._rows(quantity), self._names.better(quantity)
        if not rows.scenario.duplicated().any() or rows.value.nunique() == 1:
            return ""
        if better is not None:
            return self._leaders(quantity, better)
        if quantity not in self._outline.headline:
            return ""
        return sentences(*(self._leaders(quantity, end) for end in ("lower", "higher")))  # type: ignore[arg-type]

    def _leaders(self, quantity: Quantity, better: Better) -> str:
        if (quantity, better) not in self._wins:
            self._wins[quantity, better] = self._contest(quantity, better)
        return self._wins[quantity, better]

    def _contest(self, quantity: Quantity, better: Better) -> str:
        rivals, wins = defaultdict(list), defaultdict(list)
        for row in self._rows(quantity).itertuples():
            rivals[row.scenario].append(row)
        contested = {k: rows for k, rows in rivals.items() if len(rows) > 1}
        for rows in contested.values():
            best = next(leaders := self._outline.judge.leaders(rows, better))
            if next(leaders, None) is None:
                wins[best.method].append(
                    sorted(rows, key=lambda row: comparisons.loss(row.value, better))[:2]
                )
        what = {"lower": "lowest", "higher": "highest"}.get(str(better), "closest")
        what = f"the {what} {self._names.quantity(quantity)}"
        if not wins:
            which = "every scenario" if len(contested) > 1 else "it"
            return f"No method clearly has {what}: {which} is a tie for first place."
        found: list[str] = []
        for method, pairs in sorted(wins.items(), key=lambda item: -len(item[1]))[:MOST_NAMED]:
            where = self._where([best.scenario for best, _ in pairs], pd.Series(list(contested)))
            found.append(f"{self._names.method(method)} has {what} {where}".strip())
            found[-1] += f", {self._lead(pairs, better)}.{self._flaws(quantity, pairs)}"
        if len(wins) > MOST_NAMED:
            found.append(f"{count(len(wins) - MOST_NAMED, 'other method')} lead somewhere.")
        if ties := len(contested) - sum(map(len, wins.values())):
            found.append(
                f"First place is a tie in the other {count(ties, 'scenario').removeprefix('1 ')}."
            )
        return sentences(*found)

    def _lead(self, pairs: list[list[Any]], better: Better) -> str:
        """The largest, over the next best."""
        best, second = max(
            pairs,
            key=lambda pair: (
                comparisons.loss(pair[1].value, better) - comparisons.loss(pair[0].value, better)
            ),
        )
        other = self._names.method(second.method)
        at = f" at {self._names.scenario(best.scenario)}" if len(pairs) > 1 else ""
        if not isinstance(better, str):
            ours, theirs = (with_mcse(row.value, row.mcse) for row in (best, second))
            return f"with {ours} against {theirs} for {other}{at}"
        gap = abs(self._outline.judge.gap(second, best))
        is_ratio = best.value * second.value > 0 and not self._names.is_share(
            (best.outcome, best.measure)
        )
        share = f" ({plain(100 * gap.value / abs(second.value), 2)}%)" if is_ratio else ""
        return f"ahead of {other} by {'up to ' * (len(pairs) > 1)}{gap}{share}{at}"

    def _flaws(self, quantity: Quantity, pairs: list[list[Any]]) -> str:
        """A method may win by being biased, or by rejecting too often."""
        won = {(best.method, best.scenario) for best, _ in pairs}
        method, flaws = pairs[0][0].method, []
        for (outcome, measure), missing in self.departures.items():
            if outcome != quantity[0] or measure == quantity[1] or measure not in _FLAWS:
                continue
            if measure == "type_i_error":
                level = self._outline.manifest.test_level
                is_liberal = any(row.method == method and row.value > level for row in missing)
                flaws += [_FLAWS[measure]] * (is_liberal and quantity[1] == "power")
                continue
            target = self._names.target((outcome, measure))
            missing = [row for row in missing if measure == "bias" or row.value < target]
            if hit := len(won & {(row.method, row.scenario) for row in missing}):
                flaws.append(
                    f"{_FLAWS[measure]} {'there' if hit == len(won) else f'in {hit:,} of those'}"
                )
        return f" But {self._names.method(method)} {_joined(flaws)}." if flaws else ""

    def _where(self, scenarios: list[int], among: pd.Series) -> str:
        """By one scenario, or by the levels of a factor that pick exactly these, or by a count."""
        record, chosen, every = self._outline.manifest, set(scenarios), set(among)
        if len(record.scenarios) == 1:
            return ""
        if len(chosen) == 1:
            return f"at {self._names.scenario(scenarios[0])}"
        if chosen == every:
            return "in both scenarios" if len(every) == 2 else f"in all {len(every):,} scenarios"
        share = f"in {len(chosen):,} of {count(len(every), 'scenario')}"
        for name, levels in record.factors.items():
            used = {record.scenarios[k].levels[name] for k in chosen}
            if len(used) <= 4 and chosen == {
                k for k in every if record.scenarios[k].levels[name] in used
            }:
                texts = [self._names.level(level) for level in levels if level in used]
                return f"{share} (wherever {self._names.of(name)} is {_joined(texts, 'or')})"
        return share

    def _value(self, row: Any) -> str:
        method = self._names.method(row.method) if len(self._outline.methods) > 1 else ""
        where = "; ".join(filter(None, [method, self._names.scenario(row.scenario)]))
        return with_mcse(row.value, row.mcse) + (f" ({where})" if where else "")

    def _theory(self, quantity: Quantity) -> str:
        rows = self._rows(quantity).dropna(subset=["theory", "mcse"])
        slack = ROUNDING * (1 + rows.theory.abs())
        holds = int(
            ((rows.lower - slack <= rows.theory) & (rows.theory <= rows.upper + slack)).sum()
        )
        return (
            f"Its 95% interval holds the theory in {holds:,} of {count(len(rows), 'case')}."
            if len(rows)
            else ""
        )

    def _rows(self, quantity: Quantity) -> pd.DataFrame:
        return self._outline.quantities[quantity].dropna(subset="value")


def _clearness(row: Any, target: Any) -> float:
    """The distance from the target, in lengths of the interval's nearer arm."""
    arm = row.value - row.lower if row.value > target else row.upper - row.value
    return abs(row.value - target) / arm if arm > 0 else float("inf")


def _joined(parts: list[str], word: str = "and") -> str:
    return f"{listed(parts[:-1])} {word} {parts[-1]}" if len(parts) > 1 else parts[0]
