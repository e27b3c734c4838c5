"""How a replicate is drawn, and the methods that are applied to it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from montestudy.catalog.losses import lines
from montestudy.catalog.losses.levels import (
    COSTS,
    DELTA,
    FOR_NUMBERS,
    PRIORS,
    PROBLEMS,
    REGRESSIONS,
)
from montestudy.models import Absolute, Costs, Huber, LogLoss, Sample, Squared, ZeroOne, lda, scored

CASES = 2000  # new cases in each replicate, on which the rules that know the law are tested
STEPS = np.arange(-5, 6)  # of the rival rules, away from the one that theory says is best


class Data(NamedTuple):
    training: Sample
    x: np.ndarray  # the new cases
    y: np.ndarray  # a class is given by its position
    law: Any  # of Y at each x


def named_loss(problem: str, loss: str) -> Any:
    if loss == "costs":
        return Costs(COSTS[len(PROBLEMS[problem].classes)])
    kinds = ZeroOne, LogLoss, Squared, Absolute, Huber
    return dict(zip(("zero_one", "log", *FOR_NUMBERS), kinds, strict=True))[loss]()


def draw(rng: np.random.Generator, problem: str, n: int) -> Data:
    source = PROBLEMS[problem]
    x, y, *_ = source.draw(rng, CASES)
    y = y if problem in REGRESSIONS else np.searchsorted(source.classes, y)
    return Data(source.draw(rng, n), x, y, source.conditional(x))


def bayes(data: Data, problem: str, loss: str) -> dict[str, Any]:
    """Knows the law of Y given x, and takes the action with the least expected loss."""
    judge = named_loss(problem, loss)
    action = judge.best(data.law)
    outcomes = {"test_loss": judge(data.y, action).mean()}
    if isinstance(judge, Costs):
        outcomes |= {"test_error": np.mean(action != data.y), "doubt": 1 - data.law.max(1).mean()}
    return outcomes


def dial(problem: str, loss: str, step: Any) -> Any:
    """The setting of a rival rule. At step 0 it is the one that theory says is best."""
    if problem in REGRESSIONS:
        return step / 10
    if loss == "log":
        return 2 ** (step / 3)
    best = 1 / 101 if problem in PRIORS and loss == "costs" else 1 / 2
    return logit(best) + step * math.log(100) / 4


def rival_actions(problem: str, loss: str, x: np.ndarray, law: Any, steps: Any) -> Iterator[Any]:
    judge, settings = named_loss(problem, loss), dial(problem, loss, steps)
    if problem in REGRESSIONS:  # shift the prediction
        yield from judge.best(law) + settings[:, None]
    elif loss == "log":  # raise the probabilities to a power
        for power in settings:
            raised = law**power
            yield raised / (raised @ np.ones((law.shape[1], 1)))
    elif problem in PRIORS:  # test the log likelihood ratio, with a threshold on the log-odds
        yield from (DELTA * x[:, 0] >= settings[:, None] - logit(PRIORS[problem])).astype(int)
    else:  # discount the odds of the last class
        for setting in settings:
            yield judge.best(law * np.append(np.ones(law.shape[1] - 1), np.exp(-setting)))


def rivals(data: Data, problem: str, loss: str) -> dict[str, Any]:
    """Know the law too, but act otherwise. `blind` is the Bayes rule for 0-1 or squared loss."""
    judge = named_loss(problem, loss)
    actions = rival_actions(problem, loss, data.x, data.law, STEPS)
    outcomes: dict[str, Any] = {"sweep": [judge(data.y, action).mean() for action in actions]}
    if loss in ("costs", "absolute", "huber"):
        outcomes["blind"] = judge(data.y, PROBLEMS[problem].loss.best(data.law)).mean()
    if loss == "costs":
        outcomes["swapped"] = judge(data.y, Costs(np.transpose(judge.matrix)).best(data.law)).mean()
    return outcomes


def fitted(data: Data, problem: str, loss: str) -> dict[str, Any]:
    """Learns from the training sample: LDA, a tree, or the line with the least training loss."""
    sample, judge = data.training, named_loss(problem, loss)
    if problem not in REGRESSIONS:
        learner = DecisionTreeClassifier() if problem == "deterministic" else lda
        return scored(learner, judge, points=512)(sample)
    if loss == "squared":
        model = LinearRegression().fit(sample.x, sample.y)
        line = np.append(model.intercept_, model.coef_)
    else:
        line = lines.least_loss(sample.x[:, 0], sample.y, judge)
    actions = line[0] + line[1] * data.x[:, 0], judge.best(data.law)
    excess = np.mean(np.subtract(*(judge.expected(data.law, action) for action in actions)))
    risk = sample.problem.bayes_loss(judge) + excess
    outcomes = {"risk": risk, "excess_risk": excess, "intercept": line[0], "slope": line[1]}
    if (problem, loss) == ("equal_noise", "squared"):
        outcomes["from_mle"] = np.abs(line - lines.most_likely(sample.x[:, 0], sample.y)).max()
    return outcomes
