"""What the k-nearest-neighbour rule tends to when n grows and k does not."""

import numpy as np
from scipy import special

from montestudy.errors import InputError
from montestudy.models.problems.gaussian import GaussianClasses


def limiting_risk(problem: GaussianClasses, k: int) -> float:
    """The limit of the risk for two classes and an odd k, to about 1e-5.

    The neighbours close in on x, so their labels become k independent draws from P(Y | x).
    """
    if k < 1 or k % 2 != 1 or len(problem.classes) != 2:
        raise InputError(f"The limit needs two classes and an odd k, unlike k = {k}.")
    x, weights = problem.points(2**16, seed=0)
    minus, plus = problem.conditional(x).T
    votes_plus = special.bdtrc(k // 2, k, plus)
    return float(np.sum(weights * (minus * votes_plus + plus * (1 - votes_plus))))
