"""Populations that differ from the training data, and rules that adapt without a refit."""

import numpy as np

from montestudy.models.learners import classifiers as learners
from montestudy.models.learners.rules import Boundary, Generative
from montestudy.models.problems.gaussian import Component, GaussianClasses


def selected(problem: GaussianClasses, centre: float, floor: float) -> GaussianClasses:
    """The law of the cases that are kept, with chance floor + (1 − floor)·exp(−(x₁ − centre)²/2).

    The chance ignores the label, so P(Y | x) is as before. A normal density times that bell is
    again normal, so each component splits into itself and a narrower one.
    """
    parts = []
    for label, weight, mean, covariance in zip(
        problem.labels, problem.weights, problem.means, problem.covariances, strict=True
    ):
        gap, spread, pull = centre - mean[0], 1 + covariance[0, 0], covariance[0]
        bell = (1 - floor) * np.exp(-(gap**2) / spread / 2) / np.sqrt(spread)
        narrow = mean + pull * gap / spread, covariance - np.outer(pull, pull) / spread
        parts += [Component(label, weight * floor, mean, covariance)]
        parts += [Component(label, weight * bell, *narrow)]
    total = sum(part.weight for part in parts)
    return GaussianClasses(part._replace(weight=part.weight / total) for part in parts)


def with_prior(rule: Boundary, y: np.ndarray, prior: float) -> Boundary:
    """Log-odds that were fitted to the labels y, moved to a population with P(Y = +1) = prior."""
    share = np.mean(y > 0, axis=1)
    return rule.shifted(np.log(prior / (1 - prior) * (1 - share) / share))


def with_class(rule: Generative, x: np.ndarray, prior: float) -> Generative:
    """QDA with one more class, fitted to its own points x. The old densities stay as they are."""
    label = rule.classes[-1] + 1
    new = learners.qda(x, np.full(x.shape[:2], label), [label])
    return Generative(
        np.append(rule.classes, label),
        np.hstack([rule.priors * (1 - prior), new.priors * prior]),
        np.hstack([rule.means, new.means]),
        np.hstack([rule.precisions, new.precisions]),
        np.hstack([rule.log_dets, new.log_dets]),
        {name: flag | new.flags[name] for name, flag in rule.flags.items()},
    )
