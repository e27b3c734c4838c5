"""Turn a learner into a method of a study: fit it, and report its true risk."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from montestudy.errors import InputError
from montestudy.models.kernels import fitting
from montestudy.models.learners import estimators
from montestudy.models.learners.classifiers import as_labels, by_feature
from montestudy.models.learners.rules import Boundary
from montestudy.models.problems.gaussian import Sample
from montestudy.models.problems.losses import Costs, LogLoss, Loss

Outcomes = dict[str, Any]


class _Wanted(NamedTuple):
    points: int
    coefficients: bool
    train_loss: bool


def scored(
    learner: Any,
    loss: Loss | None = None,
    *,
    points: int = 4096,
    coefficients: bool = False,
    train_loss: bool = True,
) -> Callable[[Sample], Outcomes]:
    """A method with the outcomes `risk`, `excess_risk` and `train_loss`, plain or batched.

    `learner` is one of ours, or any scikit-learn classifier, regressor or pipeline. Ours act on
    their posterior as `loss` demands, and an estimator acts as its `predict` does. The risk of a
    linear or quadratic rule for two classes is exact. For any other, the known conditional excess
    loss is averaged over `points` that all methods share and that differ between replicates.
    """
    is_estimator = hasattr(learner, "fit")
    if isinstance(learner, type) or not (is_estimator or callable(learner)):
        raise InputError(f"scored takes a learner, or an estimator such as SVC(), not {learner}.")

    # Chosen here, so that only an estimator's results depend on the version of scikit-learn.
    score = _estimators if is_estimator else _learner
    wanted = _Wanted(points, coefficients, train_loss)

    def method(sample: Sample) -> Outcomes:
        if not isinstance(sample, Sample):
            raise TypeError("a scored method needs draw to return problem.draw(...)")
        is_plain = sample.x.ndim == 2
        if is_plain:
            sample = Sample(sample.x[None], sample.y[None], sample.seed[None], sample.problem)
        outcomes = score(learner, sample, loss or sample.problem.loss, wanted)
        return {name: values[0] for name, values in outcomes.items()} if is_plain else outcomes

    return method


def _has_exact_risk(loss: Loss, problem: Any) -> TypeGuard[Costs]:
    return hasattr(problem, "risk") and len(problem.classes) == 2 and isinstance(loss, Costs)


def _learner(learner: Any, sample: Sample, loss: Loss, wanted: _Wanted) -> Outcomes:
    classes = sample.problem.classes
    rule = learner(sample.x, sample.y, classes)
    if not _has_exact_risk(loss, sample.problem):
        outcomes = _integrated(lambda x: loss.best(rule.posterior(x)), sample, loss, wanted)
        return outcomes | rule.flags
    boundary = rule.boundary()
    outcomes = _exact(boundary.shifted(-loss.log_odds_threshold()), sample, loss, wanted)
    if wanted.coefficients and boundary.quadratic is None:
        outcomes |= {"intercept": boundary.intercept, "slope": boundary.slope}
    elif wanted.coefficients:
        outcomes["curvature"] = np.einsum("bjj->b", boundary.quadratic)
    return outcomes | rule.flags


def _estimators(estimator: Any, sample: Sample, loss: Loss, wanted: _Wanted) -> Outcomes:
    rows = [
        _estimator(estimator, Sample(x[None], y[None], seed[None], sample.problem), loss, wanted)
        for x, y, seed in zip(sample.x, sample.y, sample.seed, strict=True)
    ]
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _estimator(estimator: Any, sample: Sample, loss: Loss, wanted: _Wanted) -> Outcomes:
    fitted = estimators.fit(estimator, sample.x[0], sample.y[0], int(sample.seed[0]))
    classes = sample.problem.classes
    if classes is None:
        return _integrated(lambda x: fitted.predict(x[0])[None], sample, loss, wanted)
    if isinstance(loss, LogLoss):
        posterior = estimators.posterior
        return _integrated(lambda x: posterior(fitted, x[0], classes)[None], sample, loss, wanted)
    if _has_exact_risk(loss, sample.problem) and (line := estimators.line(fitted)):
        return _exact(line, sample, loss, wanted)
    predict = estimators.predicted_class
    return _integrated(lambda x: predict(fitted, x[0], classes)[None], sample, loss, wanted)


def _exact(rule: Boundary, sample: Sample, loss: Costs, wanted: _Wanted) -> Outcomes:
    x, y, risk = sample.x, sample.y, sample.problem.risk(rule, loss)
    outcomes = {"risk": risk, "excess_risk": risk - sample.problem.bayes_loss(loss)}
    if not wanted.train_loss:
        return outcomes
    if rule.quadratic is None and loss.matrix is None:
        train = fitting.training_errors(by_feature(x), as_labels(y), rule.slope, rule.intercept)
    else:
        train = loss((y > 0).view(np.int8), (rule.score(x) >= 0).view(np.int8)).mean(axis=1)
    return outcomes | {"train_loss": train}


def _integrated(
    act: Callable[..., np.ndarray], sample: Sample, loss: Loss, wanted: _Wanted
) -> Outcomes:
    """`act` maps points of shape (size, m, d) to actions."""
    problem = sample.problem
    drawn = [problem.points(wanted.points, int(seed)) for seed in sample.seed]
    excess = np.empty(len(drawn))
    for k, action in enumerate(act(np.array([x for x, _ in drawn]))):
        law = problem.conditional(drawn[k][0])
        regret = loss.expected(law, action) - loss.expected(law, loss.best(law))
        excess[k] = np.sum(drawn[k][1] * regret)
    outcomes = {"risk": problem.bayes_loss(loss) + excess, "excess_risk": excess}
    if not wanted.train_loss:
        return outcomes
    y = sample.y if problem.classes is None else np.searchsorted(problem.classes, sample.y)
    return outcomes | {"train_loss": loss(y, act(sample.x)).mean(axis=1)}
