"""The levels of the factors, and which of them a run may ask for."""

from typing import Any

import numpy as np

from montestudy.models import checks

CURVES = {"wave": lambda x: np.sin(2 * np.pi * x), "ramp": lambda x: np.cos(np.pi * x)}
N, SIGMA = 50, 0.5
NEW = 20  # new responses at each design point, on which a fit is tested
CUT = 0.5  # for 0-1 loss, the class of a response or a prediction is whether it reaches this
DEGREE = 5  # of the polynomial that ridge and lasso penalise

# The setting of each method at complexity 1 (rigid) to 6 (flexible).
SETTINGS: dict[str, list[Any]] = {
    "least_squares": [1, 2, 3, 5, 8, 12],  # degree
    "ridge": [10, 1, 0.3, 0.1, 0.01, 0.001],  # penalty
    "lasso": [10, 3, 1, 0.3, 0.1, 0.01],  # penalty
    "knn": [25, 15, 9, 5, 3, 1],  # neighbours: odd, so that none are tied
    "nadaraya_watson": [0.2, 0.1, 0.05, 0.03, 0.02, 0.01],  # bandwidth
    "cart": [2, 3, 5, 8, 16, 50],  # leaves
    "monotonic": [2, 4, 8, 16, 32, 64],  # bins
    "network": [1, 2, 3, 4, 8, 16],  # hidden units
}


def validate(curve: str, complexity: int, n: int, sigma: float) -> None:
    checks.one_of("curve", curve, CURVES)
    checks.count("complexity", complexity, 1, 6)
    checks.count("n", n, 25, 500)
    checks.between("sigma", sigma, 0.1, 10)
