"""What theory says that the results will show, and controls that are known to be false."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from montestudy import Cell, Check, Claims, Results, above, below, equals
from montestudy.catalog.losses.levels import FOR_NUMBERS, PRIORS, PROBLEMS, REGRESSIONS, SIGMA, N
from montestudy.catalog.losses.methods import STEPS, named_loss
from montestudy.catalog.losses.theory import threshold_risk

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
        ratio = cell.mean("blind") / cell.but(method="bayes").mean("test_loss")
        yield above(ratio, 2, what="ratio")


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
