"""How a replicate is drawn, and the methods that are applied to it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from montestudy.catalog.consistency import likelihood, thresholds
from montestudy.catalog.consistency.levels import LAWS, NEIGHBOURS, PROBLEMS, THETA
from montestudy.catalog.consistency.neighbours import Neighbours
from montestudy.models import NadarayaWatsonClassifier, Sample, checks, scored
from montestudy.models.learners.rules import Boundary

Outcomes = dict[str, Any]

# Each schedule lets the rule grow more flexible, while ever more points bear on each decision.
GROWING: dict[str, Callable[[int], Any]] = {
    "knn": lambda n: Neighbours(math.isqrt(n) | 1),
    "nadaraya_watson": lambda n: NadarayaWatsonClassifier(bandwidth=2 * n ** (-1 / 6)),
    "cart": lambda n: DecisionTreeClassifier(min_samples_leaf=round(math.sqrt(n) / 2)),
    "svm": lambda n: SVC(gamma=0.25, C=10 * n ** (-1 / 4)),
    "network": lambda n: MLPClassifier(
        [round(n ** (1 / 3))], "tanh", solver="lbfgs", alpha=1, tol=1e-3, max_iter=1000
    ),
}
SCHEDULES = GROWING | {
    "full_tree": lambda n: DecisionTreeClassifier(),
    "knn_1": lambda n: Neighbours(1),
    "knn_3": lambda n: Neighbours(3),
    "knn_15": lambda n: Neighbours(15),
}
METHODS_OF = {
    "exponential": ["mle"],
    "gamma": ["mle"],
    "spherical": ["lda", "constant", "knn", *NEIGHBOURS],
    "mixture": ["lda", "knn_1", "knn_3", "full_tree", *GROWING],
    "many_features": ["lda", "fixed_rule", "best_threshold"],
}


def validate(problem: str, n: int) -> None:
    checks.one_of("problem", problem, METHODS_OF)
    checks.count("n", n, max(NEIGHBOURS.values()), 100_000)


def draw(rng: np.random.Generator, problem: str, n: int) -> np.ndarray | Sample:
    return (LAWS[problem] if problem in LAWS else PROBLEMS[problem]).draw(rng, n)


def mle(x: np.ndarray, problem: str) -> Outcomes:
    """Fit the exponential model. `drift` is the worst error from the first tenth of x onwards."""
    law, path = LAWS[problem], likelihood.path(x)
    return {
        "estimate": path[-1],
        "drift": abs(path[len(x) // 10 - 1 :] - law.closest).max(),
        "log_likelihood": likelihood.log_likelihood(THETA, x.mean()),
        "divergence": law.divergence(path[-1]),
    }


def classify(method: str, sample: Sample, problem: str, n: int) -> Outcomes:
    """Predicting the sample can cost more than all the rest, so it is done only where studied."""
    studied = method in ("knn_1", "full_tree") or (method, problem) == ("knn", "spherical")
    return scored(SCHEDULES[method](n), points=512, train_loss=studied)(sample)


def unfitted(slope: float, intercept: float, x: np.ndarray, *_: np.ndarray) -> Boundary:
    """A learner that ignores its data, and always gives the score slope·x₁ + intercept."""
    size, _n, d = x.shape
    return Boundary(slope * np.eye(d)[np.zeros(size, int)], np.full(size, intercept))


def best_threshold(sample: Sample) -> Outcomes:
    """The threshold with the least training loss, and the `worst_gap` of any in the class."""
    train, risk = thresholds.train_losses(sample.x, sample.y), thresholds.risks(sample.problem)
    best = train.argmin()
    return {
        "risk": risk.flat[best],
        "excess_risk": risk.flat[best] - sample.problem.bayes_loss(),
        "train_loss": train.flat[best],
        "worst_gap": abs(train - risk).max(),
    }
