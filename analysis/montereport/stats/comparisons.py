"""Which methods win, tie or miss a target, allowing for the number of comparisons."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from statistics import NormalDist
from typing import Any

import pandas as pd

from montereport.errors import Missing
from montereport.io.manifest import Better
from montereport.stats import hypothesis_tests
from montereport.stats.estimates import ROUNDING, Estimate, Z
from montereport.stats.published import Published
from montereport.stats.summary import difference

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

    def leaders(self, rows: list[Any], better: Better) -> Iterator[Any]:
        """Among the rows of one quantity and scenario: the best, and those that tie with it."""
        best, *others = sorted(rows, key=lambda row: loss(row.value, better))
        yield best
        yield from (other for other in others if not self._beats(best, other, better))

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
        return _clear_sign(self.gap(row, other), self.z)

    def gap(self, row: Any, other: Any) -> Estimate:
        """The paired difference between two rows."""
        ours, theirs = (self.results.cell((x.scenario, x.method)) for x in (row, other))
        return difference(ours, theirs, row.measure, row.outcome)[0]

    def _beats(self, best: Any, other: Any, better: Better) -> bool:
        sign = self.differs(other, best)
        if better is None or isinstance(better, str):
            return sign == (-1 if better == "higher" else 1)
        if not sign:
            return False
        # |a| > |b| exactly when a − b and a + b have one sign, and each must be clear.
        total = best.value + other.value - 2 * better
        if abs(total) > self.z * (best.upper - best.lower + other.upper - other.lower):
            return sign * total > 0
        return (
            _clear_sign(self._estimate(best) + self._estimate(other) - 2 * better, self.z) == sign
        )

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
