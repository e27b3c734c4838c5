"""The problems and the losses, and which of them a run may ask for."""

from typing import Any

import numpy as np

from montestudy.models import DeterministicLabels, GaussianClasses, Regression, checks, two_classes

DELTA, SIGMA = 2.0, 0.5
PRIORS = {"balanced": 0.5, "rare": 0.1}

PROBLEMS: dict[str, Any] = {
    "balanced": two_classes(d=1, delta=DELTA, prior=PRIORS["balanced"]),
    "rare": two_classes(d=1, delta=DELTA, prior=PRIORS["rare"]),
    "three_classes": GaussianClasses([(0, 0.6, [-1, 0]), (1, 0.3, [1, -1]), (2, 0.1, [1, 1])]),
    "deterministic": DeterministicLabels(lambda x: 1.5 - np.sum(x**2, 1), d=2, features="normal"),
    "equal_noise": Regression(lambda x: x, SIGMA, features="normal"),
    "unequal_noise": Regression(lambda x: x, lambda x: SIGMA * np.exp(x / 2), features="normal"),
    "skewed_noise": Regression(lambda x: x, 1.0, "exponential", features="normal"),
}
REGRESSIONS = ("equal_noise", "unequal_noise", "skewed_noise")
# Rows are the true class and columns the prediction.
COSTS = {2: [[0, 1], [100, 0]], 3: [[0, 1, 3], [2, 0, 2], [30, 10, 0]]}
FOR_CLASSES, FOR_NUMBERS = ("zero_one", "costs", "log"), ("squared", "absolute", "huber")
N = 500  # the usual size of a training sample


def validate(problem: str, loss: str, n: int) -> None:
    checks.one_of("problem", problem, PROBLEMS)
    checks.one_of("loss", loss, FOR_CLASSES + FOR_NUMBERS)
    checks.count("n", n, 20, 100_000)


def suits(problem: str, loss: str) -> bool:
    """Classes and numbers have different losses. Unknown levels are left for `validate`."""
    unsuited = FOR_CLASSES if problem in REGRESSIONS else FOR_NUMBERS
    return problem not in PROBLEMS or loss not in unsuited
