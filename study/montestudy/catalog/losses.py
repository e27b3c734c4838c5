"""What is the best prediction, and how does it depend on the loss?

The Bayes rule of each loss is tested on new cases, beside rivals that also know the law but act
otherwise, and beside a rule that must learn from a sample.

Columns, beside the shared ones in data/README.md:

- `problem`, `loss`: One of the chapter's eight problems, and `zero_one`, `costs`, `log`, `squared`,
  `absolute` or `huber`.
- `test_loss`, `test_error`: The Bayes rule's mean loss on 2,000 new cases, and its share of wrong
  classes there.
- `doubt`: The mean of 1 − max P(y | x) over those cases.
- `sweep_1` to `sweep_11`: The test losses of rival rules, at steps −5 to 5 from the best setting.
- `blind`, `swapped`: The test loss of the Bayes rule for 0-1 or squared loss, and for the
  transposed costs.
- `own_cost`, `mean_cost`: If a miss costs 1 in half of the cases and 100 in the rest, the test loss
  of the rule that uses each case's own cost, and of the one that uses the mean cost.
- `intercept`, `slope`, `from_mle`: The fitted regression line, and its distance from the one with
  the greatest normal likelihood.

Exhibits:

- `sweeps`: The `risk` of the rival at each `step`, whose threshold, power or shift is `setting`.
- `regions`: The class that the Bayes rule predicts under `zero_one` and under `costs`.
- `examples`: A sample, with P(last class | x) as `chance`, or the `mean` and `sd` of Y given x.
- `cuts`: For each `prior` and cost of a `miss`: the `risk` of each `cut`, the `posterior` there,
  and each class's density times its prior and cost (`plus`, `minus`).
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import logit, ndtr
from sklearn.tree import DecisionTreeClassifier

from montestudy import Cell, Check, Claims, Estimate, Results, Study, above, below, equals, grid
from montestudy.catalog._common import Outcomes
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
    scored,
    two_classes,
)
from montestudy.models.losses import Loss

CHAPTER = 3
TITLE = "Losses and their Bayes rules"


# Levels


DELTA, SIGMA = 2.0, 0.5
PRIORS = {"balanced": 0.5, "rare": 0.1}

PROBLEMS: dict[str, Any] = {
    "balanced": two_classes(d=1, delta=DELTA, prior=PRIORS["balanced"]),
    "rare": two_classes(d=1, delta=DELTA, prior=PRIORS["rare"]),
    "three_classes": GaussianClasses([(0, 0.6, [-1, 0]), (1, 0.3, [1, -1]), (2, 0.1, [1, 1])]),
    "deterministic": DeterministicLabels(lambda x: 1.5 - np.sum(x**2, 1), d=2, features="normal"),
    "equal_noise": Regression(lambda x: x, SIGMA, features="normal"),
    "unequal_noise": Regression(lambda x: x, lambda x: SIGMA * np.exp(x / 2), features="normal"),
    "skewed_noise": Regression(lambda x: x, 1.0, "exponential", features="normal"),
    # About as many cases fall inside this square as inside the circle of `deterministic`.
    "square": DeterministicLabels(lambda x: 1.1 - np.abs(x).max(1), d=2, features="normal"),
}
NOISELESS = ("deterministic", "square")
REGRESSIONS = ("equal_noise", "unequal_noise", "skewed_noise")
# Rows are the true class and columns the prediction.
COSTS = {2: [[0, 1], [100, 0]], 3: [[0, 1, 3], [2, 0, 2], [30, 10, 0]]}
CLASS_LOSSES, REGRESSION_LOSSES = ("zero_one", "costs", "log"), ("squared", "absolute", "huber")
N = 500  # the usual size of a training sample


def reps(problem: str, n: int) -> int:
    """It takes the most to count costly misses, to test an exact risk or to fill a histogram."""
    needs_few = problem in ("three_classes", *NOISELESS) or (problem == "unequal_noise" and n > 20)
    return 400 if needs_few else 1000


def validate(problem: str, loss: str, n: int) -> None:
    checks.one_of("problem", problem, PROBLEMS)
    checks.one_of("loss", loss, CLASS_LOSSES + REGRESSION_LOSSES)
    checks.count("n", n, 20, 100_000)


def loss_suits_problem(problem: str, loss: str) -> bool:
    """Classes and numbers have different losses. Unknown levels are left for `validate`."""
    unsuited = CLASS_LOSSES if problem in REGRESSIONS else REGRESSION_LOSSES
    return problem not in PROBLEMS or loss not in unsuited


# Straight lines, as (intercept, slope)


def least_loss_line(x: np.ndarray, y: np.ndarray, loss: Loss) -> np.ndarray:
    """The line with the least training loss, to a few thousandths. The loss need not be smooth."""

    def total(line: np.ndarray) -> float:
        return loss(y, line[0] + line[1] * x).sum()

    simplex = np.polynomial.polynomial.polyfit(x, y, 1) + y.std() / 5 * np.eye(3, 2)
    options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": np.inf}
    return optimize.minimize(total, simplex[-1], method="Nelder-Mead", options=options).x


def maximum_likelihood_line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The line that, with some σ, maximises the likelihood of Y ~ N(intercept + slope·x, σ²)."""

    def deviance(parameters: np.ndarray) -> tuple[float, list[float]]:
        intercept, slope, log_sigma = parameters
        sigma = np.exp(log_sigma)
        z = (y - intercept - slope * x) / sigma
        square = z @ z / len(z)
        return log_sigma + square / 2, [-z.mean() / sigma, -z @ x / len(z) / sigma, 1 - square]

    options = {"ftol": 0, "gtol": 1e-7}
    return optimize.minimize(
        deviance, [0, 0, 0], jac=True, method="L-BFGS-B", options=options
    ).x[:2]  # fmt: skip


