"""The named two-class problems of the studies, and the ways in which outliers spoil them."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from montestudy.errors import InputError
from montestudy.models import checks
from montestudy.models.problems.gaussian import Component, GaussianClasses

PROBLEMS = ("spherical", "correlated", "unequal_covariance", "mixture")
MOVED = ("correct_side", "wrong_side", "orthogonal", "inflated")
KINDS = (*MOVED, "flipped")  # a flipped label has no distance
CORRELATION = 0.8


@lru_cache(maxsize=256)
def two_classes(
    problem: str = "spherical", d: int = 2, delta: float = 2.0, prior: float = 0.5
) -> GaussianClasses:
    """A problem with P(Y = +1) = `prior`. Features beyond the second are standard normal noise.

    `spherical` has classes N(±(delta/2)·e₁, I). In `correlated` the means are as far apart in
    Mahalanobis distance, so the Bayes loss is the same.
    """
    checks.one_of("problem", problem, PROBLEMS)
    checks.count("d", d, 1, 200)
    checks.between("delta", delta, 0, 100)
    checks.between("prior", prior, 0.0001, 0.9999)
    if d < 2 and problem != "spherical":
        raise InputError(f"The problem '{problem}' needs d of at least 2, not {d}.")

    def part(
        label: int, share: float, mean: list[float], plane: ArrayLike | None = None
    ) -> Component:
        covariance = np.eye(d)
        if plane is not None:
            covariance[:2, :2] = plane
        centre = delta / 2 * np.append(mean, np.zeros(d))[:d]
        return Component(label, share * (prior if label > 0 else 1 - prior), centre, covariance)

    if problem == "spherical":
        return GaussianClasses([part(1, 1, [1]), part(-1, 1, [-1])])
    if problem == "correlated":
        shared, gap = [[1, CORRELATION], [CORRELATION, 1]], np.sqrt(1 - CORRELATION**2)
        return GaussianClasses([part(1, 1, [gap], shared), part(-1, 1, [-gap], shared)])
    if problem == "unequal_covariance":
        wide, narrow = [[6, 3], [3, 6]], [[0.5, -0.4], [-0.4, 0.5]]
        return GaussianClasses([part(1, 1, [1], wide), part(-1, 1, [-1], narrow)])
    plus = [part(1, 0.7, [1.5, 0]), part(1, 0.3, [-4.5, 2])]
    return GaussianClasses([*plus, part(-1, 0.8, [-1.5, 0]), part(-1, 0.2, [5, 1])])


@lru_cache(maxsize=256)
def contaminated(
    kind: str, eps: float, distance: float, classes: str = "one", d: int = 2, delta: float = 2.0
) -> GaussianClasses:
    """The law of `spherical` training data in which a point is an outlier with probability `eps`.

    That holds for class +1 or, if `classes` is "both", also for class −1, mirrored.
    """
    checks.one_of("kind", kind, KINDS)
    checks.one_of("classes", classes, ("one", "both"))
    checks.between("eps", eps, 0, 1)
    checks.between("distance", distance, 0.001 if kind == "inflated" else 0, 100_000)
    if kind == "orthogonal" and d < 2:
        raise InputError(f"An orthogonal outlier needs d of at least 2, not {d}.")
    clean, axes = two_classes("spherical", d, delta).means[0], np.eye(d)
    mean = {
        "correct_side": distance * axes[0],
        "wrong_side": -distance * axes[0],
        "orthogonal": clean + distance * axes[min(1, d - 1)],
    }.get(kind, clean)
    covariance = axes * distance**2 if kind == "inflated" else axes
    label, mirrored = -1 if kind == "flipped" else 1, eps if classes == "both" else 0
    return GaussianClasses(
        [
            (label, eps / 2, mean, covariance),
            (1, (1 - eps) / 2, clean),
            (-1, (1 - mirrored) / 2, -clean),
            (-label, mirrored / 2, -mean, covariance),
        ]
    )
