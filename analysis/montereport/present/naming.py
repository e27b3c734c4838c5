"""What a reader calls a study's factors, methods and measures, and which way is better."""

from collections.abc import Collection, Mapping
from typing import Any

from montereport.errors import ResultsError
from montereport.io.manifest import Better
from montereport.io.outcomes import Outcome
from montereport.present import wording
from montereport.present.wording import literal
from montereport.stats import hypothesis_tests
from montereport.stats.published import Published

Quantity = tuple[str, str]  # an outcome and a measure

SECONDS = "seconds"  # a method's time, which tables and plots take as one more measure
_RISKS = ("risk", "excess_risk")  # which `scored` returns
_SHARES = {"coverage", "bias_eliminated_coverage", "share", "share_best", "failure_rate"}


class Names:
    """Each method gives words, as `wording` defines them."""

    def __init__(self, results: Published, labels: Mapping[str, str] | None = None):
        self.results, self.record = results, results.record
        if not isinstance(labels, Mapping | None):
            raise ResultsError('labels must be a dict, such as {"n": "Sample size $n$"}.')
        self._labels = self.record.labels | dict(labels or {})
        self._outcomes = {each.name: each for found in self.record.structures for each in found}

    def of(self, name: Any, usual: str | None = None) -> str:
        """A factor, parameter, level, family or outcome."""
        if isinstance(name, str) and name in self._labels:
            return wording.label(str(self._labels[name]))
        return literal(name if usual is None else usual)

    def method(self, method: str, without: Collection[str] = ()) -> str:
        """Parameters that are shown elsewhere are left out of a member's name."""
        variant = self.record.variant(method)
        if not variant.levels or (method in self._labels and not without):
            return self.of(method)
        rest = {name: level for name, level in variant.levels.items() if name not in without}
        return self.of(variant.family) + (f" ({self.settings(rest)})" if rest else "")

    def settings(self, levels: Mapping[str, Any]) -> str:
        """`n = 10, nu = 5`."""
        return ", ".join(f"{self.of(name)} = {self.level(level)}" for name, level in levels.items())

    def level(self, level: Any) -> str:
        return self.of(
            float(f"{level:.6g}") if isinstance(level, float) and len(str(level)) > 12 else level
        )

    def scenario(self, index: int) -> str:
        """By the factors that vary."""
        levels, factors = self.record.scenarios[index].levels, self.record.factors
        return self.settings({name: levels[name] for name in factors if len(factors[name]) > 1})

    def measure(self, name: str) -> str:
        known = self.results.measures.get(name)
        return self.of(name, known.label or name if known else "seconds a replicate")

    def outcome(self, name: str) -> str:
        found = self.structure(name)
        if name not in self._labels and found.label and found.whole:
            return f"{self.of(found.whole)}[{self.of(found.label)}]"
        return self.of(name)

    def quantity(self, quantity: Quantity) -> str:
        """`bias of slope`, or just `bias` if the outcome goes without saying."""
        outcome, measure = quantity
        known = self.results.measures.get(measure)
        is_plain = outcome == "estimate" or (outcome == "p_value" and self.is_of_test(measure))
        if is_plain or not (known and known.of_each_outcome):
            return self.measure(measure)
        if measure == "mean" and outcome in self._labels:
            return self.outcome(outcome)
        return f"{self.measure(measure)} of {self.outcome(outcome)}"

    def structure(self, outcome: str) -> Outcome:
        return self._outcomes.get(outcome) or Outcome(outcome)

    def is_of_test(self, measure: str) -> bool:
        return measure in hypothesis_tests.for_run(self.record)

    def better(self, quantity: Quantity) -> Better:
        """That of a mean or a quantile is that of its outcome, if the study declares one."""
        outcome, measure = quantity
        if measure not in self.results.measures:
            return "lower"
        if measure in ("mean", "share", *(f"q{100 * p:g}" for p in self.record.quantiles)):
            return self.record.better.get(outcome, "lower" if outcome in _RISKS else None)
        return self.results.measures[measure].better

    def target(self, quantity: Quantity) -> float | None:
        return None if isinstance(better := self.better(quantity), str) else better

    def is_share(self, quantity: Quantity) -> bool:
        outcome, measure = quantity
        is_rate = self.is_of_test(measure) and measure != "non_uniformity"
        return (
            is_rate
            or measure in _SHARES
            or (measure == "mean" and self.structure(outcome).is_boolean)
        )
