"""Turn a learner into a method of a study: fit it, and report its true risk."""

from collections.abc import Callable
from typing import Any

import numpy as np

from montestudy.models import fitting
from montestudy.models.learners import as_labels, by_feature
from montestudy.models.problems import Sample

Outcomes = dict[str, Any]


def scored(learner: Any, *, coefficients: bool = False) -> Callable[[Sample], Outcomes]:
    def method(sample: Sample) -> Outcomes:
        x, y, problem = sample.x, sample.y, sample.problem
        rule = learner(x, y).boundary()
        risk = problem.risk(rule)
        if rule.quadratic is None:
            train_loss = fitting.training_errors(
                by_feature(x), as_labels(y), rule.slope, rule.intercept
            )
        else:
            train_loss = np.mean(rule.predict(x) != y, axis=1)
        outcomes = {
            "risk": risk,
            "excess_risk": risk - problem.bayes_loss(),
            "train_loss": train_loss,
        }
        if coefficients and rule.quadratic is None:
            outcomes |= {"intercept": rule.intercept, "slope": rule.slope}
        return outcomes | dict(rule.flags)

    return method
