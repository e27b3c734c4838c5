"""The line that a linear classifier draws, and how its score relates to that line."""

from typing import Any

import numpy as np

from montestudy.models.learners import classifiers as learners
from montestudy.models.learners import estimators
from montestudy.models.learners.rules import Boundary
from montestudy.models.problems.gaussian import Sample

DIRECTIONS = 180  # of the lines among which errors are counted, one degree apart


def fit(learner: Any, sample: Sample, at: np.ndarray) -> tuple[Boundary, np.ndarray]:
    """The line fitted to one sample, and the learner's own score at some points.

    `learner` is `logistic`, a linear scikit-learn classifier or a tree of depth 1. The score is
    P(+1 | x) − 1/2 if the learner has probabilities, and otherwise its decision function.
    """
    if not hasattr(learner, "fit"):
        rule = learner(sample.x[None], sample.y[None])
        return rule, rule.posterior(at)[0, :, 1] - 0.5
    fitted = estimators.fit(learner, sample.x, sample.y, int(sample.seed))
    if line := estimators.line(fitted):
        return line, fitted.decision_function(at)
    return _stump(fitted.tree_), fitted.predict_proba(at)[:, 1] - 0.5


def examine(learner: Any, batch: Sample, points: int = 128) -> dict[str, np.ndarray]:
    """The exact `risk` of each replicate's line, and three shares over the law of X.

    - `off_line`: cases in which the sign of the score is not the side of the line
    - `nonlinearity`: the variance of the score that no linear function of x explains
    - `disagreement`: cases that logistic regression, on the same sample, classifies otherwise
    """
    problem = batch.problem
    at, weights = map(np.array, zip(*(problem.points(points, s) for s in batch.seed), strict=True))
    samples = zip(batch.x, batch.y, batch.seed, at, strict=True)
    fits = [fit(learner, Sample(x, y, seed, problem), own) for x, y, seed, own in samples]
    rule = Boundary(
        np.concatenate([line.slope for line, _ in fits]),
        np.concatenate([line.intercept for line, _ in fits]),
    )
    scores, sides = np.array([score for _, score in fits]), rule.predict(at)
    reference = learners.logistic(batch.x, batch.y)
    return {
        "risk": problem.risk(rule),
        "off_line": np.sum(weights * ((scores >= 0) != (sides > 0)), axis=1),
        "nonlinearity": np.array(list(map(_unexplained, scores, at, weights))),
        "disagreement": np.sum(weights * (sides != reference.predict(at)), axis=1),
        **(reference.flags if learner is learners.logistic else {}),
    }


def _stump(tree: Any) -> Boundary:
    """If both leaves predict the same class, the line is at infinity."""
    left, right = np.where(tree.value[1:, 0, 1] >= 0.5, 1.0, -1.0)
    if left == right:
        return Boundary(np.zeros((1, tree.n_features)), np.array([right]))
    slope = right * np.eye(tree.n_features)[tree.feature[:1]]
    return Boundary(slope, -right * tree.threshold[:1])


def _unexplained(score: np.ndarray, x: np.ndarray, weights: np.ndarray) -> float:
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
    n, along = len(y), normals @ x.T
    labels = y[along.argsort(axis=1)]
    along.sort(axis=1)
    # A cut after the i-th point, with +1 above it, errs on the +1s up to there and the −1s beyond.
    errors = np.count_nonzero(y < 0) + np.cumsum(labels, axis=1, dtype=np.int32)
    fewer = np.minimum(errors, n - errors)
    turns, cuts = np.nonzero(fewer == fewer.min())
    room = along[turns, np.minimum(cuts + 1, n - 1)] - along[turns, cuts]
    turn, cut = turns[room.argmax()], cuts[room.argmax()]
    side = 1.0 if 2 * errors[turn, cut] <= n else -1.0
    if cut == n - 1:  # all lie on one side
        return np.array([-side, 0, 0])
    return side * np.append(-along[turn, cut : cut + 2].mean(), normals[turn])
