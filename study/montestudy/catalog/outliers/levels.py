"""The levels of the factors, and which of them a run may ask for."""

from typing import Any

from montestudy import grid
from montestudy.models import checks
from montestudy.models.problems.families import contaminated

# The scenario from which each sweep departs, and the other levels that the sweeps visit.
USUAL: dict[str, Any] = {
    "kind": "flipped",
    "eps": 0.05,
    "distance": 0.0,
    "classes": "one",
    "n": 200,
    "d": 2,
    "delta": 2.0,
}
DISTANCES = [2, 5, 10, 20, 30, 40, 50, 100]
RATES = [0.01, 0.02, 0.1, 0.2]
SIZES = [50, 1000, 5000]


def sweep(**levels: Any) -> list[dict[str, Any]]:
    """Scenarios around the usual one. Each has a clean twin, drawn from the same numbers."""
    scenarios = grid(**USUAL | levels)
    return scenarios + [scenario | {"eps": 0.0} for scenario in scenarios]


def validate(
    kind: str, eps: float, distance: float, classes: str, n: int, d: int, delta: float
) -> None:
    checks.sample_size(n, d)
    contaminated(kind, eps, distance, classes, d, delta)
