"""One method in one scenario: its replicates, and estimates from them."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from montereport import measures
from montereport.columns import Column
from montereport.errors import Missing
from montereport.estimates import Estimate
from montereport.performance import Performance

if TYPE_CHECKING:
    from montereport.results import Results

Outcome = str | Callable[..., Any]
SPREADS = ("variance", "empirical_se", "mse")


class Cell:
    """`cell["n"]` is a factor's level, and `cell["method"]` the method.

    An outcome is a name, or a function of outcomes such as `lambda risk, train_loss: ...`.
    """

    def __init__(self, results: "Results", index: int, method: str):
        scenario = results.manifest["scenarios"][index]
        self._results, self._index = results, index
        self.levels: dict[str, Any] = scenario["levels"] | {"method": method}
        self.reps: int = scenario["reps"]
        shared = results.manifest["shared"]
        self._stream = results.name, *(v for k, v in scenario["levels"].items() if k not in shared)

    def __getitem__(self, name: str) -> Any:
        return self.levels[name]

    def __repr__(self) -> str:
        return ", ".join(f"{name}={level}" for name, level in self.levels.items())

    def but(self, **changes: Any) -> "Cell":
        """The cell that differs from this one in the given levels or method."""
        return self._results.at(**self.levels | changes)

    @cached_property
    def performance(self) -> Performance:
        return self._results._replicates.performance(self._index, self["method"])

    def values(self, outcome: Outcome = "estimate", limit: int | None = None) -> np.ndarray:
        """One value (or vector) for each of the first `limit` replicates, NaN where it failed."""
        stop = min(self.reps, limit or self.reps)
        if callable(outcome):
            parameters = inspect.signature(outcome).parameters.values()
            given = {p.name: self.values(p.name, stop) for p in parameters if p.default is p.empty}
            values = np.array(outcome(**given), dtype=float)
            for column in given.values():
                values[np.isnan(column).reshape(stop, -1).any(axis=1)] = np.nan
            return values
        columns = self.performance.columns
        if outcome in columns:
            return columns[outcome].read(0, stop)
        if elements := self.performance.elements(outcome):
            return np.column_stack([columns[name].read(0, stop) for name in elements])
        raise Missing(f"The run has no outcome '{outcome}' at {self}.")

    def mean(self, outcome: Outcome = "estimate") -> Estimate:
        return self._mean(*self._finite(outcome))

    def share_below(self, bound: float, outcome: Outcome = "estimate") -> Estimate:
        x, kept = self._finite(outcome)
        return self._mean(x <= bound, kept)

    def mse(self, outcome: str = "estimate") -> Estimate:
        """The mean squared distance from the study's truth."""
        if outcome not in self.performance.truth:
            raise Missing(f"The run has no truth for '{outcome}' at {self}.")
        x, kept = self._finite(outcome)
        return replace(self._mean((x - self.performance.truth[outcome]) ** 2, kept), is_spread=True)

    def variance(self, outcome: Outcome = "estimate") -> Estimate:
        x, kept = self._finite(outcome)
        if (n := len(x)) < 3:
            return self._estimate(x.var(ddof=1) if n > 1 else np.nan, x * np.nan, kept)
        squares = (x - x.mean()) ** 2
        found = self._estimate(x.var(ddof=1), (squares - squares.mean()) / (n - 1), kept)
        return replace(found, is_spread=True)

    def quantile(self, p: float, outcome: Outcome = "estimate") -> Estimate:
        x, kept = self._finite(outcome)
        found = measures.quantile(Column.of(x), p)
        scale = found.mcse / math.sqrt(max(len(x), 1) * p * (1 - p))
        return self._estimate(found.value, (p - (x <= found.value)) * scale, kept)

    def minimum(self, outcome: Outcome = "estimate") -> Estimate:
        """The least value in this run. It is a fact about the run, so it has no MCSE."""
        x, kept = self._finite(outcome)
        return self._estimate(x.min() if len(x) else np.nan, np.zeros(len(x)), kept)

    def measure(self, measure: str, outcome: str = "estimate") -> Estimate:
        """A row of the summary. In arithmetic it counts as independent of every other."""
        row = self._results._summary_row(self.levels, outcome, measure)
        stream = *self._stream, *self.levels.values(), outcome, measure
        errors: Any = {stream: np.array([row.mcse])}
        return Estimate(row.value, errors, row.n_reps, (self.levels,), measure in SPREADS)

    def theory(self, measure: str, outcome: str = "estimate") -> float:
        return float(self._results._summary_row(self.levels, outcome, measure).theory)

    def _finite(self, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
        values = self.values(outcome)
        kept = np.isfinite(values)
        return values[kept], kept

    def _mean(self, x: np.ndarray, kept: np.ndarray) -> Estimate:
        if (n := len(x)) < 2:
            return self._estimate(x[0] if n else np.nan, x * np.nan, kept)
        return self._estimate(x.mean(), (x - x.mean()) / math.sqrt(n * (n - 1)), kept)

    def _estimate(self, value: float, errors: np.ndarray, kept: np.ndarray) -> Estimate:
        aligned = np.zeros(len(kept))
        aligned[kept] = errors
        return Estimate(float(value), {self._stream: aligned}, len(errors), (self.levels,))
