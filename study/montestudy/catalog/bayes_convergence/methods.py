"""How a replicate is drawn, and the methods that are applied to it."""

from typing import Any

import numpy as np

from montestudy.models import Sample, lda, logistic, naive_bayes, qda, two_classes

LEARNERS: dict[str, Any] = {
    "lda": lda,
    "qda": qda,
    "naive_bayes": naive_bayes,
    "logistic": logistic,
}


def draw(
    rng: np.random.Generator,
    size: int,
    problem: str,
    n: int,
    d: int,
    delta: float,
    prior: float,
    sampling: str,
) -> Sample:
    return two_classes(problem, d, delta, prior).draw(rng, n, size, fixed=sampling == "fixed")
