"""Read the values that a study's `theory` predicts, and notice those that go unused."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from numbers import Real

from montereport.errors import hint
from montereport.io.manifest import Place
from montereport.io.outcomes import Outcome
from montestudy.declare.design import Scenario
from montestudy.declare.study import Study
from montestudy.engine.calls import adapt, where
from montestudy.engine.structure import Structure
from montestudy.errors import InputError

Known = Mapping[str, float | None]


class Predictions:
    def __init__(
        self, study: Study, scenarios: Sequence[Scenario], structures: Mapping[Place, Structure]
    ):
        self._study, self._scenarios, self._structures = study, scenarios, structures
        self._declared = study.theory or (lambda: None)
        self._function = adapt(self._declared, [*study.names, "outcome"], "theory")
        self._known = lru_cache(4096)(self._look_up)
        self._is_used: dict[str, bool] = {}  # of each key that it gave

    def __call__(self, index: int, method: str, outcome: str, measure: str) -> float:
        if self._study.theory is None:
            return math.nan
        known = self._known((index, method), outcome)
        if measure in known:
            self._is_used[measure] = True
        return math.nan if (value := known.get(measure)) is None else float(value)

    def doubts(self, measures: Collection[str], as_declared: bool) -> list[str]:
        found = []
        for key in (key for key, is_used in self._is_used.items() if not is_used):
            if key not in measures:
                found.append(f"theory gives '{key}', which is no measure.{hint(key, measures)}")
            elif as_declared:
                found.append(f"theory gives '{key}', but only for outcomes that lack that measure.")
        return found

    def _look_up(self, place: Place, outcome: str) -> Known:
        """An element with a label and a position has two names, and `theory` may know either."""
        outcomes = self._structures[place].outcomes
        other = outcomes.get(outcome, Outcome(outcome)).same_as
        other = other or next(
            (name for name in outcomes if outcomes[name].same_as == outcome), None
        )
        if other is None:
            return self._ask(place, outcome)
        answers, errors = [], []
        for name in (outcome, other):
            try:
                answers.append(self._ask(place, name))
            except InputError as error:
                errors.append(error)
        if not answers:
            raise errors[0]
        return answers[0] or answers[-1]

    def _ask(self, place: Place, outcome: str) -> Known:
        at = self._scenarios[place[0]] | self._study.about(place[1]) | {"outcome": outcome}
        known = self._function(at) or {}
        if not (
            isinstance(known, Mapping) and all(isinstance(v, Real | None) for v in known.values())
        ):
            raise InputError(
                f'{where(self._declared)}theory must return a dict such as {{"variance": 0.1}}.'
            )
        for key in known:
            self._is_used.setdefault(key, False)
        return known