def least_squares_risk(n: int, d: int, *, intercept: bool = True) -> float:
    """The expected squared risk in units of σ², for d normal features and a linear truth."""
    return (1 + intercept / n) * (1 + d / (n - d - 1 - intercept))


# Data and methods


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
    return dict(zip(("zero_one", "log", *REGRESSION_LOSSES), kinds, strict=True))[loss]()


def draw(rng: np.random.Generator, problem: str, n: int) -> Data:
    source = PROBLEMS[problem]
    x, y, *_ = source.draw(rng, CASES)
    y = y if problem in REGRESSIONS else np.searchsorted(source.classes, y)
    return Data(source.draw(rng, n), x, y, source.conditional(x))


def bayes(data: Data, problem: str, loss: str) -> Outcomes:
    """The rule that knows the law of Y given x, and minimises the expected loss."""
    loss_function = named_loss(problem, loss)
    action = loss_function.best(data.law)
    outcomes = {"test_loss": loss_function(data.y, action).mean()}
    if isinstance(loss_function, Costs):
        outcomes |= {"test_error": np.mean(action != data.y), "doubt": 1 - data.law.max(1).mean()}
    return outcomes


def rival_setting(problem: str, loss: str, step: Any) -> Any:
    """The setting of a rival rule. At step 0 it is the one that theory says is best."""
    if problem in REGRESSIONS:
        return step / 10
    if loss == "log":
        return 2 ** (step / 3)
    best = 1 / 101 if problem in PRIORS and loss == "costs" else 1 / 2
    return logit(best) + step * math.log(100) / 4


def rival_actions(problem: str, loss: str, x: np.ndarray, law: Any, steps: Any) -> Iterator[Any]:
    loss_function, settings = named_loss(problem, loss), rival_setting(problem, loss, steps)
    if problem in REGRESSIONS:  # shift the prediction
        yield from loss_function.best(law) + settings[:, None]
    elif loss == "log":  # raise the probabilities to a power
        for power in settings:
            raised = law**power
            yield raised / (raised @ np.ones((law.shape[1], 1)))
    elif problem in PRIORS:  # test the log likelihood ratio, with a threshold on the log-odds
        yield from (DELTA * x[:, 0] >= settings[:, None] - logit(PRIORS[problem])).astype(int)
    else:  # discount the odds of the last class
        for setting in settings:
            yield loss_function.best(law * np.append(np.ones(law.shape[1] - 1), np.exp(-setting)))


def rivals(data: Data, problem: str, loss: str) -> Outcomes:
    """Rules that know the law too, but act otherwise.

    `blind` is the Bayes rule for 0-1 or squared loss, and `swapped` that for the transposed costs.
    """
    loss_function = named_loss(problem, loss)
    actions = rival_actions(problem, loss, data.x, data.law, STEPS)
    outcomes: Outcomes = {"sweep": [loss_function(data.y, action).mean() for action in actions]}
    if loss in ("costs", "absolute", "huber"):
        outcomes["blind"] = loss_function(data.y, PROBLEMS[problem].loss.best(data.law)).mean()
    if loss == "costs":
        outcomes["swapped"] = loss_function(
            data.y, Costs(np.transpose(loss_function.matrix)).best(data.law)
        ).mean()
    return outcomes


