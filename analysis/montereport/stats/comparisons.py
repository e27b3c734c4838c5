"""Which methods win, tie or miss a target, allowing for the number of comparisons.

Two methods are compared on the replicates that both have, and not by their rows of the summary.
Where that cannot be done, a difference is clear only if the failed replicates could not explain it.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, cmp_to_key
from statistics import NormalDist
from typing import Any

import pandas as pd

from montereport.errors import Missing
from montereport.io.manifest import Better
from montereport.stats import hypothesis_tests
from montereport.stats.estimates import ROUNDING, Estimate, Z, on_shared_replicates
from montereport.stats.influence import MOST_FAILED
from montereport.stats.published import Published

FALSE_ALARM = 0.05  # the chance of any false win or false departure, over all comparisons


def critical(comparisons: int) -> float:
    """The critical value for this many comparisons, by Bonferroni's bound."""
    return -NormalDist().inv_cdf(FALSE_ALARM / 2 / max(comparisons, 1))


def pairs_in(rows: pd.DataFrame) -> int:
    """The number of pairs of methods that these rows of the summary compare."""
    sizes = rows.dropna(subset="value").groupby(["outcome", "measure", "scenario"]).size()
    return int((sizes * (sizes - 1) // 2).sum())


def loss(value: Any, better: Better) -> Any:
    """A value as a loss, of which less is better."""
    if better is None or isinstance(better, str):
        return -value if better == "higher" else value
    return abs(value - better)


class Judge:
    """Decides which differences are clear at the critical value `z`.

    It takes rows as `Published.numbered` gives them, and reads the replicates only where the
    stored intervals leave the answer open.
    """

    def __init__(self, results: Published, z: float):
        self.results, self.z = results, z

    def ranked(self, rows: list[Any], better: Better) -> list[Any]:
        """The rows of one quantity and scenario, from the best to the worst."""
        rows = sorted(rows, key=lambda row: (self.failed_share(row), loss(row.value, better)))

        def order(row: Any, other: Any) -> int:
            ours, theirs = row.value, other.value
            if self.failed_share(row) or self.failed_share(other):
                if isinstance(better, str) or better is None:
                    ours, theirs = self.gap(row, other).value, 0.0
                else:
                    ours, theirs = (side.value for side in self.sides(row, other))
            excess = loss(ours, better) - loss(theirs, better)
            rounding = ROUNDING * (abs(row.value) + abs(other.value))
            return int(excess > rounding) - int(excess < -rounding)

        return sorted(rows, key=cmp_to_key(order))

    def leaders(self, rows: list[Any], better: Better) -> Iterator[Any]:
        """Among the rows of one quantity and scenario: the best, and those that tie with it."""
        best, *others = self.ranked(rows, better)
        rivals = [best]
        if self.failed_share(best):  # it may have too few replicates to beat what another does
            rivals.append(min([best, *others], key=self.failed_share))
        yield best
        for other in others:
            if not any(self._beats(rival, other, better) for rival in rivals if rival is not other):
                yield other

    def failed_share(self, row: Any) -> float:
        """The share of replicates that a row lacks."""
        n_failed = row.n_failed
        if self._may_hide_failures(row):
            n_failed = max(
                n_failed, self._n_missing.get((row.scenario, row.method, row.outcome), 0)
            )
        return n_failed / self.results.record.scenarios[row.scenario].reps

    def fails_more(self, row: Any, other: Any) -> bool:
        """Whether a row lacks so many more replicates that its value says little beside another."""
        return self.failed_share(row) - self.failed_share(other) > MOST_FAILED

    def departs(self, row: Any, target: float) -> bool:
        """Whether a row's value clearly differs from a target."""
        sign = self._sign_from_interval(row.value - target, row.lower - target, row.upper - target)
        if sign is None:
            sign = _clear_sign(self._estimate(row) - target, self.z)
        return bool(sign) and abs(row.value - target) > ROUNDING * (1 + abs(target))

    def is_liberal(self, row: Any) -> bool:
        """Whether a row is of the power of a test that clearly rejects too often under the null."""
        results = self.results
        with suppress(Missing, KeyError):
            size = hypothesis_tests.names(results.record)[row.measure]
            cell = results.cell((row.scenario, row.method))
            null = hypothesis_tests.null_scenario(cell, row.outcome)
            excess = null.measure(size, row.outcome) - (results.measures[size].target or 0)
            return _clear_sign(excess, self.z) > 0
        return False

    def differs(self, row: Any, other: Any) -> int:
        """The sign of their paired difference, or 0 if that is not clear."""
        by_default = row.measure == "share_best" and self._n_missing  # a third may have failed
        if self.failed_share(row) or self.failed_share(other) or by_default:
            return self.sign(self.gap(row, other))
        gap = row.value - other.value
        if abs(gap) <= ROUNDING * (abs(row.value) + abs(other.value)):
            return 0
        widths = row.upper - row.lower + other.upper - other.lower
        if abs(gap) > self.z * widths:
            return 1 if gap > 0 else -1
        for first, second, sign in ((row, other, 1), (other, row, -1)):
            stored = self._contrasts.get(
                (row.scenario, first.method, second.method, row.outcome, row.measure)
            )
            if stored and (clear := self._sign_from_interval(*stored)) is not None:
                return sign * clear
        return self.sign(self.gap(row, other))

    def sign(self, difference: Estimate) -> int:
        """The sign of a difference, or 0 if chance or the failed replicates could explain it."""
        lower, upper = difference.interval_with_failures(self.z)
        return int(lower > difference.rounding) - int(upper < -difference.rounding)

    def sign_of_contrast(self, row: Any) -> int:
        """The sign of a row of the contrasts, or 0 if that is not clear."""
        if row.n_failed or self._may_hide_failures(row):
            cell = self.results.cell((row.scenario, row.method))
            baseline = self.results.record.baseline if pd.notna(row.versus_scenario) else None
            other = cell.but(**baseline or {"method": row.versus_method})
            if (
                gap := self.results.difference(cell, other, row.measure, row.outcome)[0]
            ).has_failures:
                return self.sign(gap)
        widening = self.z / Z
        lower, upper = (row.value + widening * (x - row.value) for x in (row.lower, row.upper))
        return int(lower > 0) - int(upper < 0)

    def gap(self, row: Any, other: Any) -> Estimate:
        """The paired difference between two rows, on the replicates that both have."""
        ours, theirs = (self.results.cell((x.scenario, x.method)) for x in (row, other))
        return self.results.difference(ours, theirs, row.measure, row.outcome)[0]

    def sides(self, row: Any, other: Any) -> tuple[Estimate, ...]:
        """The values of two rows, on the replicates that both have."""
        return on_shared_replicates(self._estimate(row), self._estimate(other))

    def _may_hide_failures(self, row: Any) -> bool:
        """Whether the measure may count a failed replicate in `n_reps`."""
        return row.measure == "share_best" or row.measure in self.results.record.measures

    def _beats(self, best: Any, other: Any, better: Better) -> bool:
        sign = self.differs(other, best)
        if better is None or isinstance(better, str):
            return sign == (-1 if better == "higher" else 1)
        if not sign:
            return False
        # |a| > |b| exactly when a − b and a + b have one sign, and each must be clear.
        total = best.value + other.value - 2 * better
        widths = best.upper - best.lower + other.upper - other.lower
        if abs(total) > self.z * widths and not self.failed_share(best) + self.failed_share(other):
            return sign * total > 0
        ours, theirs = self.sides(best, other)
        return self.sign(ours + theirs - 2 * better) == sign

    def _sign_from_interval(self, value: float, lower: float, upper: float) -> int | None:
        """The sign by the 95% interval alone, or None if that does not settle it."""
        if not (lower > 0 or upper < 0):
            return 0
        half_width = value - lower if value > 0 else upper - value
        return (
            (1 if value > 0 else -1) if abs(value) > (self.z / Z) ** 2 * 1.5 * half_width else None
        )

    def _estimate(self, row: Any) -> Estimate:
        return self.results.cell((row.scenario, row.method)).measure(row.measure, row.outcome)

    @cached_property
    def _n_missing(self) -> dict[tuple[int, str, str], int]:
        """The replicates with no value, by scenario, method and outcome."""
        summary = self.results.summary
        rows = summary[(summary.measure == "mean") & (summary.n_failed > 0)]
        rows = self.results.with_scenario_index(rows)
        keys = zip(rows.scenario, rows.method, rows.outcome, strict=True)
        return dict(zip(keys, rows.n_failed, strict=True))

    @cached_property
    def _contrasts(self) -> dict[tuple[Any, ...], tuple[float, float, float]]:
        rows = self.results.with_scenario_index(self.results.contrasts)
        rows = rows[rows.versus_scenario.isna()]
        keys = rows[["scenario", "method", "versus_method", "outcome", "measure"]]
        values = rows[["value", "lower", "upper"]].to_numpy().tolist()
        return dict(zip(map(tuple, keys.to_numpy().tolist()), values, strict=True))


def _clear_sign(estimate: Estimate, z: float) -> int:
    """The sign of an estimate, or 0 if its interval holds 0."""
    lower, upper = estimate.interval(z)
    return int(lower > estimate.rounding) - int(upper < -estimate.rounding)
