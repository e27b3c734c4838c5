"""How often a hyperplane can split a sample whose labels are pure noise."""

import math


def theory(experiment: str, outcome: str, n: int, d: int) -> dict[str, float]:
    is_covered = (experiment, outcome) == ("no_signal", "separated")
    return {"mean": separable_share(n, d)} if is_covered else {}


def separable_share(n: int, d: int) -> float:
    """The share of the 2ⁿ labellings of n points that a linear rule with an intercept can fit.

    This is Cover's (1965) count, for points in general position in d dimensions. It includes the
    two labellings with a single class.
    """
    return sum(math.comb(n - 1, k) for k in range(d + 1)) / 2 ** (n - 1)