MISSES = np.array([1, 100])  # the cost of a miss, where it differs from case to case


def varying_costs(data: Data) -> Outcomes:
    """Two rules that know the law, when the new cases take the costs in `MISSES` by turns."""
    miss, posterior = np.resize(MISSES, len(data.y)), data.law[:, 1]

    def test_loss(assumed: Any) -> float:
        says_plus = posterior >= 1 / (1 + assumed)
        return float(np.mean(np.where(data.y == 1, miss * ~says_plus, says_plus)))

    return {"own_cost": test_loss(miss), "mean_cost": test_loss(MISSES.mean())}


def skip(method: str, problem: str, loss: str) -> bool:
    if method == "varying_costs":
        return (problem, loss) != ("balanced", "costs")
    return method == "rivals" and problem in NOISELESS


def fitted(data: Data, problem: str, loss: str) -> Outcomes:
    """A rule that is learnt from the sample: LDA, a tree, or the line with the least loss."""
    sample, loss_function = data.training, named_loss(problem, loss)
    if problem not in REGRESSIONS:
        learner = DecisionTreeClassifier() if problem in NOISELESS else lda
        return scored(learner, loss_function, points=512)(sample)
    if loss == "squared":
        line = np.polynomial.polynomial.polyfit(sample.x[:, 0], sample.y, 1)
    else:
        line = least_loss_line(sample.x[:, 0], sample.y, loss_function)
    actions = line[0] + line[1] * data.x[:, 0], loss_function.best(data.law)
    excess = np.mean(np.subtract(*(loss_function.expected(data.law, action) for action in actions)))
    risk = sample.problem.bayes_loss(loss_function) + excess
    outcomes = {"risk": risk, "excess_risk": excess, "intercept": line[0], "slope": line[1]}
    if (problem, loss) == ("equal_noise", "squared"):
        outcomes["from_mle"] = np.abs(
            line - maximum_likelihood_line(sample.x[:, 0], sample.y)
        ).max()
    return outcomes


# Theory


def threshold_risk(prior: float, miss: float, posterior: Any) -> Any:
    """The risk of predicting +1 from this posterior up, when a false alarm costs 1."""
    cut = (logit(posterior) - logit(prior)) / DELTA
    return prior * miss * ndtr(cut - DELTA / 2) + (1 - prior) * ndtr(-cut - DELTA / 2)


def theory(method: str, outcome: str, problem: str, loss: str, n: int) -> dict[str, float]:
    if (method, outcome) == ("bayes", "test_loss"):
        return {"mean": PROBLEMS[problem].bayes_loss(named_loss(problem, loss))}
    if method == "varying_costs":
        assumed = MISSES if outcome == "own_cost" else MISSES.mean()
        risks = [
            threshold_risk(PRIORS[problem], miss, 1 / (1 + miss)) for miss in np.ravel(assumed)
        ]
        return {"mean": float(np.mean(risks))}
    if outcome == "blind" and problem in PRIORS:
        return {"mean": threshold_risk(PRIORS[problem], 100, 1 / 2)}
    if (method, outcome, problem, loss) == ("fitted", "risk", "equal_noise", "squared"):
        return {"mean": least_squares_risk(n, d=1) * SIGMA**2}
    return {}


# Exhibits: the tables behind the chapter's figures


def sweeps_table(scenarios: list[dict[str, Any]]) -> pd.DataFrame:
    """The risks of the rival rules by quadrature, also between the simulated steps."""
    tables, steps = [], np.arange(-40, 41) / 8
    for problem, loss in dict.fromkeys((row["problem"], row["loss"]) for row in scenarios):
        x, weights = PROBLEMS[problem].points(2**13, seed=0)
        law, loss_function = PROBLEMS[problem].conditional(x), named_loss(problem, loss)
        actions = rival_actions(problem, loss, x, law, steps)
        risks = [weights @ loss_function.expected(law, action) for action in actions]
        offset = np.mean(loss_function.best(law) - law.mean) if problem in REGRESSIONS else 0
        settings = rival_setting(problem, loss, steps) + offset
        table = {
            "problem": problem,
            "loss": loss,
            "step": steps,
            "setting": settings,
            "risk": risks,
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables)


