"""Which outcomes are tests, and where their null hypothesis holds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from montereport.io.manifest import Place
from montereport.io.outcomes import Outcome
from montestudy.declare.study import Study
from montestudy.engine.calls import adapt
from montestudy.runs.truth import Truth


def align(cells: Sequence[dict[str, Outcome]]) -> None:
    """A p-value that one method gives with no estimate is a test in all, so that they compare."""
    every = [each for outcomes in cells for each in outcomes.values()]
    lone = {each.name for each in every if _is_test_itself(each)}
    for each in (each for each in every if each.name in lone and each.kind == "number"):
        each.companions["p_value"] = each.name
    for outcomes in cells if "p_value" in lone else ():
        roles = outcomes.get("estimate", Outcome("")).companions
        if "se" in roles and "p_value" not in outcomes and "lower" not in roles:
            own = {"p_value": "p_value"}
            outcomes["p_value"] = Outcome("p_value", "wald", companions=own, accompanies="estimate")


def declared(
    study: Study, at: dict[str, Any], outcomes: Mapping[str, Outcome], truth: Truth, place: Place
) -> dict[str, bool]:
    """What an outcome's own truth does not tell. `at` has the levels of the cell."""
    found = {}
    for test in (each for each in outcomes.values() if each.companions and not each.accompanies):
        value = truth.of_test(place, test.name) if _is_test_itself(test) else None
        if study.null_holds is not None:
            holds = adapt(study.null_holds, [*study.names, "outcome"], "null_holds")
            found[test.name] = bool(holds(at | {"outcome": test.same_as or test.name}))
        elif value is not None:
            found[test.name] = math.isclose(value, study.null, rel_tol=1e-12, abs_tol=1e-15)
    return found


def _is_test_itself(outcome: Outcome) -> bool:
    return outcome.companions.get("p_value") == outcome.name
