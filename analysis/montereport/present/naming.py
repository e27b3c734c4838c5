"""What a reader calls a study's factors, methods and measures, and which way is better."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from montereport.errors import ResultsError
from montereport.io.manifest import Better
from montereport.io.outcomes import Outcome
from montereport.present import meanings, wording
from montereport.present.wording import literal
from montereport.stats import hypothesis_tests
from montereport.stats.measures import better_of, reference_of
from montereport.stats.published import Published
from montereport.stats.rounding import shortened, shown

Quantity = tuple[str, str]  # an outcome and a measure of it, such as ("slope", "bias")

SECONDS = "seconds"  # a method's time, which tables and plots treat as one more measure
LONGEST_VIEW = 30  # characters that describe a view in the name of a file
_SHARES = {"coverage", "bias_eliminated_coverage", "share", "share_best", "failure_rate"}


def file_stem(results: Published) -> str:
    """The name of the report of some results. A view has its own, such as `trial-n-10-5fa2c1d0`.

    The name says what a view shows as far as there is room, and ends in a digest of its cells and
    exclusions.
    """
    record, whole_run = results.record, results.data.manifest
    if not results.is_view:
        return "book-report" if results.name == "book" else results.name  # the book has that name
    limits = [[name, *x] for name, x in record.factors.items() if x != whole_run.factors[name]]
    if record.methods != whole_run.methods:
        limits.append(record.methods)
    if record.exclusions:
        limits.append(["excluding"])
    words = re.sub(r"[^\w.]+", "-", " ".join(str(x) for limit in limits for x in limit))
    cells = [(scenario.levels, record.methods_in(scenario)) for scenario in record.scenarios]
    digest = hashlib.sha256(json.dumps([cells, record.exclusions]).encode())
    for place, codes in sorted(results.data.exclusion_codes.items()):  # rules may read alike
        digest.update(repr(place).encode() + codes.tobytes())
    return f"{results.name}-{words[:LONGEST_VIEW].strip('-') or 'view'}-{digest.hexdigest()[:8]}"


class Names:
    """The names to show for one set of results. Each is *words*, as `wording` defines them.

    `labels` are added to those that the study declares.
    """

    def __init__(self, results: Published, labels: Mapping[str, str] | None = None):
        self.results, self.record = results, results.record
        if not isinstance(labels, Mapping | None):
            raise ResultsError('labels must be a dict, such as {"n": "Sample size $n$"}.')
        self._labels = self.record.labels | dict(labels or {})
        self._outcomes = {
            outcome.name: outcome for structure in self.record.structures for outcome in structure
        }

    def of(self, name: Any, default: str | None = None) -> str:
        """The label of a factor, parameter, level, family of methods or outcome."""
        if isinstance(name, str) and name in self._labels:
            return wording.label(str(self._labels[name]))
        return literal(name if default is None else default)

    def method(self, method: str, without: Collection[str] = ()) -> str:
        """A method with its parameters, except for those in `without`, which stand elsewhere."""
        variant = self.record.variant(method)
        if not variant.levels or (method in self._labels and not without):
            return self.of(method)
        rest = {name: level for name, level in variant.levels.items() if name not in without}
        return self.of(variant.family) + (f" ({self.settings(rest)})" if rest else "")

    def settings(self, levels: Mapping[str, Any]) -> str:
        """Factors or parameters with their levels, as in `n = 10, nu = 5`."""
        return ", ".join(f"{self.of(name)} = {self.level(level)}" for name, level in levels.items())

    def level(self, level: Any) -> str:
        """A level. A long decimal is cut to six digits, unless another would then look the same."""
        if isinstance(level, float) and level in self._need_all_digits:
            return repr(level).replace("-", "−")
        return self.of(shortened(level))

    @cached_property
    def _need_all_digits(self) -> set[float]:
        alike: dict[tuple[str, str], list[float]] = {}
        for name, levels in self.results.data.manifest.factors.items():
            for level in (level for level in levels if isinstance(level, float)):
                alike.setdefault((name, literal(shortened(level))), []).append(level)
        return {level for levels in alike.values() if len(levels) > 1 for level in levels}

    def scenario(self, index: int) -> str:
        """A scenario, by the levels of the factors that vary and, in a space, by its number."""
        scenario = self.record.scenarios[index]
        words = self.settings({name: scenario.levels[name] for name in self.varying_factors})
        return f"scenario {scenario.number}, with {words}" if self.record.ranges else words

    def range(self, name: str) -> str:
        """That of a factor of a space, as in `20 to 2000`."""
        interval = self.record.ranges[name]
        return " to ".join(shown(end) for end in (interval.low, interval.high))

    @property
    def varying_factors(self) -> list[str]:
        return [name for name, levels in self.record.factors.items() if len(levels) > 1]

    def measure(self, name: str, of: str = "") -> str:
        """A measure, perhaps `of` an outcome in words, with any method that it is relative to."""
        measure, reference = self.results.measures.get(name), reference_of(name, self.record)
        label = self.of(name, (measure.label or name) if measure else "seconds per replicate")
        against = f"against {self.method(reference)}" if reference else ""
        return wording.sentences(label, of and f"of {of}", against)

    def outcome(self, name: str) -> str:
        outcome = self.structure(name)
        if name not in self._labels and outcome.label and outcome.whole:
            return f"{self.of(outcome.whole)}[{self.of(outcome.label)}]"
        return self.of(name)

    def quantity(self, quantity: Quantity) -> str:
        """`bias of slope`, or just `bias` if the outcome goes without saying."""
        outcome, measure = quantity
        known = self.results.measures.get(measure)
        is_obvious = outcome == "estimate" or (outcome == "p_value" and self.is_of_test(measure))
        if is_obvious or not (known and known.of_each_outcome):
            return self.measure(measure)
        if measure == "mean" and outcome in self._labels:
            return self.outcome(outcome)
        return self.measure(measure, self.outcome(outcome))

    def meaning(self, measure: str) -> str:
        """What a measure is, in sentences. For one of the study's own it may be nothing."""
        if measure not in self.record.measures:
            return meanings.of_built_in(measure, self.method(self.record.reference_method))
        phrase = literal(self.record.measures[measure].meaning).removesuffix(".")
        return f"{phrase}." if phrase else ""

    def definition(self, measure: str) -> str:
        """The meaning of a measure, after its name if the study gave it that name."""
        meaning = self.meaning(measure)
        if meaning and (measure in self.record.measures or measure in self._labels):
            return f"{wording.capital(self.measure(measure))}: {meaning}"
        return meaning

    def structure(self, outcome: str) -> Outcome:
        """What the manifest records of an outcome: its kind, its parts and its companions."""
        return self._outcomes.get(outcome) or Outcome(outcome)

    def is_of_test(self, measure: str) -> bool:
        return measure in hypothesis_tests.for_run(self.record)

    def under_null(self, quantity: Quantity) -> Quantity:
        """The type I error that goes with a power. Any other quantity is returned as it is."""
        outcome, measure = quantity
        return outcome, hypothesis_tests.names(self.record).get(measure, measure)

    def better(self, quantity: Quantity) -> Better:
        if quantity[1] not in self.results.measures:  # it is a time
            return "lower"
        return better_of(*quantity, self.results.measures, self.record)

    def target(self, quantity: Quantity) -> float | None:
        """The ideal value, such as 0 for a bias, if there is one."""
        better = self.better(quantity)
        return None if isinstance(better, str) else better

    def is_share(self, quantity: Quantity) -> bool:
        """Whether the values are proportions, from 0 to 1."""
        outcome, measure = quantity
        is_rate = self.is_of_test(measure) and measure != "non_uniformity"
        is_mean_of_flag = measure == "mean" and self.structure(outcome).is_boolean
        return is_rate or is_mean_of_flag or measure in _SHARES