def regions_table() -> pd.DataFrame:
    """The Bayes rule for three classes under each loss, on a grid."""
    side = np.linspace(-4, 4, 201)
    x = np.reshape(np.meshgrid(side, side), (2, -1))
    law = PROBLEMS["three_classes"].conditional(x.T)
    rules = {loss: named_loss("three_classes", loss).best(law) for loss in ("zero_one", "costs")}
    return pd.DataFrame({"x1": x[0], "x2": x[1], **rules})


def examples_table(rng: np.random.Generator) -> pd.DataFrame:
    """One sample of each problem, with P(last class | x) or the mean and sd of Y given x."""
    tables = []
    for name, problem in PROBLEMS.items():
        x, y, *_ = problem.draw(rng, 300)
        law = problem.conditional(x)
        known = {"mean": law.mean, "sd": law.sd} if name in REGRESSIONS else {"chance": law[:, -1]}
        sample = {"problem": name, "x1": x[:, 0], "x2": x[:, -1], "y": y}
        tables.append(pd.DataFrame(sample | known))
    return pd.concat(tables)


def cuts_table() -> pd.DataFrame:
    """The risk of predicting +1 from each cut upwards, for classes N(±1, 1), by prior and cost."""
    tables, cut = [], np.arange(-100, 101) / 20
    for prior in (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9):
        problem = two_classes(d=1, delta=DELTA, prior=prior)
        posterior = problem.conditional(cut[:, None])[:, 1]
        plus, minus = (np.exp(-((cut - mean) ** 2) / 2) / np.sqrt(2 * np.pi) for mean in (1, -1))
        for miss in (1, 2, 5, 10, 20, 50, 100):
            table = {
                "prior": prior,
                "miss": miss,
                "cut": cut,
                "posterior": posterior,
                "plus": miss * prior * plus,
                "minus": (1 - prior) * minus,
                "risk": threshold_risk(prior, miss, posterior),
                "best_cut": (logit(1 / (1 + miss)) - logit(prior)) / DELTA,
                "bayes_loss": problem.bayes_loss(Costs([[0, 1], [miss, 0]])),
            }
            tables.append(pd.DataFrame(table))
    return pd.concat(tables)


# Claims: what theory says that the results will show, and controls that are known to be false


claims = Claims()


def describe(cell: Cell) -> str:
    """The problem, in words."""
    words = {"balanced": "balanced classes", "rare": "a rare class"}
    return words.get(cell["problem"], cell["problem"].replace("_", " "))


def beats_rivals(results: Results, **where: Any) -> Iterator[Check]:
    """Check that each rival has more risk than the Bayes rule, starting with the nearest."""
    for cell in results.cells(method="bayes", **where):
        for k in np.argsort(abs(STEPS), kind="stable")[1:]:
            excess = cell.but(method="rivals").mean(f"sweep_{k + 1}") - cell.mean("test_loss")
            rival = "the nearest rival" if abs(STEPS[k]) == 1 else "a rival"
            yield above(excess, what=f"extra risk of {rival}, with {describe(cell)}")


def attains(cell: Cell, least: float) -> Check:
    what = f"mean loss of the Bayes rule on new cases, with {describe(cell)}"
    return equals(cell.mean("test_loss"), least, margin=0.05 * least, what=what)


def is_best(results: Results, **where: Any) -> Iterator[Check]:
    yield from beats_rivals(results, **where)
    for cell in results.cells(method="bayes", **where):
        yield attains(cell, cell.theory("mean", "test_loss"))


def extra_risk(results: Results, rival: str, problem: str, loss: str) -> Estimate:
    cell = results.at(method="rivals", problem=problem, loss=loss, n=N)
    return cell.mean(rival) - cell.but(method="bayes").mean("test_loss")


def is_the_test(cell: Cell, miss: float) -> Iterator[Check]:
    """The Bayes rule has the risk of the likelihood-ratio test, and makes the same mistakes."""
    yield attains(cell, threshold_risk(PRIORS[cell["problem"]], miss, 1 / (1 + miss)))
    gap = cell.but(method="rivals").mean(f"sweep_{len(STEPS) // 2 + 1}") - cell.mean("test_loss")
    yield equals(gap, 0, margin=1e-6, what="loss of the test, less that of the Bayes rule")


