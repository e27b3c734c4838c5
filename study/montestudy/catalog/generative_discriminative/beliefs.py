"""How good a classifier's densities and probabilities are, apart from its decisions."""

import numpy as np

from montestudy.models.learners.rules import Boundary, Generative
from montestudy.models.problems.gaussian import GaussianClasses, Sample

BINS = 5  # of equal width, for a confidence between 1/2 and 1


def divergence(problem: GaussianClasses, rule: Generative) -> np.ndarray:
    """The Kullback-Leibler divergence from each true normal class to its fit, averaged by prior."""
    order = np.argsort(problem.labels)
    covariances, gaps = problem.covariances[order], problem.means[order] - rule.means
    second_moments = covariances + gaps[..., :, None] * gaps[..., None, :]
    traces = np.sum(rule.precisions * second_moments, axis=(2, 3))
    each = (traces - problem.d + rule.log_dets - np.linalg.slogdet(covariances)[1]) / 2
    return np.sum(each * problem.priors, axis=1)


def calibration(rule: Boundary, sample: Sample, points: int = 256) -> dict[str, np.ndarray]:
    """Compare a rule's confidence, the probability that it gives its own prediction, with fact.

    `overconfidence` is the mean confidence minus the accuracy. In each bin of confidence, `cases`
    is the share of new cases, and `stated` and `right` are the shares of all cases that the rule
    expects to get right, and does.
    """
    drawn = [sample.problem.points(points, int(seed)) for seed in sample.seed]
    x, weights = map(np.array, zip(*drawn, strict=True))
    plus = sample.problem.conditional(x.reshape(-1, x.shape[-1]))[:, 1].reshape(weights.shape)
    score = rule.score(x)
    stated, right = 1 / (1 + np.exp(-abs(score))), np.where(score >= 0, plus, 1 - plus)
    bins = np.minimum((2 * stated - 1) * BINS, BINS - 1).astype(int)
    inside = weights[..., None] * (bins[..., None] == np.arange(BINS))
    return {
        "overconfidence": np.sum(weights * (stated - right), axis=1),
        "cases": inside.sum(axis=1),
        "stated": np.einsum("bm,bmk->bk", stated, inside),
        "right": np.einsum("bm,bmk->bk", right, inside),
    }
