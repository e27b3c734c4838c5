"""The tables behind the chapter's figures."""

import numpy as np

from montestudy.catalog.bayes_convergence.methods import LEARNERS
from montestudy.catalog.bayes_convergence.theory import best_risk, excess_constant, plateau
from montestudy.models import two_classes
from montestudy.models.exhibits import Rows, point_rows, rule_rows
from montestudy.models.problems.families import PROBLEMS
from montestudy.models.risk.limits import limit


def plateaus() -> Rows:
    """The Bayes loss, the least risk in each method's class of rules, and the risk of its limit."""
    return [
        {
            "problem": problem,
            "method": method,
            "bayes_loss": two_classes(problem).bayes_loss(),
            "best": best_risk(problem, method),
            "limit": plateau(problem, method),
        }
        for problem in PROBLEMS
        for method in LEARNERS
    ]


def constants() -> Rows:
    """The limits of n × excess risk in the plane, with random labels."""
    return [
        {
            "delta": delta,
            "lda": excess_constant("lda", 2, delta),
            "logistic": excess_constant("logistic", 2, delta),
        }
        for delta in np.linspace(0.5, 4, 71).round(2)
    ]


def examples(rng: np.random.Generator) -> Rows:
    """A sample of 200 from each problem."""
    rows = []
    for problem in PROBLEMS:
        sample = two_classes(problem).draw(rng, 200)
        rows += point_rows(sample.x, sample.y, problem=problem)
    return rows


def fits(rng: np.random.Generator) -> Rows:
    """Twenty fits at each of three sizes, and (as n = 0) the rule that they tend to."""
    rows = []
    for problem in PROBLEMS:
        samples = {n: two_classes(problem).draw(rng, n, 20) for n in (20, 200, 2000)}
        for method, learner in LEARNERS.items():
            rules = {n: learner(s.x, s.y).boundary() for n, s in samples.items()}
            rules[0] = limit(method, two_classes(problem))
            for n, rule in rules.items():
                rows += rule_rows(rule, problem=problem, method=method, n=n)
    return rows


def posteriors() -> Rows:
    """P(+1 | x) on a grid. The Bayes boundary is where it is 1/2."""
    axis = np.linspace(-7, 7, 113)
    x = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    rows = []
    for problem in PROBLEMS:
        plus = two_classes(problem).conditional(x)[:, 1]
        rows += point_rows(x, plus, problem=problem)
    return rows