@claims.add(
    "Under 0-1 loss the most probable class is the best prediction, and L* = E[1 − max P(y | X)].",
    figure="fig-lo-threshold",
)
def most_probable(results: Results) -> Iterator[Check]:
    where = {"problem": [*PRIORS, "three_classes"], "loss": "zero_one"}
    for cell in results.cells(method="bayes", **where):
        yield attains(cell, cell.theory("mean", "test_loss"))
        gap = cell.mean("test_loss") - cell.mean("doubt")
        yield equals(gap, 0, margin=0.005, what="error rate, less the mean of 1 − max P(y | x)")
    yield from beats_rivals(results, **where)


@claims.add("For two classes the Bayes rule is a likelihood-ratio test.", figure="fig-lo-threshold")
def likelihood_ratio(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="bayes", problem=list(PRIORS), loss="zero_one"):
        yield from is_the_test(cell, miss=1)


@claims.add(
    "If a miss costs 100 false alarms, the best threshold is a posterior of 1/101.",
    figure="fig-lo-threshold",
)
def costly_miss(results: Results) -> Iterator[Check]:
    yield from beats_rivals(results, problem=list(PRIORS), loss="costs")
    for cell in results.cells(method="bayes", problem=list(PRIORS), loss="costs"):
        yield from is_the_test(cell, miss=100)


@claims.add(
    "For classes N(±1, 1) with a prior of 0.5 or 0.1, ignoring those costs more than doubles the "
    "risk.",
    figure="tbl-lo-costs",
)
def ignoring_costs(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="rivals", problem=list(PRIORS), loss="costs"):
        risk, expected = cell.mean("blind"), cell.theory("mean", "blind")
        what = f"risk of the most probable class, with {describe(cell)}"
        ratio = risk / cell.but(method="bayes").mean("test_loss")
        yield above(ratio, 2, what=f"{what}, as a multiple of the Bayes loss")
        yield equals(risk, expected, margin=0.05 * expected, what=what)


@claims.control("The most probable class is best whatever the costs.", figure="tbl-lo-costs")
def costs_are_moot(results: Results) -> Iterator[Check]:
    extra = extra_risk(results, "blind", "balanced", "costs")
    yield below(extra, what="extra risk of the most probable class, with balanced classes")


@claims.add(
    "With three classes and a cost matrix, the class with the least expected cost is best.",
    figure="fig-lo-regions",
)
def cost_matrix(results: Results) -> Iterator[Check]:
    yield from is_best(results, problem="three_classes", loss="costs")
    extra = extra_risk(results, "blind", "three_classes", "costs")
    yield above(extra, what="extra risk of the most probable class")


@claims.control("A cost matrix and its transpose are equally good guides.", figure="tbl-lo-costs")
def transposed(results: Results) -> Iterator[Check]:
    extra = extra_risk(results, "swapped", "three_classes", "costs")
    yield equals(extra, 0, margin=0.1, what="extra risk of the rule for the transposed matrix")


@claims.add(
    "If the cost of a miss differs between cases, a threshold for each case beats the best single "
    "threshold.",
    figure="fig-lo-varying",
)
def cost_of_each_case(results: Results) -> Iterator[Check]:
    cell = results.at(method="varying_costs", problem="balanced", loss="costs", n=N)
    yield above(cell.mean("mean_cost") - cell.mean("own_cost"), what="extra risk of one threshold")
    for outcome, rule in (
        ("own_cost", "a threshold for each case"),
        ("mean_cost", "one threshold"),
    ):
        expected = cell.theory("mean", outcome)
        yield equals(cell.mean(outcome), expected, margin=0.05 * expected, what=f"risk of {rule}")


@claims.add("The true probabilities minimise log loss.", figure="fig-lo-log")
def honesty_is_best(results: Results) -> Iterator[Check]:
    yield from is_best(results, problem=[*PRIORS, "three_classes"], loss="log")


@claims.add("The conditional mean minimises squared loss.", figure="fig-lo-location")
def mean_is_best(results: Results) -> Iterator[Check]:
    yield from is_best(results, problem=REGRESSIONS, loss="squared")


@claims.add("The conditional median minimises absolute loss.", figure="fig-lo-location")
def median_is_best(results: Results) -> Iterator[Check]:
    yield from is_best(results, problem=REGRESSIONS, loss="absolute")


@claims.add("The Huber location minimises Huber loss.", figure="fig-lo-location")
def huber_is_best(results: Results) -> Iterator[Check]:
    yield from is_best(results, problem=REGRESSIONS, loss="huber")


@claims.control("The conditional mean also minimises absolute loss.", figure="fig-lo-location")
def mean_is_always_best(results: Results) -> Iterator[Check]:
    extra = extra_risk(results, "blind", "skewed_noise", "absolute")
    yield equals(extra, 0, margin=0.02, what="extra absolute loss of the mean, with skewed noise")


