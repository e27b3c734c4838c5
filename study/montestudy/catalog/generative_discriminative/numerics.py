"""The numerical methods of this study, and the levels that its design and its claims share."""

import itertools
import math
from functools import cache, partial
from typing import Any

import numpy as np

from montestudy.models import GaussianClasses, Sample, ZeroOne, logistic, qda, two_classes
from montestudy.models.gaussian import Component
from montestudy.models.risk import fit_estimator, linear_boundary
from montestudy.models.rules import BINARY, Boundary, Generative

# Levels and constants


RHO = 0.6  # the correlation that naive Bayes ignores
NEW_PRIOR = 0.1  # P(Y = +1) after the priors shift
SIZES = [20, 50, 100, 200, 500, 1000]
LARGE = 4000  # where limits are judged, with allowances for biases of order 1/n
BOTH = ["lda", "logistic"]
PENALISED = ["penalised_logistic", "tuned_logistic"]


# A problem whose features are 0 or 1, and naive Bayes for such features


PRESENT = 0.7  # the chance that a feature is 1 in class +1. In class −1 it is 1 − PRESENT
COPIES, AGREES = 3, 0.95  # so many features only copy the first one, correctly with this chance
MAX_BINARY_FEATURES = 14  # since every pattern of the features is listed


class BinaryFeatures:
    """Two equally likely classes. Within each, all features but the copies are independent."""

    classes, loss = BINARY, ZeroOne()

    def __init__(self, d: int, copied: int = COPIES, share: float = 0.5):
        self.share = share  # of class +1 in a sample whose class sizes are fixed
        self.patterns = np.array(list(itertools.product([0.0, 1.0], repeat=d)))
        originals, copies = np.hsplit(self.patterns, [max(d - copied, 1)])
        chance_of_copies = np.where(copies == originals[:, :1], AGREES, 1 - AGREES).prod(axis=1)
        self.minus, self.plus = (  # the joint chances of each pattern and label
            np.where(originals == 1, chance, 1 - chance).prod(axis=1) * chance_of_copies / 2
            for chance in (1 - PRESENT, PRESENT)
        )

    def draw(self, rng: np.random.Generator, n: int, size: int, fixed: bool = False) -> Sample:
        count = len(self.patterns)
        if fixed:
            n_plus = min(max(round(self.share * n), 1), n - 1)
            minus = rng.choice(count, (size, n - n_plus), p=2 * self.minus)
            drawn = np.hstack([minus, count + rng.choice(count, (size, n_plus), p=2 * self.plus)])
        else:
            drawn = rng.choice(2 * count, (size, n), p=np.append(self.minus, self.plus))
        seed = rng.integers(2**32, size=size)
        return Sample(self.patterns[drawn % count], BINARY[drawn // count], seed, self)

    def risk(self, rule: Boundary, loss: Any = None) -> np.ndarray:
        predicts_plus = rule.slope @ self.patterns.T + rule.intercept[:, None] >= 0
        return np.where(predicts_plus, self.minus, self.plus).sum(axis=1)

    def bayes_loss(self, loss: Any = None) -> float:
        return float(np.minimum(self.minus, self.plus).sum())

    def naive_limit(self) -> Boundary:
        """The rule that `bernoulli_bayes` tends to as n grows."""
        plus, minus = (2 * joint[None] @ self.patterns for joint in (self.plus, self.minus))
        return _log_odds(plus, minus)


def bernoulli_bayes(x: np.ndarray, y: np.ndarray, classes: Any = BINARY) -> Boundary:
    """Naive Bayes for features that are 0 or 1, with one added to each count."""
    counts = [np.sum(y == label, axis=1) for label in (1, -1)]
    plus, minus = (
        (np.einsum("bn,bnj->bj", y == label, x) + 1) / (count[:, None] + 2)
        for label, count in zip((1, -1), counts, strict=True)
    )
    with np.errstate(divide="ignore"):  # a class that the sample lacks is never predicted
        rule = _log_odds(plus, minus).shifted(np.log(counts[0] / counts[1]).clip(-1e6, 1e6))
    return Boundary(rule.slope, rule.intercept, flags={"missing_class": np.minimum(*counts) == 0})


def _log_odds(plus: np.ndarray, minus: np.ndarray) -> Boundary:
    """With equal priors, from the chances of each feature in the two classes."""
    absent = np.log((1 - plus) / (1 - minus))
    return Boundary(np.log(plus / minus) - absent, absent.sum(axis=1))


def standardised(learner: Any, x: np.ndarray, y: np.ndarray, classes: Any = BINARY) -> Boundary:
    """Fit a linear rule to features that are divided by their standard deviations in the sample."""
    spread = x.std(axis=1)
    rule = learner(x / spread[:, None], y, classes)
    return Boundary(rule.slope / spread, rule.intercept, flags=rule.flags)


# Populations that differ from the training data, and rules that adapt without a refit


def selected_by_x(problem: GaussianClasses, centre: float, floor: float) -> GaussianClasses:
    """The law of the cases that are kept, with chance floor + (1 − floor)·exp(−(x₁ − centre)²/2).

    The chance ignores the label, so P(Y | x) is as before. A normal density times that bell is
    again normal, so each component splits into itself and a narrower one.
    """
    parts = []
    for label, weight, mean, covariance in zip(
        problem.labels, problem.weights, problem.means, problem.covariances, strict=True
    ):
        gap, spread, cross = centre - mean[0], 1 + covariance[0, 0], covariance[0]
        bell = (1 - floor) * np.exp(-(gap**2) / spread / 2) / np.sqrt(spread)
        narrow = mean + cross * gap / spread, covariance - np.outer(cross, cross) / spread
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
    new = qda(x, np.full(x.shape[:2], label), [label])
    return Generative(
        np.append(rule.classes, label),
        np.hstack([rule.priors * (1 - prior), new.priors * prior]),
        np.hstack([rule.means, new.means]),
        np.hstack([rule.precisions, new.precisions]),
        np.hstack([rule.log_dets, new.log_dets]),
        {name: flag | new.flags[name] for name, flag in rule.flags.items()},
    )


# The problems. Each is a function of d, and features beyond the second are noise.


def spherical(d: int, delta: float = 2.0, prior: float = 0.5) -> GaussianClasses:
    return two_classes("spherical", d, delta, prior)


@cache
def paired(gap: tuple[float, float], d: int) -> GaussianClasses:
    """The first two features have correlation RHO in each class, and their means differ by gap."""
    mean, covariance = np.append(gap, np.zeros(d - 2)) / 2, np.eye(d)
    covariance[0, 1] = covariance[1, 0] = RHO
    return GaussianClasses([(1, 0.5, mean, covariance), (-1, 0.5, -mean, covariance)])


misleading, harmless, opposed = (partial(paired, gap) for gap in ((3, 0), (1, 1), (1, -1)))
binary = cache(BinaryFeatures)


@cache
def three_classes(d: int) -> GaussianClasses:
    first, second = np.eye(d)[:2]
    return GaussianClasses([(0, 1 / 3, -first), (1, 1 / 3, first), (2, 1 / 3, 2 * second)])


@cache
def selected(floor: float, d: int) -> GaussianClasses:
    """`spherical`, where cases with x₁ near 3 are the most likely to be recorded."""
    return selected_by_x(spherical(d), centre=3, floor=floor)


selection, bell_selection = partial(selected, 0.02), partial(selected, 0)


# How good a classifier's densities and probabilities are, apart from its decisions


CONFIDENCE_BINS = 5  # of equal width, for a confidence between 1/2 and 1


def kl_divergence(problem: GaussianClasses, rule: Generative) -> np.ndarray:
    """The Kullback-Leibler divergence from each true normal class to its fit, averaged by prior."""
    order = np.argsort(problem.labels)
    covariances, gaps = problem.covariances[order], problem.means[order] - rule.means
    second_moments = covariances + gaps[..., :, None] * gaps[..., None, :]
    traces = np.sum(rule.precisions * second_moments, axis=(2, 3))
    by_class = (traces - problem.d + rule.log_dets - np.linalg.slogdet(covariances)[1]) / 2
    return np.sum(by_class * problem.priors, axis=1)


def calibration_of(rule: Boundary, sample: Sample, points: int = 256) -> dict[str, np.ndarray]:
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
    bins = np.minimum((2 * stated - 1) * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    inside = weights[..., None] * (bins[..., None] == np.arange(CONFIDENCE_BINS))
    return {
        "overconfidence": np.sum(weights * (stated - right), axis=1),
        "cases": inside.sum(axis=1),
        "stated": np.einsum("bm,bmk->bk", stated, inside),
        "right": np.einsum("bm,bmk->bk", right, inside),
    }


# The line that a linear classifier draws, and how its score relates to that line


DIRECTIONS = 180  # of the lines among which errors are counted, one degree apart


def fit_line(learner: Any, sample: Sample, x_new: np.ndarray) -> tuple[Boundary, np.ndarray]:
    """The line fitted to one sample, and the learner's own score at some points.

    `learner` is `logistic`, a linear scikit-learn classifier or a tree of depth 1. The score is
    P(+1 | x) − 1/2 if the learner has probabilities, and otherwise its decision function.
    """
    if not hasattr(learner, "fit"):
        rule = learner(sample.x[None], sample.y[None])
        return rule, rule.posterior(x_new)[0, :, 1] - 0.5
    fitted = fit_estimator(learner, sample.x, sample.y, int(sample.seed))
    if line := linear_boundary(fitted):
        return line, fitted.decision_function(x_new)
    return _stump_boundary(fitted.tree_), fitted.predict_proba(x_new)[:, 1] - 0.5


def examine_line(learner: Any, batch: Sample, points: int = 128) -> dict[str, np.ndarray]:
    """The exact `risk` of each replicate's line, and three shares over the law of X.

    - `off_line`: cases in which the sign of the score is not the side of the line
    - `nonlinearity`: the variance of the score that no linear function of x explains
    - `disagreement`: cases that logistic regression, on the same sample, classifies otherwise
    """
    problem = batch.problem
    x_new, weights = map(
        np.array, zip(*(problem.points(points, s) for s in batch.seed), strict=True)
    )
    samples = zip(batch.x, batch.y, batch.seed, x_new, strict=True)
    fits = [fit_line(learner, Sample(x, y, seed, problem), where) for x, y, seed, where in samples]
    rule = Boundary(
        np.concatenate([line.slope for line, _ in fits]),
        np.concatenate([line.intercept for line, _ in fits]),
    )
    scores, sides = np.array([score for _, score in fits]), rule.predict(x_new)
    reference = logistic(batch.x, batch.y)
    return {
        "risk": problem.risk(rule),
        "off_line": np.sum(weights * ((scores >= 0) != (sides > 0)), axis=1),
        "nonlinearity": np.array(list(map(_nonlinear_share, scores, x_new, weights))),
        "disagreement": np.sum(weights * (sides != reference.predict(x_new)), axis=1),
        **(reference.flags if learner is logistic else {}),
    }


def _stump_boundary(tree: Any) -> Boundary:
    """If both leaves predict the same class, the line is at infinity."""
    left, right = np.where(tree.value[1:, 0, 1] >= 0.5, 1.0, -1.0)
    if left == right:
        return Boundary(np.zeros((1, tree.n_features)), np.array([right]))
    slope = right * np.eye(tree.n_features)[tree.feature[:1]]
    return Boundary(slope, -right * tree.threshold[:1])


def _nonlinear_share(score: np.ndarray, x: np.ndarray, weights: np.ndarray) -> float:
    root = np.sqrt(weights)
    target, features = root * (score - weights @ score), root[:, None] * (x - weights @ x)
    residual = target - features @ np.linalg.lstsq(features, target)[0]
    return float(residual @ residual / (target @ target)) if target.any() else 0.0


def fewest_errors(x: np.ndarray, y: np.ndarray, classes: Any = None) -> Boundary:
    """The line in the plane with the least 0-1 loss on the sample, among DIRECTIONS of them.

    Of lines that tie, it takes the one that is furthest from its nearest points.
    """
    angles = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    lines = np.array([_fewest_errors(*sample, normals) for sample in zip(x, y, strict=True)])
    return Boundary(lines[:, 1:], lines[:, 0])


def _fewest_errors(x: np.ndarray, y: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The intercept and slope for one sample. A batch's arrays would not fit in the cache."""
    n, projections = len(y), normals @ x.T
    labels = y[projections.argsort(axis=1)]
    projections.sort(axis=1)
    # A cut after the i-th point, with +1 above it, errs on the +1s up to there and the −1s beyond.
    errors = np.count_nonzero(y < 0) + np.cumsum(labels, axis=1, dtype=np.int32)
    fewer = np.minimum(errors, n - errors)
    directions, cuts = np.nonzero(fewer == fewer.min())
    gaps = projections[directions, np.minimum(cuts + 1, n - 1)] - projections[directions, cuts]
    direction, cut = directions[gaps.argmax()], cuts[gaps.argmax()]
    side = 1.0 if 2 * errors[direction, cut] <= n else -1.0
    if cut == n - 1:  # all lie on one side
        return np.array([-side, 0, 0])
    return side * np.append(-projections[direction, cut : cut + 2].mean(), normals[direction])


# How often a hyperplane can split a sample whose labels are pure noise


def separable_share(n: int, d: int) -> float:
    """The share of the 2ⁿ labellings of n points that a linear rule with an intercept can fit.

    This is Cover's (1965) count, for points in general position in d dimensions. It includes the
    two labellings with a single class.
    """
    return sum(math.comb(n - 1, k) for k in range(d + 1)) / 2 ** (n - 1)
