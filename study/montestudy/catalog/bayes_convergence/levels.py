"""The levels of the factors, and which of them a run may ask for."""

from typing import Any

from montestudy import grid
from montestudy.models import checks, two_classes

LARGE = 5000  # where limits are judged
SIZES = [10, 20, 50, 100, 200, 500, 1000, LARGE]
DELTAS = [1, 1.5, 2, 2.5, 3, 3.5]
# The scenario from which each sweep departs.
USUAL: dict[str, Any] = {
    "problem": "spherical",
    "n": LARGE,
    "d": 2,
    "delta": 2.0,
    "prior": 0.5,
    "sampling": "random",
}


def sweep(**levels: Any) -> list[dict[str, Any]]:
    """Scenarios around the usual one."""
    return grid(**USUAL | levels)


def validate(problem: str, n: int, d: int, delta: float, prior: float, sampling: str) -> None:
    checks.one_of("sampling", sampling, ("random", "fixed"))
    checks.sample_size(n, d)
    two_classes(problem, d, delta, prior)
