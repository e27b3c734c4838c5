"""Claims that a simulation can contradict, and the rules that give each its verdict."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from montereport.stats.estimates import Estimate

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
FEWEST_REPS = 100  # below this, an MCSE is too rough to judge by
ROUNDING = 1e-9


@dataclass(frozen=True)
class Check:
    estimate: Estimate
    relation: str
    theory: float
    what: str
    allowance: float = 0.0
    margin: float = math.nan

    def verdict(self, z: float) -> str:
        """Judge by the interval of `z` MCSEs around the estimate."""
        gap, reach = self.estimate.value - self.theory, z * self.estimate.mcse
        if self.estimate.n < FEWEST_REPS or math.isnan(gap + reach):
            return INCONCLUSIVE
        reach += ROUNDING * max(abs(self.theory), 1e-3)
        if self.relation != "=":
            gap = gap if self.relation == ">" else -gap
            return SUPPORTED if gap > reach else CONTRADICTED if gap < -reach else INCONCLUSIVE
        if not self.estimate.mcse and self.estimate.value in (0, 1) and abs(gap) > reach:
            reach = z**2 / (self.estimate.n + z**2)  # a share with no events: Wilson's bound
        # A wide MCSE is also a rough one, so it takes a gross miss for it to contradict.
        is_sharp = reach < self.margin
        needed = reach if is_sharp else 3 * reach
        if self.estimate.is_spread and 0 < self.estimate.value < self.theory:
            needed *= self.theory / self.estimate.value  # the MCSE that theory would imply
        if abs(gap) > self.allowance + needed:
            return CONTRADICTED
        agrees = abs(gap) <= self.allowance + reach
        return SUPPORTED if agrees and abs(gap) + reach < self.margin else INCONCLUSIVE


def equals(
    estimate: Estimate, theory: float, *, margin: float, allowance: float = 0.0, what: str = ""
) -> Check:
    """Check that the estimate is `theory`, to within `allowance` if that is only a limit.

    Support also needs the data to rule out the alternative: a value `margin` away from theory.
    """
    if not 0 <= allowance < margin:
        raise ValueError(f"The margin ({margin}) must exceed the allowance ({allowance}).")
    return Check(estimate, "=", float(theory), what, float(allowance), float(margin))


def above(estimate: Estimate, bound: float = 0.0, *, what: str = "") -> Check:
    """Check an ordering. For two estimates, pass their difference."""
    return Check(estimate, ">", float(bound), what)


def below(estimate: Estimate, bound: float = 0.0, *, what: str = "") -> Check:
    return Check(estimate, "<", float(bound), what)


Checks = Callable[[Any], Iterable[Check]]  # a function of the Results


@dataclass(frozen=True)
class Claim:
    statement: str
    checks: Checks
    control: bool
    figure: str | None


class Claims(list[Claim]):
    """A study's claims. Each is a function that takes the results and yields checks."""

    def add(self, statement: str, *, figure: str | None = None) -> Callable[[Checks], Checks]:
        return self._decorator(statement, False, figure)

    def control(self, statement: str, *, figure: str | None = None) -> Callable[[Checks], Checks]:
        """Add a statement known to be false. It shows that the checks can fail."""
        return self._decorator(statement, True, figure)

    def _decorator(self, statement: str, control: bool, figure: str | None) -> Any:
        def register(checks: Checks) -> Checks:
            self.append(Claim(statement, checks, control, figure))
            return checks

        return register


def overall(verdicts: Iterable[str]) -> str:
    """A claim stands only if every check of it does."""
    found = set(verdicts)
    return next(verdict for verdict in (CONTRADICTED, INCONCLUSIVE, SUPPORTED) if verdict in found)
