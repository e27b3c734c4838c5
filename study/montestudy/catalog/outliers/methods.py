"""How a replicate is drawn, and the methods that are applied to it."""

from typing import Any

import numpy as np

from montestudy.models import Sample, lda, logistic, robust_lda, robust_logistic, two_classes
from montestudy.models.problems.families import contaminated

LEARNERS: dict[str, Any] = {
    "lda": lda,
    "logistic": logistic,
    "robust_lda": robust_lda,
    "robust_logistic": robust_logistic,
}
PLAIN, ROBUST = ("lda", "logistic"), ("robust_lda", "robust_logistic")


def draw(
    rng: np.random.Generator,
    size: int,
    kind: str,
    eps: float,
    distance: float,
    classes: str,
    n: int,
    d: int,
    delta: float,
) -> Sample:
    """Training data with outliers. The fitted rule is judged on the clean problem."""
    sample = contaminated(kind, eps, distance, classes, d, delta).draw(rng, n, size)
    return sample._replace(problem=two_classes("spherical", d, delta))