def tends_to_rule_of(results: Results, trained: str, target: str) -> Iterator[Check]:
    cell = results.at(method="fitted", problem="skewed_noise", loss=trained, n=N)
    at_zero = PROBLEMS["skewed_noise"].conditional(np.zeros((1, 1)))
    best = named_loss("skewed_noise", target).best(at_zero)[0]
    line = f"of the line trained with {trained} loss, with skewed noise"
    intercept, bias = cell.mean("intercept"), 2 / N  # the bias is of order 1/n
    yield equals(intercept, best, allowance=bias, margin=0.05, what=f"mean intercept {line}")
    yield equals(cell.mean("slope"), 1, margin=0.05, what=f"mean slope {line}")


@claims.add(
    "If a loss's Bayes rule is a line, the line with the least training loss tends to it.",
    figure="fig-lo-lines",
)
def training_loss(results: Results) -> Iterator[Check]:
    for loss in ("absolute", "huber", "squared"):
        yield from tends_to_rule_of(results, loss, loss)


@claims.control(
    "A line trained with absolute loss tends to the conditional mean.", figure="fig-lo-lines"
)
def any_loss_will_do(results: Results) -> Iterator[Check]:
    yield from tends_to_rule_of(results, "absolute", "squared")


@claims.add(
    "Under squared loss L* is the noise's variance σ², or E σ(X)² if that varies with x.",
    figure="fig-lo-floor",
)
def noise_floor(results: Results) -> Iterator[Check]:
    floors = {
        "equal_noise": SIGMA**2,
        "unequal_noise": SIGMA**2 * math.exp(1 / 2),
        "skewed_noise": 1,
    }
    for cell in results.cells(method="bayes", problem=REGRESSIONS, loss="squared"):
        yield attains(cell, floors[cell["problem"]])


@claims.control("With unequal noise the Bayes loss is (E σ(X))².", figure="fig-lo-floor")
def average_sd(results: Results) -> Iterator[Check]:
    cell = results.at(method="bayes", problem="unequal_noise", loss="squared", n=N)
    yield attains(cell, SIGMA**2 * math.exp(1 / 4))


@claims.add(
    "With a linear truth, equal noise and one normal feature, the least-squares line has the "
    "expected risk σ²(1 + 1/n)(1 + 1/(n − 3)).",
    figure="fig-lo-floor",
)
def line_risk(results: Results) -> Iterator[Check]:
    for cell in results.cells(method="fitted", problem="equal_noise", loss="squared"):
        expected, what = cell.theory("mean", "risk"), f"mean risk of the line at n = {cell['n']}"
        yield equals(cell.mean("risk"), expected, margin=(expected - SIGMA**2) / 2, what=what)


@claims.observe(
    "From 500 cases, a tree learns an upright square with under a third of the risk that it has "
    "for a circle.",
    figure="fig-lo-floor",
)
def boxes_suit_a_square(results: Results) -> Iterator[Check]:
    circle = results.at(method="fitted", problem="deterministic", loss="zero_one", n=N)
    ratio = circle.but(problem="square").mean("risk") / circle.mean("risk")
    yield below(ratio, 1 / 3, what="risk of the tree for the square, over that for the circle")


# The study


scenarios = (
    grid(problem=["balanced", "three_classes"], loss=CLASS_LOSSES, n=N)
    + grid(problem="rare", loss=["zero_one", "costs"], n=N)
    + grid(problem="skewed_noise", loss=REGRESSION_LOSSES, n=N)
    + grid(problem=["equal_noise", "unequal_noise"], loss="squared", n=[20, 100, N])
    + grid(problem="deterministic", loss="zero_one", n=[20, 100, N])
    + grid(problem="square", loss="zero_one", n=N)
)

study = Study(
    name="losses",
    aim="What is the best prediction, and how does it depend on the loss?",
    scenarios=scenarios.where(loss_suits_problem),
    validate=validate,
    draw=draw,
    shared=["loss", "n"],
    methods={"bayes": bayes, "rivals": rivals, "fitted": fitted, "varying_costs": varying_costs},
    skip=skip,
    reps=reps,
    theory=theory,
    reference="bayes",
    main=("test_loss", "mean"),
    claims=claims,
    exhibits={
        "sweeps": sweeps_table,
        "regions": regions_table,
        "examples": examples_table,
        "cuts": cuts_table,
    },
)
