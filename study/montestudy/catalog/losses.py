"""What is the best prediction, and how does it depend on the loss?"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from montestudy import Cell, Check, Claims, Results, Study, above, below, equals, grid
from montestudy.models import (
    Absolute,
    Costs,
    DeterministicLabels,
    GaussianClasses,
    Huber,
    LogLoss,
    Regression,
    Sample,
    Squared,
    ZeroOne,
    checks,
    lda,
    lines,
    scored,
    two_classes,
)

DELTA, SIGMA = 2.0, 0.5
PRIORS = {"balanced": 0.5, "rare": 0.1}
PROBLEMS: dict[str, Any] = {
    **{name: two_classes(d=1, delta=DELTA, prior=prior) for name, prior in PRIORS.items()},
    "three_classes": GaussianClasses([(0, 0.6, [-1, 0]), (1, 0.3, [1, -1]), (2, 0.1, [1, 1])]),
    "deterministic": DeterministicLabels(lambda x: 1.5 - np.sum(x**2, 1), d=2, features="normal"),
    "equal_noise": Regression(lambda x: x, SIGMA, features="normal"),
    "unequal_noise": Regression(lambda x: x, lambda x: SIGMA * np.exp(x / 2), features="normal"),
    "skewed_noise": Regression(lambda x: x, 1.0, "exponential", features="normal"),
}
REGRESSIONS = ("equal_noise", "unequal_noise", "skewed_noise")
# Rows are the true class and columns the prediction.
COSTS = {2: [[0, 1], [100, 0]], 3: [[0, 1, 3], [2, 0, 2], [30, 10, 0]]}
FOR_CLASSES, FOR_NUMBERS = ("zero_one", "costs", "log"), ("squared", "absolute", "huber")
CASES = 2000  # new cases in each replicate, on which the rules that know the law are tested
STEPS = np.arange(-5, 6)  # of the rival rules, away from the one that theory says is best
N = 500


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


def validate(problem: str, loss: str, n: int) -> None:
    checks.one_of("problem", problem, PROBLEMS)
    checks.one_of("loss", loss, FOR_CLASSES + FOR_NUMBERS)
    checks.count("n", n, 20, 100_000)


def suits(problem: str, loss: str) -> bool:
    """Classes and numbers have different losses. Unknown levels are left for `validate`."""
    return problem not in PROBLEMS or loss not in (
        FOR_CLASSES if problem in REGRESSIONS else FOR_NUMBERS
    )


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


def threshold_risk(prior: float, miss: float, posterior: float) -> float:
    """The risk of predicting +1 from this posterior up, when a false alarm costs 1."""
    cut = (logit(posterior) - logit(prior)) / DELTA
    return prior * miss * ndtr(cut - DELTA / 2) + (1 - prior) * ndtr(-cut - DELTA / 2)


def theory(method: str, outcome: str, problem: str, loss: str, n: int) -> dict[str, float]:
    if (method, outcome) == ("bayes", "test_loss"):
        return {"mean": PROBLEMS[problem].bayes_loss(named_loss(problem, loss))}
    if outcome == "blind" and problem in PRIORS:
        return {"mean": threshold_risk(PRIORS[problem], 100, 1 / 2)}
    if (method, outcome, problem, loss) == ("fitted", "risk", "equal_noise", "squared"):
        return {"mean": lines.least_squares_risk(n, d=1) * SIGMA**2}
    return {}


def sweeps(scenarios: list[dict[str, Any]]) -> pd.DataFrame:
    """The risks of the rival rules by quadrature, also between the simulated steps."""
    tables, steps = [], np.arange(-40, 41) / 8
    for problem, loss in dict.fromkeys((row["problem"], row["loss"]) for row in scenarios):
        x, weights = PROBLEMS[problem].points(2**13, seed=0)
        law, judge = PROBLEMS[problem].conditional(x), named_loss(problem, loss)
        risks = [
            weights @ judge.expected(law, a) for a in rival_actions(problem, loss, x, law, steps)
        ]
        offset = np.mean(judge.best(law) - law.mean) if problem in REGRESSIONS else 0
        columns = {"step": steps, "setting": dial(problem, loss, steps) + offset, "risk": risks}
        tables.append(pd.DataFrame({"problem": problem, "loss": loss, **columns}))
    return pd.concat(tables)


def regions() -> pd.DataFrame:
    """The Bayes rule for three classes under each loss, on a grid."""
    side = np.linspace(-4, 4, 201)
    x = np.reshape(np.meshgrid(side, side), (2, -1))
    law = PROBLEMS["three_classes"].conditional(x.T)
    rules = {loss: named_loss("three_classes", loss).best(law) for loss in ("zero_one", "costs")}
    return pd.DataFrame({"x1": x[0], "x2": x[1], **rules})


def examples(rng: np.random.Generator) -> pd.DataFrame:
    """One sample of each problem, with P(last class | x) or the mean and sd of Y given x."""
    tables = []
    for name, problem in PROBLEMS.items():
        x, y, *_ = problem.draw(rng, 300)
        law = problem.conditional(x)
        known = {"mean": law.mean, "sd": law.sd} if name in REGRESSIONS else {"chance": law[:, -1]}
        tables.append(
            pd.DataFrame({"problem": name, "x1": x[:, 0], "x2": x[:, -1], "y": y, **known})
        )
    return pd.concat(tables)


claims = Claims()


def beats_rivals(results: Results, **where: Any) -> Iterator[Check]:
    for cell in results.cells(method="bayes", **where):
        for k, step in enumerate(STEPS):
            excess = cell.but(method="rivals").mean(f"sweep_{k + 1}") - cell.mean("test_loss")
            if step:
                yield above(excess, what=f"excess of the rival at step {step}".replace("-", "−"))


def attains(cell: Cell, least: float) -> Check:
    return equals(cell.mean("test_loss"), least, margin=0.05 * least)


def same_as_test(cell: Cell) -> Check:
    gap = cell.but(method="rivals").mean(f"sweep_{len(STEPS) // 2 + 1}") - cell.mean("test_loss")
    return equals(gap, 0, margin=1e-6, what="the test's loss − the Bayes rule's")


@claims.add("Under 0-1 loss the most probable class beats every rival.", figure="fig-lo-threshold")
def most_probable(results: Results) -> Iterator[Check]:
    yield from beats_rivals(results, problem=[*PRIORS, "three_classes"], loss="zero_one")


@claims.add("Under 0-1 loss, L* = E[1 − max P(y | X)].", figure="fig-lo-threshold")
def bayes_error(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="bayes", problem=[*PRIORS, "three_classes"], loss="zero_one"):
        yield attains(cell, cell.theory("mean", "test_loss"))
        gap = cell.mean("test_loss") - cell.mean("doubt")
        yield equals(gap, 0, margin=0.005, what="error rate − mean of 1 − max P")


@claims.add("For two classes the Bayes rule is a likelihood-ratio test.", figure="fig-lo-decision")
def likelihood_ratio(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="bayes", problem=list(PRIORS), loss="zero_one"):
        yield same_as_test(cell)
        yield attains(cell, threshold_risk(PRIORS[cell["problem"]], 1, 1 / 2))


@claims.add(
    "If a miss costs 100 false alarms, the best threshold is a posterior of 1/101.",
    figure="fig-lo-threshold",
)
def costly_miss(results: Results) -> Iterator[Check]:
    yield from beats_rivals(results, problem=list(PRIORS), loss="costs")
    for cell in results.cells(method="bayes", problem=list(PRIORS), loss="costs"):
        yield same_as_test(cell)
        yield attains(cell, threshold_risk(PRIORS[cell["problem"]], 100, 1 / 101))


@claims.add("Ignoring costs of 100 to 1 more than doubles the risk.", figure="fig-lo-threshold")
def ignoring_costs(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="rivals", problem=list(PRIORS), loss="costs"):
        expected = cell.theory("mean", "blind")
        yield equals(cell.mean("blind"), expected, margin=0.05 * expected)
        yield above(
            cell.mean("blind") / cell.but(method="bayes").mean("test_loss"), 2, what="ratio"
        )


@claims.add(
    "With three classes and a cost matrix, the least expected cost wins.", figure="fig-lo-regions"
)
def cost_matrix(results: Results) -> Iterator[Check]:
    yield from beats_rivals(results, problem="three_classes", loss="costs")
    for cell in results.cells(method="bayes", problem="three_classes", loss="costs"):
        yield attains(cell, cell.theory("mean", "test_loss"))
        for rival in ("blind", "swapped"):
            excess = cell.but(method="rivals").mean(rival) - cell.mean("test_loss")
            yield above(excess, what=f"excess of the {rival} rule")


def minimises(results: Results, loss: str) -> Iterator[Check]:
    yield from beats_rivals(results, problem=REGRESSIONS, loss=loss)
    for cell in results.cells(method="bayes", problem=REGRESSIONS, loss=loss):
        yield attains(cell, cell.theory("mean", "test_loss"))


@claims.add("The conditional mean minimises squared loss.", figure="fig-lo-location")
def mean_is_best(results: Results) -> Iterator[Check]:
    yield from minimises(results, "squared")


@claims.add("The conditional median minimises absolute loss.", figure="fig-lo-location")
def median_is_best(results: Results) -> Iterator[Check]:
    yield from minimises(results, "absolute")


@claims.add("The Huber location minimises Huber loss.", figure="fig-lo-location")
def huber_is_best(results: Results) -> Iterator[Check]:
    yield from minimises(results, "huber")


@claims.add("The true distribution minimises log loss.", figure="fig-lo-log")
def honesty_is_best(results: Results) -> Iterator[Check]:
    where = {"problem": [*PRIORS, "three_classes"], "loss": "log"}
    yield from beats_rivals(results, **where)
    for cell in results.cells(method="bayes", **where):
        yield attains(cell, cell.theory("mean", "test_loss"))


@claims.add("A line trained with a loss tends to that loss's Bayes rule.", figure="fig-lo-lines")
def training_loss(results: Results) -> Iterator[Check]:
    at_zero = PROBLEMS["skewed_noise"].conditional(np.zeros((1, 1)))
    for loss in FOR_NUMBERS:  # the bias of an intercept is of the order of 1/n
        cell = results.at(method="fitted", problem="skewed_noise", loss=loss, n=N)
        best = named_loss("skewed_noise", loss).best(at_zero)[0]
        yield equals(cell.mean("intercept"), best, allowance=2 / N, margin=0.05, what="intercept")
        yield equals(cell.mean("slope"), 1, margin=0.05, what="slope")


@claims.add("Least squares is Gaussian maximum likelihood.", figure="fig-lo-floor")
def least_squares(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="fitted", problem="equal_noise", loss="squared"):
        what = "distance between the lines"  # the allowance is for the numerical search
        yield equals(cell.mean("from_mle"), 0, allowance=1e-6, margin=1e-4, what=what)


@claims.add(
    "The Bayes loss of regression is σ², or E σ(X)² with unequal noise.", figure="fig-lo-floor"
)
def noise_floor(results: Results) -> Iterator[Check]:
    floors = {
        "equal_noise": SIGMA**2,
        "unequal_noise": SIGMA**2 * math.exp(1 / 2),
        "skewed_noise": 1,
    }
    for cell in results.cells(method="bayes", problem=REGRESSIONS, loss="squared"):
        yield attains(cell, floors[cell["problem"]])


@claims.add(
    "A least-squares line's expected risk is σ²(1 + 1/n)(1 + 1/(n − 3)).", figure="fig-lo-floor"
)
def line_risk(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="fitted", problem="equal_noise", loss="squared"):
        expected = cell.theory("mean", "risk")
        yield equals(cell.mean("risk"), expected, margin=(expected - SIGMA**2) / 2)


@claims.add("Deterministic labels have a Bayes loss of 0.", figure="fig-lo-floor")
def no_noise(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="bayes", problem="deterministic"):
        yield equals(cell.mean("test_loss"), 0, margin=1e-6)


@claims.control("The most probable class is best whatever the costs.", figure="fig-lo-threshold")
def costs_are_moot(results: Results) -> Iterator[Check]:
    cell = results.at(method="rivals", problem="balanced", loss="costs", n=N)
    yield below(cell.mean("blind") - cell.but(method="bayes").mean("test_loss"))


@claims.control("A cost matrix and its transpose are equally good guides.", figure="fig-lo-regions")
def transposed(results: Results) -> Iterator[Check]:
    cell = results.at(method="rivals", problem="three_classes", loss="costs", n=N)
    yield equals(cell.mean("swapped") - cell.but(method="bayes").mean("test_loss"), 0, margin=0.1)


@claims.control("The conditional mean also minimises absolute loss.", figure="fig-lo-location")
def mean_is_always_best(results: Results) -> Iterator[Check]:
    cell = results.at(method="rivals", problem="skewed_noise", loss="absolute", n=N)
    yield equals(cell.mean("blind") - cell.but(method="bayes").mean("test_loss"), 0, margin=0.02)


@claims.control("With unequal noise the Bayes loss is (E σ(X))².", figure="fig-lo-floor")
def average_sd(results: Results) -> Iterator[Check]:
    cell = results.at(method="bayes", problem="unequal_noise", loss="squared", n=N)
    yield attains(cell, SIGMA**2 * math.exp(1 / 4))


scenarios = grid(problem=["balanced", "three_classes"], loss=FOR_CLASSES, n=N)
scenarios += grid(problem="rare", loss=["zero_one", "costs"], n=N)
scenarios += grid(problem="skewed_noise", loss=FOR_NUMBERS, n=N)
scenarios += grid(problem=["equal_noise", "unequal_noise"], loss="squared", n=[20, 100, N])
scenarios += grid(problem="deterministic", loss="zero_one", n=[20, 100, N])

study = Study(
    name="losses",
    aim="What is the best prediction, and how does it depend on the loss?",
    scenarios=scenarios.where(suits),
    validate=validate,
    draw=draw,
    shared=["loss", "n"],
    methods={"bayes": bayes, "rivals": rivals, "fitted": fitted},
    skip=lambda method, problem: (method, problem) == ("rivals", "deterministic"),
    reps=1000,
    theory=theory,
    reference="bayes",
    main=("test_loss", "mean"),
    claims=claims,
    exhibits={"sweeps": sweeps, "regions": regions, "examples": examples},
)
